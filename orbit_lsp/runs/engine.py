"""Carries out one request on one snapshot. An edit is a plan of one task; a refactor has many."""

import asyncio
from dataclasses import replace

from orbit_lsp.context.prompts import edit_request, explain_request, spare_tokens
from orbit_lsp.context.view import View, view_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Emit, Event, Notice, Progress, Text
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.core.settings import Settings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.models.choice import Chooser, obtain_model, present_model
from orbit_lsp.models.session import Session
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workers.rewriter import Rewriter, Unchanged
from orbit_lsp.workspace.diff import follow
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import join_lines, plain_lines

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
        self._choose = choose
        self._session: Session | None = None

    async def session(self) -> Session:
        if not self._session:
            model = await obtain_model(self.settings, self._choose, self.emit)
            self._session = Session(model, self.settings, self.usage)
            self.emit(Progress("Starting the model"))
        return self._session

    async def aclose(self) -> None:
        if self._session:
            await self._session.model.close()

    async def region(self, target: str) -> Region:
        return await asyncio.to_thread(find_region, self.snapshot, target)

    async def view(self, region: Region, *, echoed: bool = True) -> View:
        code = join_lines(
            plain_lines(self.draft.read(region.path) or "")[region.start : region.end]
        )
        context_size = await (await self.session()).model.context_size()
        spare = spare_tokens(region, code, context_size, echoed=echoed)
        return await view_of(
            self.draft, region, self.index, min(spare, self.settings.context_budget)
        )

    async def prewarm(self, target: str) -> None:
        """Nobody asked for this, so it never downloads, and reaches a server only if told to."""
        wanted = (
            not self.settings.base_url if self.settings.prewarm is None else self.settings.prewarm
        )
        if wanted and (model := await asyncio.to_thread(present_model, self.settings)):
            self._session = Session(model, self.settings, self.usage)
            region = await self.region(target)
            if await model.is_at_hand():
                await model.prewarm(edit_request(await self.view(region)))

    async def explain(self, target: str, question: str) -> str:
        region = await self.region(target)
        if region.is_empty:
            raise UsageError(f"There is no code at {region}. Choose a line or range that has some.")
        request = explain_request(await self.view(region, echoed=False), question)
        self.emit(Progress(f"Reading {region}"))
        reply = await (await self.session()).ask(request, lambda piece: self.emit(Text(piece)))
        if not reply.text.strip():
            raise OrbitError("The model gave no answer. Ask again, or try another model.")
        if reply.finish != "stop":
            self.emit(Notice("The answer was cut off."))
        return reply.text.strip()

    async def rewrite(self, region: Region, instruction: str, emit: Emit | None = None) -> Region:
        """Change a region of the draft, and return where it then stands."""
        text = self.draft.read(region.path) or ""
        view = await self.view(region)
        rewriter = Rewriter(await self.session(), self.settings.attempts, emit or self.emit)
        new_text = await rewriter.rewrite(text, region, view, instruction)
        self.draft.write(region.path, new_text)
        return _rewritten(region, text, new_text)

    async def carry_out(self, plan: Plan) -> None:
        """Do every task in the draft. One that fails fails them all: half a refactor is a break."""
        if len(plan.tasks) > MAX_TASKS:
            raise UsageError(f"The plan has over {MAX_TASKS} tasks. Split the goal.")
        steps = await asyncio.to_thread(self._prepare, plan)
        for number, (task, region) in enumerate(steps):

            def counted(event: Event, number: int = number) -> None:
                if isinstance(event, Progress):
                    fraction = (number + (event.fraction or 0)) / len(steps)
                    event = Progress(f"{number + 1}/{len(steps)} {event.message}", fraction)
                self.emit(event)

            before, now = self.snapshot.read(region.path), self.draft.read(region.path)
            try:
                await self.rewrite(
                    followed(region, before or "", now or ""), task.instruction, counted
                )
            except Unchanged:
                if task.action == "create":
                    raise
                self.emit(Notice(f"The model saw nothing to change in {region}."))

    def _prepare(self, plan: Plan) -> list[tuple[Task, Region]]:
        """Check the whole plan, and do its moves and deletions, before the model is asked."""
        steps = []
        taken: set[str] = set()
        for task in plan.tasks:
            if task.action == "edit":
                steps.append((task, find_region(self.snapshot, task.target)))
            elif task.action == "create":
                steps.append((task, Region(self._new_path(task.target, taken), 0, 0)))
            elif self.draft.read(path := find_region(self.snapshot, task.target).path) is None:
                raise UsageError(f"The plan deletes {path} and also uses it. Remove one task.")
            elif task.action == "rename":
                self.draft.move(path, self._new_path(task.to, taken))
            elif task.target != path and self.snapshot.resolve(task.target) != path:
                raise UsageError(f"delete takes a whole file, not {task.target}. Use an edit task.")
            elif self.settings.allow_delete:
                self.draft.delete(path)
            else:
                raise UsageError(
                    f"The plan deletes {path}. Allow that with --allow-delete or the allow_delete "
                    "setting, or take the task out."
                )
        return [
            (t, r) for t, r in steps if t.action == "create" or self.draft.read(r.path) is not None
        ]

    def _new_path(self, name: str, taken: set[str]) -> str:
        path = self.snapshot.resolve(name)
        if path in taken or self.snapshot.read(path) is not None:
            raise UsageError(f"The plan would overwrite {path}. Edit it, or choose another name.")
        taken.add(path)
        return path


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
