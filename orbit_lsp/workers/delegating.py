"""Has an outside agent do a task, and holds what comes back to the task's scope."""

from functools import partial

from orbit_lsp.context.briefs import Assignment
from orbit_lsp.core.change import Change, Deltas
from orbit_lsp.core.errors import BadReply
from orbit_lsp.core.events import Emit
from orbit_lsp.core.plan import covers
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.models.choice import Chooser
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.workers.agents.visit import run_agent
from orbit_lsp.workers.rewriter import Retry, Unchanged
from orbit_lsp.workspace.deltas import deltas_of
from orbit_lsp.workspace.snapshot import Draft

_ATTEMPTS = 2


async def delegate(
    name: str,
    agent: AgentSettings,
    draft: Draft,
    task: Assignment,
    retry: Retry,
    *,
    may_delete: bool,
    ledger: Ledger,
    approve: Chooser,
    emit: Emit,
) -> Draft:
    """The draft with the agent's work in it."""

    async def visit(prompt: str) -> Deltas:
        return deltas_of(await run_agent(name, agent, draft, prompt, approve, emit, ledger))

    complaint, start, snapshot = retry.complaint, draft.change, draft.snapshot
    for _ in range(_ATTEMPTS):
        ledger.require()
        prompt = task.prompt(complaint)
        found = await ledger.once(Deltas, partial(visit, prompt), name, prompt, start)
        outcome = Draft(snapshot, snapshot.rebase(snapshot.restore(found)))
        if not (touched := outcome.since(start)):
            raise Unchanged(f"{name} changed nothing. Say more exactly what should change.")
        if not (complaint := _fault(touched, task.brief.scope, may_delete)):
            return outcome
    raise BadReply(f"The work of {name} was refused: it {complaint}")


def _fault(touched: Change, scope: tuple[str, ...], may_delete: bool) -> str:
    if outside := [file.path for file in touched if not covers(scope, file.path)]:
        return f"changed {', '.join(outside[:5])}, outside the task's scope."
    if not may_delete and (gone := [file.path for file in touched if file.after is None]):
        return f"deleted {', '.join(gone[:5])}, which takes --allow-delete."
    return ""
