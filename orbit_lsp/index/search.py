"""Questions to the index: ranked search, and where a name is defined or mentioned."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from orbit_lsp.core.events import Hit
from orbit_lsp.index.chunks import terms
from orbit_lsp.index.index import Index, normalized

_CANDIDATES = 100
_QUERY_TERMS = 200
# In reciprocal rank fusion, how slowly a ranking's weight falls off.
_FLATNESS = 10


def search(
    index: Index, query: str, limit: int, meaning: tuple[str, Sequence[float]] | None = None
) -> list[Hit]:
    """Fuse the rankings by words, by exact name and, given an embedder and vector, by meaning."""
    depth = max(limit, _CANDIDATES)
    rankings = [_by_words(index, query, depth), _by_name(index, query.strip())]
    if meaning:
        rankings.append(_by_meaning(index, *meaning, depth))
    scores: dict[int, float] = {}
    for ranking in rankings:
        for rank, number in enumerate(ranking):
            scores[number] = scores.get(number, 0) + _FLATNESS / (_FLATNESS + rank)
    best = sorted(scores, key=lambda number: -scores[number])[:limit]
    return [_hit(index, number, scores[number]) for number in best]


def definitions(index: Index, names: Sequence[str]) -> list[Hit]:
    return [_hit(index, number, 1) for name in names for number in _by_name(index, name)]


def mentions(index: Index, word: str) -> list[str]:
    """The files that may hold `word`. Case and endings are ignored, so some will not."""
    rows = index.database.execute(
        "SELECT DISTINCT chunks.path FROM words JOIN chunks ON id = words.rowid "
        "WHERE words MATCH ? ORDER BY 1",
        (_phrase(word),),
    )
    return [path for (path,) in rows]


def _by_words(index: Index, query: str, depth: int) -> list[int]:
    wanted = [term for term, _ in Counter(terms(query)).most_common(_QUERY_TERMS)]
    rows = index.database.execute(
        "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 6, 2, 1) LIMIT ?",
        (" OR ".join(map(_phrase, wanted or [""])), depth),
    )
    return [number for (number,) in rows]


def _by_name(index: Index, name: str) -> list[int]:
    if not name or not name.isprintable():
        return []
    rows = index.database.execute(
        "SELECT id, symbol FROM chunks WHERE name = ? ORDER BY path, id", (name.rpartition(".")[2],)
    )
    return [number for number, symbol in rows if f".{symbol}".endswith(f".{name}")]


def _by_meaning(index: Index, embedder: str, vector: Sequence[float], depth: int) -> list[int]:
    numbers, matrix = index.matrix(embedder)
    if not numbers or matrix.shape[1] != len(vector):
        return []
    return [numbers[row] for row in np.argsort(-(matrix @ normalized([vector])[0]))[:depth]]


def _phrase(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'


def _hit(index: Index, number: int, score: float) -> Hit:
    path, symbol, start, end = index.database.execute(
        "SELECT path, symbol, first_line, last_line FROM chunks WHERE id = ?", (number,)
    ).fetchone()
    return Hit(path=path, symbol=symbol, start=start, end=end, score=round(score, 4))
