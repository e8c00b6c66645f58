"""Tries many candidates on a failing check, each as cheaply as its runner allows.

A screen only rules candidates out. What survives it still faces the judge.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from orbit_lsp.checks.coverage import Coverage, trace_warm, trace_whole
from orbit_lsp.checks.runner import Outcome, Runner
from orbit_lsp.checks.warm import WarmPool, live_patch
from orbit_lsp.core import system
from orbit_lsp.core.change import Patch
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline

Way = Literal["warm", "cold", "patient"]
"""In a warm runner where there is one; started afresh; or that, with time for a slow pass."""

_MOST_SCREENED = 12
_GUARD_SECONDS = 0.6
_MOST_GUARDS = 300
_LEAST_PATIENCE = 0.15
_REPEATS = 8
_REPEAT_SECONDS = 0.25


class Screen:
    def __init__(self, runner: Runner, command: str, before: Outcome) -> None:
        self._runner = runner
        self._command = command
        self._before = before
        self._snapshot = runner.sandbox.snapshot
        self._seconds = before.report.seconds if before.report else {}
        self.failing = _spread(list(before.failures))
        self.width = runner.sandbox.width
        can_warm = self.failing and all("::" in t and t in self._seconds for t in self.failing)
        count = self.width if can_warm and not system.IS_WINDOWS else 0  # It takes `fork`.
        self._warm = WarmPool(runner, command, count)
        self._log: list[str] = []
        self._killers: list[str] = []
        """Passing tests that stopped a candidate, latest first. They tend to stop the next."""
        self._steady: dict[str, bool] = {}
        """Whether a guard that stopped a candidate passes in the same way without one."""
        self._patience: dict[str, float] = {}
        self.whole_seconds = 0.1 if before.limit else before.seconds
        self._cold_seconds = 1.0 if before.limit and before.report else self.whole_seconds
        self._warm_seconds = 0.02

    async def close(self) -> None:
        await self._warm.close()
        if self._log:
            await asyncio.to_thread(
                self._runner.keep_output, "warm", self._command, "".join(self._log)
            )

    async def flaky(self) -> list[str]:
        """Run the failing tests again, and drop those that pass. "" stands for the whole check."""
        if self._before.limit:
            return []
        tests, unsteady = self.failing[:_MOST_SCREENED], set[str]()
        await self._warm.start()
        started = time.monotonic()
        for _ in range(_REPEATS if self._warm else _REPEATS // self.width):
            runs = (
                map(self._warm_again, tests)
                if self._warm
                else map(self._cold_again, [tests] * self.width)
            )
            unsteady.update(*await asyncio.gather(*runs))
            if time.monotonic() - started > _REPEAT_SECONDS:
                break
        self.failing = [test for test in self.failing if test not in unsteady]
        return sorted(unsteady)

    async def _warm_again(self, test: str) -> list[str]:
        job = {"tests": [test], "patch": None, "patience": [5 + self._before.seconds]}
        async with self._warm.borrowed() as warm:
            started = time.monotonic()
            passed = await warm.ask(job) == [True]
            self._patience[test] = _LEAST_PATIENCE + 4 * (time.monotonic() - started)
        return [test] * passed

    async def _cold_again(self, tests: list[str]) -> list[str]:
        run = await self._runner.run(self._command, (), "rerun", only=tests)
        self._cold_seconds = run.seconds
        if run.is_green:
            return tests or [""]
        return [
            test for test in tests if run.report and run.report.whole and test not in run.failures
        ]

    async def coverage(self) -> Coverage:
        if self._warm:
            return await trace_warm(self._warm, self._before, self.failing)
        return await trace_whole(self._runner, self._command, self._before, self.failing)

    def seconds(self, file: Outline, way: Way) -> float:
        """What one candidate takes."""
        if way == "patient":
            return 2 + 3 * self._cold_seconds
        return self._warm_seconds if self._is_warm(file, way) else self._cold_seconds

    async def try_patch(
        self, file: Outline, patch: Patch, goal: Sequence[str], guards: Sequence[str], way: Way
    ) -> bool | None:
        """Whether a patch survives. None if it takes the patient way to tell.

        `goal` are the failing tests to mend, and `guards` passing ones that run the same code.
        """
        if not self._is_warm(file, way):
            # A run that takes far longer than the unchanged code most likely hangs.
            patience = (
                self.seconds(file, way)
                if way == "patient"
                else _LEAST_PATIENCE + 3 * self._cold_seconds
            )
            return await self._try_cold(patch, goal, patience)
        if not (live := live_patch(file, patch)):
            return None
        started = time.monotonic()
        killer = await self._killer(
            live, sorted(goal, key=lambda t: t not in self._killers)[:_MOST_SCREENED], guards
        )
        self._warm_seconds += (time.monotonic() - started - self._warm_seconds) / 16
        if killer is None:
            return None
        said = f"stopped by {killer}" if killer else "survived"
        self._log.append(f"{patch.path}:{patch.start + 1} {list(patch.lines)} {said}\n")
        return not killer

    def _is_warm(self, file: Outline, way: Way) -> bool:
        return way == "warm" and bool(self._warm) and file.language is PYTHON

    async def _try_cold(self, patch: Patch, goal: Sequence[str], patience: float) -> bool | None:
        only = [*goal, *self._killers[:8]] if goal else []
        change = self._snapshot.patched(patch)
        after = await self._runner.run(self._command, change, "screen", only=only, timeout=patience)
        if after.limit:
            return None
        if not (goal and after.report and after.report.whole):
            return after.is_green
        return after.failures.keys() <= self._before.failures.keys() - set(goal)

    async def _killer(
        self, live: dict[str, str], goal: Sequence[str], guards: Sequence[str]
    ) -> str | None:
        """The test that stops a patch: "" if none does, and None if the runner cannot tell."""
        results = await self._warm.ask(self._job(goal, live))
        if False in results:
            return goal[len(results) - 1]
        return await self._guard(live, guards) if results == [True] * len(goal) else None

    async def _guard(self, live: dict[str, str], guards: Sequence[str]) -> str:
        """Few candidates get this far, so the long list of names travels only now."""
        tests = self._affordable(guards)
        passed = (await self._warm.ask(self._job(tests, live))).count(True)
        if passed == len(tests):
            return ""
        if (killer := tests[passed]) not in self._steady:
            # It may depend on the order of the tests, or on more time than it was given.
            control = await self._warm.ask(self._job(tests[: passed + 1], None))
            self._steady[killer] = control.count(True) == passed + 1
        if not self._steady[killer]:
            return await self._guard(live, guards)
        self.learn([killer])
        return killer

    def learn(self, killers: Sequence[str]) -> None:
        self._killers = list(dict.fromkeys([*killers[:3], *self._killers]))

    def _affordable(self, guards: Sequence[str]) -> list[str]:
        tests, seconds = [], 0.0
        for test in dict.fromkeys([*self._killers, *guards[:_MOST_GUARDS]]):
            if (
                test in self._seconds
                and test not in self._before.failures
                and self._steady.get(test, True)
            ):
                tests.append(test)
                if (seconds := seconds + self._seconds[test] + 0.001) > _GUARD_SECONDS:
                    break
        return tests

    def _job(self, tests: Sequence[str], live: dict[str, str] | None) -> dict[str, Any]:
        patience = [self._patience.get(test, 0.4 + 5 * self._seconds[test]) for test in tests]
        return {"tests": tests, "patch": live, "patience": [*patience, 1]}


def _spread(tests: list[str]) -> list[str]:
    """One case of each test first, so that the first few stand for them all."""
    cases: Counter[str] = Counter()
    order = {}
    for test in tests:
        cases[name := test.partition("[")[0]] += 1
        order[test] = cases[name]
    return sorted(tests, key=order.__getitem__)
