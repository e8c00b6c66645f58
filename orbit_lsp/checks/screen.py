"""Tries many candidates on a failing check, each as cheaply as its runner allows.

A screen only rules candidates out. What survives it still faces the judge.
"""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orbit_lsp.checks.runner import Outcome, Runner
from orbit_lsp.checks.warm import WarmRunner, holder_of, live_patch
from orbit_lsp.core.change import Patch
from orbit_lsp.workspace.syntax import Outline

Lines = dict[str, set[int]]
"""Line numbers, from 0, by file."""

_MOST_TRACED = 12
_TRACE_SECONDS = 3.0
_GUARD_SECONDS = 0.6
_MOST_GUARDS = 300
_REPEATS = 10
_REPEAT_SECONDS = 0.25


@dataclass
class Coverage:
    """What each test ran. A check that names no tests counts as one, named by the empty string."""

    failing: dict[str, Lines] = field(default_factory=dict)
    passing: dict[str, Lines] = field(default_factory=dict)


@dataclass(frozen=True)
class Screened:
    survives: bool
    mended: int = 0
    """How many of the failing tests passed before one stopped it."""


class Screen:
    def __init__(self, runner: Runner, command: str, before: Outcome) -> None:
        self._runner = runner
        self._command = command
        self._before = before
        self._snapshot = runner.sandbox.snapshot
        self._seconds = before.report.seconds if before.report else {}
        self.failing = list(before.failures)
        self.width = runner.sandbox.width
        can_warm = self.failing and all(test in self._seconds for test in self.failing)
        self._warm = [WarmRunner(runner, command) for _ in range(self.width if can_warm else 0)]
        self._idle: asyncio.Queue[WarmRunner] = asyncio.Queue()
        for warm in self._warm:
            self._idle.put_nowait(warm)
        self._killers: list[str] = []
        """Passing tests that stopped a candidate, latest first. They tend to stop the next."""
        self.cold_seconds = 1.0 if before.limit else before.seconds
        self.warm_seconds = 0.02

    async def close(self) -> None:
        await asyncio.gather(*(warm.close() for warm in self._warm))

    async def flaky(self) -> list[str]:
        """Run the failing tests again, and drop those that pass. "" stands for the whole check."""
        if self._before.limit:
            return []
        if self._warm:
            # Both runners start now, side by side.
            await asyncio.gather(*(self._ask(self._job([], None)) for _ in self._warm))
        unsteady: set[str] = set()
        started, tests = time.monotonic(), self.failing[:_MOST_TRACED]
        for _ in range(_REPEATS):
            if self._warm:
                runs = await asyncio.gather(*(self._ask(self._job([t], None)) for t in tests))
                unsteady.update(t for t, run in zip(tests, runs, strict=True) if run == [True])
            else:
                for run in await asyncio.gather(*(self._rerun(tests) for _ in range(self.width))):
                    self.cold_seconds = run.seconds
                    unsteady.update(
                        set(tests or [""])
                        - set(run.failures or ([] if run.is_green else tests or [""]))
                    )
            if time.monotonic() - started > _REPEAT_SECONDS:
                break
        self.failing = [test for test in self.failing if test not in unsteady]
        return sorted(unsteady)

    async def _rerun(self, tests: list[str]) -> Outcome:
        return await self._runner.run(self._command, (), "rerun", only=tests)

    async def coverage(self, *, of_passing: float = _TRACE_SECONDS) -> Coverage:
        """Empty where it cannot be had. `of_passing` is the time to spend on passing tests."""
        if not self._warm:
            return (
                await self._traced_whole()
                if re.search(r"\bpython[\d.]*\b", self._command)
                else Coverage()
            )
        failing = await self._trace(self.failing[:_MOST_TRACED], {}, _TRACE_SECONDS)
        wanted: dict[str, list[int]] = {}
        for lines in failing.values():
            for path in lines:
                wanted.setdefault(path, []).extend(line + 1 for line in lines[path])
        near = {test.partition("::")[0] for test in failing}
        others = [test for test in self._seconds if test not in self._before.failures]
        others.sort(
            key=lambda test: (test.partition("::")[0] not in near, self._seconds[test] > 0.02)
        )
        return Coverage(failing, await self._trace(others, wanted, of_passing) if wanted else {})

    async def _trace(
        self, tests: list[str], wanted: dict[str, list[int]], seconds: float
    ) -> dict[str, Lines]:
        shares = [share for n in range(self.width) if (share := tests[n :: self.width])]
        job = {"trace": wanted, "seconds": seconds, "patience": [10]}
        runs = await asyncio.gather(*(self._ask(job | {"tests": share}) for share in shares))
        return {
            test: _lines(found)
            for share, run in zip(shares, runs, strict=True)
            for test, found in zip(share, run, strict=False)
        }

    async def _traced_whole(self) -> Coverage:
        seconds = 1 if self._before.limit else 1 + 5 * self._before.seconds
        done, messages = await self._runner.listen(
            self._command, (), {"seconds": seconds}, seconds + 2, traced=True
        )
        await asyncio.to_thread(self._runner.keep_output, "coverage", self._command, done.output)
        coverage = Coverage()
        names = {test.split()[0]: test for test in self.failing}
        traced = [message for message in messages if "lines" in message]
        for message in traced:
            name = message["test"]
            # A script stops at its first failure.
            fails = name in names if names else name == traced[-1]["test"]
            if fails or name:
                side, test = (
                    (coverage.failing, names.get(name, "")) if fails else (coverage.passing, name)
                )
                for path, lines in _lines(message["lines"]).items():
                    side.setdefault(test, {}).setdefault(path, set()).update(lines)
        return coverage

    def is_warm_for(self, file: Outline, patch: Patch) -> bool:
        return bool(self._warm and holder_of(file, patch))

    async def try_patch(
        self, file: Outline, patch: Patch, goal: Sequence[str], guards: Sequence[str]
    ) -> Screened:
        """`goal` are the failing tests to mend, and `guards` passing ones that run that code."""
        started = time.monotonic()
        if goal and self.is_warm_for(file, patch):
            tests = [*goal[:_MOST_TRACED], *self._affordable(guards)]
            results = await self._ask(self._job(tests, live_patch(file, patch)))
            if results != [None]:
                passed = results.count(True)
                if len(goal[:_MOST_TRACED]) <= passed < len(tests):
                    self.learn([tests[passed]])
                self.warm_seconds += (time.monotonic() - started - self.warm_seconds) / 16
                return Screened(passed == len(tests), min(passed, len(goal)))
        # A run that takes far longer than the unchanged code is taken to hang.
        patience = 0.3 + 3 * self.cold_seconds
        only = [*goal, *self._killers[:8]] if goal else []
        after = await self._runner.run(
            self._command, self._snapshot.patched(patch), "screen", only=only, timeout=patience
        )
        if not after.limit and only:
            self.cold_seconds += (after.seconds - self.cold_seconds) / 8
        ran = bool(after.report and after.report.whole)
        mended = len(set(goal) - after.failures.keys()) * ran
        broke = after.failures.keys() - self._before.failures.keys()
        return Screened(
            after.is_green or (bool(goal) and mended == len(goal) and not broke), mended
        )

    def learn(self, killers: Sequence[str]) -> None:
        self._killers = list(dict.fromkeys([*killers[:3], *self._killers]))

    def _affordable(self, guards: Sequence[str]) -> list[str]:
        tests, seconds = [], 0.0
        for test in dict.fromkeys([*self._killers, *guards[:_MOST_GUARDS]]):
            if test in self._seconds and test not in self._before.failures:
                tests.append(test)
                if (seconds := seconds + self._seconds[test] + 0.001) > _GUARD_SECONDS:
                    break
        return tests

    def _job(self, tests: list[str], live: dict[str, str] | None) -> dict[str, Any]:
        patience = [0.4 + 5 * self._seconds[test] for test in tests]
        return {"tests": tests, "patch": live, "patience": [*patience, 1]}

    async def _ask(self, job: dict[str, Any]) -> list[Any]:
        warm = await self._idle.get()
        try:
            return await warm.ask(job)
        finally:
            self._idle.put_nowait(warm)


def _lines(found: dict[str, list[int]]) -> Lines:
    return {path: {line - 1 for line in lines} for path, lines in found.items() if lines}
