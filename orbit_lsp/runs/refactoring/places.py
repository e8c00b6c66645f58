"""Finds where a task works, and refuses the places that it may not have."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.plan import Task, covers
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace.diff import followed
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.targets import find_region, path_in
from orbit_lsp.workspace.text import whole_word


class Places:
    """A plan may call code by its name before the exact steps, or after. Drafts know the first."""

    def __init__(self, engine: Engine, tasks: Sequence[Task]) -> None:
        self._engine, self._taken = engine, set[str]()
        self._resolve = resolve = engine.snapshot.resolve
        self._exact = [task for task in tasks if task.is_exact]
        self._renames = [
            (resolve(task.target), resolve(task.to))
            for task in tasks
            if task.action == "rename" and "::" not in task.target
        ]
        self._moves = [
            (self._old_name(resolve(path_in(task.target))), task.target.partition("::")[2], task.to)
            for task in tasks
            if task.action == "move"
        ]

    def settle(self, task: Task, earlier: Iterable[Task]) -> tuple[Task, Region]:
        """The task in a draft's terms. Its region is empty if other tasks have yet to make it."""
        if task.is_exact or task.action == "create":
            return task, admit(self._engine, task, self._taken)
        written = path_in(task.target)
        path, rest = self._resolve(written), task.target.removeprefix(written)
        if (old := self._old_name(path)) != path:
            task = task.model_copy(update={"target": old + rest})
        try:
            region = admit(self._engine, task, self._taken)
        except UsageError:
            name = rest.removeprefix("::").split(".")[-1] if self._exists(old) else path
            makers = (str(other) for other in (*self._exact, *earlier))
            is_named = not name.startswith(":") and any(map(whole_word(name).search, makers))
            if task.action == "delete" or not (name and is_named):
                raise
            region = Region(old, 0, 0)
        for source, name, to in self._moves:
            if source == region.path and f"{region.symbol}.".startswith(f"{name}."):
                home = self._old_name(self._resolve(to))
                moved = task.model_copy(update={"target": f"{home}::{region.symbol}"})
                return moved, Region(home, 0, 0)
        return task, region

    def scope(self, task: Task, region: Region) -> tuple[str, ...]:
        """A path that the plan renames is there under both its names."""
        for name in task.scope:
            if "*" in name and not self._exists(name):
                raise UsageError(f"A scope lists files and folders, not patterns such as {name}.")
        own = path_in(region.path) if task.is_exact else region.path
        paths = list(map(self._resolve, (own, *task.scope)))
        others = [*map(self._old_name, paths), *(_renamed(path, self._renames) for path in paths)]
        return tuple(dict.fromkeys(paths + others))

    def _old_name(self, path: str) -> str:
        old = _renamed(path, [(new, old) for old, new in reversed(self._renames)])
        return old if old != path and self._exists(old) and not self._exists(path) else path

    def _exists(self, path: str) -> bool:
        snapshot = self._engine.snapshot
        return path in snapshot.buffers or (snapshot.root / path).exists()


def _renamed(path: str, renames: Sequence[tuple[str, str]]) -> str:
    for old, new in renames:
        path = new + path.removeprefix(old) if covers([old], path) else path
    return path


def is_folder(engine: Engine, region: Region) -> bool:
    return (engine.snapshot.root / region.path).is_dir()


def admit(engine: Engine, task: Task, taken: set[str]) -> Region:
    """Where a task works, if it is allowed. `taken` collects the plan's new paths."""
    snapshot = engine.snapshot
    if task.action == "create":
        if path_in(task.target) != task.target or task.target.endswith("/") or "*" in task.target:
            raise UsageError(f"create takes the name of one file, not {task.target}.")
        return Region(_new_path(engine, task.target, taken), 0, 0)
    path = snapshot.resolve(path_in(task.target))
    is_whole_folder = (snapshot.root / path).is_dir()
    is_new = path in taken and snapshot.read(path) is None
    if task.is_exact and ("::" in task.target or is_whole_folder or is_new):
        return Region(task.target, 0, 0)  # Its step checks it, against what earlier steps left.
    if (is_new and task.action != "delete") or (is_whole_folder and task.action == "edit"):
        return Region(path, 0, 0)  # Only when its turn comes is it known what is there.
    region = engine.locate(task.target)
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
    for folder in map(str, PurePosixPath(path).parents):
        if folder in taken or (engine.snapshot.root / folder).is_file():
            raise UsageError(f"The plan would make {path}, but {folder} is a file.")
    taken.add(path)
    return path


def as_it_stands(engine: Engine, task: Task, planned: Region) -> Region:
    """Where a task works in the engine's draft, after all that it waits for."""
    if task.action == "create" or is_folder(engine, planned):
        return planned
    before, now = engine.snapshot.read(planned.path), engine.draft.read(planned.path)
    is_whole, is_named = path_in(task.target) == task.target, "::" in task.target
    if before is not None and not is_whole:
        region = followed(planned, before, now or "")
        if not region.is_empty or (planned.is_empty and not is_named):
            return region
        if not is_named:
            raise OrbitError(f"An earlier task took away {task.target}. Name its new place.")
    try:
        made = Snapshot(engine.snapshot.root, {} if now is None else {planned.path: now})
        return find_region(made, task.target)
    except UsageError as error:
        raise OrbitError(f"{task.target} is not in what the earlier tasks left. {error}") from None
