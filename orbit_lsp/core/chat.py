"""What the engine asks of a model, whether it is embedded or behind a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NotRequired, Protocol, TypedDict

from orbit_lsp.core.branching import Brancher

OnText = Callable[[str], None]
Finish = Literal["stop", "length", "broken"]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str
    images: NotRequired[list[str]]
    """Files of Orbit's own, shown before the text."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    """The part of the prompt that is known while the cursor rests. It ends with a user turn."""
    tail: str = ""
    """The rest of that last turn, such as the instruction."""
    max_tokens: int = 512
    temperature: float = 0.0
    seed: int = 0
    schema: dict[str, Any] | None = None
    opening: str = ""
    """How the reply should begin. Like `stop` and `draft`, a hint that a backend may ignore."""
    stop: str = ""
    """Text after which nothing more is needed."""
    statement_line: int = 0
    """If not 0, nothing more is needed after the statement at this line of the reply."""
    draft: str = ""
    """Text that the reply will mostly repeat."""
    quiet: Sequence[tuple[int, int]] = ()
    """Stretches of the draft's lines that are to stay, and that a backend may copy by itself."""
    owed: int = 0
    """From this line of the draft on, nothing is quiet until the reply has added a statement."""

    @property
    def conversation(self) -> list[Message]:
        *earlier, last = self.messages
        return [*earlier, {**last, "content": last["content"] + self.tail}]

    @property
    def has_images(self) -> bool:
        return any(message.get("images") for message in self.messages)

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.conversation)


@dataclass(frozen=True)
class Gap:
    """A place to complete. Only `typed` changes from one keystroke to the next."""

    before: str
    """Whole lines, up to the cursor's."""
    typed: str
    """That line, up to the cursor. The model writes the rest of it."""
    after: str
    """The lines below, for a model that can fill in a middle."""
    max_tokens: int = 96
    seconds: float = 0.3
    """A line that ends sooner than this is followed by another, so a fast model writes more."""


@dataclass
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    generated_tokens: int = 0
    drafted: int = 0
    accepted: int = 0
    skipped_lines: int = 0
    """Lines of a reply that were copied for the model."""
    model_seconds: float = 0.0
    wait_seconds: float = 0.0
    """The part of that in which the model was busy for someone else."""
    load_seconds: float = 0.0
    read_seconds: float = 0.0
    """The part in which the prompt was read."""
    decode_seconds: float = 0.0
    """The part that was spent inside llama.cpp, reading or writing."""

    def add(self, other: "Usage") -> None:
        for counter in fields(Usage):
            setattr(self, counter.name, getattr(self, counter.name) + getattr(other, counter.name))


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish
    """Only a reply that ended with "stop" is whole."""
    usage: Usage = field(default_factory=Usage)


class ChatModel(Protocol):
    is_small: bool
    """Known to be too small to reason from a failure."""

    async def context_size(self) -> int:
        """How many tokens a prompt and its reply may take together, as the model is loaded."""

    async def slots(self) -> int:
        """How many replies it writes at once."""

    async def generate(self, request: Request, on_text: OnText) -> Reply:
        """Stream a reply, with empty pieces as signs of life. Cancelling frees the model."""

    async def complete(self, gap: Gap) -> Reply | None:
        """What comes after `gap.typed`. None if the model has better things to do."""

    async def brancher(self) -> Brancher | None:
        """None for a model that cannot go on from many places at once."""

    async def is_at_hand(self) -> bool:
        """False if using it would unload a model that someone else is using."""

    async def prewarm(self, request: Request) -> None:
        """Read `request.messages` into the model's cache."""

    async def close(self) -> None: ...


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]: ...


def estimate_tokens(text: str) -> int:
    """A slightly high guess for code, for use where the model's tokenizer is out of reach."""
    return int(len(text.encode(errors="replace")) / 3.4) + 1
