"""Keeps candidates in order of their chances, and tells which are worth a run."""

import ast
import builtins
import heapq
from functools import cached_property
from itertools import count
from typing import Generic, TypeVar

from orbit_lsp.core.change import Patch
from orbit_lsp.workspace import python
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline, Span, fragment
from orbit_lsp.workspace.text import indentation, join_lines, words

T = TypeVar("T")


class Pool(Generic[T]):
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, T]] = []
        self._order = count()

    def add(self, chance: float, item: T) -> None:
        heapq.heappush(self._heap, (-chance, next(self._order), item))

    def chance(self, most: int = 1) -> float:
        """That one of the likeliest few is right."""
        best = self._heap[:1] if most == 1 else heapq.nsmallest(most, self._heap)
        return -sum(entry[0] for entry in best)

    def take(self, most: int) -> list[tuple[float, T]]:
        entries = (heapq.heappop(self._heap) for _ in range(min(most, len(self._heap))))
        return [(-chance, item) for chance, _, item in entries]


class Sieve:
    """Passes a patch of one function if it parses, and gives a program not seen before."""

    def __init__(self, file: Outline, unit: Span) -> None:
        self._file = file
        self._unit = unit
        self._patches: set[Patch] = set()

    def passes(self, patch: Patch) -> bool:
        if patch in self._patches:
            return False
        self._patches.add(patch)
        unit, lines = self._unit, self._file.lines
        if patch.start < unit.start or patch.end > unit.end:
            return True  # A rewrite that brings an import, and was parsed with its file.
        key = self._key(
            [*lines[unit.start : patch.start], *patch.lines, *lines[patch.end : unit.end]]
        )
        is_new = key not in self._programs
        self._programs.add(key)
        return is_new

    @cached_property
    def _programs(self) -> set[int | None]:
        return {None, self._key(self._file.lines[self._unit.start : self._unit.end])}

    def _key(self, code: list[str]) -> int | None:
        """The same for code that differs in layout alone, and None for code that cannot work."""
        if self._file.language is not PYTHON:
            parts = tuple(line.strip() for line in code if line.strip())
            return (
                hash(parts)
                if len(fragment(self._file.language, code).faults) <= self._faults
                else None
            )
        try:
            tree = python.parse(
                ["if 1:"] * bool(indentation(self._file.lines[self._unit.start])) + code
            )
        except SyntaxError:
            return None
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        return hash(ast.dump(tree)) if {name.id for name in names} - bound <= self._known else None

    @cached_property
    def _faults(self) -> int:
        return len(
            fragment(
                self._file.language, self._file.lines[self._unit.start : self._unit.end]
            ).faults
        )

    @cached_property
    def _known(self) -> set[str]:
        return words(join_lines(self._file.lines)) | set(dir(builtins))


def smallest(file: Outline, patch: Patch) -> Patch:
    """The same patch, without the lines at its ends that it leaves as they were."""
    found = hunks(file.lines[patch.start : patch.end], patch.lines)
    if not found:
        return patch
    lines = patch.lines[found[0].new_start : found[-1].new_end]
    return Patch(patch.path, patch.start + found[0].start, patch.start + found[-1].end, lines)
