"""The stored runs of a workspace, and applying or undoing what they proposed."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from orbit_lsp.core.change import Change, Deltas, Proposal, Region
from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.core.events import Question
from orbit_lsp.runs.pruning import prune_daily
from orbit_lsp.runs.remembering import Memory
from orbit_lsp.runs.vouching import heed_drift, not_as_checked
from orbit_lsp.store.runs import Evidence, Record, RunStore
from orbit_lsp.workspace import committing, git
from orbit_lsp.workspace.deltas import proposal_of, restored, unguarded
from orbit_lsp.workspace.diff import followed
from orbit_lsp.workspace.drift import changed_anywhere
from orbit_lsp.workspace.journal import Intent, Journal, Recovery
from orbit_lsp.workspace.snapshot import Snapshot

_SUBJECT_LENGTH = 72
_LONGEST_INSTRUCTION = 4000

log = logging.getLogger(__name__)


class History:
    """Where a method takes a run's id, None means the latest run that fits."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.store = RunStore(
            root, lambda diff, change: unguarded(diff, change, Snapshot(root).read)
        )
        self.memory = Memory(root, self.store)
        self._journal = Journal(root)
        self.recover()

    def recover(self) -> None:
        """If a process was killed as it wrote a change, make the files and the run agree."""
        self._journal.recover(self._note_recovery)

    def recent(self, limit: int) -> list[Record]:
        return list(islice(self.store.newest_first(), limit))

    def find(
        self, run_id: str | None, fits: Callable[[Record], object] = bool, purpose: str = "show"
    ) -> Record:
        if run_id is None:
            record = next(filter(fits, self.store.newest_first()), None)
        else:
            record = self.store.get(run_id)
        if not record:
            raise UsageError(f"This workspace has no run to {purpose}. See `orbit runs list`.")
        if not fits(record):
            state = "is applied" if record.result.applied else f"is {record.result.status}"
            raise UsageError(f"Run {run_id} {state}, and has nothing to {purpose}.")
        return record

    def to_apply(self, run_id: str | None, *, force: bool = False) -> Record:
        self.recover()
        record = self.find(run_id, lambda run: run.change and not run.result.applied, "apply")
        if record.result.verdict == "failed" and not force:
            raise OrbitError(
                f"Run {record.result.id} failed its check, so it was not applied. "
                f"`orbit runs apply {record.result.id} --force` applies it anyway."
            )
        return record

    def to_undo(self, run_id: str | None) -> Record:
        self.recover()
        if run_id is None and (
            applied := [r for r in self.store.newest_first() if r.result.applied]
        ):
            return max(applied, key=lambda run: run.applied_at)
        return self.find(run_id, lambda run: run.result.applied, "undo")

    def apply(self, run_id: str | None, *, commit: bool = False, force: bool = False) -> Record:
        """Write a proposal to the files: all of them or none."""
        if commit:
            committing.require_committable(self._root)
        with self._journal.lock:
            self.recover()
            record = self.store.get(run_id) if commit and run_id else None
            if not (record and record.result.applied):
                self._write(record := self.to_apply(run_id, force=force), is_undo=False)
        if commit:
            subject = " ".join(record.request.split())[:_SUBJECT_LENGTH] or record.kind
            try:
                committing.commit(
                    self._root, restored_with(self._root, record.change, "HEAD"), subject
                )
            except git.GitError as error:
                raise OrbitError(f"The change is applied but not committed: {error}") from None
        return record

    def undo(self, run_id: str | None) -> Record:
        """Take a change back out. Later work stays, or the undo is refused."""
        with self._journal.lock:
            self._write(record := self.to_undo(run_id), is_undo=True)
        return record

    def cancel(self, run_id: str | None) -> Record:
        """Ask the process that owns a run to stop it."""
        record = self.find(run_id, lambda run: run.result.status == "running", "cancel")
        self.store.request_cancel(record.result.id)
        return record

    def questions(self, record: Record) -> list[Question]:
        """What a run waits for."""
        is_running = record.result.status == "running"
        return self.store.mailbox(record.result.id).questions() if is_running else []

    def answer(self, run_id: str | None, option: int, question_id: str | None = None) -> Record:
        """Options count from 0. By default it is for the run's oldest question."""
        record = self.find(run_id, self.questions, "answer")
        question_id = question_id or next((q.id for q in self.questions(record)), "")
        self.store.mailbox(record.result.id).answer(question_id, option)
        return record

    def instruct(self, run_id: str | None, text: str) -> Record:
        """Add to the instruction of whatever a run has yet to write, now or once resumed."""
        if not 0 < len(text.strip()) <= _LONGEST_INSTRUCTION:
            raise UsageError(f"Give an instruction of up to {_LONGEST_INSTRUCTION:,} characters.")
        record = self.find(
            run_id,
            lambda run: can_resume(run) or (run.call and run.result.status == "running"),
            "instruct",
        )
        self.store.mailbox(record.result.id).instruct(text.strip())
        return record

    def output(self, record: Record, digest: str) -> tuple[Evidence, str]:
        """What a command printed, by the start of its hash."""
        for item in self.store.evidence(record.result.id):
            if item.hash.startswith(digest):
                return item, self.store.output(item)
        raise UsageError(f"Run {record.result.id} has no such evidence. See `orbit runs evidence`.")

    def mark_applied(self, record: Record, written: Change, snapshot: Snapshot) -> None:
        """For a change that an editor made. `snapshot` has that editor's unsaved text."""
        self._store_applied(record, written, snapshot)
        self._learn_outcome(record)

    def mark_undone(self, record: Record) -> None:
        self._store_undone(record)
        self._learn_outcome(record)

    def mark_rejected(self, record: Record) -> None:
        self._amend(record, lambda stored: setattr(stored, "rejected", not stored.result.applied))
        if record.rejected:
            self.memory.learn("rejected", record)

    def update(self, record: Record) -> None:
        """Store a run's progress, unless it would replace a proposal that the user has taken."""

        def edit(stored: Record) -> None:
            if stored.applied_at and stored.change != record.change:
                taken = Proposal(stored.change, stored.result.diff, stored.guarded_diff)
                record.propose(taken, stored.result.check)
                record.region, record.others = stored.region, stored.others
            record.result.applied, record.applied_at = stored.result.applied, stored.applied_at
            record.rejected = stored.rejected
            heed_drift(record, stored.drift if stored.result.applied else None)
            vars(stored).update(vars(record))

        if self.store.holds(record.result.id):
            self.store.amend(record.result.id, edit)
        else:
            self.store.save(record)

    def finish(self, record: Record, former: Record | None = None) -> None:
        """`former` is the run before it was resumed. A refusal to resume leaves it as it was."""
        result, record.progress = record.result, ""
        has_begun = record.change or any(task.state != "waiting" for task in result.tasks)
        if former and result.bad_input and not has_begun:
            former.result.notes.append(f"It was not resumed. {result.error}")
            return self.store.save(former)
        self.update(record)
        if not can_resume(record):
            self.store.steps(record.result.id).clear()
        for finding in result.findings:  # An earlier hunt may have proved it.
            self.store.renew(finding.run)
        with _unless_it_fails("Old runs were not pruned"):
            prune_daily(self.store)
        return None

    def _amend(self, record: Record, edit: Callable[[Record], None]) -> None:
        vars(record).update(vars(self.store.amend(record.result.id, edit)))

    def _write(self, record: Record, *, is_undo: bool) -> None:
        """If the run cannot be stored as applied or undone, the files go back too."""
        change = (snapshot := Snapshot(self._root)).restore(record.change)
        if not (change := snapshot.rebase(inverse(change) if is_undo else change)):
            raise Conflict("The files already read that way, so nothing was written.")
        with self._journal.writing(intent := Intent(record.result.id, is_undo, change)):
            self._store_written(record, intent)
        self._learn_outcome(record)

    def _note_recovery(self, recovery: Recovery) -> None:
        intent = recovery.intent
        said = f"{'Undoing' if intent.is_undo else 'Applying'} run {intent.run} was cut short"
        said += ", but every file was written." if recovery.is_written else ", and is taken back."
        if recovery.left:
            said += f" Edited since, and left as you have it: {', '.join(recovery.left)}."
        log.warning("%s", said)
        if self.store.holds(intent.run):
            record = self.store.amend(intent.run, lambda run: run.result.notes.append(said))
            if recovery.is_written and record.result.applied == intent.is_undo:
                self._store_written(record, intent)
                self._learn_outcome(record)

    def _store_written(self, record: Record, intent: Intent) -> None:
        if intent.is_undo:
            self._store_undone(record)
        else:
            self._store_applied(record, intent.change, Snapshot(self._root))

    def _store_applied(self, record: Record, written: Change, snapshot: Snapshot) -> None:
        """`written` is what reached the files, and so what an undo takes back.

        The run may have gone on since `record` was read. Its later verdict holds only if it is
        for that very change.
        """
        drift, taken = None, proposal_of(written, lambda: git.prefix(self._root))
        if record.others and record.change == taken.change:
            drift = changed_anywhere(record.others, written, snapshot)

        def edit(stored: Record) -> None:
            if stored.change != taken.change:
                check = record.result.check
                if record.change != taken.change and record.result.verdict != "failed":
                    check = not_as_checked(record.change, taken.change)
                stored.propose(taken, check)
                stored.region, stored.others = _region_in(written, record), record.others
            heed_drift(stored, drift)
            stored.result.applied, stored.applied_at, stored.rejected = True, time.time(), False

        self._amend(record, edit)

    def _store_undone(self, record: Record) -> None:
        self._amend(record, lambda stored: setattr(stored.result, "applied", False))

    def _learn_outcome(self, record: Record) -> None:
        with _unless_it_fails("Nothing was learned from the run"):
            self.memory.learn("accepted" if record.result.applied else "undone", record)


