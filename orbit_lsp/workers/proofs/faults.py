"""Tells a fault from loose documentation. Whatever is in doubt is no fault."""

import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from orbit_lsp.checks.calls import Observation
from orbit_lsp.core.findings import Severity
from orbit_lsp.workers.proofs.claims import Claim, Subject
from orbit_lsp.workers.proofs.literals import value_of

# These are never the input's doing. Nor are the next, if the input has its declared type.
_UNDEFINED = ("NameError", "ReferenceError")
_MISTYPED = ("TypeError", "AttributeError")
_ENVIRONMENT = re.compile(
    r"(Import|ModuleNotFound|File\w*|OS|Permission|Connection\w*|NotImplemented)Error"
    r"|Cannot find (module|package)|\bE(NOENT|ACCES|CONN\w+)\b"
    # What a browser has, or a newer Node.
    r"|ReferenceError: ([A-Z]\w*|window|self|document|navigator|\w+Storage|require) is not defined"
    r"|TypeError: (Object|Map|Array|Promise|Math|Error|RegExp)\.\w+ is not a function"
)
_UNSTEADY = re.compile(
    r"\b(Date\.now|new Date|Date\(|Math\.random|crypto\.\w*[rR]andom|Intl\.|toLocale|process\."
    r"|fetch\(|performance\.|setTimeout|sys\.(?:platform|version)|os\.(?:name|sep|environ))"
)
_ANY_ORDER = re.compile(
    r"\b(any|arbitrary|no particular|random) order|unordered|order\b[^.]*(n't|\bnot?\b)", re.I
)
_KINDS = {bool: "number", int: "number", float: "number", str: "text", list: "list"}
_CONFIDENCE = {"example": 0.9, "promise": 0.85, "caller": 0.85, "type": 0.7, "input": 0.8}

Seen = tuple[Claim, Observation]


@dataclass(frozen=True)
class Fault:
    subject: Subject
    kind: str
    broken: list[Seen]
    """The first is the one to show."""
    kept: list[Seen]
    """The documented claims that hold, and that a fix must keep."""

    @property
    def severity(self) -> Severity:
        if self.kind in ("crash", "hang"):
            return "high"
        return "medium" if self.kind == "wrong result" else "low"

    @property
    def confidence(self) -> float:
        """A lone broken claim may be a slip in the documentation, and one far away may be stale."""
        claim, is_mismatch = self.broken[0][0], self.kind == "wrong result"
        is_lone = len(self.broken) == 1 and len(self.kept) > 1
        is_far = claim.source.path != self.subject.path
        return round(_CONFIDENCE[claim.basis] - is_mismatch * (0.2 * is_lone + 0.3 * is_far), 2)


def fault_in(
    subject: Subject, observations: list[Observation | None], is_overruled: Callable[[Claim], bool]
) -> Fault | None:
    seen = [(c, o) for c, o in zip(subject.claims, observations, strict=True) if o]
    broken = [
        (kind, c, o) for c, o in seen if (kind := _breach(subject, c, o)) and not is_overruled(c)
    ]
    if not broken:
        return None
    # Inputs that Orbit made add nothing to the project's own.
    own = [entry for entry in broken if entry[1].basis in ("example", "promise", "caller")]
    broken = sorted(own or broken[:1], key=lambda e: (e[1].basis != "example", len(e[1].setup)))
    kept = [(c, o) for c, o in seen if c.is_stated and _holds(c, o) and _fits_a_test(c)]
    return Fault(subject, broken[0][0], [(_fitted(c, o), o) for _, c, o in broken], kept)


def tolerance(expected: str) -> float | None:
    """For decimal fractions: how far off a value may be, and still be printed that way."""
    places = [len(digits) for digits in re.findall(r"\d\.(\d+)", expected)]
    if not places or not re.fullmatch(r"[\[(]?[-\d., ]+[\])]?", expected):
        return None
    return 10.0 ** -min(max(places), 9) * 0.6 if max(places) > 1 else 1e-9


def _fits_a_test(claim: Claim) -> bool:
    return not re.search(r"\bglobal |import \*", "".join(claim.setup))


def _holds(claim: Claim, seen: Observation) -> bool:
    if claim.outcome == "raises" or seen.error:
        return claim.outcome == "raises" and claim.expected == seen.error
    if (margin := tolerance(claim.expected)) and isinstance(seen.value, int | float):
        return isinstance(seen.expected, int | float) and abs(seen.value - seen.expected) <= margin
    if claim.outcome == "shows":
        return str(seen.value).split() == str(seen.expected).split()
    return seen.is_equal


