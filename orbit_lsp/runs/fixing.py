"""`orbit fix`: learns what fails and where, then has the model answer, searches, or does both."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from orbit_lsp.checks.judge import Goal, Judge
from orbit_lsp.checks.screen import Screen
from orbit_lsp.checks.verdicts import card_of, counts_of, listed
from orbit_lsp.core.change import Change, Patch, Region
from orbit_lsp.core.errors import BadReply, OrbitError, Overflow, UsageError
from orbit_lsp.core.events import Check, Notice, Progress
from orbit_lsp.runs.problems import Diagnostic, fix_instruction
from orbit_lsp.runs.trial import CUT_SHORT, Trial, Weigh
from orbit_lsp.workers.repair.lead import Lead
from orbit_lsp.workers.repair.pool import smallest
from orbit_lsp.workers.repair.search import Search, Tools
from orbit_lsp.workers.repair.suspects import Locator, Suspect
from orbit_lsp.workers.rewriter import Retry, Rewriter, Unchanged
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Definition
from orbit_lsp.workspace.text import plain_lines

SEARCH_SECONDS = 180
"""For a search that was given no budget."""
_SAMPLES_AT_ONCE = 4
_LONGEST_REWRITE = 80
_NO_REPLY = (BadReply, Unchanged, Overflow)


@dataclass(frozen=True)
class _Case:
    """A check that fails, and where its fault may lie."""

    screen: Screen
    locator: Locator
    suspects: list[Suspect]
    card: str
    timeout: float | None
    """For a check that hangs: how long a candidate gets."""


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
        await _Fixer(trial, region, problem, diagnostics, budget, stack).run()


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
        self._case: _Case | None = None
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
        elif await self._answers_first():
            suspect = case.suspects[0]
            region = target or _region_of(suspect)
            attempt = partial(self._engine.rewrite, region, await self._instruction(region))
            with contextlib.suppress(*_NO_REPLY):
                await trial.rounds(attempt, region.path, self._weigher(suspect.tests), most=1)
        if self._case and trial.record.result.verdict != "passed":
            await self._search(self._case)
        return None

    async def _answers_first(self) -> bool:
        wanted = self._engine.settings.answers_first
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

    # What fails, and where

    async def _open(self) -> _Case | None:
        """None if no failing test reaches the target. With no target, that is an error."""
        if not self._is_opened:
            self._is_opened = True
            try:
                self._case = await self._investigate()
            except _NothingToFix as error:
                if not self._target:
                    raise OrbitError(str(error)) from None
        return self._case

    async def _investigate(self) -> _Case:
        engine, judge = self._engine, self._trial.judge
        assert judge and judge.commands.tests
        command = judge.commands.tests
        engine.emit(Progress(f"Running {command}"))
        # The fault may be an endless loop, which must not use up the budget.
        timeout = engine.settings.sandbox.timeout
        if self._budget:
            timeout = min(timeout, self._budget / 2, max(self._budget / 5, 10))
        before = await judge.baseline(command, timeout)
        card = card_of(before, (), Draft(engine.snapshot))
        if before.is_green:
            raise _NothingToFix(
                f"`{command}` passes ({counts_of(before)}). Give a target, or a check that fails."
            )
        if before.cannot_start:
            raise UsageError(
                f"`{command}` cannot start in the sandbox. See `orbit doctor`.\n{card}"
            )
        screen = Screen(judge.runner, command, before)
        self._stack.push_async_callback(screen.close)
        if flaky := await screen.flaky():
            what = listed(flaky) or f"`{command}`"
            said = f"{what} fails only on some runs, so it can prove no fix."
            engine.emit(Notice(said))
            if not screen.failing:
                raise _NothingToFix(f"{said} Give a check that fails every time.")
        engine.emit(Progress("Looking for the fault"))
        failures = {test: before.failures[test] for test in screen.failing} or {"": before.output}
        locator = await asyncio.to_thread(Locator, engine.snapshot, command, failures)
        coverage = await screen.coverage()
        is_blind = not await asyncio.to_thread(locator.is_covered, coverage)
        needs_names = is_blind and (not self._target or len(failures) > 1)
        by_names = await locator.reach_by_names(engine.index) if needs_names else {}
        suspects = await asyncio.to_thread(locator.rank, coverage, by_names, self._target)
        if not suspects or not (is_blind or any(suspect.tests for suspect in suspects)):
            raise _NothingToFix(
                f"The failure leads to no code outside the tests. Give a target.\n{card}"
            )
        reached = list(dict.fromkeys(test for suspect in suspects for test in suspect.tests))
        for suspect in suspects:
            # Only some of many failing tests are followed. What they all reach, the rest may too.
            tests = suspect.tests or reached
            is_all = not tests or len(tests) >= len(by_names or coverage.failing)
            suspect.tests = screen.failing if is_all else tests
        card = card_of(before, suspects[0].tests, Draft(engine.snapshot))
        return _Case(screen, locator, suspects, card, timeout if before.limit else None)

    # The search

    async def _search(self, case: _Case) -> None:
        trial, engine = self._trial, self._engine
        session = await engine.session()
        brancher = await session.model.brancher()
        tools = Tools(
            case.screen,
            brancher,
            self._sample,
            self._judge,
            session.model.is_small,
            engine.usage,
            engine.emit,
        )
        leads = await asyncio.to_thread(_leads, case)
        search = Search(
            leads, tools, self._deadline - time.monotonic() if self._budget else SEARCH_SECONDS
        )
        await search.run()
        engine.draft = Draft(engine.snapshot, trial.record.change)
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
                f"{places}. Raise --budget, or give a target and say what is wrong.\n{case.card}"
            )

    async def _judge(self, patch: Patch, goal: list[str]) -> Check:
        change = self._engine.snapshot.patched(patch)
        region = Region(patch.path, patch.start, patch.start + len(patch.lines))
        return await self._trial.weigh(change, region, self._weigher(goal))

    async def _sample(self, lead: Lead) -> list[Patch]:
        """Rewrites that read the failure. A server is asked for several at once."""
        engine, region = self._engine, _region_of(lead.suspect)
        rewriter = Rewriter(await engine.session(), 1, lambda _: None)
        text, instruction = engine.snapshot.read(region.path) or "", await self._instruction(region)

        async def sample(number: int) -> list[Patch]:
            # The search has other sources, so a server's failure does not end it.
            with contextlib.suppress(OrbitError):
                view = await engine.view(region)
                new = await rewriter.rewrite(text, region, view, instruction, Retry(number))
                whole = Patch(region.path, 0, len(lead.file.lines), tuple(plain_lines(new)))
                return [smallest(lead.file, whole)]
            return []

        engine.draft = Draft(engine.snapshot)
        width = _SAMPLES_AT_ONCE if engine.settings.base_url else 1
        first = lead.rewrites * width + await self._answers_first()
        return [
            patch
            for found in await asyncio.gather(*map(sample, range(first, first + width)))
            for patch in found
        ]


class _NothingToFix(Exception):
    pass


def _leads(case: _Case) -> list[Lead]:
    room = 400 if len(case.suspects) < 4 else 100
    return [Lead(s, *case.locator.file(s.path), case.card, room) for s in case.suspects]


def _region_of(suspect: Suspect) -> Region:
    unit = suspect.unit
    if unit.end - unit.start > _LONGEST_REWRITE:
        return Region(suspect.path, min(suspect.lines), max(suspect.lines) + 1)
    return Region(
        suspect.path, unit.start, unit.end, unit.symbol if isinstance(unit, Definition) else None
    )
