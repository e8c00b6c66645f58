"""An editor's long day: `python -m benchmarks.soak ROWS.jsonl [--requests 10000]`.

One language server takes code actions, completions, searches, edits, undos and cancels, with the
scripted model server behind it. Some edits are checked in the sandbox. The memory, threads and
open files of the server and its indexer are saved twenty times. Afterwards nothing may be running.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import tempfile
import threading
from collections import Counter
from pathlib import Path

import psutil

from orbit_lsp.core.service import stop_all
from orbit_lsp.core.trust import set_trusted
from tests.conftest import QUIET_SETTINGS, Project
from tests.support.editing import Editor, editor_on, span, until
from tests.support.model_server import ModelServer, Scripted, code

FILES = 20
READINGS = 20
SETTINGS = QUIET_SETTINGS + "[completion]\nenabled = true\n"
MIX = {"look": 780, "complete": 40, "search": 40, "edit": 60, "undo": 20, "cancel": 25}
MIX |= {"checked_edit": 4, "cancel_check": 2}


def function(number: int) -> str:
    return f"def price(count):\n    return count * {number}\n"


class Day:
    """Each public method is one thing that a user does, and checks what comes of it."""

    def __init__(self, editor: Editor, model: ModelServer) -> None:
        self._editor, self._model = editor, model
        self._uris = [editor.open(f"m{n}.py") for n in range(FILES)]
        self._uri, self._step = self._uris[0], 0
        self.requests = 0

    async def do(self, name: str, file: int) -> None:
        self._uri, self._step = self._uris[file], self._step + 1
        self._editor.type(self._uri, function(self._step))
        await getattr(self, name)()

    async def look(self) -> None:
        self.requests += 1
        assert await self._editor.actions(self._uri, span(1))

    async def complete(self) -> None:
        self.requests += 1
        self._model.say(" + 1")
        await self._editor.complete(self._uri, 1, len(f"    return count * {self._step}"))

    async def search(self) -> None:
        assert (await self._command("search", instruction="price"))["hits"]

    async def edit(self, check: str | bool = False) -> dict:
        self._model.say(code(function(-self._step)))
        result = await self._start_edit(check, wait=True)
        assert self._editor.buffers[self._uri] == function(-self._step), result
        return result

    async def checked_edit(self) -> None:
        assert (await self.edit("true"))["verdict"] == "passed"

    async def undo(self) -> None:
        await self._command("undo", id=(await self.edit())["id"])
        assert self._editor.buffers[self._uri] == function(self._step)

    async def cancel(self) -> None:
        self._model.say(Scripted(["```python\n"], hold=(hold := threading.Event())))
        self._model.asked.clear()
        editing = asyncio.create_task(self._start_edit(False, wait=True))
        await until(self._model.asked.is_set)
        await self._cancel(editing)
        hold.set()

    async def cancel_check(self) -> None:
        self._model.say(code(function(-self._step)))
        editing = asyncio.create_task(self._start_edit("sleep 600", wait=True))
        await until(lambda: "sleep" in map(name_of, psutil.Process().children(recursive=True)))
        await self._cancel(editing)

    async def _cancel(self, editing: asyncio.Task) -> None:
        await self._command("cancel")
        assert (await editing)["status"] == "cancelled"

    async def _start_edit(self, check: str | bool, wait: bool) -> dict:
        at = {"uri": self._uri, "range": span(1)}
        return await self._command("edit", **at, instruction="Negate it", check=check, wait=wait)

    async def _command(self, name: str, **argument: object) -> dict:
        self.requests += 1
        return await self._editor.command(name, **argument)


def name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def started_with(home: str) -> list[psutil.Process]:
    """Orbit's own processes name its home, and the checks the workspace, which lies in it."""
    found = []
    for process in psutil.process_iter(["environ"]):
        variables = process.info["environ"] or {}
        if any(variables.get(name, "").startswith(home) for name in ("ORBIT_HOME", "ORBIT_ROOT")):
            found.append(process)
    return found


def reading(home: str) -> dict[str, float]:
    row = {"processes": len(processes := started_with(home))}
    for process in processes:
        name = "server" if "lsp" in process.cmdline() else "indexer"
        row[f"{name}_mb"] = round(process.memory_info().rss / 1e6, 1)
        row[f"{name}_threads"], row[f"{name}_files"] = process.num_threads(), process.num_fds()
    return row


async def soak(home: str, requests: int, out: Path) -> None:
    model, project = ModelServer(), Project(Path(home, "project"))
    os.environ.update(ORBIT_HOME=home, ORBIT_BASE_URL=model.url, ORBIT_MODEL="scripted")
    Path(home, "config.toml").write_text(SETTINGS)
    for number in range(FILES):
        project.write(f"m{number}.py", function(0))
    project.commit_all()
    set_trusted(project.root, True)
    dice, done, rows = random.Random(0), Counter[str](), []
    async with editor_on(project) as editor:
        day = Day(editor, model)
        while day.requests < requests:
            (name,) = dice.choices(list(MIX), list(MIX.values()))
            await day.do(name, dice.randrange(FILES))
            done[name] += 1
            if day.requests * READINGS // requests > len(rows):
                rows.append({"requests": day.requests} | reading(home))
                out.write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(f"{day.requests:,} requests: {dict(done)}")
    half = rows[len(rows) // 2 :]
    for name in ("server_mb", "indexer_mb"):
        slope, _ = statistics.linear_regression(
            *([row[k] for row in half] for k in ("requests", name))
        )
        print(
            f"{name}: {rows[1][name]} after a tenth, {half[0][name]} halfway, {rows[-1][name]} at "
            f"the end; {slope * 1000:+.2f} for each 1,000 requests of the second half"
        )
    print("After the editor has closed:", [p.cmdline()[-2:] for p in started_with(home)])
    await stop_all()
    psutil.wait_procs(started_with(home), timeout=5)
    print("After `orbit stop`:", [p.cmdline() for p in started_with(home)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--requests", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            asyncio.run(soak(str(Path(folder).resolve()), options.requests, options.rows))
        finally:
            asyncio.run(stop_all())
