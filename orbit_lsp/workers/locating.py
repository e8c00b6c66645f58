"""Finds the lines of a region that an instruction is about, by its names and its plain words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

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
SHORT_BLOCK = 8
STRING = re.compile(r""""[^"]*"|'[^']*'""")
_A_PARAMETER = r"(?<=the )\S+(?= (param|arg))|(?<=the parameter )\S+|(?<=the argument )\S+"
_PARAMETER_DOCS = re.compile(r"[:@]param|\b(Args|Arguments|Parameters)\b")
LOOP_HEADING = r"^\W*((async )?for|foreach|while)\b|^\s*(do|loop)( ?\{| do\b|$)|\.(forEach|each)\b"
_ERROR = r"(^\s*|([:;{)]|else) )(raise|throw)\b.*[('\"]|(panic|Errorf?|errors\.New)\("
_LONGEST_BINDING = 200
_MOST_NAMES = 400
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
        self.file, self.region, self._is_literal = file, region, is_literal
        self.intent = Intent(_LABEL.sub("", intent.instruction))
        self.instruction = self.intent.instruction
        self._numbers = range(region.start, region.end)
        self._own_name = (region.symbol or "").rpartition(".")[2]
        self.code = [n for n in self._numbers if n not in file.prose and file.lines[n].strip()]
        """The lines that are neither blank nor prose."""
        self._definitions = [item for item in file.definitions if item.start in self._numbers]
        own = self._definitions[:1] if region.symbol else []
        self.function = next((item for item in own if item.is_function), None)
        """The one that the region is."""
        self._is_foreign = is_foreign(intent.instruction[:LONGEST_INSTRUCTION])
        self._end = self._owed = 0

    @cached_property
    def requests(self) -> list[Clause]:
        """Empty for an instruction that is not to be taken word by word."""
        intent = self.intent
        is_long = len(intent.instruction) > LONGEST_INSTRUCTION
        if intent.rewrites or intent.reformats or is_long or self._is_foreign:
            return []
        own = rf"(?<=\bof )`?{re.escape(self._own_name or '`')}\b(\(\))?`?"
        return clauses(re.sub(own, "this function", intent.instruction))

    def place(self) -> Place | None:
        """None, unless every request in the instruction points at some lines."""
        intent, requests = self.intent, self.requests
        if not requests:
            return None
        has_more = len(requests) > 1 or ". " in intent.instruction.strip()
        if intent.only_documents and self.function and "doc" in intent.instruction.lower():
            found = [self._opening(with_docs=True)]
        else:
            found = [self.find(clause, has_more) for clause in requests]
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
        whole = Clause(self.intent.instruction, [])
        return self._is_foreign or (whole.says(WORDING) and not whole.says(NAMES))

    def errors(self) -> set[int]:
        """The statements that make one."""
        found = [n for n in self.code if re.search(_ERROR, self.file.lines[n])]
        return set().union(*map(self._statement, found))

    def told_of(self, text: str) -> set[int]:
        """The comments and docstrings that share a word with `text`, and may change with it."""
        stems, file = _stems(text), self.file
        return {n for n in self._numbers if n in file.prose and stems & _stems(file.lines[n])}

    def is_bound(self, name: str) -> bool:
        """Whether it is a parameter here, or a variable that is set here."""
        return name in self.given or bool(self.bindings(name))

    @cached_property
    def given(self) -> set[str]:
        """The function's parameters, among the other words of its heading."""
        if not self.function:
            return set()
        return words(self.function.signature.replace(f"{self.function.name}(", "(", 1))

    def bindings(self, name: str) -> list[int]:
        """The lines that set a variable."""
        own, body = rf"(?<![\w.]){re.escape(name)}\b", self.function.body if self.function else 0
        sets = rf"^\s*(\w+ )?[\w, \[{{(]*{own}[\w, \]}})]*(: [^=]+)? :?= |^\s*(\w+ )?{own}:?=(?!=)"
        bound = re.compile(rf"{sets}|\bfor\b.*{own}.* (in|of|:=) |\b(as|let|var) {own}")
        return [
            n
            for n in self.holding([name], self.code)
            if n >= body and bound.search(self.file.lines[n][:_LONGEST_BINDING])
        ]

    def find(self, clause: Clause, has_more: bool) -> set[int]:
        """The lines that one request is about. `has_more` if the instruction goes on."""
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
        if not self.function or self._reaches_the_body(clause):
            return set()
        docs = "\n".join(self.file.lines[n] for n in self._opening(with_docs=True))
        heading = self._opening(with_docs=bool(_PARAMETER_DOCS.search(docs)))
        if clause.says(REPLACES, PURPOSE):
            uses = self._naming(clause.terms) if clause.says(REPLACES) else set()
            return uses and heading | uses
        return heading if self._is_literal or has_more else set()

    def _reaches_the_body(self, clause: Clause) -> bool:
        """As in "add a check for the size argument", or "take the limit as a parameter"."""
        is_on_an_old_one = words(clause.part(_A_PARAMETER).spelled_out) & self.given
        if is_on_an_old_one and not clause.says(r"\b(default|type|hint|annotat|after|before)"):
            return True
        return clause.says(r"\bthe (\w+ ){1,2}as an? (\w+ )?(param|argument)")

    def _for_insertion(self, clause: Clause) -> set[int]:
        if not self.function or self._owed:
            return set()
        opening = self._opening()
        self._owed = self._end
        names = {n for n in clause.terms + clause.nouns if not n.endswith(("Error", "Exception"))}
        return opening | self._naming(names - words(self._definitions[0].signature))

    def pointed_at(self, clause: Clause) -> set[int]:
        called = clause.part(CALLS)
        if calls := self.calls(called.terms + called.nouns):
            return set().union(*map(self._statement, calls))
        named = self._naming(clause.terms)
        if self.intent.fixes and not named:
            return set()  # A fault may be far from where it shows.
        lines = named or self._naming(words(self.bare).intersection(clause.nouns))
        for name, looks in _KINDS.items():
            if clause.says(name) and (not named or name == LOOP or clause.says(REPLACES)):
                found = [n for n in self.code if re.search(looks, self.file.lines[n])]
                for n in found[-1:] if clause.says(rf"\bthe (last|final) ({name})") else found:
                    lines |= self._statement(n, whole=not clause.says(r"\b(start|first|top)\b"))
        if clause.says(SIGNATURE) and not clause.says(r"\bcalls?\b"):
            lines |= {n for item in self._definitions for n in range(item.start, item.body)}
        return lines

    @cached_property
    def bare(self) -> str:
        """The code without its strings."""
        return " ".join(STRING.sub("", self.file.lines[n]) for n in self.code)

    def calls(self, names: list[str]) -> set[int]:
        headings = {item.body - 1 for item in self._definitions}
        return self.holding(
            [f"{name}(" for name in names], [n for n in self.code if n not in headings]
        )

    def misspelt(self) -> list[tuple[str, str]]:
        """Names that the file has only once, each with a variable here that is one slip away."""
        names = sorted(set(re.findall(r"(?<![\w.])[^\W\d]\w{2,}", self.bare)))
        if len(names) > _MOST_NAMES:  # Each is compared with all the others.
            return []
        uses = Counter(re.findall(r"\w+", " ".join(self.file.lines)))
        return [
            (name, meant)
            for name in names
            if uses[name] == 1
            for meant, slips, _ in extract(name, names, scorer=OSA.distance, score_cutoff=1)
            if slips and name[0] == meant[0] and self.is_bound(meant)
        ]

    def holding(self, names: Iterable[str], among: Sequence[int]) -> set[int]:
        found: set[int] = set()
        for name in filter(None, names):
            pattern = re.compile(f"(?<!{_kin(name[0])}){re.escape(name)}(?!{_kin(name[-1])})")
            found |= {n for n in among if pattern.search(self.file.lines[n])}
        return found

    def _naming(self, names: Iterable[str]) -> set[int]:
        """The function's own name points at no part of it, unless that name is to change.

        The name of any other definition in the region points at all of that definition.
        """
        found: set[int] = set()
        for name in set(names) - {"", "" if self.intent.renames else self._own_name}:
            found |= self.holding([name], self._numbers)
            for item in () if self.intent.plain_rename else self._definitions:
                found.update(range(item.start, item.end) if name == item.name else ())
        in_code = [self._statement(n) for n in found if n not in self.file.prose]
        return found.union(*in_code) if in_code else set()

    def _statement(self, line: int, *, whole: bool = False) -> set[int]:
        """Of a long one, just the line, unless it is wanted `whole`."""
        span = self.file.statement_at(line, len(indentation(self.file.lines[line])))
        is_short = span.end - span.start <= SHORT_BLOCK
        return set(range(span.start, span.end)) if whole or is_short else {line}

    def _opening(self, *, with_docs: bool = False) -> set[int]:
        """All that comes before the first line of code in a function's body."""
        self._end = self._first_statement
        return {n for n in range(self._numbers.start, self._end) if with_docs or n in self.code}

    @property
    def _first_statement(self) -> int:
        return next((n for n in self.code if n >= self._definitions[0].body), self._numbers.stop)

    def _ending(self) -> set[int]:
        """The last statement of a function's body."""
        lines = self.file.lines
        body = [n for n in self.code if n >= self._definitions[0].body and words(lines[n])]
        level = [n for n in body if indentation(lines[n]) == indentation(lines[body[0]])]
        return self._statement(level[-1], whole=True) if level else set()


def _kin(letter: str) -> str:
    """A pattern for what would make one name or one operator with it."""
    return r"\w" if words(letter) else "[=!<>]" if letter in "=!<>" else r"\0"


def _stems(text: str) -> set[str]:
    return {word[:4] for word in words(text.lower()) if len(word) > 3} - _FILLER
