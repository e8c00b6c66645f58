"""Who may open the board: links that work once, and the passes that they are traded for."""

import contextlib
import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.store.database import Database

DEFAULT_PORT = 7432

_MIGRATIONS = [
    [
        "CREATE TABLE grants (hash TEXT PRIMARY KEY, expires REAL NOT NULL, terms TEXT NOT NULL)",
        "CREATE TABLE boards (workspace TEXT PRIMARY KEY, port INTEGER NOT NULL)",
    ]
]


@dataclass(frozen=True)
class Grant:
    root: str
    run: str | None
    """The one run that it opens, or None for the whole board."""
    expires: float


class Passes:
    """Only hashes are stored. A secret counts only under the `kind` that it was issued as."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, grant: Grant, kind: str = "link") -> str:
        secret = secrets.token_hex(20)  # Chat services take "_" and "-" for markup.
        self._database.execute("DELETE FROM grants WHERE expires < ?", time.time())
        self._database.execute(
            "INSERT INTO grants VALUES (?, ?, ?)",
            *(_hash(kind, secret), grant.expires, json.dumps(asdict(grant))),
        )
        return secret

    def find(self, secret: str, kind: str = "link") -> Grant | None:
        query = "SELECT terms FROM grants WHERE hash = ? AND expires > ?"
        rows = self._database.query(query, _hash(kind, secret), time.time())
        return Grant(**json.loads(rows[0][0])) if rows else None

    def use_up(self, link: str) -> bool:
        """True for one caller only."""
        statement = "DELETE FROM grants WHERE hash = ?"
        return bool(self._database.execute(statement, _hash("link", link)))

    def note_board(self, root: Path, port: int) -> None:
        statement = "INSERT OR REPLACE INTO boards VALUES (?, ?)"
        self._database.execute(statement, folders.short_hash(root), port)

    def board_address(self, root: Path) -> str:
        """Where the workspace's board was last served."""
        query = "SELECT port FROM boards WHERE workspace = ?"
        rows = self._database.query(query, folders.short_hash(root))
        return f"http://127.0.0.1:{rows[0][0] if rows else DEFAULT_PORT}"


@contextlib.contextmanager
def open_passes() -> Iterator[Passes]:
    with contextlib.closing(Database("passes", _MIGRATIONS)) as database:
        yield Passes(database)


def _hash(kind: str, secret: str) -> str:
    return hashlib.sha256(json.dumps([kind, secret]).encode()).hexdigest()
