"""Runs a command in the sandbox, reads its report, and keeps its output as evidence."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from itertools import count
from pathlib import Path
from typing import Any

from orbit_lsp.checks.discovery import stops_at_failure
from orbit_lsp.checks.reports import Report, read_findings, read_probe, read_tests
from orbit_lsp.checks.sandbox.access import environment
from orbit_lsp.checks.sandbox.process import MAX_OUTPUT, Exit
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.core import sockets
from orbit_lsp.core.change import Change
from orbit_lsp.core.events import Check
from orbit_lsp.workspace.masking import Mask, values_in

Keep = Callable[[str, str, str], str]
"""Stores the step, the command and the output, and returns the output's hash."""
Talk = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_PROBES = (
    "orbit_probe.py",
    "orbit_tracer.py",
    "orbit_calls.py",
    "orbit_types.py",
    "orbit_types.mjs",
)
_LISTS_OF_TESTS = ("failures", "old_failures")
_KEPT = 40_000
_MOST_NAMED = 50
_MOST_MESSAGES = 1_000_000
_SOCKETS = count()


@dataclass(frozen=True)
class Outcome:
    status: int | None
    seconds: float
    limit: str
    report: Report | None
    output: str
    """Its end, with secrets concealed."""
    evidence: str

    @property
    def failures(self) -> dict[str, str]:
        return self.report.failures if self.report else {}

    @property
    def is_green(self) -> bool:
        return self.status == 0 and not self.failures

    @property
    def cannot_finish(self) -> bool:
        return self.status is None or self.cannot_start

    @property
    def cannot_start(self) -> bool:
        """By the shell's word, or by Python's."""
        is_missing = re.fullmatch(r"\S+: No module named \w+\s*", self.output)
        return self.status in (126, 127) or bool(is_missing)


