"""What the model has read, and how to get back to any prefix of it.

llama.cpp holds one live sequence, so attention never pays for other conversations. A prompt is
copied to ordinary memory when the model is next idle, and comes back when it is the better start.
Only a request that comes sooner, and would overwrite much of it, has to wait for that copy.

A recurrent or hybrid model cannot drop its last few tokens: its state is a running summary. For
those we keep checkpoints of that state, return to the last one that is early enough, and read
forward again.
"""

import time
from collections.abc import Iterable

import psutil

from orbit_lsp.models.host.llama import Interrupted, Llama, Logits, State
from orbit_lsp.models.host.shelf import Label, Saved, Shelf

_SAVED_PROMPTS = 12
_CHECKPOINTS = 4
# Copying a short state costs about as much as reading a dozen tokens.
_WORTH_COPYING = 32
# Nobody waits while a long one is copied for the sake of less than this share of it.
_WORTH_WAITING = 1 / 8


class Memory:
    def __init__(self, llama: Llama, shelf: Shelf | None = None) -> None:
        self._llama = llama
        self._shelf = shelf
        self._tokens: list[int] = []
        self._prompt_length = 0
        self._checkpoints: dict[int, State] = {}
        self._before_draft: dict[int, State] = {}
        self._saved: list[Saved] = []
        """The last was used last."""
        self._budget = psutil.virtual_memory().total // 8
        self._token_seconds = 0.0

    def __len__(self) -> int:
        return len(self._tokens)

    def starts_with(self, tokens: list[int]) -> bool:
        """Whether a prompt that begins with `tokens` need not read them."""
        return self._reusable(self._tokens, self._checkpoints, tokens) == len(tokens)

    def begin(self, prompt: list[int], *, keeps_current: bool = True) -> int:
        """Hold as much of `prompt` as is known already, and say how much that is."""
        self._before_draft = {}
        better = self._better_start(prompt)
        safe = max(shared(self._tokens, prompt), self._copied())
        lost = min(self._prompt_length, len(self)) - safe
        if keeps_current and lost >= max(_WORTH_COPYING, _WORTH_WAITING * len(self)):
            self._set_aside()
        if better:
            self._restore(better)
        self._rewind(shared(self._tokens, prompt))
        self._prompt_length = len(prompt)
        return len(self._tokens)

    def read(self, tokens: list[int], batch: int | None = None) -> None:
        batch, started = batch or self._llama.batch_size, time.perf_counter()
        for start in range(0, len(tokens), batch):
            self._append(tokens[start : start + batch], 0)
        if len(tokens) >= _WORTH_COPYING:
            self._token_seconds = (time.perf_counter() - started) / len(tokens)

    def settle(self) -> None:
        """Copy the live sequence now, so that no request has to."""
        if len(self) - self._copied() >= _WORTH_COPYING:
            self._set_aside()

    def shelve(self) -> None:
        """Leave the copies on disk, in place of those there that they outdo."""
        if self._shelf:
            self._shelf.stock(self._saved)
            labels = self._shelf.labels
            for file, old in list(labels.items()):
                longer = (new for new in labels.values() if len(new.tokens) > len(old.tokens))
                if any(_adds_nothing(old, new.tokens) for new in longer):
                    self._shelf.remove(file)

    def forget(self) -> None:
        """Drop every prompt, here and on disk."""
        self._clear()
        self._saved = []
        if self._shelf:
            for file in list(self._shelf.labels):
                self._shelf.remove(file)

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

    def _reusable(self, tokens: list[int], checkpoints: Iterable[int], prompt: list[int]) -> int:
        length = shared(tokens, prompt)
        if self._llama.is_recurrent and length < len(tokens):
            return max((at for at in checkpoints if at <= length), default=0)
        return length

    def _better_start(self, prompt: list[int]) -> Saved | None:
        def use(saved: Saved | Label) -> int:
            return self._reusable(saved.tokens, saved.checkpoints, prompt)

        known = self._reusable(self._tokens, self._checkpoints, prompt)
        best = max(self._saved, key=use, default=None)
        if best and use(best) - known >= _WORTH_COPYING:
            known = use(best)
        else:
            best = None
        if not self._shelf:
            return best
        savings = [
            (label.saving(gain), file)
            for file, label in self._shelf.labels.items()
            if (gain := use(label) - known) >= _WORTH_COPYING
        ]
        seconds, file = max(savings, default=(0, None))
        return (self._shelf.take(file) if file and seconds > 0 else None) or best

    def _copied(self) -> int:
        """How much of the live sequence could be had back from a copy."""
        uses = (self._reusable(s.tokens, s.checkpoints, self._tokens) for s in self._saved)
        return max(uses, default=0)

    def _restore(self, saved: Saved) -> None:
        self._clear()
        self._saved = [other for other in self._saved if other is not saved]
        if self._llama.restore(saved.state, recurrent_only=False):
            self._tokens, self._checkpoints = list(saved.tokens), dict(saved.checkpoints)
            self._token_seconds = self._token_seconds or saved.token_seconds
            self._keep(saved)

    def _set_aside(self) -> None:
        if self._llama.state_size(recurrent_only=False) > self._budget:
            return
        state = self._llama.save(recurrent_only=False)
        self._saved = [saved for saved in self._saved if not _adds_nothing(saved, self._tokens)]
        length, checkpoints = min(self._prompt_length, len(self)), dict(self._checkpoints)
        self._keep(Saved(list(self._tokens), length, checkpoints, state, self._token_seconds))

    def _keep(self, saved: Saved) -> None:
        self._saved.append(saved)
        while len(self._saved) > _SAVED_PROMPTS or sum(s.size for s in self._saved) > self._budget:
            del self._saved[0]

    def _clear(self) -> None:
        self._llama.clear()
        self._tokens, self._checkpoints, self._before_draft = [], {}, {}


def _adds_nothing(old: Saved | Label, tokens: list[int]) -> bool:
    """Whether `tokens` nearly contain the older prompt."""
    return old.prompt_length - shared(old.tokens, tokens) < _WORTH_COPYING


def shared(a: list[int], b: list[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))