def _breach(subject: Subject, claim: Claim, seen: Observation) -> str:
    """The kind of fault that an observation shows, if it shows one."""
    code = " ".join([subject.code, claim.call, *claim.setup])
    if seen.is_unsteady or _UNSTEADY.search(code):
        return ""
    if seen.is_hung:
        return "hang" * (claim.is_stated and claim.outcome != "runs")
    if seen.error:
        return "crash" * _is_crash(claim, seen)
    if claim.outcome == "raises":
        return "missing error"
    if claim.outcome == "is a":
        return "wrong type" * (
            not seen.is_equal and (seen.value is None or claim.expected != "bool")
        )
    if claim.outcome == "runs" or seen.is_equal:
        return ""
    if seen.prints and (seen.value is None or claim.source.text.startswith(">>>")):
        return ""  # The example may show what it prints.
    if claim.outcome == "shows":
        return "wrong result" * _reads_otherwise(claim, str(seen.value), str(seen.expected))
    any_order = bool(_ANY_ORDER.search(subject.prose))
    is_close = _is_close(seen.value, seen.expected, _tolerance_in(claim.expected), any_order)
    is_unlike = None not in (seen.value, seen.expected) and _kind(seen.value) != _kind(
        seen.expected
    )
    # A function that works in place is often shown with what becomes of its argument.
    is_unlike |= seen.value is None and not re.search(r"\breturn\b *\S|=>", subject.code)
    return "wrong result" * (not is_close and not is_unlike)


def _tolerance_in(expected: str) -> float:
    return min(filter(None, map(tolerance, re.findall(r"\d\.\d\d+", expected))), default=1e-9)


def _is_crash(claim: Claim, seen: Observation) -> bool:
    if not seen.frames or _ENVIRONMENT.search(f"{seen.error}: {seen.text}"):
        return False
    if claim.outcome == "raises":
        return seen.error in _UNDEFINED and claim.expected not in _UNDEFINED
    if claim.is_stated or seen.error in _UNDEFINED:
        return True
    if seen.is_deliberate or not seen.is_own:
        return False
    # What is missing, because an input is out of range, shows as None or undefined.
    is_missing = re.search("NoneType|undefined|null", seen.text)
    is_mistyped = claim.basis == "type" and seen.error in _MISTYPED and not is_missing
    return claim.basis == "caller" or is_mistyped


def _reads_otherwise(claim: Claim, text: str, expected: str) -> bool:
    """Whether two printed forms differ in more than style. An object's must be of its class."""
    if claim.call.startswith("repr(") and not re.match(r"[\w.]+\(", expected):
        return False
    ours, theirs = (
        re.findall(r"-?\d+\.?\d*|\w+", re.sub(r"\bu(?=')", "", t)) for t in (text, expected)
    )
    if claim.call.startswith("repr(") and ours[:1] != theirs[:1]:
        return False
    if sorted(ours) == sorted(theirs) and ("{" in text or ours == theirs):
        return False
    margin = _tolerance_in(expected)
    pairs = zip(map(_number, ours), map(_number, theirs), strict=False)
    return len(ours) != len(theirs) or not all(_is_close(a, b, margin, False) for a, b in pairs)


def _number(word: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError):
        return float(word)
    return word


def _kind(value: Any) -> str:
    return next(iter(value)) if isinstance(value, dict) else _KINDS.get(type(value), "")


def _is_close(value: Any, expected: Any, margin: float, any_order: bool) -> bool:
    """Values are as the probes encode them: anything but a scalar or a list is `{kind: parts}`."""
    if isinstance(value, int | float) and isinstance(expected, int | float):
        is_whole = isinstance(value, int) and isinstance(expected, int)
        return value == expected if is_whole else math.isclose(value, expected, abs_tol=margin)
    if isinstance(value, dict) and isinstance(expected, dict):
        ((kind, parts),), ((_, others),) = value.items(), expected.items()
        return kind == "object" or _is_close(parts, others, margin, False)
    if isinstance(value, list) and isinstance(expected, list):
        if any_order:
            value, expected = sorted(value, key=repr), sorted(expected, key=repr)
        return len(value) == len(expected) and all(
            _is_close(a, b, margin, any_order) for a, b in zip(value, expected, strict=True)
        )
    if isinstance(value, str) and isinstance(expected, str):  # Backslashes are often left single.
        return value.replace("\\", "") == expected.replace("\\", "")
    return bool(value == expected) or "object" in (_kind(value), _kind(expected))


def _fitted(claim: Claim, seen: Observation) -> Claim:
    """Documentation takes lists and tuples for each other, so the code's own choice stands."""
    if claim.outcome == "equals" and {claim.expected[:1], seen.text[:1]} == {"(", "["}:
        with contextlib.suppress(ValueError, TypeError):
            if isinstance(seen.value, list) and isinstance(seen.expected, list):
                form = tuple if seen.text[0] == "(" else list
                return replace(claim, expected=repr(form(value_of(claim.expected))))
    return claim
