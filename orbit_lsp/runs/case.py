"""Learns what a failing check fails on, and where its fault may lie."""

import asyncio
import contextlib
from collections.abc import Collection
from dataclasses import dataclass

from orbit_lsp.checks.judge import Judge
from orbit_lsp.checks.runner import Outcome
from orbit_lsp.checks.screen import Screen
from orbit_lsp.checks.verdicts import card_of, counts_of, listed
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Progress
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workers.repair.suspects import Locator, Suspect
from orbit_lsp.workspace.snapshot import Draft


class NoCase(OrbitError):
    """The check gives a search nothing to go on."""


class CannotStart(NoCase, UsageError):
    pass


@dataclass(frozen=True)
class Case:
    screen: Screen
    locator: Locator
    suspects: list[Suspect]
    card: str
    timeout: float | None
    """For a check that hangs: how long a candidate gets."""


async def open_case(
    engine: Engine,
    judge: Judge,
    target: Region | None,
    budget: float | None,
    stack: contextlib.AsyncExitStack,
    only: Collection[str] = (),
) -> Case:
    """The case's warm runners live until `stack` closes. `only` names the failures to mend."""
    command = judge.commands.tests or ""
    engine.emit(Progress(f"Running {command}"))
    timeout = engine.settings.sandbox.timeout
    if budget:  # The fault may be an endless loop, which must not use up the budget.
        timeout = min(timeout, budget / 2, max(budget / 5, 10))
    before = (only and await judge.known(command)) or await judge.baseline(command, timeout)
    card = judge.runner.mask(card_of(before, (), Draft(engine.snapshot)))
    if before.is_green:
        raise NoCase(
            f"`{command}` passes ({counts_of(before)}). Give a target, or a check that fails."
        )
    if before.cannot_start:
        raise CannotStart(f"`{command}` cannot start in the sandbox. See `orbit doctor`.\n{card}")
    screen = Screen(judge.runner, command, before)
    screen.failing = [test for test in screen.failing if test in only or not only]
    stack.push_async_callback(screen.close)
    if flaky := await screen.flaky():
        what = listed(flaky) or f"`{command}`"
        said = f"{what} fails only on some runs, so it can prove no fix."
        if not screen.failing:
            raise NoCase(f"{said} Give a check that fails every time.")
        engine.emit(Notice(said))
    engine.emit(Progress("Looking for the fault"))
    locator, suspects = await _locate(engine, command, before, screen, target)
    if not suspects:
        raise NoCase(f"The failure leads to no code outside the tests. Give a target.\n{card}")
    card = judge.runner.mask(card_of(before, suspects[0].tests, Draft(engine.snapshot)))
    return Case(screen, locator, suspects, card, timeout if before.limit else None)


async def _locate(
    engine: Engine, command: str, before: Outcome, screen: Screen, target: Region | None
) -> tuple[Locator, list[Suspect]]:
    """Each suspect comes with the tests that a fix there must mend."""
    failures = {test: before.failures[test] for test in screen.failing} or {"": before.output}
    locator = await asyncio.to_thread(Locator, engine.snapshot, command, failures)
    coverage = await screen.coverage()
    is_blind = not await asyncio.to_thread(locator.is_covered, coverage)
    needs_names = is_blind and (not target or len(failures) > 1)
    by_names = await locator.reach_by_names(engine.index) if needs_names else {}
    suspects = await asyncio.to_thread(locator.rank, coverage, by_names, target)
    reached = list(dict.fromkeys(test for suspect in suspects for test in suspect.tests))
    for suspect in suspects:
        # Only some of many failing tests are followed. What they all reach, the rest may too.
        tests = suspect.tests or reached
        is_all = not tests or len(tests) >= len(by_names or coverage.failing)
        suspect.tests = screen.failing if is_all else tests
    return locator, suspects if is_blind or reached else []
