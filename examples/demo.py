"""Explains and edits a copy of a standard-library module, on a real model: `make demo`."""

import asyncio
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from orbit_lsp import Orbit
from orbit_lsp.cli.proposals import report, timings
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.events import Result
from orbit_lsp.models.hub.catalogue import SMALLEST
from orbit_lsp.runs.run import Run

TARGET = "textwrap.py::dedent"
INSTRUCTION = "At the start, raise TypeError if `text` is not a str."


async def show(title: str, run: Run) -> Result:
    print(f"\n== {title}", flush=True)
    terminal = Terminal(as_json=False)
    async for event in run:
        terminal.show(event)
    result = await run
    if status := report(result, terminal):
        sys.exit(status)
    print(timings(result.metrics), flush=True)
    return result


async def main(folder: Path) -> None:
    shutil.copy(textwrap.__file__, folder)
    async with Orbit(folder) as orbit:
        settings = orbit.settings()
    model = None if settings.model or settings.base_url else SMALLEST.name
    async with Orbit(folder, model=model) as orbit:
        question = "In one sentence, what does this do?"
        await show("Explain textwrap.shorten", orbit.explain("textwrap.py::shorten", question))
        print(f"\n== The cursor rests in {TARGET}, and the model reads it", flush=True)
        await orbit.prewarm(TARGET)
        await orbit.apply(await show(f"Edit: {INSTRUCTION}", orbit.edit(TARGET, INSTRUCTION)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
