"""How well the words of a query match each chunk and file, by BM25."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index.contents import Contents
from orbit_lsp.index.postings import Numbers
from orbit_lsp.index.terms import Field

Scores = NDArray[np.float64]

# BM25's k1 for a chunk and for a file, where a word that comes up often says more; and its b.
_CHUNK_SATURATION = 1.2
_FILE_SATURATION = 3.0
_LENGTH_SHARE = 0.75


class WordScores(NamedTuple):
    text: Scores
    symbol: Scores
    file: Scores
    path: Scores


def score_words(contents: Contents, weighted_terms: dict[int, float]) -> WordScores:
    terms, weights = list(weighted_terms), np.array(list(weighted_terms.values()))
    chunks, files = len(contents.symbols), len(contents.paths)
    lengths = contents.rows["length"] * contents.alive

    term, chunk, times = contents.find(Field.TEXT, terms)
    by_chunk = weights * _rarity(term, len(terms), int(contents.alive.sum()))
    shares = _saturated(times, lengths, chunk, _CHUNK_SATURATION)
    text = _sums(chunk, by_chunk[term] * shares, chunks)

    file = contents.file_of[chunk]
    starts = np.flatnonzero(np.diff(term * files + file, prepend=-1))
    term, file, times = term[starts], file[starts], np.add.reduceat(times, starts)
    by_file = weights * _rarity(term, len(terms), len(contents.numbers))
    file_lengths = np.add.reduceat(lengths, contents.firsts[:-1])
    whole = _sums(
        file, by_file[term] * _saturated(times, file_lengths, file, _FILE_SATURATION), files
    )

    term, chunk, _ = contents.find(Field.SYMBOL, terms)
    symbol = _sums(chunk, by_chunk[term], chunks)
    term, chunk, _ = contents.find(Field.PATH, terms)
    return WordScores(text, symbol, whole, _sums(contents.file_of[chunk], by_file[term], files))


def _rarity(found: Numbers, terms: int, total: int) -> Scores:
    holders = np.bincount(found, minlength=terms)
    return np.log1p((total - holders + 0.5) / (holders + 0.5))


def _saturated(times: Numbers, lengths: Numbers, holders: Numbers, saturation: float) -> Scores:
    usual = (lengths.sum() + 1) / (np.count_nonzero(lengths) + 1)
    enough = saturation * (1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths / usual)
    shares: Scores = times / (times + enough[holders])
    return shares


def _sums(holders: Numbers, scores: Scores, count: int) -> Scores:
    return np.bincount(holders, scores, count).astype(np.float64)
