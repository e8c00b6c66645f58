"""The same request through each front, for `overhead.py`. Each returns the result object."""

import asyncio
import contextlib
import io
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from orbit_lsp import Orbit
from orbit_lsp.runs.status import current_status
from tests.conftest import ORBIT, Project
from tests.support.editing import editor_on, span
from tests.support.gateway import serving

ON_CODE = ("edit", "document", "tests", "fix", "explain")
CHECKED = ("edit", "document", "tests", "fix", "refine", "refactor", "hunt")


@dataclass(frozen=True)
class Ask:
    command: str
    text: str = ""
    path: str = ""
    line: int = 1
    column: int = 0
    check: str | bool = False
    run: str = ""
    """The earlier run that it is about."""

    @property
    def target(self) -> str:
        return f"{self.path}:{self.line}"


Send = Callable[[Ask], Awaitable[dict[str, Any]]]


@contextlib.asynccontextmanager
async def python(project: Project) -> AsyncIterator[Send]:
    async def send(ask: Ask) -> dict[str, Any]:
        match ask.command:
            case "status":
                return await current_status(orbit)
            case "search":
                return {"hits": await orbit.search(ask.text)}
            case "complete":
                return (await orbit.complete(ask.path, ask.line, ask.column)).model_dump()
            case "apply" | "undo":
                arguments = [ask.run]
            case "refine":
                arguments = [ask.text, ask.run]
            case "hunt":
                arguments = [[ask.path]]
            case command:
                arguments = [ask.target] * (command in ON_CODE) + [ask.text]
        options = {"check": ask.check} if ask.command in CHECKED else {}
        options |= {"again": True} if ask.command == "hunt" else {}
        return (await getattr(orbit, ask.command)(*arguments, **options)).model_dump()

    async with Orbit(project.root) as orbit:
        yield send


@contextlib.asynccontextmanager
async def cli(project: Project) -> AsyncIterator[Send]:
    async def send(ask: Ask) -> dict[str, Any]:
        words = {
            "help": ["--help"],
            "status": ["status"],
            "apply": ["runs", "apply", ask.run],
            "undo": ["runs", "undo", ask.run],
            "refine": ["refine", ask.text, "--run", ask.run],
            "fix": ["fix", ask.target, "-m", ask.text],
            "hunt": ["hunt", ask.path, "--again"],
        }.get(ask.command, [ask.command, *[ask.target] * (ask.command in ON_CODE), ask.text])
        if ask.command in CHECKED:
            words += ["--check", str(ask.check)] if ask.check else ["--no-check"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            ORBIT, *words, "--json", cwd=project.root, **pipes
        )
        output, errors = await process.communicate()
        if process.returncode:
            return {"error": (output + errors).decode()}
        return {} if ask.command == "help" else json.loads(output)

    yield send


@contextlib.asynccontextmanager
async def lsp(project: Project) -> AsyncIterator[Send]:
    """The editor turns each proposal down at once, unless it is asked to apply or undo one."""

    async def send(ask: Ask) -> dict[str, Any]:
        editor.accepts, uri = ask.command in ("apply", "undo"), project.uri(ask.path)
        if ask.command == "complete":
            items = await editor.complete(uri, ask.line - 1, ask.column)
            return {"text": "".join(item.insert_text for item in items)}
        fields = {"uri": uri, "range": span(ask.line - 1), "instruction": ask.text, "wait": True}
        fields |= {"id": ask.run or None, "check": ask.check, "force": ask.command == "hunt"}
        result: dict[str, Any] = await editor.command(ask.command, **fields)
        return result

    async with editor_on(project) as editor:
        yield send


@contextlib.asynccontextmanager
async def gateway(project: Project) -> AsyncIterator[Send]:
    """The board's API, asked every 10 ms how a run stands, and the chat endpoint."""

    def send(ask: Ask) -> dict[str, Any]:
        http, asked = server.http, {"text": ask.text}
        if ask.command == "status":
            return dict(http.get("/api/runs").json())
        if ask.command == "chat":
            body = {"model": "orbit", "messages": [{"role": "user", "content": ask.text}]}
            return dict(http.post("/v1/chat/completions", json=body).json())
        if ask.run:
            asked["proposal"] = http.get(f"/api/runs/{ask.run}").json()["proposal"]
            begun = http.post(f"/api/runs/{ask.run}/{ask.command}", json=asked)
        else:
            target = ask.path if ask.command == "hunt" else ask.target
            asked |= {"kind": ask.command, "target": target, "check": ask.check}
            begun = http.post("/api/runs", json=asked)
        page = f"/api/runs/{begun.raise_for_status().json()['id']}"
        while (result := http.get(page).json())["status"] == "running":
            time.sleep(0.01)
        return dict(result)

    with contextlib.redirect_stdout(io.StringIO()), serving(project.root) as server:
        yield lambda ask: asyncio.to_thread(send, ask)


FRONTS = {"python": python, "lsp": lsp, "cli": cli, "gateway": gateway}
LACKS = {
    "python": ("help", "chat"),
    "lsp": ("help", "chat"),
    "cli": ("complete", "chat"),
    "gateway": ("help", "search", "complete"),
}
