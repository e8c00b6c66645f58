"""Takes a run's candidates before the judge, and keeps its proposal and verdict true."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from orbit_lsp.core.change import Change, Proposal, Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Check, Metrics, Proposed
from orbit_lsp.core.settings import Settings
from orbit_lsp.runs.admitting import CheckOption
from orbit_lsp.runs.consent import NotAllowed, obtain_sandbox
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.history import History
from orbit_lsp.runs.rounds import FailedChecks, in_rounds, retry_after
from orbit_lsp.runs.run import Run
from orbit_lsp.workers.rewriter import FIRST, Retry
from orbit_lsp.workspace import git
from orbit_lsp.workspace.deltas import proposal_of
from orbit_lsp.workspace.diff import followed
from orbit_lsp.workspace.drift import Sighting
from orbit_lsp.workspace.parts import stacked
from orbit_lsp.workspace.snapshot import Draft

if TYPE_CHECKING:  # A run without a check never loads the sandbox.
    from orbit_lsp.checks.judge import Judge

Attempt = Callable[[Retry], Awaitable[Region | None]]
"""Writes a candidate into the engine's draft, and says where it stands if it is one edit."""
Weigh = Callable[["Judge", Change], Awaitable[Check]]
Salvage = Callable[[Check], Change]
"""What is worth keeping of the draft, which failed that check. It may be nothing."""

SHOW_AFTER_SECONDS = 3.0
CUT_SHORT = Check(verdict="unchecked", summary="Not checked: the run ended before the check did.")
_RANK = {"failed": 0, "unchecked": 1, "passed": 2}


async def _by_its_checks(judge: "Judge", change: Change) -> Check:
    return await judge.weigh(change)


class Taken(Exception):
    """The user took a proposal while it was being checked, so the run ends with its verdict."""


