"""Guesses the next tokens of a reply, supposing that the model goes on copying.

It copies mostly from the text being edited, and for new names and prose from the prompt and from
its own reply. Each guess is described by traits, from which the pacer judges its chances.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_LONGEST_MATCH = 24
_PLACES_TRIED = 64
_END = -1
_WITHIN_SIGHT = 128
_STARTS = frozenset({"first statement", "line start"})
_NAME = re.compile(r"`(\w+)|\b(\w+_\w+|[a-z]+[A-Z]\w*)")


@dataclass(frozen=True)
class Guess:
    token: int
    traits: tuple[str, ...]
    place: int = 0


class Drafter:
    def __init__(
        self,
        original: list[int],
        prompt: list[int],
        instruction: str,
        text_of: Callable[[int], str],
        ends_early: bool = False,
        is_prose: bool = False,
    ) -> None:
        """An original that `ends_early` does so just after the place where a change is expected."""
        self._text_of = text_of
        self._traits = [(), *_traits_of(list(map(text_of, original)), instruction)]
        starts = [at for at, traits in enumerate(self._traits) if _STARTS.intersection(traits)]
        self._last_chance = max(starts, default=0) if ends_early else 0
        self._is_unchanged = True
        self._is_prose = is_prose
        self._is_in_fence = False
        self._corpus: list[int] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        for token in (prompt[-1], *original, _END, *prompt):
            self._add(token)
        self._cursor = 1 if original else 0
        """Where the next token is expected to come from. 0 is nowhere."""
        self._matched = _LONGEST_MATCH
        self._anchor = 1
        """Where in the original the model was last seen copying."""
        self._reindented: dict[int, int] = {}
        self._missed: set[int] = set()
        self._foreseen: dict[int, tuple[str]] = {}

    def take(self, token: int) -> None:
        """Note the reply's next token."""
        self._add(token)
        self._is_in_fence ^= self._is_prose and "```" in self._text_of(token)
        expected = self._corpus[self._cursor] if self._cursor else _END
        steady = self._copying and self._matched >= 4
        if steady and self._is_same_break(expected, token):
            self._reindented[expected] = token
            expected = token
        if token == expected:
            self._cursor += 1
            self._matched += 1
        else:
            if steady:
                self._missed.add(expected)
            self._is_unchanged = False
            self._cursor = self._matched = 0
        if self._matched < 8 or not self._copying:
            self._realign()
        if self._matched >= 4 and self._copying:
            self._anchor = self._cursor

    def foresee(self, guesses: list[Guess], preferred: list[int]) -> None:
        """Past a wrong guess a batch is void, but it shows where the model will depart next."""
        for guess, token in zip(guesses, preferred, strict=False):
            self._foreseen[guess.place] = ("confirmed" if token == guess.token else "doubted",)

    def guesses(self) -> Iterator[Guess]:
        if not self._cursor:
            return
        copying = self._copying
        in_step = -2 <= self._cursor - self._anchor <= 24
        source = ("near" if in_step else "far") if copying else "prompt"
        for step, at in enumerate(range(self._cursor, len(self._corpus))):
            if (token := self._corpus[at]) == _END:
                return
            run = self._matched + step
            traits: tuple[str, ...] = (source, f"run {min(run, 32).bit_length()}")
            traits += ("prose",) * (self._is_prose and not self._is_in_fence)
            if copying:
                traits += self._traits[at] + ("missed before",) * (token in self._missed)
                traits += self._foreseen.get(at, ()) + self._due(at)
                token = self._reindented.get(token, token)
            yield Guess(token, traits, at)

    @property
    def _copying(self) -> bool:
        return 0 < self._cursor < len(self._traits)

    def _due(self, at: int) -> tuple[str, ...]:
        """The reply must differ somewhere, and few places are left."""
        if not (self._is_unchanged and self._traits[at] and len(self._traits) - at < _WITHIN_SIGHT):
            return ()
        return ("due", "last chance") if at == self._last_chance else ("due",)

    def _is_same_break(self, a: int, b: int) -> bool:
        """Whether two tokens are a line break each, which differ at most in their indentation."""
        first, second = self._text_of(a), self._text_of(b)
        return first.isspace() and len(first) > 1 and first.rstrip(" \t") == second.rstrip(" \t")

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
            if corpus[place + 1] != _END:
                best = max(best, (length + self._bonus(place + 1), place + 1, length))
        _, self._cursor, self._matched = best

    def _bonus(self, cursor: int) -> float:
        """An edit goes on where it left off far more often than anywhere else."""
        if cursor >= len(self._traits):
            return 0.0
        ahead = cursor - self._anchor
        return 0.5 + 2.5 / (1 + abs(ahead) / 16) if ahead >= -2 else 0.25


def _traits_of(pieces: list[str], instruction: str) -> Iterator[tuple[str, ...]]:
    """What makes each token of the original a likely place for a change."""
    named = {part for pair in _NAME.findall(instruction) for part in pair if part}
    lines_begun = quotes = 0
    fresh = seen_body = False
    for piece in pieces:
        traits = []
        in_docstring = quotes % 2
        if fresh and piece.strip():
            fresh = False
            lines_begun += 1
            opens_body = lines_begun > 1 and not (in_docstring or seen_body or '"""' in piece)
            kind = "first statement" if opens_body else "line start"
            traits.append("opening" if lines_begun == 1 else kind)
            seen_body |= opens_body
        if "\n" in piece:
            fresh = True
            traits.append("line end")
        if lines_begun <= 1 and piece.lstrip()[:1] in (",", ")", "="):
            traits.append("parameter end")
        if piece.strip() in named:
            traits.append("named")
        quotes += piece.count('"""')
        yield tuple(traits)
