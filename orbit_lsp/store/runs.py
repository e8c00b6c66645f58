"""Every run of a workspace, with its result and the change it proposed."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

from orbit_lsp.core import folders
from orbit_lsp.core.change import Delta, Deltas, Excerpt, OtherFiles, Proposal, Region, Swap
from orbit_lsp.core.chat import Message
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Check, Result
from orbit_lsp.store.database import Database
from orbit_lsp.store.mailbox import Mailbox
from orbit_lsp.store.steps import StepStore

_MIGRATIONS = [
    [
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            started REAL NOT NULL,
            used REAL NOT NULL,
            applied INTEGER NOT NULL,
            cancel_requested INTEGER NOT NULL DEFAULT 0,
            record TEXT NOT NULL)""",
        "CREATE INDEX runs_by_workspace ON runs (workspace, started)",
        "CREATE TABLE outputs (hash TEXT PRIMARY KEY, zipped BLOB NOT NULL)",
        """CREATE TABLE evidence (
            run TEXT NOT NULL,
            step TEXT NOT NULL,
            command TEXT NOT NULL,
            hash TEXT NOT NULL)""",
        "CREATE INDEX evidence_by_run ON evidence (run)",
        "CREATE INDEX evidence_by_hash ON evidence (hash)",
        """CREATE TABLE steps (
            run TEXT NOT NULL,
            key TEXT NOT NULL,
            outcome TEXT NOT NULL,
            PRIMARY KEY (run, key))""",
        """CREATE TABLE questions (
            id TEXT PRIMARY KEY,
            run TEXT NOT NULL,
            text TEXT NOT NULL,
            answer INTEGER)""",
        "CREATE TABLE instructions (run TEXT NOT NULL, text TEXT NOT NULL)",
    ],
]


@dataclass
class Record:
    kind: str
    request: str
    result: Result
    change: Deltas = ()
    guarded_diff: str | None = None
    """What is stored in the place of the result's diff."""
    region: Region | None = None
    """What a follow-up works on: where a single edit now stands, or what was explained."""
    conversation: str | None = None
    """For an answer, the id of the run that began its conversation."""
    messages: list[Message] = field(default_factory=list)
    """That conversation so far, as the model read it."""
    shown: list[Excerpt] = field(default_factory=list)
    """The code in it."""
    call: dict[str, Any] | None = None
    """The arguments of the method named by `kind`, for a run that can be resumed."""
    flags: dict[str, Any] = field(default_factory=dict)
    """The settings that it was started with, beyond those in files."""
    parent: str | None = None
    """The hunt that found what this proposes."""
    progress: str = ""
    rejected: bool = False
    started: float = field(default_factory=time.time)
    applied_at: float = 0.0
    others: OtherFiles | None = None
    drift: str | None = None
    """One of those that had changed by the time that the proposal was applied."""
    owner: int = field(default_factory=os.getpid)
    owner_since: float | None = field(default_factory=lambda: _start_of(os.getpid()))
    """Tells that process from a later one of the same number."""

    def propose(self, proposal: Proposal, check: Check | None) -> None:
        self.change, self.guarded_diff = proposal.change, proposal.guarded_diff
        self.result.diff, self.result.files = proposal.diff, [file.path for file in self.change]
        self.result.verdict, self.result.check = check.verdict if check else None, check


@dataclass(frozen=True)
class Evidence:
    step: str
    command: str
    hash: str
    """The SHA-256 of the output."""


