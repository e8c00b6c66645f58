"""Inline completion. It is no run: nothing is stored, checked or retried."""

import asyncio
import re
import time
from dataclasses import asdict

from orbit_lsp.context import gaps
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import ChatModel, Gap, Reply
from orbit_lsp.core.events import Metrics, Suggestion
from orbit_lsp.core.settings import Settings
from orbit_lsp.models.choice import completion_model
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace.listing import is_project
from orbit_lsp.workspace.secrets import STAND_IN
from orbit_lsp.workspace.text import indentation, plain_lines

# What an editor puts after the cursor by itself. With more than that, the user is not appending.
_CLOSERS = re.compile(r"[\s)\]}>'\"`;:,]*")
_CONTROL = re.compile("[\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f\\u202a-\\u202e\\u2066-\\u2069\\ufffd]")


class Completer:
    """Keeps what one keystroke can hand to the next."""

    def __init__(self) -> None:
        self._model: tuple[Settings, ChatModel] | None = None
        self._header: tuple[object, asyncio.Task[str]] | None = None
        self._last: tuple[Gap, Reply] | None = None

    async def complete(self, engine: Engine, name: str, line: int, column: int) -> Suggestion:
        started, path = time.monotonic(), engine.snapshot.resolve(name)
        lines = [*await asyncio.to_thread(plain_lines, engine.snapshot.read(path) or ""), ""]
        if not (0 <= line < len(lines) and _CLOSERS.fullmatch(rest := lines[line][column:])):
            return Suggestion()
        if not any(map(str.strip, lines[: line + 1])) or not (model := await self._obtain(engine)):
            return Suggestion()
        top = await asyncio.to_thread(gaps.settled, path, lines, line)
        header = await self._header_for(engine, top, lines)
        if not (gap := gaps.gap_at(header, lines, top.start, line, column)):
            return Suggestion()
        if not (reply := self._typed_through(gap) or await model.complete(gap)):
            return Suggestion()
        self._last = gap, reply
        metrics = Metrics(**asdict(reply.usage), seconds=round(time.monotonic() - started, 3))
        return _fitted(reply, gap, rest).model_copy(update={"metrics": metrics})

    async def close(self) -> None:
        if self._header:
            self._header[1].cancel()
        if self._model:
            await self._model[1].close()

    async def _obtain(self, engine: Engine) -> ChatModel | None:
        if not self._model or self._model[0] != engine.settings:
            old, self._model, self._last = self._model, None, None
            if old:
                await old[1].close()
            if model := await asyncio.to_thread(completion_model, engine.settings):
                self._model = engine.settings, model
        return self._model[1] if self._model else None

    async def _header_for(self, engine: Engine, top: Region, lines: list[str]) -> str:
        key = top, lines[: top.end]
        if not self._header or self._header[0] != key:
            index = engine.index if is_project(engine.snapshot.root) else None
            making = gaps.summary(engine.draft, top, index, engine.settings.context_budget // 2)
            self._header = key, asyncio.create_task(making)
        return await asyncio.shield(self._header[1])

    def _typed_through(self, gap: Gap) -> Reply | None:
        """The rest of the last suggestion, if the user has gone on just as it said."""
        if not self._last:
            return None
        old, reply = self._last
        whole = old.typed + reply.text
        is_same = (old.before, old.after) == (gap.before, gap.after)
        if is_same and gap.typed.startswith(old.typed) and whole.startswith(gap.typed):
            return Reply(whole.removeprefix(gap.typed), reply.finish)
        return None


def _fitted(reply: Reply, gap: Gap, rest: str) -> Suggestion:
    """The part of a reply that belongs at the cursor. `rest` is what follows on its line."""
    first, *more = reply.text.replace("\r", "").split("\n")
    if reply.finish != "stop" and not more:
        return Suggestion()
    more = more if reply.finish == "stop" else more[:-1]
    text = "\n".join(
        [first.rstrip(), *_rest_of_block(gap, first, more if not rest.strip() else [])]
    )
    if not first.strip() or STAND_IN.search(text) or _CONTROL.search(text):
        return Suggestion()
    if not gap.typed.strip() and first.strip() == _next_line(gap):
        return Suggestion()
    if text.endswith(rest := rest.rstrip()):
        return Suggestion(text=text.removesuffix(rest))
    characters = iter(text)
    keeps_closers = all(closer in characters for closer in rest.replace(" ", ""))
    return Suggestion(text=text, replaces=len(rest)) if keeps_closers else Suggestion()


def _rest_of_block(gap: Gap, first: str, more: list[str]) -> list[str]:
    """Up to a blank line, the end of the block, or what the file has already."""
    margin, kept = len(indentation(gap.typed + first)), []
    for line in more:
        if line.strip() in ("", _next_line(gap)) or len(indentation(line)) < margin:
            break
        kept.append(line.rstrip())
    return kept


def _next_line(gap: Gap) -> str:
    return gap.after.strip().partition("\n")[0].strip()
