"""The entries of all files as tables in memory, which is all that a query reads."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index.entries import ROW, Entry
from orbit_lsp.index.kinds import kind_of
from orbit_lsp.index.postings import Matches, Numbers, Postings
from orbit_lsp.index.terms import Field, exact


class Contents:
    """Files and chunks are numbered as they arrive. A changed file arrives anew, and its old
    numbers stay behind as dead ones. A file without chunks has no number."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.paths: list[str] = []
        self.kinds: Numbers = np.empty(0, np.intp)
        self.firsts: Numbers = np.zeros(1, np.intp)
        """The first chunk of each file, and lastly the number of chunks."""
        self.symbols: list[str] = []
        self.rows: NDArray[np.void] = np.empty(0, ROW)
        self.file_of: Numbers = np.empty(0, np.intp)
        self.alive: NDArray[np.bool_] = np.empty(0, np.bool_)
        self.abridged: set[str] = set()
        """The files that hold words which their chunks do not."""
        self._postings = Postings()
        self._settled = 0

    def add(self, entries: Iterable[Entry]) -> None:
        if not (entries := [entry for entry in entries if entry.symbols]):
            return
        sizes = [len(entry.symbols) for entry in entries]
        self.file_of = np.append(
            self.file_of, np.arange(len(sizes)).repeat(sizes) + len(self.paths)
        )
        self.firsts = np.append(self.firsts, self.firsts[-1] + np.cumsum(sizes))
        self.kinds = np.append(self.kinds, [kind_of(entry.path) for entry in entries])
        self.alive = np.append(self.alive, np.ones(sum(sizes), np.bool_))
        rows = [self.rows, *(entry.rows for entry in entries)]
        self.rows = np.frombuffer(b"".join([part.tobytes() for part in rows]), ROW)
        placed = []
        for entry in entries:
            placed.append((len(self.symbols), entry.postings))
            self.numbers[entry.path] = len(self.paths)
            self.paths.append(entry.path)
            self.symbols += entry.symbols
            if not entry.is_whole:
                self.abridged.add(entry.path)
        self._postings.add(placed)
        self._settled = self._settled or len(self.symbols)

    def remove(self, path: str) -> None:
        if (file := self.numbers.pop(path, None)) is not None:
            self.alive[self.chunks_of(file)] = False
            self.abridged.discard(path)

    @property
    def churn(self) -> float:
        """The share of chunks that were not among the first to arrive, or have died since."""
        return 1 - int(self.alive[: self._settled].sum()) / len(self.alive) if self._settled else 0

    def chunks_of(self, file: int) -> slice:
        return slice(int(self.firsts[file]), int(self.firsts[file + 1]))

    def find(self, field: Field, terms: Sequence[int]) -> Matches:
        found = self._postings.find(field, terms)
        if len(self.numbers) == len(self.paths):
            return found
        alive = self.alive[found.chunk]
        return Matches(*(column[alive] for column in found))

    def defining(self, names: Sequence[str]) -> list[list[int]]:
        """For each name, which may be qualified, the chunks that define it."""
        matches = self.find(Field.NAME, [exact(name.rpartition(".")[2]) for name in names])
        found: list[list[int]] = [[] for _ in names]
        for term, chunk in zip(matches.term.tolist(), matches.chunk.tolist(), strict=True):
            if f".{self.symbols[chunk]}".endswith(f".{names[term]}"):
                found[term].append(chunk)
        return found
