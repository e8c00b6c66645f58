"""The commands that look things up: the index, stored runs, the state of things, and speed."""

import sys
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from orbit_lsp.cli.proposals import report, timings
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.status import current_status
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.text import decode


async def search(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    query = decode(sys.stdin.buffer.read()) if arguments.query == "-" else arguments.query
    hits = await orbit.search(query, arguments.n)
    lines = [f"{hit.path}:{hit.start}-{hit.end}  {hit.symbol or ''}".rstrip() for hit in hits]
    terminal.result({"hits": [hit.model_dump() for hit in hits]}, "\n".join(lines))
    if not hits:
        terminal.note("Nothing matches.")
    return 0


async def index(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.tree:
        files = orbit.snapshot().files()
        terminal.result({"files": files}, "\n".join(files))
    else:
        counts = await orbit.index(terminal.show)
        summary = "{files:,} files, {chunks:,} pieces, {embedded:,} of them embedded"
        terminal.result(counts, summary.format(**counts))
    return 0


async def runs(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    match arguments.action:
        case "list":
            records = orbit.history.recent(arguments.n)
            rows = [_summary(record) for record in records]
            terminal.result({"runs": rows}, "\n".join(map(_row, records)) or "No runs yet.")
            return 0
        case "show":
            record = orbit.history.find(arguments.id)
            terminal.note(
                "\n".join([_row(record), timings(record.result.metrics), *record.result.notes])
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


async def status(orbit: Orbit, _: Namespace, terminal: Terminal) -> int:
    state = await current_status(orbit, terminal.show)
    host = state["host"]
    lines = [
        f"Workspace  {state['workspace']} ({'trusted' if state['trusted'] else 'not trusted'})",
        f"Model      {state['model'] or 'none yet: run `orbit model pull`'}",
        f"Host       {'not running' if not host else 'working' if host['busy'] else 'idle'}",
    ]
    for record in orbit.history.recent(1):
        lines += [f"Last run   {_row(record)}", f"           {timings(record.result.metrics)}"]
    terminal.result(state, "\n".join(lines))
    return 0


async def bench(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    from orbit_lsp.runs import bench

    folder, out = (Path(name) if name else None for name in (arguments.folder, arguments.out))
    outcome = await bench.run(orbit, folder, arguments.n, arguments.seed, out, terminal.show)
    terminal.result(outcome, bench.describe(outcome))
    return 0


def _summary(record: Record) -> dict[str, object]:
    brief = record.result.model_dump(exclude={"answer", "diff", "plan"})
    return brief | {"kind": record.kind, "request": record.request, "started": record.started}


def _row(record: Record) -> str:
    when = time.strftime("%b %d %H:%M", time.localtime(record.started))
    state = "applied" if record.result.applied else record.result.status
    request = " ".join(record.request.split())[:60]
    verdict = record.result.verdict or ""
    return f"{record.result.id}  {when}  {record.kind:<8}  {state:<9}  {verdict:<9}  {request}"
