"""`orbit hunt`, and the reports of any run."""

import asyncio
import contextlib
import os
from argparse import Namespace
from pathlib import Path

from orbit_lsp.cli.proposals import check_commit, conclude, report, watch
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Result
from orbit_lsp.core.findings import Finding, Phase
from orbit_lsp.reports.folder import Folder
from orbit_lsp.runs.git_consent import require_trust_to_push
from orbit_lsp.runs.hunting.dismissing import dismiss
from orbit_lsp.runs.hunting.pull_requests import hunt_of
from orbit_lsp.runs.hunting.watching import Saves
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.workspace.remote import Remote


async def hunt(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.dismiss is not None:
        dismiss(orbit.root, arguments.dismiss)
        said = f"Dismissed {arguments.dismiss}. No later hunt reports it."
        terminal.result({"dismissed": arguments.dismiss}, said)
        return 0
    check_set_up(orbit, arguments)

    async def once(paths: list[str], again: bool = False) -> int:
        run = orbit.hunt(paths, again=again, check=arguments.check, budget=arguments.budget)
        return await finish_hunt(orbit, run, arguments, terminal)

    if not arguments.watch:
        return await once(arguments.paths, arguments.again)
    terminal.interactive = False  # A question about one proposal would hold up the next hunt.
    with contextlib.closing(Saves(orbit.root, arguments.paths)) as saves:
        if (status := await once(arguments.paths, arguments.again)) == 2:
            return status
        while status != 130:
            terminal.note("Watching for changes. Ctrl-C stops.")
            try:
                status = await once(await saves.next())
            except asyncio.CancelledError:
                status = 130
    return status


async def finish_hunt(orbit: Orbit, run: Run, arguments: Namespace, terminal: Terminal) -> int:
    """Whatever goes wrong with its reports or pull requests, the user gets the hunt's result."""
    result, fault, stopped = await watch(run, terminal), "", 0
    try:
        if result.status != "cancelled" and not result.bad_input:
            await _deliver(orbit, result, arguments, terminal)
    except OrbitError as error:
        fault, stopped = str(error), 2 if isinstance(error, UsageError) else 1
    except asyncio.CancelledError:
        terminal.note(f"`orbit runs report {run.id}` writes the reports.")
        return report(result.model_copy(update={"status": "cancelled"}), terminal)
    result = _with_note(orbit, run.id, fault)
    if not terminal.as_json:  # Before the question whether to apply them.
        for line in (*map(_finding, result.findings), *_places(result)):
            terminal.note(line)
    status = await conclude(orbit, result, arguments, terminal)
    if result.diff and result.answer and not terminal.as_json:
        terminal.note(result.answer)
    if fault:
        terminal.note(f"orbit: {fault}")
    if result.phases and not (terminal.as_json or result.bad_input):
        terminal.note(_table(result.phases))
    return status or stopped


async def report_run(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    check_set_up(orbit, arguments)
    run_id = hunt_of(orbit.history, arguments.id).result.id if arguments.pr else arguments.id
    result, fault = await orbit.report(run_id, arguments.out, terminal.show), ""
    try:
        if arguments.pr:
            result = await orbit.open_pull_requests(result, terminal.show)
    except OrbitError as error:  # The reports are written, and other pull requests may be open.
        result = _with_note(orbit, result.id, fault := str(error))
    terminal.result(result.model_dump(), "\n".join([*result.reports, *result.pull_requests]))
    if fault:
        terminal.note(f"orbit: {fault}")
    return 1 if fault else 0


def check_set_up(orbit: Orbit, arguments: Namespace) -> None:
    """Before the hunt, which may take an hour."""
    if arguments.out:
        Folder(Path(arguments.out))
    if arguments.pr:
        Remote(orbit.root)
        require_trust_to_push(orbit.root, orbit.settings())
    check_commit(orbit, arguments)


async def _deliver(orbit: Orbit, result: Result, arguments: Namespace, terminal: Terminal) -> None:
    if result.findings or arguments.out:
        await orbit.report(result, arguments.out, terminal.show)
    if result.findings and arguments.pr:
        await orbit.open_pull_requests(result, terminal.show)


def _with_note(orbit: Orbit, run_id: str, fault: str) -> Result:
    """A fault in its delivery is not the run's error, but `--json` must show it."""
    notes = [fault] * bool(fault)
    return orbit.history.store.amend(run_id, lambda run: run.result.notes.extend(notes)).result


def _finding(found: Finding) -> str:
    state, held = ("fixed", "patch") if found.fixed else ("no fix was found", "test")
    state += ", though perhaps only for the tests" * found.is_doubtful
    title = " ".join(found.title.split())
    return (
        f"{found.path}:{found.line}: {found.severity}: {title}\n"
        f"  Finding {found.id}, {state}. `orbit runs show {found.run}` has its {held}."
    )


def _places(result: Result) -> list[str]:
    lines = [f"Pull request: {address}" for address in result.pull_requests]
    if result.reports:
        lines.append(f"Reports: {os.path.commonpath(result.reports)}")
    return lines


def _table(phases: list[Phase]) -> str:
    tokens, seconds = sum(p.tokens for p in phases), sum(p.seconds for p in phases)
    rows = [
        ("Phase", "In", "Out", "Tokens", "Seconds"),
        *((p.name, p.taken, p.kept, f"{p.tokens:,}", f"{p.seconds:.1f}") for p in phases),
        ("Total", "", "", f"{tokens:,}", f"{seconds:.1f}"),
    ]
    width = max(len(row[0]) for row in rows)
    return "\n" + "\n".join(
        name.ljust(width) + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows
    )
