"""`orbit runs`: stored runs, and those that other processes own."""

import time
from argparse import Namespace
from dataclasses import asdict

from orbit_lsp.cli.plans import planning
from orbit_lsp.cli.proposals import report, see_through
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import UsageError
from orbit_lsp.reports.timings import timings
from orbit_lsp.runs.desk import how_to_answer
from orbit_lsp.runs.history import can_resume
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.vouching import expire
from orbit_lsp.store.runs import Record


async def runs(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    match arguments.action:
        case "list":
            records = orbit.history.recent(arguments.n)
            rows = [_summary(record) for record in records]
            terminal.result({"runs": rows}, "\n".join(map(row, records)) or "No runs yet.")
            return 0
        case "show":
            record = orbit.history.find(arguments.id)
            expire(record, orbit.snapshot(), thoroughly=True)
            terminal.note(
                "\n".join([row(record), timings(record.result.metrics), *record.result.notes])
            )
            for question in orbit.history.questions(record):
                terminal.note(how_to_answer(record.result.id, question))
            report(record.result, terminal, shows_failed=True)
            return 0
        case "report":
            from orbit_lsp.cli.hunting import report_run

            return await report_run(orbit, arguments, terminal)
        case "resume":
            return await _resume(orbit, arguments, terminal)
        case "answer":
            if not (arguments.message or "").isdecimal():
                raise UsageError("Give the option's number with -m. `orbit runs show` lists them.")
            result = orbit.history.answer(arguments.id, int(arguments.message) - 1).result
            said = "Answered"
        case "instruct":
            result = orbit.history.instruct(arguments.id, arguments.message or "").result
            said = "Instructed"
        case "evidence":
            return _evidence(orbit, arguments, terminal)
        case "apply":
            result = await orbit.apply(arguments.id, commit=arguments.commit, force=arguments.force)
            said = f"Applied ({result.verdict})"
        case "undo":
            result, said = await orbit.undo(arguments.id), "Undid"
        case _:
            result, said = orbit.history.cancel(arguments.id).result, "Cancelling"
    terminal.result(result.model_dump(), f"{said} {result.id} {' '.join(result.files)}".rstrip())
    return 0


async def _resume(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    record = orbit.history.find(arguments.id, can_resume, "resume")
    changes = {"check": arguments.check, "budget": arguments.budget}
    if record.kind == "refactor":
        changes |= planning(orbit, arguments, terminal)
    elif arguments.plan:
        raise UsageError(f"Run {record.result.id} follows no plan. Leave --plan out.")
    from orbit_lsp.cli.hunting import check_set_up, finish_hunt

    check_set_up(orbit, arguments)
    finish = finish_hunt if record.kind == "hunt" else see_through
    return await finish(orbit, orbit.resume(record.result, **changes), arguments, terminal)


def _evidence(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    record = orbit.history.find(arguments.id)
    if arguments.hash:
        item, output = orbit.history.output(record, arguments.hash)
        terminal.result(asdict(item) | {"output": output}, output)
    elif not (found := orbit.history.store.evidence(record.result.id)):
        raise UsageError(f"Run {record.result.id} has no evidence. See `orbit runs list`.")
    else:
        lines = [f"{item.hash[:12]}  {item.step:<9}  {item.command}" for item in found]
        terminal.result({"evidence": list(map(asdict, found))}, "\n".join(lines))
    return 0


def _summary(record: Record) -> dict[str, object]:
    brief = record.result.model_dump(exclude={"answer", "diff", "plan", "tasks", "sites"})
    return brief | {"kind": record.kind, "request": record.request, "started": record.started}


def row(record: Record) -> str:
    when = time.strftime("%b %d %H:%M", time.localtime(record.started))
    state = "applied" if record.result.applied else record.result.status
    request = " ".join(record.request.split())[:60]
    verdict = record.result.verdict or ""
    return f"{record.result.id}  {when}  {record.kind:<8}  {state:<9}  {verdict:<9}  {request}"
