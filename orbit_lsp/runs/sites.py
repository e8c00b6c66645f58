"""Where a name is used: the places that a plan must visit, and those that it missed."""

import asyncio
import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Literal

from orbit_lsp.core.change import Region
from orbit_lsp.core.events import Hit, Notice
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace import python
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline, Span, outline
from orbit_lsp.workspace.text import whole_word, words

Use = Literal["mention", "call", "module"]

_SHORT_FUNCTION = 8
_PLACES_NAMED = 6
_LIST_ITEM = re.compile(r"[^()\[\]{}]*,\s*")


def certain_lines(definition: Hit, path: str, text: str) -> list[int]:
    """The lines on which a top-level definition's name can mean nothing but that definition."""
    name, home = definition.symbol or "", PurePosixPath(definition.path)
    modules = {*home.parent.parts, home.stem}
    file = outline(path, text)

    def statement(line: int, column: int) -> str:
        span = file.statement_at(line, column)
        return " ".join(file.lines[span.start : span.end])

    imports = [statement(*at) for at in _mentions(file, name) if _is_import(file, at[0])]
    in_scope = path == definition.path or (imports and all(words(i) & modules for i in imports))

    def is_certain(line: int, match: re.Match[str]) -> bool:
        before, after = match.string[: match.start()], match.string[match.end() :]
        if not file.is_name_at(line, match.start()):
            return bool(in_scope) and statement(line, match.start()).startswith("__all__")
        if owner := re.search(r"(\w*)(?:\.|::|->)$", before):
            return owner[1] in modules
        # Followed by = or :, it may be a keyword argument or an object's key.
        is_key = re.match(r"=(?!=)|:\s*\S", after)
        return bool(in_scope) and not is_key

    return [
        line
        for line, _ in _mentions(file, name)
        if all(is_certain(line, match) for match in whole_word(name).finditer(file.lines[line]))
    ]


def sites_of(use: Use, name: str, path: str, text: str, skip: Collection[int] = ()) -> list[Region]:
    """The smallest whole pieces of code that use `name` in the given way, outside `skip`."""
    file = outline(path, text)
    spans: list[Span] = []
    for number, column in _mentions(file, name) if file.language else []:
        line = file.lines[number]
        fits = {
            "mention": True,
            "call": f"{name}(" in line,
            "module": _is_import(file, number) or (spans and f"{name}." in line),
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


async def loose_ends(engine: Engine) -> str:
    """Where the draft leaves code referring to what is not there. Doubtful places get a notice."""
    broken, gone = await asyncio.to_thread(_compare, engine)
    for name, module in gone.items():
        doubtful = []
        for path in await engine.index.mentions(name):
            file = await asyncio.to_thread(outline, path, engine.draft.read(path) or "")
            for number, _ in _mentions(file, name):
                place = f"{path}:{number + 1}"
                span = file.statement_at(number, 0)
                if _is_import(file, number) and module in " ".join(
                    file.lines[span.start : span.end]
                ):
                    broken.append(f"{place} still imports {name}")
                doubtful.append(place)
        if doubtful:
            more = " and more" if len(doubtful) > _PLACES_NAMED else ""
            places = ", ".join(doubtful[:_PLACES_NAMED]) + more
            engine.emit(Notice(f"{name} is gone, but is still mentioned at {places}."))
    return "; ".join(broken[:_PLACES_NAMED])


def _compare(engine: Engine) -> tuple[list[str], dict[str, str]]:
    """Names that are newly undefined; and definitions that are gone, each with its module."""
    broken = []
    gone: dict[str, str] = {}
    kept: set[str] = set()
    for change in engine.draft.change:
        before, after = (outline(change.path, text or "") for text in (change.before, change.after))
        module = change.old_path.rpartition("/")[2].partition(".")[0]
        names = {item.name for item in after.definitions}
        gone |= {item.name: module for item in before.definitions if item.name not in names}
        kept |= names - {item.name for item in before.definitions}
        if after.language is PYTHON:
            lost = python.undefined_names(after.lines) - python.undefined_names(before.lines)
            broken += [f"nothing in {change.path} defines {name}" for name in sorted(lost)]
    return broken, {name: module for name, module in gone.items() if name not in kept}


def _mentions(file: Outline, name: str) -> list[tuple[int, int]]:
    word = whole_word(name)
    matches = ((number, word.search(line)) for number, line in enumerate(file.lines))
    return [(number, match.start()) for number, match in matches if match]


def _is_import(file: Outline, line: int) -> bool:
    local = file.language and re.match(file.language.imports, file.lines[line].strip())
    return bool(local) or any(span.start <= line < span.end for span in file.imports)
