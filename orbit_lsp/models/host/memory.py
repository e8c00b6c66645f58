"""What the model has read, and how to get back to any prefix of it.

llama.cpp holds one live sequence, so attention never pays for other conversations. A prompt that
would be overwritten is copied to ordinary memory first, and comes back when it is the better start.

A recurrent or hybrid model cannot drop its last few tokens: its state is a running summary. For
those we keep checkpoints of that state, return to the last one that is early enough, and read
forward again.
"""

from dataclasses import dataclass

import psutil

from orbit_lsp.models.host.llama import BATCH, Interrupted, Llama, Logits, State

_SAVED_PROMPTS = 12
_CHECKPOINTS = 4
# Copying a state costs about as much as reading a dozen tokens.
_WORTH_COPYING = 32


@dataclass(eq=False)
class _Saved:
    tokens: list[int]
    prompt_length: int
    checkpoints: dict[int, State]
    state: State

    @property
    def size(self) -> int:
        return self.state.size + sum(state.size for state in self.checkpoints.values())


class Memory:
    def __init__(self, llama: Llama) -> None:
        self._llama = llama
        self._tokens: list[int] = []
        self._prompt_length = 0
        self._checkpoints: dict[int, State] = {}
        self._before_draft: dict[int, State] = {}
        self._saved: list[_Saved] = []
        self._budget = psutil.virtual_memory().total // 8

    def __len__(self) -> int:
        return len(self._tokens)

    def starts_with(self, tokens: list[int]) -> bool:
        """Whether a prompt that begins with `tokens` need not read them."""
        return self._reusable(self._tokens, self._checkpoints, tokens) == len(tokens)

    def begin(self, prompt: list[int], *, keeps_current: bool = True) -> int:
        """Hold as much of `prompt` as is known already, and say how much that is."""
        self._before_draft = {}
        live = self._reusable(self._tokens, self._checkpoints, prompt)
        gains = [self._reusable(s.tokens, s.checkpoints, prompt) - live for s in self._saved]
        better = None
        if gains and max(gains) >= _WORTH_COPYING:
            better = self._saved.pop(gains.index(max(gains)))
        is_lost = self._prompt_length - shared(self._tokens, prompt) >= _WORTH_COPYING
        if keeps_current and (better or is_lost):
            self._set_aside()
        if better:
            self._clear()
            if self._llama.restore(better.state, recurrent_only=False):
                self._tokens, self._checkpoints = better.tokens, better.checkpoints
        self._rewind(shared(self._tokens, prompt))
        self._prompt_length = len(prompt)
        return len(self._tokens)

    def read(self, tokens: list[int], batch: int = BATCH) -> None:
        for start in range(0, len(tokens), batch):
            self._append(tokens[start : start + batch], 0)

    def checkpoint(self) -> None:
        """Make sure that a later prompt can start from here."""
        if self._llama.is_recurrent and self._tokens and len(self) not in self._checkpoints:
            self._checkpoints[len(self)] = self._llama.save(recurrent_only=True)
            if len(self._checkpoints) > _CHECKPOINTS:
                del self._checkpoints[min(self._checkpoints)]

    def score(self, tokens: list[int], draft: list[int]) -> Logits:
        """Append both. There is a row of logits for the last of `tokens` and for each after it."""
        if self._llama.is_recurrent and draft and self._tokens:
            self._before_draft = {len(self): self._llama.save(recurrent_only=True)}
        return self._append(tokens + draft, len(draft) + 1)

    def drop(self, count: int) -> None:
        """Take back the rejected end of a draft."""
        kept = self._tokens[: len(self) - count]
        self._rewind(len(kept))
        self.read(kept[len(self) :])

    def _append(self, tokens: list[int], outputs: int) -> Logits:
        try:
            logits = self._llama.decode(tokens, len(self), outputs)
        except Interrupted:
            # Some layers have taken the batch in and others have not.
            self._rewind(len(self), damaged=True)
            raise
        except Exception:
            self._clear()
            raise
        self._tokens += tokens
        return logits

    def _rewind(self, length: int, *, damaged: bool = False) -> None:
        """Go back to `length` tokens, or to fewer if the model cannot stop there."""
        if length == len(self) and not damaged:
            return
        while length and self._tokens[length - 1] < 0:  # A picture is read whole.
            length -= 1
        if self._llama.is_recurrent:
            states = self._checkpoints | self._before_draft
            length = max((at for at in states if at <= length), default=0)
            if length and not self._llama.restore(states[length], recurrent_only=True):
                length = 0
        if not length or not self._llama.truncate(length):
            self._clear()
        del self._tokens[length:]
        self._checkpoints = {at: state for at, state in self._checkpoints.items() if at <= length}

    def _reusable(self, tokens: list[int], checkpoints: dict[int, State], prompt: list[int]) -> int:
        length = shared(tokens, prompt)
        if self._llama.is_recurrent and length < len(tokens):
            return max((at for at in checkpoints if at <= length), default=0)
        return length

    def _set_aside(self) -> None:
        if (
            len(self) < _WORTH_COPYING
            or self._llama.state_size(recurrent_only=False) > self._budget
        ):
            return
        state = self._llama.save(recurrent_only=False)
        # An older prompt that this one nearly contains adds nothing.
        self._saved = [
            saved
            for saved in self._saved
            if saved.prompt_length - shared(saved.tokens, self._tokens) >= _WORTH_COPYING
        ]
        prompt_length = min(self._prompt_length, len(self))
        self._saved.append(
            _Saved(list(self._tokens), prompt_length, dict(self._checkpoints), state)
        )
        while len(self._saved) > _SAVED_PROMPTS or sum(s.size for s in self._saved) > self._budget:
            del self._saved[0]

    def _clear(self) -> None:
        self._llama.clear()
        self._tokens, self._checkpoints, self._before_draft = [], {}, {}


def shared(a: list[int], b: list[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))
