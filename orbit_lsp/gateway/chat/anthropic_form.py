"""Anthropic's Messages."""

import json
import secrets
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, PrivateAttr

from orbit_lsp.core.chat import Usage
from orbit_lsp.gateway.chat.forms import (
    Call,
    Chat,
    Fault,
    Fields,
    Form,
    Image,
    Json,
    Outcome,
    Part,
    Piece,
    Returned,
    Role,
    Stops,
    Text,
    Texts,
    Tool,
    ToolName,
    as_parts,
    event,
    joined,
)

_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class _Source(Fields):
    media_type: str = ""
    data: str = ""


class _Picture(Fields):
    type: Literal["image"]
    source: _Source

    @property
    def image(self) -> Image:
        return Image.decoded(self.source.media_type, self.source.data)


_Content = Annotated[Text | _Picture, Field(discriminator="type")]


class _Use(Fields):
    type: Literal["tool_use"]
    id: str
    name: str
    input: Json


class _Result(Fields):
    type: Literal["tool_result"]
    tool_use_id: str
    content: Annotated[list[_Content], BeforeValidator(as_parts)] = Field(default=[])
    is_error: bool = False


class _Thought(Fields):
    """An earlier turn's reasoning, which no later turn reads."""

    type: Literal["thinking", "redacted_thinking"]


_Block = Annotated[Text | _Picture | _Use | _Result | _Thought, Field(discriminator="type")]


class _Message(Fields):
    role: Role
    content: Annotated[list[_Block], BeforeValidator(as_parts)] = Field(default=[])

    def parts(self) -> Iterator[tuple[Role, Part]]:
        yield self.role, ""
        for block in self.content:
            match block:
                case Text(text=text):
                    yield self.role, text
                case _Picture():
                    yield "user", block.image
                case _Use():
                    arguments = json.dumps(block.input, ensure_ascii=False)
                    yield "assistant", Call(block.name, arguments, block.id)
                case _Result(content=content):
                    yield from (("user", p.image) for p in content if isinstance(p, _Picture))
                    text = "Error: " * block.is_error + joined(content)
                    yield "user", Returned(block.tool_use_id, text)


class _Tool(Fields):
    type: Literal["custom"] | None = None
    name: ToolName
    description: str = ""
    input_schema: Json


class _Choice(Fields):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""


class _Format(Fields):
    type: Literal["json_schema"]
    value: Json = Field(alias="schema")


class _Output(Fields):
    format: _Format | None = None


class AnthropicForm(Form):
    only_as: ClassVar[Json] = dict.fromkeys(("mcp_servers", "container"))

    messages: list[_Message]
    system: Texts = Field(default=[])
    max_tokens: int | None = Field(default=None, ge=1)
    stop_sequences: Stops = Field(default=[])
    output_config: _Output = _Output()
    output_format: _Format | None = None
    """As the beta spelt `output_config.format`."""
    tools: list[_Tool] = Field(default=[])
    tool_choice: _Choice = _Choice(type="auto")
    _has_text: bool = PrivateAttr(default=False)

    def chat(self) -> Chat:
        choice, wanted = self.tool_choice, self.output_config.format or self.output_format
        system: list[tuple[Role, Part]] = [("system", part.text) for part in self.system]
        tools = [] if choice.type == "none" else self.tools
        return Chat(
            self.model,
            system + [part for message in self.messages for part in message.parts()],
            self.max_tokens,
            self.temperature,
            stops=list(filter(None, self.stop_sequences)),
            schema=wanted.value if wanted else None,
            tools=[Tool(tool.name, tool.description, tool.input_schema) for tool in tools],
            choice=choice.name or choice.type in ("any", "tool"),
        )

    def whole(self, outcome: Outcome) -> Json:
        content = [_use(outcome.call)] if outcome.call else []
        content += [{"type": "text", "text": outcome.text}] if outcome.text else []
        ending = _ending(outcome) | {"content": content, "usage": _usage(outcome.usage)}
        return _message(outcome.worker) | ending

    def opening(self, worker: str) -> str:
        return _event("message_start", message=_message(worker))

    def piece(self, piece: Piece) -> str:
        start = "" if self._has_text else _start({"type": "text", "text": ""})
        self._has_text = True
        return start + _delta({"type": "text_delta", "text": piece.text})

    def closing(self, outcome: Outcome) -> str:
        events = ""
        if call := outcome.call:
            events += _start(_use(call) | {"input": {}})
            events += _delta({"type": "input_json_delta", "partial_json": call.arguments})
        if call or self._has_text:
            events += _event("content_block_stop", index=0)
        events += _event("message_delta", delta=_ending(outcome), usage=_usage(outcome.usage))
        return events + _event("message_stop")

    def broken(self, fault: Fault) -> str:
        return event(error_body(fault), "error")


def error_body(fault: Fault) -> Json:
    usual = "invalid_request_error" if fault.status < 500 else "api_error"
    # Clients look for these words, and shorten the conversation when they find them.
    lead = "prompt is too long: " * (fault.code == "context_length_exceeded")
    error = {"type": _ERRORS.get(fault.status, usual), "message": lead + fault.message}
    return {"type": "error", "error": error}


def _message(worker: str) -> Json:
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": worker,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": _usage(Usage()),
    }


def _ending(outcome: Outcome) -> Json:
    reason = "tool_use" if outcome.call else "stop_sequence" if outcome.stop else "end_turn"
    reason = "max_tokens" if outcome.is_cut else reason
    return {"stop_reason": reason, "stop_sequence": outcome.stop}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.generated_tokens,
    }


def _use(call: Call) -> Json:
    arguments = json.loads(call.arguments)
    return {"type": "tool_use", "id": f"toolu_{call.id}", "name": call.name, "input": arguments}


def _start(block: Json) -> str:
    return _event("content_block_start", index=0, content_block=block)


def _delta(delta: Json) -> str:
    return _event("content_block_delta", index=0, delta=delta)


def _event(name: str, **fields: object) -> str:
    return event({"type": name, **fields}, name)
