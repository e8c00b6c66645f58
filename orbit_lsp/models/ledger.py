"""A run's account of its work: the tokens it has spent, and the steps it has finished.

A resumed run simply starts again. Each step that it comes to is looked up here first, by what
went into it, so nothing is paid for twice and no outcome is used for other inputs.
"""

import asyncio
import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from orbit_lsp.core.branching import Branch, Brancher, Fork, Token
from orbit_lsp.core.chat import Request, Usage, estimate_tokens
from orbit_lsp.core.errors import OverBudget
from orbit_lsp.core.stopwatch import Stopwatch
from orbit_lsp.store.steps import StepStore

T = TypeVar("T")

_CHAT_FORMAT_TOKENS = 64
_SHORTEST_REPLY = 16


class Ledger:
    def __init__(self, budget: int, steps: StepStore | None = None) -> None:
        self.budget = budget
        self.usage = Usage(**((steps and steps.get("usage")) or {}))
        self._steps, self._saved = steps, replace(self.usage)
        self._promised = 0
        self._repaid = asyncio.Event()
        self._asked = Counter[str]()

    def require(self, tokens: int = 1) -> int:
        """How many tokens are left beyond these. Calls in flight count at their longest."""
        if tokens > self._left:
            raise self.spent()
        return self._left - tokens

    @property
    def _left(self) -> int:
        return self.budget - self.usage.prompt_tokens - self.usage.generated_tokens - self._promised

    def spend(self, usage: Usage) -> None:
        self.usage.add(usage)
        self._save_usage()

    def spent(self) -> OverBudget:
        return OverBudget(
            f"The budget of {self.budget:,} tokens ran out. Raise it with --tokens or token_budget."
        )

    @contextlib.asynccontextmanager
    async def allowance(self, request: Request) -> AsyncIterator[Request]:
        """The request, with a reply no longer than the budget allows.

        Calls in flight seldom use all that they hold, so it waits for them before it is cut.
        """
        prompt = estimate_tokens(request.text) + _CHAT_FORMAT_TOKENS
        while self._promised and prompt + request.max_tokens > self._left:
            self._repaid.clear()
            await self._repaid.wait()
        most = min(request.max_tokens, self.require(prompt + _SHORTEST_REPLY) + _SHORTEST_REPLY)
        self._promised += prompt + most
        try:
            yield replace(request, max_tokens=most)
        finally:
            self._promised -= prompt + most
            self._repaid.set()

    def get(self, shape: type[T], *inputs: object) -> T | None:
        kept = self._steps.get(digest(inputs)) if self._steps else None
        return None if kept is None else _adapter(shape).validate_python(kept[0])

    def put(self, shape: type[T], outcome: T, *inputs: object) -> None:
        if self._steps:
            self._save_usage()
            self._steps.put(digest(inputs), [_adapter(shape).dump_python(outcome)])

    def _save_usage(self) -> None:
        if self._steps and self.usage != self._saved:
            self._saved = replace(self.usage)
            self._steps.put("usage", asdict(self.usage))

    def first(self, shape: type[T], value: T, *inputs: object) -> T:
        """`value`, unless the run has had another for these inputs before."""
        if (kept := self.get(shape, *inputs)) is not None:
            return kept
        self.put(shape, value, *inputs)
        return value

    async def once(
        self,
        shape: type[T],
        work: Callable[[], Awaitable[T]],
        *inputs: object,
        is_whole: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """What `work` gives. A run that asks the same twice gets two outcomes, in order."""
        key = digest(inputs)
        self._asked[key] += 1
        number = self._asked[key]
        if (outcome := self.get(shape, key, number)) is not None:
            return outcome
        is_kept = False
        try:
            if is_kept := is_whole(outcome := await work()):
                self.put(shape, outcome, key, number)
        finally:
            if not is_kept and self._asked[key] == number:
                self._asked[key] -= 1
        return outcome


class LedgeredBrancher:
    """Its callers count the tokens, as only they know which were read before."""

    def __init__(self, brancher: Brancher, ledger: Ledger, model: str) -> None:
        self._brancher, self._ledger, self._model = brancher, ledger, model

    async def read(self, text: str, spans: list[tuple[int, int]]) -> list[Token]:
        async def work() -> list[Token]:
            self._ledger.require(estimate_tokens(text))
            with Stopwatch() as reading:
                tokens = await self._brancher.read(text, spans)
            seconds = reading.seconds
            self._ledger.usage.add(Usage(read_seconds=seconds, decode_seconds=seconds))
            return tokens

        return await self._ledger.once(list[Token], work, self._model, text, spans)

    async def branch(self, text: str, forks: list[Fork], margin: int | None) -> list[Branch]:
        async def work() -> list[Branch]:
            self._ledger.require(len(forks) * _SHORTEST_REPLY)
            with Stopwatch() as writing:
                branches = await self._brancher.branch(text, forks, margin)
            self._ledger.usage.decode_seconds += writing.seconds
            return branches

        return await self._ledger.once(list[Branch], work, self._model, text, forks, margin)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:32]


@cache
def _cached_adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _adapter(shape: type[T]) -> TypeAdapter[T]:
    key: Any = shape
    return _cached_adapter(key)
