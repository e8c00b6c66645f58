"""How a run and other processes talk: its questions, their answers, and further instructions."""

import json
from dataclasses import asdict

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Question
from orbit_lsp.store.database import Database


class Mailbox:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database, self.run_id = database, run_id

    def post(self, question: Question) -> None:
        statement = "INSERT INTO questions (id, run, text) VALUES (?, ?, ?)"
        self._database.execute(statement, question.id, self.run_id, json.dumps(asdict(question)))

    def withdraw(self, question: Question) -> None:
        self._database.execute("DELETE FROM questions WHERE id = ?", question.id)

    def questions(self) -> list[Question]:
        """Those that have no answer yet, oldest first."""
        query = "SELECT text FROM questions WHERE run = ? AND answer IS NULL ORDER BY rowid"
        return [
            Question(**json.loads(text)) for (text,) in self._database.query(query, self.run_id)
        ]

    def answer(self, question_id: str, option: int) -> None:
        """Options count from 0. The first answer holds."""
        question = next((q for q in self.questions() if q.id == question_id), None)
        if question and not 0 <= option < len(question.options):
            raise UsageError(f"Choose an option from 1 to {len(question.options)}.")
        statement = "UPDATE questions SET answer = ? WHERE id = ? AND answer IS NULL"
        if not question or not self._database.execute(statement, option, question_id):
            raise UsageError(f"Run {self.run_id} no longer waits for that answer.")

    def answer_to(self, question: Question) -> int | None:
        rows = self._database.query("SELECT answer FROM questions WHERE id = ?", question.id)
        return rows[0][0] if rows else None

    def instruct(self, text: str) -> None:
        statement = "INSERT INTO instructions VALUES (?, ?)"
        self._database.execute(statement, self.run_id, json.dumps(text))

    def instructions(self) -> list[str]:
        query = "SELECT text FROM instructions WHERE run = ? ORDER BY rowid"
        return [json.loads(text) for (text,) in self._database.query(query, self.run_id)]
