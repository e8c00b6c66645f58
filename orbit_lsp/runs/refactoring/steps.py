"""Carries out a plan's tasks in the engine's draft."""

import asyncio
from functools import partial

from orbit_lsp.context.view import excerpts
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Event, Notice, Progress
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.engine import Engine, followed
from orbit_lsp.workers.rewriter import FIRST, Retry, Unchanged
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import split_lines, whole_word

MAX_TASKS = 2000


class Steps:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._written: dict[tuple[Task, str | None], str] = {}

    async def carry_out(self, plan: Plan, retry: Retry = FIRST) -> None:
        """Do every task in the draft. One that fails fails them all: half a refactor is a break.

        A retry asks again only in the files that the failure points at, if it points at any.
        """
        if len(plan.tasks) > MAX_TASKS:
            raise UsageError(f"The plan has over {MAX_TASKS} tasks. Split the goal.")
        steps = await asyncio.to_thread(self._prepare, plan)
        blamed = retry.paths & {region.path for task, region in steps if task.instruction}
        for number, (task, planned) in enumerate(steps):
            before, now = (
                self._engine.snapshot.read(planned.path),
                self._engine.draft.read(planned.path),
            )
            region = followed(planned, before or "", now or "")
            if task.action == "replace":
                self._replace(region, task.word, task.to)
                continue
            if blamed and region.path not in blamed and (task, now) in self._written:
                self._engine.draft.write(region.path, self._written[task, now])
                continue
            view = await self._engine.view(region)
            if task.action == "create":
                room = await (await self._engine.session()).model.context_size() // 4
                view.related = excerpts(
                    self._engine.snapshot, [r for _, r in steps if not r.is_empty], room
                )
            try:
                emit = partial(self._emit_step, number, len(steps))
                await self._engine.rewrite_in(view, region, task.instruction, emit, retry)
                self._written[task, now] = self._engine.draft.read(region.path) or ""
            except Unchanged:
                if task.action == "create":
                    self._engine.draft.write(region.path, "")
                self._engine.emit(Notice(f"The model wrote nothing for {region}."))

    def admit(self, task: Task, taken: set[str]) -> Region:
        """Where a task works, if it is allowed. `taken` collects the plan's new paths."""
        if task.action == "create":
            return Region(self._new_path(task.target, taken), 0, 0)
        region = find_region(self._engine.snapshot, task.target)
        if task.action in ("edit", "replace"):
            return region
        if self._engine.snapshot.resolve(task.target) != region.path:
            raise UsageError(f"{task.action} takes a whole file, not {task.target}.")
        if (self._engine.snapshot.root / task.target).is_symlink():
            raise UsageError(f"{task.target} is a link, which Orbit does not move or delete.")
        if task.action == "rename":
            self._new_path(task.to, taken)
        if task.action == "delete" and not self._engine.settings.allow_delete:
            raise UsageError(
                f"The plan deletes {region.path}, which takes --allow-delete "
                "or the allow_delete setting."
            )
        return region

    def _new_path(self, name: str, taken: set[str]) -> str:
        path = self._engine.snapshot.resolve(name)
        if path in taken or self._engine.snapshot.read(path) is not None:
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
                self._engine.draft.move(region.path, self._engine.snapshot.resolve(task.to))
        for path in deleted:
            self._engine.draft.delete(path)
        return [(t, r) for t, r in steps if t.action != "rename" and r.path not in deleted]

    def _replace(self, region: Region, word: str, new_word: str) -> None:
        lines = split_lines(self._engine.draft.read(region.path) or "")
        span = slice(region.start, region.end)
        replaced, count = whole_word(word).subn(lambda _: new_word, "".join(lines[span]))
        if not count:
            raise UsageError(f"{region} does not hold {word}. Make the plan again.")
        lines[span] = [replaced]
        self._engine.draft.write(region.path, "".join(lines))

    def _emit_step(self, number: int, count: int, event: Event) -> None:
        if isinstance(event, Progress):
            fraction = (number + (event.fraction or 0)) / count
            event = Progress(f"{number + 1}/{count} {event.message}", fraction)
        self._engine.emit(event)
