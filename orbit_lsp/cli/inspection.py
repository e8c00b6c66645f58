"""The commands that look things up: the index and the state of things."""

import sys
from argparse import Namespace

from orbit_lsp.cli.keyboard import read_past
from orbit_lsp.cli.runs import row
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.runs.admitting import MAX_INSTRUCTION
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.status import current_status, time_lines, tuning_lines


async def search(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    query = (
        read_past(sys.stdin.buffer, MAX_INSTRUCTION) if arguments.query == "-" else arguments.query
    )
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


async def status(orbit: Orbit, _: Namespace, terminal: Terminal) -> int:
    state = await current_status(orbit, terminal.show)
    host = state["host"]
    lines = [
        f"Workspace  {state['workspace']} ({'trusted' if state['trusted'] else 'not trusted'})",
        f"Model      {state['model'] or 'none yet: run `orbit model pull`'}",
        f"Host       {'not running' if not host else 'working' if host['busy'] else 'idle'}",
    ]
    lines[2:2] = [f"Then       {w}: {model}" for w, model in list(state["workers"].items())[1:]]
    lines += _labelled("Tuned", tuning_lines(state))
    for record in orbit.history.recent(1):
        lines += _labelled("Last run", [row(record), *time_lines(state)])
    terminal.result(state, "\n".join(lines))
    return 0


def _labelled(label: str, lines: list[str]) -> list[str]:
    return [f"{'' if number else label:<11}{line}" for number, line in enumerate(lines)]
