"""Questions to the index: ranked search, and where a name is defined or mentioned.

A search scores chunks, pools them into files, looks more closely at the best files, and returns the
best chunks of those. Weights are in log-odds: a lead of 1 makes a file about e times as likely.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.core.events import Hit
from orbit_lsp.index import signals
from orbit_lsp.index.contents import Contents
from orbit_lsp.index.index import Index
from orbit_lsp.index.postings import Numbers
from orbit_lsp.index.query import Query
from orbit_lsp.index.terms import Field, terms
from orbit_lsp.index.words import Scores, score_words
from orbit_lsp.workspace.text import whole_word

Weights = Mapping[str, tuple[float, float]]

# What each signal is worth in a question and in a report. docs/search.md says what each one adds.
WEIGHTS: Weights = {
    "text": (3.5, 5.5),
    "symbol": (0.8, 3),
    "name": (5, 1),
    "frame": (5, 1),
    "meaning": (5.5, 1.5),
    "file": (5.5, 2),
    "path": (0.6, 1.1),
    "mention": (6, 3),
    "quote": (4, 4),
    "reference": (1.2, 0.7),
    "open": (1.5, 1.5),
}
_RERANKED = 20
# In pooling a file's chunks, one that is this far behind the best counts 1/e as much.
_POOLING = 0.3
# A file's next hit falls this much further behind each time, to leave room for other files.
_CROWDING = 0.7


def search(
    index: Index,
    text: str,
    limit: int,
    meaning: tuple[str, Sequence[float]] | None = None,
    weights: Weights = WEIGHTS,
) -> list[Hit]:
    """`meaning` is the name of an embedder, and its vector for the query."""
    contents, query = index.contents, Query(text)
    if not contents.numbers:
        return []
    weight = {name: np.interp(query.report, (0, 1), pair) for name, pair in weights.items()}
    similarity = None
    if meaning:
        similarity = index.vectors(meaning[0]).similarity(contents.rows["key"], meaning[1])
    by_chunk, by_file = _first_pass(contents, query, similarity, weight)
    found = np.flatnonzero(by_file > 0)
    is_open = np.zeros(len(by_file))
    is_open[[contents.numbers[path] for path in index.buffers if path in contents.numbers]] = 1
    by_file += weight["open"] * is_open
    best = _best(contents, found, by_file, _RERANKED)
    by_file[best] += _second_pass(index, query, best, by_file[best], is_open, weight)
    scored = _scored_chunks(contents, _best(contents, found, by_file, limit), by_file, by_chunk)
    return [_hit(contents, chunk, score) for chunk, score in scored[:limit]]


def definitions(index: Index, names: Sequence[str]) -> list[Hit]:
    contents = index.contents
    found = [[_hit(contents, chunk, 1) for chunk in chunks] for chunks in contents.defining(names)]
    return [hit for hits in found for hit in sorted(hits, key=lambda hit: (hit.path, hit.start))]


def mentions(index: Index, word: str) -> list[str]:
    """The files that may hold `word`. Case and endings are ignored, so some will not."""
    contents = index.contents
    holders = [
        set(contents.file_of[contents.find(Field.TEXT, terms(piece)[:1]).chunk].tolist())
        for piece in re.findall(r"\w+", word)
    ]
    found = {contents.paths[file] for file in set.intersection(*holders or [set()])}
    for path in (contents.abridged if holders else contents.numbers.keys()) - found:
        text = index.text_of(path)
        if word and word in text and (not holders or whole_word(word).search(text)):
            found.add(path)
    return sorted(found)


def _first_pass(
    contents: Contents,
    query: Query,
    similarity: NDArray[np.float32] | None,
    weight: Mapping[str, float],
) -> tuple[Scores, Scores]:
    """The scores of all chunks and all files. Nothing speaks for one with 0."""
    words = score_words(contents, query.terms)
    of_file = signals.standing(contents, query)
    of_chunk = of_file[contents.file_of]
    text = _scaled(words.text * of_chunk)
    by_chunk = weight["text"] * text + weight["symbol"] * _scaled(words.symbol * of_chunk)
    by_chunk += weight["name"] * signals.named(contents, query, of_file)
    by_chunk += weight["frame"] * signals.on_stack(contents, query) * of_chunk
    by_file = _pooled(contents, by_chunk)
    if similarity is not None:
        close = signals.close_in_meaning(contents, similarity, _scaled(words.text))
        close = weight["meaning"] * _scaled(close * of_chunk)
        by_chunk += close
        by_file += _pooled(contents, close)
    by_file += weight["file"] * _scaled(words.file * of_file)
    by_file += weight["path"] * _scaled(words.path * of_file)
    by_file += weight["mention"] * signals.mentioned(contents, query)
    return by_chunk, by_file


def _second_pass(
    index: Index,
    query: Query,
    files: Numbers,
    scores: Scores,
    is_open: Scores,
    weight: Mapping[str, float],
) -> Scores:
    """What the best files gain from the signals that cost too much to work out for all."""
    contents = index.contents
    gains = np.zeros(len(files))
    if not len(files):
        return gains
    if query.phrases:
        texts = [index.text_of(contents.paths[file]) for file in files]
        quoted = signals.quoting(query, texts) * signals.standing(contents, query)[files]
        gains += weight["quote"] * quoted
    likelihood = np.zeros(len(is_open))
    likelihood[files] = np.exp((scores - scores.max()) / 2)
    likelihood /= likelihood.sum()
    for number, file in enumerate(files):
        users = signals.users_of(contents, file)
        gains[number] += weight["reference"] * likelihood[users].sum()
        gains[number] += weight["open"] / 3 * is_open[users].any()
    return gains


def _scaled(scores: Scores) -> Scores:
    return scores / (scores.max() or 1)


def _pooled(contents: Contents, by_chunk: Scores) -> Scores:
    """A file's best chunk, and a little more for each other that comes near it."""
    starts = contents.firsts[:-1]
    return _POOLING * np.log1p(np.add.reduceat(np.expm1(by_chunk / _POOLING), starts))


def _best(contents: Contents, files: Numbers, scores: Scores, count: int) -> Numbers:
    """Ties go by path, so that the order in which files arrived does not show."""
    if len(files) > count > 0:
        files = files[scores[files] >= np.partition(scores[files], -count)[-count] - 1e-6]
    ranked = sorted(
        files.tolist(), key=lambda file: (-round(float(scores[file]), 6), contents.paths[file])
    )
    return np.array(ranked[:count], np.intp)


def _scored_chunks(
    contents: Contents, files: Numbers, by_file: Scores, by_chunk: Scores
) -> list[tuple[int, float]]:
    """A file's best chunk has the file's score, and the others fall behind it as they do."""
    scored: list[tuple[int, float]] = []
    for file in files:
        span = contents.chunks_of(file)
        scores = by_chunk[span]
        order = np.argsort(-scores, kind="stable")[: max(np.count_nonzero(scores), 1)]
        behind = scores[order[0]] - scores[order] + _CROWDING * np.arange(len(order))
        scored += zip((span.start + order).tolist(), (by_file[file] - behind).tolist(), strict=True)
    return sorted(scored, key=lambda pair: -round(pair[1], 6))


def _hit(contents: Contents, chunk: int, score: float) -> Hit:
    start, end, *_ = contents.rows[chunk].item()
    path, symbol = contents.paths[contents.file_of[chunk]], contents.symbols[chunk] or None
    return Hit(path=path, symbol=symbol, start=start + 1, end=end, score=round(score, 4))
