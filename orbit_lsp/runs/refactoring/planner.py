"""Turns a goal into a plan. Syntax lists the sites where it can, and the model plans the rest."""

import asyncio
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from orbit_lsp.core.errors import BadReply, UsageError
from orbit_lsp.core.events import Hit, Notice, Progress, Site
from orbit_lsp.core.plan import Brief, Plan, Task
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.aims import Aim, aims_of
from orbit_lsp.runs.refactoring.choosing import chosen_tasks, follow_move
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.runs.refactoring.naming import NotExact, exact_tasks, is_plain_rename
from orbit_lsp.runs.refactoring.places import admit
from orbit_lsp.runs.refactoring.sorting import sorted_aim
from orbit_lsp.runs.refactoring.sweeps import sweep
from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.steps import step_for

_LEAST_BACKGROUND = 500


async def make_plan(engine: Engine, text: str) -> tuple[Plan, dict[Task, list[Site]]]:
    """With the sites of each task. Exact steps are tried out, so that a refusal comes early."""
    engine.emit(Progress("Finding the code"))
    engine = engine.fork()

    async def plan() -> tuple[Plan, dict[Task, list[Site]]]:
        codes = await asyncio.to_thread(lambda: [Codebase(engine.snapshot) for _ in range(2)])
        planner = _Planner(engine, *codes)
        for aim in aims_of(text):
            await planner.add(aim)
        if not planner.sites and not planner.skipped:
            raise BadReply("The model planned nothing. Name the files or functions in the goal.")
        sites = dict(zip(_ordered(list(planner.sites)), planner.sites.values(), strict=True))
        background = engine.brief.background
        return Plan(
            goal=text, background=background, tasks=list(sites), skipped=planner.skipped
        ), sites

    return await (
        engine.relay(plan, among=planners) if (planners := engine.crew.planners) else plan()
    )


def _ordered(tasks: list[Task]) -> list[Task]:
    """Edits that share an instruction go side by side, after the ones before them."""
    bound = [task for task in tasks if task.needs_worker and not task.is_independent]
    waves = [list(wave) for _, wave in groupby(bound, key=lambda task: task.instruction)]
    if len(waves) < 2:
        return tasks
    ids = {task: f"t{number}" for number, task in enumerate(bound, 1)}
    after = {t: tuple(map(ids.get, before)) for before, wave in pairwise(waves) for t in wave}
    return [
        task.model_copy(update={"id": ids.get(task, ""), "after": after.get(task, ())})
        for task in tasks
    ]


class _Planner:
    def __init__(self, engine: Engine, before: Codebase, code: Codebase) -> None:
        """Exact tasks name things as earlier ones leave them in `code`; others as in `before`."""
        self._engine, self._before, self._code = engine, before, code
        self.sites: dict[Task, list[Site]] = {}
        self.skipped: dict[str, str] = {}

    async def add(self, aim: Aim) -> None:
        changed = [task for task in self.sites if task.action == "signature"]
        if aim.kind == "other" and changed:
            said = f"The signature has been changed already. Make the body follow: {aim.text}"
            return await self._take([Task(target=changed[-1].target, instruction=said)])
        if aim.kind != "other" and await self._add_known(aim):
            return None
        if self._engine.crew.workers[0].agent and not self._engine.settings.planner:
            await self._consult(aim.text)
            return await self._take(
                [Task(target=".", instruction=aim.text)]
            )  # It plans for itself.
        goal = Goal(aim.text, self._engine.snapshot.files())
        hits = await self._engine.index.definitions(goal.words)
        if aim.kind == "other":
            guess = await sorted_aim(self._engine, goal, _defined(goal, hits))
            try:
                if guess.kind != "other" and await self._add_known(guess):
                    self._engine.emit(Notice(f"The model read the goal as: {guess}."))
                    return None
            except UsageError as error:
                self._engine.emit(Notice(f"The goal was not taken as: {guess}. {error}"))
        await self._consult(aim.text)
        return await self._take(
            await chosen_tasks(self._engine, goal, [hit for hit in hits if goal.names(hit)])
        )

    async def _consult(self, goal: str) -> None:
        engine = self._engine
        if engine.settings.mcp and not engine.brief.background:
            from orbit_lsp.context.sources import consult

            budget = max(engine.worker.settings.context_budget, _LEAST_BACKGROUND)
            ask = partial(consult, engine.settings.mcp, goal, budget, engine.emit)
            engine.brief = Brief(background=await engine.ledger.once(str, ask, "background", goal))

    async def _add_known(self, aim: Aim) -> bool:
        if aim.kind == "each" and await asyncio.to_thread(is_plain_rename, self._code, aim):
            aim = replace(aim, kind="rename")
        if aim.kind in ("annotate", "document", "each"):
            plan = await asyncio.to_thread(sweep, self._before, aim)
            if not (plan.tasks or plan.skipped or aim.kind == "each"):
                raise UsageError("No definition fits the goal. Name a file, folder or function.")
            self.skipped |= plan.skipped
            await self._take(plan.tasks)
            return bool(plan.tasks) or aim.kind != "each"
        try:
            await self._take(await asyncio.to_thread(exact_tasks, self._code, aim))
        except NotExact:
            return False
        return True

    async def _take(self, tasks: list[Task]) -> None:
        self.sites |= await asyncio.to_thread(
            lambda: {task: self._sites_of(task) for task in tasks}
        )
        for task in tasks:
            if task.action == "rename" and "::" not in task.target:
                await self._take(await follow_move(self._engine, task))

    def _sites_of(self, task: Task) -> list[Site]:
        if not task.is_exact:
            region = admit(self._engine, task, set())
            reason = f"{task.action} {region.symbol or ''}".strip()
            return [Site(path=region.path, line=region.start + 1, state="planned", reason=reason)]
        step = step_for(self._code, task)
        sites = [finding.site for finding in step.findings]
        for site, finding in zip(sites, step.findings, strict=True):
            site.reason += "; the model will weigh it" * bool(finding.question)
            site.state = "planned" if site.state == "changed" or finding.question else site.state
        self._code.take(step)
        return sites


def _defined(goal: Goal, hits: list[Hit]) -> list[str]:
    symbols = [f".{hit.symbol}" for hit in hits]
    return [word for word in goal.words if any(symbol.endswith(f".{word}") for symbol in symbols)]
