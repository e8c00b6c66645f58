"""The stored runs of a workspace, and applying or undoing what they proposed."""

import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.store.runs import Record, RunStore
from orbit_lsp.workspace import git
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.writing import write_change

_SUBJECT_LENGTH = 72


class History:
    """Where a method takes a run's id, None means the latest run that fits."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.store = RunStore(root)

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

    def to_apply(self, run_id: str | None) -> Record:
        return self.find(run_id, lambda run: run.change and not run.result.applied, "apply")

    def to_undo(self, run_id: str | None) -> Record:
        if run_id is None and (
            applied := [r for r in self.store.newest_first() if r.result.applied]
        ):
            return max(applied, key=lambda run: run.applied_at)
        return self.find(run_id, lambda run: run.result.applied, "undo")

    def apply(self, run_id: str | None, *, commit: bool = False) -> Record:
        """Write a proposal to the files: all of them or none."""
        if commit:
            git.require_repository(self._root)
        record = self.store.get(run_id) if commit and run_id else None
        if not (record and record.result.applied):
            record = self.to_apply(run_id)
            record.change = self._write(record.change)  # What an undo must take back.
            self.mark(record, applied=True)
        if commit:
            subject = " ".join(record.request.split())[:_SUBJECT_LENGTH]
            try:
                git.commit(self._root, record.change, subject)
            except git.GitError as error:
                raise OrbitError(f"The change is applied but not committed: {error}") from None
        return record

    def undo(self, run_id: str | None) -> Record:
        """Take a change back out. Later work stays, or the undo is refused."""
        record = self.to_undo(run_id)
        self._write(inverse(record.change))
        self.mark(record, applied=False)
        return record

    def cancel(self, run_id: str | None) -> Record:
        """Ask the process that owns a run to stop it."""
        record = self.find(run_id, lambda run: run.result.status == "running", "cancel")
        self.store.request_cancel(record.result.id)
        return record

    def mark(self, record: Record, *, applied: bool) -> None:
        record.result.applied, record.applied_at = applied, time.time()
        self.store.save(record)

    def _write(self, change: Change) -> Change:
        from filelock import FileLock

        with FileLock(folders.cache() / f"write-{folders.short_hash(self._root)}.lock"):
            rebased = Snapshot(self._root).rebase(change)
            if not rebased:
                raise Conflict("The files already read that way, so nothing was written.")
            write_change(self._root, rebased)
        return rebased


def inverse(change: Change) -> Change:
    return tuple(file.reversed() for file in change)
