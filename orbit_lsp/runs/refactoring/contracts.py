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
from orbit_lsp.runs.refactoring.places import Places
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
    tasks, places = plan.by_id, Places(engine, plan.tasks)
    awaited = {name for task in plan.tasks for name in task.after}
    contracts: dict[str, Contract] = {}
    neighbours: dict[str | None, list[Contract]] = {None: []}
    for name in in_order({name: task.after for name, task in tasks.items()}):
        path = engine.snapshot.resolve(path_in(tasks[name].target))
        earlier = (other.task for other in neighbours[None] if covers(other.scope, path))
        task, region = places.settle(tasks[name], earlier)
        is_plain = not (task.after or task.check or task.scope or task.done or name in awaited)
        is_site = task.is_independent and is_plain and not (engine.worker.agent or region.is_empty)
        contract = Contract(name, task, region, places.scope(task, region), is_site)
        near = neighbours.setdefault(region.path if is_site else None, [])
        if len(near) == MAX_STEPS and not is_site:
            raise UsageError(f"The plan has over {MAX_STEPS:,} tasks. Split it into several.")
        contract.waits_for = [contracts[other] for other in task.after]
        contract.waits_for += filter(contract.overlaps, near)
        near.append(contract)
        contracts[name] = contract
    return list(contracts.values())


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
