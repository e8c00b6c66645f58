"""The commands that ask a model for something."""

import asyncio
import sys
from argparse import Namespace
from collections import Counter
from functools import partial

from orbit_lsp.cli.plans import planning
from orbit_lsp.cli.terminal import YES, Terminal
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Proposed, Result
from orbit_lsp.core.graph import draw
from orbit_lsp.core.plan import listing
from orbit_lsp.reports.timings import timings
from orbit_lsp.runs.git_consent import require_trust_to_commit
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.workspace import committing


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
    plan_only = arguments.plan_only or arguments.graph
    start = partial(
        orbit.refactor, arguments.goal, plan_only=plan_only, **planning(orbit, arguments, terminal)
    )
    if arguments.graph:
        result = await watch(start(), terminal)
        result.answer = draw(result.tasks) if result.tasks and not result.error else result.answer
        return report(result, terminal)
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
    is_only_planned = result.plan and result.answer and result.tasks and not result.summary
    if not (terminal.as_json or is_only_planned):
        _account(result, terminal)
    if result.check and not terminal.as_json:
        terminal.note(result.check.card if result.error else result.check.summary)
    if result.error:
        terminal.note(f"orbit: {result.error}")
        return 2 if result.bad_input else 1
    if result.status == "cancelled":
        terminal.note("Cancelled.")
        return 130
    return 0


def _account(result: Result, terminal: Terminal) -> None:
    """A plan with contracts is told task by task, and any other site by site."""
    is_graph = any(task.after or task.checks for task in result.tasks)
    if is_graph:
        terminal.note(draw(result.tasks))
    if result.sites and (not is_graph or len(result.sites) > len(result.tasks)):
        counts = Counter(site.state for site in result.sites)
        total = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
        terminal.note("\n".join([*listing(result.sites), f"Sites: {total}."]))
    if result.summary and result.applied:
        is_whole = all(task.state not in ("failed", "blocked", "waiting") for task in result.tasks)
        then = f"\nNext: to try the rest, undo it and run `orbit runs resume {result.id}`."
        terminal.note(result.summary.rpartition("\nNext: ")[0] + then * (not is_whole))
    elif result.summary:
        terminal.note(result.summary)


async def _propose(
    orbit: Orbit, arguments: Namespace, terminal: Terminal, start: partial[Run]
) -> int:
    check_commit(orbit, arguments)
    run = start(check=arguments.check, budget=arguments.budget)
    return await see_through(orbit, run, arguments, terminal)


def check_commit(orbit: Orbit, arguments: Namespace) -> None:
    """Before the run, which may be long."""
    if arguments.commit:
        committing.require_committable(orbit.root)
        require_trust_to_commit(orbit.root, orbit.settings)


async def see_through(orbit: Orbit, run: Run, arguments: Namespace, terminal: Terminal) -> int:
    result = await watch(run, terminal, orbit if _asks(arguments, terminal) else None)
    return await conclude(orbit, result, arguments, terminal)


def _asks(arguments: Namespace, terminal: Terminal) -> bool:
    return terminal.interactive and not (arguments.apply or arguments.commit)


async def conclude(orbit: Orbit, result: Result, arguments: Namespace, terminal: Terminal) -> int:
    """Print a run that has ended, and apply it if the user asked or now agrees."""
    if _asks(arguments, terminal):
        return await _offer(orbit, result, arguments, terminal)
    if result.status == "completed" and (arguments.apply or arguments.commit):
        try:
            result = await orbit.apply(result, commit=arguments.commit)
        except OrbitError as error:
            result = orbit.history.find(result.id).result
            result.status, result.error = "failed", str(error)
    status = report(result, terminal)
    if result.diff and not terminal.as_json:
        terminal.note(_next_step(result))
    return status


async def _offer(orbit: Orbit, result: Result, arguments: Namespace, terminal: Terminal) -> int:
    while True:
        status = report(result, terminal)
        if not result.diff:
            return status
        terminal.note(timings(result.metrics))
        refinable = orbit.history.find(result.id).region is not None
        choices = "y, n, or say what else to change" if refinable else "y/n"
        question = f"Apply{' anyway' * (result.verdict == 'failed')}? [{choices}]"
        answer = "n" if result.applied or status == 130 else await terminal.ask(question) or "n"
        if answer.lower() in YES:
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
        if (answer or "").lower() in YES:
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
