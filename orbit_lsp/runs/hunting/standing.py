"""Which findings still hold, and where they now are."""

from pathlib import Path

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.history import History
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.diff import follow
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import plain_lines


def latest_findings(history: History, root: Path) -> list[Record]:
    """The newest proof of each fault that the user has not dismissed."""
    found: dict[str, Record] = {}
    for record in history.store.newest_first():
        if record.kind == "finding":
            found.setdefault(record.result.findings[0].id, record)
    return list(found.values())


def line_of(record: Record, snapshot: Snapshot) -> int | None:
    """Counted from 0. None once the fix is in, or the faulty code reads otherwise."""
    finding = record.result.findings[0]
    patch = tuple(file for file in record.change if file.path != finding.test)
    try:
        now = plain_lines(snapshot.read(finding.path) or "")
        if patch and not snapshot.rebase(patch):
            return None
    except OrbitError:
        return None
    then = next((file.before for file in patch if file.path == finding.path), None)
    line = finding.line - 1
    if then:
        line = follow(plain_lines(then), now, line, line + 1)[0]
    return line if line < len(now) else None