class Runner:
    def __init__(self, sandbox: Sandbox, keep: Keep, *, strips_types: bool = False) -> None:
        """With `strips_types`, Node runs TypeScript even if it is too old to."""
        self.sandbox = sandbox
        self._strips_types = strips_types
        self._keep = keep
        self._slots = asyncio.Semaphore(sandbox.width)

    async def run(
        self,
        command: str,
        change: Change,
        step: str,
        *,
        only: Collection[str] = (),
        timeout: float | None = None,
        lints: bool = False,
    ) -> Outcome:
        """`only` names tests or, for pytest, files. A runner that cannot choose runs them all."""
        command = _narrowed(command, only)
        done, messages = await self.listen(
            command, change, {"only": list(only), "serve": False}, timeout
        )

        def read() -> Outcome:
            raw = done.output
            report = read_findings(raw) if lints else read_probe(messages) or read_tests(raw)
            self.mask.follow(
                " ".join([command, *(report.failures if report else ()), raw[-_KEPT:]])
            )
            output = self.mask(raw)
            if report:
                if report.failures and stops_at_failure(self.sandbox.snapshot, command):
                    report.whole = False
                report.failures = {name: self.mask(text) for name, text in report.failures.items()}
            evidence = self._keep(step, command, output)
            return Outcome(done.status, done.seconds, done.limit, report, output[-_KEPT:], evidence)

        return await asyncio.to_thread(read)

    def keep_output(self, step: str, command: str, output: str) -> None:
        self.mask.follow(f"{command} {output[-_KEPT:]}")
        self._keep(step, command, self.mask(output))

    async def listen(
        self,
        command: str,
        change: Change,
        orders: dict[str, Any],
        timeout: float | None,
        *,
        traced: bool = False,
    ) -> tuple[Exit, list[Any]]:
        """Run a command, and gather what the probes in it say."""
        messages: list[Any] = []

        async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.write(json.dumps(orders).encode() + b"\n")
            while (line := await reader.readline()) and len(messages) < _MOST_MESSAGES:
                messages.append(json.loads(line))

        async with self._slots:
            return await self.probed(command, change, talk, timeout, traced=traced), messages

    async def probed(
        self,
        command: str,
        change: Change,
        talk: Talk,
        timeout: float | None,
        *,
        traced: bool = False,
    ) -> Exit:
        """The probe is put on Python's path, where pytest finds it however it is started."""
        path = os.pathsep.join(map(str, self._probe[: 1 + traced]))
        command = re.sub(
            r"\bPYTHONPATH=", lambda m: f"{m[0]}{shlex.quote(path)}{os.pathsep}", command
        )
        async with self._listening(talk) as address:
            env = {
                "PYTHONPATH": os.pathsep.join(filter(None, [path, os.getenv("PYTHONPATH")])),
                "ORBIT_PROBE": str(address),
            }
            if self._strips_types:
                hook = (self._probe[0] / "orbit_types.mjs").as_uri()
                env["NODE_OPTIONS"] = f"--import={hook}"
                command = f"export ORBIT_PYTHON={shlex.quote(sys.executable)}; {command}"
            return await self.sandbox.run(
                command, change, timeout or self.sandbox.settings.timeout, env
            )

    @contextlib.asynccontextmanager
    async def _listening(self, talk: Talk) -> AsyncIterator[Path]:
        talks: list[asyncio.Task[None]] = []

        async def guarded(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(ValueError, OSError):
                await talk(reader, writer)

        async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            talks.append(asyncio.create_task(guarded(reader, writer)))

        address = self.sandbox.shared / f"{next(_SOCKETS)}.sock"
        server = await sockets.listen(address, connected, MAX_OUTPUT)
        try:
            yield address
            if talks:
                await asyncio.wait(talks, timeout=1)
        finally:
            server.close()
            address.unlink(missing_ok=True)
            for task in talks:
                task.cancel()

    @cached_property
    def _probe(self) -> list[Path]:
        """The folder of the pytest plugin, and the one that has any Python trace itself."""
        plugin, tracing = self.sandbox.shared / "plugin", self.sandbox.shared / "tracing"
        if plugin.exists():  # Another runner of this sandbox laid them out.
            return [plugin, tracing]
        (about := plugin / "orbit_probe-0.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text("Name: orbit-probe\nVersion: 0\n")
        (about / "entry_points.txt").write_text("[pytest11]\norbit_probe = orbit_probe\n")
        tracing.mkdir()
        for file in (*(plugin / name for name in _PROBES), tracing / "sitecustomize.py"):
            file.write_bytes((resources.files("orbit_lsp.checks.probe") / file.name).read_bytes())
        return [plugin, tracing]

    @cached_property
    def mask(self) -> Mask:
        """It starts with the values that a check was allowed to read, and so might print."""
        sandbox, env = self.sandbox, environment(self.sandbox.settings)
        values = [env.get(name, "") for name in sandbox.settings.env]
        for path in sandbox.survey.secrets:
            values += values_in(sandbox.snapshot.root / path)
        return Mask(sandbox.snapshot, values)

    def masked(self, check: Check) -> Check:
        """For a final verdict. A test's name may hold a secret, but was needed to run it again."""
        told = {"summary": self.mask(check.summary), "card": self.mask(check.card)}
        names = {key: list(map(self.mask, getattr(check, key))) for key in _LISTS_OF_TESTS}
        return check.model_copy(update=told | names)


def _narrowed(command: str, only: Collection[str]) -> str:
    if not only or len(only) > _MOST_NAMED or re.search(r"[;&|<>#\n]", command):
        return command
    names = sorted({re.split(r"[ /]", name)[0] for name in only})
    if re.search(r"-m unittest\b", command):
        return f"{command} {shlex.join(part for name in names for part in ('-k', name))}"
    if re.search(r"\bgo test\b", command):
        return f"{command} -run {shlex.quote('^(' + '|'.join(names) + ')$')}"
    if re.search(r"\bcargo test\b(?!.* -- )", command) and not any(" " in name for name in only):
        return f"{command} -- {shlex.join(names)}"
    return command
