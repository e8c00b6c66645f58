"""The index of one workspace: kept in SQLite, answered from memory, and level with the disk.

It is a cache: a damaged one is built again.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.index import chunks
from orbit_lsp.index.buffers import admitted
from orbit_lsp.index.changes import Changes, Stamps
from orbit_lsp.index.chunks import Chunk
from orbit_lsp.index.contents import Contents
from orbit_lsp.index.entries import Chunker, Entry, entry_of, split_all
from orbit_lsp.index.shelf import Shelf
from orbit_lsp.index.vectors import Vectors
from orbit_lsp.index.watcher import open_watcher
from orbit_lsp.workspace.parsing import PARSE_SECONDS
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, read_source
from orbit_lsp.workspace.text import encode

_FILES_AT_ONCE = 200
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
        self._put_off: Stamps = {}
        self._chunker = chunker
        self._seconds_a_file = seconds_a_file
        self._changes = Changes(root, open_watcher(root) if watch else None)
        try:
            self._open()
        except (sqlite3.DatabaseError, UnicodeError):
            self.start_over()

    def start_over(self) -> None:
        log.warning("The index is damaged, and is built again")
        self._open(afresh=True)

    def refresh(self, buffers: Mapping[str, str], apart_from: str = "") -> None:
        """Catch up with the disk and with the files that the user has open.

        The file `apart_from` is left for the next time.
        """
        try:
            if self._shelf.was_written_by_another():
                self._open()
            self._catch_up(buffers, apart_from)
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
        if len(text) > MAX_FILE_BYTES:
            log.warning("Skipped: %s is too large.", path)
            return ""
        return text

    def chunks_of(self, paths: list[str]) -> list[tuple[str, list[Chunk]]]:
        """Reads again those of the files that are still in the index."""
        texts = {path: self.text_of(path) for path in paths if path in self._known}
        return split_all(texts, self._chunker, self._seconds_a_file, lambda *found: found[:2])

    def vectors(self, embedder: str) -> Vectors:
        if not self._vectors or self._vectors.embedder != embedder:
            self._vectors = Vectors(self._shelf.database, embedder)
        return self._vectors

    @property
    def has_vectors(self) -> bool:
        return bool(self._shelf.database.execute("SELECT 1 FROM vectors LIMIT 1").fetchone())

    @property
    def files(self) -> int:
        return len(self._known)

    def _open(self, afresh: bool = False) -> None:
        self._shelf = Shelf(self.root, afresh)
        self._known = self._shelf.states()
        self._is_level = False
        self._vectors = None
        self._changes.forget()
        self._load()

    def _load(self) -> None:
        self.contents = Contents()
        self.contents.add(self._shelf.entries())

    def _catch_up(self, buffers: Mapping[str, str], apart_from: str) -> None:
        stamps = self._changes.look()
        if not self._is_level:
            stamps = dict.fromkeys(self._known) | stamps
        buffers = admitted(self.root, buffers, self._changes.listed)
        stamps = self._put_off | stamps | dict.fromkeys([*self.buffers, *buffers])
        self._put_off = {}
        self.buffers = buffers
        entries = []
        with self._shelf.database:
            doubtful = []
            for path, stamp in stamps.items():
                if path not in self._changes.listed and path not in buffers:
                    self._forget(path)
                elif stamp and stamp == self._known.get(path, (None, None))[0]:
                    continue
                elif path == apart_from:
                    self._put_off[path] = None
                else:
                    doubtful.append(path)
            doubtful.sort()
            for start in range(0, len(doubtful), _FILES_AT_ONCE):
                entries += self._read(doubtful[start : start + _FILES_AT_ONCE], stamps)
        self.contents.add(entries)
        if self.contents.churn > _MOST_CHURN:
            entries.clear()
            self._load()
        self._is_level = True

    def _read(self, paths: list[str], stamps: Stamps) -> list[Entry]:
        changed = {}
        for path in paths:
            text = self.text_of(path)
            state = stamps[path], hashlib.sha256(encode(text)).hexdigest()[:32]
            if path not in self._known or self._known[path][1] != state[1]:
                changed[path] = text
            elif self._known[path] != state:
                self._shelf.restamp(path, state)
            self._known[path] = state
        entries = split_all(changed, self._chunker, self._seconds_a_file, entry_of)
        for entry in entries:
            self.contents.remove(entry.path)
            self._shelf.put(entry, self._known[entry.path])
        return entries

    def _forget(self, path: str) -> None:
        if self._known.pop(path, None):
            self._shelf.remove(path)
            self.contents.remove(path)
