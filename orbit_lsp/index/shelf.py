"""The entries of one workspace in SQLite. Any damage shows as a `sqlite3.DatabaseError`."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import numpy as np

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.index import vectors
from orbit_lsp.index.entries import ROW, Entry
from orbit_lsp.store.database import open_database

State = tuple[str | None, str]
"""A file's stamp, and the digest of its text."""

# Raise this with any change to chunks, terms, cards or tables.
_FORMAT = 3
_SCHEMA = [
    """CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT, is_whole INTEGER,
        checksum INTEGER, symbols BLOB, rows BLOB, postings BLOB)""",
    *vectors.TABLES,
]
_PAGES_BEFORE_A_FLUSH = 4000


class Shelf:
    def __init__(self, root: Path, afresh: bool = False) -> None:
        name = f"index-{folders.short_hash(root)}"
        file = folders.cache() / f"{name}-{_FORMAT}.sqlite"
        if afresh or not file.exists():  # What is left is damaged, or of another format.
            for old in folders.cache().glob(f"{name}*.sqlite*"):
                old.unlink(missing_ok=True)
        try:
            self.database = open_database(file, [_SCHEMA])
        except UsageError as error:
            raise sqlite3.DatabaseError(error) from None
        file.touch()  # An index that is long unused is pruned.
        self.database.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_BEFORE_A_FLUSH}")
        self._version = self._read_version()

    def was_written_by_another(self) -> bool:
        """After an upgrade, the old indexer and the new one may run side by side."""
        return self._read_version() != self._version

    def states(self) -> dict[str, State]:
        rows = self.database.execute("SELECT path, stamp, digest FROM files")
        return {path: (stamp, digest) for path, stamp, digest in rows}

    def entries(self) -> Iterator[Entry]:
        for path, is_whole, checksum, *blobs in self.database.execute(
            "SELECT path, is_whole, checksum, symbols, rows, postings FROM files"
        ):
            if not all(isinstance(blob, bytes) for blob in blobs) or _checksum(blobs) != checksum:
                raise sqlite3.DatabaseError(f"The entry of {path} is damaged.")
            rows, postings = np.frombuffer(blobs[1], ROW), np.frombuffer(blobs[2], "u8")
            yield Entry(path, json.loads(blobs[0]), rows, postings, bool(is_whole))

    def put(self, entry: Entry, state: State) -> None:
        blobs = [json.dumps(entry.symbols).encode(), entry.rows.tobytes(), entry.postings.tobytes()]
        self.database.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (entry.path, *state, entry.is_whole, _checksum(blobs), *blobs),
        )

    def restamp(self, path: str, state: State) -> None:
        self.database.execute(
            "UPDATE files SET stamp = ? WHERE digest = ? AND path = ?", (*state, path)
        )

    def remove(self, path: str) -> None:
        self.database.execute("DELETE FROM files WHERE path = ?", (path,))

    def _read_version(self) -> int:
        return int(self.database.execute("PRAGMA data_version").fetchone()[0])


def _checksum(blobs: list[bytes]) -> int:
    return crc32(b"".join(blobs))
