"""Carries out one request on one snapshot. An edit is a plan of one task; a refactor has many."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeVar

import psutil

from orbit_lsp.context.briefs import Assignment
from orbit_lsp.context.memory import Recall, recall
from orbit_lsp.context.prompts import edit_request, spare_tokens
from orbit_lsp.context.view import View, view_of
from orbit_lsp.core.change import Change, Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit
from orbit_lsp.core.plan import Brief
from orbit_lsp.core.settings import Settings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.models.choice import Chooser, is_present
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.models.session import Session
from orbit_lsp.runs.crew import Crew, Worker
from orbit_lsp.runs.desk import Desk
from orbit_lsp.runs.relay import relay
from orbit_lsp.runs.remembering import place_of
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.store.memory import Entry, MemoryStore
from orbit_lsp.store.steps import StepStore
from orbit_lsp.workers.rewriter import FIRST, Retry, Rewriter
from orbit_lsp.workers.spelled import spelled_out
from orbit_lsp.workspace.deltas import checksums, checksums_in, digest_of, fingerprint
from orbit_lsp.workspace.diff import follow, followed
from orbit_lsp.workspace.listing import holds_home, is_project
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region, path_in
from orbit_lsp.workspace.text import join_lines, plain_lines

T = TypeVar("T")


@dataclass(frozen=True)
class _Located:
    region: Region
    digest: str | None
    """Of its file at the time."""


class Engine:
    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        emit: Emit,
        choose: Chooser | None = None,
        steps: StepStore | None = None,
        desk: Desk | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.settings = settings
        self.emit = emit
        self.draft = Draft(snapshot)
        self.index = IndexClient(indexer_service(snapshot.root), snapshot, emit)
        self.ledger = Ledger(settings.token_budget, steps)
        self.usage = self.ledger.usage
        self.choose = choose
        self.desk = desk
        self.crew = Crew(settings, self.ledger, choose, emit)
        self.worker = self.crew.workers[0]
        """Whose turn it is."""
        self.brief = Brief()
        self._digests: dict[str, str | None] = {}

    def reconfigure(self, settings: Settings) -> None:
        self.settings, self.ledger.budget = settings, settings.token_budget
        self.crew.muster(settings)
        self.worker = self.crew.workers[0]

    def fork(self, change: Change | None = None) -> Self:
        """For work beside this engine's: the same crew and budget, and a draft of its own."""
        other = copy.copy(self)
        other.draft = Draft(self.snapshot, self.draft.change if change is None else change)
        return other

    async def relay(
        self,
        work: Callable[[], Awaitable[T]],
        task: str = "",
        *,
        among: Sequence[Worker] | None = None,
        is_seated: bool = False,
    ) -> T:
        """Have each worker in turn try `work`, until one gets through. By default, the models."""

        async def turn(worker: Worker) -> T:
            self.worker = worker
            return await work()

        workers = self.models if among is None else among
        return await relay(self.crew, workers, turn, task, is_seated=is_seated)

    @property
    def workers(self) -> list[Worker]:
        """The present one, and those who would take over."""
        workers = self.crew.workers
        return workers[workers.index(self.worker) :] if self.worker in workers else [self.worker]

    @property
    def models(self) -> list[Worker]:
        if models := [w for w in self.workers if not w.agent] or self.crew.planners:
            return models
        raise UsageError("This needs a model, and only agents are listed. Add one to workers.")

    async def session(self) -> Session:
        """Of the present worker or, in an agent's turn, the nearest model."""
        return await self.crew.session(self.models[0])

    async def slots(self) -> int:
        return await self.crew.slots(self.models[0])

    async def aclose(self) -> None:
        await self.crew.close()

    async def region(self, target: str) -> Region:
        return await asyncio.to_thread(self.locate, target)

    def locate(self, target: str) -> Region:
        """In a resumed run, a target means what it meant at first, wherever that now stands."""
        path = self.snapshot.resolve(path_in(target))
        if (now := self.snapshot.read(path)) is None:
            return find_region(self.snapshot, target)
        now = now.replace("\r\n", "\n")
        if not (first := self.ledger.get(_Located, "region of", target)):
            if path not in self._digests:
                self._digests[path] = digest_of(now)
                self.ledger.put(str, fingerprint(now), "lines of", self._digests[path])
            first = _Located(find_region(self.snapshot, target), self._digests[path])
            self.ledger.put(_Located, first, "region of", target)
        elif first.digest != digest_of(now):
            then = checksums_in(self.ledger.get(str, "lines of", first.digest) or "")
            start, end = follow(then, checksums(now), first.region.start, first.region.end)
            return replace(first.region, start=start, end=end)
        return first.region

    async def code_at(self, target: str) -> Region:
        """Like `region`, for a request that makes no sense on a blank line."""
        region = await self.region(target)
        if region.is_empty:
            raise UsageError(f"There is no code at {region}. Choose a line or range that has some.")
        return region

    async def view(self, region: Region, *, echoed: bool = True, asked: bool = True) -> View:
        code = join_lines(
            plain_lines(self.draft.read(region.path) or "")[region.start : region.end]
        )
        context_size = await (await self.session()).model.context_size()
        spare = spare_tokens(region, code, context_size, echoed=echoed)
        root = self.snapshot.root
        index = self.index if (not holds_home(root) if asked else is_project(root)) else None
        budget = self.models[0].settings.context_budget
        view = await view_of(self.draft, region, index, min(spare, budget))
        view.recall, view.brief = await self.recall(place_of(region)), self.brief
        view.recall.budget = min(view.recall.budget, max(0, spare - budget))
        return view

    async def recall(self, place: str) -> Recall:
        def gather() -> Recall:
            return recall(
                self.snapshot, self._remembered, place, self.worker.settings.memory_budget
            )

        return await asyncio.to_thread(gather)

    @cached_property
    def _remembered(self) -> list[Entry]:
        """As it was when the run began: its own failures reach the model by its retries."""
        own = self.desk.mailbox.run_id if self.desk else None
        return [entry for entry in MemoryStore(self.snapshot.root).entries() if entry.run != own]

    async def prewarm(self, target: str) -> None:
        """Nobody asked for this, so it never downloads, and reaches a server only if told to."""
        worker = self.worker
        wanted = worker.settings.prewarm
        wanted = not worker.settings.base_url if wanted is None else wanted
        if worker.agent or not wanted or await asyncio.to_thread(_is_on_battery):
            return
        if await asyncio.to_thread(is_present, worker.settings):
            model, region = (await self.session()).model, await self.region(target)
            if await model.is_at_hand():
                await model.prewarm(edit_request(await self.view(region, asked=False)))

    def instructed(self, instruction: str) -> str:
        """With what the user has added since the run began."""
        return "\n".join([instruction, *(self.desk.mailbox.instructions() if self.desk else ())])

    async def rewrite(self, region: Region, instruction: str, retry: Retry = FIRST) -> Region:
        """Change a region of the draft, and return where it then stands."""
        before = self.draft.read(region.path) or ""
        spell = partial(spelled_out, self.draft, region, self.instructed(instruction))
        if retry == FIRST and (new_text := await asyncio.to_thread(spell)):
            self.draft.write(region.path, new_text)
            return _rewritten(region, before, new_text)
        if not self.worker.agent:
            view = await self.view(region)
            return await self.rewrite_in(view, region, instruction, self.emit, retry)
        await self.delegate(region, instruction, retry)
        return followed(region, before, self.draft.read(region.path) or "")

    async def delegate(self, region: Region, instruction: str, retry: Retry) -> None:
        """The present worker is an agent. Unless the brief says more, its scope is the file."""
        from orbit_lsp.workers.delegating import delegate

        assert self.worker.agent and self.desk
        brief = replace(self.brief, scope=self.brief.scope or (region.path,))
        names = {file.old_path: file.path for file in self.draft.change}
        seen = replace(region, path=names.get(region.path, region.path))  # It sees moves made.
        where = seen.path if seen.is_empty and not seen.start else str(seen)
        task = Assignment(
            self.instructed(instruction), where, brief, await self.recall(place_of(region))
        )
        self.draft = await delegate(
            self.worker.name,
            self.worker.agent,
            self.draft,
            task,
            retry,
            may_delete=self.settings.allow_delete,
            ledger=self.ledger,
            approve=self.desk.choose,
            emit=self.emit,
        )

    async def rewrite_in(
        self, view: View, region: Region, instruction: str, emit: Emit, retry: Retry
    ) -> Region:
        text = self.draft.read(region.path) or ""
        rewriter = Rewriter(await self.session(), self.settings.attempts, emit)
        new_text = await rewriter.rewrite(text, region, view, self.instructed(instruction), retry)
        self.draft.write(region.path, new_text)
        return _rewritten(region, text, new_text)


def _is_on_battery() -> bool:
    battery = getattr(psutil, "sensors_battery", lambda: None)()
    return bool(battery and battery.power_plugged is False)


def _rewritten(region: Region, old_text: str, new_text: str) -> Region:
    """Like `followed`, but lines added at either edge are the region's own."""
    old, new = plain_lines(old_text), plain_lines(new_text)
    after = len(old) - region.end
    above = follow(old, new, region.start - 1, region.start)[1] if region.start else 0
    return replace(region, start=min(above, len(new) - after), end=len(new) - after)
