"""Judges a change to a Python file in a time that depends on the change, and not on the file.

Python's parser and pyflakes take seconds over a long file. So they get both versions without the
definitions and top-level statements that the change leaves alone. One whose name the rest uses
shrinks to `name = 0`.
"""

import keyword
import re
from bisect import bisect_left
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from orbit_lsp.workspace import python
from orbit_lsp.workspace.diff import Hunk, hunks
from orbit_lsp.workspace.syntax import Outline, Span
from orbit_lsp.workspace.text import indentation, join_lines, words

_ASSIGNMENT = re.compile(r"(\w+)\s*(:[^=]+)?=(?!=)")

_BEARS_ON_ALL = re.compile(r"(import|from|del)\b")
_NOWHERE = Span(0, 0)


class _Part(NamedTuple):
    start: int
    end: int
    symbol: str = ""
    """Of a definition or a plain assignment."""
    is_function: bool = False


@dataclass(frozen=True)
class Undefined:
    """The names that nothing defines, of those that a change uses or takes away."""

    before: frozenset[str] = frozenset()
    after: frozenset[str] = frozenset()


def syntax_error(before: Outline, after: Outline) -> python.Finding | None:
    """The first error of `after`, unless the parts that differ from `before` have none."""
    abridged = _comparison(before, after).abridged()[1]
    return python.syntax_error(abridged) and python.syntax_error(after.lines)


def undefined_names(before: Outline, after: Outline, also: Span = _NOWHERE) -> Undefined:
    """The lines `also`, of `before`, count as changed."""
    comparison = _comparison(before, after)
    old, new = map(python.names, comparison.abridged(also))
    lost = {name for _, name in old.bound - new.bound}
    lost |= _assigned(comparison.removed) - _assigned(comparison.added)  # Another may come late.
    if any(name == "annotations" or name.endswith("*") for name in lost):  # These bear on all.
        return Undefined(python.names(before.lines).undefined, python.names(after.lines).undefined)
    said = words(join_lines([*comparison.removed, *comparison.added, before.text_of(also)]))
    if doubtful := new.undefined - (old.undefined - said):  # Mostly, an `if` or `try` has them.
        doubtful &= python.names(comparison.abridged(also, doubtful, False)[1]).undefined
    if not (doubtful := doubtful | lost):
        return Undefined()
    # Whether a name is defined depends only on the code that mentions it.
    old, new = map(python.names, comparison.abridged(also, doubtful))
    return Undefined(old.undefined & doubtful, new.undefined & doubtful)


def _assigned(lines: list[str]) -> set[str]:
    return {match[1] for match in map(_ASSIGNMENT.match, lines) if match}


class _Comparison:
    def __init__(self, before: Outline, after: Outline) -> None:
        self._old, self._new = before.lines, after.lines
        changes = hunks(self._old, self._new)
        self.removed = [line for h in changes for line in self._old[h.start : h.end]]
        self.added = [line for h in changes for line in self._new[h.new_start : h.new_end]]
        self._parts = [] if before.faults or after.faults else _parts(before)
        self._shifts: dict[_Part, int] = {}
        """How far each part moves, of those that stay as they are."""
        self._last: tuple[list[_Part], tuple[list[str], list[str]]] = [], (self._old, self._new)
        remaining = set(_parts(after)) if self._parts else set()
        for stretch, shift in _untouched(changes, len(self._old)):
            first, last = (bisect_left(self._parts, (n,)) for n in (stretch.start, stretch.end))
            for part in self._parts[first:last]:
                start, end, symbol, is_function = part
                moved = start + shift, end + shift, symbol, is_function
                if end <= stretch.end and moved in remaining:
                    self._shifts[part] = shift

    def abridged(
        self, kept: Span = _NOWHERE, names: Set[str] = frozenset(), in_symbols: bool = True
    ) -> tuple[list[str], list[str]]:
        """Both files, less the same parts. Those stay that meet `kept` or mention one of `names`.

        Unless `in_symbols`, a mention counts only in a part that has no symbol.
        """
        word = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")

        def is_wanted(part: _Part) -> bool:
            if part.start < kept.end and kept.start < part.end:
                return True
            if not names or (part.symbol and not in_symbols):
                return False
            text = "\n".join(self._old[part.start : part.end])
            return any(name in text for name in names) and bool(word.search(text))

        left_out, passed = [], 0
        for part in self._parts:
            if part.start < passed:
                continue
            if part in self._shifts and not is_wanted(part):
                left_out.append(part)
                passed = part.end
            elif part.is_function:
                passed = part.end
        if left_out != self._last[0]:  # Most questions about a change leave the same parts out.
            self._last = left_out, self._without(left_out)
        return self._last[1]

    def _without(self, parts: list[_Part]) -> tuple[list[str], list[str]]:
        """Of neighbours that are left out, one line tells the indentation, and others the names."""
        gaps: list[tuple[list[str], list[str]]] = []
        at = shift = 0
        for part in parts:
            was, shift = shift, self._shifts[part]
            old, new = self._old[at : part.start], self._new[at + was : part.start + shift]
            is_idle = old == new and not any(line and line[0] != "#" for line in old)
            gaps.append(([], []) if is_idle else (old, new))
            at = part.end
        old_rest, new_rest = self._old[at:], self._new[at + shift :]
        between = [line for gap in gaps for lines in gap for line in lines]
        used = words(join_lines([*between, *old_rest, *new_rest]))
        old, new = [], []
        for part, (old_gap, new_gap) in zip(parts, gaps, strict=True):
            name = part.symbol.rpartition(".")[2]
            stub = indentation(self._old[part.start]) + (f"{name} = 0" if name in used else "pass")
            if old_gap or new_gap or old[-1:] != [stub]:
                old += [*old_gap, stub]
                new += [*new_gap, stub]
        return old + old_rest, new + new_rest


_comparison = lru_cache(maxsize=1)(_Comparison)


@lru_cache(maxsize=2)
def _parts(file: Outline) -> list[_Part]:
    """Outermost first. Each has its lines to itself, so one line can take their place."""
    parts = {d.start: _Part(d.start, d.end, d.symbol, d.is_function) for d in file.definitions}
    spans = [span for span in file.statements if not file.lines[span.start].startswith("#")]
    shared = {b.start for a, b in pairwise(spans) if b.start < a.end}
    for span in spans[1:]:  # The first may be a docstring, which `from __future__` can follow.
        first = file.lines[span.start]
        if span.start in parts or span.start in shared or span.end - 1 in shared:
            continue
        if not (
            indentation(first) or _BEARS_ON_ALL.match(first) or "import *" in file.text_of(span)
        ):
            match = _ASSIGNMENT.match(first)
            name = match[1] if match and not keyword.iskeyword(match[1]) else ""
            parts[span.start] = _Part(span.start, span.end, name)
    return sorted(parts.values())


def _untouched(found: list[Hunk], length: int) -> Iterator[tuple[Span, int]]:
    """The stretches of the old file that stay, each with how far it moves.

    None lies between a removal and a later change, as a definition may have moved past its use.
    """
    changes: list[Hunk] = []
    for hunk in found:
        if changes and changes[-1].end > changes[-1].start:
            changes[-1] = replace(changes[-1], end=hunk.end, new_end=hunk.new_end)
        else:
            changes.append(hunk)
    at = shift = 0
    for hunk in changes:
        yield Span(at, hunk.start), shift
        at, shift = hunk.end, hunk.new_end - hunk.end
    yield Span(at, length), shift
