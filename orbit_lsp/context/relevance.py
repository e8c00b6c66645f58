"""How much two short texts have to do with each other, going by their words."""

import re

from orbit_lsp.workspace.text import words

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_EMPTY = words(
    "the and for not with from that this self are was does how what where which when why who its "
    "has have can all any into than then there their you your our use used uses code def return"
)


def topics(text: str) -> set[str]:
    """The parts of words and names, cut short so that their endings do not matter."""
    parts = {part.lower() for part in _PART.findall(text) if len(part) > 2}
    return {part.removesuffix("s")[:5] for part in parts - _EMPTY}


def likeness(first: str, second: str) -> float:
    """From 0 to 1."""
    a, b = topics(first), topics(second)
    return 2 * len(a & b) / (len(a) + len(b)) if a and b else float(first == second)
