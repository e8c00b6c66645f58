"""The chunks that await a vector, and their cards."""

import numpy as np

from orbit_lsp.index.cards import card
from orbit_lsp.index.entries import key_of
from orbit_lsp.index.index import Index

_CHUNKS_AT_ONCE = 500


def count_embedded(index: Index, embedder: str) -> int:
    contents = index.contents
    return int((index.vectors(embedder).has(contents.rows["key"]) & contents.alive).sum())


def waiting_files(index: Index, embedder: str) -> list[list[str]]:
    """In groups that are quick to read again. Source code comes before tests and the like."""
    contents = index.contents
    waiting = contents.alive & ~index.vectors(embedder).has(contents.rows["key"])
    files, sizes = np.unique(contents.file_of[waiting], return_counts=True)
    order = np.argsort(contents.kinds[files], kind="stable")
    groups: dict[int, list[str]] = {}
    for file, total in zip(files[order], np.cumsum(sizes[order]), strict=True):
        groups.setdefault(total // _CHUNKS_AT_ONCE, []).append(contents.paths[file])
    return list(groups.values())


def waiting_cards(index: Index, embedder: str, paths: list[str]) -> list[tuple[int, str]]:
    """Keys and cards, shortest first so that a batch needs little padding."""
    vectors = index.vectors(embedder)
    cards = {
        key: card(path, chunk)
        for path, chunks in index.chunks_of(paths)
        for chunk in chunks
        if (key := key_of(path, chunk)) not in vectors
    }
    return sorted(cards.items(), key=lambda pair: len(pair[1]))
