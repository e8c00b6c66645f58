"""Spends a budget on whichever step promises most for its time, until a fix is proven.

The steps are to screen the likeliest candidates, to have the model read a suspect, to carry its
forks on in a batch, and to ask it for a rewrite. Each chance is a share of a suspect's own.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from orbit_lsp.checks.screen import Screen
from orbit_lsp.core.branching import Brancher
from orbit_lsp.core.change import Patch
from orbit_lsp.core.chat import Usage, estimate_tokens
from orbit_lsp.core.errors import Overflow
from orbit_lsp.core.events import Check, Emit, Progress
from orbit_lsp.workers.repair.lead import Lead, smallest
from orbit_lsp.workers.repair.lexing import pieces
from orbit_lsp.workspace.diff import hunks

_WAVE = 64
_WAVE_TOKENS = 600
_BLOCKS = 32
_MOST_REWRITES = 8
_SCREEN_SECONDS = 0.4
# Below this chance a second, the search has nothing left that is worth the user's wait.
_HOPELESS = 1e-7
# A fix that the model finds less likely than the fault may only fit the tests. It stands, but
# the search goes on for this long in case a likelier one comes.
_SECOND_THOUGHTS = 10.0


@dataclass(frozen=True)
class Tools:
    screen: Screen
    brancher: Brancher | None
    rewrite: Callable[[Lead], Awaitable[list[Patch]]]
    judge: Callable[[Patch, list[str]], Awaitable[Check]]
    """Runs the whole check, given the failing tests that must pass."""
    is_small: bool
    usage: Usage
    emit: Emit


class Fix(NamedTuple):
    """Compared as a tuple, the better fix is the greater."""

    mended: int
    gain: float
    """In the model's log-likelihood, less a charge for the patch's size."""
    patch: Patch
    check: Check


class Search:
    def __init__(self, leads: list[Lead], tools: Tools) -> None:
        self._leads = leads
        self._tools = tools
        self.best: Fix | None = None
        self.tried = 0
        self._token_seconds = 0.008
        self._settled = math.inf

    async def run(self) -> None:
        """Ends when a fix is settled or nothing is left. If it is cancelled, `best` still holds."""
        while time.monotonic() < self._settled:
            rate, step = max(self._steps(), key=lambda step: step[0], default=(0, None))
            if not step or rate < _HOPELESS:
                return
            await step()

    def _steps(self) -> list[tuple[float, Callable[[], Awaitable[None]]]]:
        """Each possible step, with its chance of a fix for each second that it takes."""
        steps: list[tuple[float, Callable[[], Awaitable[None]]]] = []
        tools, token = self._tools, self._token_seconds
        for lead in self._leads:
            chance, size = lead.suspect.chance, estimate_tokens(lead.text)
            if tools.brancher and not lead.is_read:
                steps.append((0.5 * chance / (size * token), partial(self._read, lead)))
            elif forks := lead.best_forks(_WAVE):
                steps.append(
                    (sum(c for c, _ in forks) / (_WAVE_TOKENS * token), partial(self._branch, lead))
                )
            if lead.rewrites < _MOST_REWRITES:
                hope = (0.05 if tools.is_small else 0.4) * 0.5**lead.rewrites
                steps.append((hope * chance / (3 * size * token), partial(self._rewrite, lead)))
        rival = max((rate for rate, _ in steps), default=0)
        if likeliest := self._likeliest():
            steps.append((self._screen_rate(likeliest), partial(self._screen, rival)))
        return steps

    def _likeliest(self) -> Lead | None:
        return max(
            (lead for lead in self._leads if lead.peek()), key=self._screen_rate, default=None
        )

    def _screen_rate(self, lead: Lead) -> float:
        screen, best = self._tools.screen, lead.peek()
        if not best:
            return 0.0
        warm = screen.is_warm_for(lead.file, best[1])
        return best[0] * screen.width / (screen.warm_seconds if warm else screen.cold_seconds)

    # The model's steps. Checks wait meanwhile, as its threads collapse when they share a core.

    async def _read(self, lead: Lead) -> None:
        assert self._tools.brancher
        self._say(f"Reading {lead.suspect}")
        tokens = []
        with contextlib.suppress(Overflow):
            tokens = await self._tools.brancher.read(lead.text, lead.spans)
        lead.take_reading(tokens)
        self._tools.usage.prompt_tokens += max(
            (f.position for t in tokens for f in t.forks), default=0
        )

    async def _branch(self, lead: Lead) -> None:
        assert self._tools.brancher
        self._say(f"Branching in {lead.suspect}")
        # Now and then, the best forks of a short function are carried on to its end.
        whole = lead.waves % 4 == 2 and len(lead.suspect.lines) < 30
        forks = lead.favourite_forks(lead.waves // 4 * _BLOCKS, _BLOCKS) if whole else []
        margin = lead.margin if forks else None
        forks = forks or lead.best_forks(3 * _WAVE)
        started = time.monotonic()
        branches = await self._tools.brancher.branch(lead.text, [fork for _, fork in forks], margin)
        tokens = sum(len(branch.end.tokens) for branch in branches)
        self._tools.usage.generated_tokens += tokens
        self._token_seconds += ((time.monotonic() - started) / tokens - self._token_seconds) / 4
        lead.take_branches(forks, branches)

    async def _rewrite(self, lead: Lead) -> None:
        self._say(f"Rewriting {lead.suspect}")
        for patch in await self._tools.rewrite(lead):
            # Each of its parts is tried alone as well, since the smallest fix is the best.
            parts = hunks(lead.file.lines[patch.start : patch.end], patch.lines)
            lead.offer(lead.suspect.chance / 4, patch)
            for part in parts[:8]:
                lines = patch.lines[part.new_start : part.new_end]
                alone = Patch(patch.path, patch.start + part.start, patch.start + part.end, lines)
                lead.offer(lead.suspect.chance / 3, alone)
        lead.rewrites += 1

    # Trying candidates

    async def _screen(self, rival: float) -> None:
        self._say("Trying candidates")
        screen, until = self._tools.screen, time.monotonic() + _SCREEN_SECONDS
        survivors: list[tuple[Lead, Patch]] = []

        async def work() -> None:
            while (lead := self._likeliest()) and self._screen_rate(lead) >= rival / 2:
                if time.monotonic() > until:
                    return
                if patch := lead.pop():
                    self.tried += 1
                    patch, suspect = smallest(lead.file, patch), lead.suspect
                    if (
                        await screen.try_patch(lead.file, patch, lead.suspect.tests, suspect.guards)
                    ).survives:
                        survivors.append((lead, patch))

        await asyncio.gather(*(work() for _ in range(screen.width)))
        gains = [await self._gain(lead, patch) for lead, patch in survivors]
        for gain, (lead, patch) in sorted(
            zip(gains, survivors, strict=True), key=lambda pair: -pair[0]
        ):
            await self._judge(lead, patch, gain)

    async def _judge(self, lead: Lead, patch: Patch, gain: float) -> None:
        failing = self._tools.screen.failing
        if self.best and (len(lead.suspect.tests), gain) <= self.best[:2]:
            return
        check = await self._tools.judge(patch, lead.suspect.tests)
        if check.verdict != "passed":
            self._tools.screen.learn(check.failures)
            return
        mended = len(set(failing) - set(check.old_failures))
        self.best = Fix(mended, gain, patch, check)
        if all(len(other.suspect.tests) <= mended for other in self._leads):
            patience = _SECOND_THOUGHTS if gain < 0 and self._tools.brancher else 0
            self._settled = min(self._settled, time.monotonic() + patience)

    async def _gain(self, lead: Lead, patch: Patch) -> float:
        old, new = (
            [p for line in lines for p in pieces(line) if p.strip()]
            for lines in (lead.file.lines[patch.start : patch.end], patch.lines)
        )
        changes = hunks(old, new)
        # Less text is always likelier, so what a patch takes away is charged for.
        gain = -float(sum(max(0, h.end - h.start - 1) for h in changes)) - len(changes[1:])
        if not (brancher := self._tools.brancher):
            return gain - sum(h.new_end - h.new_start for h in changes)
        with contextlib.suppress(Overflow):
            before, after = [
                await brancher.read(text, [span]) for text, span in lead.texts_around(patch)
            ]
            gain += sum(token.logprob for token in after) - sum(token.logprob for token in before)
        return gain

    def _say(self, doing: str) -> None:
        self._tools.emit(Progress(doing + f", {self.tried} tried" * bool(self.tried)))
