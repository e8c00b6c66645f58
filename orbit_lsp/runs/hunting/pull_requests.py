"""Opens a pull request for each fix. Its branch is named for the fault, so none opens twice."""

import asyncio
from pathlib import Path

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Emit, Notice, Progress, Result
from orbit_lsp.reports import markdown, story
from orbit_lsp.reports.facts import edits_of, gather
from orbit_lsp.runs.history import History, restored_with
from orbit_lsp.runs.presenting import findings_of
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace import committing, git
from orbit_lsp.workspace.remote import Remote
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.text import plain_lines

_CONTEXT = 3
_WHERE_CHECKED = "The checks ran in the working tree of the hunt, and not on this commit."


def hunt_of(history: History, run_id: str | None) -> Record:
    """The latest hunt, or the hunt or finding of that id."""
    kinds = ("hunt", "finding") if run_id else ("hunt",)
    return history.find(run_id, lambda run: run.kind in kinds, "open pull requests for")


async def open_all(history: History, root: Path, run_id: str | None, emit: Emit) -> Result:
    """One that fails does not stop the others. The error comes once all have been tried."""
    remote, run = await asyncio.to_thread(Remote, root), hunt_of(history, run_id)
    fixes = [record for record in findings_of(run, history, root) if _holds_a_fix(record)]
    addresses, faults = [], []
    for record in fixes:
        try:
            addresses.append(await asyncio.to_thread(_open, remote, history, root, record, emit))
        except OrbitError as error:
            name = record.result.findings[0].symbol
            faults.append(f"No pull request for {name}: {conceal(str(error)).rstrip('.')}.")
    run = history.store.amend(
        run.result.id, lambda r: setattr(r.result, "pull_requests", addresses)
    )
    if faults:
        again = f"`orbit runs report {run.result.id} --pr` tries again."
        raise OrbitError("\n".join([*faults, again]))
    return run.result


def _open(remote: Remote, history: History, root: Path, record: Record, emit: Emit) -> str:
    finding = record.result.findings[0]
    branch = f"orbit-fix/{finding.id}"
    if address := remote.pull_request(branch):
        emit(Notice(f"The fix for {finding.symbol} has had its pull request: {address}"))
        return address
    emit(Progress(f"Opening a pull request for {finding.symbol}"))
    facts, (base, tip) = gather(record, history.store, root), remote.base()
    title = markdown.headline(f"Fix: {story.title(facts)}")
    message = f"{title}\n\nOrbit-Finding: {finding.id}\n"
    try:
        change = restored_with(root, record.change, tip)
        commit = committing.commit_aside(root, change, tip, message)
        _require_published(record, change, root, tip)
    except git.GitError as error:
        raise OrbitError(
            f"it does not fit {remote.name}/{base}, as {error}. Pull and push, and hunt again."
        ) from None
    remote.push(commit, branch)
    return remote.open(branch, base, title, markdown.body(facts, _WHERE_CHECKED))


def _holds_a_fix(record: Record) -> bool:
    """In an editor's preview, the user may have kept only the test."""
    finding = record.result.findings[0]
    return finding.fixed and any(file.path != finding.test for file in record.change)


def _require_published(record: Record, change: Change, root: Path, tip: str) -> None:
    """The test and the text quote the project, so they too could give unpushed lines away."""
    finding, region = record.result.findings[0], record.region
    quoted: dict[str, list[str]] = {}
    for step in (*finding.trace, finding.basis_at):
        quoted.setdefault(step.path, []).append(step.code.removesuffix("…"))
    for file in change:
        if file.before is None:
            quoted.pop(file.path, None)
            continue
        spans = [(e.hunk.start - _CONTEXT, e.hunk.end + _CONTEXT) for e in edits_of(file)]
        spans += [(region.start, region.end)] if region and region.path == file.path else []
        old = plain_lines(file.before)
        for start, end in spans:
            quoted.setdefault(file.path, []).extend(old[max(start, 0) : end])
    for path, lines in quoted.items():
        held = git.committed_text(root, path, tip)
        there = conceal(held or "")
        if held is None or any(s.strip() not in held and s.strip() not in there for s in lines):
            raise git.GitError(f"it quotes lines of {path} that are not there")
