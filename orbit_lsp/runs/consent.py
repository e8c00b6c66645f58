"""Which of the project's commands a run may start, and behind which walls."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from orbit_lsp.checks.discovery import Commands, find_commands
from orbit_lsp.core.settings import Settings
from orbit_lsp.core.trust import is_distrusted, is_trusted, set_trusted
from orbit_lsp.runs.admitting import CheckOption
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace.listing import holds_home

if TYPE_CHECKING:
    from orbit_lsp.checks.sandbox.sandbox import Sandbox


class NotAllowed(Exception):
    """Nothing may run. The text says why, and what would change that."""


async def obtain_sandbox(
    engine: Engine,
    option: CheckOption,
    near: str,
    read_settings: Callable[[], Settings],
    recipe: Callable[[], str | None],
    own: str = "",
) -> tuple["Sandbox", Commands, str]:
    """`own` is a command that the user's plan names. For its sake the sandbox opens even if none
    of the project's may run, and the text then says why not.
    """
    root, refusal = engine.snapshot.root, ""
    if engine.settings.restricted:
        raise NotAllowed("no check runs in restricted mode")
    if option is False or (engine.settings.check is False and not (isinstance(option, str) or own)):
        raise NotAllowed("checks are turned off")
    if holds_home(root):
        raise NotAllowed("the workspace holds your home folder. Open the project's own folder")
    try:
        commands = await _allowed(engine, option, near, read_settings, recipe)
    except NotAllowed as reason:
        if not own:
            raise
        commands, refusal = Commands(), str(reason)
    from orbit_lsp.checks.sandbox.sandbox import Sandbox
    from orbit_lsp.checks.sandbox.walls import find_kind

    kind = await asyncio.to_thread(find_kind, root)
    if kind == "none" and engine.settings.sandbox.required:
        question = (
            f"Orbit: no sandbox works here. Run `{own or commands.checks[0]}` on a copy of the "
            "project, with the model's code and all your rights?"
        )
        if not engine.choose or await engine.choose(question, ["Do not run it", "Run it"]) != 1:
            raise NotAllowed("no sandbox works here. `orbit doctor` says how to get one")
    return Sandbox(engine.snapshot, engine.settings.sandbox, kind), commands, refusal


async def _allowed(
    engine: Engine,
    option: CheckOption,
    near: str,
    read_settings: Callable[[], Settings],
    recipe: Callable[[], str | None],
) -> Commands:
    root = engine.snapshot.root
    if isinstance(option, str):
        found = await _found(engine, near) if is_trusted(root) else Commands()
        return Commands(option, (), found.formatters)
    if engine.settings.check is False:
        raise NotAllowed("checks are turned off")
    commands = await _found(engine, near)
    commands = replace(commands, tests=commands.tests or recipe())
    if not commands.checks:
        raise NotAllowed("no test command was found. Name one with --check or the check setting")
    if is_trusted(root):
        return commands
    await _ask_for_trust(engine, commands)
    engine.reconfigure(read_settings())
    return await _allowed(engine, option, near, read_settings, recipe)


async def _found(engine: Engine, near: str) -> Commands:
    return await asyncio.to_thread(find_commands, engine.snapshot, engine.settings, near)


async def _ask_for_trust(engine: Engine, commands: Commands) -> None:
    root = engine.snapshot.root
    if engine.choose and not is_distrusted(root):
        question = (
            f"Orbit can test its changes in a sandbox, with `{commands.checks[0]}` unless the "
            f"project names another command. Do you trust the authors of {root}? Its settings "
            "could then name commands and servers."
        )
        if (answer := await engine.choose(question, ["Trust it", "Do not trust it"])) is not None:
            set_trusted(root, answer == 0)
    if not is_trusted(root):
        raise NotAllowed(f"`{commands.checks[0]}` runs once you trust the workspace: `orbit trust`")
