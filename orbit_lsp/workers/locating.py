"""Finds the lines of a region that an instruction is about, by its names and its plain words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import OSA

from orbit_lsp.core.change import Region
from orbit_lsp.workers.clauses import (
    ADDS_PARAMETER,
    AT_END,
    AT_START,
    BESIDE,
    CALLS,
    INSERTS,
    LOOP,
    NAMES,
    PURPOSE,
    REPLACES,
    RESHAPES,
    SEVERAL,
    SIGNATURE,
    WORDING,
    Clause,
    clauses,
    is_foreign,
)
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import indentation, words

# A longer instruction is a specification or a failure's report, and may be about any line.
LONGEST_INSTRUCTION = 400
_LABEL = re.compile(r"^(clean.?up|refactor|todo|fixme|nit): ", re.I)
_SHORT_BLOCK = 8
STRING = re.compile(r""""[^"]*"|'[^']*'""")
_PARAMETER_DOCS = re.compile(r"[:@]param|\b(Args|Arguments|Parameters)\b")
LOOP_HEADING = r"^\W*(for|while|do|loop)\b|\.(forEach|each)\b"
_ERROR = r"\b(raise|throw)\b.*[('\"]|(panic|Errorf?|errors\.New)\("
# What an instruction may call a kind of statement, and how such a statement looks.
_KINDS = {
    LOOP: LOOP_HEADING,
    r"\breturn(s|ed|ing)?\b": r"\b(return|yield)\b",
    r"\b(rais(e[sd]?|ing)|throw\w*|exceptions?)\b": r"\b(raise|throw|panic|except|catch|rescue)\b",
    r"\b((error|exception|panic)('s)? (messages?|texts?)|the error(?! handl))\b": _ERROR,
    r"\b(except|catch)\b": r"\b(except|catch|rescue)\b",
    r"\b(the|all|every|each)( \w+){0,2} (prints?|(log|debug)\w* (calls?|statements?|output))\b": (
        r"(?i)print|\blog|console\.|debug|warn"
    ),
}
_FILLER = words("this that with when from each ever func meth code call into then inst shou")


@dataclass(frozen=True)
class Place:
    lines: set[int]
    """Those that may change, or have code put beside them."""
    end: int
    """The first line after all of that."""
    owed: int
    """If not 0, a statement is to go in at this line, or at any later one."""
    is_one_request: bool
    is_repeated: bool
    """The same is to be done at each of its places, and none depends on another."""
    is_certain: bool
    """Each of its places is named, and so must change."""
    is_narrow: bool = False
    """Each place is a simple statement or a heading, whose change needs no look at any other."""


