"""One worker's reply to a chat, held to its stop sequences and schemas."""

import contextlib
import json
import re
from dataclasses import replace
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from orbit_lsp.context.prompts import template_named
from orbit_lsp.core.chat import OnText, Reply, Request, Usage, estimate_tokens
from orbit_lsp.core.errors import BadReply, OrbitError, UsageError
from orbit_lsp.gateway.chat.forms import Call, Chat, Json, Outcome, Tool
from orbit_lsp.models.session import Session

# With its space, it is no tool's name.
_NO_TOOL = "no tool"
_CHOICE_TOKENS = 96
_NEW = jsonschema.Draft202012Validator


async def reply_to(
    chat: Chat, request: Request, session: Session, worker: str, on_text: OnText
) -> Outcome:
    """With tools it takes two calls: one names a tool or none, and one writes what follows."""
    template, outcome = template_named("calls"), Outcome(worker, session.usage)
    opening, request = request.opening, replace(request, opening="")
    if tool := await _chosen_tool(chat, request, session):
        asked = replace(request, tail=template.arguments(tool), schema=tool.schema)
        reply = _unbroken(await session.ask(asked))
        if reply.finish == "length":
            return replace(outcome, is_cut=True)
        call = Call(tool.name, json.dumps(_object_in(reply, tool.schema), ensure_ascii=False))
        # A small model would make the same call for ever, and never read what it returned.
        if chat.choice or not (session.model.is_small and chat.has_just_made(call)):
            return replace(outcome, call=call)
    if chat.schema:
        tail = template.shaped(json.dumps(chat.schema, ensure_ascii=False))
        request = replace(request, tail=tail, schema=chat.schema)
    if opening:  # The embedded model goes on from it. A server can only be asked to.
        request = replace(request, opening=opening, tail=template.begun(opening))
    else:  # The model might find a stop sequence in the opening.
        request = replace(request, stop=next(iter(chat.stops), ""))
    request, cutter = replace(request, draft=chat.draft), _Cutter(chat.stops, on_text, opening)
    try:
        reply = await session.ask(request, cutter.take)
    except _Stopped:
        reply = Reply(cutter.heard, "stop")
        session.usage.add(Usage(estimate_tokens(request.text), 0, estimate_tokens(reply.text)))
    cutter.finish(reply.text)
    outcome.text, outcome.stop = _until(chat.stops, reply.text.removeprefix(opening))
    if not outcome.stop:
        outcome.is_cut = _unbroken(reply).finish == "length"
        if chat.schema and not outcome.is_cut:
            _parsed(outcome.text, chat.schema)
    return outcome


def require_valid_schemas(chat: Chat) -> None:
    for schema in filter(None, (chat.schema, *(tool.schema for tool in chat.tools))):
        dialect = jsonschema.validators.validator_for({"$schema": str(schema.get("$schema"))}, _NEW)
        try:
            dialect.check_schema(schema, format_checker=None)  # Patterns need not be Python's.
        except jsonschema.SchemaError as error:
            raise UsageError(f"A JSON schema is not valid: {error.message[:300]}.") from None


async def _chosen_tool(chat: Chat, request: Request, session: Session) -> Tool | None:
    tools = {tool.name: tool for tool in chat.tools if chat.choice in (True, False, tool.name)}
    if not tools or (chat.choice and len(tools) == 1):
        return next(iter(tools.values()), None)
    none = "" if chat.choice else _NO_TOOL
    schema = {
        "type": "object",
        "properties": {"tool": {"enum": list(filter(None, (*tools, none)))}},
        "required": ["tool"],
        "additionalProperties": False,
    }
    tail = template_named("calls").choose(list(tools), none)
    reply = await session.ask(replace(request, tail=tail, schema=schema, max_tokens=_CHOICE_TOKENS))
    return tools.get(_object_in(_unbroken(reply), schema)["tool"])


def _unbroken(reply: Reply) -> Reply:
    if reply.finish == "broken":
        raise OrbitError("The server broke off its reply.", "crash")
    return reply


def _object_in(reply: Reply, schema: Json) -> Any:
    """A server that ignores a schema often puts a fence or some words around the object."""
    return _parsed(reply.text[reply.text.find("{") : reply.text.rfind("}") + 1], schema)


def _parsed(text: str, schema: Json) -> Any:
    """Servers may ignore a schema. With a registry of its own, a $ref is never fetched."""
    try:
        value, dialect = json.loads(text), jsonschema.validators.validator_for(schema, _NEW)
        with contextlib.suppress(re.error):  # A pattern that Python cannot read is let pass.
            dialect(schema, registry=Registry()).validate(value)
    except Unresolvable as error:
        raise UsageError(f"A JSON schema refers to {error.ref}, which is not in it.") from None
    except RecursionError:
        raise UsageError("A JSON schema refers to itself without end.") from None
    except (ValueError, jsonschema.ValidationError) as error:
        fault = str(error).partition("\n")[0][:300]
        raise BadReply(f"The reply does not follow the schema: {fault}.") from None
    return value


def _until(stops: list[str], text: str) -> tuple[str, str | None]:
    """The text before the stop sequence that is complete first, and that sequence."""
    found = [(at + len(stop), at, stop) for stop in stops if (at := text.find(stop)) >= 0]
    _, at, stop = min(found, default=(0, len(text), None))
    return text[:at], stop


class _Stopped(Exception):
    """The model goes on after a stop sequence."""


class _Cutter:
    """Passes on the text between the opening, which the client has, and a stop sequence.

    It holds back what may turn out to be either.
    """

    def __init__(self, stops: list[str], on_text: OnText, opening: str = "") -> None:
        self._stops, self._on_text, self._opening = stops, on_text, opening
        self.heard = ""
        self._held = ""
        self._is_over = False

    def take(self, piece: str) -> None:
        # A model that took the hint ends by itself, and then its token counts are exact.
        if self._is_over:
            raise _Stopped
        self.heard += piece
        if self._opening:
            if self._opening.startswith(self.heard) and self._opening != self.heard:
                return
            piece, self._opening = self.heard.removeprefix(self._opening), ""
        self._pass_on(piece)

    def _pass_on(self, piece: str) -> None:
        text, stop = _until(self._stops, self._held + piece)
        self._is_over = stop is not None
        starts = (
            at
            for stop in self._stops * (not self._is_over)
            for at in range(max(0, len(text) - len(stop)), len(text))
            if stop.startswith(text[at:])
        )
        safe = min(starts, default=len(text))
        self._held = text[safe:]
        self._on_text(text[:safe])

    def finish(self, whole: str) -> None:
        """The session keeps back a start that looks like reasoning, even if nothing follows it."""
        if not self._is_over and whole.startswith(self.heard):
            self.take(whole.removeprefix(self.heard))
        if self._opening:
            self._pass_on(self.heard)
        self._on_text(self._held)
