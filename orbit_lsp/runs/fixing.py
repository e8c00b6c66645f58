"""`orbit fix`: has the model answer, searches, or does both."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from functools import partial

from orbit_lsp.checks.judge import Goal, Judge
from orbit_lsp.core.change import Change, Patch, Region
from orbit_lsp.core.errors import BadReply, OrbitError, Overflow, UsageError
from orbit_lsp.core.events import Check, Notice
from orbit_lsp.core.plan import Brief
from orbit_lsp.runs.case import Case, NoCase, open_case
from orbit_lsp.runs.problems import Diagnostic, fix_instruction
from orbit_lsp.runs.searching import leads_of, region_of, tools_for
from orbit_lsp.runs.trial import CUT_SHORT, Trial, Weigh
from orbit_lsp.workers.repair.search import Search
from orbit_lsp.workers.rewriter import Unchanged
from orbit_lsp.workspace.snapshot import Draft

SEARCH_SECONDS = 180
"""For a search that was given no budget."""
_NO_REPLY = (BadReply, Unchanged, Overflow)


async def fix(
    trial: Trial,
    region: Region | None,
    problem: str,
    diagnostics: Sequence[Diagnostic],
    budget: float | None,
) -> None:
    judge = await trial.open(region.path if region else "")
    if not region and not (judge and judge.commands.tests):
        reason = trial.refusal or "no test command was found. Name one with --check"
        raise UsageError(
            f"This needs a target, such as FILE:LINE, or a check that fails; {reason}."
        )
    async with contextlib.AsyncExitStack() as stack:
        await trial.relay(_Fixer(trial, region, problem, diagnostics, budget, stack).run, "")


class _Fixer:
    def __init__(
        self,
        trial: Trial,
        target: Region | None,
        problem: str,
        diagnostics: Sequence[Diagnostic],
        budget: float | None,
        stack: contextlib.AsyncExitStack,
    ) -> None:
        self._trial = trial
        self._engine = trial.engine
        self._target = target
        self._problem = problem
        self._diagnostics = diagnostics
        self._budget = budget
        self._deadline = trial.started + (budget or 0) * 0.99 - 0.2
        self._stack = stack
        self._case: Case | None = None
        self._is_opened = False

    async def run(self) -> None:
        trial, target, judge = self._trial, self._target, self._trial.judge
        if target and (self._diagnostics or not (judge and judge.commands.tests)):
            return await trial.rewrite(target, await self._instruction(target))
        if target and self._problem:
            # The user said what is wrong, so the model need not wait for the tests.
            instruction = await self._instruction(target)
            try:
                await trial.rewrite(target, instruction, self._weigh_for_target)
            except _NO_REPLY:
                if not await self._open():
                    raise
        elif not (case := await self._open()):
            assert target, "with no target, _open raises"
            return await trial.rewrite(target, await self._instruction(target))
        elif self._engine.worker.agent:
            return await self._delegate(case)
        elif await self._answers_first():
            suspect = case.suspects[0]
            region = target or region_of(suspect)
            attempt = partial(self._engine.rewrite, region, await self._instruction(region))
            with contextlib.suppress(*_NO_REPLY):
                await trial.rounds(attempt, region.path, self._weigher(suspect.tests), most=1)
        if self._case and trial.record.result.verdict != "passed" and not self._engine.worker.agent:
            await self._search(self._case)
        return None

    async def _delegate(self, case: Case) -> None:
        """An agent finds its own way among the files under suspicion."""
        engine, suspect = self._engine, case.suspects[0]
        region = self._target or suspect.region
        engine.brief = Brief(
            scope=tuple(dict.fromkeys([region.path, *(other.path for other in case.suspects)]))
        )
        instruction = await self._instruction(region)
        await self._trial.rewrite(region, instruction, self._weigher(suspect.tests))

    async def _answers_first(self) -> bool:
        wanted = self._engine.worker.settings.answers_first
        return not (await self._engine.session()).model.is_small if wanted is None else wanted

    async def _instruction(self, region: Region) -> str:
        failure = f"This check fails:\n{self._case.card}" if self._case else ""
        problem = f"{self._problem}\n{failure}".strip()
        text = self._engine.snapshot.read(region.path) or ""
        return await asyncio.to_thread(fix_instruction, text, region, problem, self._diagnostics)

    def _weigher(self, goal: Goal) -> Weigh:
        return partial(Judge.weigh, goal=goal, timeout=self._case.timeout if self._case else None)

    async def _weigh_for_target(self, judge: Judge, change: Change) -> Check:
        case = await self._open()
        return await self._weigher(case.suspects[0].tests if case else None)(judge, change)

    async def _open(self) -> Case | None:
        """None if no failing test reaches the target. With no target, that is an error."""
        if not self._is_opened and (judge := self._trial.judge):
            self._is_opened = True
            try:
                self._case = await open_case(
                    self._engine, judge, self._target, self._budget, self._stack
                )
            except NoCase:
                if not self._target:
                    raise
        return self._case

    async def _search(self, case: Case) -> None:
        trial, engine = self._trial, self._engine
        answered = await self._answers_first()
        tools = await tools_for(engine, case, self._judge, self._instruction, answered)
        leads = await asyncio.to_thread(leads_of, case)
        search = Search(
            leads, tools, self._deadline - time.monotonic() if self._budget else SEARCH_SECONDS
        )
        await search.run()
        engine.draft = Draft(engine.snapshot, trial.proposed)
        if search.is_doubtful:
            engine.emit(Notice("This fix passes, but may only fit the tests. Read it with care."))
        if trial.record.result.check == CUT_SHORT:
            raise OrbitError(
                "The time ran out while a likely fix was being checked. Raise --budget."
            )
        if trial.record.result.verdict in (None, "failed"):
            if not self._problem:
                trial.withdraw()
            places = ", ".join(list(dict.fromkeys(map(str, case.suspects)))[:3])
            raise OrbitError(
                f"No fix was found among {search.tried:,} candidates. The likeliest places are "
                f"{places}. Raise --budget, or give a target and say what is wrong.\n{case.card}",
                "failed checks",
            )

    async def _judge(self, patch: Patch, goal: list[str]) -> Check:
        change = self._engine.snapshot.patched(patch)
        region = Region(patch.path, patch.start, patch.start + len(patch.lines))
        return await self._trial.weigh(change, region, self._weigher(goal))
