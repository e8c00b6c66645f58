"""Opens a SQLite file for the user alone, and brings its format up to date."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from orbit_lsp.core.errors import UsageError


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