class Locator:
    def __init__(self, file: Outline, region: Region, intent: Intent, *, is_literal: bool) -> None:
        """`is_literal` is for a model that does no more than it is told."""
        self._file, self._is_literal = file, is_literal
        self._intent = Intent(_LABEL.sub("", intent.instruction))
        self.instruction = self._intent.instruction
        self._numbers = range(region.start, region.end)
        self._own_name = (region.symbol or "").rpartition(".")[2]
        self._code = [n for n in self._numbers if n not in file.prose and file.lines[n].strip()]
        self._definitions = [item for item in file.definitions if item.start in self._numbers]
        own = self._definitions[:1] if region.symbol else []
        self.function = next((item for item in own if item.is_function), None)
        """The one that the region is."""
        self._is_foreign = is_foreign(intent.instruction[:LONGEST_INSTRUCTION])
        self._end = self._owed = 0

    @cached_property
    def requests(self) -> list[Clause]:
        """Empty for an instruction that is not to be taken word by word."""
        intent = self._intent
        is_long = len(intent.instruction) > LONGEST_INSTRUCTION
        if intent.rewrites or intent.reformats or is_long or self._is_foreign:
            return []
        own = rf"(?<=\bof )`?{re.escape(self._own_name or '`')}\b(\(\))?`?"
        return clauses(re.sub(own, "this function", intent.instruction))

    def place(self) -> Place | None:
        """None, unless every request in the instruction points at some lines."""
        intent, requests = self._intent, self.requests
        if not requests:
            return None
        if len(requests) == 1 and self._is_literal and (lines := self._narrow(requests[0])):
            is_certain = bool(requests[0].callee) and requests[0].says(SEVERAL)
            return Place(lines, max(lines) + 1, 0, True, True, is_certain, is_narrow=True)
        has_more = len(requests) > 1 or ". " in intent.instruction.strip()
        if intent.only_documents and self.function and "doc" in intent.instruction.lower():
            found = [self._opening(with_docs=True)]
        else:
            found = [self._find(clause, has_more) for clause in requests]
        if not all(found):
            return None
        lines, is_certain = set().union(*found), requests[0].says(CALLS)
        is_repeated = requests[0].says(rf"{SEVERAL}|\b(calls|prints|statements|messages)\b")
        return Place(
            lines,
            max(self._end, max(lines) + 1),
            self._owed,
            len(found) == 1,
            is_repeated,
            is_certain,
        )

    @property
    def may_mean_any_prose(self) -> bool:
        whole = Clause(self._intent.instruction, [])
        return self._is_foreign or (whole.says(WORDING) and not whole.says(NAMES))

    def errors(self) -> set[int]:
        """The statements that make one."""
        found = [n for n in self._code if re.search(_ERROR, self._file.lines[n])]
        return set().union(*map(self._statement, found))

    def told_of(self, text: str) -> set[int]:
        """The comments and docstrings that share a word with `text`, and may change with it."""
        stems, file = _stems(text), self._file
        return {n for n in self._numbers if n in file.prose and stems & _stems(file.lines[n])}

    def _narrow(self, clause: Clause) -> set[int]:
        """For a new parameter or argument, and for one thing in the place of another."""
        if clause.inserts or self._intent.removes or clause.says(RESHAPES, LOOP):
            return set()
        if clause.callee:
            lines = self._calls([clause.callee])
        elif clause.says(ADDS_PARAMETER):
            lines = self._find(clause, False) if not clause.says(r"\bcalls?\b|\bpass") else set()
            is_heading = self.function and max(lines, default=0) < self.function.body
            return lines if is_heading else set()
        else:
            lines = self._ousted(clause)
        heads = [self._statement_or_heading(n) for n in lines]
        return set().union(*heads) if all(heads) else set()

    def _ousted(self, clause: Clause) -> set[int]:
        found = [self._holding([name], self._code) for name in clause.ousted]
        is_named = all(found) or (any(found) and not words(" ".join(clause.ousted)))
        lines = set().union(*found) if is_named else set()
        if len(lines) > 1 and any(map(self.is_bound, clause.ousted)):
            return set()  # A variable's uses hang together.
        scope = clause.part(r"(?<=\bfor )\S+").spelled_out.rstrip(",")
        return self._holding([scope], sorted(lines)) or lines

    def is_bound(self, name: str) -> bool:
        """Whether it is a parameter here, or a variable that is set here."""
        heading = self.function.signature if self.function else ""
        return name in words(heading) or bool(self.bindings(name))

    def bindings(self, name: str) -> list[int]:
        """The lines that set a variable."""
        own, body = rf"(?<![\w.]){re.escape(name)}\b", self.function.body if self.function else 0
        sets = rf"^\s*(\w+ )?[\w, \[{{(]*{own}[\w, \]}})]*(: [^=]+)? :?= "
        bound = re.compile(rf"{sets}|\bfor\b.*{own}.* (in|of|:=) |\b(as|let|var) {own}")
        return [
            n
            for n in self._holding([name], self._code)
            if n >= body and bound.search(self._file.lines[n])
        ]

    def _statement_or_heading(self, line: int) -> set[int]:
        """Empty if that is a long one."""
        file = self._file
        span = file.statement_at(line, len(indentation(file.lines[line])))
        lines = range(span.start, span.end)
        inner = (file.statement_at(n, len(indentation(file.lines[n]))) for n in lines[1:])
        end = next((s.start for s in inner if s.start > span.start), span.end)
        head = [n for n in range(span.start, end) if file.lines[n].strip()]
        if line not in head:  # Such as an `else if`.
            return {line} if file.lines[line].endswith((":", "{")) else set()
        is_inside = span.start in self._numbers and end <= self._numbers.stop
        return set(head) if is_inside and len(head) <= _SHORT_BLOCK else set()

    def _find(self, clause: Clause, has_more: bool) -> set[int]:
        is_on_prose = Intent(clause.text).concerns_prose and not clause.says(BESIDE)
        if clause.says(RESHAPES) or is_on_prose:
            return set()
        if not clause.says(REPLACES) and (lines := self._stated_place(clause)):
            return lines
        if clause.says(ADDS_PARAMETER) and not clause.says(r"\bcalls?\b|\bpass"):
            return self._for_parameter(clause, has_more)
        if clause.says(INSERTS) and not clause.says(REPLACES, SEVERAL, BESIDE, LOOP):
            return self._for_insertion(clause)
        if clause.says(r"typo|misspel") and clause.says(NAMES):
            return self._naming(clause.terms) or self._naming(dict(self.misspelt()))
        lines = self.pointed_at(clause)
        if lines and self.function and not self._naming(clause.terms):
            lines |= {n for n in self.told_of(clause.text) if n < self._first_statement}
        return lines

    def _stated_place(self, clause: Clause) -> set[int]:
        """A request that says where its code goes. Its other names only tell what that code is."""
        if self.function and clause.says(AT_START) and not clause.says(SIGNATURE):
            return self._opening()
        if self.function and clause.says(AT_END) and not clause.says(SIGNATURE):
            return self._ending()
        if clause.says(INSERTS, r"^(add|insert|call|put)\b", rf"^((right|just) )?{BESIDE}, "):
            return self.pointed_at(clause.part(BESIDE))
        return set()

    def _for_parameter(self, clause: Clause, has_more: bool) -> set[int]:
        """Unless the instruction says where a new parameter is used, that is the model's to say."""
        if not self.function:
            return set()
        docs = "\n".join(self._file.lines[n] for n in self._opening(with_docs=True))
        heading = self._opening(with_docs=bool(_PARAMETER_DOCS.search(docs)))
        if clause.says(REPLACES, PURPOSE):
            uses = self._naming(clause.terms) if clause.says(REPLACES) else set()
            return uses and heading | uses
        return heading if self._is_literal or has_more else set()

    def _for_insertion(self, clause: Clause) -> set[int]:
        if not self.function or self._owed:
            return set()
        opening = self._opening()
        self._owed = self._end
        names = {n for n in clause.terms + clause.nouns if not n.endswith(("Error", "Exception"))}
        return opening | self._naming(names - words(self._definitions[0].signature))

    def pointed_at(self, clause: Clause) -> set[int]:
        called = clause.part(CALLS)
        if calls := self._calls(called.terms + called.nouns):
            return set().union(*map(self._statement, calls))
        named = self._naming(clause.terms)
        if self._intent.fixes and not named:
            return set()  # A fault may be far from where it shows.
        lines = named or self._naming(words(self.bare).intersection(clause.nouns))
        for name, looks in _KINDS.items():
            if clause.says(name) and (not named or name == LOOP or clause.says(REPLACES)):
                found = [n for n in self._code if re.search(looks, self._file.lines[n])]
                for n in found[-1:] if clause.says(rf"\bthe (last|final) ({name})") else found:
                    lines |= self._statement(n, whole=not clause.says(r"\b(start|first|top)\b"))
        if clause.says(SIGNATURE) and not clause.says(r"\bcalls?\b"):
            lines |= {n for item in self._definitions for n in range(item.start, item.body)}
        return lines

    @cached_property
    def bare(self) -> str:
        """The code without its strings."""
        return " ".join(STRING.sub("", self._file.lines[n]) for n in self._code)

    def _calls(self, names: list[str]) -> set[int]:
        headings = {item.body - 1 for item in self._definitions}
        return self._holding(
            [f"{name}(" for name in names], [n for n in self._code if n not in headings]
        )

    def misspelt(self) -> list[tuple[str, str]]:
        """Names that the file has only once, each with a variable here that is one slip away."""
        names = set(re.findall(r"(?<![\w.])[^\W\d]\w{2,}", self.bare))
        uses = Counter(re.findall(r"\w+", " ".join(self._file.lines)))
        near = [(a, b) for a in names if uses[a] == 1 for b in names if OSA.distance(a, b) == 1]
        return [(a, b) for a, b in near if self.is_bound(b) and a[0] == b[0]]

    def _holding(self, names: Iterable[str], among: Sequence[int]) -> set[int]:
        found: set[int] = set()
        for name in filter(None, names):
            pattern = re.compile(f"(?<!{_kin(name[0])}){re.escape(name)}(?!{_kin(name[-1])})")
            found |= {n for n in among if pattern.search(self._file.lines[n])}
        return found

    def _naming(self, names: Iterable[str]) -> set[int]:
        """The function's own name points at no part of it, unless that name is to change.

        The name of any other definition in the region points at all of that definition.
        """
        found: set[int] = set()
        for name in set(names) - {"", "" if self._intent.renames else self._own_name}:
            found |= self._holding([name], self._numbers)
            for item in () if self._intent.plain_rename else self._definitions:
                found.update(range(item.start, item.end) if name == item.name else ())
        in_code = [self._statement(n) for n in found if n not in self._file.prose]
        return found.union(*in_code) if in_code else set()

    def _statement(self, line: int, *, whole: bool = False) -> set[int]:
        """Of a long one, just the line, unless it is wanted `whole`."""
        span = self._file.statement_at(line, len(indentation(self._file.lines[line])))
        is_short = span.end - span.start <= _SHORT_BLOCK
        return set(range(span.start, span.end)) if whole or is_short else {line}

    def _opening(self, *, with_docs: bool = False) -> set[int]:
        """All that comes before the first line of code in a function's body."""
        self._end = self._first_statement
        return {n for n in range(self._numbers.start, self._end) if with_docs or n in self._code}

    @property
    def _first_statement(self) -> int:
        return next((n for n in self._code if n >= self._definitions[0].body), self._numbers.stop)

    def _ending(self) -> set[int]:
        """The last statement of a function's body."""
        lines = self._file.lines
        body = [n for n in self._code if n >= self._definitions[0].body and words(lines[n])]
        level = [n for n in body if indentation(lines[n]) == indentation(lines[body[0]])]
        return self._statement(level[-1], whole=True) if level else set()


def _kin(letter: str) -> str:
    """A pattern for what would make one name or one operator with it."""
    return r"\w" if words(letter) else "[=!<>]" if letter in "=!<>" else r"\0"


def _stems(text: str) -> set[str]:
    return {word[:4] for word in words(text.lower()) if len(word) > 3} - _FILLER
