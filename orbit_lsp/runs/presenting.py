"""Writes a run's reports: a patch, a text, a diagram and a narration, and SARIF for findings."""

import asyncio
import re
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Emit, Notice, Progress, Result
from orbit_lsp.core.tables.speech import SpeechSettings
from orbit_lsp.reports import markdown
from orbit_lsp.reports.canvas import png
from orbit_lsp.reports.diagram import diagram
from orbit_lsp.reports.facts import Facts, gather
from orbit_lsp.reports.folder import Folder
from orbit_lsp.reports.narration import narrate
from orbit_lsp.reports.sarif import sarif
from orbit_lsp.reports.script import script
from orbit_lsp.reports.voices import find_voice
from orbit_lsp.runs.history import History
from orbit_lsp.runs.hunting.dismissing import dismissed
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace import git
from orbit_lsp.workspace.masking import holds_secret
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import encode

_OPTIONAL = "pull-request.md", "report.md", "change.patch", "walkthrough.wav", "walkthrough.txt"


async def present(
    history: History,
    root: Path,
    run_id: str | None,
    out: str | Path | None,
    speech: SpeechSettings,
    emit: Emit,
) -> Result:
    """A hunt gets a report for each finding, and any other run one of its own."""
    run = history.find(run_id, lambda r: _can_be_told(r, run_id), "report")
    folder = Folder(Path(out) if out else folders.data() / "reports" / run.result.id)
    records = findings_of(run, history, root) if run.kind == "hunt" else [run]
    reports = [await asyncio.to_thread(gather, r, history.store, root) for r in records]
    files = []
    for record, facts in zip(records, reports, strict=True):
        emit(Progress(f"Writing the report {_name(facts)}"))
        files += await asyncio.to_thread(_write, folder, root, record, facts, emit)
    if run.kind in ("hunt", "finding"):
        is_whole = run.result.status in ("completed", "answered")
        log = sarif(reports, git.prefix(root), is_whole=is_whole)
        files.append(folder.write("findings.sarif", log.encode()))
    try:
        for facts in reports if speech.chosen != "none" else ():
            voice, name = find_voice(speech), _name(facts)
            emit(Progress(f"Recording the walk-through of {name}"))
            narration = await narrate(script(facts), voice)
            files.append(folder.write(f"{name}/walkthrough.wav", narration.sound))
            files.append(folder.write(f"{name}/walkthrough.txt", narration.transcript.encode()))
    except OrbitError as error:
        emit(Notice(f"There is no spoken walk-through. {error}"))
    written = sorted(map(str, files))
    return history.store.amend(
        run.result.id, lambda r: setattr(r.result, "reports", written)
    ).result


def findings_of(run: Record, history: History, root: Path) -> list[Record]:
    """The stored runs that each propose one finding's test and patch, unless it is dismissed."""
    store, unwanted = history.store, dismissed(root)
    ids = [found.run for found in run.result.findings if found.id not in unwanted]
    return [store.get(run_id) for run_id in ids if store.holds(run_id)]


def _can_be_told(record: Record, run_id: str | None) -> bool:
    """The latest run is a hunt, and not the last thing that it found."""
    return record.result.status != "running" and bool(run_id or not record.parent)


def _write(folder: Folder, root: Path, record: Record, facts: Facts, emit: Emit) -> list[Path]:
    name, diff = _name(facts), record.result.diff or ""
    made = {
        "pull-request.md" if diff else "report.md": markdown.page(facts).encode(),
        "diagram.png": png(diagram(facts)),
    }
    if record.guarded_diff or holds_secret(Snapshot(root).restore(record.change), diff):
        way = f"`orbit runs apply {record.result.id}` makes the change."
        emit(Notice(f"{name} has no change.patch, as it would hold what looks like a key. {way}"))
    elif diff:
        made["change.patch"] = encode(diff)
    for file in _OPTIONAL:  # What an earlier report said may no longer be true.
        folder.discard(f"{name}/{file}")
    return [folder.write(f"{name}/{file}", data) for file, data in made.items()]


def _name(facts: Facts) -> str:
    finding = facts.finding
    words = (finding.symbol[-40:], finding.id) if finding else (facts.kind, facts.result.id)
    return re.sub(r"[^\w]+", "-", "-".join(words), flags=re.ASCII).strip("-")