class Trial:
    def __init__(
        self,
        engine: Engine,
        history: History,
        run: Run,
        option: CheckOption,
        read_settings: Callable[[], Settings],
        groundwork: Change,
    ) -> None:
        """`groundwork` is in the engine's snapshot already, and becomes part of the proposal."""
        self.engine = engine
        self.record = run.record
        self._groundwork = groundwork
        self.started = time.monotonic()
        self.history = history
        self._run = run
        self._obtain = partial(obtain_sandbox, engine, option, read_settings=read_settings)
        self._learn = partial(history.memory.learn_from_check, is_given=isinstance(option, str))
        self.judge: Judge | None = None
        self.sighting: Sighting | None = None
        """The files as they were before the first check."""
        self.proposed: Change = ()
        """The record's change, with the whole of its files."""
        self.refusal = ""
        """Why the project's commands may not run."""

    async def open(
        self, near: str, otherwise: str | None = None, *, own: str = ""
    ) -> "Judge | None":
        """Any question to the user comes here, before the model is asked.

        `otherwise` is the test command for a project that has none, and takes the same trust.
        `own` is a command that the user has agreed to, beyond the project's.
        """
        if not self.judge and not self.refusal:
            try:
                sandbox, commands, self.refusal = await self._obtain(
                    near, recipe=lambda: self.history.memory.recipe() or otherwise, own=own
                )
                from orbit_lsp.checks.judge import Judge
                from orbit_lsp.checks.runner import Runner

                keep = partial(self.history.store.keep, self._run.id)
                runner = Runner(sandbox, keep)
                self.sighting = await asyncio.to_thread(Sighting, self.engine.snapshot)
                self.judge = await asyncio.to_thread(Judge, runner, commands, self.engine.emit)
            except NotAllowed as refusal:
                self.refusal = str(refusal)
        return self.judge

    async def aclose(self) -> None:
        result = self.record.result
        so_far = result.metrics.model_dump(include={"seconds", "check_seconds"})
        result.metrics = Metrics(**asdict(self.engine.usage), **so_far)
        result.metrics.wait_seconds += self._run.desk.waiting.seconds
        if self.judge:
            result.metrics.check_seconds += self.judge.runner.sandbox.running.seconds
            await asyncio.to_thread(self.judge.runner.sandbox.close)

    async def rewrite(
        self, region: Region, instruction: str, weigh: Weigh = _by_its_checks
    ) -> None:
        await self.rounds(partial(self.engine.rewrite, region, instruction), region.path, weigh)

    async def rounds(
        self,
        attempt: Attempt,
        near: str,
        weigh: Weigh = _by_its_checks,
        most: int | None = None,
        salvage: Salvage = lambda _: (),
    ) -> None:
        """Ask for candidates until one does not fail. Each round reads the last one's failure."""
        await self.open(near)
        engine = self.engine

        async def write(retry: Retry) -> Region | None:
            region = await attempt(retry)
            if not engine.draft.change:
                raise OrbitError("Nothing came out changed. Say more exactly what should change.")
            return region

        async def judge(region: Region | None) -> Check:
            check = await self.weigh(engine.draft.change, region, weigh)
            if check.verdict == "failed" and (rest := salvage(check)):
                return await self.weigh(rest, region, weigh)
            return check

        await in_rounds(engine, write, judge, self._handover(), most or engine.settings.rounds)

    async def relay(self, work: Callable[[], Awaitable[None]], near: str) -> None:
        """Have each worker in turn do `work`, until its proposal does not fail."""
        await self.open(near)
        engine, result, start = self.engine, self.record.result, self.engine.draft.change

        async def turn() -> None:
            engine.draft = Draft(engine.snapshot, start)
            await work()
            if result.check and result.verdict == "failed":
                said = f"The proposal did not pass: {result.check.summary}"
                raise FailedChecks(said)

        try:
            await engine.relay(turn, among=engine.workers)
        except FailedChecks:
            if result.verdict != "failed":
                raise

    def _handover(self) -> Retry:
        """A worker that takes over reads what the last one failed on."""
        result, engine = self.record.result, self.engine
        if result.check and result.verdict == "failed" and engine.crew.decisions:
            return retry_after(result.check, engine.fork(self.proposed), 0)
        return FIRST

    async def weigh(self, change: Change, region: Region | None, weigh: Weigh) -> Check:
        """Judge a candidate. It becomes the run's proposal unless that has a better verdict."""
        if not (judge := self.judge):
            check = Check(verdict="unchecked", summary=f"Not checked: {self.refusal}.")
            await self._propose(change, region, check)
            return check
        from orbit_lsp.checks.formatting import formatted

        self._end_if_taken()
        tidy = await formatted(judge.runner.sandbox, judge.commands, change) or change
        if region:
            old, new = (Draft(judge.snapshot, c).read(region.path) or "" for c in (change, tidy))
            region = followed(region, old, new)
        is_first = self.record.result.verdict in (None, "failed")
        weighing = asyncio.ensure_future(weigh(judge, tidy))
        try:
            if is_first:
                await self._propose(tidy, region, CUT_SHORT)
            _, slow = await asyncio.wait([weighing], timeout=SHOW_AFTER_SECONDS)
            if shown := bool(slow) and is_first:
                await self._show(pending=True)
            check = await weighing
        finally:
            weighing.cancel()
            await asyncio.wait([weighing])
        if is_first or _RANK[check.verdict] >= _RANK[self.record.result.verdict or "failed"]:
            await self._propose(tidy, region, check)
        await asyncio.to_thread(self._learn, self.record, tidy, check)
        if shown:
            await self._show(pending=False)
            self._end_if_taken()
        return check

    def _end_if_taken(self) -> None:
        if self._run.is_kept or self.history.store.get(self._run.id).result.applied:
            raise Taken

    def withdraw(self) -> None:
        """Leave no proposal: a search's misses are not worth showing."""
        self.record.propose(Proposal(), None)
        self.record.region, self.proposed = None, ()

    async def _propose(self, change: Change, region: Region | None, check: Check) -> None:
        root, whole = self.engine.snapshot.root, stacked(self._groundwork, change)
        proposal = await asyncio.to_thread(proposal_of, whole, lambda: git.prefix(root))
        if self.sighting:
            self.record.others = await asyncio.to_thread(self.sighting.apart_from, whole)
        self.record.propose(proposal, check)
        self.record.region, self.proposed = region, whole
        self.engine.draft = Draft(self.engine.snapshot, change)

    async def _show(self, *, pending: bool) -> None:
        """What is stored while a run goes on is what the user was shown, and may apply."""
        await asyncio.to_thread(self.history.update, self.record)
        unknown = {"verdict": None, "check": None} if pending else {}
        self.engine.emit(Proposed(self.record.result.model_copy(update=unknown)))
