"""Carries out the tasks that stand or fall together, one after another in the engine's draft."""

from orbit_lsp.context.view import excerpts
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Site, SiteState
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.engine import Engine, followed
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.workers.rewriter import Retry, Unchanged
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import split_lines, whole_word


def admit(engine: Engine, task: Task, taken: set[str]) -> Region:
    """Where a task works, if it is allowed. `taken` collects the plan's new paths."""
    snapshot = engine.snapshot
    if task.action == "create":
        return Region(_new_path(engine, task.target, taken), 0, 0)
    if task.is_exact and ("::" in task.target or (snapshot.root / task.target).is_dir()):
        return Region(task.target, 0, 0)  # Its step checks it, against what earlier steps left.
    region = find_region(snapshot, task.target)
    if task.action not in ("rename", "delete"):
        return region
    if snapshot.resolve(task.target) != region.path:
        raise UsageError(f"{task.action} takes a whole file, not {task.target}.")
    if (snapshot.root / task.target).is_symlink():
        raise UsageError(f"{task.target} is a link, which Orbit does not move or delete.")
    if task.action == "rename":
        _new_path(engine, task.to, taken)
    if task.action == "delete" and not engine.settings.allow_delete:
        raise UsageError(
            f"The plan deletes {region.path}, which takes --allow-delete "
            "or the allow_delete setting."
        )
    return region


def _new_path(engine: Engine, name: str, taken: set[str]) -> str:
    path = engine.snapshot.resolve(name)
    if path in taken or engine.snapshot.read(path) is not None:
        raise UsageError(f"The plan would overwrite {path}. Edit it, or use another name.")
    taken.add(path)
    return path


class Steps:
    def __init__(self, engine: Engine, steps: list[tuple[Task, Region]]) -> None:
        self._engine = engine
        deleted = {region.path for task, region in steps if task.action == "delete"}
        self._steps = [(t, r) for t, r in steps if t.action == "delete" or r.path not in deleted]
        self._written: dict[tuple[Task, str | None], str] = {}

    async def carry_out(self, retry: Retry, sites: list[Site]) -> None:
        """One task that fails fails them all: half a refactor is a break. Each adds to `sites`.

        A retry asks again only in the files that the failure points at, if it points at any.
        """
        blamed = retry.paths & {region.path for task, region in self._steps if task.instruction}
        pace = Pace([10 + r.end - r.start for _, r in self._steps], self._engine.emit)
        for task, region in self._steps:
            state: SiteState = "changed"
            reason = task.instruction or f"{task.action} {task.word}".strip()
            pace.begin(f"Writing {region}")
            try:
                await self._do(
                    task, region, retry, pace, is_settled=bool(blamed) and region.path not in blamed
                )
            except Unchanged:
                if task.action == "create":
                    self._engine.draft.write(region.path, "")
                self._engine.emit(Notice(f"The model wrote nothing for {region}."))
                state, reason = "skipped", "the model saw nothing to change"
            except OrbitError as error:
                state, reason = "failed", str(error)
                raise
            finally:
                sites.append(
                    Site(path=region.path, line=region.start + 1, state=state, reason=reason)
                )

    async def _do(
        self, task: Task, planned: Region, retry: Retry, pace: Pace, *, is_settled: bool
    ) -> None:
        engine = self._engine
        now = engine.draft.read(planned.path)
        region = followed(planned, engine.snapshot.read(planned.path) or "", now or "")
        if task.action == "delete":
            engine.draft.delete(region.path)
        elif task.action == "replace":
            self._replace(region, task.word, task.to)
        elif is_settled and (task, now) in self._written:
            engine.draft.write(region.path, self._written[task, now])
        else:
            view = await engine.view(region)
            if task.action == "create":
                room = await (await engine.session()).model.context_size() // 4
                edited = [other for _, other in self._steps if not other.is_empty]
                view.related = excerpts(engine.snapshot, edited, room)
            await engine.rewrite_in(view, region, task.instruction, pace, retry)
            self._written[task, now] = engine.draft.read(region.path) or ""

    def _replace(self, region: Region, word: str, new_word: str) -> None:
        lines = split_lines(self._engine.draft.read(region.path) or "")
        span = slice(region.start, region.end)
        replaced, count = whole_word(word).subn(lambda _: new_word, "".join(lines[span]))
        if not count:
            raise UsageError(f"{region} does not hold {word}. Make the plan again.")
        lines[span] = [replaced]
        self._engine.draft.write(region.path, "".join(lines))
