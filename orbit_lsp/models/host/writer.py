"""Turns rows of logits into a reply's text, and knows when it is over."""

import codecs
from collections.abc import Callable
from typing import Protocol

from orbit_lsp.core.chat import Finish, OnText
from orbit_lsp.models.host.llama import Llama, Logits
from orbit_lsp.models.host.sampling import Sampler, lead

End = Callable[[str, int], int | None]
"""Given the text and where its newest part starts: the length at which it ends, if it does."""

_CLOSE_CALL = 1.0


class Constraint(Protocol):
    @property
    def is_complete(self) -> bool: ...

    def restrict(self, logits: Logits) -> None: ...

    def take(self, token: int) -> None: ...

    def forced(self) -> list[int]: ...


def ending_after(stop: str) -> End:
    def end(text: str, new: int) -> int | None:
        at = text.find(stop, max(0, new - len(stop))) if stop else -1
        return at + len(stop) if at >= 0 else None

    return end


class Writer:
    def __init__(
        self,
        llama: Llama,
        sampler: Sampler,
        constraint: Constraint | None,
        end: End,
        room: int,
        opening: str = "",
        on_text: OnText = lambda _: None,
    ) -> None:
        self.text = opening
        self.room = room
        self.finish: Finish | None = None
        self.close_calls: dict[str, float] = {}
        self.constraint = constraint
        self._llama = llama
        self._sampler = sampler
        self._end = end
        self._on_text = on_text
        self._sent = 0
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, logits: Logits) -> int:
        if self.constraint:
            self.constraint.restrict(logits)
        token = self._sampler.choose(logits)
        if 0 <= (gap := lead(logits, token)) < _CLOSE_CALL:
            self.close_calls[str(len(self.text))] = gap
        self.room -= 1
        if self._llama.ends_reply(token):
            self.finish = "stop"
            return token
        new = len(self.text)
        self.text += self._utf8.decode(self._llama.piece(token))
        if self.constraint:
            self.constraint.take(token)
        if (length := self._end(self.text, new)) is not None:
            self.text, self.finish = self.text[:length], "stop"
        elif self.constraint and self.constraint.is_complete:
            self.finish = "stop"
        elif self.room <= 0:
            self.finish = "length"
        return token

    def flush(self) -> None:
        if len(self.text) > self._sent:
            self._on_text(self.text[self._sent :])
            self._sent = len(self.text)
