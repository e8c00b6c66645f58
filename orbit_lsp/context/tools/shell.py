"""Lets a model run a command, behind walls that no setting opens."""

import asyncio

from orbit_lsp.checks.runner import Runner
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.checks.sandbox.walls import find_kind
from orbit_lsp.context.tools.lookups import Words
from orbit_lsp.context.tools.tool import Finding, Tool
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.settings import SandboxSettings
from orbit_lsp.workspace.snapshot import Snapshot

_SECONDS = 30
_CLOSED = {"read": [], "write": [], "env": [], "ports": [], "network": False}


def shell_tool(snapshot: Snapshot, settings: SandboxSettings) -> Tool:
    async def run(command: str) -> Finding:
        if (kind := await asyncio.to_thread(find_kind, snapshot.root)) == "none":
            raise OrbitError("No sandbox works here. `orbit doctor` says how to get one.")
        sandbox = Sandbox(snapshot, settings.model_copy(update=_CLOSED), kind, bare=True)
        try:
            runner = Runner(sandbox, lambda *_: "")
            done = await runner.run(command, (), "tool", timeout=min(_SECONDS, settings.timeout))
        finally:
            await asyncio.to_thread(sandbox.close)
        return Finding(f"{done.output.rstrip()}\n({done.limit or f'exit status {done.status}'})")

    return Tool("shell", "runs a command in a copy of the project", run, {"command": Words})
