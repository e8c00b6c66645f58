"""A check vouches for the files that it ran on, and not for a mixture with later work."""

from orbit_lsp.core.change import Deltas
from orbit_lsp.core.events import Check
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.drift import changed_anywhere, changed_in_hand
from orbit_lsp.workspace.snapshot import Snapshot


def expire(record: Record, snapshot: Snapshot, *, thoroughly: bool = False) -> None:
    """For showing a proposal. Unless `thoroughly`, it is quick in a workspace of any size."""
    if record.result.verdict != "passed" or record.result.applied:
        return
    if changed := [file.old_path for file in record.change if not snapshot.is_base_of(file)]:
        record.result.verdict = "unchecked"
        record.result.check = _unchecked(f"{changed[0]} has changed meanwhile")
    elif record.others:
        find = changed_anywhere if thoroughly else changed_in_hand
        heed_drift(record, find(record.others, record.change, snapshot))


def heed_drift(record: Record, path: str | None) -> None:
    """`path` is no part of the proposal, and has changed since its check began."""
    record.drift = path
    if path and record.result.verdict == "passed":
        record.result.verdict = "unchecked"
        record.result.check = _unchecked(f"{path} has changed meanwhile")


def not_as_checked(proposed: Deltas, written: Deltas) -> Check:
    digests = {file.old_path: file.old_digest for file in proposed}
    changed = [file.old_path for file in written if file.old_digest != digests.get(file.old_path)]
    return _unchecked(
        f"{changed[0]} has changed meanwhile" if changed else "only part of it was accepted"
    )


def _unchecked(reason: str) -> Check:
    return Check(verdict="unchecked", summary=f"Not checked as it stands: {reason}.")
