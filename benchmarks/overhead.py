"""Times what Orbit itself adds to each command, through each front, on small and large inputs.

    python benchmarks/overhead.py ROWS.jsonl [--model GGUF] [--only PATTERN]

By default the model answers at once, so all the time is Orbit's. With --model it is real, and its
time is taken off. Rows that ROWS.jsonl holds are not timed again. PATTERN is a regular expression
for their names, such as "host cli edit 200".
"""

import argparse
import asyncio
import contextlib
import fnmatch
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
import instant
from fronts import FRONTS, LACKS, Ask, Send

from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.store.runs import RunStore
from tests.conftest import QUIET_SETTINGS, Project
from tests.support.model_server import ModelServer, Scripted

EXAMPLE = Path(__file__).parents[1] / "examples" / "hunt" / "python"
FILE = "patterns.py"
LINES = (200, 20_000)
SITES = (5, 50, 500)
EDIT = "Print a message before it returns."
PYTEST = f"{sys.executable} -m pytest -q"
COMMANDS = {
    "help": Ask("help"),
    "status": Ask("status"),
    "search": Ask("search", "filter names by a pattern"),
    "complete": Ask("complete"),
    "chat": Ask("chat", "What is a shell pattern?"),
    "explain": Ask("explain"),
    "ask": Ask("ask", "How are names filtered?"),
    "edit": Ask("edit", EDIT),
    "edit+import": Ask("edit", "Add a logging call before it returns."),
    "edit+check": Ask("edit", EDIT, check=f"grep -q def {FILE}"),
    "document": Ask("document"),
    "tests": Ask("tests"),
    "fix": Ask("fix", "It prints nothing.", check=f"grep -q 'print(.{instant.MARK}' {FILE}"),
    "refine": Ask("refine", EDIT),
    "apply": Ask("apply"),
    "undo": Ask("undo"),
}
REFACTORS = {
    "rename": Ask("refactor", "rename scale to resize"),
    "annotate": Ask("refactor", "add type hints to every function in pkg/"),
    "sweep": Ask("refactor", "in every function in pkg/, print a message before it returns"),
}
HUNT = Ask("hunt", path="shop/paging.py", check=PYTEST)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("-n", type=int, default=5, help="readings in a row, after one to warm up")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed Orbit has its bytecode.
    asyncio.run(time_all(arguments))


async def time_all(arguments: argparse.Namespace) -> None:
    arguments.rows.touch()
    rows = {row["name"]: row for row in map(json.loads, arguments.rows.read_text().splitlines())}
    for backend, front, (kind, size, asks) in itertools.product(
        ["model"] if arguments.model else ["host", "server"], FRONTS, inputs()
    ):
        named = {f"{backend} {front} {name} {size}": ask for name, ask in asks.items()}
        waiting = {
            name: ask
            for name, ask in named.items()
            if ask.command not in LACKS[front] and re.search(arguments.only, name)
            if name not in rows
        }
        if not waiting:
            continue
        async with set_up(backend, arguments.model) as project:
            place = kind(project, size)
            project.commit_all()
            async with FRONTS[front](project) as send:
                for name, ask in waiting.items():
                    ask = replace(ask, **place)
                    rows[name] = {"name": name} | await time_row(project, send, ask, arguments)
                    with arguments.rows.open("a") as file:
                        print(json.dumps(rows[name]), file=file)
                    print(json.dumps(rows[name]), file=sys.stderr)
    print_tables(rows)


def inputs() -> Iterator[tuple[Any, int, dict[str, Ask]]]:
    yield from ((write_module, lines, COMMANDS) for lines in LINES)
    yield from ((write_sites, sites, REFACTORS) for sites in SITES)
    yield copy_example, 23, {"hunt": HUNT}


def write_module(project: Project, lines: int) -> dict[str, Any]:
    """Python's own `fnmatch`, amid as many of its other modules as make up the length."""
    own = Path(fnmatch.__file__)
    parts = [own.read_text()]
    for other in sorted(own.parent.glob("[a-z]*.py")):
        text = other.read_text()
        fits = sum(part.count("\n") for part in [*parts, text]) <= lines * 1.02
        is_plain = not re.search(r"__future__|import \*|def filter\(|import logging", text)
        if fits and is_plain and lines > LINES[0]:
            parts.insert(len(parts) % 2 * len(parts), text)
    project.write(FILE, text := "".join(parts))
    project.write("tests/test_patterns.py", "from patterns import filter\n")
    end = text.index("    return result\n", text.index("def filter("))
    return {"path": FILE, "line": text.count("\n", 0, end) + 1, "column": len("    return result")}


