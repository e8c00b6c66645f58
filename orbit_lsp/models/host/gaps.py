"""Turns a place to complete into tokens, in an order that keeps the cache from key to key.

A model that fills in a middle reads prefix, suffix, middle. Were the cursor's line part of the
prefix, each key would void the suffix. So the prefix ends above that line, and what is typed on it
is given as the start of the middle.
"""

import re
from bisect import bisect_left
from functools import cached_property

import numpy as np

from orbit_lsp.core.chat import Gap
from orbit_lsp.models.host.llama import Llama, Logits

# What the next key could still make part of a longer token.
_UNFINISHED = re.compile(r"(\s+|[ _.]?[A-Za-z]{1,24}| ?[^\w\s]{1,4}|_)\Z")


class GapFormat:
    def __init__(self, llama: Llama) -> None:
        self._llama = llama
        self._marks = llama.gap_marks
        self._start = [llama.bos] if llama.wants_bos else []

    def head(self, gap: Gap) -> list[int]:
        """The tokens that stay the same, whatever is typed on the line."""
        tokenize = self._llama.tokenize
        if not self._marks:
            return self._start + tokenize(gap.before.rstrip())[:-1]
        prefix, suffix, middle = self._marks
        return [*self._start, prefix, *tokenize(gap.before), suffix, *tokenize(gap.after), middle]

    def prompt(self, gap: Gap) -> tuple[list[int], "Healing"]:
        """A prompt that ends inside a token ruins the reply, so the model writes its end again."""
        text = gap.typed if self._marks else gap.before + gap.typed
        match = _UNFINISHED.search(text, max(0, len(text) - 200))
        owed = match[0] if match else ""
        start = self.head(gap) if self._marks else self._start
        tokens = start + self._llama.tokenize(text.removesuffix(owed), bare=bool(self._marks))
        return tokens or [self._llama.eos], Healing(self._llama, self._pieces, owed)

    @cached_property
    def _pieces(self) -> list[tuple[bytes, int]]:
        ordinary = set(range(self._llama.vocabulary_size)) - set(self._llama.control_tokens)
        return sorted((self._llama.piece(token), token) for token in ordinary)


class Healing:
    """Holds a reply to starting with the text that was taken off its prompt."""

    is_complete = False

    def __init__(self, llama: Llama, pieces: list[tuple[bytes, int]], owed: str) -> None:
        self.owed = owed
        self._llama = llama
        self._pieces = pieces
        self._left = owed.encode(errors="replace")

    def restrict(self, logits: Logits) -> None:
        if not (left := self._left):
            return
        spans = [(left[:size], left[:size] + b"\0") for size in range(1, len(left))]
        allowed = [
            token
            for low, high in [*spans, (left, left + b"\xff")]
            for _, token in self._pieces[self._index(low) : self._index(high)]
        ]
        kept = logits[allowed]
        logits[:] = -np.inf
        logits[allowed] = kept

    def take(self, token: int) -> None:
        self._left = self._left[len(self._llama.piece(token)) :]

    def forced(self) -> list[int]:
        return []

    def _index(self, piece: bytes) -> int:
        return bisect_left(self._pieces, (piece, -1))
