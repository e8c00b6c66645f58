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
from orbit_lsp.workspace.text import encode, join_lines, plain_lines

T = TypeVar("T")
Chunker = Callable[[str, str], list[Chunk]]

ROW = np.dtype([("start", "u4"), ("end", "u4"), ("length", "u4"), ("key", "i8")])
# The parser lets go of the interpreter, so one thread parses while another works out terms.
_THREADS = 2
_MINIFIED_LINE = 1000

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    path: str
    symbols: list[str]
    """Empty for a chunk that is no definition."""
    rows: NDArray[np.void]
    postings: postings.Packed
    is_whole: bool
    """False if a secret or a very long line was left out, and its words with it."""


def entry_of(path: str, found: Sequence[Chunk], is_whole: bool) -> Entry:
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
    return Entry(path, symbols, np.array(rows, ROW), postings.pack(pieces), is_whole)


def key_of(path: str, chunk: Chunk) -> int:
    """Names a chunk by its content, so that its vector outlives edits elsewhere in the file."""
    digest = hashlib.sha256(encode(f"{path}\0{chunk.symbol}\0{chunk.text}")).digest()
    return int.from_bytes(digest[:8], signed=True)


def split_all(
    texts: Mapping[str, str],
    chunker: Chunker,
    seconds_a_file: float,
    finish: Callable[[str, list[Chunk], bool], T],
) -> list[T]:
    """Conceal and split each text, and hand `finish` its path, its chunks and whether they are all.

    A parser that hangs or fails costs one file its definitions, and nothing more.
    """
    waiting, done = deque(texts), {}

    def work() -> None:
        while True:
            try:
                path = waiting.popleft()
            except IndexError:
                return
            done[path] = finish(path, *_split(path, texts[path], chunker))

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
        done[path] = finish(path, *_split(path, texts[path], chunks.split_by_lines))
    return [done[path] for path in texts]


def _split(path: str, text: str, chunker: Chunker) -> tuple[list[Chunk], bool]:
    """A file mostly of very long lines is minified, unless its other lines define something."""
    shown = conceal(text)
    if len(shown) <= _MINIFIED_LINE * max(5, shown.count("\n") + 1):
        return chunker(path, shown), shown == text
    lines = [line if len(line) <= _MINIFIED_LINE else "" for line in plain_lines(shown)]
    found = chunker(path, join_lines(lines))
    if any(chunk.symbol for chunk in found):
        return found, False
    log.warning("Skipped: %s is minified.", path)
    return [], False


def _packed(name: str) -> bytes:
    return array("I", [exact(name)]).tobytes()
