"""Runs one command, and turns how it went into an exit status."""

import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path

from orbit_lsp.cli import chat, inspection, memory, proposals, setup
from orbit_lsp.cli.arguments import orbit_options
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Result
from orbit_lsp.runs.orbit import Orbit

_COMMANDS: dict[str, Callable[[Orbit, Namespace, Terminal], Awaitable[int]]] = {
    "explain": proposals.explain,
    "ask": chat.ask,
    "memory": memory.memory,
    "edit": proposals.edit,
    "document": proposals.document,
    "tests": proposals.tests,
    "fix": proposals.fix,
    "refine": proposals.refine,
    "refactor": proposals.refactor,
    "search": inspection.search,
    "index": inspection.index,
    "runs": inspection.runs,
    "status": inspection.status,
    "bench": inspection.bench,
    "model": setup.model,
    "doctor": setup.doctor,
    "trust": setup.trust,
    "stop": setup.stop,
}


def run(arguments: Namespace) -> int:
    terminal = Terminal(arguments.json)
    try:
        return asyncio.run(_run(arguments, terminal))
    except KeyboardInterrupt:
        return proposals.report(Result(id="", status="cancelled"), terminal)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OrbitError, OSError) as error:
        bad_input = isinstance(error, UsageError | OSError)
        failure = Result(id="", status="failed", error=str(error), bad_input=bad_input)
        return proposals.report(failure, terminal)


async def _run(arguments: Namespace, terminal: Terminal) -> int:
    root = Path(arguments.root) if arguments.root else _project_around(Path.cwd())
    if not arguments.root and getattr(arguments, "target", None):
        arguments.target = os.path.join(Path.cwd().relative_to(root), arguments.target)  # noqa: PTH118
    choose = terminal.choose if terminal.interactive else None
    async with Orbit(root, choose=choose, **orbit_options(arguments)) as orbit:
        return await _COMMANDS[arguments.command](orbit, arguments, terminal)


def _project_around(folder: Path) -> Path:
    """The top of the repository, unless that is the home folder; otherwise `folder` itself."""
    for candidate in (folder, *folder.parents):
        if candidate == Path.home():
            break
        if (candidate / ".git").exists() or (candidate / "orbit.toml").exists():
            return candidate
    return folder
