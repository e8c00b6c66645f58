"""Orbit as a contestant, through its Python API and with its default settings."""

import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.models.host.client import host_service
from orbit_lsp.runs.bench.rows import Attempt
from orbit_lsp.runs.bench.tasks import Task
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.workspace.text import decode

_OTHER_FILE, _OTHER_CODE = "other.py", "def double(x):\n    return 2 * x\n"


class Ours:
    def __init__(self, cold: Orbit, warm: Orbit) -> None:
        """Each has its own workspace, so that neither remembers what the other did with a task."""
        self._cold, self._warm = cold, warm

    async def edit_cold(self, task: Task) -> Attempt:
        await _lay_out(self._cold, task)
        return await _edit(self._cold, task, 0.0)

    async def edit_prewarmed(self, task: Task) -> Attempt:
        await _lay_out(self._warm, task)
        started = time.perf_counter()
        await self._warm.prewarm(task.target)
        return await _edit(self._warm, task, time.perf_counter() - started)


@contextlib.asynccontextmanager
async def start_orbit(model: Path, threads: int, scratch: Path) -> AsyncIterator[Ours]:
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(_own_home(scratch / "home"))
        both = []
        for root in (scratch / "cold", scratch / "warm"):
            root.mkdir()
            (root / "orbit.toml").touch()
            (root / _OTHER_FILE).write_text(_OTHER_CODE)
            orbit = Orbit(
                root,
                model=str(model),
                threads=threads,
                prompt_cache_mb=0,
                embedding={"enabled": False},
            )
            both.append(await stack.enter_async_context(orbit))
        # Loading the model, and importing what an edit needs, is no part of any task.
        await both[0].edit(f"{_OTHER_FILE}:1", "Triple it instead.", check=False)
        yield Ours(*both)


@contextlib.asynccontextmanager
async def _own_home(home: Path) -> AsyncIterator[None]:
    """Keeps the user's settings, runs and model host out of it. Only calibrations carry over."""
    if (calibrations := folders.data() / "calibrations").is_dir():
        shutil.copytree(calibrations, home / "data" / calibrations.name)
    users = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("ORBIT_")}
    os.environ["ORBIT_HOME"] = str(home)
    try:
        yield
    finally:
        await stop_all()
        shutil.rmtree(folders.sockets(), ignore_errors=True)
        del os.environ["ORBIT_HOME"]
        os.environ.update(users)


async def _lay_out(orbit: Orbit, task: Task) -> None:
    """Leaves the indexer idle, and the model with the system prompt and none of the task's code."""
    task.write_in(orbit.root)
    await orbit.index()
    await host_service().call("forget")
    await orbit.prewarm(f"{_OTHER_FILE}:1")


async def _edit(orbit: Orbit, task: Task, prewarm_seconds: float) -> Attempt:
    started = time.perf_counter()
    result = await orbit.edit(task.target, task.instruction, check=False)
    seconds = time.perf_counter() - started
    if result.diff:
        await orbit.apply(result)
    file = orbit.root / task.path
    text = decode(file.read_bytes())
    file.unlink()
    return task.judged(
        text,
        seconds,
        prewarm_seconds=prewarm_seconds,
        error=result.error,
        metrics=result.metrics.model_dump(),
        build=(await host_service().call("status"))["features"],
    )
