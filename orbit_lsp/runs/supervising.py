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

_POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


async def supervise(
    run: Run, store: RunStore, work: Coroutine[Any, Any, None], budget: float | None
) -> None:
    record, result, started = run.record, run.record.result, time.monotonic()
    task = asyncio.create_task(work)
    watcher = asyncio.create_task(_keep_in_touch(run, store, task))
    try:
        async with asyncio.timeout(budget) as limit:
            await task
    except asyncio.CancelledError:
        result.status = "cancelled"
    except OrbitError as error:
        result.error, result.bad_input = str(error), isinstance(error, UsageError)
    except Exception as error:
        if not limit.expired():
            log.exception("Run %s failed", run.id)
            result.error = f"Orbit met an internal error: {error!r}"
        elif result.check in (None, CUT_SHORT):
            result.error = f"The budget of {budget:g} s ran out. Raise it, or ask for less."
    watcher.cancel()
    await asyncio.wait([watcher])
    if result.check and result.verdict == "failed" and result.status != "cancelled":
        result.error = result.error or f"The proposal did not pass: {result.check.summary}"
    if result.status == "running":
        result.status = "failed" if result.error else "completed" if record.change else "answered"
    result.metrics.seconds = round(result.metrics.seconds + time.monotonic() - started, 3)


async def _keep_in_touch(run: Run, store: RunStore, task: asyncio.Task[None]) -> None:
    """Shows other processes how the run stands, and stops it when they or its caller ask."""
    told = 0
    while not run.cancelled.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await run.cancelled.wait()
        if told != (told := run.event_count):
            store.publish(run.record)
        if store.cancel_requested(run.id):
            break
    task.cancel()
