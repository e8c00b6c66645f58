"""How much two short texts have to do with each other, going by their words."""

import re

from orbit_lsp.index.terms import FILLER, terms

_SHORT = re.compile(r"\b\w{1,2}\b")
_EMPTY = frozenset(terms(" ".join([*FILLER, "all any than use code"])))


def topics(text: str) -> set[int]:
    return set(terms(_SHORT.sub(" ", text))) - _EMPTY


def likeness(first: str, second: str) -> float:
    """From 0 to 1."""
    a, b = topics(first), topics(second)
    return 2 * len(a & b) / (len(a) + len(b)) if a and b else float(first == second)
