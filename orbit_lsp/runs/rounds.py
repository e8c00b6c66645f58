"""Asks one worker for candidates until one does not fail its check."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError, stops_work
from orbit_lsp.core.events import Check
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workers.rewriter import Retry
from orbit_lsp.workspace.snapshot import Draft

T = TypeVar("T")


class FailedChecks(OrbitError):
    cause = "failed checks"


async def in_rounds(
    engine: Engine,
    attempt: Callable[[Retry], Awaitable[T]],
    weigh: Callable[[T], Awaitable[Check]],
    retry: Retry,
    most: int,
) -> Check:
    """The last round's check. Each starts from the same draft, and reads the last one's failure."""
    start, seen = engine.draft.change, dict[Change, Check]()
    for number in range(retry.number, retry.number + most):
        engine.draft = Draft(engine.snapshot, start)
        try:
            written = await attempt(retry)
        except OrbitError as error:
            if not seen or stops_work(error):
                raise
            continue
        change = engine.draft.change
        check = seen[change] = seen.get(change) or await weigh(written)
        if check.verdict != "failed":
            break
        retry = retry_after(check, engine, number + 1)
    return check


def retry_after(check: Check, engine: Engine, number: int) -> Retry:
    """The engine's draft failed `check`. A resumed run words that as it did the first time."""
    paths = frozenset(frame.path for frame in frames_in(check.card, engine.draft))
    card = check.card or check.summary
    card = engine.ledger.first(str, card, check.command, check.failures, engine.draft.change)
    return Retry(number, f"failed this check:\n{card}", paths)
