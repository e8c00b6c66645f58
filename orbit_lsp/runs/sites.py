"""Where a name is used: the places that a plan must visit, and those that it missed."""

import asyncio
import re

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Notice
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workspace import python
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline, Span, outline

_SHORT_FUNCTION = 8
_PLACES_NAMED = 6


def sites_of(name: str, path: str, text: str, *, imports: bool, module: bool) -> list[Region]:
    """The smallest whole pieces of code that mention `name`, or use it as a module."""
    file = outline(path, text)
    spans: list[Span] = []
    for number, column in _mentions(file, name) if file.language else []:
        in_import = _is_import(file, number)
        if number in file.prose or (in_import and not imports):
            continue
        if module and not in_import and not (spans and f"{name}." in file.lines[number]):
            continue
        span = file.statement_at(number, column)
        # A short function gives the model more to go on, at little cost.
        holder = next((d for d in reversed(file.enclosing(number)) if d.is_function), None)
        if holder and holder.end - holder.start <= _SHORT_FUNCTION:
            span = holder
        while spans and spans[-1].end > span.start:
            last = spans.pop()
            span = Span(min(last.start, span.start), max(last.end, span.end))
        spans.append(span)
    return [Region(path, span.start, span.end) for span in spans]


async def check_loose_ends(engine: Engine) -> None:
    """Refuse a change that leaves code referring to what it took away, and name doubtful places."""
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
    if broken:
        raise OrbitError(
            f"The change would break the code: {'; '.join(broken[:_PLACES_NAMED])}. "
            "Add tasks for those places to the plan, or try a larger model."
        )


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
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    matches = ((number, word.search(line)) for number, line in enumerate(file.lines))
    return [(number, match.start()) for number, match in matches if match]


def _is_import(file: Outline, line: int) -> bool:
    local = file.language and re.match(file.language.imports, file.lines[line].strip())
    return bool(local) or any(span.start <= line < span.end for span in file.imports)
