"""Guesses the next tokens of a reply from the text being edited.

Checking a batch of guesses costs far less than generating them one by one, but everything after
the first wrong guess is wasted. `Drafter` says what comes next if the model keeps copying, and
`Pacer` says how much of that is worth checking, from the acceptance and the times it has measured.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

# Matrix kernels work in tiles, so a batch that fills its last tile is the cheapest per token.
_SIZES = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128)
_LONGEST_MATCH = 24
_PLACES_TRIED = 64
_END = -1


@dataclass(frozen=True)
class Guess:
    token: int
    kind: Hashable
    """Guesses of one kind are accepted about equally often."""
    prior: float
    """How often that is, until it has been measured."""


class Drafter:
    def __init__(self, original: list[int], prompt: list[int], suspects: set[int]) -> None:
        """`original` starts with the prompt's last token. `suspects` are likely to be changed."""
        self._original_length = len(original)
        self._suspects = suspects
        # One corpus: the original, then the prompt and the reply so far, for new names and prose.
        self._corpus: list[int] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        for token in (*original, _END, *prompt):
            self._add(token)
        self._anchor = 1
        """Where in the original the model was last seen copying."""
        self._cursor = 1 if len(original) > 1 else 0
        self._matched = 1
        self._reply_length = 0

    def take(self, token: int) -> None:
        """Note the reply's next token."""
        self._add(token)
        self._reply_length += 1
        if self._cursor and self._corpus[self._cursor] == token:
            self._cursor += 1
            self._matched += 1
        else:
            self._cursor = self._matched = 0
        if self._matched < 8 or self._cursor >= self._original_length:
            self._realign()
        if self._matched >= 4 and 0 < self._cursor < self._original_length:
            self._anchor = self._cursor

    def guesses(self) -> list[Guess]:
        if not self._cursor:
            return []
        copying = self._cursor < self._original_length
        in_step = copying and -2 <= self._cursor - self._anchor <= 24
        found = []
        for i, token in enumerate(self._corpus[self._cursor : self._cursor + _SIZES[-1] - 1]):
            if token == _END:
                break
            run = min(self._matched + i, 64).bit_length()
            suspect = copying and token in self._suspects
            miss = (
                (0.5 if in_step else 0.9) / 1.9 ** (run - 1) if copying else 0.9 / 1.45 ** (run - 1)
            )
            prior = (1 - miss) * (0.8 if suspect else 1)
            found.append(Guess(token, (copying, in_step, run, suspect), prior))
        return found

    def _add(self, token: int) -> None:
        self._places[token].append(len(self._corpus))
        self._corpus.append(token)

    def _realign(self) -> None:
        """Find where the end of the reply stands in the corpus."""
        corpus, last = self._corpus, len(self._corpus) - 1
        places = self._places[corpus[last]][:-1]
        nearest = sorted(places, key=lambda place: abs(place - self._anchor))[:_PLACES_TRIED]
        best = (0.0, 0, 0)
        for place in {*nearest, *places[-_PLACES_TRIED:]}:
            length = 1
            while length < min(_LONGEST_MATCH, place + 1):
                if corpus[place - length] != corpus[last - length]:
                    break
                length += 1
            cursor = place + 1
            if corpus[cursor] == _END:
                continue
            # An edit goes on where it left off far more often than anywhere else.
            ahead = cursor - self._anchor
            if cursor >= self._original_length:
                bonus = 0.0
            elif ahead >= -2:
                bonus = 0.5 + 2.5 / (1 + abs(ahead) / 16)
            else:
                bonus = 0.25
            best = max(best, (length + bonus, cursor, length))
        _, self._cursor, self._matched = best


class Pacer:
    """Lives as long as the model, and so learns the machine and the model's habits."""

    def __init__(self, redoes_on_miss: bool) -> None:
        self._redoes_on_miss = redoes_on_miss
        self._seconds: dict[int, float] = {}
        self._counts: defaultdict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0])

    def choose(self, guesses: list[Guess]) -> list[Guess]:
        """The leading guesses that promise the most tokens a second."""
        best, best_rate = 0, 1 / self._cost(1)
        expected = survival = 1.0
        for count, guess in enumerate(guesses, 1):
            survival *= self._chance(guess)
            expected += survival
            if survival < 0.05:
                break
            if count + 1 in _SIZES or count == len(guesses):
                cost = self._cost(count + 1)
                if self._redoes_on_miss:
                    cost += (1 - survival) * self._cost(round(expected))
                if expected / cost > best_rate:
                    best, best_rate = count, expected / cost
        return guesses[:best]

    def record(self, guesses: list[Guess], accepted: int, seconds: float) -> None:
        size = len(guesses) + 1
        if size in _SIZES:
            known = self._seconds.get(size, seconds)
            # A slow reading is usually another process, so it moves the estimate less.
            self._seconds[size] = known + (0.5 if seconds < known else 0.1) * (
                min(seconds, 2 * known) - known
            )
        for i, guess in enumerate(guesses[: accepted + 1]):
            counts = self._counts[guess.kind]
            counts[0] = counts[0] * 0.999 + (i < accepted)
            counts[1] = counts[1] * 0.999 + 1

    def _chance(self, guess: Guess) -> float:
        accepted, offered = self._counts[guess.kind]
        weight = 2 / (1 - guess.prior)  # The prior counts for two misses.
        return (accepted + weight * guess.prior) / (offered + weight)

    def _cost(self, size: int) -> float:
        """Measured, or else guessed from the nearest measured size: low, so that it gets tried."""
        if not self._seconds:
            return float(size**0.6)
        nearest = min(self._seconds, key=lambda known: max(known / size, size / known))
        return float(self._seconds[nearest] * (size / nearest) ** 0.6)
