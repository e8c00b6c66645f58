"""Undoes the slips that programmers often make, with no model: a wrong operator, bound or name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from orbit_lsp.workers.repair.lexing import KEYWORDS, closing, is_comment, is_string, pieces
from orbit_lsp.workspace.text import indentation

# Within a family, members that stand close are taken for each other most.
_FAMILIES = [
    family.split()
    for family in (
        *("< <= == != >= >", "< >", "<= >=", "=== !==", "+ - * / // % **", "+= -= = *= /= //= |="),
        *("& | ^", "<< >>", "&& ||", "++ --", "and or", "is ==", "True False None", "true false"),
        *(
            "min max",
            "any all",
            "some every",
            "break continue",
            "floor ceil round",
            "if elif while",
        ),
        *("lower upper", "toLowerCase toUpperCase", "startswith endswith", "startsWith endsWith"),
        *("lstrip strip rstrip", "split rsplit", "find rfind", "index rindex", "append extend"),
        *("partition rpartition", "keys values items", "push unshift", "pop shift", "int float"),
    )
]
_BINARY = {"+", "-", "*", "/", "//", "%", "and", "or", "&&", "||", "&", "|"}
_CONDITIONS = {"if", "elif", "while", "and", "or", "return", "&&", "||"}
_ENDS_OPERAND = {
    ",",
    ":",
    ";",
    ")",
    "]",
    "}",
    "{",
    "and",
    "or",
    "&&",
    "||",
    "if",
    "else",
    "for",
    "?",
}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "===", "!=="}


class Mutation(NamedTuple):
    column: int
    line: str | None
    """None deletes the line."""
    prior: float


class Names(NamedTuple):
    """What else a name might have been."""

    variables: list[str]
    attributes: list[str]
    functions: list[str]
    constants: list[str]


def names_in(lines: list[str]) -> Names:
    found: list[dict[str, None]] = [{}, {}, {}, {}]
    for parts in map(pieces, lines):
        for at, part in enumerate(parts):
            if (kind := _kind(parts, at)) is not None:
                found[kind][part] = None
    return Names(*map(list, found))


def _kind(parts: list[str], at: int) -> int | None:
    """The field of `Names` in which a piece belongs."""
    part = parts[at]
    if part[0].isdigit() or (is_string(part) and len(part) < 24):
        return 3
    if (
        not part.isidentifier()
        or part in KEYWORDS
        or (len(part) < 3 and is_string("".join(parts[at + 1 : at + 2])))
    ):
        return None
    return 1 if parts[at - 1 : at] == ["."] else 2 if parts[at + 1 : at + 2] == ["("] else 0


def mutations(line: str, names: Names, *, python: bool) -> Iterator[Mutation]:
    parts = pieces(line)
    code = [at for at, part in enumerate(parts) if part.strip() and not is_comment(part)]
    for at in code:
        edits = (_swaps(parts, at, names), _removals(parts, at), _additions(parts, at, python))
        for start, end, text, prior in (edit for kind in edits for edit in kind):
            before = "".join(parts[:start])
            yield Mutation(len(before), before + text + "".join(parts[end:]), prior)
    yield Mutation(len(indentation(line)), None, 0.3)
    if python:
        yield Mutation(0, line.removeprefix("    "), 0.1)
        yield Mutation(0, f"    {line}", 0.1)


Edit = tuple[int, int, str, float]
"""Pieces `start:end` become a text, with a prior."""


def _swaps(parts: list[str], at: int, names: Names) -> Iterator[Edit]:
    part = parts[at]
    for family in _FAMILIES:
        if part in family and part not in ("=", "if"):
            for other in family:
                if distance := abs(family.index(other) - family.index(part)):
                    yield at, at + 1, other, 1 / distance**1.5
    if part in ("=", "if"):
        yield from (
            (at, at + 1, other, 0.1)
            for other in (("+=", "-=") if part == "=" else ("elif", "while"))
        )
    if part.isascii() and part.isdecimal() and len(part) < 20:
        number = int(part)
        near = {0: 0.3, 1: 0.3, 2: 0.1, -number: 0.2, number + 1: 0.8, number - 1: 0.8}
        yield from ((at, at + 1, str(other), near[other]) for other in near if other != number)
    if (kind := _kind(parts, at)) is not None:
        others = [
            name for name in names[kind] if name != part and is_string(name) == is_string(part)
        ]
        share = (1.2, 0.6, 0.4, 0.4)[kind] / max(len(others), 2)
        yield from ((at, at + 1, other, share) for other in others[:40])
    if part == "," or part in _BINARY - {"*", "and", "or"}:
        start, end = _operand_start(parts, at), _operand_end(parts, at)
        left, right = "".join(parts[start:at]), "".join(parts[at + 1 : end])
        if left.strip() and right.strip():
            swapped = (
                left.replace(left.strip(), right.strip())
                + part
                + right.replace(right.strip(), left.strip())
            )
            yield start, end, swapped, 0.15


def _removals(parts: list[str], at: int) -> Iterator[Edit]:
    part = parts[at]
    is_unary = part == "-" and not "".join(parts[_operand_start(parts, at) : at]).strip()
    if part in ("not", "!", "~") or is_unary:
        yield at, at + 1 + (parts[at + 1 : at + 2] == [" "]), "", 1.0
    elif part in _BINARY or part == ",":
        spaced = parts[at - 1 : at] == [" "]
        yield at - spaced, _operand_end(parts, at), "", 0.3 if part != "," else 0.05
        start = _operand_start(parts, at)
        yield start + parts[start].isspace(), at + 1 + spaced, "", 0.15 if part != "," else 0.02
    elif part == "(" and at and parts[at - 1].isidentifier() and (end := closing(parts, at)):
        if parts[at - 2 : at - 1] == ["."]:
            yield at - 2, end + 1, "", 0.2
        start = at - 1 - 2 * (parts[at - 2 : at - 1] == ["."])
        yield max(start, 0), end + 1, "".join(parts[at + 1 : end]), 0.2
    elif parts[at : at + 5] == ["is", " ", "not", " ", "None"]:
        yield at - 1, at + 5, "", 0.3


def _additions(parts: list[str], at: int, python: bool) -> Iterator[Edit]:
    part, end = parts[at], _operand_end(parts, at)
    if python and part in ("is", "in") and "for" not in parts:
        yield at, at + 1, "is not" if part == "is" else "not in", 1.0
    elif part in _CONDITIONS and end > at + 2:
        prior = 0.2 if part == "return" else 0.7
        inner = at + 2 + (not python and parts[at + 2] == "(")
        yield inner, inner, "not " if python else "!", prior
        if python and part != "return":
            yield end, end, " is not None", 0.1
    elif (part in _COMPARISONS or part in ("[", "(", ":", ",", "=", "+=")) and end > at + 1:
        yield from ((end, end, f" {sign} 1", 0.1) for sign in "+-")
        start = at + 1 + parts[at + 1].isspace()
        yield start, start, "-", 0.03


def _operand_end(parts: list[str], at: int) -> int:
    """The end of what stands to the right of a piece, at the same depth of brackets."""
    stops = _ENDS_OPERAND | (
        _COMPARISONS | _BINARY if parts[at] in _BINARY - _CONDITIONS else set()
    )
    end = at + 1
    while end < len(parts) and parts[end] not in stops and not is_comment(parts[end]):
        end = (closing(parts, end) or len(parts) - 1) + 1 if parts[end] in ("(", "[") else end + 1
    return end - (end > at + 1 and parts[end - 1].isspace())


def _operand_start(parts: list[str], at: int) -> int:
    stops = {*_CONDITIONS, ",", ":", ";", "else", "yield", "?"}
    stops |= _COMPARISONS | _BINARY | {"in"} if parts[at] not in _CONDITIONS else set()
    start, depth = at, 0
    while start:
        part = parts[start - 1]
        depth += (part in (")", "]", "}")) - (part in ("(", "[", "{"))
        if depth < 0 or (not depth and (part in stops or re.fullmatch(r"[-+*/|]*=", part))):
            break
        start -= 1
    return start
