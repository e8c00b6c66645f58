"""What Orbit remembers about a workspace: the user's rules, lessons from runs, and recipes."""

import contextlib
import sqlite3
import time
from dataclasses import astuple, dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Any, Literal

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.store.database import open_database

Kind = Literal["rule", "recipe", "accepted", "refined", "rejected", "undone", "failed"]
LASTING = ("rule", "recipe")
MOST_LESSONS = 300

_MIGRATIONS = [
    [
        """CREATE TABLE entries (
            workspace TEXT NOT NULL,
            kind TEXT NOT NULL,
            text TEXT NOT NULL,
            request TEXT NOT NULL,
            place TEXT NOT NULL,
            run TEXT NOT NULL,
            id TEXT PRIMARY KEY,
            created REAL NOT NULL,
            UNIQUE (workspace, kind, text, request, place))"""
    ]
]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    text: str
    """A rule's words, a recipe's command, or what a lesson's run wrote or was told."""
    request: str = ""
    place: str = ""
    """A path, with `::` and a symbol if there is one."""
    run: str = ""
    id: str = field(default_factory=lambda: token_hex(3))
    created: float = field(default_factory=time.time)


class MemoryStore:
    def __init__(self, root: Path) -> None:
        self._workspace = folders.short_hash(root)

    def entries(self) -> list[Entry]:
        """Newest first."""
        rows = self._execute("SELECT * FROM entries WHERE workspace = ? ORDER BY created DESC")
        return [Entry(*row[1:]) for row in rows]

    def add(self, entry: Entry) -> Entry:
        """It takes the place of one that says the same. The oldest lessons make room."""
        self._execute(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *astuple(entry)
        )
        self._execute(
            "DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE workspace = ? "
            "AND kind NOT IN (?, ?) ORDER BY created DESC LIMIT -1 OFFSET ?)",
            *(*LASTING, MOST_LESSONS),
        )
        return entry

    def forget(self, entries: list[Entry]) -> None:
        for entry in entries:
            self._execute("DELETE FROM entries WHERE workspace = ? AND id = ?", entry.id)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        """The workspace is each statement's first value."""
        path = folders.data() / "memory.sqlite"
        # SQLite cannot hold the stand-ins for bytes that are not UTF-8.
        fitted = [v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values]
        try:
            with contextlib.closing(open_database(path, _MIGRATIONS)) as database, database:
                return database.execute(statement, (self._workspace, *fitted)).fetchall()
        except sqlite3.DatabaseError as error:
            raise UsageError(f"Cannot use {path}: {error}. Move it aside to start anew.") from None
