"""Finds the one line at which a new statement belongs, if an instruction leaves no doubt."""

import re
from dataclasses import dataclass

from orbit_lsp.workers.clauses import (
    AT_END,
    AT_START,
    BESIDE,
    INSERTS,
    LOOP,
    ON_A_VALUE,
    SEVERAL,
)
from orbit_lsp.workers.locating import LOOP_HEADING, STRING, Locator
from orbit_lsp.workspace.languages import Language
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import Definition, Span
from orbit_lsp.workspace.text import dedent, indentation, words

_RETURN = re.compile(r"\s*return\b")
_LEAVES = re.compile(r"\b(return|raise|throw|panic|break|continue|exit)\b")
_MUST_BE_FIRST = re.compile(r"""\s*((super|this)\(|['"]use |(global|nonlocal)\b)""")
_ENDLESS = re.compile(r"\s*(while \(?(True|true|1)\b|for ?(\(;;\)|\{)|loop\b)")
_INNER_FUNCTION = re.compile(r"^function|_function$|lambda|func_literal|closure")
ENDS_WITH_ITS_VALUE = ("rust", "ruby")
_BARE_CONDITIONS = ("python", "go", "rust", "ruby", "lua")
# Left to itself, a small model tests for anything false.
_IS_NOTHING = r"\b(?:if|when|whenever) (?:the )?([\w.]+) is (?:none|nil|null|undefined)\b(?! or)"
_TESTS_FOR_NOTHING = r"\bif \(?(\w+) (?:is|===?) (?:None|nil|null|undefined)\b"
_LOOP_VARIABLE = r"\s*for \(?(?:const |let |var |_, )?(\w+) (?:in|of|:?=) "
_CALLED_SO = r"\bthe (loop(?:'s)? var(?:iable)?|current (?:item|element))\b"
_LONGEST_LEAD = 12

_THE_LOOP = r"(the|this|each|every) (\S+ )?loop"
_BEFORE_LOOP = rf"\b(before|above|prior to) {_THE_LOOP}"
_AFTER_LOOP = rf"\b(after|below|following) {_THE_LOOP}"
_IN_LOOP = (
    rf"\b(in|inside|within|into|to|make|have|let|start|begin|a?round|through) {_THE_LOOP}"
    rf"|\b(start|top|beginning|end|bottom|line|statement|thing|body) of {_THE_LOOP}"
    r"|\b(each|every|per) (loop )?(iteration|pass|turn|round)\b"
    r"|\b(the|its|loop|loop's) body|\bloop's (first|last)"
)
# A second place, or a block that is not the function's own.
_ELSEWHERE = (
    r"\bof the (first|last) |(&|\bor) (at |the |before|after)|\b(in|inside|within) (the |that )?"
    r"(if|try|with|finally|lambda|closure|goroutine|inner|nested)\b"
)
_BESIDE_A_STATEMENT = r"\b(before|after|above|below) (?!(doing )?any|(\w+ ){0,3}return|\d)"
_GIVES_A_VALUE = r"\b(initiali[sz]e|calculate|compute|define|declare|create|build|assign|set)\b"
_SURELY_NEW = re.compile(r"\b(add|insert|log|print|assert|warn|again\b|another|also)", re.I)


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


@dataclass(frozen=True)
class _Side:
    """The new statement's neighbour."""

    span: Span
    is_after: bool = False


def spot_for(locator: Locator) -> Spot | None:
    function, language, requests = locator.function, locator.file.language, locator.requests
    if not (function and language and len(requests) == 1 and requests[0].inserts):
        return None
    return _Search(locator, function, language).spot()


