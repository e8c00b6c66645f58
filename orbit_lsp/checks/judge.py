"""Gives a change its verdict: the related tests first, then every check, then the doubts."""

import asyncio
import copy
from collections.abc import Collection
from functools import partial

from orbit_lsp.checks.baselines import Baselines
from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.integrity import with_old_tests, without_new_exits
from orbit_lsp.checks.related import related_tests
from orbit_lsp.checks.runner import Outcome, Runner
from orbit_lsp.checks.verdicts import compare, listed
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.events import Check, Emit, Progress
from orbit_lsp.workspace.snapshot import Draft

Goal = Collection[str] | None
"""The failing tests that a fix is for. An empty one is the whole check, and an edit has None."""

_QUICK_SECONDS = 2
_RERUNS = 3


class Judge:
    def __init__(self, runner: Runner, commands: Commands, emit: Emit) -> None:
        self.runner = runner
        self.commands = commands
        self.snapshot = runner.sandbox.snapshot
        self.trusts_test_edits = False
        """The tests were changed by exact steps alone, which leave them as strict as they were."""
        self._emit = emit
        self._cache = Baselines(runner.sandbox)
        self._baselines: dict[str, Outcome] = {}

    def for_commands(self, commands: Commands) -> "Judge":
        other = copy.copy(self)
        other.commands, other._baselines = commands, {}
        return other

    async def baseline(self, command: str, timeout: float) -> Outcome:
        """What a command says now, without any change."""
        self._baselines[command] = await self._run(command, (), "before", timeout)
        return self._baselines[command]

    async def weigh(self, change: Change, goal: Goal = None, timeout: float | None = None) -> Check:
        return self.runner.masked(await self._weigh(change, goal, timeout))

    async def _weigh(self, change: Change, goal: Goal, timeout: float | None) -> Check:
        if goal is None and (early := await self._related(change)):
            return early
        checks = []
        for command in self.commands.checks:
            self._emit(Progress(f"Running {command}"))
            is_suite = command == self.commands.tests
            check = await (
                self._suite(command, change, goal, timeout)
                if is_suite
                else self._linter(command, change)
            )
            if check.verdict == "failed":
                return check
            checks.append(check)
        summary = " ".join(check.summary for check in checks)
        if not self.commands.tests:
            return Check(verdict="unchecked", summary=f"No test command was found. {summary}")
        return checks[0].model_copy(update={"summary": summary})

    async def known(self, command: str) -> Outcome | None:
        if command not in self._baselines and (
            kept := await asyncio.to_thread(self._cache.get, command)
        ):
            self._baselines[command] = kept
        return self._baselines.get(command)

    async def _run(
        self, command: str, change: Change, step: str, timeout: float | None = None
    ) -> Outcome:
        lints = command != self.commands.tests
        outcome = await self.runner.run(command, change, step, timeout=timeout, lints=lints)
        if outcome.is_green:  # A failure may be mended unseen, and would then excuse a real break.
            await asyncio.to_thread(self._cache.put, command, change, outcome)
        return outcome

    async def _both(
        self, command: str, change: Change, timeout: float | None = None
    ) -> tuple[Outcome, Outcome]:
        async def before() -> Outcome:
            if not await self.known(command):
                self._baselines[command] = await self._run(command, _undone(change), "before")
            return self._baselines[command]

        return await asyncio.gather(before(), self._run(command, change, "candidate", timeout))

    async def _linter(self, command: str, change: Change) -> Check:
        before, after = await self._both(command, change)
        for file in change:  # A finding moves with its file.
            for name in [n for n in before.failures if file.moved_from and file.moved_from in n]:
                before.failures[name.replace(file.old_path, file.path)] = ""
        return compare(command, before, after, None, Draft(self.snapshot, change), lints=True)

    async def _suite(
        self, command: str, change: Change, goal: Goal, timeout: float | None
    ) -> Check:
        before, after = await self._both(command, change, timeout)
        draft = Draft(self.snapshot, change)
        check = compare(command, before, after, goal, draft)
        honest = change
        if not self.trusts_test_edits:
            honest = await asyncio.to_thread(with_old_tests, change, command)
        armed = without_new_exits(change)
        if check.verdict == "failed" and not after.is_green:
            return await self._unless_flaky(check, change, before, after)
        if check.verdict == "failed" and goal is None and (honest != change or armed == change):
            return doubted(check, "some of its tests no longer run")
        if check.verdict != "passed":
            return check
        if honest != change:
            control = await self.runner.run(command, honest, "old tests", timeout=timeout)
            holds = compare(command, before, control, goal, draft).verdict == "passed"
            if not holds or control.failures.keys() - after.failures.keys():
                return doubted(check, "it passes only with the change's own edits to the tests")
        if armed != change and not (before.report and before.report.whole):
            control = await self.runner.run(command, armed, "no exits", timeout=timeout)
            if compare(command, before, control, goal, draft).verdict != "passed":
                summary = f"`{command}` failed; the change ends or skips it early."
                return check.model_copy(update={"verdict": "failed", "summary": summary})
        return check

    async def _related(self, change: Change) -> Check | None:
        """The verdict of the tests nearest to the change, if they settle the matter."""
        command = self.commands.tests
        if not command or "pytest" not in command:
            return None
        known = await self.known(command)
        if known and known.seconds < _QUICK_SECONDS:
            return None
        if not (files := await asyncio.to_thread(related_tests, self.snapshot, change)):
            return None
        self._emit(Progress(f"Running {listed(files)}"))
        after = await self.runner.run(command, change, "related", only=files)
        if not after.failures or (known and after.failures.keys() <= known.failures.keys()):
            return None
        before = await self.runner.run(command, _undone(change), "before", only=files)
        if after.failures.keys() <= before.failures.keys():
            return None
        check = compare(command, before, after, None, Draft(self.snapshot, change))
        if check.verdict != "failed":
            return None
        return await self._unless_flaky(check, change, before, after, files)

    async def _unless_flaky(
        self,
        check: Check,
        change: Change,
        before: Outcome,
        after: Outcome,
        only: Collection[str] = (),
    ) -> Check:
        """A new failure is held against a change if it comes again with it, and not without it."""
        is_new = check.failures or before.is_green
        if after.cannot_finish or not is_new or before.failures.keys() & set(check.failures):
            return check
        # Alone, the failing tests are quick to run, but they may depend on those before them.
        for chosen in dict.fromkeys([tuple(check.failures) or tuple(only), tuple(only)]):
            if await self._recurs(check, change, chosen):
                return check
        return doubted(
            check, f"{listed(check.failures) or 'it'} fails on some runs and not on others"
        )

    async def _recurs(self, check: Check, change: Change, only: Collection[str]) -> bool:
        run = partial(self.runner.run, check.command or "", step="rerun", only=only)
        blamed, spent = set(check.failures), 0.0
        for _ in range(_RERUNS):
            old, new = await asyncio.gather(run(_undone(change)), run(change))
            blamed &= new.failures.keys() - old.failures.keys()
            if not (blamed if check.failures else old.is_green and not new.is_green):
                return False
            if (spent := spent + max(old.seconds, new.seconds)) > _QUICK_SECONDS / 2:
                break
        return True


def _undone(change: Change) -> Change:
    """The changed files as they were. The user may apply the change while its baseline runs."""
    files = [FileChange(file.old_path, file.before, file.before) for file in change]
    return (*files, *(FileChange(file.path, None, None) for file in change if file.moved_from))


def doubted(check: Check, reason: str) -> Check:
    summary = f"`{check.command}` proved nothing; {reason}."
    return check.model_copy(update={"verdict": "unchecked", "summary": summary})
