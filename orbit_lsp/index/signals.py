"""The evidence that is particular to code. Each signal runs from 0 to about 1."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index.contents import Contents
from orbit_lsp.index.kinds import Kind, module_of
from orbit_lsp.index.query import Frame, Query
from orbit_lsp.index.terms import Field, exact, terms
from orbit_lsp.index.words import Scores

# Tests and manuals repeat the words of the code that they are about.
_STANDING = {Kind.SOURCE: 1, Kind.TEST: 0.4, Kind.ASIDE: 0.6, Kind.DOCUMENT: 0.4, Kind.OTHER: 0.7}
_ASKED_FOR = {Kind.TEST: "tests?|tested", Kind.DOCUMENT: "docs|documented|documentation|readme"}
_MOST_FRAMES = 12
_MOST_NAMES = 50
# A name of one word may be mere English, unless as few chunks as this hold it.
_FEW_CHUNKS = 20


def standing(contents: Contents, query: Query) -> Scores:
    """By file: what a match is worth in that kind of file."""
    worth = np.array([_STANDING[kind] for kind in Kind])
    for kind, words in _ASKED_FOR.items():
        if query.asks_for(words):
            worth[kind] = 1.5
    return worth[contents.kinds]


def named(contents: Contents, query: Query, standing: Scores) -> Scores:
    """By chunk: it defines a name in the query. The files that do so share the credit."""
    scores = np.zeros(len(contents.symbols))
    definers = contents.defining(list(query.names))
    for weight, chunks in zip(query.names.values(), definers, strict=True):
        if chunks:
            files = contents.file_of[chunks]
            shares = standing[files] / standing[files].max() / len(set(files.tolist())) ** 0.5
            scores[chunks] = np.maximum(scores[chunks], weight * shares)
    return scores


def mentioned(contents: Contents, query: Query) -> Scores:
    """By file: the query gives its path, or says less by giving its module's dotted name."""
    scores = np.zeros(len(contents.paths))
    for mention in query.paths:
        files, weight = _files_at(contents, mention), 1.0
        steps = mention.split(".")
        while not files and len(steps) > 1:
            files, weight = _best_matches(contents, steps, lambda _, shared, __: shared > 1), 0.25
            steps.pop()
        scores[files] = np.maximum(scores[files], weight / max(len(files), 1))
    return scores


def on_stack(contents: Contents, query: Query) -> Scores:
    """By chunk: a stack trace goes through it. The deeper the frame, the more it counts."""
    scores = np.zeros(len(contents.symbols))
    depth = 0
    for frame in query.frames:
        files = _files_at(contents, frame.path) if depth < _MOST_FRAMES else []
        for file in files:
            chunk = _chunk_at(contents, file, frame)
            scores[chunk] = max(scores[chunk], 1 / (1 + depth / 2) / len(files))
        depth += bool(files)
    return scores


def close_in_meaning(contents: Contents, similarity: NDArray[np.float32], words: Scores) -> Scores:
    """By chunk: from the average cosine up to the best, since embedders differ in their range.

    A chunk that awaits its vector is taken to be as close as its words are, so that the code which
    the user has just changed is not at a loss.
    """
    known = contents.alive & ~np.isnan(similarity)
    if not known.any():
        return np.zeros(len(similarity))
    usual, best = similarity[known].mean(dtype=np.float64), similarity[known].max()
    closeness = ((similarity - usual + 1e-6) / (best - usual + 1e-6)).clip(min=0)
    return np.where(known, closeness, words)


def quoting(query: Query, texts: Sequence[str]) -> Scores:
    """By text: it holds a message from the query, word for word."""
    found = np.zeros(len(texts))
    for phrase in query.phrases:
        holders = np.array([phrase in text for text in texts])
        found += holders / max(holders.sum(), 1)
    return found / (1 + found)


def users_of(contents: Contents, file: int) -> NDArray[np.bool_]:
    """By file: it imports `file` or uses what that defines, to judge by the names it holds."""
    symbols = [
        symbol for symbol in contents.symbols[contents.chunks_of(file)] if symbol.isidentifier()
    ]
    module = module_of(contents.paths[file])[-1]
    names = list(filter(None, map(terms, {module, *symbols[:_MOST_NAMES]})))
    term, chunk, _ = contents.find(Field.TEXT, [name[0] for name in names])
    is_compound = np.array([len(name) > 2 for name in names], np.bool_)
    is_telling = is_compound | (np.bincount(term, minlength=len(names)) <= _FEW_CHUNKS)
    users = np.zeros(len(contents.paths), np.bool_)
    users[contents.file_of[chunk[is_telling[term]]]] = True
    users[file] = False
    return users


def _files_at(contents: Contents, path: str) -> list[int]:
    """A path in a query may start anywhere: on another machine, or halfway down the workspace."""
    path = path.replace("\\", "/").removeprefix("./")
    steps, suffix = module_of(path), path[path.rfind(".") :]

    def fits(found: str, shared: int, length: int) -> bool:
        return found.endswith(suffix) and (shared > 1 or shared == min(length, len(steps)))

    return _best_matches(contents, steps, fits)


def _best_matches(
    contents: Contents, steps: list[str], fits: Callable[[str, int, int], bool]
) -> list[int]:
    """The files whose modules end in most of `steps`.

    `fits` is asked of each, with its path, the steps that it shares and the steps that it has.
    """
    found: dict[int, list[int]] = {}
    for file in contents.file_of[contents.find(Field.MODULE, [exact(steps[-1])]).chunk].tolist():
        module = module_of(contents.paths[file])
        same = [ours == theirs for ours, theirs in zip(module[::-1], steps[::-1], strict=False)]
        shared = [*same, False].index(False)
        if fits(contents.paths[file], shared, len(module)):
            found.setdefault(shared, []).append(file)
    return found[max(found)] if found else []


def _chunk_at(contents: Contents, file: int, frame: Frame) -> int:
    """The function's name comes first, since the lines may be those of another release."""
    span = contents.chunks_of(file)
    rows, line = contents.rows[span], (frame.line or 0) - 1
    symbols = contents.symbols[span]
    is_named = np.array([symbol.rpartition(".")[2] == frame.function for symbol in symbols])
    is_around = (rows["start"] <= line) & (line < rows["end"])
    nearness = -abs(line - rows["start"].astype(int))
    return int(span.start + np.lexsort((nearness, is_around, is_named))[-1])
