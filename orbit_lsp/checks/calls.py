"""Calls a project's functions in the sandbox, and tells what each call did."""

import json
import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from pydantic import BaseModel, ValidationError

from orbit_lsp.checks.frameworks import Framework, Module
from orbit_lsp.checks.runner import Runner
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.workspace.text import words

_RESTARTS = 4


@dataclass(frozen=True)
class Call:
    module: Module
    code: str
    setup: tuple[str, ...] = ()
    outcome: str = "runs"
    expected: str = ""
    seconds: float = 0.2
    """Of processor time, after which it counts as hung."""


class Observation(BaseModel):
    value: Any = None
    """As JSON. Anything but a scalar or a list is `{kind: parts}`."""
    text: str = ""
    """The value as the language prints it, or the error's message."""
    expected: Any = None
    is_equal: bool = False
    error: str = ""
    is_deliberate: bool = False
    """The code says `raise` or `throw` there."""
    is_own: bool = False
    """It was raised in the project, and not in a library."""
    frames: list[tuple[str, int, str]] = []
    """In the project and innermost last, each with its line from 1 and its function."""
    is_hung: bool = False
    is_unsteady: bool = False
    """It read the clock, chance or the machine, or gave something else a second time."""
    prints: bool = False
    is_awaited: bool = False
    needs: dict[str, str] = {}
    """The names to import, each with its module. None is given for a module itself."""


class Caller:
    def __init__(self, runner: Runner, framework: Framework, test: str) -> None:
        """`test` is a path at which the framework would take a file of tests."""
        self._runner, self._framework, self._test = runner, framework, test
        self.unloadable: dict[str, str] = {}
        """Why, for each file that could not be imported."""

    async def observe(
        self, calls: Sequence[Call], change: Change = (), timeout: float | None = None
    ) -> list[Observation | None]:
        """None for a call that could not be made. One that ends the process counts as hung."""
        found: list[Observation | None] = []
        for _ in range(_RESTARTS):
            if not (rest := calls[len(found) :]):
                break
            command, files = self._command(rest)
            orders = {"calls": [vars(c) | {"module": self._about(c.module)} for c in rest]}
            done, messages = await self._runner.listen(command, change + files, orders, timeout)
            if not messages:
                said = done.limit or "".join(done.output.strip().splitlines()[-1:])
                self.unloadable |= {call.module.path: said for call in rest}
                self._runner.keep_output("calls", command, done.output)
                break
            for message in messages:
                self._take(message, found, calls)
            if messages[-1] in ("calling", "loading"):
                is_hung = messages[-1] == "calling" and "ran over" not in done.limit
                found.append(
                    Observation(is_hung=True, needs=_own(calls, found)) if is_hung else None
                )
        return (found + [None] * len(calls))[: len(calls)]

    def _take(self, message: Any, found: list[Observation | None], calls: Sequence[Call]) -> None:
        """The project's code could write anything to the probe's socket."""
        if isinstance(message, str) or len(found) >= len(calls):
            return
        try:
            found.append(Observation(**message["seen"]))
        except (TypeError, KeyError, ValidationError):
            if isinstance(message, dict) and "unloadable" in message:
                self.unloadable[calls[len(found)].module.path] = str(message["unloadable"])
            found.append(None)

    def _about(self, module: Module) -> dict[str, str]:
        return vars(module) | ({"top": module.top} if module.name else {})

    def _command(self, calls: Sequence[Call]) -> tuple[str, Change]:
        """JavaScript is called from a test, since only the framework knows how to load it."""
        framework = self._framework
        if framework.python:
            return f"{framework.python} -c {shlex.quote('import orbit_calls as c; c.serve()')}", ()
        modules = list(dict.fromkeys(call.module for call in calls))
        is_modern = framework.imports(modules[0])
        test = posixpath.splitext(self._test)[0] + posixpath.splitext(modules[0].path)[1]
        load = "import * as {} from {};" if is_modern else "const {} = require({});"
        names = ("fs", "net", "util", "vm", "module")
        lines = ["// @ts-nocheck", *(load.format(f"_{n}", f'"node:{n}"') for n in names)]
        loaders = (
            f"{json.dumps(module.path)}: () => {'import' if is_modern else 'require'}"
            f"({json.dumps(framework.specifier(module, test))})"
            for module in modules
        )
        lines.append(f"const LOADERS = {{ {', '.join(loaders)} }};")
        lines.append(
            (resources.files("orbit_lsp.checks.probe") / "orbit_calls.js").read_text("utf-8")
        )
        lines += ['import { test } from "vitest";'] * (framework.name == "vitest")
        start = {"node": "serve().then(() => process.exit());"}
        start["mocha"] = 'it("calls", serve).timeout(0);'
        lines.append(start.get(framework.name, 'test("calls", serve, 3600000);'))
        return framework.command(modules[0], test), (FileChange(test, None, "\n".join(lines)),)


def _own(calls: Sequence[Call], found: list[Observation | None]) -> dict[str, str]:
    """What a call that never answered needs: the function that it starts with."""
    call = calls[len(found)]
    return dict.fromkeys(words(call.code.partition("(")[0]), call.module.name or "named")
