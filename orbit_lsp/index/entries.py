"""What the index keeps of one file: where its chunks are and their terms, but none of its text."""

import hashlib
import logging
import threading
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index import chunks, postings
from orbit_lsp.index.chunks import Chunk
from orbit_lsp.index.kinds import module_of
from orbit_lsp.index.terms import Field, exact, packed_terms
from orbit_lsp.workspace.text import encode

Chunker = Callable[[str, str], list[Chunk]]

ROW = np.dtype([("start", "u4"), ("end", "u4"), ("length", "u4"), ("key", "i8")])

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    path: str
    symbols: list[str]
    """Empty for a chunk that is no definition."""
    rows: NDArray[np.void]
    postings: postings.Packed


def entry_of(path: str, found: Sequence[Chunk]) -> Entry:
    rows, pieces = [], []
    for number, chunk in enumerate(found):
        terms = packed_terms(chunk.text)
        rows.append((chunk.start, chunk.end, len(terms) // 4, key_of(path, chunk)))
        pieces.append((Field.TEXT, number, terms))
        if chunk.symbol:
            pieces.append((Field.SYMBOL, number, packed_terms(chunk.symbol)))
            pieces.append((Field.NAME, number, _packed(chunk.symbol.rpartition(".")[2])))
    if found:
        module = module_of(path)
        pieces.append((Field.PATH, 0, packed_terms(" ".join(module))))
        pieces.append((Field.MODULE, 0, _packed(module[-1])))
    symbols = [chunk.symbol or "" for chunk in found]
    return Entry(path, symbols, np.array(rows, ROW), postings.pack(pieces))


def key_of(path: str, chunk: Chunk) -> int:
    """Names a chunk by its content, so that its vector outlives edits elsewhere in the file."""
    digest = hashlib.sha256(encode(f"{path}\0{chunk.symbol}\0{chunk.text}")).digest()
    return int.from_bytes(digest[:8], signed=True)


def split_all(
    texts: Sequence[tuple[str, str]], chunker: Chunker, seconds_a_file: float
) -> list[list[Chunk]]:
    """A parser that hangs or fails costs one file its definitions, and nothing more."""
    found: list[list[Chunk]] = []
    while len(found) < len(texts):
        found += _split_until_stuck(texts[len(found) :], chunker, seconds_a_file)
        if len(found) < len(texts):
            path, text = texts[len(found)]
            log.warning("%s cannot be parsed in time, and is indexed by lines", path)
            found.append(chunks.split_by_lines(text))
    return found


def _split_until_stuck(
    texts: Sequence[tuple[str, str]], chunker: Chunker, seconds_a_file: float
) -> list[list[Chunk]]:
    done: list[list[Chunk]] = []
    abandoned = threading.Event()

    def work() -> None:
        for path, text in texts:
            if not abandoned.is_set():
                done.append(chunker(path, text))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    count = -1
    while thread.is_alive() and len(done) > count:
        count = len(done)
        thread.join(seconds_a_file)
    abandoned.set()
    return done.copy()


def _packed(name: str) -> bytes:
    return array("I", [exact(name)]).tobytes()
