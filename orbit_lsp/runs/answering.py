"""Explanations and questions. For a question, the model first chooses what to look up."""

import asyncio
import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orbit_lsp.context.citations import Citations
from orbit_lsp.context.conversation import OPENING, Conversation
from orbit_lsp.context.prompts import explain_request
from orbit_lsp.context.tools.cards import card, excerpt, is_current
from orbit_lsp.context.tools.lookups import Lookups
from orbit_lsp.context.tools.mcp import mcp_tools
from orbit_lsp.context.tools.narrowing import narrowed
from orbit_lsp.context.tools.shell import shell_tool
from orbit_lsp.context.tools.tool import NONE, Finding, Tool, choice_among
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.events import Notice, Progress, Text
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.models.session import Session
from orbit_lsp.runs.engine import Engine
from orbit_lsp.store.runs import Record, RunStore
from orbit_lsp.workspace.secrets import conceal

_MOST_TOOLS = 4
_MOST_REREAD = 3
_STRAY_CHOICE = re.compile(r'(\A\s*```\w*\s*|^ *)\{"tool":( "[\w.-]+".*| *\Z)', re.S | re.M)


async def explain(engine: Engine, record: Record, target: str, question: str) -> None:
    record.region = region = await engine.code_at(target)
    record.request = f"{region} {conceal(question)}".strip()
    record.shown = [excerpt(engine.snapshot, region)]
    engine.emit(Progress(f"Reading {region}"))
    request = explain_request(await engine.view(region, echoed=False), question)
    if not await _answer(engine, record, Conversation(), request, None):
        raise _no_answer()


async def ask(
    engine: Engine, store: RunStore, record: Record, earlier: Record | None, images: list[str]
) -> None:
    async def confirm(call: str) -> bool:
        question = f"Orbit: the model wants to call {call}."
        return bool(engine.choose and await engine.choose(question, ["Refuse", "Allow"]) == 1)

    session = await engine.session()
    async with mcp_tools(engine.settings.mcp, confirm, engine.emit) as outside:
        await _Inquiry(engine, session, store, record, earlier, outside).run(images)


