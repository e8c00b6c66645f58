"""Joins what a model wrote from a fork to the code that was there, in each way that makes sense."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from orbit_lsp.workers.repair.lexing import closing, pieces
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.text import indent, indentation, words

_REJOIN_WITHIN = 12
LEAVES = re.compile(r"(return|raise|throw|break|continue)\b")


class Splice(NamedTuple):
    """Lines `start:end` become `lines`. `share` is its part of the fork's chance."""

    start: int
    end: int
    lines: list[str]
    share: float


def token_splices(
    old: list[str], row: int, column: int, length: int, text: str, names: set[str]
) -> Iterator[Splice]:
    """What `text` suggests, in place of a token of `length`, before the model writes any more."""
    line = old[row]
    if "\n" in text or not text.strip():
        return
    yield Splice(row, row + 1, [line[:column] + text + line[column + length :]], 0.4)
    # Both lines are alike up to the piece in which they part, which may start before the column.
    parts, begun = pieces(line), pieces(line[:column] + text)
    at = next((n for n, part in enumerate(begun) if parts[n : n + 1] != [part]), len(parts))
    head, new = "".join(parts[:at]), "".join(begun[at:])
    if at >= len(parts) or not new:
        return
    for word in sorted(name for name in names if name.startswith(new) and name != new)[:4]:
        yield Splice(row, row + 1, [head + word + "".join(parts[at + 1 :])], 0.2)
    width = len(begun) - at
    yield Splice(row, row + 1, [head + new + "".join(parts[at + width :])], 0.5)
    for later in range(at + 1, len(parts)):
        if parts[later : later + width] == begun[at:]:
            yield Splice(row, row + 1, [head + "".join(parts[later:])], 0.2)
            break


def branch_splices(old: list[str], row: int, column: int, text: str, end: int) -> Iterator[Splice]:
    """`end` is where the function ends."""
    *lines, begun = (old[row][:column] + text).split("\n")
    if lines[:1] == [old[row]]:
        row, lines = row + 1, lines[1:]
    lines = [line.rstrip() for line in lines if line.strip() and not _is_comment(line)]
    while row < end and (not old[row].strip() or _is_comment(old[row])):
        row += 1
    if row < end and (first := next(iter(lines), begun)).strip():
        yield from _first_differences(old, row, first)
    if not lines:
        return
    margin = indentation(lines[0])
    if row < end and len(lines) == 1:
        yield Splice(row, row + 1, lines, 1.0)
    starts_anew = row == end or len(lines) > 1 or not old[row][:column].strip() or "\n" in text[:1]
    leaves = any(LEAVES.match(line.removeprefix(margin)) for line in lines)
    if not (leaves and row < end and indentation(old[row]) == margin):  # That would be dead code.
        yield Splice(row, row, lines, 0.6 if starts_anew else 0.1)
    for count, line in enumerate(lines):
        # Where it writes a line that the code has further down, the two meet again.
        for later in range(row + (not count), min(end, row + _REJOIN_WITHIN)):
            if old[later].strip() == line.strip() and words(line):
                yield Splice(row, later + 1, lines[: count + 1], 0.6)
                break
    if row < end:
        block = block_end(old, row, end)
        yield Splice(row, block, lines, 0.3)
        if len(lines) > 1:
            yield Splice(row, row + 1, lines[:1], 0.4)
            yield Splice(row, row + 1, lines, 0.2)
        if lines[0].endswith((":", "{")) and margin == indentation(old[row]):
            closer = [f"{margin}}}"] * lines[0].endswith("{")
            yield Splice(row, block, [lines[0], *nested(old[row:block]), *closer], 0.2)
        if len(lines) > 1 or lines[0].lstrip().startswith("return"):
            yield Splice(row, end, lines, 0.3)
            yield Splice(row, end - 1, lines, 0.1)


def _first_differences(old: list[str], row: int, new: str) -> Iterator[Splice]:
    """The old line with only the first of the model's changes: it seldom copies the rest right."""
    before, after = pieces(old[row]), pieces(new)
    found = hunks(before, after)
    for count, hunk in enumerate(found[:3], 1):
        head = "".join(after[: hunk.new_end])
        yield Splice(row, row + 1, [head + "".join(before[hunk.end :])], 0.6 / count)
    if not found:
        return
    at = found[0].start
    for width in range(1, min(8, len(after) - at) + 1):
        added = after[at : at + width]
        if added[-1] in (")", "]", " ") or width == len(after) - at:
            yield Splice(row, row + 1, ["".join([*before[:at], *added, *before[at:]])], 0.3 / width)
        if added[-1] == "(":  # A call that wraps what was there.
            tail = ["(", *before[at:], ")"]
            end = at + (closing(tail, 0) or 1) - 1
            end -= before[end - 1 : end] in ([":"], [";"])
            for stop in {end, *([at + 1] * (at < end))}:
                wrapped = [*before[:at], *added, *before[at:stop], ")", *before[stop:]]
                yield Splice(row, row + 1, ["".join(wrapped)], 0.2)


def nested(lines: list[str]) -> list[str]:
    """One level further in."""
    margin = indentation(lines[0])
    return indent(lines, "\t" if "\t" in margin else "  " if len(margin) % 4 else "    ")


def block_end(lines: list[str], row: int, end: int) -> int:
    """The end of the statement on `row`, with all that it opens."""
    margin, last = len(indentation(lines[row])), row
    for number in range(row + 1, end):
        depth, text = len(indentation(lines[number])), lines[number].strip()
        if text and (depth < margin or (depth == margin and text[0] not in ")]}")):
            break
        last = number if text else last
    return last + 1


def _is_comment(line: str) -> bool:
    return bool(re.match(r"\s*(#(?!\[)|//|/\*|-- )", line))
