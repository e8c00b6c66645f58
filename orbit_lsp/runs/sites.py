"""Where a name is used: the places that a plan must visit."""

import re
from typing import Literal

from orbit_lsp.core.change import Region
from orbit_lsp.workspace.syntax import Outline, Span, outline
from orbit_lsp.workspace.text import whole_word

Use = Literal["mention", "call", "module"]

_SHORT_FUNCTION = 8
_LIST_ITEM = re.compile(r"[^()\[\]{}]*,\s*")


def sites_of(use: Use, name: str, path: str, text: str) -> list[Region]:
    """The smallest whole pieces of code that use `name` in the given way."""
    file = outline(path, text)
    spans: list[Span] = []
    for number, column in mentions(file, name) if file.language else []:
        line = file.lines[number]
        fits = {
            "mention": True,
            "call": f"{name}(" in line,
            "module": import_at(file, number) or (spans and f"{name}." in line),
        }
        if number in file.prose or not fits[use]:
            continue
        span = file.statement_at(number, column)
        if span.end - span.start > _SHORT_FUNCTION and _LIST_ITEM.fullmatch(file.lines[number]):
            span = Span(number, number + 1)
        # A short function gives the model more to go on, at little cost.
        holder = next((d for d in reversed(file.enclosing(number)) if d.is_function), None)
        if holder and holder.end - holder.start <= _SHORT_FUNCTION:
            span = holder
        while spans and spans[-1].end > span.start:
            last = spans.pop()
            span = Span(min(last.start, span.start), max(last.end, span.end))
        spans.append(span)
    return [Region(path, span.start, span.end) for span in spans]


def mentions(file: Outline, name: str) -> list[tuple[int, int]]:
    word = whole_word(name)
    matches = ((number, word.search(line)) for number, line in enumerate(file.lines))
    return [(number, match.start()) for number, match in matches if match]


def import_at(file: Outline, line: int) -> str:
    """The import statement that a line belongs to, if any."""
    for span in file.imports:
        if span.start <= line < span.end:
            return file.text_of(span)
    text = file.lines[line].strip()
    return text if file.language and re.match(file.language.imports, text) else ""
