"""The index of one workspace, in SQLite. It is a cache: a damaged one is built again."""

import hashlib
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.index import chunks
from orbit_lsp.index.chunks import Chunk, terms
from orbit_lsp.store.database import open_database
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.syntax import PARSE_SECONDS
from orbit_lsp.workspace.text import encode

Chunker = Callable[[str, str], list[Chunk]]
Vectors = NDArray[np.float32]

_MINIFIED_LINE = 1000
_EMBEDDED_CHARACTERS = 900
_SCHEMA = [
    "CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT)",
    """CREATE TABLE chunks (id INTEGER PRIMARY KEY, path TEXT, symbol TEXT, name TEXT,
        first_line INTEGER, last_line INTEGER, digest TEXT, summary TEXT)""",
    "CREATE INDEX chunks_by_path ON chunks (path)",
    "CREATE INDEX chunks_by_name ON chunks (name)",
    """CREATE VIRTUAL TABLE words USING fts5 (
        symbol, path, body, tokenize = "porter unicode61 tokenchars '_'")""",
    """CREATE TABLE vectors (embedder TEXT, digest TEXT, vector BLOB,
        PRIMARY KEY (embedder, digest))""",
]

log = logging.getLogger(__name__)


class Index:
    """For use by one thread at a time."""

    def __init__(
        self, root: Path, chunker: Chunker = chunks.split, seconds_a_file: float = 2 * PARSE_SECONDS
    ) -> None:
        self._root = root
        self._chunker = chunker
        self._seconds_a_file = seconds_a_file
        self._matrices: dict[str, tuple[list[int], Vectors]] = {}
        self._path = folders.cache() / f"index-{folders.short_hash(root)}.sqlite"
        try:
            self.database = open_database(self._path, [_SCHEMA])
        except (sqlite3.DatabaseError, UsageError):
            self.start_over()

    def start_over(self) -> None:
        log.warning("The index is damaged, and is built again")
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink()
        self._matrices.clear()
        self.database = open_database(self._path, [_SCHEMA])

    def refresh(self, snapshot: Snapshot) -> None:
        """Bring the words up to date with the disk and the unsaved buffers."""
        rows = self.database.execute("SELECT path, stamp, digest FROM files")
        known = {path: (stamp, digest) for path, stamp, digest in rows}
        with self.database:
            for path in filter(str.isprintable, snapshot.files()):
                old_stamp, old_digest = known.pop(path, (None, None))
                stamp = None if path in snapshot.buffers else _stamp(self._root / path)
                if stamp and stamp == old_stamp:
                    continue
                text = self._read(snapshot, path)
                if (digest := _digest(text)) != old_digest:
                    self._forget(path)
                    self._add(path, conceal(text))
                self.database.execute("REPLACE INTO files VALUES (?, ?, ?)", (path, stamp, digest))
            for path in known:
                self._forget(path)

    def counts(self, embedder: str | None) -> dict[str, int]:
        row = self.database.execute(
            "SELECT (SELECT count(*) FROM files), count(*), count(vector) FROM chunks "
            "LEFT JOIN vectors ON vectors.digest = chunks.digest AND embedder = ?",
            (embedder,),
        ).fetchone()
        return dict(zip(("files", "chunks", "embedded"), row, strict=True))

    def unembedded(self, embedder: str) -> list[tuple[str, str]]:
        """Digests and texts, shortest first so that batches need little padding."""
        return self.database.execute(
            "SELECT DISTINCT digest, summary FROM chunks WHERE digest NOT IN "
            "(SELECT digest FROM vectors WHERE embedder = ?) ORDER BY length(summary)",
            (embedder,),
        ).fetchall()

    def store_vectors(
        self, embedder: str, digests: Sequence[str], vectors: Sequence[Sequence[float]]
    ) -> None:
        rows = zip(digests, normalized(vectors), strict=True)
        with self.database:
            self.database.executemany(
                "REPLACE INTO vectors VALUES (?, ?, ?)",
                [(embedder, digest, vector.tobytes()) for digest, vector in rows],
            )
        self._matrices.clear()

    def prune_vectors(self) -> None:
        with self.database:
            self.database.execute(
                "DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM chunks)"
            )

    def matrix(self, embedder: str) -> tuple[list[int], Vectors]:
        """The chunks that have a vector, and those vectors as rows."""
        if embedder not in self._matrices:
            rows = self.database.execute(
                "SELECT id, vector FROM chunks JOIN vectors USING (digest) WHERE embedder = ?",
                (embedder,),
            ).fetchall()
            vectors = np.array([np.frombuffer(blob, np.float32) for _, blob in rows], np.float32)
            self._matrices = {embedder: ([number for number, _ in rows], vectors)}
        return self._matrices[embedder]

    def _read(self, snapshot: Snapshot, path: str) -> str:
        try:
            text = snapshot.buffers.get(path)
            text = (read_source(self._root / path) or "") if text is None else text
        except UsageError as error:
            log.warning("Skipped: %s", error)
            return ""
        if len(text) > 5 * _MINIFIED_LINE and len(text) / (text.count("\n") + 1) > _MINIFIED_LINE:
            log.warning("Skipped: %s is minified.", path)
            return ""
        return text

    def _add(self, path: str, text: str) -> None:
        for chunk in self._split(path, text):
            symbol = chunk.symbol or ""
            summary = " ".join(f"{path} {symbol} {chunk.text}".split())[:_EMBEDDED_CHARACTERS]
            place = (path, chunk.symbol, symbol.rpartition(".")[2], chunk.start + 1, chunk.end)
            number = self.database.execute(
                "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (*place, _digest(summary), summary),
            ).lastrowid
            self.database.execute(
                "INSERT INTO words (rowid, symbol, path, body) VALUES (?, ?, ?, ?)",
                (number, *(" ".join(terms(part)) for part in (symbol, path, chunk.text))),
            )

    def _split(self, path: str, text: str) -> list[Chunk]:
        """A parser that hangs or fails costs one file its definitions, and nothing more."""
        done: queue.SimpleQueue[list[Chunk] | None] = queue.SimpleQueue()

        def parse() -> None:
            found = None
            try:
                found = self._chunker(path, text)
            finally:
                done.put(found)

        threading.Thread(target=parse, daemon=True).start()
        try:
            if (found := done.get(timeout=self._seconds_a_file)) is not None:
                return found
        except queue.Empty:
            log.warning("%s takes too long to parse, and is indexed by lines", path)
        return chunks.split_by_lines(text)

    def _forget(self, path: str) -> None:
        for statement in (
            "DELETE FROM words WHERE rowid IN (SELECT id FROM chunks WHERE path = ?)",
            "DELETE FROM chunks WHERE path = ?",
            "DELETE FROM files WHERE path = ?",
        ):
            self.database.execute(statement, (path,))
        self._matrices.clear()


def normalized(vectors: Sequence[Sequence[float]]) -> Vectors:
    rows = np.asarray(vectors, np.float32)
    lengths: Vectors = np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)
    return rows / lengths


def _digest(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()[:32]


def _stamp(file: Path) -> str | None:
    """Changes when the file does. None if it is so new that a write could share its timestamp."""
    try:
        status = file.stat()
    except OSError:
        return None
    if abs(time.time() - status.st_ctime) < 2:
        return None
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"
