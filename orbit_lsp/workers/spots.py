"""Finds the one line at which a new statement belongs, if an instruction leaves no doubt."""

import re
from dataclasses import dataclass

from orbit_lsp.core.change import Region
from orbit_lsp.workers.clauses import (
    AT_END,
    AT_START,
    BESIDE,
    INSERTS,
    LOOP,
    ON_A_VALUE,
    SEVERAL,
    Clause,
)
from orbit_lsp.workers.locating import LOOP_HEADING, Locator
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import Outline, Span
from orbit_lsp.workspace.text import dedent, indentation, words

_RETURN = re.compile(r"\s*return\b")
_LEAVES = re.compile(r"\b(return|raise|throw|panic|break|continue|exit)\b")
_MUST_BE_FIRST = re.compile(r"""\s*((super|this)\(|['"]use |(global|nonlocal)\b)""")
_ENDS_WITH_ITS_VALUE = ("rust", "ruby")
_BARE_CONDITIONS = ("python", "go", "rust", "ruby", "lua")
# Left to itself, a small model tests for anything false.
_IS_NOTHING = r"\b(?:if|when|whenever) (?:the )?([\w.]+) is (?:none|nil|null|undefined)\b(?! or)"
_LOOP_VARIABLE = r"\s*for \(?(?:const |let |var |_, )?(\w+) (?:in|of|:?=) "
_CALLED_SO = r"\bthe (loop(?:'s)? var(?:iable)?|current (?:item|element))\b"
_LONGEST_LEAD = 12


@dataclass(frozen=True)
class Spot:
    line: int
    margin: str
    lead: str
    """The few lines that a model must see to go on from here, and then the margin."""
    wish: str
    """The instruction, on one line."""
    begun: str
    """How the statement starts, if that is certain."""
    after: str
    """The next line, if the statement may be about it."""
    names: set[str]
    """Those that the statement must hold."""


