"""The one place where whatever happens to a run becomes its result."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Result
from orbit_lsp.core.settings import Settings
from orbit_lsp.models.choice import Chooser
from orbit_lsp.runs.admitting import Arguments, admit
from orbit_lsp.runs.editing import warn_of_loose_ends
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.history import History
from orbit_lsp.runs.notifying import notifying
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.trial import CUT_SHORT, Taken, Trial
from orbit_lsp.store.runs import Record, RunStore
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot

Work = Callable[[Trial], Awaitable[None]]

_POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Supervisor:
    history: History
    snapshot: Snapshot
    read_settings: Callable[..., Settings]
    groundwork: Change
    call: Arguments
    former: Record | None
    """The run as it stood, if it is being resumed."""

    def start(
        self, record: Record, work: Work, choose: Chooser | None, on_end: Callable[[Run], None]
    ) -> Run:
        store = self.history.store

        async def supervised(run: Run) -> Result:
            settings = Settings()
            with contextlib.suppress(OrbitError, OSError):  # The run meets that fault again.
                settings = self.read_settings()
            budget = (record.call or {}).get("budget") or settings.time_budget
            try:
                await asyncio.to_thread(store.save, record)
                async with notifying(run, settings.notify, self.snapshot.root):
                    await _supervise(run, store, self._carry_out(run, work, bool(choose)), budget)
                    await asyncio.to_thread(self.history.finish, record, self.former)
            except OrbitError as error:
                result = record.result
                result.status, result.bad_input = "failed", True
                result.error = f"The run could not be stored. {error}"
            finally:
                on_end(run)
            return record.result

        return Run(record, supervised, store.mailbox(record.result.id), choose)

    async def _carry_out(self, run: Run, work: Work, can_ask: bool) -> None:
        self.history.recover()
        settings = self.read_settings(run.emit)
        run.desk.patience = settings.approval_timeout
        steps = self.history.store.steps(run.id) if run.record.call else None
        choose = run.desk.choose if can_ask else None
        engine = Engine(self.snapshot, settings, run.emit, choose, steps, run.desk)
        engine.crew.decisions = run.record.result.decisions
        check = self.call.get("check", False)
        trial = Trial(engine, self.history, run, check, self.read_settings, self.groundwork)
        async with contextlib.aclosing(engine), contextlib.aclosing(trial):
            admit(self.call)
            with contextlib.suppress(Taken):
                await work(trial)
            await warn_of_loose_ends(trial)


async def _supervise(
    run: Run, store: RunStore, work: Coroutine[Any, Any, None], budget: float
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
            result.error = f"Orbit met an internal error: {conceal(repr(error))[:300]}"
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
        with contextlib.suppress(OrbitError):  # A store that fails must not cost the cancelling.
            if told != (told := run.event_count):
                await asyncio.to_thread(store.publish, run.record)
            if store.cancel_requested(run.id):
                break
    task.cancel()
