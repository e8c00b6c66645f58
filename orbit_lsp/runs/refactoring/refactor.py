"""A whole refactor: exact steps, the edits that go with them, then the independent sites."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.core.errors import OrbitError, UsageError, stops_work
from orbit_lsp.core.events import Notice, Site
from orbit_lsp.core.plan import Plan
from orbit_lsp.runs.loose_ends import loose_ends
from orbit_lsp.runs.refactoring.contracts import Contract, draw_up
from orbit_lsp.runs.refactoring.evidence import Evidence
from orbit_lsp.runs.refactoring.exact import Exact
from orbit_lsp.runs.refactoring.independent import Independent
from orbit_lsp.runs.refactoring.planner import make_plan
from orbit_lsp.runs.refactoring.sifting import Sieve
from orbit_lsp.runs.refactoring.steps import Steps
from orbit_lsp.runs.refactoring.tally import Tally
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workers.exact.codebase import Finding
from orbit_lsp.workers.rewriter import Retry
from orbit_lsp.workspace.snapshot import Draft

Review = Callable[[str], Awaitable[str | None]]
"""Shows a plan to the user, and returns it as they left it, or None if they called it off."""

_UNDONE = ("failed", "blocked")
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
    engine, result, given = trial.engine, trial.record.result, text
    if (settled := engine.ledger.get(str, "plan", given)) is not None:
        text, review = settled, None
    if text is None:
        made, sites = await make_plan(engine, goal)
        text = made.to_toml(sites)
        result.sites = [site for task in made.tasks for site in sites[task]] + _skipped(made)
        if not made.tasks:
            result.answer = f"Nothing to do: none of the {len(made.skipped)} places needs a change."
            return
        result.tasks = made.reports()
    result.plan = text
    if review and not plan_only and (text := await review(text)) is None:
        raise asyncio.CancelledError
    result.plan, plan = text, Plan.from_toml(text or "")
    trial.record.request = goal or plan.goal or "Follow a plan"
    if not plan.tasks:
        raise UsageError("The plan has no tasks. Add one, or give a goal.")
    contracts = await asyncio.to_thread(draw_up, engine, plan)
    tally = Tally(result, plan, contracts, engine.emit)
    if plan_only:
        result.answer = text
        return
    engine.ledger.put(str, text or "", "plan", given)
    result.sites = []
    deadline = trial.started + (budget or engine.settings.time_budget) * _SHARE_FOR_WRITING
    try:
        await _Mission(trial, plan, contracts, tally, deadline).follow()
    finally:
        tally.close()
        result.sites += _skipped(plan)
        for site in result.sites if not trial.record.change else ():
            if site.state == "changed":
                site.state, site.reason = "skipped", "falls with the rest of the plan"
    if failed := sum(site.state == "failed" for site in result.sites):
        engine.emit(
            Notice(f"{failed} of {len(result.sites)} sites failed, and are left as they were.")
        )


class _Mission:
    def __init__(
        self, trial: Trial, plan: Plan, contracts: list[Contract], tally: Tally, deadline: float
    ) -> None:
        self._trial, self._plan, self._contracts, self._tally = trial, plan, contracts, tally
        self._deadline = deadline
        self._evidence = Evidence(trial, contracts, tally)
        self._near = plan.tasks[0].target.partition(":")[0]

    async def follow(self) -> None:
        trial, tasks = self._trial, self._plan.tasks
        own = next((command for task in tasks for command in task.check), "")
        if judge := await trial.open(self._near, own=own):
            judge.trusts_test_edits = all(
                task.is_exact or task.action in ("annotate", "document") for task in tasks
            )
        steps = [contract for contract in self._contracts if not contract.is_site]
        sites = [contract for contract in self._contracts if contract.is_site]
        try:
            if steps:
                await self._take_steps(steps)
        except OrbitError as error:
            if not sites or stops_work(error) or not all(map(self._leaves_no_gap, steps)):
                raise
            await self._write_sites(sites)
            if not trial.record.change:
                raise
        else:
            if sites and trial.record.result.verdict != "failed":
                await self._write_sites(sites)

    def _leaves_no_gap(self, contract: Contract) -> bool:
        """It wrote nothing, and the rest of the plan can do without it."""
        state = self._tally[contract].state
        is_out = state == "skipped" or (contract.task.stands_alone and state in _UNDONE)
        return is_out and not self._trial.record.change

    async def _take_steps(self, contracts: list[Contract]) -> None:
        trial, engine, result = self._trial, self._trial.engine, self._trial.record.result
        exact = Exact(engine, [task for task in self._plan.tasks if task.is_exact])
        steps = Steps(engine, self._plan, contracts, self._tally, self._evidence, self._deadline)
        needs_worker = any(contract.task.needs_worker for contract in contracts)

        async def attempt(retry: Retry) -> None:
            is_first = not result.check
            is_overruled = not is_first and exact.overrule(await _failing_lines(trial))
            if not (is_first or is_overruled or needs_worker):
                raise OrbitError("Another round would come out the same.")
            settled, sites = await exact.take()
            engine.draft = Draft(engine.snapshot, settled)
            if is_first:
                result.sites = sites
            await steps.carry_out(retry, sites)
            if broken := await loose_ends(engine, settled):
                raise OrbitError(
                    f"The change would break the code: {broken}. "
                    "Add tasks for those places to the plan, or try a larger model."
                )
            result.sites = sites

        rounds = partial(trial.rounds, attempt, self._near, self._evidence.weigh)
        await (trial.relay(rounds, self._near) if needs_worker else rounds())
        if not trial.judge:
            self._tally.propose()

    async def _write_sites(self, contracts: list[Contract]) -> None:
        trial, engine, result = self._trial, self._trial.engine, self._trial.record.result
        worker = await asyncio.to_thread(Independent, engine, self._plan.goal, self._tally)
        earlier, findings = result.sites, await worker.work(contracts, self._deadline)
        while True:
            result.sites = earlier + [finding.site for finding in findings.values()]
            kept = [finding for finding in findings.values() if finding.state == "changed"]
            change = await asyncio.to_thread(worker.change, kept)
            trial.withdraw()
            self._tally.propose()
            if not change:
                return _say_why_not(trial, list(findings.values()))
            check = await trial.weigh(change, None, self._evidence.weigh)
            if check.verdict != "failed" or not trial.judge or not kept:
                return None
            judge = self._evidence.judge_of(check)
            culprits = await Sieve(judge, worker.change, engine.emit).culprits(kept, check)
            if not culprits:
                return None
            for contract, finding in findings.items():
                if finding in culprits:
                    finding.state, finding.reason = "failed", f"broke the check: {check.summary}"
                    worker.tell(contract, finding)


async def _failing_lines(trial: Trial) -> set[tuple[str, int]]:
    """Where each of the proposal's failures was raised."""
    check, judge, change = trial.record.result.check, trial.judge, trial.proposed
    if not (check and judge and check.command) or trial.record.result.verdict != "failed":
        return set()
    texts = [check.card]
    if check.command == judge.commands.tests and len(check.failures) > 1:
        after = await judge.runner.run(check.command, change, "locating", only=check.failures)
        texts += after.failures.values()
    draft = Draft(trial.engine.snapshot, change)
    return {(frame.path, frame.line) for text in texts for frame in frames_in(text, draft)[-1:]}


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
