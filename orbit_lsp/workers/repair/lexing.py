"""Splits a line of any language into words, numbers, strings and operators."""

import re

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
