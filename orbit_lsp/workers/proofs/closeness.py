"""How loosely documentation may state a value. Detection and the tests forgive the same things."""

import contextlib
import math
import re
from typing import Any

from orbit_lsp.workers.proofs.literals import STRING

MOST_PLACES = 9
_KINDS = {bool: "number", int: "number", float: "number", str: "text", list: "list"}


def places_in(expected: str) -> int:
    """The decimal places that a literal may be rounded to. Wholes and halves count as exact."""
    decimals = re.findall(r"\d\.(\d+)(?![\deE])", re.sub(STRING, "", expected))
    return 0 if set(decimals) <= {"0", "5"} else max(map(len, decimals))


def margin_of(expected: str) -> float:
    return 0.6 * 10.0 ** -min(places_in(expected) or MOST_PLACES, MOST_PLACES)


def kind_of(value: Any) -> str:
    return next(iter(value)) if isinstance(value, dict) else _KINDS.get(type(value), "")


def is_close(value: Any, expected: Any, margin: float) -> bool:
    """Values are as the probes encode them: anything but a scalar or a list is `{kind: parts}`."""
    if isinstance(value, int | float) and isinstance(expected, int | float):
        is_whole = isinstance(value, int) and isinstance(expected, int)
        return value == expected if is_whole else math.isclose(value, expected, abs_tol=margin)
    if isinstance(value, dict) and isinstance(expected, dict):
        ((kind, parts),), ((_, others),) = value.items(), expected.items()
        return kind == "object" or is_close(parts, others, margin)
    if isinstance(value, list) and isinstance(expected, list):
        return len(value) == len(expected) and all(
            is_close(a, b, margin) for a, b in zip(value, expected, strict=True)
        )
    return bool(value == expected) or "object" in (kind_of(value), kind_of(expected))


def reads_otherwise(text: str, expected: str, *, is_repr: bool) -> bool:
    """Whether two printed forms differ in more than style. An object's must be of its class."""
    word = r"-?\d+(?:\.\d+)?|\w+" + ("" if is_repr else r"""|[^\w\s'"]""")
    ours, theirs = (re.findall(word, re.sub(r"\bu(?=')", "", t)) for t in (text, expected))
    if is_repr and not (re.match(r"[\w.]+\(", expected) and ours[:1] == theirs[:1]):
        return False
    if "{" in text and sorted(ours) == sorted(theirs):
        return False
    return not is_close([*map(_number, ours)], [*map(_number, theirs)], margin_of(" ".join(theirs)))


def shaped_like(expected: Any, value: Any) -> Any:
    """Documentation takes lists and tuples for each other, so the code's own choice stands."""
    if not (isinstance(expected, list | tuple) and isinstance(value, list | tuple)):
        return expected
    like = [*value, *value[-1:] * len(expected)] or expected
    return type(value)(map(shaped_like, expected, like))


def _number(word: str) -> float | str:
    with contextlib.suppress(ValueError):
        return word if word.isalpha() else float(word)
    return word