class _Inquiry:
    def __init__(
        self,
        engine: Engine,
        session: Session,
        store: RunStore,
        record: Record,
        earlier: Record | None,
        outside: list[Tool],
    ) -> None:
        self._engine = engine
        self._session = session
        self._store = store
        self._record = record
        self._earlier = earlier
        self._question = record.request
        self._is_small = session.model.is_small
        self._budget = max(engine.settings.context_budget, 100) * (2 if self._is_small else 6)
        self._conversation = Conversation(earlier.messages if earlier else ())
        self._fresh: list[Region] = []
        self._calls: list[dict[str, Any]] = []
        settings, snapshot = engine.settings, engine.snapshot
        self._lookups = Lookups(snapshot, engine.index, settings.embedding)
        may_run = settings.check is not False and is_trusted(snapshot.root)
        self._tools = [
            Tool(NONE, "if this conversation already holds the answer", _nothing),
            *self._lookups.tools(),
            *([shell_tool(snapshot, settings.sandbox)] if may_run else []),
            *outside,
        ]
        record.shown = list(earlier.shown) if earlier else []

    async def run(self, images: list[str]) -> None:
        engine, record, question = self._engine, self._record, self._question
        context_size = await self._session.model.context_size()
        self._budget = min(self._budget, context_size // 4)
        self._make_room(context_size)
        conversation = self._conversation
        may_recap = bool(images) or not conversation.is_new
        if not self._is_small:
            conversation.offer(self._tools)
        await asyncio.to_thread(self._refresh)
        conversation.ask(question, (await engine.recall("")).for_question(question), images)
        for _ in range(1 if self._is_small else _MOST_TOOLS):
            if not await self._look_up(may_recap or bool(self._calls)):
                break
            if conversation.size + self._budget > context_size:
                break
        engine.emit(Progress("Reading"))
        for start in ("", " The"):  # A model that replied in JSON all the same is led further.
            request = conversation.answer_request(question, is_brief=self._is_small)
            request = replace(request, opening=request.opening + start)
            if await _answer(engine, record, conversation, request, self._fresh):
                return
        raise _no_answer()

    def _make_room(self, context_size: int) -> None:
        if self._earlier and self._conversation.size + 2 * self._budget > context_size:
            self._engine.emit(Notice("The conversation is full, so only its last answer is kept."))
            self._conversation, self._record.shown = Conversation(), []
            asked = Request([*self._conversation.messages, {"role": "user", "content": ""}])
            said = (self._earlier.result.answer or "")[: self._budget * 3]
            self._conversation.take(replace(asked, tail=conceal(self._earlier.request[:500])), said)

    def _refresh(self) -> None:
        """What the conversation holds of a file that has since changed would mislead."""
        snapshot, record = self._engine.snapshot, self._record
        stale = [old for old in record.shown if not is_current(snapshot, old)]
        record.shown = [old for old in record.shown if old not in stale]
        for path in dict.fromkeys(old.region.path for old in stale):
            self._conversation.show(f"{path} has changed since it was shown.\n")
        # Of many, the definitions and the latest matter most.
        wanted = sorted(stale, key=lambda old: bool(old.region.symbol))[-_MOST_REREAD:]
        for now in dict.fromkeys(self._lookups.as_it_is_now(old.region) for old in wanted):
            if now:
                self._show(f"read {now}", self._lookups.code([now]), _MOST_REREAD)

    async def _look_up(self, may_recap: bool) -> bool:
        """False once the model wants nothing more."""
        call = await self._choose(self._tools if may_recap else self._tools[1:])
        if call["tool"] == NONE or call in self._calls:
            return False
        if not await self._call(call) and call["tool"] != "search" and self._is_small:
            await self._call(self._search)
        return True

    @property
    def _search(self) -> dict[str, Any]:
        """The user's words beat a small model's retelling."""
        return {"tool": "search", "query": self._question}

    async def _choose(self, tools: list[Tool]) -> dict[str, Any]:
        if self._is_small:
            tools = await asyncio.to_thread(self._narrowed, tools)
            if len(tools) == 1 and (tools[0].name == "search" or not tools[0].fields):
                return self._search if tools[0].fields else {"tool": tools[0].name}
            self._conversation.offer(tools)
        self._engine.emit(Progress("Choosing where to look"))
        request, call = self._conversation.choice_request(), self._search
        with contextlib.suppress(BadReply):
            call = (await self._session.ask_for(choice_among(tools), request)).model_dump()
        self._conversation.take(request, json.dumps(call, ensure_ascii=False))
        return self._search if self._is_small and call["tool"] == "search" else call

    def _narrowed(self, tools: list[Tool]) -> list[Tool]:
        if self._conversation.has_new_images:
            return tools[:1]
        said = " ".join(turn["content"] for turn in self._conversation.messages[1:])
        names = [(e.region.symbol or "").rpartition(".")[2] for e in self._record.shown]
        files = self._engine.snapshot.files()
        return narrowed(tools, self._question, said, list(filter(None, names)), files)

    async def _call(self, call: dict[str, Any]) -> bool:
        """Whether it found anything."""
        self._calls.append(call)
        arguments = {key: value for key, value in call.items() if key != "tool"}
        title = " ".join(map(str, call.values()))[:300]
        self._engine.emit(Progress(f"Looking: {title[:80]}"))
        try:
            finding = await next(t for t in self._tools if t.name == call["tool"]).run(**arguments)
        except OrbitError as error:
            finding = Finding(f"The tool failed: {error}", is_empty=True)
            if "." in call["tool"]:
                self._engine.emit(Notice(f"{call['tool']}: {error}"))
        self._show(title, finding)
        return not finding.is_empty

    def _show(self, title: str, finding: Finding, fraction: int = 1) -> None:
        record, snapshot = self._record, self._engine.snapshot
        record.result.tools.append(conceal(title))
        self._store.keep(record.result.id, "tool", conceal(title), conceal(finding.output))
        budget = self._budget // fraction
        text, regions = card(finding, self._question, snapshot, budget, numbered=not self._is_small)
        self._conversation.show(text)
        self._fresh += regions
        record.shown += [e for r in regions if (e := excerpt(snapshot, r)) not in record.shown]


async def _answer(
    engine: Engine,
    record: Record,
    conversation: Conversation,
    request: Request,
    fresh: Sequence[Region] | None,
) -> bool:
    """`fresh` is the code that was looked up for it. Without that, no sources are added."""
    citations = Citations(engine.snapshot, [*(fresh or ()), *(e.region for e in record.shown)])
    heard = told = ""

    def tell(piece: str) -> None:
        """Whole words only, as half a citation cannot be checked."""
        nonlocal heard, told
        heard += piece
        whole = re.sub(r"(?<!\S)\S*\Z", "", heard)
        if (so_far := citations.checked(_prose(whole))).startswith(told) and so_far != told:
            if not told:
                engine.emit(Progress("Writing the answer"))
            engine.emit(Text(so_far[len(told) :]))
            told = so_far

    reply = await (await engine.session()).ask(request, tell)
    conversation.take(request, reply.text)
    if not (answer := citations.checked(_prose(reply.text))):
        return False
    answer += "" if fresh is None else citations.sources(answer, fresh)
    if answer.startswith(told) and answer != told:
        engine.emit(Text(answer[len(told) :]))
    if reply.finish != "stop":
        engine.emit(Notice("The answer was cut off."))
    record.result.answer, record.messages = answer, conversation.messages
    record.result.citations = await asyncio.to_thread(citations.places, answer)
    return True


def _prose(reply: str) -> str:
    return _STRAY_CHOICE.sub("", reply.removeprefix(OPENING)).strip()


def _no_answer() -> OrbitError:
    return OrbitError("The model gave no answer. If it is a reasoning model, set thinking = true.")


async def _nothing() -> Finding:
    return Finding("")
