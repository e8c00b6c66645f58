"""Which chunks hold which terms, as sorted 64-bit numbers: term, then chunk, then count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index.terms import Field

Packed = NDArray[np.uint64]
Numbers = NDArray[np.intp]

_TERM_SHIFT = 32
_CHUNK_SHIFT = 8
_MOST_COUNTED = (1 << _CHUNK_SHIFT) - 1
MOST_CHUNKS = 1 << (_TERM_SHIFT - _CHUNK_SHIFT)


class Matches(NamedTuple):
    """One row for each term in each chunk that holds it. A term's rows in one file adjoin."""

    term: Numbers
    """Its position among those that were asked for."""
    chunk: Numbers
    times: Numbers


def pack(pieces: Sequence[tuple[Field, int, bytes]]) -> Packed:
    """The postings of one file, from the packed terms of each field of each chunk."""
    tags = [field << _TERM_SHIFT | chunk << _CHUNK_SHIFT for field, chunk, _ in pieces]
    terms = np.frombuffer(b"".join([terms for _, _, terms in pieces]), np.uint32)
    keys = np.array(tags, np.uint64).repeat([len(terms) // 4 for _, _, terms in pieces])
    keys ^= terms.astype(np.uint64) << _TERM_SHIFT
    keys, counts = np.unique(keys, return_counts=True)
    return keys | np.minimum(counts, _MOST_COUNTED).astype(np.uint64)


class Postings:
    """A large settled part and a small recent one, so that a saved file sorts only the latter."""

    def __init__(self) -> None:
        self._settled: Packed = np.empty(0, np.uint64)
        self._recent: Packed = np.empty(0, np.uint64)

    def add(self, files: Sequence[tuple[int, Packed]]) -> None:
        """Takes the number of each file's first chunk, and its postings."""
        joined = np.concatenate([self._recent, *(packed for _, packed in files)])
        start = len(self._recent)
        for first, packed in files:
            joined[start : start + len(packed)] += first << _CHUNK_SHIFT
            start += len(packed)
        joined.sort()
        if len(self._settled):
            self._recent = joined
        else:
            self._settled = joined

    def find(self, field: Field, terms: Sequence[int]) -> Matches:
        lowest = (np.array(terms, np.uint64) ^ np.uint64(field)) << _TERM_SHIFT
        highest = lowest | ((1 << _TERM_SHIFT) - 1)
        slices, positions = [self._recent[:0]], []
        for part in (self._settled, self._recent):
            starts, ends = part.searchsorted(lowest), part.searchsorted(highest, "right")
            slices += [
                part[start:end] for start, end in zip(starts, ends, strict=True) if end > start
            ]
            positions.append(np.arange(len(terms)).repeat(ends - starts))
        found = np.concatenate(slices).view(np.int64)
        chunks = (found >> _CHUNK_SHIFT) & (MOST_CHUNKS - 1)
        return Matches(np.concatenate(positions), chunks, found & _MOST_COUNTED)
