"""`make demo`: a real model edits a standard-library module, then fixes a bug in an old tqdm."""

import asyncio
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from orbit_lsp import Orbit
from orbit_lsp.cli.proposals import report
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.events import Result
from orbit_lsp.models.hub.catalogue import SMALLEST
from orbit_lsp.reports.timings import timings
from orbit_lsp.runs.run import Run

TARGET = "textwrap.py::dedent"
INSTRUCTION = "At the start, raise TypeError if `text` is not a str."

# This release crashes when it scales the units of a bar that has no total.
RELEASE = "tqdm==4.23.4"
TESTS = """\
from tqdm import tqdm


def test_scaled_units():
    assert "45/90" in tqdm.format_meter(5, 10, 1, unit_scale=9)


def test_scaled_units_with_no_total():
    assert tqdm.format_meter(5, None, 1, unit_scale=9).startswith("45it")
"""
CHECK = f"{shlex.quote(sys.executable)} -m pytest -q"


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


async def edit(folder: Path, model: str | None) -> None:
    shutil.copy(textwrap.__file__, folder)
    async with Orbit(folder, model=model) as orbit:
        question = "In one sentence, what does this do?"
        await show("Explain textwrap.shorten", orbit.explain("textwrap.py::shorten", question))
        print(f"\n== The cursor rests in {TARGET}, and the model reads it", flush=True)
        await orbit.prewarm(TARGET)
        await orbit.apply(await show(f"Edit: {INSTRUCTION}", orbit.edit(TARGET, INSTRUCTION)))


async def fix(folder: Path, model: str | None) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, RELEASE], check=True)
    (folder / "test_meter.py").write_text(TESTS)
    terminal = Terminal(as_json=False)
    choose = terminal.choose if terminal.interactive else None
    async with Orbit(folder, model=model, choose=choose) as orbit:
        title = f"A test of {RELEASE} fails. Find the bug, fix it and prove it"
        await show(title, orbit.fix(check=CHECK))


async def main(scratch: Path) -> None:
    async with Orbit(scratch) as orbit:
        settings = orbit.settings()
    for part in (edit, fix):
        (folder := scratch / part.__name__).mkdir()
        await part(folder, None if settings.model or settings.base_url else SMALLEST.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
