"""Decides how little of a region the model may be asked to write."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import replace
from itertools import groupby

from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Request
from orbit_lsp.workers.clauses import ADDS_PARAMETER, NOT_LAST
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.lists import ListEnd, list_end
from orbit_lsp.workers.locating import STRING, Locator
from orbit_lsp.workers.narrowing import narrow_place
from orbit_lsp.workers.parts import parts_for
from orbit_lsp.workers.spots import spot_for
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines, whole_word, words

_TYPE_COMES_FIRST = ("c", "cpp", "java", "csharp")
_CURSOR = "\0"
_PLAIN_WORDS = words(
    "if else for in is not and or as with while return try from a the to of None let const var"
)


class Focus:
    def __init__(self, text: str, region: Region, instruction: str, *, is_small: bool) -> None:
        file = self._file = outline(region.path, text)
        self.text, self.region, self.instruction = text, region, instruction
        intent = self.intent = Intent(instruction)
        locator = Locator(file, region, intent, is_literal=is_small)
        place = None
        if file.language and not region.is_empty:
            place = (narrow_place(locator) if is_small else None) or locator.place()
        self.place = place
        self.spot = spot_for(locator) if is_small else None
        self.is_narrow = bool(place and place.is_narrow)
        self._locator = locator
        self.parts = parts_for(file, region, place, alone=is_small) if place else []
        self._prose: Set[int] = set()
        """The comments and docstrings that have nothing to do with the change."""
        is_broad = intent.reformats or intent.rewrites or locator.may_mean_any_prose
        if not (intent.concerns_prose or is_broad):
            prose = {n for n in range(region.start, region.end) if n in file.prose}
            self._prose = prose - (place.lines if place else locator.told_of(instruction))

    def brief(self, request: Request, region: Region, *, may_stop: bool) -> Request:
        """With the lines marked that need no copying: prose, and all after the change's place."""
        draft, place = request.draft.split("\n"), self.place if may_stop else None
        shift = len(request.opening.split("\n")) - region.start  # A fence ends the draft, too.
        numbers = range(region.start, region.end) if request.draft else ()
        # A draft may already hold a change that the instruction spells out.
        foreseen = {n for n in numbers if self._file.lines[n].strip() != draft[n + shift].strip()}
        rest = region.end
        if place:
            ends = [n + 1 for n in place.lines | foreseen] + [place.end]
            rest = max((end for end in ends if end <= region.end), default=rest)
        stays = (self._prose - foreseen).__contains__
        runs = [list(run) for does, run in groupby(range(region.start, rest), stays) if does]
        quiet = [(run[0] + shift, run[-1] + 1 + shift) for run in runs]
        quiet += [(rest + shift, len(draft))] * (rest < region.end)
        owed = place.owed + shift if place and place.owed else 0
        return replace(request, quiet=quiet if numbers else (), owed=owed)

    def begun(self, part: Region) -> tuple[str, str] | None:
        """A heading up to the name of its new last parameter, and what is likely to follow."""
        end = self._end_of_parameters(part) if self.is_narrow else None
        if not (end and end.line < part.end and self._file.language):
            return None
        request = self._locator.requests[0]
        name = re.match(r"\w+", request.added)
        if not name or request.says(NOT_LAST, r"\breturn") or not request.says(ADDS_PARAMETER):
            return None
        known = "" if self._file.language.name in _TYPE_COMES_FIRST else name[0]
        heading = end.with_item(self._file.lines[: part.end], known + _CURSOR)[part.start :]
        before, _, after = conceal(join_lines(dedent(heading))).partition(_CURSOR)
        return before, after

    def _end_of_parameters(self, part: Region) -> ListEnd | None:
        function = self._locator.function
        if not function or part.end > function.body:
            return None
        opening = re.compile(rf"\b{re.escape(function.name)}\b[^(<]*(<[^(]*>)?\(")
        for n in range(part.start, part.end):
            if found := opening.search(self._file.lines[n]):
                return list_end(self._file, n, found.end() - 1, "parameter")
        return None

    def is_left_stale(self, new_text: str) -> bool:
        """Whether an edit took away a name or a value that the region still uses or tells of."""
        lines, start, end = self._file.lines, self.region.start, self.region.end
        now = set(self._region_in(new_text))
        written = _terms(now - {line.strip() for line in lines[start:end]})
        code = [lines[n] for n in range(start, end) if n not in self._file.prose]
        used = _terms(line for line in code if line.strip() in now)
        told = " ".join(lines[n] for n in self._prose if lines[n].strip() in now)
        first_use = {term: line for line in reversed(code) for term in _terms([line])}
        return any(
            _binds(line, term) if term in used else _tells_of(told, term)
            for term, line in first_use.items()
            if line.strip() not in now and term not in written
        )

    def removes_too_much(self, new_text: str) -> bool:
        """Whether a removal also took a line that a part held only to show the model its place."""
        if not (self.intent.removes and self.place):
            return False
        lines, region = self._file.lines, self.region
        gone = Counter(map(str.strip, lines[region.start : region.end]))
        gone -= Counter(self._region_in(new_text))
        beside = {n for part in self.parts for n in range(part.start, part.end)} - self.place.lines
        return any(words(lines[n]) and lines[n].strip() in gone for n in beside)

    def _region_in(self, new_text: str) -> list[str]:
        """Stripped. New imports push the region down, so this may start a few lines early."""
        new = plain_lines(new_text)
        end = self.region.end + len(new) - len(self._file.lines)
        return [line.strip() for line in new[self.region.start : end]]


def _terms(lines: Iterable[str]) -> set[str]:
    """Names, numbers, and strings with their quotes."""
    found = (term for line in lines for term in re.findall(rf"{STRING.pattern}|\w+", line))
    return {term.replace("'", '"') for term in found} - _PLAIN_WORDS


def _binds(line: str, term: str) -> bool:
    name = re.escape(term)
    declared = rf"\b(let|const|var|for|as|def|func|function)\b[^=]*(?<![\w.]){name}\b"
    return bool(re.search(rf"{declared}|^[\w\s,]*\b{name}\b[\w\s,]*:?=(?!=)", line))


def _tells_of(prose: str, term: str) -> bool:
    """Prose may hold a plain word by chance, so that counts only in quotes."""
    bare = term.strip('"')
    if bare.isalpha() and bare.islower():
        return bool(re.search(rf"[`'\"*]{bare}\b", prose))
    return bool(words(bare) and whole_word(bare).search(prose))
