"""Carries out one request on one snapshot. An edit is a plan of one task; a refactor has many."""

import asyncio
from dataclasses import replace
from functools import partial

import psutil

from orbit_lsp.context.prompts import edit_request, spare_tokens
from orbit_lsp.context.view import View, excerpts, view_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Event, Notice, Progress
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.core.settings import Settings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.models.choice import Chooser, obtain_model, present_model
from orbit_lsp.models.session import Session
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workers.rewriter import FIRST, Retry, Rewriter, Unchanged
from orbit_lsp.workspace.diff import follow
from orbit_lsp.workspace.listing import holds_home, is_project
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import join_lines, plain_lines, split_lines, whole_word

MAX_TASKS = 2000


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
        self._written: dict[tuple[Task, str | None], str] = {}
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
        return await view_of(self.draft, region, index, min(spare, self.settings.context_budget))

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

    async def carry_out(self, plan: Plan, retry: Retry = FIRST) -> None:
        """Do every task in the draft. One that fails fails them all: half a refactor is a break.

        A retry asks again only in the files that the failure points at, if it points at any.
        """
        if len(plan.tasks) > MAX_TASKS:
            raise UsageError(f"The plan has over {MAX_TASKS} tasks. Split the goal.")
        steps = await asyncio.to_thread(self._prepare, plan)
        blamed = retry.paths & {region.path for task, region in steps if task.instruction}
        for number, (task, planned) in enumerate(steps):
            before, now = self.snapshot.read(planned.path), self.draft.read(planned.path)
            region = followed(planned, before or "", now or "")
            if task.action == "replace":
                self._replace(region, task.word, task.to)
                continue
            if blamed and region.path not in blamed and (task, now) in self._written:
                self.draft.write(region.path, self._written[task, now])
                continue
            view = await self.view(region)
            if task.action == "create":
                room = await (await self.session()).model.context_size() // 4
                view.related = excerpts(
                    self.snapshot, [r for _, r in steps if not r.is_empty], room
                )
            try:
                emit = partial(self._emit_step, number, len(steps))
                await self.rewrite_in(view, region, task.instruction, emit, retry)
                self._written[task, now] = self.draft.read(region.path) or ""
            except Unchanged:
                if task.action == "create":
                    self.draft.write(region.path, "")
                self.emit(Notice(f"The model wrote nothing for {region}."))

    def admit(self, task: Task, taken: set[str]) -> Region:
        """Where a task works, if it is allowed. `taken` collects the plan's new paths."""
        if task.action == "create":
            return Region(self._new_path(task.target, taken), 0, 0)
        region = find_region(self.snapshot, task.target)
        if task.action in ("edit", "replace"):
            return region
        if self.snapshot.resolve(task.target) != region.path:
            raise UsageError(f"{task.action} takes a whole file, not {task.target}.")
        if (self.snapshot.root / task.target).is_symlink():
            raise UsageError(f"{task.target} is a link, which Orbit does not move or delete.")
        if task.action == "rename":
            self._new_path(task.to, taken)
        if task.action == "delete" and not self.settings.allow_delete:
            raise UsageError(
                f"The plan deletes {region.path}, which takes --allow-delete "
                "or the allow_delete setting."
            )
        return region

    def _new_path(self, name: str, taken: set[str]) -> str:
        path = self.snapshot.resolve(name)
        if path in taken or self.snapshot.read(path) is not None:
            raise UsageError(f"The plan would overwrite {path}. Edit it, or use another name.")
        taken.add(path)
        return path

    def _prepare(self, plan: Plan) -> list[tuple[Task, Region]]:
        """Check the whole plan, and do its moves and deletions, before the model is asked."""
        taken: set[str] = set()
        steps = [(task, self.admit(task, taken)) for task in plan.tasks]
        deleted = {region.path for task, region in steps if task.action == "delete"}
        for task, region in steps:
            if task.action == "rename":
                self.draft.move(region.path, self.snapshot.resolve(task.to))
        for path in deleted:
            self.draft.delete(path)
        return [(t, r) for t, r in steps if t.action != "rename" and r.path not in deleted]

    def _replace(self, region: Region, word: str, new_word: str) -> None:
        lines = split_lines(self.draft.read(region.path) or "")
        span = slice(region.start, region.end)
        replaced, count = whole_word(word).subn(lambda _: new_word, "".join(lines[span]))
        if not count:
            raise UsageError(f"{region} does not hold {word}. Make the plan again.")
        lines[span] = [replaced]
        self.draft.write(region.path, "".join(lines))

    async def rewrite_in(
        self, view: View, region: Region, instruction: str, emit: Emit, retry: Retry
    ) -> Region:
        text = self.draft.read(region.path) or ""
        rewriter = Rewriter(await self.session(), self.settings.attempts, emit)
        new_text = await rewriter.rewrite(text, region, view, instruction, retry)
        self.draft.write(region.path, new_text)
        return _rewritten(region, text, new_text)

    def _emit_step(self, number: int, count: int, event: Event) -> None:
        if isinstance(event, Progress):
            fraction = (number + (event.fraction or 0)) / count
            event = Progress(f"{number + 1}/{count} {event.message}", fraction)
        self.emit(event)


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
