"""A whole refactor: exact steps, the edits that go with them, then the independent sites."""

import asyncio
from collections.abc import Awaitable, Callable

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.checks.judge import Judge
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Site
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.loose_ends import loose_ends
from orbit_lsp.runs.refactoring.exact import Exact
from orbit_lsp.runs.refactoring.independent import Independent
from orbit_lsp.runs.refactoring.planner import make_plan
from orbit_lsp.runs.refactoring.sifting import Sieve
from orbit_lsp.runs.refactoring.steps import Steps, admit
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workers.exact.codebase import Finding
from orbit_lsp.workers.rewriter import Retry
from orbit_lsp.workspace.snapshot import Draft

Review = Callable[[str], Awaitable[str | None]]
"""Shows a plan to the user, and returns it as they left it, or None if they called it off."""

_SHARE_FOR_WRITING = 0.8
"""Of a budget. The rest is for checking what was written by then."""


async def refactor(
    trial: Trial,
    goal: str,
    text: str | None,
    plan_only: bool,
    review: Review | None,
    budget: float | None = None,
) -> None:
    result = trial.record.result
    if text is None:
        made, sites = await make_plan(trial.engine, goal)
        text = made.to_toml(sites)
        result.sites = [site for task in made.tasks for site in sites[task]] + _skipped(made)
        if not made.tasks:
            result.answer = f"Nothing to do: none of the {len(made.skipped)} places needs a change."
            return
    result.plan = text
    if plan_only:
        result.answer = text
        return
    if review and (text := await review(text)) is None:
        raise asyncio.CancelledError
    result.plan, result.sites = text, []
    plan = Plan.from_toml(text or "")
    trial.record.request = goal or plan.goal or "Follow a plan"
    if not plan.tasks:
        raise UsageError("The plan has no tasks. Add one, or give a goal.")
    await _follow(trial, plan, budget and trial.started + budget * _SHARE_FOR_WRITING)


async def _follow(trial: Trial, plan: Plan, deadline: float | None) -> None:
    engine, result, taken = trial.engine, trial.record.result, set[str]()
    steps = await asyncio.to_thread(lambda: [(t, admit(engine, t, taken)) for t in plan.tasks])
    near = plan.tasks[0].target.partition(":")[0]
    if judge := await trial.open(near):
        judge.trusts_test_edits = all(
            t.is_exact or t.action in ("annotate", "document") for t in plan.tasks
        )
    try:
        if together := [step for step in steps if not step[0].is_independent]:
            await _together(trial, together, near)
        alone = [step for step in steps if step[0].is_independent]
        if alone and result.verdict != "failed":
            await _independently(trial, alone, plan.goal, deadline)
    finally:
        result.sites += _skipped(plan)
        for site in result.sites if not trial.record.change else ():
            if site.state == "changed":
                site.state, site.reason = "skipped", "falls with the rest of the plan"
    if failed := sum(site.state == "failed" for site in result.sites):
        engine.emit(
            Notice(f"{failed} of {len(result.sites)} sites failed, and are left as they were.")
        )


async def _together(trial: Trial, steps: list[tuple[Task, Region]], near: str) -> None:
    engine, result = trial.engine, trial.record.result
    exact = Exact(engine, [task for task, _ in steps if task.is_exact])
    others = [step for step in steps if not step[0].is_exact]
    edits = Steps(engine, others)

    async def attempt(retry: Retry) -> None:
        is_overruled = retry.number and exact.overrule(await _failing_lines(trial))
        if retry.number and not (is_overruled or others):
            raise OrbitError("Another round would come out the same.")
        sites = await exact.take()
        settled = engine.draft.change
        if not retry.number:
            result.sites = sites
        await edits.carry_out(retry, sites)
        if broken := await loose_ends(engine, settled):
            raise OrbitError(
                f"The change would break the code: {broken}. "
                "Add tasks for those places to the plan, or try a larger model."
            )
        result.sites = sites

    await trial.rounds(attempt, near)


async def _failing_lines(trial: Trial) -> set[tuple[str, int]]:
    """Where each of the proposal's failures was raised."""
    check, judge, change = trial.record.result.check, trial.judge, trial.record.change
    if not (check and judge and check.command) or trial.record.result.verdict != "failed":
        return set()
    texts = [check.card]
    if check.command == judge.commands.tests and len(check.failures) > 1:
        after = await judge.runner.run(check.command, change, "locating", only=check.failures)
        texts += after.failures.values()
    draft = Draft(trial.engine.snapshot, change)
    return {(frame.path, frame.line) for text in texts for frame in frames_in(text, draft)[-1:]}


async def _independently(
    trial: Trial, steps: list[tuple[Task, Region]], goal: str, deadline: float | None
) -> None:
    engine, result = trial.engine, trial.record.result
    worker = await asyncio.to_thread(Independent, engine, goal)
    earlier, findings = result.sites, await worker.work(steps, deadline)
    while True:
        result.sites = earlier + [finding.site for finding in findings]
        kept = [finding for finding in findings if finding.state == "changed"]
        trial.withdraw()
        if not (change := await asyncio.to_thread(worker.change, kept)):
            return _say_why_not(trial, findings)
        check = await trial.weigh(change, None, Judge.weigh)
        if check.verdict != "failed" or not trial.judge or not kept:
            return None
        culprits = await Sieve(trial.judge, worker.change, engine.emit).culprits(kept, check)
        if not culprits:
            return None
        for finding in culprits:
            finding.state, finding.reason = "failed", f"broke the check: {check.summary}"


def _say_why_not(trial: Trial, findings: list[Finding]) -> None:
    if first := next((finding.site for finding in findings if finding.state == "failed"), None):
        raise OrbitError(f"No site came out changed. At {first.path}:{first.line}, {first.reason}")
    trial.record.result.answer = (
        f"Nothing to do: none of the {len(findings)} places needs a change."
    )


def _skipped(plan: Plan) -> list[Site]:
    places = ((*place.rpartition(":")[::2], reason) for place, reason in plan.skipped.items())
    return [
        Site(path=path, line=int(line) if line.isdecimal() else 1, state="skipped", reason=reason)
        for path, line, reason in places
    ]
