"""Gives a change its verdict: the related tests first, then every check, then the doubts."""

import asyncio
import contextlib
from collections.abc import Collection
from pathlib import PurePosixPath

from orbit_lsp.checks.baselines import Baselines
from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.integrity import with_old_tests, without_new_exits
from orbit_lsp.checks.runner import Outcome, Runner
from orbit_lsp.checks.verdicts import compare, listed
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Check, Emit, Progress
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import plain_lines, words

Goal = Collection[str] | None
"""The failing tests that a fix is for. An empty one is the whole check, and an edit has None."""

_QUICK_SECONDS = 2
_MOST_RELATED = 8
_RERUNS = 3


class Judge:
    def __init__(self, runner: Runner, commands: Commands, emit: Emit) -> None:
        self.runner = runner
        self.commands = commands
        self.snapshot = runner.sandbox.snapshot
        self._emit = emit
        self._cache = Baselines(runner.sandbox)
        self._baselines: dict[str, Outcome] = {}

    async def baseline(self, command: str, timeout: float) -> Outcome:
        """What a command says now, without any change."""
        self._baselines[command] = await self._run(command, (), "before", timeout)
        return self._baselines[command]

    async def weigh(self, change: Change, goal: Goal = None, timeout: float | None = None) -> Check:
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
        return checks[0].model_copy(update={"summary": " ".join(check.summary for check in checks)})

    async def _known(self, command: str) -> Outcome | None:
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
        if not outcome.cannot_finish:
            await asyncio.to_thread(self._cache.put, command, change, outcome)
        return outcome

    async def _both(
        self, command: str, change: Change, timeout: float | None = None
    ) -> tuple[Outcome, Outcome]:
        async def before() -> Outcome:
            if not await self._known(command):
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
        honest = await asyncio.to_thread(with_old_tests, change, command)
        if check.verdict == "failed":
            if after.is_green and honest != change:
                return _doubted(check, "the change takes out some of the tests")
            return await self._unless_flaky(check, change, before, after)
        if check.verdict == "unchecked":
            return check
        if honest != change:
            control = await self.runner.run(command, honest, "old tests", timeout=timeout)
            judged = compare(
                command,
                before,
                control,
                goal if goal is not None or not after.is_green else (),
                draft,
            )
            if judged.verdict != "passed" or control.failures.keys() - after.failures.keys():
                return _doubted(check, "it passes only with the change's own edits to the tests")
        is_counted = before.report and before.report.whole and before.report.ran
        if not is_counted and (armed := without_new_exits(change)) != change:
            control = await self.runner.run(command, armed, "no exits", timeout=timeout)
            if compare(command, before, control, goal, draft).verdict != "passed":
                summary = f"`{command}` failed; the change ends or skips it early."
                return check.model_copy(
                    update={"verdict": "failed", "summary": summary, "card": summary}
                )
        return check

    async def _related(self, change: Change) -> Check | None:
        """The verdict of the tests nearest to the change, if they settle the matter."""
        command = self.commands.tests
        if not command or "pytest" not in command:
            return None
        known = await self._known(command)
        if known and known.seconds < _QUICK_SECONDS:
            return None
        if not (files := await asyncio.to_thread(self._related_files, change)):
            return None
        self._emit(Progress(f"Running {listed(files)}"))
        after = await self.runner.run(command, change, "related", only=files)
        if not after.failures or (known and after.failures.keys() <= known.failures.keys()):
            return None
        before = await self.runner.run(command, _undone(change), "before", only=files)
        if after.failures.keys() <= before.failures.keys():
            return None
        check = compare(command, before, after, None, Draft(self.snapshot, change))
        return (
            await self._unless_flaky(check, change, before, after)
            if check.verdict == "failed"
            else None
        )

    def _related_files(self, change: Change) -> list[str]:
        """The test files that speak most of what changed, unless that would be all of them."""
        names = {PurePosixPath(file.old_path).stem for file in change}
        for file in change:
            old = outline(file.old_path, file.before or "")
            for hunk in hunks(old.lines, plain_lines(file.after or "")):
                names.update(item.name for item in old.enclosing(hunk.start))
        tests = [
            path for path in self.snapshot.files() if is_test_file(path) and path.endswith(".py")
        ]
        scores = dict.fromkeys(tests, 0)
        for path in tests:
            with contextlib.suppress(OrbitError):
                stem = PurePosixPath(path).stem
                named = {stem, stem.removeprefix("test_"), stem.removesuffix("_test")}
                scores[path] = len(names & words(self.snapshot.read(path) or "")) + 2 * bool(
                    names & named
                )
        best = sorted(filter(scores.get, tests), key=lambda path: -scores[path])[:_MOST_RELATED]
        return best if len(best) < len(tests) else []

    async def _unless_flaky(
        self, check: Check, change: Change, before: Outcome, after: Outcome
    ) -> Check:
        """A new failure is held against a change if it comes again with it, and not without it."""
        blamed = set(check.failures)
        if (
            not check.command
            or after.cannot_finish
            or blamed & before.failures.keys()
            or not (blamed or before.is_green)
        ):
            return check
        spent = 0.0
        for _ in range(_RERUNS):
            old, new = await asyncio.gather(
                *(
                    self.runner.run(check.command, c, "rerun", only=sorted(blamed))
                    for c in (_undone(change), change)
                )
            )
            blamed &= new.failures.keys() - old.failures.keys()
            if not (blamed if check.failures else old.is_green and not new.is_green):
                unsteady = listed(check.failures) or "it"
                return _doubted(check, f"{unsteady} fails on some runs and not on others")
            if (spent := spent + max(old.seconds, new.seconds)) > _QUICK_SECONDS / 2:
                break
        return check


def _undone(change: Change) -> Change:
    """The changed files as they were. The user may apply the change while its baseline runs."""
    files = [FileChange(file.old_path, file.before, file.before) for file in change]
    return (*files, *(FileChange(file.path, None, None) for file in change if file.moved_from))


def _doubted(check: Check, reason: str) -> Check:
    summary = f"`{check.command}` proved nothing; {reason}."
    return check.model_copy(update={"verdict": "unchecked", "summary": summary})
