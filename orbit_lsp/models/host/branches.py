"""Scores a text in one pass, and carries many departures from it on in one batch.

Every lane shares the text's cache up to its fork, so a candidate costs only its own few tokens.
"""

import codecs
import re
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from orbit_lsp.core.branching import Branch, Fork, Token
from orbit_lsp.core.errors import Overflow
from orbit_lsp.models.host.llama import LANES, Llama, Logits
from orbit_lsp.models.host.memory import Memory
from orbit_lsp.workspace.text import indentation

_ROWS = 128
_ALTERNATIVES = 12
_UNLIKELY = -11.0
# A turn within a branch is worth a lane of its own only if it is nearly as likely as the best.
_TURN_GAP = 3.0
# A lane that has lost this much since its fork is guessing, and gives way to a likelier one.
_MOST_LOSS = 5.0
_STATEMENT_TOKENS = 48
_BLOCK_TOKENS = 96
# A wave admits forks until it has spent this many tokens, and ends when its batch runs thin.
_WAVE_TOKENS = 256
_FEWEST_LANES = 14
_PROSE = re.compile(r'\s*(#|/\*|""")')
_OPENERS = tuple(":{([,\\")


@dataclass(eq=False)
class _Lane:
    number: int
    fork: Fork
    unread: int
    """How many of the fork's tokens the model has yet to read."""
    floor: float
    finished: bool = False
    forks: list[Fork] = field(default_factory=list)


