"""Cuts a file into the pieces that search returns: definitions, and line windows for the rest."""

from itertools import groupby
from typing import NamedTuple

from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import plain_lines

_WINDOW = 40
# A longer file is parsed under a deadline, since a slow parse of it could go on for minutes.
_PARSED_AT_ONCE = 250_000
# A function this long is often a module in disguise, so those inside it count by themselves.
_LONG_FUNCTION = 150


class Chunk(NamedTuple):
    symbol: str | None
    start: int
    end: int
    text: str
    """A class's own lines, without those of its methods."""


def split(path: str, text: str) -> list[Chunk]:
    """In the order of the file."""
    file = Outline(language_of(path), plain_lines(text), at_once=len(text) < _PARSED_AT_ONCE)
    extents = file.extents()
    owners = [-1] * len(file.lines)
    owned: dict[int, list[str]] = {}
    taken_until, taken = 0, ""
    for number, (start, end, symbol, is_function) in enumerate(extents):
        if start >= taken_until or not symbol.startswith(taken):
            owners[start:end] = [number] * (end - start)
            owned[number] = []
            taken_until = end if is_function and end - start < _LONG_FUNCTION else 0
            taken = f"{symbol}."
    found, start = [], 0
    for owner, run in groupby(owners):
        end = start + len(list(run))
        if owner >= 0:
            owned[owner] += file.lines[start:end]
        elif any(file.lines[start:end]):
            found += _windows(file.lines, start, end)
        start = end
    for owner, lines in owned.items():
        start, end, symbol, _ = extents[owner]
        # One that shares all its lines with other definitions is found by its name alone.
        found.append(Chunk(symbol, start, end, "\n".join(lines) or symbol))
    return sorted(found, key=lambda chunk: chunk.start)


def split_by_lines(_: str, text: str) -> list[Chunk]:
    lines = plain_lines(text)
    return _windows(lines, 0, len(lines))


def _windows(lines: list[str], start: int, end: int) -> list[Chunk]:
    """None starts or ends with a blank line."""
    found = []
    end = min(end, len(lines))
    while start < end:
        if not lines[start].strip():
            start += 1
            continue
        stop = min(start + _WINDOW, end)
        while not lines[stop - 1].strip():
            stop -= 1
        found.append(Chunk(None, start, stop, "\n".join(lines[start:stop])))
        start = stop
    return found
