"""The one place where whatever happens to a run becomes its result."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Coroutine
from typing import Any

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.trial import CUT_SHORT
from orbit_lsp.store.runs import RunStore

_CANCEL_POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


async def supervise(
    run: Run, store: RunStore, work: Coroutine[Any, Any, None], budget: float | None
) -> None:
    record, result, started = run.record, run.record.result, time.monotonic()
    task = asyncio.create_task(work)
    watcher = asyncio.create_task(_cancel_when_asked(run, store, task))
    try:
        await asyncio.wait_for(task, budget)
    except asyncio.CancelledError:
        result.status = "cancelled"
    except OrbitError as error:
        result.error, result.bad_input = str(error), isinstance(error, UsageError)
    except Exception as error:
        if not (isinstance(error, TimeoutError) and budget):
            log.exception("Run %s failed", run.id)
            result.error = f"Orbit met an internal error: {error!r}"
        elif result.check in (None, CUT_SHORT):
            result.error = f"The budget of {budget:g} s ran out. Raise it, or ask for less."
    watcher.cancel()
    if result.check and result.verdict == "failed" and result.status != "cancelled":
        result.error = result.error or f"The proposal did not pass: {result.check.summary}"
    if result.status == "running":
        result.status = "failed" if result.error else "completed" if record.change else "answered"
    result.metrics.seconds = round(time.monotonic() - started, 3)


async def _cancel_when_asked(run: Run, store: RunStore, task: asyncio.Task[None]) -> None:
    """By the caller, or by another process through the store."""
    while not run.cancelled.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(run.cancelled.wait(), _CANCEL_POLL_SECONDS)
        if store.cancel_requested(run.id):
            break
    task.cancel()
