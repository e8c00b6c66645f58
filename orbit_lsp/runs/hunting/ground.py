"""Where a hunt runs the code of one language: the project's commands, and its test framework."""

import asyncio
import contextlib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from orbit_lsp.checks.calls import Call, Caller
from orbit_lsp.checks.discovery import Commands, find_commands
from orbit_lsp.checks.frameworks import (
    Framework,
    Module,
    module_of,
    python_framework,
    script_framework,
)
from orbit_lsp.checks.judge import Judge
from orbit_lsp.checks.runner import Runner
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workers.proofs.claims import Claim, Subject
from orbit_lsp.workspace.placement import file_of_tests
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.testing import is_test_file


class Ground:
    def __init__(self, trial: Trial, judge: Judge, commands: Commands, near: str) -> None:
        self.trial = trial
        self.snapshot = judge.snapshot
        self.sandbox = judge.runner.sandbox
        self.commands = commands
        self.framework = _framework(self.snapshot, commands.tests, near)
        self._modules: dict[str, Module] = {}
        self.runner = self._runner(self.sandbox, trial.record.result.id)
        self._near = near
        self.caller = self.new_caller()

    @classmethod
    async def open(cls, trial: Trial, near: str) -> "Ground":
        """A project with no test command is hunted with the new tests alone."""
        engine = trial.engine
        stand_in = (await asyncio.to_thread(_framework, engine.snapshot, None, near)).runner
        if not (judge := await trial.open(near, otherwise=stand_in)):
            advice = " Or name its test command with --check." * ("trust" in trial.refusal)
            raise UsageError(f"A hunt must run the project's code, but {trial.refusal}.{advice}")
        commands = judge.commands
        if not isinstance((trial.record.call or {}).get("check"), str):
            commands = await asyncio.to_thread(
                find_commands, engine.snapshot, engine.settings, near
            )
            commands = replace(commands, tests=commands.tests or trial.history.memory.recipe())
        return await asyncio.to_thread(cls, trial, judge, commands, near)

    @property
    def is_sealed(self) -> bool:
        """Whether nothing that a call does can outlast it, so that made-up inputs do no harm."""
        settings = self.sandbox.settings
        is_open = settings.write or settings.network or settings.ports
        return self.sandbox.kind != "none" and not is_open

    def new_caller(self) -> Caller:
        usual = self.usual_test(self._near)
        name = f"orbit-calls.{'spec' if '.spec.' in usual else 'test'}.js"
        return Caller(self.runner, self.framework, posixpath.join(posixpath.dirname(usual), name))

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = module_of(self.snapshot, path)
        return self._modules[path]

    def calls(self, subject: Subject, claims: Sequence[Claim], patience: float = 1) -> list[Call]:
        """What the project wrote itself gets `patience` seconds, and what Orbit made a tenth."""
        call = partial(Call, self.module(subject.path))
        return [
            call(c.call, c.setup, c.outcome, c.expected, patience / (1 if c.is_stated else 10))
            for c in claims
        ]

    def usual_test(self, path: str) -> str:
        """A first Python test goes where pytest will find the code with no settings."""
        files = self.snapshot.files()
        usual = file_of_tests(path, files)
        is_first = not any(is_test_file(file) and file.endswith(".py") for file in files)
        if path.endswith(".py") and is_first and (top := self.module(path).top) != "src":
            return posixpath.join(top, posixpath.basename(usual))
        return usual

    @contextlib.contextmanager
    def judge_with(
        self, tests: Change, run_id: str, framework: Framework | None = None
    ) -> Iterator[Judge]:
        """A judge of the workspace with `tests` in it, whose evidence is kept under `run_id`."""
        texts = {file.path: file.after or "" for file in tests}
        snapshot = Snapshot(self.snapshot.root, self.snapshot.buffers | texts)
        sandbox = Sandbox(snapshot, self.sandbox.settings, self.sandbox.kind)
        with contextlib.closing(sandbox):
            yield Judge(
                self._runner(sandbox, run_id, framework), self.commands, self.trial.engine.emit
            )

    def _runner(self, sandbox: Sandbox, run_id: str, framework: Framework | None = None) -> Runner:
        keep = partial(self.trial.history.store.keep, run_id)
        is_typed = any(path.endswith(".ts") for path in self.snapshot.files())
        is_bare = (framework or self.framework).runner == "node"
        return Runner(sandbox, keep, strips_types=is_typed and is_bare)


def _framework(snapshot: Snapshot, suite: str | None, near: str) -> Framework:
    return (python_framework if near.endswith(".py") else script_framework)(snapshot, suite)
