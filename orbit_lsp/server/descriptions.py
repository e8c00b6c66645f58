"""Runs as editors get them: objects for a plugin, and Markdown pages for an editor without one."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from orbit_lsp.core.change import Delta, FileChange
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Place, Result
from orbit_lsp.core.plan import Plan
from orbit_lsp.core.printing import printable
from orbit_lsp.runs.history import can_resume
from orbit_lsp.runs.status import time_lines, tuning_lines
from orbit_lsp.runs.trial import CUT_SHORT
from orbit_lsp.server.actions import brief
from orbit_lsp.server.projects import Project
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.parts import parts_of
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import encode, plain_lines

_TASKS_LISTED = 2000


def run_object(project: Project, record: Record, *, changes: bool = False) -> dict[str, Any]:
    result, uri_of = record.result, project.uris()

    def located(place: Place) -> dict[str, Any]:
        return {"text": place.text, "uri": uri_of(place.path), "line": place.line - 1}

    metrics, subject = result.metrics, _subject(record)
    speed = metrics.model_seconds and round(metrics.generated_tokens / metrics.model_seconds, 1)
    found = result.model_dump(mode="json") | {
        "uri": project.folder.as_uri(),
        "kind": record.kind,
        "request": printable(record.request),
        "started": record.started,
        "rejected": record.rejected,
        "summary": summary_of(record),
        "resumable": can_resume(record),
        "standing": standing(result) if record.change else None,
        "speed": speed or None,
        "conversation": record.conversation,
        "subject": subject and located(subject),
        "links": list(map(located, result.citations)),
        "tasks": list(map(located, list(_tasks(record))[:_TASKS_LISTED])),
        "evidence": list(map(asdict, project.orbit.history.store.evidence(result.id))),
        "revision": revision_of(record),
    }
    if _is_pending(result):
        found |= {"verdict": None, "check": None}
    if changes:
        snapshot = project.orbit.snapshot()
        found["changes"] = [
            _file_object(delta, _to_review(snapshot, delta), uri_of) for delta in record.change
        ]
    return found


def standing(result: Result) -> str:
    is_known = result.check and not _is_pending(result)
    return result.check.summary if result.check and is_known else "Still being checked."


def summary_of(record: Record) -> str | None:
    return record.result.answer if record.kind == "hunt" else record.result.summary


def revision_of(record: Record) -> str:
    return hashlib.sha256(encode(record.result.diff or "")).hexdigest()[:12]


def _is_pending(result: Result) -> bool:
    return result.status == "running" and result.check == CUT_SHORT


def _subject(record: Record) -> Place | None:
    if not (region := record.conversation and record.region):
        return None
    return Place(text=str(region), path=region.path, line=region.start + 1)


def _tasks(record: Record) -> Iterator[Place]:
    for found in record.result.findings:
        state = "fixed" if found.fixed else "not fixed"
        yield Place(text=printable(f"{state}: {found.title}"), path=found.path, line=found.line)
    for file in record.change:
        places = file.swaps if file.is_edit else ()
        count = f", {len(places)} places" * (len(places) > 1)
        text = f"{_action(file)} {file.path}{count}"
        yield Place(text=text, path=file.path, line=places[0].start + 1 if places else 1)
    sites = record.result.sites
    for site in sorted(sites, key=lambda site: (site.state != "failed", site.state != "skipped")):
        text = printable(f"{site.state} {site.path}:{site.line} {site.reason}")
        yield Place(text=text, path=site.path, line=site.line)
    try:
        tasks = [] if record.change or sites else Plan.from_toml(record.result.plan or "").tasks
    except UsageError:  # The run has said so.
        return
    for task in tasks:
        path, _, where = task.target.partition(":")
        line = where.partition("-")[0]
        yield Place(text=str(task), path=path, line=int(line) if line.isdecimal() else 1)


def _to_review(snapshot: Snapshot, delta: Delta) -> FileChange:
    """With what the user has typed since, where that leaves the hunks as they are numbered."""
    (file,) = snapshot.restore((delta,))
    with contextlib.suppress(OrbitError):
        for merged in snapshot.rebase((file,)):
            if len(parts_of(merged)) == len(parts_of(file)):
                return merged
    return file


def _action(file: Delta) -> str:
    if file.is_edit:
        return "edit"
    return "move" if file.moved_from else "create" if file.old_digest is None else "delete"


def _file_object(delta: Delta, file: FileChange, uri_of: Callable[[str], str]) -> dict[str, Any]:
    return {
        "path": file.path,
        "uri": uri_of(file.path),
        "action": _action(delta),
        "before": plain_lines(printable(file.before or "")),
        "after": plain_lines(printable(file.after or "")),
        "hunks": list(map(asdict, parts_of(file))),
    } | ({"from": file.moved_from} if file.moved_from else {})


def answer_page(project: Project, record: Record) -> str:
    places = [*filter(None, [_subject(record)]), *record.result.citations]
    named = {f"{project.folder / place.path}:{place.line}": place.text for place in places}
    listed = "".join(f"\n- {text}  {place}" for place, text in named.items())
    return f"# {brief(record.request)}\n\n{record.result.answer}\n{listed}\n"


def hits_page(query: str, hits: list[dict[str, Any]]) -> str:
    rows = [f"- {hit['symbol'] or hit['path']}  {hit['file']}:{hit['start']}\n" for hit in hits]
    return f"# {brief(query)}\n\n{''.join(rows) or 'Nothing matches.'}"


def status_page(status: dict[str, Any], runs: list[dict[str, Any]]) -> str:
    lines = [
        "# Orbit",
        "",
        f"- Model: {status['model'] or 'none yet'}",
        f"- Workspace: {status['workspace']} ({'trusted' if status['trusted'] else 'not trusted'})",
    ]
    for label, details in (("Tuned", tuning_lines(status)), ("Last run", time_lines(status))):
        lines += [f"- {label}: {'; '.join(details)}"] * bool(details)
    for run in runs:
        when = time.strftime("%b %d %H:%M", time.localtime(run["started"]))
        state = "applied" if run["applied"] else run["status"]
        lines += ["", f"## {brief(run['request'])}", "", f"{run['id']}, {when}, {state}."]
        lines += filter(None, [run["error"] or run["standing"], run["summary"]])
        lines += [f"- {task['text']}" for task in run["tasks"]]
        lines += [
            f"- Ran `{item['command']}`: orbit runs evidence {run['id']} --hash {item['hash'][:8]}"
            for item in run["evidence"][-3:]
        ]
    return "\n".join(lines) + "\n"
