"""A request in flight: a stream of events that ends in a result."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import Any

from orbit_lsp.core.events import Event, Notice, Progress, Result
from orbit_lsp.models.choice import Chooser
from orbit_lsp.runs.desk import Desk
from orbit_lsp.store.mailbox import Mailbox
from orbit_lsp.store.runs import Record


class Run:
    """Iterate over it for events, await it for the result, or both. It runs either way."""

    def __init__(
        self,
        record: Record,
        work: Callable[["Run"], Coroutine[Any, Any, Result]],
        mailbox: Mailbox,
        choose: Chooser | None,
    ) -> None:
        self.record = record
        self.id = record.result.id
        self.cancelled = asyncio.Event()
        self.is_kept = False
        """The user has the proposal on show in hand, so no other may take its place."""
        self.desk = Desk(mailbox, self.emit, choose)
        self._events: list[Event] = []
        self._news = asyncio.Event()
        self._task = asyncio.create_task(work(self))
        self._task.add_done_callback(lambda _: self._news.set())

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.record.result.notes.append(event.message)
        elif isinstance(event, Progress):
            self.record.progress = event.message
        self._events.append(event)
        self._news.set()

    @property
    def event_count(self) -> int:
        return len(self._events)

    def cancel(self) -> None:
        """The run ends with the status "cancelled"."""
        self.cancelled.set()

    @property
    def done(self) -> bool:
        return self._task.done()

    async def __aiter__(self) -> AsyncIterator[Event]:
        told = 0
        while told < len(self._events) or not self.done:
            if told < len(self._events):
                told += 1
                yield self._events[told - 1]
            else:
                self._news.clear()
                await self._news.wait()

    def __await__(self) -> Generator[Any, None, Result]:
        return self._result().__await__()

    async def _result(self) -> Result:
        try:
            return await asyncio.shield(self._task)
        except asyncio.CancelledError:
            self.cancel()
            raise
