"""Output and questions. Results go to standard output, and all else to standard error."""

import asyncio
import json
import os
import re
import shutil
import sys
from typing import Any

from orbit_lsp.cli.keyboard import typed_line
from orbit_lsp.core.events import Event, Notice, Progress, Text
from orbit_lsp.core.printing import harmless

YES = ("y", "yes")
_COLOURS = {"+++": 1, "---": 1, "@@": 36, "+": 32, "-": 31}


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
        self.streamed = ""
        self._progress = ""
        self._diff = ""
        self._has_spoken = False

    def break_silence(self) -> None:
        """For a command that takes a while, and has no steps of its own to show."""
        if not self._has_spoken and sys.stderr.isatty():
            self.show(Progress("Working"))

    def show(self, event: Event) -> None:
        match event:
            case Progress(message, fraction) if sys.stderr.isatty():
                line = message if fraction is None else f"{fraction:4.0%} {message}"
                self._clear()
                self._progress = harmless(line)[: shutil.get_terminal_size().columns - 1]
                print(self._progress, end="", file=sys.stderr, flush=True)
            case Progress(message, fraction):
                # A log gets each step once, and a long download in tenths.
                slow = fraction is not None and message.startswith(("Downloading", "Embedding"))
                line = f"{message} {int((fraction or 0) * 10) * 10}%" if slow else message
                line = re.sub(r", \d+ tried$", "", line)
                if line != self._progress:
                    self.note(line)
                    self._progress = line
            case Notice(message):
                self.note(message)
            # What is piped must be the final answer: reasoning can turn out to be that only later.
            case Text(text) if sys.stdout.isatty() and not self.as_json:
                self._clear()
                self.streamed += text
                print(harmless(text), end="", flush=True)

    def note(self, message: str) -> None:
        self._clear()
        print(harmless(message), file=sys.stderr, flush=True)

    def result(self, data: dict[str, Any], text: str) -> None:
        self._clear()
        if self.as_json:
            print(json.dumps(data), flush=True)
        elif text:
            print(harmless(text), flush=True)

    def diff(self, diff: str) -> None:
        self._clear()
        if not sys.stdout.isatty():
            sys.stdout.flush()
            sys.stdout.buffer.write(diff.encode("utf-8", "surrogateescape"))
            sys.stdout.buffer.flush()
            return
        if diff == self._diff:  # It was shown while it was being checked.
            return
        self._diff = diff
        for line in map(harmless, diff.removesuffix("\n").split("\n")):
            colour = next((code for mark, code in _COLOURS.items() if line.startswith(mark)), 0)
            print(f"\x1b[{colour}m{line}\x1b[0m" if colour and not os.getenv("NO_COLOR") else line)

    async def ask(self, question: str) -> str | None:
        """None at the end of input. A withdrawn question takes its half-typed answer along."""
        self._clear()
        print(harmless(question), end=" ", file=sys.stderr, flush=True)
        try:
            line = await typed_line()
        except asyncio.CancelledError:
            print(file=sys.stderr)
            raise
        return line and line.strip()

    async def choose(self, question: str, options: list[str]) -> int | None:
        self.note("\n".join([question, *(f"  {n}. {text}" for n, text in enumerate(options, 1))]))
        answer = await self.ask("Which one? [1, or q to quit]")
        picked = "1" if answer == "" else answer or ""
        return int(picked) - 1 if picked.isdecimal() and 0 < int(picked) <= len(options) else None

    def _clear(self) -> None:
        self._has_spoken = True
        if self._progress and sys.stderr.isatty():
            print("\r" + " " * len(self._progress) + "\r", end="", file=sys.stderr, flush=True)
            self._progress = ""
