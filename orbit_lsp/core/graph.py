"""The order of a plan's tasks, and their graph drawn in text."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

from orbit_lsp.core.events import TaskReport, TaskState
from orbit_lsp.core.printing import clipped

_MARKS: dict[TaskState, str] = {
    "waiting": "○",
    "running": "◐",
    "written": "●",
    "done": "✓",
    "skipped": "·",
    "failed": "✗",
    "blocked": "⊘",
}
_MOST_LANES = 12


def in_order(after: Mapping[str, Iterable[str]]) -> list[str]:
    """Each name after those that it waits for, and otherwise as given. Raises CycleError."""
    names = list(after)
    place = {name: number for number, name in enumerate(names)}
    sorter = TopologicalSorter(after)
    sorter.prepare()
    ready, ordered = list[int](), list[str]()
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, place[name])
        ordered.append(names[heapq.heappop(ready)])
        sorter.done(ordered[-1])
    return ordered


def draw(tasks: Sequence[TaskReport], width: int = 72) -> str:
    """A row for each task. Its line runs down to the last task that waits for it."""
    by_id = {task.id: task for task in tasks}
    tasks = [by_id[name] for name in in_order({task.id: task.after for task in tasks})]
    last_use = {name: task.id for task in tasks for name in task.after}
    lanes: list[str | None] = []
    pictures = []
    for task in tasks:
        joined = [number for number, name in enumerate(lanes) if name in task.after]
        cells = ["│" if name else " " for name in lanes]
        for number in joined:
            goes_on = last_use[lanes[number] or ""] != task.id
            is_first = number == joined[0]
            cells[number] = ("├" if is_first else "┼") if goes_on else ("└" if is_first else "┴")
            lanes[number] = lanes[number] if goes_on else None
        own = [*lanes, None].index(None, joined[-1] if joined else 0)
        if own == len(lanes):
            lanes.append(None)
            cells.append(" ")
        cells[own], lanes[own] = _MARKS[task.state], task.id if task.id in last_use else None
        across = range(joined[0] if joined else own, own)
        cells = [c.replace(" ", "─") + "─" if n in across else c + " " for n, c in enumerate(cells)]
        pictures.append("".join(cells).rstrip())
    if len(lanes) > _MOST_LANES:
        pictures = [_MARKS[task.state] for task in tasks]
    left, middle = (max(map(len, column), default=0) for column in (pictures, by_id))
    return "\n".join(
        f"{picture:<{left}}  {task.id:<{middle}}  {_label(task, width)}"
        for picture, task in zip(pictures, tasks, strict=True)
    )


def _label(task: TaskReport, width: int) -> str:
    title = clipped(" ".join(task.title.split()), width)
    by = f" by {task.worker}" * bool(task.worker and task.state in ("written", "done"))
    return title if task.state == "waiting" else f"{title}  [{task.state}{by}]"
