"""What a run has finished so far, kept so that it need not be done again after a kill."""

import json
from typing import Any

from orbit_lsp.store.database import Database


class StepStore:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database, self._run = database, run_id

    def get(self, key: str) -> Any:
        query = "SELECT outcome FROM steps WHERE run = ? AND key = ?"
        rows = self._database.query(query, self._run, key)
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, outcome: object) -> None:
        statement = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?)"
        self._database.execute(statement, self._run, key, json.dumps(outcome))

    def clear(self) -> None:
        self._database.execute("DELETE FROM steps WHERE run = ?", self._run)