class Branches:
    def __init__(self, llama: Llama, memory: Memory) -> None:
        self._llama = llama
        self._memory = memory

    def read(self, text: str, spans: list[tuple[int, int]]) -> list[Token]:
        tokens = self._tokenize(text)
        offsets = self._offsets(text, tokens)
        wanted = {at for at in range(1, len(tokens)) if any(a <= offsets[at] < b for a, b in spans)}
        if not wanted:
            return []
        first, last = min(wanted), max(wanted)
        self._hold(tokens[:last], first - 1)
        found = []
        for start in range(first - 1, last, _ROWS):
            chunk = tokens[start : min(start + _ROWS, last)]
            for at, row in enumerate(self._memory.score(chunk[:1], chunk[1:]), start + 1):
                if at in wanted:
                    logprobs = _log_softmax(row)
                    here = Fork(offsets[at], "", 0.0, at, [])
                    others = [t for t in self._likely(logprobs, _UNLIKELY) if t != tokens[at]]
                    forks = [self._extended(here, token, logprobs) for token in others]
                    found.append(Token(offsets[at], float(logprobs[tokens[at]]), forks))
        return found

    def branch(self, text: str, forks: list[Fork], margin: int | None) -> list[Branch]:
        tokens = self._tokenize(text)[: max(fork.position for fork in forks)]
        self._hold(tokens, len(tokens))
        longest = _STATEMENT_TOKENS if margin is None else _BLOCK_TOKENS
        loss = _MOST_LOSS if margin is None else 3 * _MOST_LOSS
        width = min(LANES, (self._llama.context_size - len(tokens)) // (longest + 1))
        free, spent = list(range(1, width + 1)), 0
        lanes: list[_Lane] = []
        active: list[_Lane] = []
        try:
            while True:
                for fork in forks[len(lanes) : len(lanes) + len(free)]:
                    if spent + len(fork.tokens) > _WAVE_TOKENS:
                        break
                    spent += len(fork.tokens)
                    lanes.append(
                        lane := _Lane(free.pop(), fork, len(fork.tokens), fork.logprob - loss)
                    )
                    self._llama.open_lane(lane.number, fork.position)
                    active.append(lane)
                if len(active) <= min(_FEWEST_LANES, len(lanes) // 4):
                    return [Branch(lane.fork, lane.finished, lane.forks) for lane in lanes]
                self._step(active)
                for lane in list(active):
                    lane.finished = len(lane.fork.tokens) >= longest or _is_over(
                        text, lane.fork, margin
                    )
                    if lane.finished or lane.fork.logprob < lane.floor:
                        self._llama.close_lane(lane.number)
                        free.append(lane.number)
                        active.remove(lane)
                spent += len(active)
        finally:
            for lane in active:
                self._llama.close_lane(lane.number)

    def _step(self, lanes: list[_Lane]) -> None:
        entries = [
            (token, lane.fork.position + i, lane.number, i == len(lane.fork.tokens) - 1)
            for lane in lanes
            for i, token in enumerate(lane.fork.tokens)
            if i >= len(lane.fork.tokens) - lane.unread
        ]
        for lane, row in zip(lanes, self._llama.decode_lanes(entries), strict=True):
            logprobs = _log_softmax(row)
            best, *others = self._likely(logprobs, logprobs.max() - _TURN_GAP) or [
                int(row.argmax())
            ]
            lane.forks += [self._extended(lane.fork, token, logprobs) for token in others]
            lane.fork, lane.unread = self._extended(lane.fork, best, logprobs), 1

    def _hold(self, tokens: list[int], length: int) -> None:
        """Have the first `length` of `tokens` in the cache, and nothing after them."""
        if len(tokens) + 4 * _BLOCK_TOKENS > self._llama.context_size:
            raise Overflow("The code does not fit the model's context. Raise context_size.")
        self._memory.drop(max(0, self._memory.begin(tokens) - length))
        self._memory.read(tokens[len(self._memory) : length])

    def _tokenize(self, text: str) -> list[int]:
        return [self._llama.bos] * self._llama.wants_bos + self._llama.tokenize(text)

    def _offsets(self, text: str, tokens: list[int]) -> list[int]:
        """Counted from the end, since a tokenizer may put a space in front."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        starts = [0, *accumulate(len(decode(self._llama.piece(token))) for token in tokens)]
        return [start + len(text) - starts[-1] for start in starts]

    def _likely(self, logprobs: Logits, least: float) -> list[int]:
        tokens = np.flatnonzero(logprobs >= least)
        best = tokens[np.argsort(-logprobs[tokens])[:_ALTERNATIVES]].tolist()
        return [
            token
            for token in best
            if not self._llama.ends_reply(token) and not _PROSE.match(self._llama.text(token))
        ]

    def _extended(self, fork: Fork, token: int, logprobs: Logits) -> Fork:
        tokens = [*fork.tokens, token]
        piece = "\n\0" if self._llama.ends_reply(token) else self._llama.text(token)
        logprob = fork.logprob + float(logprobs[token])
        return fork._replace(text=fork.text + piece, logprob=logprob, tokens=tokens)


def _log_softmax(row: Logits) -> Logits:
    shifted: Logits = row - row.max()
    shifted -= np.log(np.exp(shifted).sum())
    return shifted


def _is_over(text: str, fork: Fork, margin: int | None) -> bool:
    """Whether a branch has written a statement, with the block that it opens."""
    before = text[text.rfind("\n", 0, fork.offset) + 1 : fork.offset]
    old_line = before + text[fork.offset :].partition("\n")[0]
    *lines, begun = (before + fork.text).split("\n")
    lines = [line for line in lines[lines[:1] == [old_line] :] if line.strip()]
    if "\0" in fork.text or (
        begun.strip() and not lines and not indentation(begun) and indentation(old_line)
    ):
        return True
    if not lines:
        return False
    if margin is None:
        opens, opened = (line.rstrip().endswith(_OPENERS) for line in (lines[0], old_line))
        # A changed heading keeps the block that it had.
        if not opens or (opened and before.strip() and not fork.text.startswith("\n")):
            return True
        margin = len(indentation(lines[0]))
    closed = len(lines) > 1 and len(indentation(lines[-1])) <= margin
    return closed or (len(indentation(begun)) <= margin and begun.strip()[:1] not in ")]}")
