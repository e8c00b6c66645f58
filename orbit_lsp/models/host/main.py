"""The host process: takes requests from every front, and runs them one at a time on one thread.

What a user asked for comes first, then completions, then prewarms, and last the chores of an idle
host. A job stops the unasked ones of its own rank and below, unless they are reading just what it
needs.
"""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from typing import Any

from orbit_lsp.core.branching import Fork
from orbit_lsp.core.chat import Gap, Request
from orbit_lsp.core.service import Send
from orbit_lsp.models.host.client import busy_lock, host_service
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Interrupted, Llama, build_info
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.host.resident import Resident
from orbit_lsp.workspace.logs import start_logging

_IDLE_SECONDS = 900
_IN_USE_SECONDS = 300
_SETTLE_SECONDS = 1
# A prompt takes hundreds of megabytes, so writing at every pause would wear the disk.
_PUT_AWAY_SECONDS = 120
_LEAVING_SECONDS = 10


class _Rank(IntEnum):
    CHORE = -1
    PREWARM = 0
    COMPLETION = 1
    ASKED = 2


@dataclass(eq=False)
class _Job:
    options: LoadOptions
    rank: _Rank = _Rank.ASKED
    reads: object = None
    """The part of its prompt that a later job may share."""
    only_reads: bool = False
    cancelled: bool = False
    wait_seconds: float = 0.0
    load_seconds: float = 0.0


