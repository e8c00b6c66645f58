"""Hands one piece of work down the list of workers until one of them finishes it."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.crew import Crew, Worker

T = TypeVar("T")


class _Resting(Exception):
    """The worker failed at another task while this one waited for a seat."""


async def relay(
    crew: Crew,
    workers: Sequence[Worker],
    work: Callable[[Worker], Awaitable[T]],
    task: str,
    *,
    is_seated: bool,
) -> T:
    """Work that `is_seated` waits for one of the worker's slots, and holds it to the end."""

    async def turn(worker: Worker, is_last: bool) -> T:
        def require_fit() -> None:
            if worker.is_resting and not is_last:
                raise _Resting
            if worker.is_down:
                raise worker.outages[-1]

        require_fit()
        async with await crew.seats(worker) if is_seated else contextlib.nullcontext():
            require_fit()
            try:
                return await work(worker)
            except OrbitError as error:
                note(worker, error)  # Before the seat goes to the next task.
                raise

    def note(worker: Worker, error: OrbitError) -> None:
        if error not in worker.outages and not error.is_final:
            crew.rest(worker, error)

    for number, worker in enumerate(workers, 1):
        later = workers[number:]
        try:
            outcome = await turn(worker, not later)
        except _Resting:
            continue
        except OrbitError as error:
            if not error.cause or error.is_final:
                raise
            note(worker, error)
            successor = next((w for w in later if not w.is_resting), later[-1] if later else None)
            if len(workers) > 1:
                crew.decide(task, worker, error, successor)
            if not successor:
                error.is_final = True
                raise
        else:
            if not worker.is_resting or not later:
                worker.outages.clear()
            return outcome
    raise AssertionError("the last worker returns or raises")
