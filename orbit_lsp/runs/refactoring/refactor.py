"""A refactor from start to end."""

import asyncio
from collections.abc import Awaitable, Callable

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.plan import Plan
from orbit_lsp.runs.loose_ends import loose_ends
from orbit_lsp.runs.planner import make_plan
from orbit_lsp.runs.refactoring.steps import Steps
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workers.rewriter import Retry

Review = Callable[[str], Awaitable[str | None]]
"""Shows a plan to the user, and returns it as they left it, or None if they called it off."""


async def refactor(
    trial: Trial, goal: str, plan: str | None, plan_only: bool, review: Review | None
) -> None:
    engine, record, text = trial.engine, trial.record, plan
    if text is None:
        text = (await make_plan(engine, goal)).to_toml()
    record.result.plan = text
    if plan_only:
        record.result.answer = text
        return
    if review and (text := await review(text)) is None:
        raise asyncio.CancelledError
    record.result.plan = text
    tasks = Plan.from_toml(text or "")
    record.request = goal or tasks.goal or "Follow a plan"
    if not tasks.tasks:
        raise UsageError("The plan has no tasks. Add one, or give a goal.")

    steps = Steps(engine)

    async def attempt(retry: Retry) -> None:
        await steps.carry_out(tasks, retry)
        if broken := await loose_ends(engine):
            raise OrbitError(
                f"The change would break the code: {broken}. "
                "Add tasks for those places to the plan, or try a larger model."
            )

    await trial.rounds(attempt, tasks.tasks[0].target.partition(":")[0])
