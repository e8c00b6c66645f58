"""Spends a budget on whichever step promises most for its time, until a fix is proven.

The steps are to mutate a suspect, to have the model read it, to carry its forks on in a batch, to
ask for a rewrite, and to screen the likeliest candidates. The model and the checks take turns, as
the model's threads collapse when they share a core.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from orbit_lsp.checks.screen import Screen, Way
from orbit_lsp.core.branching import Brancher, Fork
from orbit_lsp.core.change import Patch
from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import Overflow
from orbit_lsp.core.events import Check, Emit, Progress
from orbit_lsp.workers.repair.excerpt import Text
from orbit_lsp.workers.repair.lead import FORKS, MUTATIONS, Lead
from orbit_lsp.workers.repair.lexing import pieces
from orbit_lsp.workers.repair.pool import Pool, smallest
from orbit_lsp.workspace.diff import Hunk, hunks

Step = tuple[float, Callable[[], Awaitable[None]]]
"""Its chance of a fix for each second that it takes, and the step."""

_WAVE, _WAVE_TOKENS = 64, 550
_BLOCK_WAVE, _BLOCK_WAVE_TOKENS = 16, 1000
# Later waves mostly find what earlier ones did.
_FADING = 0.6
_MOST_REWRITES = 8
_MOST_WEIGHED = 8
_SCREEN_SECONDS = 0.3
_SLOW_YET_RIGHT = 0.3
_HOPELESS = 1e-7
# A fix may only fit the tests if the model finds it less likely than the fault, or if it takes
# more than a few words and signs away. It stands, but the search goes on for a share of its time.
_FEW_PIECES = 3
_SECOND_THOUGHTS = 1 / 6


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
    doubt: Callable[[Lead, Patch], Awaitable[float]] | None = None
    """What else counts against a patch that passes, in the units of its log-likelihood."""


class Search:
    def __init__(self, leads: list[Lead], tools: Tools, seconds: float) -> None:
        self.tried = 0
        self.is_doubtful = False
        self._leads = leads
        self._tools = tools
        self._best: tuple[int, float] | None = None
        """Of the best fix so far: how many tests it mends, and its gain."""
        self._token_seconds = 0.007
        self._seconds = seconds
        self._deadline = self._settled = time.monotonic() + seconds
        self._likelihoods: dict[Text, float] = {}

    async def run(self) -> None:
        """Ends when a fix is settled, nothing is left to try, or the time is up."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._deadline - time.monotonic()):
                while time.monotonic() < self._settled:
                    steps = [step for lead in self._leads for step in self._steps(lead)]
                    rival = max((rate for rate, _ in steps), default=0)
                    steps.append((self._likeliest()[0], partial(self._screen, rival)))
                    rate, step = max(steps, key=lambda step: step[0])
                    if rate < _HOPELESS:
                        return
                    await step()

    def _steps(self, lead: Lead) -> Iterator[Step]:
        chance, token = lead.suspect.chance, self._token_seconds
        reading = (150 + 10 * len(lead.suspect.lines)) * token
        fresh = _FADING**lead.waves
        if not lead.is_mutated:
            yield MUTATIONS * chance / 0.3, partial(asyncio.to_thread, lead.mutate)
        if self._tools.brancher and not lead.is_read:
            yield FORKS * chance / reading, partial(self._read, lead)
        yield (
            fresh * lead.forks.chance(_WAVE) / (_WAVE_TOKENS * token),
            partial(self._branch, lead, lead.forks),
        )
        blocks = lead.block_forks.chance(_BLOCK_WAVE)
        yield blocks / (_BLOCK_WAVE_TOKENS * token), partial(self._branch, lead, lead.block_forks)
        if lead.rewrites < _MOST_REWRITES:
            hope = (0.04 if self._tools.is_small else 0.4) * 0.6**lead.rewrites
            yield hope * chance / (3 * reading), partial(self._rewrite, lead)

    def _likeliest(self) -> tuple[float, Lead, Way]:
        screen = self._tools.screen
        rated = (
            (pool.chance() * screen.width / screen.seconds(lead.file, way), lead, way)
            for lead in self._leads
            for way, pool in lead.candidates.items()
        )
        return max(rated, key=lambda entry: entry[0])

    # The model's steps

    async def _read(self, lead: Lead) -> None:
        assert self._tools.brancher
        self._say(f"Reading {lead.suspect}")
        tokens = []
        with contextlib.suppress(Overflow):
            tokens = await self._tools.brancher.read(lead.excerpt.text, lead.excerpt.spans)
        await asyncio.to_thread(lead.take_reading, tokens)
        self._tools.usage.prompt_tokens += max(
            (f.position for t in tokens for f in t.forks), default=0
        )

    async def _branch(self, lead: Lead, pool: Pool[Fork]) -> None:
        assert self._tools.brancher
        self._say(f"Branching in {lead.suspect}")
        is_block = pool is lead.block_forks
        lead.waves += not is_block
        forks, started = pool.take(_BLOCK_WAVE if is_block else 3 * _WAVE), time.monotonic()
        branches = await self._tools.brancher.branch(
            lead.excerpt.text, [fork for _, fork in forks], lead.margin if is_block else None
        )
        tokens = sum(len(branch.end.tokens) for branch in branches)
        seconds = time.monotonic() - started
        self._tools.usage.add(Usage(generated_tokens=tokens, model_seconds=seconds))
        if not is_block:
            self._token_seconds += (seconds / tokens - self._token_seconds) / 4
        for (chance, fork), branch in zip(forks, branches, strict=False):
            lead.take_branch(chance, fork, branch, pool)
        for chance, fork in forks[len(branches) :]:
            pool.add(chance, fork)

    async def _rewrite(self, lead: Lead) -> None:
        self._say(f"Rewriting {lead.suspect}")
        for patch in await self._tools.rewrite(lead):
            lead.offer(lead.suspect.chance / 4, patch)
            # Each of its parts is tried alone first, since the smallest fix is the best.
            for part in hunks(lead.file.lines[patch.start : patch.end], patch.lines)[:8]:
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
            while time.monotonic() < until:
                rate, lead, way = self._likeliest()
                if rate <= rival / 2:
                    return
                ((chance, patch),) = lead.candidates[way].take(1)
                patch, suspect = smallest(lead.file, patch), lead.suspect
                if way != "patient" and not lead.sieve.passes(patch):
                    await asyncio.sleep(0)
                    continue
                survives = await screen.try_patch(
                    lead.file, patch, suspect.tests, suspect.guards, way
                )
                self.tried += way != "patient"
                if survives:
                    survivors.append((lead, patch))
                elif survives is None and way != "patient":
                    lead.candidates["patient"].add(chance * _SLOW_YET_RIGHT, patch)

        await asyncio.gather(*(work() for _ in range(screen.width)))
        ranked: list[tuple[float, Lead, Patch]] = []
        for lead, patch in survivors:
            # Weighing them must leave time for the whole check.
            is_late = time.monotonic() + 3 * screen.whole_seconds + 2 > self._deadline
            is_enough = len(ranked) >= _MOST_WEIGHED // (1 + any(r[0] > 0 for r in ranked))
            ranked.append(
                (-math.inf if is_late or is_enough else await self._gain(lead, patch), lead, patch)
            )
        for gain, lead, patch in sorted(ranked, key=lambda entry: -entry[0]):
            await self._judge(lead, patch, gain)

    async def _judge(self, lead: Lead, patch: Patch, gain: float) -> None:
        screen, goal = self._tools.screen, lead.suspect.tests
        if self._best and (len(goal), gain) <= self._best:
            return
        check = await self._tools.judge(patch, goal)
        if check.verdict != "passed":
            screen.learn(check.failures)
            return
        mended = len(set(screen.failing) - set(check.old_failures))
        self._best = mended, gain
        # Even the right code is less likely for each piece that it adds.
        added = sum(h.new_end - h.new_start - (h.end - h.start) for h in _changes(lead, patch))
        self.is_doubtful = gain < -max(added, 0) and bool(self._tools.brancher)
        self.is_doubtful |= added < -_FEW_PIECES
        if all(len(other.suspect.tests) <= mended for other in self._leads):
            patience = _SECOND_THOUGHTS * self._seconds * self.is_doubtful
            self._settled = min(self._settled, time.monotonic() + patience)

    async def _gain(self, lead: Lead, patch: Patch) -> float:
        """How much likelier the model finds the code with a patch, less a charge for its size."""
        changes = _changes(lead, patch)
        # Less text is always likelier, so what a patch takes away is charged for.
        charge: float = 2 * sum(max(0, h.end - h.start - 1) for h in changes) + len(changes[1:])
        charge += await self._tools.doubt(lead, patch) if self._tools.doubt else 0
        if not (brancher := self._tools.brancher):
            return -charge - sum(h.new_end - h.new_start for h in changes)
        with contextlib.suppress(Overflow):
            before, after = versions = lead.excerpt.versions(patch)
            for text, span in (key for key in versions if key not in self._likelihoods):
                tokens = await brancher.read(text, [span])
                self._tools.usage.prompt_tokens += len(tokens)
                self._likelihoods[text, span] = sum(token.logprob for token in tokens)
            return self._likelihoods[after] - self._likelihoods[before] - charge
        return -charge

    def _say(self, doing: str) -> None:
        self._tools.emit(Progress(doing + f", {self.tried} tried" * bool(self.tried)))


def _changes(lead: Lead, patch: Patch) -> list[Hunk]:
    """Counted in words and signs."""
    versions = lead.file.lines[patch.start : patch.end], patch.lines
    return hunks(*([p for line in lines for p in pieces(line) if p.strip()] for lines in versions))
