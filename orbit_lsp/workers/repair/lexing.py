"""Splits a line of any language into words, numbers, strings and operators."""

import re

from orbit_lsp.workspace.text import words

KEYWORDS = words(
    "if elif else for while do in of not and or is return yield raise throw try except catch "
    "finally with as def class lambda function func fn const let var mut new import from pass "
    "break continue del assert await async switch case default typeof self this None True False "
    "null true false nil end then local int void"
)

_PIECE = re.compile(
    r"""\s+ | \#\ .* | (?<=;\ )//.* | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
    | \d+\.\d+ | \w+ | [=!]== | \*\*=? | //=? | <<=? | >>>?=? | [-+*/%&|^<>=!:]= | && | \|\|
    | \+\+ | -- | [-=]> | .""",
    re.VERBOSE,
)


def pieces(line: str) -> list[str]:
    """They join up to the line again."""
    return _PIECE.findall(line)


def is_string(piece: str) -> bool:
    return len(piece) > 1 and piece[0] in "'\""


def is_comment(piece: str) -> bool:
    return piece.startswith("# ") or (piece.startswith("//") and len(piece) > 3)


def closing(parts: list[str], opening: int) -> int | None:
    """Where the bracket at `opening` closes."""
    depth = 0
    for at in range(opening, len(parts)):
        depth += (parts[at] in ("(", "[", "{")) - (parts[at] in (")", "]", "}"))
        if not depth:
            return at
    return None
