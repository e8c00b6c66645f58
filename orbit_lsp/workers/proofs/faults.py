"""Tells a fault from loose documentation. Whatever is in doubt is no fault."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from orbit_lsp.checks.calls import Observation
from orbit_lsp.core.findings import Severity
from orbit_lsp.workers.proofs.claims import Claim, Subject
from orbit_lsp.workers.proofs.closeness import (
    is_close,
    kind_of,
    margin_of,
    reads_otherwise,
    shaped_like,
)
from orbit_lsp.workers.proofs.literals import arguments_of, value_of
from orbit_lsp.workspace.text import words

# These are never the input's doing. Nor are the next, if the input has its declared type.
_UNDEFINED = ("NameError", "ReferenceError")
_MISTYPED = re.compile(
    r"object (has no attribute|is not)|unsupported operand|can only concatenate|must be \w+, not"
    r"|not supported between|expected \w+ instance|cannot be interpreted"
    r"|is not (a function|iterable)|Assignment to constant"
)
_LARGE = re.compile(r"(?<![\w.'\"])\d[\d_]{4,}|\*\*|\de\d")
_ENVIRONMENT = re.compile(
    r"(Import|ModuleNotFound|File\w*|OS|Permission|Connection\w*|NotImplemented)Error"
    r"|Cannot find (module|package)|\bE(NOENT|ACCES|CONN\w+)\b"
    # What a browser has, or a newer Node.
    r"|ReferenceError: ([A-Z]\w*|window|self|document|navigator|\w+Storage|require|chrome|\$)"
    r" is not defined"
    r"|TypeError: (Object|Map|Array|Promise|Math|Error|RegExp)\.\w+ is not a function"
)
_UNSTEADY = re.compile(
    r"\b(Date\.now|new Date|Date\(|Math\.random|crypto\.\w*[rR]andom|Intl\.|toLocale|process\."
    r"|fetch\(|performance\.|setTimeout|sys\.(?:platform|version)|os\.(?:name|sep|environ))"
)
_ANY_ORDER = re.compile(
    r"\b(any|arbitrary|no particular|random) order|unordered|order\b[^.]*(n't|\bnot?\b)", re.I
)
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
    def is_stale_page(self) -> bool:
        """Only another file's examples are broken, and the function's own hold."""
        own = [claim.source.path == self.subject.path for claim, _ in self.broken]
        is_backed = any(claim.source.path == self.subject.path for claim, _ in self.kept)
        return self.kind == "wrong result" and is_backed and not any(own)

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
    found = [(kind, c, o) for c, o in seen if (kind := _breach(subject, c, o))]
    made = [(c, o) for c, o in seen if c.basis in ("type", "input")]
    # On only some inputs, this may come of a mode that the function does not know.
    if len(made) > 2 and all(o.error == "UnboundLocalError" and not o.is_unsteady for _, o in made):
        found.append(("crash", *made[0]))
    broken = [entry for entry in found if not is_overruled(entry[1])]
    if not broken:
        return None
    # Inputs that Orbit made add nothing to the project's own.
    own = [entry for entry in broken if entry[1].basis in ("example", "promise", "caller")]
    broken = sorted(own or broken[:1], key=lambda e: (e[1].basis != "example", len(e[1].setup)))
    kept = [(c, o) for c, o in seen if c.is_stated and _holds(c, o) and _fits_a_test(c)]
    fitted = [_fitted(subject, c, o) for _, c, o in broken]
    return Fault(subject, broken[0][0], fitted, [_fitted(subject, c, o) for c, o in kept])


def lacks_something(seen: Observation) -> bool:
    """Whether a call failed for want of a package, a file or a newer runtime."""
    return bool(seen.error and _ENVIRONMENT.search(f"{seen.error}: {seen.text}"))


def _fits_a_test(claim: Claim) -> bool:
    return not re.search(r"\bglobal |import \*", "".join(claim.setup))


def _holds(claim: Claim, seen: Observation) -> bool:
    if claim.outcome == "raises" or seen.error:
        return claim.outcome == "raises" and claim.expected == seen.error
    if claim.outcome == "shows":
        return str(seen.value).split() == str(seen.expected).split()
    if isinstance(seen.value, float) and isinstance(seen.expected, float):
        return is_close(seen.value, seen.expected, margin_of(claim.expected))
    return seen.is_equal


def _breach(subject: Subject, claim: Claim, seen: Observation) -> str:
    """The kind of fault that an observation shows, if it shows one."""
    code = " ".join([subject.code, claim.call, *claim.setup])
    if seen.is_unsteady or _UNSTEADY.search(code) or lacks_something(seen):
        return ""
    if seen.is_hung:
        is_heavy = _LARGE.search(" ".join([claim.call, *claim.setup]))
        return "hang" * (claim.is_stated and claim.outcome != "runs" and not is_heavy)
    if claim.outcome == "raises":
        is_accident = seen.is_own and not seen.is_deliberate and claim.basis == "promise"
        is_other = is_accident and seen.error != claim.expected and not claim.is_made_up
        return "missing error" * (not seen.error or is_other)
    if seen.error:
        return "crash" * _is_crash(subject, claim, seen)
    if claim.outcome == "runs" or seen.is_equal:
        return ""
    if claim.outcome == "is a":
        return "wrong type" * _is_wrong_type(subject, claim, seen)
    return "wrong result" * _is_wrong_result(subject, claim, seen)


def _is_crash(subject: Subject, claim: Claim, seen: Observation) -> bool:
    if not seen.frames:
        return False
    if seen.error in _UNDEFINED:
        return not subject.outside_names & words(seen.text)
    if claim.is_stated:
        return not claim.is_made_up
    # What is missing, because an input is out of range or a step was left out, is no proof.
    if seen.is_deliberate or not seen.is_own or re.search("NoneType|undefined|null", seen.text):
        return False
    is_mistyped = bool(_MISTYPED.search(seen.text)) and "getattr(" not in subject.code
    if claim.basis == "caller":
        uses_state = subject.variables & words(subject.code)
        return is_mistyped or not (uses_state or seen.error == "KeyError")
    return claim.basis == "type" and is_mistyped


def _is_wrong_type(subject: Subject, claim: Claim, seen: Observation) -> bool:
    if seen.value is None:  # A look-up gives this for an input out of range.
        return not re.search(r"[\w)]\[|\.(get|find|at|pop|shift|match)\(", subject.body)
    return claim.expected != "bool" and seen.value != {"object": "complex"}


def _is_wrong_result(subject: Subject, claim: Claim, seen: Observation) -> bool:
    value, expected, is_session = seen.value, seen.expected, claim.source.text.startswith(">>>")
    if seen.prints and (value is None or is_session):
        return False  # The example may show what it prints.
    if claim.outcome == "shows":
        return reads_otherwise(str(value), str(expected), is_repr=claim.call.startswith("repr("))
    if value is None and not re.search(r"\breturn\b *\S|=>", subject.code):
        # A function that works in place is often shown with what becomes of its argument.
        given = arguments_of(claim.call, subject.name) or [[]]
        return expected is not None and all(isinstance(one, int | float | str) for one in given)
    kinds = {kind_of(value), kind_of(expected)}
    if len(kinds - {""}) > 1:
        is_doctest = is_session and subject.is_python and "\n" in claim.source.text
        return is_doctest and kinds == {"number", "text"}
    if kinds == {"text"} and not subject.is_python:  # Comments often leave backslashes single.
        return bool(value.replace("\\", "") != expected.replace("\\", ""))
    if kinds == {"list"} and _ANY_ORDER.search(subject.prose):
        value, expected = sorted(value, key=repr), sorted(expected, key=repr)
    return not is_close(value, expected, margin_of(claim.expected))


def _fitted(subject: Subject, claim: Claim, seen: Observation) -> Seen:
    """The claim as a test must put it, so that right code passes."""
    if claim.outcome != "equals":
        return claim, seen
    with contextlib.suppress(ValueError):
        wanted = value_of(claim.expected)
        if subject.is_python and (shaped := shaped_like(wanted, value_of(seen.text))) != wanted:
            claim = replace(claim, expected=repr(shaped))
    is_unordered = claim.expected[:1] in "([" and _ANY_ORDER.search(subject.prose)
    return replace(claim, is_unordered=bool(is_unordered)), seen
