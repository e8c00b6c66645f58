"""The command that times Orbit beside its peers."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.system import split_command
from orbit_lsp.runs.bench.chart import draw_chart
from orbit_lsp.runs.bench.ratios import COMPARISONS, spread_of
from orbit_lsp.runs.bench.rows import TITLES
from orbit_lsp.runs.bench.runner import Contest, run_contest
from orbit_lsp.runs.bench.server import BEST_OPTIONS
from orbit_lsp.runs.bench.sources import LANGUAGES, default_folders
from orbit_lsp.runs.bench.summary import summarise
from orbit_lsp.runs.bench.tasks import COUNTS, draw_tasks
from orbit_lsp.runs.orbit import Orbit


async def bench(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.chart and not Path(arguments.chart).parent.is_dir():
        raise UsageError(f"There is no folder for {arguments.chart}. Make it first.")
    rows = await run_contest(_contest(arguments), orbit.settings(terminal.show), terminal.show)
    if arguments.chart:
        Path(arguments.chart).write_text(draw_chart(rows), encoding="utf-8")
    spreads = {one.title: spread_of(one.pairs(rows)) for one in COMPARISONS}
    ratios = {title: asdict(spread) for title, spread in spreads.items() if spread}
    terminal.result({"ratios": ratios, "rows": [row.model_dump() for row in rows]}, summarise(rows))
    return 0


def _contest(arguments: Namespace) -> Contest:
    folders = dict(map(_folder, arguments.code)) if arguments.code else default_folders()
    count, options = arguments.n or COUNTS[arguments.part], arguments.server_options
    chosen = arguments.only or [name for name in TITLES if name != "aider" or arguments.aider]
    try:
        server_options = split_command(BEST_OPTIONS if options is None else options)
    except ValueError as error:
        raise UsageError(f"--server-options cannot be read: {error}. Mend its quotes.") from None
    return Contest(
        tasks=draw_tasks(folders, count, arguments.seed, arguments.part),
        contestants=[name for name in TITLES if name in chosen],
        server=arguments.server,
        server_options=server_options,
        whole_files=arguments.whole_files,
        aider=arguments.aider or "aider",
        aider_tasks=arguments.aider_tasks,
        aider_seconds=arguments.aider_seconds,
        out=Path(arguments.out) if arguments.out else None,
    )


def _folder(text: str) -> tuple[str, Path]:
    language, _, folder = text.partition("=")
    if language not in LANGUAGES or not folder or not Path(folder).expanduser().is_dir():
        raise UsageError(
            f"--code {text} must be a language ({', '.join(LANGUAGES)}), `=` and a folder."
        )
    return language, Path(folder).expanduser()
