"""Has the model plan a goal of no known kind, by choosing among places that exist."""

import asyncio
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, Union

from pydantic import Field

from orbit_lsp.context.prompts import plan_request
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Hit, Notice, Progress
from orbit_lsp.core.plan import Task, covers
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.runs.refactoring.places import admit
from orbit_lsp.runs.refactoring.sorting import one_of, shape
from orbit_lsp.runs.sites import Use, sites_of
from orbit_lsp.workers.exact.script_scopes import SCRIPTS
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.listing import governs_orbit
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region, path_in

_SEARCH_HITS = 8
_MOST_TARGETS = 40
_SMALL_FILE = 150


async def chosen_tasks(engine: Engine, goal: Goal, named: list[Hit]) -> list[Task]:
    """`named` are the definitions that the goal means."""
    text = goal.text
    # Search fills in only for a goal that names nothing: a small model edits all that it is shown.
    hits = named or ([] if goal.files else await _found(engine, text))
    places = [f"{hit.path}:{hit.start}" + ("" if hit.symbol else f"-{hit.end}") for hit in hits]
    targets = await asyncio.to_thread(_targets, engine.snapshot, goal.files, places)
    listed, tasks, taken = list(targets.items()), list[Task](), set[str]()
    for start in range(0, len(listed) or 1, _MOST_TARGETS):
        batch = await _ask_model(engine, goal, dict(listed[start : start + _MOST_TARGETS]))
        tasks += [t for t in batch if t not in tasks and _is_possible(engine, t, taken, text)]
    if len(tasks) == 1 and tasks[0].instruction:  # The user's words beat a model's retelling.
        tasks = [tasks[0].model_copy(update={"instruction": text})]
    if goal.reaches_callers:
        for name in dict.fromkeys((hit.symbol or "").rpartition(".")[2] for hit in named):
            instruction = f"Update the call to `{name}` for this change: {text}"
            tasks += await _at_each(engine, "call", name, instruction, planned=tasks)
    planned = {task.target.partition(":")[0] for task in tasks}
    for path in sorted({*goal.files, *(hit.path for hit in named)} - planned)[:_SEARCH_HITS]:
        engine.emit(Notice(f"The goal points at {path}, but the plan leaves it alone."))
    return sorted(tasks, key=lambda task: task.action != "create")


async def _found(engine: Engine, text: str) -> list[Hit]:
    """Within the scope of the engine's brief, if it has one."""
    if not (scope := engine.brief.scope):
        return await engine.index.search(text, _SEARCH_HITS, None)
    hits = await engine.index.search(f"{text} {' '.join(scope)}", _MOST_TARGETS, None)
    return [hit for hit in hits if covers(scope, hit.path)][:_SEARCH_HITS]


def _lines(path: str, start: int, end: int) -> str:
    return f"{path}:{start + 1}-{end}"


def _targets(snapshot: Snapshot, files: list[str], places: list[str]) -> dict[str, str]:
    """What the model may choose to edit, each with a hint of what is there."""
    targets = {}
    for path in files:
        file = outline(path, snapshot.read(path) or "")
        if len(file.lines) <= _SMALL_FILE:
            targets[path] = ", ".join(item.symbol for item in file.definitions)[:200]
        elif not any(place.startswith(f"{path}:") for place in places):
            places = places + [f"{path}:{d.start + 1}" for d in file.definitions if d.is_function]
    for place in places:
        region = find_region(snapshot, place)
        file = outline(region.path, snapshot.read(region.path) or "")
        same = [item.signature for item in file.definitions if item.symbol == region.symbol]
        hint = same[0] if same else file.lines[region.start].strip()
        targets[str(region) if len(same) == 1 else place] = hint[:120]
    return targets


async def _ask_model(engine: Engine, goal: Goal, targets: dict[str, str]) -> list[Task]:
    path = (str, Field(pattern=r"^[A-Za-z0-9_.][A-Za-z0-9_./ -]{0,120}$"))
    instruction = (str, Field(min_length=4, max_length=400))
    forms: dict[str, dict[str, Any]] = {}
    if targets:
        forms["edit"] = {"target": one_of(targets), "instruction": instruction}
    if goal.may_create or not targets:
        forms["create"] = {"target": path, "instruction": instruction}
    if goal.movable:
        forms["rename"] = {"target": one_of(goal.movable), "to": path}
    if goal.deletable:
        forms["delete"] = {"target": one_of(goal.deletable)}
    shapes = tuple(shape(name, action=one_of([name]), **fields) for name, fields in forms.items())
    task: Any = Union[shapes]  # noqa: UP007 (built at run time)
    most = len(targets) + len(goal.movable) + len(goal.deletable) + 4 * ("create" in forms)
    whole = shape("plan", tasks=(list[task], Field(min_length=1, max_length=most)))
    session = await engine.session()
    engine.emit(Progress("Planning"))
    listed = dict.fromkeys(goal.files[:_MOST_TARGETS], "") | targets
    reply = await session.ask_for(
        whole, plan_request(listed, list(forms), goal.text, engine.brief.background)
    )
    return list(dict.fromkeys(Task(**fields) for fields in reply.model_dump()["tasks"]))


def _is_possible(engine: Engine, task: Task, taken: set[str], goal: str) -> bool:
    try:
        for name in filter(None, (path_in(task.target), task.to)):
            path = engine.snapshot.resolve(name)
            if governs_orbit(path) and PurePosixPath(path).name not in goal:
                raise UsageError(f"{path} governs Orbit. To change it, name it in the goal.")
        admit(engine, task, taken)
    except UsageError as error:
        engine.emit(Notice(f"A task was left out. {error}"))
        return False
    return True


async def follow_move(engine: Engine, move: Task) -> list[Task]:
    """Edits for a moved file's importers, in a language whose imports Orbit cannot rewrite."""
    old, new = PurePosixPath(move.target), PurePosixPath(move.to)
    language = language_of(move.target)
    if not language or language.name in ("python", *SCRIPTS):
        return []
    instruction = f"The file {old} has moved to {new}. Update the references to it."
    if old.parent == new.parent:
        instruction = f"Rename the module `{old.stem}` to `{new.stem}`."
    return await _at_each(engine, "module", old.stem, instruction)


async def _at_each(
    engine: Engine, use: Use, name: str, instruction: str, planned: Iterable[Task] = ()
) -> list[Task]:
    covered = [await engine.region(task.target) for task in planned if task.action == "edit"]
    tasks = []
    for path in await engine.index.mentions(name):
        sites = await asyncio.to_thread(sites_of, use, name, path, engine.snapshot.read(path) or "")
        tasks += [
            Task(target=_lines(path, site.start, site.end), instruction=instruction)
            for site in sites
            if not any(r.path == path and r.start <= site.start < r.end for r in covered)
        ]
    return tasks
