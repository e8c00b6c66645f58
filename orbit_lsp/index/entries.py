"""What the index keeps of one file: where its chunks are and their terms, but none of its text."""

import hashlib
import logging
import threading
from array import array
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.index import chunks, postings
from orbit_lsp.index.chunks import Chunk
from orbit_lsp.index.kinds import module_of
from orbit_lsp.index.terms import Field, exact, packed_terms
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.text import encode

T = TypeVar("T")
Chunker = Callable[[str, str], list[Chunk]]

ROW = np.dtype([("start", "u4"), ("end", "u4"), ("length", "u4"), ("key", "i8")])
# The parser lets go of the interpreter, so one thread parses while another works out terms.
_THREADS = 2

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
    texts: Mapping[str, str],
    chunker: Chunker,
    seconds_a_file: float,
    finish: Callable[[str, list[Chunk]], T],
) -> list[T]:
    """Conceal and split each text, and hand its path and chunks to `finish`.

    A parser that hangs or fails costs one file its definitions, and nothing more.
    """
    waiting, done = deque(texts), {}

    def work() -> None:
        while True:
            try:
                path = waiting.popleft()
            except IndexError:
                return
            done[path] = finish(path, chunker(path, conceal(texts[path])))

    while waiting:
        threads = [threading.Thread(target=work, daemon=True) for _ in range(_THREADS)]
        for thread in threads:
            thread.start()
        for thread in threads:
            count = -1
            while thread.is_alive() and len(done) > count:
                count = len(done)
                thread.join(seconds_a_file)
    for path in texts.keys() - done.copy().keys():
        log.warning("%s cannot be parsed in time, and is indexed by lines", path)
        done[path] = finish(path, chunks.split_by_lines(conceal(texts[path])))
    return [done[path] for path in texts]


def _packed(name: str) -> bytes:
    return array("I", [exact(name)]).tobytes()