class Spots:
    def __init__(self, file: Outline, region: Region, locator: Locator) -> None:
        self._file, self._region, self._locator = file, region, locator
        self._function = locator.function

    def spot(self) -> Spot | None:
        function, requests = self._function, self._locator.requests
        if not (function and len(requests) == 1 and requests[0].inserts):
            return None
        found = self._statements(Span(function.body, function.end))
        if not (found and (side := self._side(requests[0], found))):
            return None
        return self._spot(requests[0], found, *side)

    def _side(self, clause: Clause, found: list[Span]) -> tuple[Span, bool] | None:
        """A statement, and whether the new one goes after it."""
        body, beside = self._level(found), clause.part(BESIDE)
        is_after = beside.says(r"^(after|below)\b")
        if clause.says(r"\b(make sure|ensure)\b") and not clause.says(ON_A_VALUE):
            return None  # That may take more than a statement, such as a `finally`.
        things = re.findall(r"\bthe (\w+) (?:at|before|after|above|below|in)\b", clause.text)
        if not (clause.says(INSERTS) or all(map(self._locator.is_bound, things))):
            return None  # As in "the message at the start", which is there already.
        if clause.says(LOOP):
            loops = [span for span in found if re.search(LOOP_HEADING, self._text(span.start))]
            return self._in_loop(clause, found, loops[0]) if len(loops) == 1 else None
        if clause.says(SEVERAL) and not clause.says(AT_START):
            return None
        if clause.says(AT_START):
            return self._start_of(body)
        returns = [span for span in found if _RETURN.match(self._text(span.start))]
        if beside.says(r"^before( \w+){0,3} return(s|ing)?\b"):
            is_meant = len(returns) == 1 or clause.says(AT_END, r"\b(last|final|closing)\b")
            return (returns[-1], False) if returns and is_meant else None
        if clause.says(AT_END):
            return None if clause.says(r"(^|, )return\b") else self._end_of(body)
        if beside.says(r"^(before|after|above|below)\b"):
            lines = self._locator.pointed_at(beside)
            named = [span for span in found if span.start in lines]
            is_one = named and all(named[0].start <= n < named[0].end for n in lines)
            return self._beside(named[0], is_after) if is_one else None
        return self._start_of(body) if self._guards_a_parameter(clause) else None

    def _in_loop(self, clause: Clause, found: list[Span], loop: Span) -> tuple[Span, bool] | None:
        if clause.says(r"\b(before|above|after|below) the (\w+ )?loop"):
            return self._beside(loop, clause.says(r"\b(after|below) the (\w+ )?loop"))
        body = self._level([span for span in found if loop.start < span.start < loop.end])
        if not body or clause.says(r"\b(before|above)\b(?! anything)|\b(after|below|once|when)\b"):
            return None
        if clause.says(r"\b(end|bottom|last)\b"):
            return self._end_of(body)
        return body[0], False

    def _start_of(self, body: list[Span]) -> tuple[Span, bool]:
        return body[0], bool(_MUST_BE_FIRST.match(self._text(body[0].start)))

    def _end_of(self, body: list[Span]) -> tuple[Span, bool] | None:
        if _RETURN.match(self._text(body[-1].start)):
            return body[-1], False
        language = self._file.language
        return (
            None
            if language and language.name in _ENDS_WITH_ITS_VALUE
            else self._beside(body[-1], True)
        )

    def _beside(self, span: Span, is_after: bool) -> tuple[Span, bool] | None:
        """What comes after a statement that may leave, may never run."""
        is_loop = re.search(LOOP_HEADING, self._text(span.start))
        may_leave = _LEAVES.search(self._file.text_of(span)) and not is_loop
        return None if is_after and may_leave else (span, is_after)

    def _guards_a_parameter(self, clause: Clause) -> bool:
        """Whether it tests only what the function is given, which needs no look at the body."""
        assert self._function
        given = words(self._function.signature)
        named = words(clause.part(ON_A_VALUE).spelled_out) & words(self._locator.bare)
        named = {name for name in named if name in given or self._locator.bindings(name)}
        return bool(named) and named <= given and not any(map(self._locator.bindings, named))

    def _spot(self, clause: Clause, found: list[Span], span: Span, is_after: bool) -> Spot | None:
        file, margin = self._file, indentation(self._text(span.start))
        assert self._function and file.language
        line = span.end if is_after else span.start
        while not is_after and self._text(line - 1).startswith(margin + file.language.comment):
            line -= 1  # That comment is the next statement's.
        wish = clause.without(BESIDE)
        shown = {n for n in range(self._function.start, self._function.body) if n not in file.prose}
        shown.update([other.start for other in found if other.start < line < other.end][-1:])
        for name in {*wish.terms, *wish.nouns} - words(self._function.signature):
            bindings = self._locator.bindings(name)
            if bindings and bindings[0] >= line:
                return None  # It has no value yet.
            shown.update([n for n in bindings if n < line][-1:])
        shown |= {span.start} if is_after and span.end - span.start == 1 else set()
        text = conceal(file.text_of(Span(self._region.start, self._region.end))).split("\n")
        if len(shown) > _LONGEST_LEAD or len(text) != self._region.end - self._region.start:
            return None
        lines = [text[n - self._region.start] for n in sorted(shown)]
        lead = "\n".join(dedent([*lines, f"{margin}-"]))[:-1]
        is_return = not is_after and _RETURN.match(self._text(span.start))
        after = text[span.start - self._region.start].strip() if is_return else ""
        names, begun = wish.names, ""
        if tested := re.search(_IS_NOTHING, clause.spelled_out, re.I):
            bracket = "(" * (file.language.name not in _BARE_CONDITIONS)
            names, begun = names | words(tested[1]), f"if {bracket}{tested[1]}"
        return Spot(line, margin, lead, self._wish(found), begun, after, names)

    def _wish(self, found: list[Span]) -> str:
        """A small model cannot tell which variable is a loop's."""
        wish = " ".join(self._locator.instruction.split())
        own = [re.match(_LOOP_VARIABLE, self._text(span.start)) for span in found]
        names = [name[1] for name in own if name]
        return re.sub(_CALLED_SO, f"`{names[0]}`", wish) if len(names) == 1 else wish

    def _statements(self, within: Span) -> list[Span]:
        """At any depth, but for those of an inner definition."""
        file, found = self._file, []
        inner = [d for d in file.definitions if within.start <= d.start < within.end]
        for n in range(within.start, within.end):
            is_code = n not in file.prose and words(file.lines[n])
            if is_code and not any(item.start < n < item.end for item in inner):
                span = file.statement_at(n, len(indentation(file.lines[n])))
                found += [span] * (span.start == n)
        return found

    def _level(self, found: list[Span]) -> list[Span]:
        margins = [indentation(self._text(span.start)) for span in found]
        return [span for span, margin in zip(found, margins, strict=True) if margin == margins[0]]

    def _text(self, line: int) -> str:
        return self._file.lines[line]
