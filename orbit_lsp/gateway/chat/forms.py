"""A chat request and its outcome, whichever API they are spelt in."""

import base64
import json
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import UsageError

Json = dict[str, Any]
Role = Literal["system", "user", "assistant"]
Stops = Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=64)]
ToolName = Annotated[str, Field(pattern=r"^[\w.-]{1,128}$")]

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")


@dataclass(frozen=True)
class Image:
    data: bytes
    suffix: str

    @classmethod
    def decoded(cls, media_type: str, text: str) -> "Image":
        if media_type not in _IMAGE_TYPES:
            raise UsageError("An image must be a PNG, JPEG or GIF in base64. Orbit fetches no URL.")
        try:
            return cls(base64.b64decode(text, validate=True), media_type.removeprefix("image/"))
        except ValueError:
            raise UsageError("An image is not valid base64.") from None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json

    @property
    def spelt(self) -> str:
        return json.dumps(self.schema, ensure_ascii=False)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    """As JSON."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))


@dataclass(frozen=True)
class Returned:
    call_id: str
    text: str


Part = str | Image | Call | Returned


@dataclass(frozen=True)
class Chat:
    model: str
    parts: list[tuple[Role, Part]]
    max_tokens: int | None = None
    temperature: float = 0.0
    seed: int | None = None
    stops: list[str] = field(default_factory=list)
    schema: Json | None = None
    draft: str = ""
    tools: list[Tool] = field(default_factory=list)
    choice: str | bool = False
    """The tool that must be called; True for any of them; False if the model may just answer."""

    def has_just_made(self, call: Call) -> bool:
        """Whether the chat ends with what the very same call returned."""
        calls = {p.id: (p.name, p.arguments) for _, p in self.parts if isinstance(p, Call)}
        last = self.parts[-1][1]
        return isinstance(last, Returned) and calls[last.call_id] == (call.name, call.arguments)


@dataclass(frozen=True)
class Piece:
    worker: str
    text: str


@dataclass
class Outcome:
    worker: str
    usage: Usage
    text: str = ""
    call: Call | None = None
    stop: str | None = None
    """The stop sequence that ended it."""
    is_cut: bool = False


@dataclass(frozen=True)
class Fault:
    status: int
    message: str
    code: str | None = None


class Fields(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, body: Any) -> Any:
        """Clients write null for what they leave out, at any depth."""
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body


class Text(Fields):
    type: Literal["text"]
    text: str


def as_parts(content: object) -> object:
    """Both APIs take a string in place of a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def joined(parts: Sequence[object]) -> str:
    return "\n".join(part.text for part in parts if isinstance(part, Text))


Texts = Annotated[list[Text], BeforeValidator(as_parts)]


class Form(Fields, extra="allow"):
    """A request's body in one API, which also knows how that API spells the reply."""

    only_as: ClassVar[Json]
    """Fields that ask for a kind of reply that Orbit cannot give, each with its harmless value.

    Any other field that is not declared has no effect.
    """

    model: str = ""
    stream: bool = False
    temperature: float = Field(default=0, ge=0, le=2)

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        for key, value in (self.model_extra or {}).items():
            if value and value != self.only_as.get(key, value):
                raise ValueError(f"Orbit cannot honour '{key}'. Leave it out")
        return self

    @abstractmethod
    def chat(self) -> Chat: ...

    @abstractmethod
    def whole(self, outcome: Outcome) -> Json: ...

    @abstractmethod
    def opening(self, worker: str) -> str:
        """The events that start a stream."""

    @abstractmethod
    def piece(self, piece: Piece) -> str: ...

    @abstractmethod
    def closing(self, outcome: Outcome) -> str: ...

    @abstractmethod
    def broken(self, fault: Fault) -> str:
        """The event that ends a stream which cannot be finished."""


def event(data: Json, name: str = "") -> str:
    return f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n"