class RunStore:
    def __init__(
        self, root: Path, unguard: Callable[[str, Deltas], str] = lambda diff, _: diff
    ) -> None:
        """`unguard` puts the lines back that a diff was stored without."""
        self._unguard = unguard
        self._workspace = folders.short_hash(root)
        self._database = Database("runs", _MIGRATIONS)

    def save(self, record: Record) -> None:
        result = record.result.model_dump() | {"diff": record.guarded_diff or record.result.diff}
        # json escapes the lone surrogates that stand for undecodable bytes; SQLite would not.
        text = json.dumps(asdict(record) | {"result": result})
        self._database.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, 0, ?) ON CONFLICT (id) DO UPDATE "
            "SET used = excluded.used, applied = excluded.applied, record = excluded.record",
            *(record.result.id, self._workspace, record.started, time.time()),
            *(record.result.applied, text),
        )

    def amend(self, run_id: str, edit: Callable[[Record], None]) -> Record:
        """Read, edit and save in one go: a proposal can be applied while its run goes on."""
        with self._database.transaction():
            edit(record := self.get(run_id))
            self.save(record)
        return record

    def publish(self, record: Record) -> None:
        """Store how a run stands, but not a proposal that its user has yet to be shown."""

        def edit(stored: Record) -> None:
            stored.request, stored.progress = record.request, record.progress
            for name in ("plan", "tasks", "decisions", "findings", "phases", "notes"):
                setattr(stored.result, name, getattr(record.result, name))

        self.amend(record.result.id, edit)

    def take_over(self, run_id: str) -> Record:
        """Make a run that has stopped this process's own, with none of its old outcome."""

        def edit(record: Record) -> None:
            old = record.result
            if old.status == "running":
                raise UsageError(f"Run {run_id} is still running.")
            kept = old.model_dump(include={"id", "plan", "decisions", "metrics"})
            record.result = Result(**kept, status="running")
            record.propose(Proposal(), None)
            record.owner, record.owner_since = os.getpid(), _start_of(os.getpid())

        record = self.amend(run_id, edit)
        self._database.execute("UPDATE runs SET cancel_requested = 0 WHERE id = ?", run_id)
        self._database.execute("DELETE FROM questions WHERE run = ?", run_id)
        return record

    def steps(self, run_id: str) -> StepStore:
        return StepStore(self._database, run_id)

    def mailbox(self, run_id: str) -> Mailbox:
        return Mailbox(self._database, run_id)

    def keep(self, run_id: str, step: str, command: str, output: str) -> str:
        """Store a command's output, and return its hash."""
        data = output.encode(errors="replace")
        digest = hashlib.sha256(data).hexdigest()
        zipped, database = zlib.compress(data), self._database
        with database.transaction():
            database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?)", digest, zipped)
            statement = "INSERT INTO evidence VALUES (?, ?, ?, ?)"
            database.execute(statement, run_id, step, command, digest)
        return digest

    def evidence(self, run_id: str) -> list[Evidence]:
        query = "SELECT step, command, hash FROM evidence WHERE run = ? ORDER BY rowid"
        return [Evidence(*row) for row in self._database.query(query, run_id)]

    def output(self, evidence: Evidence) -> str:
        ((zipped,),) = self._database.query(
            "SELECT zipped FROM outputs WHERE hash = ?", evidence.hash
        )
        return zlib.decompress(zipped).decode()

    def holds(self, run_id: str) -> bool:
        query = "SELECT 1 FROM runs WHERE workspace = ? AND id = ?"
        return bool(self._database.query(query, self._workspace, run_id))

    def get(self, run_id: str) -> Record:
        rows = self._database.query(
            "SELECT record FROM runs WHERE workspace = ? AND id = ?", self._workspace, run_id
        )
        if not rows:
            raise UsageError(f"This workspace has no run {run_id}. See `orbit runs list`.")
        if (record := _record(rows[0][0])).guarded_diff:
            record.result.diff = self._unguard(record.guarded_diff, record.change)
        return record

    def newest_first(self, kind: str | None = None) -> Iterator[Record]:
        query = "SELECT id FROM runs WHERE workspace = ? AND record LIKE ? ORDER BY started DESC"
        opening = json.dumps({"kind": kind})[:-1] if kind else ""  # It is a record's first field.
        rows = self._database.query(query, self._workspace, f"{opening}%")
        return (self.get(run_id) for (run_id,) in rows)

    def delete(self, run_id: str) -> None:
        """With its steps, questions and instructions, and the outputs that no other run has."""
        database = self._database
        with database.transaction():
            database.execute("DELETE FROM runs WHERE id = ?", run_id)
            database.execute(
                "DELETE FROM outputs WHERE hash IN (SELECT hash FROM evidence WHERE run = ?) "
                "AND NOT EXISTS (SELECT 1 FROM evidence WHERE hash = outputs.hash AND run != ?)",
                *(run_id, run_id),
            )
            for table in ("evidence", "steps", "questions", "instructions"):
                database.execute(f"DELETE FROM {table} WHERE run = ?", run_id)

    def renew(self, run_id: str) -> None:
        """Count a run as used now, as saving it does."""
        self._database.execute("UPDATE runs SET used = ? WHERE id = ?", time.time(), run_id)

    # These three go by the runs of all workspaces.

    def delete_old(
        self, before: float, applied_before: float, most: int, spared_since: float
    ) -> None:
        """By when they were last used. What runs stays, and so does what a running hunt found."""
        old = self._database.query(
            """SELECT id, used FROM (
                SELECT id, used, applied,
                    row_number() OVER (PARTITION BY workspace, applied ORDER BY used DESC) AS place
                FROM runs)
            WHERE CASE WHEN applied THEN used < ? ELSE used < ? OR (place > ? AND used < ?) END""",
            *(applied_before, before, most, spared_since),
        )
        for run_id, used in old:
            with self._database.transaction():
                query = "SELECT record FROM runs WHERE id = ? AND used = ?"
                for (text,) in self._database.query(query, run_id, used):  # Unless used meanwhile.
                    if not self._is_in_use(_record(text)):
                        self.delete(run_id)

    def exists(self, run_id: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM runs WHERE id = ?", run_id))

    def images(self) -> set[str]:
        """The names of the pictures that conversations hold."""
        rows = self._database.query("SELECT record FROM runs WHERE record LIKE ?", '%"images": [%')
        turns = (turn for (text,) in rows for turn in _record(text).messages)
        return {Path(image).name for turn in turns for image in turn.get("images", [])}

    def request_cancel(self, run_id: str) -> None:
        self._database.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)

    def cancel_requested(self, run_id: str) -> bool:
        return bool(
            self._database.query("SELECT 1 FROM runs WHERE id = ? AND cancel_requested", run_id)
        )

    def close(self) -> None:
        self._database.close()

    def _is_in_use(self, record: Record) -> bool:
        hunts = self._database.query("SELECT record FROM runs WHERE id = ?", record.parent)
        family = [record, *(_record(text) for (text,) in hunts)]
        return any(member.result.status == "running" for member in family)


def _record(text: str) -> Record:
    fields = json.loads(text)
    fields["result"] = Result(**fields["result"])
    fields["change"] = tuple(
        Delta(**file | {"swaps": tuple(Swap(**swap) for swap in file["swaps"])})
        for file in fields["change"]
    )
    fields["region"] = fields["region"] and Region(**fields["region"])
    fields["shown"] = [Excerpt(Region(**e["region"]), e["digest"]) for e in fields["shown"]]
    fields["others"] = fields["others"] and OtherFiles(**fields["others"])
    record = Record(**fields)
    if record.result.status == "running" and not _lives(record):
        record.result.status = "failed"
        advice = f"`orbit runs resume {record.result.id}` goes on" if record.call else "Ask again"
        record.result.error = f"The process that ran it ended early. {advice}."
        for task in record.result.tasks:
            task.state = "waiting" if task.state == "running" else task.state
    return record


def _lives(record: Record) -> bool:
    since = _start_of(record.owner)
    # The system works a start out from its clock, which may have been nudged meanwhile.
    return since is not None and abs(since - (record.owner_since or since)) < 5


def _start_of(pid: int) -> float | None:
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return None
