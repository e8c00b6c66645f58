"""Turns a goal into a plan. The model picks among places that exist; syntax finds a name's uses."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, Literal, Union

from pydantic import Field, create_model

from orbit_lsp.context.prompts import plan_request
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Progress
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.sites import sites_of
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region

_SEARCH_HITS = 8
_MOST_TARGETS = 40
_MOST_PLANNED = 20
_SMALL_FILE = 150

_NAME = r"[`'\"]?([^\W\d]\w*(?:\.\w+)*)(?:\(\))?[`'\"]?"
_RENAME = re.compile(
    rf"\s*rename\s+(?:[a-z]+\s+){{0,3}}?{_NAME}\s+(?:to|as|into)\s+{_NAME}"
    r"(?:,?\s+(?:everywhere|throughout|across|in all|in every|and update)\b[\w\s']*)?\.?\s*",
    re.I,
)
_REACHES_USES = re.compile(
    r"\b(callers?|call.?sites?|calls|usages?|uses|everywhere|references)\b", re.I
)


async def make_plan(engine: Engine, goal: str) -> Plan:
    engine.emit(Progress("Finding the code"))
    files = await asyncio.to_thread(engine.snapshot.files)
    named_files = _files_named(goal, files)
    rename = _RENAME.fullmatch(goal)
    if rename and not named_files:
        old, new = (name.rpartition(".")[2] for name in rename.groups())
        tasks = await _at_each_use(engine, old, f"Rename `{old}` to `{new}`.", imports=True)
        if not tasks:
            raise UsageError(f"No code in the workspace mentions {old}. Check its spelling.")
        return Plan(goal=goal, tasks=tasks)
    names = list(dict.fromkeys(re.findall(r"[^\W\d][\w.]*\w", goal)))
    defined = [hit for hit in await engine.index.definitions(names) if _is_named(hit.symbol, goal)]
    found = await engine.index.search(goal, _SEARCH_HITS, None)
    places = [f"{hit.path}:{hit.start}" for hit in (*defined, *found) if hit.symbol]
    targets = await asyncio.to_thread(_targets, engine, named_files, places)
    tasks = await _ask_model(engine, goal, targets, [*named_files, *(hit.path for hit in found)])
    for task in list(tasks):
        if task.action == "rename":
            tasks += await _follow_move(engine, task)
    if _REACHES_USES.search(goal):
        for name in dict.fromkeys((hit.symbol or "").rpartition(".")[2] for hit in defined):
            tasks += await _at_each_use(engine, name, goal, imports=False, planned=tasks)
    if not tasks:
        raise OrbitError("The model planned nothing. Name the files or functions in the goal.")
    return Plan(goal=goal, tasks=tasks)


def _files_named(goal: str, files: list[str]) -> list[str]:
    names = [name.rstrip(".") for name in re.findall(r"[\w./-]*[./][\w./-]*", goal)]
    return [
        path
        for path in files
        if any(
            f"/{path}".endswith(f"/{n}") or ("/" in n and path.startswith(n.rstrip("/") + "/"))
            for n in names
            if n
        )
    ]


def _is_named(symbol: str | None, goal: str) -> bool:
    """Whether the goal means the definition, and does not just share a plain word with it."""
    name = re.escape((symbol or "").rpartition(".")[2])
    plain = re.fullmatch(r"[A-Z]?[a-z]+", name)
    kind = "(function|method|class)"
    marked = rf"[`.]{name}\b|\b{name}\(|\b({kind}|of|to) {name}\b|\b{name} {kind}"
    return not plain or bool(re.search(marked, goal))


def _targets(engine: Engine, files: list[str], places: list[str]) -> dict[str, str]:
    """What the model may choose to edit, each with its signature."""
    targets = {}
    for path in files[:_MOST_TARGETS]:
        file = outline(path, engine.snapshot.read(path) or "")
        if len(file.lines) <= _SMALL_FILE:
            targets[path] = "the whole file"
        places = places + [
            f"{path}:{item.start + 1}" for item in file.definitions if item.is_function
        ]
    for place in places[: 2 * _MOST_TARGETS]:
        region = find_region(engine.snapshot, place)
        file = outline(region.path, engine.snapshot.read(region.path) or "")
        same = [item for item in file.definitions if item.symbol == region.symbol]
        if same and len(targets) < _MOST_TARGETS:
            targets[str(region) if len(same) == 1 else place] = same[0].signature[:120]
    return targets


async def _ask_model(
    engine: Engine, goal: str, targets: dict[str, str], files: list[str]
) -> list[Task]:
    path = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_./ -]{0,120}$")
    instruction = (str, Field(min_length=4, max_length=400))
    forms: dict[str, dict[str, Any]] = {
        "create": {"target": (str, path), "instruction": instruction}
    }
    if targets:
        forms["edit"] = {"target": _one_of(targets), "instruction": instruction}
    if files:
        forms["rename"] = {"target": _one_of(files), "to": (str, path)}
        forms["delete"] = {"target": _one_of(files)}
    shapes = tuple(
        create_model(action, __config__={"extra": "forbid"}, action=_one_of([action]), **fields)
        for action, fields in forms.items()
    )
    task: Any = Union[shapes]  # noqa: UP007 (built at run time)
    tasks = (list[task], Field(min_length=1, max_length=_MOST_PLANNED))
    shape = create_model("plan", __config__={"extra": "forbid"}, tasks=tasks)
    session = await engine.session()
    engine.emit(Progress("Planning"))
    listed = dict.fromkeys(files[:_MOST_TARGETS], "") | targets
    reply = await session.ask_for(shape, plan_request(listed, goal))
    planned = {(t["action"], t["target"]): Task(**t) for t in reply.model_dump()["tasks"]}
    return [task for task in planned.values() if _is_possible(engine, task)]


def _one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(dict.fromkeys(values))], ...


def _is_possible(engine: Engine, task: Task) -> bool:
    try:
        if task.action == "delete" and not engine.settings.allow_delete:
            raise UsageError("deleting is not allowed (see --allow-delete).")
        new = task.target if task.action == "create" else task.to
        if new and engine.snapshot.read(engine.snapshot.resolve(new)) is not None:
            raise UsageError(f"{new} exists.")
    except UsageError as error:
        engine.emit(Notice(f"Left out of the plan: {task.action} {task.target}, as {error}"))
        return False
    return True


async def _follow_move(engine: Engine, move: Task) -> list[Task]:
    old, new = PurePosixPath(move.target), PurePosixPath(move.to)
    if not language_of(move.target):
        return []
    instruction = f"The file {old} has moved to {new}. Update the references to it."
    if old.parent == new.parent:
        instruction = f"Rename the module `{old.stem}` to `{new.stem}`."
    return await _at_each_use(engine, old.stem, instruction, imports=True, module=True)


async def _at_each_use(
    engine: Engine,
    name: str,
    instruction: str,
    *,
    imports: bool,
    module: bool = False,
    planned: Iterable[Task] = (),
) -> list[Task]:
    covered = [await engine.region(task.target) for task in planned if task.action == "edit"]
    tasks = []
    for path in await engine.index.mentions(name):
        text = engine.snapshot.read(path) or ""
        sites = await asyncio.to_thread(sites_of, name, path, text, imports=imports, module=module)
        tasks += [
            Task(target=f"{path}:{site.start + 1}-{site.end}", instruction=instruction)
            for site in sites
            if not any(_holds(region, site) for region in covered)
        ]
    return tasks


def _holds(outer: Region, inner: Region) -> bool:
    return outer.path == inner.path and outer.start <= inner.start and inner.end <= outer.end
