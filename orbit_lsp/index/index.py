"""The index of one workspace: kept in SQLite, answered from memory, and level with the disk.

It is a cache: a damaged one is built again.
"""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.index import chunks, vectors
from orbit_lsp.index.changes import Changes, Stamps
from orbit_lsp.index.chunks import Chunk
from orbit_lsp.index.contents import Contents
from orbit_lsp.index.entries import ROW, Chunker, Entry, entry_of, split_all
from orbit_lsp.index.kinds import is_searched
from orbit_lsp.index.vectors import Vectors
from orbit_lsp.index.watcher import open_watcher
from orbit_lsp.store.database import open_database
from orbit_lsp.workspace.listing import IgnoreRules, refusal
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, read_source
from orbit_lsp.workspace.syntax import PARSE_SECONDS
from orbit_lsp.workspace.text import encode

# Raise this with any change to chunks, terms, cards or tables.
_FORMAT = 2
_SCHEMA = [
    """CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT,
        symbols TEXT, rows BLOB, postings BLOB)""",
    vectors.TABLE,
]
_MINIFIED_LINE = 1000
_FILES_AT_ONCE = 200
_PAGES_BEFORE_A_FLUSH = 4000
# Once this share of all chunks has come or gone since the tables were built, they are built anew.
_MOST_CHURN = 0.25

log = logging.getLogger(__name__)


class Index:
    """For use by one thread at a time."""

    def __init__(
        self,
        root: Path,
        chunker: Chunker = chunks.split,
        seconds_a_file: float = 2 * PARSE_SECONDS,
        watch: bool = True,
    ) -> None:
        self.root = root
        self.buffers: Mapping[str, str] = {}
        self._vectors: Vectors | None = None
        self._chunker = chunker
        self._seconds_a_file = seconds_a_file
        self._changes = Changes(root, open_watcher(root) if watch else None)
        self._file = folders.cache() / f"index-{folders.short_hash(root)}-{_FORMAT}.sqlite"
        try:
            self._open()
        except (sqlite3.DatabaseError, UsageError, ValueError):
            self.start_over()

    def start_over(self) -> None:
        log.warning("The index is damaged, and is built again")
        self._file.unlink(missing_ok=True)
        self._open()

    def refresh(self, buffers: Mapping[str, str]) -> None:
        """Catch up with the disk and with the files that the user has open."""
        try:
            self._catch_up(buffers)
        except BaseException:
            self._open()  # Memory may be ahead of the database, and the changes seen are lost.
            raise

    def relist(self) -> None:
        """Have the next refresh look at every file, whatever the signs."""
        self._changes.forget()

    def text_of(self, path: str) -> str:
        """With its secrets, and empty if it is not fit to be searched."""
        try:
            text = self.buffers.get(path)
            text = (read_source(self.root / path) or "") if text is None else text
        except UsageError as error:
            log.warning("Skipped: %s", error)
            return ""
        is_minified = len(text) > _MINIFIED_LINE * max(5, text.count("\n") + 1)
        if is_minified or len(text) > MAX_FILE_BYTES:
            log.warning("Skipped: %s is minified or too large.", path)
            return ""
        return text

    def chunks_of(self, paths: list[str]) -> list[tuple[str, list[Chunk]]]:
        """Reads again those of the files that are still in the index."""
        texts = {path: self.text_of(path) for path in paths if path in self._known}
        return split_all(texts, self._chunker, self._seconds_a_file, lambda *pair: pair)

    def vectors(self, embedder: str) -> Vectors:
        if not self._vectors or self._vectors.embedder != embedder:
            self._vectors = Vectors(self._database, embedder)
        return self._vectors

    @property
    def has_vectors(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM vectors LIMIT 1").fetchone())

    @property
    def files(self) -> int:
        return len(self._known)

    def _open(self) -> None:
        if not self._file.exists():  # What is left belongs to a damaged index or another format.
            for file in folders.cache().glob(f"index-{folders.short_hash(self.root)}*.sqlite*"):
                file.unlink()
        self._database = open_database(self._file, [_SCHEMA])
        self._database.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_BEFORE_A_FLUSH}")
        rows = self._database.execute("SELECT path, stamp, digest FROM files")
        self._known = {path: (stamp, digest) for path, stamp, digest in rows}
        self._is_level = False
        self._vectors = None
        self._changes.forget()
        self._load()

    def _load(self) -> None:
        self.contents = Contents()
        self.contents.add(
            Entry(path, json.loads(symbols), np.frombuffer(rows, ROW), np.frombuffer(packed, "u8"))
            for path, symbols, rows, packed in self._database.execute(
                "SELECT path, symbols, rows, postings FROM files"
            )
        )

    def _catch_up(self, buffers: Mapping[str, str]) -> None:
        stamps = self._changes.look()
        if not self._is_level:
            stamps = dict.fromkeys(self._known) | stamps
        buffers = self._readable(buffers)
        stamps |= dict.fromkeys([*self.buffers, *buffers])
        self.buffers = buffers
        entries = []
        with self._database:
            doubtful = []
            for path, stamp in stamps.items():
                if path not in self._changes.listed and path not in buffers:
                    self._forget(path)
                elif not stamp or stamp != self._known.get(path, (None, None))[0]:
                    doubtful.append(path)
            doubtful.sort()
            for start in range(0, len(doubtful), _FILES_AT_ONCE):
                entries += self._read(doubtful[start : start + _FILES_AT_ONCE], stamps)
        self.contents.add(entries)
        if self.contents.churn > _MOST_CHURN:
            entries.clear()
            self._load()
        self._is_level = True

    def _readable(self, buffers: Mapping[str, str]) -> dict[str, str]:
        """Those of listed files, and of files yet to be saved that Orbit would be let read."""
        rules = IgnoreRules(self.root)

        def is_new(path: str) -> bool:
            return (
                is_searched(path) and not (self.root / path).exists() and not refusal(path, rules)
            )

        return {
            path: text
            for path, text in buffers.items()
            if path in self._changes.listed or is_new(path)
        }

    def _read(self, paths: list[str], stamps: Stamps) -> list[Entry]:
        changed = {}
        for path in paths:
            text = self.text_of(path)
            state = stamps[path], hashlib.sha256(encode(text)).hexdigest()[:32]
            if path not in self._known or self._known[path][1] != state[1]:
                changed[path] = text
            elif self._known[path] != state:
                self._database.execute(
                    "UPDATE files SET stamp = ? WHERE path = ?", (state[0], path)
                )
            self._known[path] = state
        entries = split_all(changed, self._chunker, self._seconds_a_file, entry_of)
        for path, symbols, rows, postings in entries:
            self.contents.remove(path)
            self._database.execute(
                "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                (path, *self._known[path], json.dumps(symbols), rows.tobytes(), postings.tobytes()),
            )
        return entries

    def _forget(self, path: str) -> None:
        if self._known.pop(path, None):
            self._database.execute("DELETE FROM files WHERE path = ?", (path,))
            self.contents.remove(path)
