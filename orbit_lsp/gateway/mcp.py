"""`orbit mcp`: search, fix and check for other agents, on standard input and output.

The caller is a model. So no tool writes a file, and none takes a command to run.
"""

import asyncio
import contextlib
import inspect
import os
import signal
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from orbit_lsp.context.tools.cards import lines_of
from orbit_lsp.core import VERSION, system
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Check, Hit, Notice, Progress, Result, Verdict
from orbit_lsp.core.messages import TOO_LARGE, bound_lines
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.workspace.secrets import conceal

_SHOWN_LINES = 12
_WIDTH = 200
_TOO_LARGE = "orbit/tooLarge"
_INSTRUCTIONS = (
    "Orbit works on the project in {root}, and paths are relative to it. Use search to find code, "
    "check to run the project's tests in a sandbox, and fix to get a tested repair. No tool "
    "changes a file: apply the diff from fix yourself."
)
_STAND_INS = (
    "Keys and bytes that are not UTF-8 are shown as «stand-ins», so do not apply this diff as it "
    "is. Run `orbit runs apply {id}`."
)


class Match(Hit):
    code: str = Field(description="Its first lines, with any keys concealed")


class Matches(BaseModel):
    hits: list[Match] = Field(description="Best first. Lines count from 1, and include both ends")


class Checked(BaseModel):
    id: str = Field(description="The stored run. `orbit runs evidence ID` lists its output")
    verdict: Verdict = Field(description="unchecked means that nothing is known; see the summary")
    summary: str = Field(description="The command and its counts")
    failures: list[str] = Field(description="The failing tests that count")
    old_failures: list[str] = Field(description="Tests that fail without the change too")
    card: str = Field(description="The first failure in a few lines, with its place in the code")
    notes: list[str]


class Fixed(Checked):
    diff: str = Field(description="Not applied yet. Use `git apply`, or `orbit runs apply ID`")
    files: list[str]


async def serve_mcp(orbit: Orbit) -> int:
    instructions = _INSTRUCTIONS.format(root=orbit.root)
    server = _Server(
        "orbit", title="Orbit", version=VERSION, instructions=instructions, log_level=None
    )
    tools, harmless = _Tools(orbit), ToolAnnotations(read_only_hint=True, open_world_hint=False)
    for tool, title in (
        (tools.search, "Search the code"),
        (tools.fix, "Propose a tested repair"),
        (tools.check, "Run the tests in a sandbox"),
    ):
        server.add_tool(tool, title=title, description=inspect.getdoc(tool), annotations=harmless)
    bound_lines({"method": "tools/call", "params": {"name": _TOO_LARGE}})
    serving, stopped = asyncio.create_task(server.run_stdio_async()), asyncio.Event()
    serving.add_done_callback(lambda _: stopped.set())
    for number in (signal.SIGINT, signal.SIGTERM):
        system.on_signal(number, stopped.set)
    await stopped.wait()
    if not serving.done():
        await orbit.close()
        os._exit(130)  # The library's thread would wait for another line of input.
    await serving
    return 0


class _Server(MCPServer[Any]):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The library drops an unknown argument, and a misnamed diff would then seem to pass."""
        if name == _TOO_LARGE:
            raise ToolError(TOO_LARGE)
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                raise ToolError(f"{name} has no '{unknown[0]}'. It takes {', '.join(known)}.")
        given = {key: value for key, value in arguments.items() if value is not None}
        return await super().call_tool(name, given, context)


class _Tools:
    """The caller's model reads these docstrings."""

    def __init__(self, orbit: Orbit) -> None:
        self._orbit = orbit

    async def search(
        self,
        query: Annotated[str, Field(description="Plain words, a name, an error or a bug report")],
        limit: Annotated[int, Field(ge=1, le=50, description="How many hits")] = 8,
    ) -> Matches:
        """Find the functions and classes that matter to a query, by their words and their meaning.

        Use it when you do not know the exact text to look for.
        """
        try:
            hits = await self._orbit.search(query, limit)
        except OrbitError as error:
            raise ToolError(str(error)) from None
        return Matches(hits=await asyncio.to_thread(self._with_code, hits))

    async def fix(
        self,
        context: Context[Any, Any],
        target: Annotated[
            str, Field(description="FILE, FILE:LINE, FILE:FIRST-LAST or FILE::Class.method")
        ] = "",
        problem: Annotated[str, Field(description="What is wrong, such as an error message")] = "",
        budget: Annotated[float, Field(gt=0, le=3600, description="The most seconds")] = 120,
    ) -> Fixed:
        """Repair a bug, and return a unified diff with the verdict of the project's tests on it.

        With no target, it runs the tests and finds the fault behind their failure. It tries
        candidates in a sandbox until one passes, and is best at faults within one function.
        Nothing is written: apply the diff yourself, unless its verdict is failed.
        """
        result = await _told(self._orbit.fix(target or None, problem, budget=budget), context)
        if not (result.diff and result.check):
            raise _no_result(result)
        fixed = Fixed(**_fields(result, result.check), diff=conceal(result.diff))
        fixed.notes += [_STAND_INS.format(id=result.id)] * (fixed.diff != result.diff)
        return fixed

    async def check(
        self,
        context: Context[Any, Any],
        diff: Annotated[str, Field(description="A unified diff against the files on disk")] = "",
        files: Annotated[
            dict[str, str | None] | None,
            Field(description="In place of a diff: each path's whole new text, or null to delete"),
        ] = None,
    ) -> Checked:
        """Run the project's own tests and linters in a sandbox, and return a short verdict.

        With no arguments, it checks the files as they are, and any failure counts. With a diff or
        files, it checks that change without writing it. Then passed means that nothing newly
        fails, so if the change is to mend a test, see that it is not in old_failures.
        """
        result = await _told(self._orbit.check(diff, files), context)
        if not result.check:
            raise _no_result(result)
        return Checked(**_fields(result, result.check))

    def _with_code(self, hits: list[Hit]) -> list[Match]:
        snapshot, matches = self._orbit.snapshot(), []
        for hit in hits:
            with contextlib.suppress(OrbitError):  # Its file has just gone out of reach.
                lines = lines_of(snapshot, Region(hit.path, hit.start - 1, hit.end))
                code = "\n".join(line[:_WIDTH] for line in lines[:_SHOWN_LINES])
                matches.append(Match(**hit.model_dump(), code=code))
        return matches


async def _told(run: Run, context: Context[Any, Any]) -> Result:
    """Reports the run's progress. A call that is cancelled takes its run along."""
    try:
        steps = 0
        async for event in run:
            if isinstance(event, Progress | Notice):
                await context.report_progress(steps := steps + 1, message=event.message)
        return await run
    finally:
        run.cancel()


def _fields(result: Result, check: Check) -> dict[str, Any]:
    return check.model_dump() | result.model_dump(include={"id", "notes", "files"})


def _no_result(result: Result) -> ToolError:
    return ToolError(" ".join([result.error or f"The run was {result.status}.", *result.notes]))
