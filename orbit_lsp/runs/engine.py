"""Carries out one request on one snapshot. An edit is a plan of one task; a refactor has many."""

import asyncio
from dataclasses import replace
from functools import cached_property

import psutil

from orbit_lsp.context.memory import Recall, recall
from orbit_lsp.context.prompts import edit_request, spare_tokens
from orbit_lsp.context.view import View, view_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.core.settings import Settings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.models.choice import Chooser, obtain_model, present_model
from orbit_lsp.models.session import Session
from orbit_lsp.runs.remembering import place_of
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.store.memory import Entry, MemoryStore
from orbit_lsp.workers.rewriter import FIRST, Retry, Rewriter
from orbit_lsp.workspace.diff import follow
from orbit_lsp.workspace.listing import holds_home, is_project
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import join_lines, plain_lines


class Engine:
    def __init__(
        self, snapshot: Snapshot, settings: Settings, emit: Emit, choose: Chooser | None = None
    ) -> None:
        self.snapshot = snapshot
        self.settings = settings
        self.emit = emit
        self.draft = Draft(snapshot)
        self.index = IndexClient(indexer_service(snapshot.root), snapshot)
        self.usage = Usage()
        self.choose = choose
        self._session: Session | None = None

    async def session(self) -> Session:
        if not self._session:
            model = await obtain_model(self.settings, self.choose, self.emit)
            self._session = Session(model, self.settings, self.usage)
            self.emit(Progress("Starting the model"))
        return self._session

    async def aclose(self) -> None:
        if self._session:
            await self._session.model.close()

    async def region(self, target: str) -> Region:
        return await asyncio.to_thread(find_region, self.snapshot, target)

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
        view = await view_of(self.draft, region, index, min(spare, self.settings.context_budget))
        view.recall = await self.recall(place_of(region))
        view.recall.budget = min(view.recall.budget, max(0, spare - self.settings.context_budget))
        return view

    async def recall(self, place: str) -> Recall:
        def gather() -> Recall:
            return recall(self.snapshot, self._remembered, place, self.settings.memory_budget)

        return await asyncio.to_thread(gather)

    @cached_property
    def _remembered(self) -> list[Entry]:
        """As it was when the run began: its own failures reach the model by its retries."""
        return MemoryStore(self.snapshot.root).entries()

    async def prewarm(self, target: str) -> None:
        """Nobody asked for this, so it never downloads, and reaches a server only if told to."""
        wanted = (
            not self.settings.base_url if self.settings.prewarm is None else self.settings.prewarm
        )
        if not wanted or await asyncio.to_thread(_is_on_battery):
            return
        if model := await asyncio.to_thread(present_model, self.settings):
            self._session = Session(model, self.settings, self.usage)
            region = await self.region(target)
            if await model.is_at_hand():
                await model.prewarm(edit_request(await self.view(region, asked=False)))

    async def rewrite(self, region: Region, instruction: str, retry: Retry = FIRST) -> Region:
        """Change a region of the draft, and return where it then stands."""
        return await self.rewrite_in(await self.view(region), region, instruction, self.emit, retry)

    async def rewrite_in(
        self, view: View, region: Region, instruction: str, emit: Emit, retry: Retry
    ) -> Region:
        text = self.draft.read(region.path) or ""
        rewriter = Rewriter(await self.session(), self.settings.attempts, emit)
        new_text = await rewriter.rewrite(text, region, view, instruction, retry)
        self.draft.write(region.path, new_text)
        return _rewritten(region, text, new_text)


def _is_on_battery() -> bool:
    battery = getattr(psutil, "sensors_battery", lambda: None)()
    return bool(battery and battery.power_plugged is False)


def followed(region: Region, old_text: str, new_text: str) -> Region:
    if old_text == new_text:
        return region
    start, end = follow(plain_lines(old_text), plain_lines(new_text), region.start, region.end)
    return replace(region, start=start, end=end)


def _rewritten(region: Region, old_text: str, new_text: str) -> Region:
    """Like `followed`, but lines added at either edge are the region's own."""
    old, new = plain_lines(old_text), plain_lines(new_text)
    after = len(old) - region.end
    above = follow(old, new, region.start - 1, region.start)[1] if region.start else 0
    return replace(region, start=min(above, len(new) - after), end=len(new) - after)