class Host:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._busy = busy_lock()
        self._loaded: dict[bool, Resident] = {}
        """The main model under False, and the second under True."""
        self._jobs: set[_Job] = set()
        self._last_asked: tuple[LoadOptions | None, float] = None, 0.0
        self._guard = threading.Lock()
        self._running: tuple[_Job, Llama] | None = None
        self._resting: asyncio.Task[None] | None = None

    async def context_size(self, params: Any, _: Send) -> Any:
        job = _job(params)
        if (loaded := self._loaded.get(False)) and loaded.options == job.options:
            return loaded.llama.context_size
        return await self._run(job, lambda decoder: decoder.llama.context_size)

    async def generate(self, params: Any, send: Send) -> Any:
        request = Request(**params["request"])
        loop = asyncio.get_running_loop()

        def on_text(text: str) -> None:
            loop.call_soon_threadsafe(send, text)

        job = _job(params, reads=request.messages)
        switches = {name: params[name] for name in ("thinking", "drafts")}
        reply = await self._run(job, lambda decoder: decoder.generate(request, on_text, **switches))
        reply.usage.wait_seconds, reply.usage.load_seconds = job.wait_seconds, job.load_seconds
        return asdict(reply)

    async def prewarm(self, params: Any, _: Send) -> None:
        request = Request(**params["request"])
        job = _job(params, rank=_Rank.PREWARM, reads=request.messages, only_reads=True)
        if not self._would_unload(job):
            thinking = params["thinking"]
            await self._unless_stopped(job, lambda d: d.prewarm(request, thinking=thinking))
            await self._do_chore(Resident.settle)  # An edit may well start on another prompt.

    async def is_at_hand(self, params: Any, _: Send) -> Any:
        return not self._would_unload(_job(params))

    async def complete(self, params: Any, _: Send) -> Any:
        gap = Gap(**params["gap"])
        job = _job(params, rank=_Rank.COMPLETION, reads=(gap.before, gap.after))
        if self._would_unload(job) or self._is_asked():
            return None
        # The next key cancels this call, and will need the same lines: so their reading goes on.
        reading = asyncio.ensure_future(
            self._unless_stopped(replace(job, only_reads=True), lambda d: d.read_around(gap))
        )
        self._jobs.add(job)
        try:
            if (fresh := await asyncio.shield(reading)) is None or job.cancelled:
                return None
            if not (reply := await self._unless_stopped(job, lambda d: d.complete(gap))):
                return None
        finally:
            self._jobs.discard(job)
        reply.usage.cached_tokens = max(0, reply.usage.cached_tokens - fresh)
        return asdict(reply)

    async def can_branch(self, params: Any, _: Send) -> Any:
        return await self._run(_job(params), lambda decoder: not decoder.llama.is_recurrent)

    async def read(self, params: Any, _: Send) -> Any:
        return await self._run(
            _job(params), lambda d: d.branches.read(params["text"], params["spans"])
        )

    async def branch(self, params: Any, _: Send) -> Any:
        forks = [Fork(*fields) for fields in params["forks"]]
        return await self._run(
            _job(params), lambda d: d.branches.branch(params["text"], forks, params["margin"])
        )

    async def tune(self, params: Any, send: Send) -> Any:
        from orbit_lsp.models.host.tuning import calibrate

        job, loop = _job(params), asyncio.get_running_loop()

        def on_step(message: str, fraction: float) -> None:
            if job.cancelled:
                raise Interrupted
            loop.call_soon_threadsafe(send, [message, fraction])

        def work() -> Any:
            while self._loaded:  # They take room, and are to be loaded anew with the result.
                self._loaded.popitem()[1].llama.close()
            with self._busy:
                (calibration := calibrate(job.options, on_step)).store(job.options)
            return calibration.model_dump()

        return await self._queue(job, work)

    async def forget(self, *_: Any) -> None:
        """Drop the main model's cached prompts."""
        if main := self._loaded.get(False):
            await self._run(_Job(main.options), lambda _: self._loaded[False].memory.forget())

    async def leave(self) -> None:
        """The host is told to stop. In the middle of a request, it does so at once."""
        if not self._is_asked():
            for job in self._jobs:
                self._cancel(job)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._do_chore(Resident.put_away), _LEAVING_SECONDS)

    async def status(self, *_: Any) -> Any:
        loaded = asdict(main.llama.options) if (main := self._loaded.get(False)) else None
        return {"pid": os.getpid(), "loaded": loaded, "busy": bool(self._running), **build_info()}

    def _would_unload(self, job: _Job) -> bool:
        """Whether it needs the place of a model that someone has been asking."""
        options, when = self._last_asked
        is_recent = time.monotonic() - when < _IN_USE_SECONDS or self._is_asked()
        return is_recent and options not in (None, job.options) and not job.options.is_second

    def _is_asked(self) -> bool:
        return any(job.rank == _Rank.ASKED for job in self._jobs)

    def _make_way_for(self, job: _Job) -> None:
        for old in self._jobs - {job}:
            is_same = (old.options, old.reads) == (job.options, job.reads)
            is_of_use = is_same and (old.only_reads or job.only_reads) and not job.cancelled
            if old.rank != _Rank.ASKED and old.rank <= job.rank and not is_of_use:
                self._cancel(old)

    def _cancel(self, job: _Job) -> None:
        with self._guard:
            job.cancelled = True
            if self._running and self._running[0] is job:
                self._running[1].interrupt(True)

    async def _unless_stopped(self, job: _Job, work: Callable[[Decoder], Any]) -> Any:
        with contextlib.suppress(Interrupted):
            return await self._run(job, work)

    async def _run(self, job: _Job, work: Callable[[Decoder], Any]) -> Any:
        arrived = time.perf_counter()
        return await self._queue(job, lambda: self._work(job, work, arrived))

    async def _queue(self, job: _Job, work: Callable[[], Any]) -> Any:
        self._make_way_for(job)
        self._jobs.add(job)
        if job.rank == _Rank.ASKED:
            self._last_asked = job.options, time.monotonic()
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except asyncio.CancelledError:
            self._cancel(job)
            if job.rank == _Rank.ASKED:  # Its prewarm is of no use now.
                self._make_way_for(job)
            raise
        finally:
            self._jobs.discard(job)
            if job.rank != _Rank.CHORE:
                if self._resting:
                    self._resting.cancel()
                self._resting = asyncio.create_task(self._rest(after=job))

    async def _rest(self, after: _Job) -> None:
        # Whoever is typing will soon want the next completion.
        if after.rank != _Rank.COMPLETION:
            await asyncio.sleep(_SETTLE_SECONDS)
            await self._do_chore(Resident.settle)
        await asyncio.sleep(_PUT_AWAY_SECONDS)
        await self._do_chore(Resident.put_away)

    async def _do_chore(self, chore: Callable[[Resident], None]) -> None:
        if (main := self._loaded.get(False)) and all(job.cancelled for job in self._jobs):
            job = _Job(main.options, _Rank.CHORE)
            await self._unless_stopped(job, lambda _: chore(self._loaded[False]))

    def _work(self, job: _Job, work: Callable[[Decoder], Any], arrived: float) -> Any:
        if job.cancelled:
            raise Interrupted
        with self._busy:
            started = time.perf_counter()
            resident = self._load(job.options)
            job.wait_seconds, job.load_seconds = started - arrived, time.perf_counter() - started
            with self._guard:
                self._running = job, resident.llama
                resident.llama.interrupt(job.cancelled)
            try:
                return work(resident.decoder)
            finally:
                with self._guard:
                    self._running = None

    def _load(self, options: LoadOptions) -> Resident:
        slot = options.is_second
        if slot in self._loaded and self._loaded[slot].options != options:
            self._loaded.pop(slot).llama.close()
        if slot not in self._loaded:
            self._loaded[slot] = Resident(options)
        return self._loaded[slot]


def _job(params: Any, **fields: Any) -> _Job:
    return _Job(LoadOptions(**params["options"]), **fields)


if __name__ == "__main__":
    start_logging()
    host_service().serve(Host, _IDLE_SECONDS)
