"""Plans on the command line: reading one from a file, and letting the user edit one."""

import asyncio
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from orbit_lsp.cli.keyboard import read_past
from orbit_lsp.cli.terminal import YES, Terminal
from orbit_lsp.core import system
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.graph import draw
from orbit_lsp.core.plan import MAX_PLAN, Plan
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.workspace.text import decode_document, encode


def planning(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> dict[str, Any]:
    """The arguments of `Orbit.refactor` that give it a plan, or have the user look at its own."""
    if arguments.plan == "-":
        Plan.from_toml(text := read_past(sys.stdin.buffer, MAX_PLAN))  # Before a run stores it.
        return {"plan": text}
    if arguments.plan:
        # --no-check is no excuse, as the run could be resumed with a check.
        is_run = not (getattr(arguments, "plan_only", False) or getattr(arguments, "graph", False))
        return {"plan": _read(orbit.root, Path(arguments.plan), is_run)}
    asks = terminal.interactive and not (arguments.apply or arguments.commit)
    return {"review": partial(_review, terminal)} if asks else {}


def _read(root: Path, file: Path, is_run: bool) -> str:
    """A plan that a repository carries is trusted no further than its settings are."""
    with file.open("rb") as stream:
        text = read_past(stream, MAX_PLAN)
    is_carried = any(path.is_relative_to(root) for path in (file.resolve(), file.absolute()))
    names_commands = any(task.check for task in Plan.from_toml(text).tasks)
    if is_run and is_carried and names_commands and not is_trusted(root):
        raise UsageError(
            f"{file} names commands, and lies in a workspace that is not trusted. "
            "Run `orbit trust`, or give the plan on standard input with `--plan -`."
        )
    return text


async def _review(terminal: Terminal, plan: str) -> str | None:
    while True:
        try:
            terminal.note(draw(Plan.from_toml(plan).reports(), width=200))
        except UsageError as error:
            terminal.note(str(error))
        answer = await terminal.ask("Follow this plan? [Y, n, or e to edit it]")
        if answer is None or answer.lower() not in ("e", "edit"):
            return plan if answer is not None and answer.lower() in ("", *YES) else None
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "plan.toml")
            file.write_bytes(encode(plan))
            usual = "notepad" if system.IS_WINDOWS else "vi"
            editor = system.split_command(os.getenv("VISUAL") or os.getenv("EDITOR") or usual)
            try:
                await asyncio.to_thread(subprocess.call, [*editor, str(file)])
            except OSError as error:
                terminal.note(f"Cannot start {editor[0]}: {error.strerror}. Set EDITOR.")
            plan = decode_document(file.read_bytes())
