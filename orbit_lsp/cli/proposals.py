"""The commands that ask a model for something."""

import asyncio
import os
import shlex
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Metrics, Proposed, Result
from orbit_lsp.core.plan import Plan, listing
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.workspace import git
from orbit_lsp.workspace.text import decode, encode

_YES = ("y", "yes")


async def explain(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return report(
        await watch(orbit.explain(arguments.target, arguments.question), terminal), terminal
    )


async def edit(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await _propose(
        orbit, arguments, terminal, partial(orbit.edit, arguments.target, arguments.instruction)
    )


async def document(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await _propose(
        orbit, arguments, terminal, partial(orbit.document, arguments.target, arguments.wish)
    )


async def tests(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await _propose(
        orbit, arguments, terminal, partial(orbit.tests, arguments.target, arguments.wish)
    )


async def fix(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await _propose(
        orbit, arguments, terminal, partial(orbit.fix, arguments.target, arguments.problem)
    )


async def refine(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await _propose(
        orbit, arguments, terminal, partial(orbit.refine, arguments.instruction, arguments.run)
    )


async def refactor(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    plan = None
    if arguments.plan:
        source = (
            sys.stdin.buffer.read() if arguments.plan == "-" else Path(arguments.plan).read_bytes()
        )
        plan = decode(source)
    asks = terminal.interactive and not (arguments.plan or arguments.apply or arguments.commit)
    review = partial(_review, terminal) if asks else None
    start = partial(
        orbit.refactor, arguments.goal, plan=plan, plan_only=arguments.plan_only, review=review
    )
    return await _propose(orbit, arguments, terminal, start)


def report(result: Result, terminal: Terminal, *, shows_failed: bool = False) -> int:
    """Print a result, and return its exit status. A pipe never gets a diff that failed unasked."""
    if terminal.as_json:
        terminal.result(result.model_dump(), "")
    elif terminal.streamed:
        print()
    elif not result.diff:
        terminal.result({}, result.answer or "")
    elif shows_failed or (result.status == "completed" or sys.stdout.isatty()):
        terminal.diff(result.diff)
    if result.sites and not terminal.as_json and result.answer != (result.plan or ""):
        counts = Counter(site.state for site in result.sites)
        total = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
        terminal.note("\n".join([*listing(result.sites), f"Sites: {total}."]))
    if result.check and not terminal.as_json:
        terminal.note(result.check.card if result.error else result.check.summary)
    if result.error:
        terminal.note(f"orbit: {result.error}")
        return 2 if result.bad_input else 1
    if result.status == "cancelled":
        terminal.note("Cancelled.")
        return 130
    return 0


def timings(metrics: Metrics) -> str:
    return (
        f"{metrics.seconds:.1f} s; {metrics.cached_tokens} of {metrics.prompt_tokens} prompt "
        f"tokens cached; {metrics.generated_tokens} generated, {metrics.accepted} from drafts"
    )


async def _propose(
    orbit: Orbit, arguments: Namespace, terminal: Terminal, start: partial[Run]
) -> int:
    if arguments.commit:
        git.require_repository(orbit.root)
    run = start(check=arguments.check, budget=arguments.budget)
    wanted = arguments.apply or arguments.commit
    if terminal.interactive and not wanted:
        return await _offer(orbit, run, arguments, terminal)
    result = await watch(run, terminal)
    if result.status == "completed" and wanted:
        try:
            result = await orbit.apply(result, commit=arguments.commit)
        except OrbitError as error:
            result = orbit.history.find(result.id).result
            result.status, result.error = "failed", str(error)
    status = report(result, terminal)
    if result.diff and not terminal.as_json:
        terminal.note(_next_step(result))
    return status


async def _offer(orbit: Orbit, run: Run, arguments: Namespace, terminal: Terminal) -> int:
    result = await watch(run, terminal, orbit)
    while True:
        status = report(result, terminal)
        if not result.diff:
            return status
        terminal.note(timings(result.metrics))
        refinable = orbit.history.find(result.id).region is not None
        choices = "y, n, or say what else to change" if refinable else "y/n"
        question = f"Apply{' anyway' * (result.verdict == 'failed')}? [{choices}]"
        answer = "n" if result.applied or status == 130 else await terminal.ask(question) or "n"
        if answer.lower() in _YES:
            result = await orbit.apply(result, force=True)
        elif refinable and answer.lower() not in ("n", "no", "q"):
            run = orbit.refine(answer, result, check=arguments.check, budget=arguments.budget)
            refined = await watch(run, terminal, orbit)
            if refined.diff:
                result = refined
            elif report(refined, terminal) == 130:
                return 130
            continue
        elif not result.applied and status != 130:
            orbit.history.mark_rejected(orbit.history.find(result.id))
        terminal.note(_next_step(result))
        return status


def _next_step(result: Result) -> str:
    if result.applied:
        return f"Applied, {result.verdict}. `orbit runs undo {result.id}` takes it back."
    if result.verdict == "failed":
        return (
            f"Not applied. See `orbit runs show {result.id}` and `orbit runs evidence {result.id}`."
        )
    return f"Not applied, {result.verdict}. `orbit runs apply {result.id}` applies it."


async def watch(run: Run, terminal: Terminal, orbit: Orbit | None = None) -> Result:
    """Given `orbit`, a diff that is still being checked is shown, and can be applied at once."""

    async def offer_early(orbit: Orbit, result: Result) -> None:
        terminal.diff(result.diff or "")
        answer = await terminal.ask(
            "Still being checked. Wait for the verdict, or y to apply it now:"
        )
        if (answer or "").lower() in _YES:
            try:
                await orbit.apply(result)
                terminal.note("Applied. The verdict follows; Ctrl-C skips it.")
            except OrbitError as error:
                terminal.note(str(error))

    offers: list[asyncio.Task[None]] = []
    try:
        async for event in run:
            if isinstance(event, Proposed) and orbit:
                await _cancel(offers)
                if (check := event.result.check) and check.verdict == "failed":
                    terminal.note(check.summary)
                elif not check:
                    offers.append(asyncio.create_task(offer_early(orbit, event.result)))
            elif all(offer.done() for offer in offers):
                terminal.show(event)
    except asyncio.CancelledError:  # Ctrl-C: the run still ends with a stored result.
        run.cancel()
    await _cancel(offers)
    return await run


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _review(terminal: Terminal, plan: str) -> str | None:
    while True:
        try:
            tasks = Plan.from_toml(plan).tasks
            terminal.note("\n".join(map(str, tasks)))
        except UsageError as error:
            terminal.note(str(error))
        answer = await terminal.ask("Follow this plan? [Y, n, or e to edit it]")
        if answer is None or answer.lower() not in ("e", "edit"):
            return plan if answer is not None and answer.lower() in ("", *_YES) else None
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "plan.toml")
            file.write_bytes(encode(plan))
            editor = shlex.split(os.getenv("VISUAL") or os.getenv("EDITOR") or "vi")
            try:
                await asyncio.to_thread(subprocess.call, [*editor, str(file)])
            except OSError as error:
                terminal.note(f"Cannot start {editor[0]}: {error.strerror}. Set EDITOR.")
            plan = decode(file.read_bytes())
