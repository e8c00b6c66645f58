"""Hands one piece of work down the list of workers until one of them finishes it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.crew import Crew, Worker

T = TypeVar("T")

_LONGEST_WAIT = 900
_MOST_WAITS = 3


async def relay(
    crew: Crew,
    workers: Sequence[Worker],
    work: Callable[[Worker], Awaitable[T]],
    task: str,
    *,
    is_seated: bool,
) -> T:
    """A plan's task `is_seated`: it waits for one of the worker's slots, and holds it to the end.

    With nobody left to take over, such a task also sits out a rate limit whose end is known.
    """
    queue, waits = list(workers), _MOST_WAITS * is_seated
    while True:
        worker = queue.pop(0)
        async with worker.seats if is_seated else contextlib.nullcontext():
            if worker.is_resting and queue:
                continue
            if worker.is_down:
                raise _final(worker.outages[-1])
            began = time.monotonic()
            try:
                if is_seated:
                    await crew.widen(worker)
                outcome = await work(worker)
            except OrbitError as error:
                if not error.cause or error.is_final:
                    raise
                if not queue and waits and error.wait and error.wait <= _LONGEST_WAIT:
                    crew.decide(task, worker, error, worker)
                    await asyncio.sleep(error.wait)
                    queue, waits = [worker], waits - 1
                    continue
                crew.rest(worker, error, began)
                fit = [other for other in queue if not other.is_resting] or queue[-1:]
                if len(workers) > 1:
                    crew.decide(task, worker, error, fit[0] if fit else None)
                if not queue:
                    raise _final(error) from None
            else:
                worker.outages.clear()
                return outcome


def _final(error: OrbitError) -> OrbitError:
    error.is_final = True
    return error
