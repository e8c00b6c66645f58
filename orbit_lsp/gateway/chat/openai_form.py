"""OpenAI's Chat Completions."""

import secrets
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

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

_Stops = Annotated[Stops, BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop)]
_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}


class _Address(Fields):
    url: str


class _Picture(Fields):
    type: Literal["image_url"]
    image_url: _Address

    @property
    def image(self) -> Image:
        media_type, _, text = self.image_url.url.removeprefix("data:").partition(";base64,")
        return Image.decoded(media_type, text)


_Content = Annotated[Text | _Picture, Field(discriminator="type")]


class _Function(Fields):
    """As it is offered, chosen or was called."""

    name: ToolName
    description: str = ""
    parameters: Json | None = None
    arguments: str = "{}"


class _Tool(Fields):
    type: Literal["function"] = "function"
    id: str = ""
    function: _Function


class _Message(Fields):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[_Content], BeforeValidator(as_parts)] = Field(default=[])
    tool_calls: list[_Tool] = Field(default=[])
    tool_call_id: str = ""

    def parts(self) -> Iterator[tuple[Role, Part]]:
        text = joined(self.content)
        if self.role == "tool":
            yield "user", Returned(self.tool_call_id, text)
        else:
            yield "system" if self.role == "developer" else self.role, text
        yield from (("user", part.image) for part in self.content if isinstance(part, _Picture))
        for call in self.tool_calls:
            yield "assistant", Call(call.function.name, call.function.arguments, call.id)


class _Schema(Fields):
    value: Json = Field(default={"type": "object"}, alias="schema")


class _Format(Fields):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema = _Schema()


class _Prediction(Fields):
    content: Texts


class _StreamOptions(Fields):
    include_usage: bool = False


class OpenAIForm(Form):
    only_as: ClassVar[Json] = {"n": 1, "modalities": ["text"]} | dict.fromkeys(
        ("logprobs", "audio", "functions", "web_search_options", "grammar", "guided_json")
    )

    messages: list[_Message]
    max_tokens: int | None = None
    """Clients of local servers give 0 or -1 for no limit."""
    max_completion_tokens: int | None = Field(default=None, ge=1)
    seed: int | None = None
    stop: _Stops = Field(default=[])
    response_format: _Format = _Format(type="text")
    prediction: _Prediction | None = None
    tools: list[_Tool] = Field(default=[])
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    stream_options: _StreamOptions = _StreamOptions()

    def chat(self) -> Chat:
        choice, wanted = self.tool_choice, self.response_format
        functions = [tool.function for tool in self.tools if choice != "none"]
        return Chat(
            self.model,
            [part for message in self.messages for part in message.parts()],
            self.max_completion_tokens or max(self.max_tokens or 0, 0),
            self.temperature,
            self.seed,
            list(filter(None, self.stop)),
            None if wanted.type == "text" else wanted.json_schema.value,
            "".join(part.text for part in self.prediction.content) if self.prediction else "",
            [Tool(f.name, f.description, f.parameters or _NO_ARGUMENTS) for f in functions],
            choice.function.name if isinstance(choice, _Tool) else choice == "required",
        )

    def whole(self, outcome: Outcome) -> Json:
        message: Json = {"role": "assistant", "content": outcome.text, "refusal": None}
        if outcome.call:
            message |= {"content": None, "tool_calls": [_call(outcome.call)]}
        choice = {"message": message, "finish_reason": _reason(outcome), "logprobs": None}
        return self._head | {
            "object": "chat.completion",
            "model": outcome.worker,
            "choices": [{"index": 0} | choice],
            "usage": self._usage(outcome),
        }

    def opening(self, worker: str) -> str:
        return self._delta(worker, {"role": "assistant", "content": ""})

    def piece(self, piece: Piece) -> str:
        return self._delta(piece.worker, {"content": piece.text})

    def closing(self, outcome: Outcome) -> str:
        worker, call, events = outcome.worker, outcome.call, ""
        if call:
            events += self._delta(worker, {"tool_calls": [{"index": 0} | _call(call)]})
        events += self._delta(worker, {}, _reason(outcome))
        if self.stream_options.include_usage:
            events += event(
                self._head | {"model": worker, "choices": [], "usage": self._usage(outcome)}
            )
        return events + "data: [DONE]\n\n"

    def broken(self, fault: Fault) -> str:
        return event(error_body(fault))

    @cached_property
    def _head(self) -> Json:
        name = f"chatcmpl-{secrets.token_hex(12)}"
        return {"id": name, "object": "chat.completion.chunk", "created": int(time.time())}

    def _delta(self, worker: str, delta: Json, reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return event(self._head | {"model": worker, "choices": [choice]})

    def _usage(self, outcome: Outcome) -> Json:
        usage = outcome.usage
        drafted, accepted = (usage.drafted, usage.accepted) if self.prediction else (0, 0)
        return {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": usage.prompt_tokens + usage.generated_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {
                "accepted_prediction_tokens": accepted,
                "rejected_prediction_tokens": drafted - accepted,
            },
        }


def error_body(fault: Fault) -> Json:
    kind = "invalid_request_error" if fault.status < 500 else "server_error"
    kind = fault.code or kind if fault.status == 429 else kind
    return {"error": {"message": fault.message, "type": kind, "param": None, "code": fault.code}}


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": f"call_{call.id}", "type": "function", "function": function}


def _reason(outcome: Outcome) -> str:
    return "length" if outcome.is_cut else "tool_calls" if outcome.call else "stop"
