"""What Orbit remembers about a workspace: the user's rules, lessons from runs, and recipes."""

import contextlib
import time
from dataclasses import astuple, dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Literal

from orbit_lsp.core import folders
from orbit_lsp.store.database import Database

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
        with _opened() as database:
            query = "SELECT * FROM entries WHERE workspace = ? ORDER BY created DESC"
            rows = database.query(query, self._workspace)
        return [Entry(*row[1:]) for row in rows]

    def add(self, entry: Entry) -> Entry:
        """It takes the place of one that says the same. The oldest lessons make room."""
        with _opened() as database, database.transaction():
            statement = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            database.execute(statement, self._workspace, *map(_fitted, astuple(entry)))
            database.execute(
                "DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE workspace = ? "
                "AND kind NOT IN (?, ?) ORDER BY created DESC LIMIT -1 OFFSET ?)",
                *(self._workspace, *LASTING, MOST_LESSONS),
            )
        return entry

    def forget(self, entries: list[Entry]) -> None:
        for entry in entries:
            with _opened() as database:
                statement = "DELETE FROM entries WHERE workspace = ? AND id = ?"
                database.execute(statement, self._workspace, entry.id)


def _opened() -> contextlib.AbstractContextManager[Database]:
    return contextlib.closing(Database("memory", _MIGRATIONS))


def _fitted(value: object) -> object:
    """SQLite cannot hold the stand-ins for bytes that are not UTF-8."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