def write_sites(project: Project, sites: int) -> dict[str, Any]:
    """Twenty-five callers to a file."""
    project.write("lib.py", "def scale(value):\n    return value * 2\n")
    callers = [f"def use_{n}(count):\n    return scale(count) + {n}\n" for n in range(sites)]
    for first in range(0, sites, 25):
        parts = ["from lib import scale\n", *callers[first : first + 25]]
        project.write(f"pkg/part_{first}.py", "\n\n".join(parts))
    return {"path": "lib.py"}


def copy_example(project: Project, _: int) -> dict[str, Any]:
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    return {}


@contextlib.asynccontextmanager
async def set_up(backend: str, model: Path | None) -> AsyncIterator[Project]:
    """An empty, trusted project in a home of its own, and a model for it."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name).resolve()
        os.environ |= {"ORBIT_HOME": str(folder / "home"), "ORBIT_BASE_URL": ""}
        os.environ |= {"GIT_CONFIG_GLOBAL": str(folder / "git"), "ORBIT_MODEL": str(model)}
        (folder / "git").write_text("[user]\nname = Orbit\nemail = orbit@example.org\n")
        folders.config_file().write_text(f"{QUIET_SETTINGS}[completion]\nenabled = true\n")
        if backend == "server":
            stack.callback((server := ModelServer()).stop)
            server.say(_served)
            os.environ |= {"ORBIT_BASE_URL": server.url, "ORBIT_MODEL": "scripted"}
        elif backend == "host":
            with (folder / "instant.gguf").open("wb") as file:  # As large as a capable model.
                file.write(b"GGUF")
                file.truncate(3 << 30)
            os.environ["ORBIT_MODEL"] = file.name
            host = stack.enter_context(subprocess.Popen([sys.executable, instant.__file__, "600"]))
            while host.poll() is None and not any(folders.sockets().glob("host*.sock")):
                await asyncio.sleep(0.02)
        set_trusted((project := Project(folder / "project")).root, True)
        try:
            yield project
        finally:
            await stop_all()


def _served(request: dict[str, Any]) -> Scripted:
    prompt = "\n".join(turn["content"] for turn in request.get("messages", []))
    return Scripted(instant.reply_to(prompt) if prompt else [instant.COMPLETION])


async def time_row(
    project: Project, send: Send, ask: Ask, arguments: argparse.Namespace
) -> dict[str, Any]:
    """The file changes before each reading, as it does under a user's hands."""
    own, models, text = [], [], project.read(ask.path)
    for _ in range(arguments.n + 1):
        project.write(ask.path, f"{text}# {ask.command} {time.time_ns()}\n")
        if ask.command in ("refine", "apply", "undo"):
            ask = replace(
                ask, run=(await send(replace(ask, command="edit", text=EDIT, run="")))["id"]
            )
        if ask.command == "undo":
            await send(replace(ask, command="apply"))
        started = time.perf_counter()
        result = await send(ask)
        seconds = time.perf_counter() - started
        if result.get("error"):
            sys.exit(f"{ask} failed: {result['error']}")
        models.append(result.get("metrics", {}).get("model_seconds", 0) if arguments.model else 0)
        own.append(seconds - models[-1] - _checks_alone(project, ask, result))
        if ask.command == "apply":
            await send(replace(ask, command="undo"))
    project.write(ask.path, text)
    return {
        "own_ms": round(statistics.median(own[1:]) * 1000),
        "range_ms": [round(edge(own[1:]) * 1000) for edge in (min, max)],
        "model_ms": round(statistics.median(models[1:]) * 1000),
    }


def _checks_alone(project: Project, ask: Ask, result: dict[str, Any]) -> float:
    """The check's time outside Orbit, for each time that the run ran it."""
    if not isinstance(ask.check, str):
        return 0
    with contextlib.closing(RunStore(project.root)) as store:
        count = len(store.evidence(result["id"]))
    started = time.perf_counter()
    subprocess.run(ask.check, shell=True, cwd=project.root, capture_output=True)
    return count * (time.perf_counter() - started)


def print_tables(rows: dict[str, Any]) -> None:
    for backend in dict.fromkeys(name.split()[0] for name in rows):
        cells: dict[str, dict[str, list[str]]] = {}
        for name, row in rows.items():
            if name.startswith(backend):
                _, front, command, _ = name.split()
                cells.setdefault(command, {}).setdefault(front, []).append(f"{row['own_ms']:,}")
        print(f"\n| Milliseconds, by size ({backend}) | {' | '.join(FRONTS)} |")
        print("|---" * (len(FRONTS) + 1) + "|")
        for command, row in cells.items():
            print(f"| {command} | {' | '.join(' / '.join(row.get(f, [])) for f in FRONTS)} |")


if __name__ == "__main__":
    main()
