"""Opens a SQLite file for the user alone, and brings its format up to date.

A file's format version is the number of migrations that it has had. To change a format, add a
migration and leave the released ones as they are.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.formats import require_format

Migrations = Sequence[Sequence[str]]

_NO_SPACE = "Free some space on its disk, and try again"
_DAMAGED = "It is damaged: move it aside to start anew"
_CURES = {
    sqlite3.SQLITE_FULL: _NO_SPACE,
    sqlite3.SQLITE_IOERR: _NO_SPACE,
    sqlite3.SQLITE_BUSY: "Another process holds it: end that one, or try again",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,
}


class Database:
    """A file in the data folder, on a connection that threads share. Its faults name their cure."""

    def __init__(self, name: str, migrations: Migrations) -> None:
        self._path = folders.data() / f"{name}.sqlite"
        self._format = len(migrations)
        self._lock = threading.RLock()
        with self._explaining():
            self._connection = open_database(self._path, migrations)

    def execute(self, statement: str, *values: object) -> int:
        """Returns the number of rows changed."""
        with self.transaction():
            return self._connection.execute(statement, values).rowcount

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._explaining():
            _known_format(self._connection, self._path, self._format)
            return self._connection.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is executed in here is stored or none of it, and no other process writes."""
        with self._lock, self._explaining():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                # A newer Orbit may have migrated it since it was opened.
                _known_format(self._connection, self._path, self._format)
                yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            cure = _CURES.get(error.sqlite_errorcode & 0xFF, "Check its permissions and its disk")
            raise UsageError(f"Cannot use {self._path}: {error}. {cure}.") from None


def open_database(path: Path, migrations: Migrations) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    with contextlib.ExitStack() as on_error:
        database = sqlite3.connect(path, timeout=30, check_same_thread=False)
        on_error.callback(database.close)
        if _known_format(database, path, len(migrations)) < len(migrations):
            _migrate(database, path, migrations)
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA secure_delete = ON")
        on_error.pop_all()
    return database


def _migrate(database: sqlite3.Connection, path: Path, migrations: Migrations) -> None:
    from filelock import FileLock

    # SQLite does not wait when two processes turn a new file to WAL at once: one of them fails.
    with FileLock(folders.cache() / "migration.lock", mode=0o600, poll_interval=0.005), database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("BEGIN IMMEDIATE")
        for migration in migrations[_known_format(database, path, len(migrations)) :]:
            for statement in migration:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(migrations)}")


def _known_format(database: sqlite3.Connection, path: Path, newest: int) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    require_format(path, version, newest)
    return version