class _Search:
    def __init__(self, locator: Locator, function: Definition, language: Language) -> None:
        self._locator, self._function, self._language = locator, function, language
        self._file, self._clause = locator.file, locator.requests[0]
        body = range(function.body, function.end)
        self._inner = [item for item in self._file.definitions if item.start in body]
        self._statements = self._statements_in(body)
        """At any depth, but for those of an inner definition."""

    def spot(self) -> Spot | None:
        side = self._side() if self._statements and self._is_plainly_new() else None
        if not side:
            return None
        line, margin = self._line_for(side), self._margin(side.span.start)
        if len(margin) <= len(self._margin(self._function.start)):
            return None  # Such as beside a label or an `#ifdef`.
        if self._text(side.span.start).lstrip()[0] in "([`" and not side.is_after:
            return None  # With no semicolon between them, the two would be one statement.
        if self._uses_a_later_variable(line):
            return None
        return self._spot_at(line, margin, side)

    def _is_plainly_new(self) -> bool:
        """False if a statement that is there may be meant, or more than one new one."""
        clause = self._clause
        if clause.says(r"\b(make sure|ensure)\b") and not clause.says(ON_A_VALUE):
            return False  # That may take more than a statement, such as a `finally`.
        things = re.findall(r"\bthe (\w+) (?:at|before|after|above|below|in)\b", clause.text)
        if not (clause.says(INSERTS) or all(map(self._locator.is_bound, things))):
            return False  # As in "the message at the start", which is there already.
        if clause.says(r"\b(add|insert)\b") and not clause.says(INSERTS, r"§|\b(log|print)"):
            return False  # As in "add a full stop at the end".
        return not self._may_be_a_move()

    def _may_be_a_move(self) -> bool:
        """As in "open the store at the start", where it is opened later."""
        wish = self._clause.without(BESIDE)
        if wish.says(INSERTS, ON_A_VALUE) or _SURELY_NEW.search(wish.spelled_out):
            return False
        said = words(f"{wish.spelled_out} {wish.spelled_out.lower()}")
        if wish.says(_GIVES_A_VALUE) and any(map(self._locator.bindings, said)):
            return True
        return not said.isdisjoint(re.findall(r"\b(\w+)\(", self._locator.bare))

    def _side(self) -> _Side | None:
        clause, body = self._clause, self._block(self._statements)
        beside = clause.part(BESIDE)
        said = words(clause.without(BESIDE).spelled_out)
        if clause.says(_ELSEWHERE) or any(item.name in said for item in self._inner):
            return None
        if clause.says(LOOP):
            return self._at_the_loop()
        if clause.says(AT_START, AT_END) and clause.says(_BESIDE_A_STATEMENT):
            return None
        if clause.says(AT_START):
            return self._start_of(body)
        if clause.says(SEVERAL):
            return None
        if beside.says(r"^before( \w+){0,3} return(s|ing)?\b"):
            return self._before_the_return(body)
        if clause.says(AT_END):
            return None if clause.says(r"(^|, )return\b") else self._end_of(body)
        if beside.says(r"^(before|after|above|below)\b"):
            lines = self._locator.pointed_at(beside)
            named = [span for span in self._statements if span.start in lines]
            is_one = named and all(named[0].start <= n < named[0].end for n in lines)
            return self._beside(named[0], beside.says(r"^(after|below)\b")) if is_one else None
        return self._start_of(body) if self._guards_a_parameter() else None

    def _at_the_loop(self) -> _Side | None:
        clause = self._clause
        loops = [span for span in self._statements if self._is_loop(span)]
        if len(loops) != 1:
            return None
        loop = loops[0]
        if clause.says(_BEFORE_LOOP, _AFTER_LOOP):
            return self._beside(loop, clause.says(_AFTER_LOOP))
        inside = [span for span in self._statements if loop.start < span.start < loop.end]
        is_vague = clause.says(r"\b(before|above)\b(?! anything)|\b(after|below|once|when)\b")
        if not inside or is_vague or not clause.says(_IN_LOOP):
            return None
        body = self._block(inside)
        return self._end_of(body) if clause.says(r"\b(end|bottom|last)\b") else _Side(body[0])

    def _before_the_return(self, body: list[Span]) -> _Side | None:
        """One inside a block is not the only way out, so it is taken only if it is pointed at."""
        lines = [n for n in self._locator.code if self._returns_at(n)]
        last = next((span for span in self._statements if span.start in lines[-1:]), None)
        if not (last and _RETURN.match(self._text(last.start))):
            return None
        if self._clause.says(r"\b(last|final|closing) return"):
            return _Side(last)
        is_meant = len(lines) == 1 or self._clause.says(AT_END, r"\b(last|final)\b")
        return _Side(last) if is_meant and last in body else None

    def _returns_at(self, line: int) -> bool:
        """Whether the function itself does, and not one inside it."""
        if not re.search(r"\breturn\b", STRING.sub("", self._text(line))):
            return False
        start = (line, len(self._margin(line)))
        node = self._file.root and self._file.root.named_descendant_for_point_range(start, start)
        while node and node.start_point.row >= self._function.body:
            if _INNER_FUNCTION.search(node.type) and "call" not in node.type:
                return False
            node = node.parent
        return True

    def _start_of(self, body: list[Span]) -> _Side:
        return _Side(body[0], bool(_MUST_BE_FIRST.match(self._text(body[0].start))))

    def _end_of(self, body: list[Span]) -> _Side | None:
        if _RETURN.match(self._text(body[-1].start)):
            return _Side(body[-1])
        return None if self._language.name in ENDS_WITH_ITS_VALUE else self._beside(body[-1], True)

    def _beside(self, span: Span, is_after: bool) -> _Side | None:
        """What comes after a statement that may leave, or an endless loop, may never run."""
        text = self._file.text_of(span)
        if self._is_loop(span):
            is_dead_end = bool(_ENDLESS.match(text)) and "break" not in words(text)
        else:
            is_dead_end = bool(_LEAVES.search(text))
        return None if is_after and is_dead_end else _Side(span, is_after)

    def _guards_a_parameter(self) -> bool:
        """Whether it tests only what the function is given, which needs no look at the body."""
        locator = self._locator
        named = words(self._clause.part(ON_A_VALUE).spelled_out) & words(locator.bare)
        if any(map(locator.bindings, named)):
            return False
        tested = re.findall(_TESTS_FOR_NOTHING, locator.bare)  # That test may be the one to change.
        return bool(named & locator.given) and named.isdisjoint(tested)

    def _uses_a_later_variable(self, line: int) -> bool:
        wish = self._clause.without(BESIDE)
        names = {*wish.terms, *wish.nouns, *wish.plain_words}
        for call in (quote for quote in wish.quoted if quote.endswith((")", ");"))):
            names |= words(STRING.sub("", call))
        bindings = map(self._locator.bindings, names - self._locator.given)
        return any(lines and lines[0] >= line for lines in bindings)

    def _line_for(self, side: _Side) -> int:
        """Above a statement is above its comment, too."""
        if side.is_after:
            return side.span.end
        line = side.span.start
        comment = self._margin(line) + self._language.comment
        while self._text(line - 1).startswith(comment):
            line -= 1
        return line

    def _spot_at(self, line: int, margin: str, side: _Side) -> Spot | None:
        region, shown = self._locator.region, self._to_show(line, side)
        concealed = conceal(self._file.text_of(Span(region.start, region.end))).split("\n")
        text = dict(enumerate(concealed, region.start))
        if len(shown) > _LONGEST_LEAD or not text.keys() >= {*shown, side.span.start}:
            return None
        # The dash keeps the new statement's margin in step with the lines above it.
        lead = "\n".join(dedent([*(text[n] for n in shown), f"{margin}-"])).removesuffix("-")
        is_return = not side.is_after and _RETURN.match(self._text(side.span.start))
        after = text[side.span.start].strip() if is_return else ""
        names, begun = self._clause.without(BESIDE).names, ""
        if tested := re.search(_IS_NOTHING, self._clause.spelled_out, re.I):
            bracket = "" if self._language.name in _BARE_CONDITIONS else "("
            names, begun = names | words(tested[1]), conceal(f"if {bracket}{tested[1]}")
        return Spot(line, margin, lead, self._wish(), begun, after, names)

    def _to_show(self, line: int, side: _Side) -> list[int]:
        """The heading, the block's opening, what sets the variables named, and the neighbour."""
        function, wish = self._function, self._clause.without(BESIDE)
        shown = {n for n in range(function.start, function.body) if n not in self._file.prose}
        shown.update([span.start for span in self._statements if span.start < line < span.end][-1:])
        for name in {*wish.terms, *wish.nouns} - self._locator.given:
            shown.update([n for n in self._locator.bindings(name) if n < line][-1:])
        if side.is_after and side.span.end - side.span.start == 1:
            shown.add(side.span.start)
        return sorted(shown)

    def _wish(self) -> str:
        """A small model cannot tell which variable is a loop's."""
        wish = " ".join(self._locator.instruction.split())
        own = [re.match(_LOOP_VARIABLE, self._text(span.start)) for span in self._statements]
        names = [name[1] for name in own if name]
        return re.sub(_CALLED_SO, f"`{names[0]}`", wish) if len(names) == 1 else wish

    def _statements_in(self, body: range) -> list[Span]:
        hidden = {n for item in self._inner for n in range(item.start + 1, item.end)}
        lines = [n for n in self._locator.code if n in body and n not in hidden]
        spans = {n: self._file.statement_at(n, len(self._margin(n))) for n in lines}
        return [span for n, span in spans.items() if span.start == n and words(self._text(n))]

    def _block(self, spans: list[Span]) -> list[Span]:
        """The first and those level with it, up to an `else` or the like."""
        first, margin = spans[0].start, self._margin(spans[0].start)
        inside = {n for span in spans for n in range(span.start, span.end)}
        between = (n for n in self._locator.code if n > first and n not in inside)
        end = next((n for n in between if len(self._margin(n)) < len(margin)), spans[-1].end)
        return [span for span in spans if span.start < end and self._margin(span.start) == margin]

    def _is_loop(self, span: Span) -> bool:
        return bool(re.search(LOOP_HEADING, self._text(span.start)))

    def _margin(self, line: int) -> str:
        return indentation(self._text(line))

    def _text(self, line: int) -> str:
        return self._file.lines[line]
