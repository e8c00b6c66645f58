"""One suspect's part of a search: its candidates, and the forks that are yet to be followed."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise

from orbit_lsp.checks.screen import Way
from orbit_lsp.core.branching import Branch, Fork, Token
from orbit_lsp.core.change import Patch
from orbit_lsp.workers.repair.excerpt import Excerpt
from orbit_lsp.workers.repair.lexing import is_comment, is_string, pieces
from orbit_lsp.workers.repair.mutations import mutations, names_in
from orbit_lsp.workers.repair.omissions import omissions
from orbit_lsp.workers.repair.pool import Pool, Sieve
from orbit_lsp.workers.repair.splices import Splice, branch_splices, token_splices
from orbit_lsp.workers.repair.suspects import Suspect
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.secrets import STAND_IN
from orbit_lsp.workspace.syntax import Definition, Outline
from orbit_lsp.workspace.text import indentation, join_lines, words

# How much of a suspect's chance each source of candidates starts with.
MUTATIONS = 0.4
_OMISSIONS = 0.2
FORKS = 0.5
_BLOCKS = 0.15
# The true fix is less likely to the model than it should be, so its odds are flattened.
_TEMPER = 0.7
_MOST_SURPRISE = 8.0


class Lead:
    def __init__(
        self, suspect: Suspect, file: Outline, judging: set[int], card: str, room: int
    ) -> None:
        self.suspect = suspect
        self.file = file
        self.sieve = Sieve(file, suspect.unit)
        self.candidates: dict[Way, Pool[Patch]] = {
            "warm": Pool(),
            "cold": Pool(),
            "patient": Pool(),
        }
        self.forks: Pool[Fork] = Pool()
        self.block_forks: Pool[Fork] = Pool()
        """To be carried on to the end of the function."""
        self.is_mutated = self.is_read = False
        self.waves = self.rewrites = 0
        self._judging = judging - set(suspect.lines)
        self._card = card
        self._room = room
        self._surprises: dict[tuple[int, int], float] = {}

    @cached_property
    def excerpt(self) -> Excerpt:
        mark = "#" if self.file.language is PYTHON or not self.file.language else "//"
        preamble = "".join(f"{mark} {line[:100]}\n" for line in self._card.split("\n")[:4])
        return Excerpt(self.suspect, self.file, preamble, self._room)

    @property
    def margin(self) -> int:
        return len(indentation(self.file.lines[self.suspect.unit.start]))

    def offer(self, chance: float, patch: Patch) -> None:
        unit = self.suspect.unit
        in_body = (
            isinstance(unit, Definition) and unit.body <= patch.start and patch.end <= unit.end
        )
        # What lies outside a body runs at import, which a warm runner has behind it.
        self.candidates["warm" if in_body else "cold"].add(chance, patch)

    def mutate(self) -> None:
        """Done again after a reading, which tells where the model was surprised."""
        self.is_mutated = True
        unit, lines, language = self.suspect.unit, self.excerpt.lines, self.file.language
        rows = range(unit.start, unit.end)
        errors = {word for word in words(self._card) if word.endswith("Error")} - {"AssertionError"}
        slips: list[Splice] = []
        gaps: list[Splice] = []
        for row, weight in self.suspect.lines.items():
            near = sorted((n for n in rows if n not in self.file.prose), key=lambda n: abs(n - row))
            names = names_in([lines[n] for n in near[:120]])
            for column, line, prior in mutations(lines[row], names, python=language is PYTHON):
                surprise = max(self._surprises.get((row, column + n), 0) for n in (-1, 0, 1))
                share = weight * prior * math.exp(surprise / 2)
                slips.append(Splice(row, row + 1, [] if line is None else [line], share))
            missing = omissions(
                lines, row, rows, language.name if language else "", names.variables, errors
            )
            gaps += [splice._replace(share=splice.share * weight) for splice in missing]
        for part, splices in ((MUTATIONS, slips), (_OMISSIONS, gaps)):
            self._splice(part * self.suspect.chance / (sum(s.share for s in splices) or 1), splices)

    def take_reading(self, tokens: list[Token]) -> None:
        self.is_read = True
        unit, lines, rated = self.suspect.unit, self.excerpt.lines, []
        for token in tokens:
            row, column = self.excerpt.place(token.offset)
            surprise = self._surprises[row, column] = min(-token.logprob, _MOST_SURPRISE)
            weight = self._weight_at(row, column)
            rated += [
                (weight * math.exp(_TEMPER * (fork.logprob + surprise / 2)), fork)
                for fork in token.forks
                if weight and self._stays_inside(fork)
            ]
        scale = FORKS * self.suspect.chance / (sum(chance for chance, _ in rated) or 1)
        names = words(join_lines(lines[unit.start : unit.end]))
        lengths = {a.offset: b.offset - a.offset for a, b in pairwise(tokens)}
        for chance, fork in rated:
            row, column = self.excerpt.place(fork.offset)
            self.forks.add(chance * scale, fork)
            self.block_forks.add(_BLOCKS * chance * scale * (unit.end - row < 20), fork)
            self._splice(
                chance * scale,
                token_splices(lines, row, column, lengths.get(fork.offset, 1), fork.text, names),
            )
        self.mutate()

    def take_branch(self, chance: float, fork: Fork, branch: Branch, pool: Pool[Fork]) -> None:
        def after(further: Fork) -> float:
            return chance * math.exp(_TEMPER * (further.logprob - fork.logprob))

        row, column = self.excerpt.place(fork.offset)
        splices = branch_splices(
            self.excerpt.lines, row, column, branch.end.text, self.suspect.unit.end
        )
        self._splice(math.sqrt(chance * after(branch.end)), splices)
        for turn in filter(self._stays_inside, branch.forks + [branch.end] * (not branch.finished)):
            pool.add(after(turn), turn)

    def _splice(self, chance: float, splices: Iterable[Splice]) -> None:
        unit = self.suspect.unit
        for start, end, lines, share in splices:
            text = "".join(lines)
            is_garbled = "\0" in text or "\ufffd" in text or STAND_IN.search(text)
            is_inside = unit.start <= start <= end <= unit.end
            if is_inside and not is_garbled and self._judging.isdisjoint(range(start, end)):
                self.offer(chance * share, Patch(self.suspect.path, start, end, tuple(lines)))

    def _stays_inside(self, fork: Fork) -> bool:
        """False for a blank line, and for a line break that ends the function."""
        first, is_broken, rest = fork.text.partition("\n")
        leaves = is_broken and not first and len(rest) < self.margin + 1 and not rest.strip()
        return not (leaves or fork.text.startswith("\n\n"))

    def _weight_at(self, row: int, column: int) -> float:
        line, weights = self.excerpt.lines[row], self.suspect.lines
        if column >= len(line):
            return max(weights.get(row, 0), weights.get(row + 1, 0))
        parts = pieces(line)
        part = parts[sum(end <= column for end in accumulate(map(len, parts)))]
        return weights.get(row, 0) * (0 if is_comment(part) else 0.15 if is_string(part) else 1)
