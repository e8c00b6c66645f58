"""Opens a pull request for each fix. Its branch is named for the fault, so none opens twice."""

from pathlib import Path

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Emit, Notice, Progress, Result
from orbit_lsp.reports import markdown, story
from orbit_lsp.reports.facts import gather
from orbit_lsp.reports.prose import code
from orbit_lsp.runs.history import History
from orbit_lsp.runs.presenting import findings_of
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace import git
from orbit_lsp.workspace.remote import Remote
from orbit_lsp.workspace.secrets import conceal


def open_pull_requests(history: History, root: Path, run_id: str | None, emit: Emit) -> Result:
    """One that fails does not stop the others. The error comes once all have been tried."""
    remote = Remote(root)
    run = history.find(
        run_id,
        lambda r: r.kind == "hunt" or (run_id and r.kind == "finding"),
        "open pull requests for",
    )
    fixes = [r for r in findings_of(run, history, root) if r.result.findings[0].fixed]
    addresses, faults = [], []
    for record in fixes:
        try:
            addresses.append(_open(remote, history, root, record, emit))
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
    branch, mark = f"orbit-fix/{finding.id}", f"Orbit-Finding: {finding.id}"
    if address := remote.pull_request(branch):
        emit(Notice(f"The fix for {finding.symbol} has had its pull request: {address}"))
        return address
    emit(Progress(f"Opening a pull request for {finding.symbol}"))
    facts, (base, tip) = gather(record, history.store, root), remote.base()
    title = markdown.headline(f"Fix: {story.title(facts)}")
    try:
        commit = git.commit_aside(root, record.change, tip, f"{title}\n\n{mark}\n")
    except git.GitError as error:
        raise OrbitError(
            f"it does not fit {remote.name}/{base}, as {error}. Push your work, and hunt again."
        ) from None
    remote.push(commit, branch, mark)
    doubts = [f"It was checked on a working tree that differs from {code(base)}."]
    body = markdown.body(facts, *doubts * (not remote.matches_checkout(tip)))
    return remote.open(branch, base, title, body)
