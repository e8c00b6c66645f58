"""Keeps a pytest alive in the sandbox, to try a changed function without starting anew."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from orbit_lsp.checks.runner import Runner
from orbit_lsp.core.change import Patch
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import decode_document, encode, indentation, join_lines

_LIFE_SECONDS = 3600


class WarmRunner:
    def __init__(self, runner: Runner, command: str) -> None:
        self._runner = runner
        self._command = command
        self._process: asyncio.Task[Any] | None = None
        self._streams: asyncio.Future[tuple[asyncio.StreamReader, asyncio.StreamWriter]]

    async def ask(self, job: dict[str, Any]) -> list[Any] | None:
        """One result for each test that was reached. None if it died: it starts again later."""
        if not self._process:
            self._streams = asyncio.Future()
            self._process = asyncio.create_task(
                self._runner.probed(self._command, (), self._talk, _LIFE_SECONDS)
            )
        with contextlib.suppress(OSError, ValueError, TimeoutError):
            async with asyncio.timeout(self._runner.sandbox.settings.timeout):
                await asyncio.wait(
                    [self._streams, self._process], return_when=asyncio.FIRST_COMPLETED
                )
                if self._streams.done():
                    reader, writer = self._streams.result()
                    writer.write(json.dumps(job).encode() + b"\n")
                    while not isinstance(reply := json.loads(await reader.readline()), list):
                        pass
                    return reply
        await self.close()
        return None

    async def close(self) -> None:
        if process := self._process:
            self._process = None
            process.cancel()
            await asyncio.wait([process])

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._streams.done():
            writer.write(json.dumps({"only": [], "serve": True}).encode() + b"\n")
            self._streams.set_result((reader, writer))
            await writer.wait_closed()


class WarmPool:
    """Some warm runners, each lent to one job at a time. It is false if it has none."""

    def __init__(self, runner: Runner, command: str, size: int) -> None:
        self._all = [WarmRunner(runner, command) for _ in range(size)]
        self._idle: asyncio.Queue[WarmRunner] = asyncio.Queue()
        for warm in self._all:
            self._idle.put_nowait(warm)

    def __len__(self) -> int:
        return len(self._all)

    async def start(self) -> None:
        """Unless every runner starts, none is kept."""
        nothing = {"tests": [], "patch": None, "patience": [1]}
        if None in await asyncio.gather(*(warm.ask(nothing) for warm in self._all)):
            await self.close()
            self._all = []

    async def ask(self, job: dict[str, Any]) -> list[Any]:
        async with self.borrowed() as warm:
            return await warm.ask(job) or []

    @contextlib.asynccontextmanager
    async def borrowed(self) -> AsyncIterator[WarmRunner]:
        warm = await self._idle.get()
        try:
            yield warm
        finally:
            self._idle.put_nowait(warm)

    async def close(self) -> None:
        await asyncio.gather(*(warm.close() for warm in self._all))


def live_patch(file: Outline, patch: Patch) -> dict[str, str] | None:
    """The function that holds a patch, before and after, each compilable alone at its own line."""
    around = file.enclosing(patch.start - (patch.start == patch.end))
    function = next((item for item in around if item.is_function), None)
    if not function:
        return None
    # The class gives private names their prefix, and `super()` its meaning.
    holder = [f"class {item.name}:" for item in around[: around.index(function)]][-1:]
    head = (holder or ["if 1:"]) if indentation(file.lines[function.start]) else []
    head = [
        file.text_of(span) for span in file.imports if "__future__" in file.lines[span.start]
    ] + head
    lead = join_lines(head)
    lead += "\n" * (function.start - lead.count("\n"))
    new = [
        *file.lines[function.start : patch.start],
        *patch.lines,
        *file.lines[patch.end : function.end],
    ]
    texts = {"old": lead + file.text_of(function) + "\n", "new": lead + join_lines(new)}
    # Python compiles no text with undecoded bytes in it.
    return {"path": patch.path} | {key: decode_document(encode(t)) for key, t in texts.items()}
