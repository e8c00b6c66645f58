"""Turns rows of logits into a reply's text, and knows when it is over."""

import codecs
from collections import deque
from collections.abc import Callable
from typing import Protocol

from orbit_lsp.core.chat import Finish, OnText, Request
from orbit_lsp.core.shortcuts import Jump, Shortcuts
from orbit_lsp.core.statements import statement_end
from orbit_lsp.models.host.llama import Llama, Logits
from orbit_lsp.models.host.sampling import Sampler

End = Callable[[str, int], int | None]
"""Given the text and where its newest part starts: the length at which it ends, if it does."""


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


def ending_of(request: Request) -> End:
    def end(text: str, _: int) -> int | None:
        code = "\n".join(text.split("\n")[request.statement_line :])
        length = statement_end(code)
        return None if length is None else len(text) - len(code) + length

    return end if request.statement_line else ending_after(request.stop)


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
        shortcuts: Shortcuts | None = None,
    ) -> None:
        self.text = opening
        self.room = room
        self.finish: Finish | None = None
        self.constraint = constraint
        self.ahead: deque[int] = deque()
        """Tokens that are in the text already, and that the model has yet to read."""
        self.skipped_lines = 0
        self._shortcuts = shortcuts
        self._llama = llama
        self._sampler = sampler
        self._end = end
        self._on_text = on_text
        self._sent = 0
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, logits: Logits) -> int:
        if self.ahead:
            return self.ahead.popleft()
        if self.constraint:
            self.constraint.restrict(logits)
        token = self._sampler.choose(logits)
        self.room -= 1
        if self._llama.ends_reply(token):
            self.finish = "stop"
            return token
        new = len(self.text)
        self.text += self._utf8.decode(self._llama.piece(token))
        if self.constraint:
            self.constraint.take(token)
        if self._shortcuts and self._cut_short(self._shortcuts, new) and self.ahead:
            token = self.ahead.popleft()
        if (length := self._end(self.text, new)) is not None:
            self.text, self.finish = self.text[:length], "stop"
        elif self.constraint and self.constraint.is_complete:
            self.finish = "stop"
        elif self.room <= 0:
            self.finish = "length"
        return token

    def _cut_short(self, shortcuts: Shortcuts, new: int) -> bool:
        """Take a jump, if a line that ends in the text from `new` on leads to one."""
        end = new - 1
        while (end := self.text.find("\n", end + 1)) >= 0:
            if jump := shortcuts.after(self.text[self.text.rfind("\n", 0, end) + 1 : end]):
                self._take(jump, new, end)
                return True
        return False

    def _take(self, jump: Jump, new: int, end: int) -> None:
        """The newest token gives way to those that lead up to the next open line."""
        begun, self.text = self.text[new:end], "\n".join([self.text[:end], *jump.passed])
        self.skipped_lines += len(jump.passed) + len(jump.lead)
        if jump.lead:
            # The last token is left to the model, as it may run on into the next line.
            lines = "\n".join([begun, *jump.lead, ""])
            *tokens, last = self._llama.tokenize(lines, bare=True)
            # Some tokenizers do not give back the very text that they were given.
            written = lines.encode(errors="replace").removesuffix(self._llama.piece(last))
            self._utf8.reset()
            self.text += self._utf8.decode(written)[len(begun) :]
            self.ahead.extend(tokens)
            self.room -= len(tokens) - 1

    def flush(self) -> None:
        if len(self.text) > self._sent:
            self._on_text(self.text[self._sent :])
            self._sent = len(self.text)
