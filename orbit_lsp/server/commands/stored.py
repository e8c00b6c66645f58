"""The commands on a run that exists."""

import contextlib
from typing import Any

from orbit_lsp.core.errors import Conflict, UsageError
from orbit_lsp.runs.hunting import dismissing
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.descriptions import revision_of
from orbit_lsp.server.projects import Project
from orbit_lsp.server.session import Session
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.parts import selected


async def apply(session: Session, argument: Argument) -> Any:
    def find(project: Project) -> Record:
        history = project.orbit.history
        # The editor's own undo brings a finding back, and then its quick fix must work again.
        record = history.find(argument.id) if argument.id else None
        is_taken = record and record.kind == "finding" and record.result.applied
        snapshot = project.orbit.snapshot()
        if record and is_taken and snapshot.rebase(snapshot.restore(record.change)):
            history.mark_undone(record)
        return history.to_apply(argument.id, force=argument.force)

    project, record = session.latest(argument, find)
    if argument.revision not in (None, revision_of(record)):
        raise Conflict("The proposal has changed since it was shown. Review it again.")
    whole = project.orbit.snapshot().restore(record.change)
    part = whole if argument.hunks is None else selected(whole, argument.hunks)
    if not part:
        raise UsageError("No hunk was chosen, so there is nothing to apply.")
    is_seen = session.editor.shows("diffs") or record.result.id in session.state.proposals
    await session.delivery.apply(project, record, part, confirm=not is_seen)
    return session.delivery.describe(project, record)


async def undo(session: Session, argument: Argument) -> Any:
    project, record = session.latest(
        argument, lambda p: p.orbit.history.to_undo(argument.id), lambda r: r.applied_at
    )
    await session.delivery.undo(project, record)
    return session.delivery.describe(project, record)


async def reject(session: Session, argument: Argument) -> Any:
    project, record = session.latest(argument, lambda p: p.orbit.history.find(argument.id))
    session.delivery.drop(project, record)
    return session.delivery.describe(project, record)


async def cancel(session: Session, argument: Argument) -> Any:
    cancelled = session.delivery.cancel(argument.id)
    if argument.id is None:
        for task in session.chores:
            task.cancel()
    elif not cancelled:  # It may belong to the command line, or to another editor.
        with contextlib.suppress(UsageError):
            history = session.projects.holding(argument.id).orbit.history
            cancelled = [history.cancel(argument.id).result.id]
    return {"cancelled": cancelled}


async def show(session: Session, argument: Argument) -> Any:
    project, record = session.latest(argument, lambda p: p.orbit.history.find(argument.id))
    if argument.hash:
        return {"output": project.orbit.history.output(record, argument.hash)[1]}
    return session.delivery.describe(project, record)


async def dismiss(session: Session, argument: Argument) -> Any:
    """`id` is the finding's run."""
    if not argument.id:
        raise UsageError("This command needs the id of a finding's run.")
    project = session.project_for(argument)
    record = project.orbit.history.find(argument.id, lambda run: run.kind == "finding", "dismiss")
    dismissing.dismiss(project.orbit.root, record.result.findings[0].id)
    await session.findings.load()
    return session.delivery.describe(project, record)
