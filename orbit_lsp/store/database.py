"""Opens a SQLite file for the user alone, and brings its format up to date."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from orbit_lsp.core.errors import UsageError


class Database:
    """A connection that threads share."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.RLock()

    def execute(self, statement: str, *values: object) -> int:
        """Commits, and returns the number of rows changed."""
        with self._lock, self._connection:
            return self._connection.execute(statement, values).rowcount

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """No other process writes between the queries in here and the first `execute`."""
        with self._lock:
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                self._connection.rollback()

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def open_database(path: Path, migrations: Sequence[Sequence[str]]) -> sqlite3.Connection:
    """A file's format version is the number of migrations it has had."""
    path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=30, check_same_thread=False)
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA secure_delete = ON")
    if _version(database) != len(migrations):
        with database:
            database.execute("BEGIN IMMEDIATE")
            if _version(database) > len(migrations):
                raise UsageError(f"{path} was written by a newer Orbit. Upgrade this one.")
            for migration in migrations[_version(database) :]:
                for statement in migration:
                    database.execute(statement)
            database.execute(f"PRAGMA user_version = {len(migrations)}")
    database.execute("PRAGMA journal_mode = WAL")
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
