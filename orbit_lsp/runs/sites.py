"""Where a name is used: the places that a plan must visit."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Literal

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Hit
from orbit_lsp.workspace.syntax import Outline, Span, outline
from orbit_lsp.workspace.text import whole_word, words

Use = Literal["mention", "call", "module"]

_SHORT_FUNCTION = 8
_LIST_ITEM = re.compile(r"[^()\[\]{}]*,\s*")


def rename_lines(
    definition: Hit, new_name: str, path: str, text: str
) -> tuple[list[int], set[int]]:
    """The lines on which a top-level definition's name surely means it, and surely does not."""
    name, home = definition.symbol or "", PurePosixPath(definition.path)
    modules = {*home.parent.parts, home.stem}
    file = outline(path, text)
    imports = list(filter(None, (import_at(file, line) for line, _ in mentions(file, name))))
    in_scope = path == definition.path or (imports and all(words(i) & modules for i in imports))
    shadowed = _functions_with_parameter(file, name)

    def is_certain(line: int, match: re.Match[str]) -> bool:
        before, after = match.string[: match.start()], match.string[match.end() :]
        if not file.is_name_at(line, match.start()):
            statement = file.lines[file.statement_at(line, match.start()).start]
            return bool(in_scope) and statement.startswith("__all__")
        if owner := re.search(r"(\w*)(?:\.|::|->)$", before):
            return owner[1] in modules
        # Followed by = or :, it may be a keyword argument or an object's key.
        is_key = re.match(r"=(?!=)|:\s*\S", after)
        return bool(in_scope) and not is_key

    lines = [
        line
        for line, _ in mentions(file, name)
        if line not in shadowed
        and all(is_certain(line, match) for match in whole_word(name).finditer(file.lines[line]))
    ]
    if in_scope:
        _refuse_capture(path, file, lines, new_name)
    return lines, shadowed


def _refuse_capture(path: str, file: Outline, lines: list[int], new_name: str) -> None:
    """The new name must not mean something else already where the old one is used."""
    for line, column in mentions(file, new_name):
        if file.is_name_at(line, column) and not file.lines[line][:column].endswith("."):
            around = file.enclosing(line)
            scope = next((d for d in around if d.is_function and d.symbol != new_name), None)
            if not scope or any(scope.start <= other < scope.end for other in lines):
                raise UsageError(f"{path}:{line + 1} already uses {new_name}. Choose another name.")


def sites_of(use: Use, name: str, path: str, text: str, skip: Collection[int] = ()) -> list[Region]:
    """The smallest whole pieces of code that use `name` in the given way, outside `skip`."""
    file = outline(path, text)
    spans: list[Span] = []
    for number, column in mentions(file, name) if file.language else []:
        line = file.lines[number]
        fits = {
            "mention": True,
            "call": f"{name}(" in line,
            "module": import_at(file, number) or (spans and f"{name}." in line),
        }
        if number in file.prose or number in skip or not fits[use]:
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


def _functions_with_parameter(file: Outline, name: str) -> set[int]:
    """The lines on which `name` is a parameter, and so not the definition of that name."""
    parameter = re.compile(rf"[(,]\s*(?:[\w<>\[\]]+\s+)?[*&$]*{re.escape(name)}\s*[,:=)]")
    return {
        line
        for item in file.definitions
        if item.is_function and parameter.search(item.signature)
        for line in range(item.start, item.end)
    }