@contextlib.contextmanager
def _unless_it_fails(loss: str) -> Iterator[None]:
    """For a chore that follows the real work, which it must not make seem undone."""
    try:
        yield
    except (OrbitError, OSError) as error:
        log.warning("%s. %s", loss, error)


def can_resume(record: Record) -> bool:
    result = record.result
    has_more = any(task.state in ("failed", "blocked", "waiting") for task in result.tasks)
    is_short = result.status in ("failed", "cancelled") or (
        has_more and result.status == "completed"
    )
    return bool(record.call) and is_short and not result.applied


def _region_in(written: Change, record: Record) -> Region | None:
    """Where a proposal's region stands in what became of it."""
    taken = {file.path: file.after or "" for file in written}
    proposed = {file.path: file.after or "" for file in restored(record.change, taken.get)}
    if not (region := record.region) or region.path not in proposed.keys() & taken.keys():
        return None
    return followed(region, proposed[region.path], taken[region.path])


def restored_with(root: Path, deltas: Deltas, commit: str) -> Change:
    """For making a change in a commit, which may still have the lines that the files have lost."""
    return restored(
        deltas, Snapshot(root).read, lambda path: git.committed_text(root, path, commit)
    )


def inverse(change: Change) -> Change:
    return tuple(file.reversed() for file in change)
