"""One suspect's part of a search: the text that the model reads, and what is left to try."""

import ast
import builtins
import heapq
import math
from collections.abc import Iterable
from itertools import accumulate, count

from orbit_lsp.core.branching import Branch, Fork, Token
from orbit_lsp.core.change import Patch
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.workers.repair.lexing import is_comment, is_string, pieces
from orbit_lsp.workers.repair.mutations import mutations, names_in
from orbit_lsp.workers.repair.splices import Splice, branch_splices, token_splices
from orbit_lsp.workers.repair.suspects import Suspect
from orbit_lsp.workspace import python
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.secrets import STAND_IN, conceal
from orbit_lsp.workspace.syntax import Definition, Outline, fragment
from orbit_lsp.workspace.text import indentation, join_lines, words

# How much of a suspect's chance each source of candidates starts with.
_MUTATIONS = 0.3
_FORKS = 0.6
# The true fix is less likely to the model than it should be, so its odds are flattened.
_TEMPER = 0.7
_MOST_SURPRISE = 8.0
_LINES_AROUND = 12


class Lead:
    def __init__(
        self, suspect: Suspect, file: Outline, judging: set[int], preamble: str, room: int
    ) -> None:
        """`room` is in tokens, for each of the docstring and what comes before the function."""
        self.suspect = suspect
        self.file = file
        self._judging = judging - set(suspect.lines)
        self._lines = conceal(join_lines(file.lines)).split("\n")
        self._python = file.language is PYTHON
        self._head, self._first = _introduction(suspect, file, self._lines, room)
        self._head = preamble + self._head
        self._last = min(suspect.unit.end, max(suspect.lines) + 3)
        self.text = self._head + join_lines(self._lines[self._first : self._last])
        widths = (len(line) + 1 for line in self._lines[self._first : self._last])
        self._starts = list(accumulate(widths, initial=len(self._head)))
        self._words = words(join_lines(file.lines)) | set(dir(builtins))
        self._candidates: list[tuple[float, int, Patch]] = []
        self._forks: list[tuple[float, int, Fork]] = []
        self._order = count()
        self._seen: set[object] = set()
        self._is_new(Patch(suspect.path, suspect.unit.start, suspect.unit.start, ()))
        self._faults = len(
            fragment(file.language, file.lines[suspect.unit.start : suspect.unit.end]).faults
        )
        self._surprises: dict[tuple[int, int], float] = {}
        self._favourites: list[tuple[float, Fork]] = []
        self.is_read = False
        self.waves = self.rewrites = 0
        self._mutate()

    # What the model makes of it

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each suspect line, with the breaks on either side, where a line may be missing."""
        rows = [row - self._first for row in self.suspect.lines if row >= self._first]
        return [(self._starts[row] - 2, self._starts[row + 1]) for row in rows]

    def take_reading(self, tokens: list[Token]) -> None:
        self.is_read = True
        rated = []
        for token in tokens:
            row, column = self._place(token.offset)
            surprise = min(-token.logprob, _MOST_SURPRISE)
            self._surprises[row, column] = surprise
            weight = self._weight_at(row, column)
            rated += [
                (weight * math.exp(_TEMPER * (fork.logprob + surprise / 2)), fork)
                for fork in token.forks
                if weight and not fork.text.lstrip().startswith(("#", "//", "/*", '"""'))
            ]
        scale = _FORKS * self.suspect.chance / (sum(chance for chance, _ in rated) or 1)
        names = words(join_lines(self._lines[self.suspect.unit.start : self.suspect.unit.end]))
        self._favourites = sorted(((chance * scale, fork) for chance, fork in rated), reverse=True)
        for chance, fork in self._favourites:
            self._push_fork(chance, fork)
            self._splice(
                chance, token_splices(self._lines, *self._place(fork.offset), fork.text, names)
            )
        self._mutate()

    def best_forks(self, most: int) -> list[tuple[float, Fork]]:
        return [(-chance, fork) for chance, _, fork in heapq.nsmallest(most, self._forks)]

    def favourite_forks(self, skip: int, most: int) -> list[tuple[float, Fork]]:
        """The reading's best forks, whether or not they were carried on already."""
        return self._favourites[skip : skip + most]

    def take_branches(self, forks: list[tuple[float, Fork]], branches: list[Branch]) -> None:
        self.waves += 1
        taken = {id(fork) for _, fork in forks[: len(branches)]}
        self._forks = [entry for entry in self._forks if id(entry[2]) not in taken]
        heapq.heapify(self._forks)
        for (chance, fork), branch in zip(forks, branches, strict=False):

            def after(further: Fork, chance: float = chance, fork: Fork = fork) -> float:
                return chance * math.exp(_TEMPER * (further.logprob - fork.logprob))

            row, column = self._place(fork.offset)
            splices = branch_splices(
                self._lines, row, column, branch.end.text, self.suspect.unit.end
            )
            self._splice(math.sqrt(chance * after(branch.end)), splices)
            for turn in branch.forks + [branch.end] * (not branch.finished):
                self._push_fork(after(turn), turn)

    def texts_around(self, patch: Patch) -> list[tuple[str, tuple[int, int]]]:
        """The text without a patch and with it, each with the span that tells them apart."""
        first = min(self._first, patch.start)
        head = self._head * (first == self._first) + join_lines(self._lines[first : patch.start])
        tail = self._lines[patch.end : min(self.suspect.unit.end, patch.end + 4)]
        versions = (self._lines[patch.start : patch.end], list(patch.lines))
        texts = [head + conceal(join_lines([*lines, *tail])) for lines in versions]
        return [(text, (len(head) - 1, len(text))) for text in texts]

    @property
    def margin(self) -> int:
        return len(indentation(self._lines[self.suspect.unit.start]))

    # Candidates

    def offer(self, chance: float, patch: Patch) -> None:
        heapq.heappush(self._candidates, (-chance, next(self._order), patch))

    def peek(self) -> tuple[float, Patch] | None:
        return (-self._candidates[0][0], self._candidates[0][2]) if self._candidates else None

    def pop(self) -> Patch | None:
        """The likeliest candidate, if it parses and has not been tried."""
        patch = heapq.heappop(self._candidates)[2]
        return patch if self._is_new(patch) else None

    def _mutate(self) -> None:
        """Done again after a reading, which tells where the model was surprised."""
        unit = self.suspect.unit
        names = names_in(
            [self._lines[n] for n in range(unit.start, unit.end) if n not in self.file.prose]
        )
        rated = []
        for row, weight in self.suspect.lines.items():
            for column, line, prior in mutations(self._lines[row], names, python=self._python):
                surprise = max(self._surprises.get((row, column + n), 0) for n in (-1, 0, 1))
                splice = Splice(
                    row,
                    row + 1,
                    [] if line is None else [line],
                    weight * prior * math.exp(surprise / 2),
                )
                rated.append(splice)
        self._candidates = [
            entry for entry in self._candidates if entry[1] >= getattr(self, "_mutated", 0)
        ]
        heapq.heapify(self._candidates)
        self._splice(_MUTATIONS * self.suspect.chance / (sum(s.share for s in rated) or 1), rated)
        self._mutated = next(self._order)

    def _splice(self, chance: float, splices: Iterable[Splice]) -> None:
        unit = self.suspect.unit
        for start, end, lines, share in splices:
            is_sound = not any(
                "\0" in line or "\ufffd" in line or STAND_IN.search(line) for line in lines
            )
            if (
                is_sound
                and unit.start <= start <= end <= unit.end
                and self._judging.isdisjoint(range(start, end))
            ):
                self.offer(chance * share, Patch(self.suspect.path, start, end, tuple(lines)))

    def _push_fork(self, chance: float, fork: Fork) -> None:
        heapq.heappush(self._forks, (-chance, next(self._order), fork))

    def _place(self, offset: int) -> tuple[int, int]:
        row = sum(start <= offset for start in self._starts) - 1
        if row < 0:  # The break before the first line.
            return self._first - 1, len(self._lines[self._first - 1]) + offset + 1 - self._starts[0]
        return self._first + row, offset - self._starts[row]

    def _weight_at(self, row: int, column: int) -> float:
        line, weights = self._lines[row], self.suspect.lines
        if column >= len(line):
            return max(weights.get(row, 0), weights.get(row + 1, 0))
        parts = pieces(line)
        part = parts[sum(end <= column for end in accumulate(map(len, parts)))]
        return weights.get(row, 0) * (0 if is_comment(part) else 0.15 if is_string(part) else 1)

    def _is_new(self, patch: Patch) -> bool:
        unit, lines = self.suspect.unit, self.file.lines
        if not unit.start <= patch.start <= patch.end <= unit.end:
            key: object = patch
        else:
            code = [*lines[unit.start : patch.start], *patch.lines, *lines[patch.end : unit.end]]
            key = self._python_key(code) if self._python else self._key(code)
        is_new = key is not None and key not in self._seen
        self._seen.add(key)
        return is_new

    def _key(self, code: list[str]) -> object:
        faults = len(fragment(self.file.language, code).faults)
        parts = tuple(
            part for line in code for part in pieces(line) if part.strip() and part != ";"
        )
        return hash(parts) if faults <= getattr(self, "_faults", faults) else None

    def _python_key(self, code: list[str]) -> object:
        """None for code that does not compile, or that reads a name which nothing defines."""
        code = ["if 1:"] * bool(self.margin) + code
        try:
            tree = python.parse(code)
        except SyntaxError:
            return None
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.arg)]
        read = {n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        bound = {
            n.arg if isinstance(n, ast.arg) else n.id
            for n in names
            if not isinstance(getattr(n, "ctx", None), ast.Load)
        }
        return None if read - bound - self._words else hash(ast.dump(tree))


def smallest(file: Outline, patch: Patch) -> Patch:
    """The same patch, without the lines at its ends that it leaves as they were."""
    found = hunks(file.lines[patch.start : patch.end], patch.lines)
    if not found:
        return patch
    lines = patch.lines[found[0].new_start : found[-1].new_end]
    return Patch(patch.path, patch.start + found[0].start, patch.start + found[-1].end, lines)


def _introduction(suspect: Suspect, file: Outline, lines: list[str], room: int) -> tuple[str, int]:
    """What the model reads before the suspect lines, and the line at which the file takes over."""
    unit = suspect.unit
    before = lines[: unit.start]
    if estimate_tokens(join_lines(before)) > room:
        used = words(file.text_of(unit)) - {"import", "from", "as", "const"}
        spans = [
            span
            for span in file.imports
            if words(file.text_of(span)) & used and span.end - span.start < 3
        ]
        before = [line for span in spans[:6] for line in lines[span.start : span.end]] + [""]
        classes = [item for item in file.enclosing(unit.start) if item.start < unit.start]
        before += [
            lines[n]
            for item in classes
            for n in range(item.start, item.body)
            if n not in file.prose
        ]
    body = unit.body if isinstance(unit, Definition) else unit.start
    code = next((n for n in range(body, unit.end) if n not in file.prose), body)
    first = max(
        code, min((row for row in suspect.lines if row >= code), default=code) - _LINES_AROUND
    )
    is_prose = [n in file.prose for n in range(unit.start, code)]
    prose = [lines[n] for n in range(unit.start, code) if n in file.prose]
    if first == code and estimate_tokens(join_lines(prose)) <= room:
        return join_lines(before), unit.start
    # A long comment is cut to its opening lines and its last, which closes it.
    spent = list(
        accumulate(estimate_tokens(lines[n]) * flag for n, flag in enumerate(is_prose, unit.start))
    )
    closes = [not (is_prose[n + 1 : n + 2] or [False])[0] for n in range(len(is_prose))]
    kept = [
        n
        for n in range(len(is_prose))
        if not is_prose[n] or spent[n] <= room or closes[n] or not is_prose[n - 1]
    ]
    return join_lines([*before, *(lines[unit.start + n] for n in kept)]), first
