"""`orbit runs`: stored runs, and those that other processes own."""

import time
from argparse import Namespace
from dataclasses import asdict

from orbit_lsp.cli.proposals import report, timings
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.orbit import Orbit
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
            terminal.note(
                "\n".join([row(record), timings(record.result.metrics), *record.result.notes])
            )
            report(record.result, terminal, shows_failed=True)
            return 0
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
    brief = record.result.model_dump(exclude={"answer", "diff", "plan"})
    return brief | {"kind": record.kind, "request": record.request, "started": record.started}


def row(record: Record) -> str:
    when = time.strftime("%b %d %H:%M", time.localtime(record.started))
    state = "applied" if record.result.applied else record.result.status
    request = " ".join(record.request.split())[:60]
    verdict = record.result.verdict or ""
    return f"{record.result.id}  {when}  {record.kind:<8}  {state:<9}  {verdict:<9}  {request}"
