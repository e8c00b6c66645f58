"""Runs one command, and turns how it went into an exit status."""

import asyncio
import importlib
import io
import os
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path

from orbit_lsp.cli import proposals
from orbit_lsp.cli.arguments import orbit_options
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Result
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.workspace.logs import start_logging

Command = Callable[[Orbit, Namespace, Terminal], Awaitable[int]]

_SILENT_SECONDS = 0.7
# A command is the function of its name in one of these modules, which is imported only then.
_MODULES = {
    "proposals": ("explain", "edit", "document", "tests", "fix", "refine", "refactor"),
    "chat": ("ask",),
    "hunting": ("hunt",),
    "memory": ("memory",),
    "runs": ("runs",),
    "inspection": ("search", "index", "status"),
    "benchmark": ("bench",),
    "setup": ("model", "tune", "doctor", "trust", "stop"),
    "connections": ("mcp", "keys"),
}


def run(arguments: Namespace, front: Command | None = None) -> int:
    """`front` is another front, which runs in place of a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe would get the code page.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    start_logging()
    terminal = Terminal(arguments.json)
    try:
        return asyncio.run(
            _run(front or _command(arguments.command), arguments, terminal, not front)
        )
    except KeyboardInterrupt:
        return proposals.report(Result(id="", status="cancelled"), terminal)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OrbitError, OSError) as error:
        bad_input = isinstance(error, UsageError | OSError)
        failure = Result(id="", status="failed", error=str(error), bad_input=bad_input)
        return proposals.report(failure, terminal)


def _command(name: str) -> Command:
    module = next(module for module, names in _MODULES.items() if name in names)
    command: Command = getattr(importlib.import_module(f"orbit_lsp.cli.{module}"), name)
    return command


async def _run(command: Command, arguments: Namespace, terminal: Terminal, asks: bool) -> int:
    root = Path(arguments.root) if arguments.root else _project_around(Path.cwd())
    if not arguments.root and getattr(arguments, "target", None):
        arguments.target = os.path.join(*Path.cwd().relative_to(root).parts, arguments.target)  # noqa: PTH118
    if not arguments.root and getattr(arguments, "paths", None):
        arguments.paths = [str(Path.cwd().relative_to(root) / path) for path in arguments.paths]
    choose = terminal.choose if asks and terminal.interactive else None
    if asks:
        asyncio.get_running_loop().call_later(_SILENT_SECONDS, terminal.break_silence)
    async with Orbit(root, choose=choose, **orbit_options(arguments)) as orbit:
        return await command(orbit, arguments, terminal)


def _project_around(folder: Path) -> Path:
    """The top of the repository, unless that is the home folder; otherwise `folder` itself."""
    for candidate in (folder, *folder.parents):
        if candidate == Path.home():
            break
        if (candidate / ".git").exists() or (candidate / "orbit.toml").exists():
            return candidate
    return folder
