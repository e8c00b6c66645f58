"""The host process: takes requests from every front, and runs them one at a time on one thread."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from orbit_lsp.core.branching import Fork
from orbit_lsp.core.chat import Message, Request
from orbit_lsp.core.service import Send
from orbit_lsp.models.host.client import busy_lock, host_service
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Interrupted, Llama, build_info
from orbit_lsp.models.host.options import LoadOptions

_IDLE_SECONDS = 900


@dataclass(eq=False)
class _Job:
    options: LoadOptions
    messages: list[Message]
    cancelled: bool = False


class Host:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._busy = busy_lock()
        self._loaded: tuple[LoadOptions, Decoder] | None = None
        self._prewarms: set[_Job] = set()
        self._guard = threading.Lock()
        self._running: tuple[_Job, Llama] | None = None

    async def context_size(self, params: Any, _: Send) -> Any:
        options = LoadOptions(**params["options"])
        if self._loaded and self._loaded[0] == options:
            return self._loaded[1].llama.context_size
        return await self._run(_Job(options, []), lambda decoder: decoder.llama.context_size)

    async def generate(self, params: Any, send: Send) -> Any:
        request = Request(**params["request"])
        job = _Job(LoadOptions(**params["options"]), request.messages)
        self._make_way_for(job)
        loop = asyncio.get_running_loop()

        def on_text(text: str) -> None:
            loop.call_soon_threadsafe(send, text)

        switches = {name: params[name] for name in ("thinking", "drafts")}
        reply = await self._run(job, lambda decoder: decoder.generate(request, on_text, **switches))
        return asdict(reply)

    async def prewarm(self, params: Any, _: Send) -> None:
        request = Request(**params["request"])
        job = _Job(LoadOptions(**params["options"]), request.messages)
        self._make_way_for(job)
        self._prewarms.add(job)
        try:
            with contextlib.suppress(Interrupted):
                await self._run(job, lambda d: d.prewarm(request, thinking=params["thinking"]))
        finally:
            self._prewarms.discard(job)

    async def can_branch(self, params: Any, _: Send) -> Any:
        job = _Job(LoadOptions(**params["options"]), [])
        self._make_way_for(job)
        return await self._run(job, lambda decoder: not decoder.llama.is_recurrent)

    async def read(self, params: Any, _: Send) -> Any:
        job = _Job(LoadOptions(**params["options"]), [])
        return await self._run(job, lambda d: d.branches.read(params["text"], params["spans"]))

    async def branch(self, params: Any, _: Send) -> Any:
        job = _Job(LoadOptions(**params["options"]), [])
        forks = [Fork(*fields) for fields in params["forks"]]
        return await self._run(
            job, lambda d: d.branches.branch(params["text"], forks, params["margin"])
        )

    async def status(self, *_: Any) -> Any:
        loaded = asdict(self._loaded[0]) if self._loaded else None
        return {"pid": os.getpid(), "loaded": loaded, "busy": bool(self._running), **build_info()}

    def _make_way_for(self, job: _Job) -> None:
        """Stop the prewarms that are not reading what `job` needs."""
        for old in self._prewarms:
            if job.cancelled or (old.options, old.messages) != (job.options, job.messages):
                self._cancel(old)

    def _cancel(self, job: _Job) -> None:
        with self._guard:
            job.cancelled = True
            if self._running and self._running[0] is job:
                self._running[1].interrupt(True)

    async def _run(self, job: _Job, work: Callable[[Decoder], Any]) -> Any:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._work, job, work))
        except asyncio.CancelledError:
            self._cancel(job)
            if job not in self._prewarms:
                self._make_way_for(job)
            raise

    def _work(self, job: _Job, work: Callable[[Decoder], Any]) -> Any:
        if job.cancelled:
            raise Interrupted
        with self._busy:
            decoder = self._load(job.options)
            with self._guard:
                self._running = job, decoder.llama
                decoder.llama.interrupt(job.cancelled)
            try:
                return work(decoder)
            finally:
                with self._guard:
                    self._running = None

    def _load(self, options: LoadOptions) -> Decoder:
        if self._loaded and self._loaded[0] != options:
            old, self._loaded = self._loaded[1], None
            old.llama.close()
        if not self._loaded:
            with contextlib.ExitStack() as on_failure:
                self._loaded = options, Decoder(on_failure.enter_context(Llama(options)))
                on_failure.pop_all()
        return self._loaded[1]


if __name__ == "__main__":
    host_service().serve(Host, _IDLE_SECONDS)
