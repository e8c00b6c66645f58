"""Using a model as a reader of code: what surprises it, and what it would have written instead.

Offsets count characters of the text. The types are tuples so that they travel as JSON.
"""

from typing import NamedTuple, Protocol


class Fork(NamedTuple):
    """A departure from the text."""

    offset: int
    text: str
    """What the model writes from `offset` on."""
    logprob: float
    """Of all of `text`."""
    position: int
    """How many of the text's tokens come before it."""
    tokens: list[int]


class Token(NamedTuple):
    offset: int
    logprob: float
    forks: list[Fork]
    """The other tokens that the model found likely here."""


class Branch(NamedTuple):
    end: Fork
    """The fork, carried on by the likeliest tokens."""
    finished: bool
    forks: list[Fork]
    """The likely turns that were not taken on the way."""


class Brancher(Protocol):
    async def read(self, text: str, spans: list[tuple[int, int]]) -> list[Token]:
        """Score the tokens of `text` that start within the spans."""

    async def branch(self, text: str, forks: list[Fork], margin: int | None) -> list[Branch]:
        """Carry on the first forks, as many as fit one wave, and return them in order.

        Each ends with its statement or, given a margin, at a line indented no further than that.
        """
