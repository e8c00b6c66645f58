"""What earlier hunts made of each function, and the findings that the user has dismissed."""

from pathlib import Path
from typing import NamedTuple

from orbit_lsp.core import folders
from orbit_lsp.store.database import Database

_MIGRATIONS = [
    [
        """CREATE TABLE visits (
            workspace TEXT NOT NULL,
            subject TEXT NOT NULL,
            digest TEXT NOT NULL,
            hunt TEXT NOT NULL,
            finding TEXT NOT NULL,
            run TEXT NOT NULL,
            PRIMARY KEY (workspace, subject))""",
        """CREATE TABLE findings (
            workspace TEXT NOT NULL,
            id TEXT NOT NULL,
            dismissed INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (workspace, id))""",
        """CREATE TABLE claims (
            workspace TEXT NOT NULL,
            finding TEXT NOT NULL,
            id TEXT NOT NULL,
            PRIMARY KEY (workspace, finding, id))""",
    ],
]


class Visit(NamedTuple):
    digest: str
    """Of the code and its claims at the time. It is empty if the work was cut short."""
    hunt: str
    finding: str = ""
    run: str = ""


class HuntStore:
    def __init__(self, root: Path) -> None:
        self._workspace = folders.short_hash(root)
        self._database = Database("hunts", _MIGRATIONS)

    def visits(self) -> dict[str, Visit]:
        query = "SELECT subject, digest, hunt, finding, run FROM visits WHERE workspace = ?"
        return {row[0]: Visit(*row[1:]) for row in self._database.query(query, self._workspace)}

    def note(self, subject: str, visit: Visit) -> None:
        statement = "INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?)"
        self._database.execute(statement, self._workspace, subject, *visit)
        if visit.finding:
            statement = "INSERT OR IGNORE INTO findings (workspace, id) VALUES (?, ?)"
            self._database.execute(statement, self._workspace, visit.finding)

    def cover(self, finding: str, claims: list[str]) -> None:
        """The broken claims that are dismissed with a finding."""
        for claim in claims:
            statement = "INSERT OR IGNORE INTO claims VALUES (?, ?, ?)"
            self._database.execute(statement, self._workspace, finding, claim)

    def dismissed(self) -> set[str]:
        """The ids of findings, and of their claims."""
        query = (
            "SELECT f.id, c.id FROM findings f LEFT JOIN claims c "
            "ON c.workspace = f.workspace AND c.finding = f.id WHERE f.workspace = ? AND dismissed"
        )
        return {
            name for row in self._database.query(query, self._workspace) for name in row if name
        }

    def dismiss(self, finding: str) -> bool:
        """False if there is no such finding."""
        statement = "UPDATE findings SET dismissed = 1 WHERE workspace = ? AND id = ?"
        return bool(self._database.execute(statement, self._workspace, finding))

    def close(self) -> None:
        self._database.close()
