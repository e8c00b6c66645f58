"""Turns a plan into contracts: where each task works, what it may touch, and what it waits for."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.graph import in_order
from orbit_lsp.core.plan import Plan, Task, covers
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace.targets import path_in

MAX_STEPS = 1000
"""Tasks in a plan, not counting sites."""


@dataclass(eq=False)
class Contract:
    id: str
    task: Task
    region: Region
    scope: tuple[str, ...]
    is_site: bool
    """It is one of many small changes that are written from the same text, and sifted together."""
    waits_for: list["Contract"] = field(default_factory=list)
    """Those that the task names, and earlier ones whose scopes overlap with its own."""

    def overlaps(self, other: "Contract") -> bool:
        if self.is_site:
            a, b = self.region, other.region
            return a.path == b.path and a.start < b.end and b.start < a.end
        return any(covers(self.scope, path) for path in other.scope) or any(
            covers(other.scope, path) for path in self.scope
        )


def draw_up(engine: Engine, plan: Plan) -> list[Contract]:
    """In an order that could be followed one by one."""
    tasks, taken = plan.by_id, set[str]()
    awaited = {name for task in plan.tasks for name in task.after}
    contracts: dict[str, Contract] = {}
    neighbours: dict[str | None, list[Contract]] = {}
    for name in in_order({name: task.after for name, task in tasks.items()}):
        task = tasks[name]
        region = admit(engine, task, taken)
        paths = (path_in(region.path) if task.is_exact else region.path, *task.scope)
        is_plain = not (task.after or task.check or task.scope or task.done or name in awaited)
        is_site = task.is_independent and is_plain and not engine.worker.agent
        contracts[name] = contract = Contract(
            name,
            task,
            region,
            tuple(dict.fromkeys(map(engine.snapshot.resolve, paths))),
            is_site and not is_folder(engine, region),
        )
        near = neighbours.setdefault(region.path if contract.is_site else None, [])
        if len(near) == MAX_STEPS and not contract.is_site:
            raise UsageError(f"The plan has over {MAX_STEPS:,} tasks. Split it into several.")
        contract.waits_for = [contracts[other] for other in task.after]
        contract.waits_for += filter(contract.overlaps, near)
        near.append(contract)
    return list(contracts.values())


def is_folder(engine: Engine, region: Region) -> bool:
    return (engine.snapshot.root / region.path).is_dir()


def admit(engine: Engine, task: Task, taken: set[str]) -> Region:
    """Where a task works, if it is allowed. `taken` collects the plan's new paths."""
    snapshot = engine.snapshot
    if task.action == "create":
        return Region(_new_path(engine, task.target, taken), 0, 0)
    path = snapshot.resolve(path_in(task.target))
    is_whole_folder = (snapshot.root / path).is_dir()
    if task.is_exact and ("::" in task.target or is_whole_folder):
        return Region(task.target, 0, 0)  # Its step checks it, against what earlier steps left.
    if task.action == "edit" and (
        is_whole_folder or (path in taken and snapshot.read(path) is None)
    ):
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
    taken.add(path)
    return path


async def side_by_side(
    contracts: Sequence[Contract], do: Callable[[Contract], Awaitable[None]]
) -> None:
    """Starts each as soon as all that it waits for are over. An error ends them all."""
    place = {contract: number for number, contract in enumerate(contracts)}
    sorter = TopologicalSorter({c: [o for o in c.waits_for if o in place] for c in contracts})
    sorter.prepare()
    running: dict[asyncio.Future[None], Contract] = {}
    over: asyncio.Queue[asyncio.Future[None]] = asyncio.Queue()
    try:
        while sorter.is_active():
            for contract in sorted(sorter.get_ready(), key=place.__getitem__):
                running[started := asyncio.ensure_future(do(contract))] = contract
                started.add_done_callback(over.put_nowait)
            job = await over.get()
            sorter.done(running.pop(job))
            job.result()
    finally:
        for job in running:
            job.cancel()
        await asyncio.gather(*running, return_exceptions=True)
