"""Cuts a file into the pieces that search returns: definitions, and line windows for the rest."""

import re
from collections import defaultdict
from dataclasses import dataclass

from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import plain_lines

_WINDOW = 40

_WORD = re.compile(r"\w{1,80}")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class Chunk:
    symbol: str | None
    start: int
    end: int
    text: str
    """A class's own lines, without those of its methods."""


def split(path: str, text: str) -> list[Chunk]:
    file = Outline(language_of(path), plain_lines(text))
    owners = [-1] * len(file.lines)
    inside_function_until = 0
    for number, item in enumerate(file.definitions):
        if item.start >= inside_function_until:
            owners[item.start : item.end] = [number] * (item.end - item.start)
            inside_function_until = item.end if item.is_function else 0
    owned = defaultdict(list)
    for owner, line in zip(owners, file.lines, strict=False):
        owned[owner].append(line)
    definitions = [
        Chunk(item.symbol, item.start, item.end, "\n".join(owned[number]))
        for number, item in enumerate(file.definitions)
        if number in owned
    ]
    return definitions + _windows(file.lines, [owner < 0 for owner in owners])


def split_by_lines(text: str) -> list[Chunk]:
    lines = plain_lines(text)
    return _windows(lines, [True] * len(lines))


def _windows(lines: list[str], free: list[bool]) -> list[Chunk]:
    runs: list[list[int]] = []
    for number, line in enumerate(lines):
        if not free[number]:
            runs.append([])
        elif line.strip():
            if not runs or (runs[-1] and number - runs[-1][0] >= _WINDOW):
                runs.append([])
            runs[-1].append(number)
    return [
        Chunk(None, run[0], run[-1] + 1, "\n".join(lines[run[0] : run[-1] + 1]))
        for run in runs
        if run
    ]


def terms(text: str) -> list[str]:
    """Each word, and the parts of each snake_case or camelCase name."""
    found = []
    for word in _WORD.findall(text):
        found.append(word)
        if not word.islower() or "_" in word:
            parts = _PART.findall(word)
            found += parts if parts != [word] else []
    return found
