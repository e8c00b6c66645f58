"""Gives each task to each contestant in turn, and saves a row as soon as it is known."""

import contextlib
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orbit_lsp.core import VERSION, system
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.settings import Settings
from orbit_lsp.models.choice import model_file
from orbit_lsp.models.host.options import usable_cores
from orbit_lsp.runs.bench.aider import edit_with_aider
from orbit_lsp.runs.bench.ours import start_orbit
from orbit_lsp.runs.bench.rows import Attempt, Contestant, Row, load_rows, save_row
from orbit_lsp.runs.bench.server import start_server
from orbit_lsp.runs.bench.tasks import Task
from orbit_lsp.workspace import git

Play = Callable[[Task], Awaitable[Attempt]]


@dataclass(frozen=True)
class Contest:
    tasks: Sequence[Task]
    contestants: Sequence[Contestant]
    server: str
    server_options: Sequence[str]
    whole_files: int
    """How many tasks llama-server also does by rewriting the file."""
    aider: str
    aider_tasks: int
    aider_seconds: float
    out: Path | None

    def turns(self) -> list[tuple[Task, Contestant]]:
        """Task by task, so that a run cut short still compares like with like."""
        smallest = sorted(self.tasks, key=lambda task: len(task.text))
        few: Mapping[Contestant, Sequence[Task]] = {
            "file": [task for task in smallest if task.suits_whole_file][: self.whole_files],
            "aider": [task for task in smallest if task.file_fits][: self.aider_tasks],
        }
        return [
            (task, name)
            for task in self.tasks
            for name in self.contestants
            if name not in few or task in few[name]
        ]


async def run_contest(contest: Contest, settings: Settings, emit: Emit) -> list[Row]:
    """The rows of these tasks, with any that the file had already."""
    if settings.base_url or not (model := model_file(settings)):
        raise UsageError("The benchmark times the embedded model. Run `orbit model pull` first.")
    threads = settings.threads or usable_cores()
    setting = {"model": model.name, "threads": threads, "commit": _commit(), "cpu": _cpu()}
    rows = _saved(contest, model.name, threads)
    done = {(row.task, row.contestant) for row in rows}
    turns = [(task, name) for task, name in contest.turns() if (task.key, name) not in done]
    async with contextlib.AsyncExitStack() as stack:
        plays = await _start({name for _, name in turns}, contest, model.resolve(), threads, stack)
        for number, (task, name) in enumerate(turns, 1):
            attempt = await plays[name](task)
            rows.append(row := _row(task, name, attempt, setting))
            if contest.out:
                save_row(contest.out, row)
            emit(Notice(f"{number:>3}/{len(turns)} {_line(row)}"))
    return rows


def _saved(contest: Contest, model: str, threads: int) -> list[Row]:
    if not contest.out:
        return []
    rows = load_rows(contest.out)
    contest.out.touch()  # Better to fail now than after the first edit.
    if other := next((row for row in rows if (row.model, row.threads) != (model, threads)), None):
        raise UsageError(
            f"{contest.out} has rows for {other.model} on {other.threads} threads, which would not "
            "compare with these. Name a new file."
        )
    asked = {(task.key, task.instruction) for task in contest.tasks}
    return [row for row in rows if (row.task, row.instruction) in asked]


async def _start(
    needed: set[Contestant],
    contest: Contest,
    model: Path,
    threads: int,
    stack: contextlib.AsyncExitStack,
) -> dict[Contestant, Play]:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
    plays: dict[Contestant, Play] = {}
    if needed & {"function", "file", "aider"}:
        aider = _program(contest.aider, "--aider") if "aider" in needed else ""
        program, options = _program(contest.server, "--server"), contest.server_options
        server = await stack.enter_async_context(
            start_server(program, options, model, threads, scratch)
        )
        plays["function"], plays["file"] = server.edit_function, server.edit_file
        plays["aider"] = partial(edit_with_aider, aider, server, contest.aider_seconds)
    if needed & {"orbit", "orbit-cold"}:
        ours = await stack.enter_async_context(start_orbit(model, threads, scratch))
        plays["orbit"], plays["orbit-cold"] = ours.edit_prewarmed, ours.edit_cold
    return plays


def _program(name: str, option: str) -> str:
    if not (found := shutil.which(name)):
        raise UsageError(
            f"There is no program {name}. Name it with {option}, or do without it by --only."
        )
    return str(Path(found).absolute())


def _row(task: Task, name: Contestant, attempt: Attempt, setting: Mapping[str, object]) -> Row:
    about = ("instruction", "part", "language", "kind", "place", "lines", "file_lines")
    facts = {field: getattr(task, field) for field in about}
    return Row.model_validate(
        {"contestant": name, "task": task.key, **facts, **setting, **vars(attempt)}
    )


def _line(row: Row) -> str:
    return (
        f"{row.contestant:<10} {row.prewarm_seconds:5.1f} + {row.seconds:5.1f} s  {row.outcome:<6} "
        f"{row.lines:>3} lines  {row.task}"
    )


def _commit() -> str:
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return f"release {VERSION}"
    return git.ask(checkout, "describe", "--always", "--dirty")


def _cpu() -> str:
    return "".join(system.processor()[-1:])
