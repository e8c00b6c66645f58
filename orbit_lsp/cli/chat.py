"""`orbit ask`: one question, or a chat."""

import asyncio
import contextlib
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from orbit_lsp.cli.inspection import status
from orbit_lsp.cli.keyboard import line_editing, read_past
from orbit_lsp.cli.proposals import report, watch
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.admitting import MAX_INSTRUCTION
from orbit_lsp.runs.orbit import Orbit

_HELP = (
    "/continue takes up the last conversation, or has the answer go on. /reset starts anew. "
    "/image FILE adds a picture. /status shows the state. /quit or Ctrl-D ends."
)


async def ask(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    chat = _Chat(orbit, arguments, terminal)
    if arguments.goes_on:
        chat.resume()
    if arguments.question is None:
        return await chat.run()
    is_piped = arguments.question == "-"
    return await chat.answer(
        read_past(sys.stdin.buffer, MAX_INSTRUCTION) if is_piped else arguments.question
    )


class _Chat:
    def __init__(self, orbit: Orbit, arguments: Namespace, terminal: Terminal) -> None:
        self._orbit = orbit
        self._arguments = arguments
        self._terminal = terminal
        self._images = [Path(name).expanduser() for name in arguments.image]
        self._last: str | None = None

    def resume(self) -> str:
        record = self._orbit.history.find(None, lambda run: run.messages, "continue")
        self._last = record.result.id
        return record.request

    async def answer(self, question: str) -> int:
        run = self._orbit.ask(question, self._last, images=self._images)
        self._images, self._terminal.streamed = [], ""
        loop = asyncio.get_running_loop()
        with _on_interrupt(lambda *_: loop.call_soon_threadsafe(run.cancel)):
            result = await watch(run, self._terminal)
        self._last = result.id if result.answer else self._last
        return report(result, self._terminal)

    async def run(self) -> int:
        outcome = 0
        with contextlib.ExitStack() as stack:
            if self._terminal.interactive:
                self._terminal.note(_HELP)
                stack.enter_context(line_editing(self._orbit.memory.prompt_history))
            while (line := self._read()) not in (None, "/quit", "/exit"):
                try:
                    outcome = await self._handle(line or "", outcome)
                except UsageError as error:
                    self._terminal.note(str(error))
        return 0 if self._terminal.interactive else outcome

    async def _handle(self, line: str, outcome: int) -> int:
        command, _, rest = line.partition(" ")
        if command == "/continue" and self._last:
            return await self.answer("Go on.")
        if command == "/continue":
            self._terminal.note(f"Going on from: {self.resume()[:200]}")
        elif command == "/reset":
            self._last, self._images = None, []
            self._terminal.note("A new conversation begins.")
        elif command == "/status":
            await status(self._orbit, self._arguments, self._terminal)
        elif command == "/image" and rest:
            self._images.append(Path(rest.strip()).expanduser())
        elif command[:1] == "/" and command[1:].isalpha():
            self._terminal.note(_HELP)
        elif line:
            return await self.answer(line)
        return outcome

    def _read(self) -> str | None:
        """Nothing else runs between two answers, so this may block."""
        try:
            with _on_interrupt(signal.default_int_handler):
                return (input("> ") if self._terminal.interactive else _piped_line()).strip()
        except EOFError:
            return None
        except KeyboardInterrupt:
            if not self._terminal.interactive:
                raise
            print()
            return ""


def _piped_line() -> str:
    if not (line := sys.stdin.readline(MAX_INSTRUCTION + 1)):
        raise EOFError
    if len(line.rstrip("\n")) > MAX_INSTRUCTION:
        raise UsageError(f"A line is over {MAX_INSTRUCTION:,} characters. Ask a shorter question.")
    return line


@contextlib.contextmanager
def _on_interrupt(handler: Callable[[int, Any], object]) -> Iterator[None]:
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
