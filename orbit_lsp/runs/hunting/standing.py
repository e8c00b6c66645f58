"""Which findings still hold, and where they now are."""

from pathlib import Path

from orbit_lsp.context.tools.cards import excerpt
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.history import History
from orbit_lsp.runs.hunting.dismissing import dismissed
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.diff import follow, hunks
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import plain_lines


def latest_findings(history: History, root: Path) -> list[Record]:
    """The newest proof of each fault that the user has not dismissed."""
    found: dict[str, Record] = {}
    for record in history.store.newest_first("finding"):
        found.setdefault(record.result.findings[0].id, record)
    unwanted = dismissed(root) if found else set()
    return [record for name, record in found.items() if name not in unwanted]


def line_of(record: Record, snapshot: Snapshot) -> int | None:
    """Counted from 0. None once the fix is in, or the faulty code or its basis has changed."""
    finding = record.result.findings[0]
    patch = snapshot.restore(tuple(file for file in record.change if file.path != finding.test))
    try:
        now, basis = (snapshot.read(at.path) or "" for at in (finding, finding.basis_at))
        is_mended = bool(patch) and not snapshot.rebase(patch)
    except OrbitError:
        return None
    if is_mended or finding.basis_at.code.removesuffix("…") not in conceal(basis):
        return None
    lines, line = plain_lines(now), finding.line - 1
    if file := next((file for file in patch if file.path == finding.path), None):
        # An applied patch is stored as it was merged, so only it knows where it starts.
        then = plain_lines(file.before or "")
        line = min(hunks(then, plain_lines(file.after or ""))[0].start, len(then) - 1)
        return min(follow(then, lines, line, line + 1)[0], len(lines) - 1)
    # With no patch to go by, any edit of the definition may be its fix.
    for item in outline(finding.path, now).definitions:
        for shown in record.shown if item.symbol == finding.symbol else ():
            if excerpt(snapshot, Region(finding.path, item.start, item.end)).digest == shown.digest:
                return min(item.start + line - shown.region.start, item.end - 1)
    return None
