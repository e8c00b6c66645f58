"""Finds the code that a change leaves referring to something that is not there."""

import asyncio
import re
from pathlib import PurePosixPath

from orbit_lsp.core.change import Change
from orbit_lsp.core.events import Notice
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.sites import import_at, mentions
from orbit_lsp.workspace import abridging
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Outline, outline
from orbit_lsp.workspace.text import words

_PLACES_NAMED = 6
_CONSTANT = re.compile(r"(\w+)\s*[:=]")


async def loose_ends(engine: Engine, settled: Change = ()) -> str:
    """What is certainly broken, if anything. Doubtful places get a notice.

    `settled` is the part of the draft that exact steps made, having accounted for each mention.
    """
    broken, gone = await asyncio.to_thread(_compare, engine.draft)
    if settled:
        is_all = settled == engine.draft.change
        told = (
            gone
            if is_all
            else (await asyncio.to_thread(_compare, Draft(engine.snapshot, settled)))[1]
        )
        gone = {name: module for name, module in gone.items() if name not in told}
    for name, module in gone.items():
        doubtful = []
        for path in await engine.index.mentions(name):
            file = await asyncio.to_thread(outline, path, engine.draft.read(path) or "")
            for line, _ in mentions(file, name):
                place = f"{path}:{line + 1}"
                if module in words(import_at(file, line)):
                    broken.append(f"{place} still imports {name}")
                doubtful.append(place)
        if doubtful:
            more = " and more" if len(doubtful) > _PLACES_NAMED else ""
            places = ", ".join(doubtful[:_PLACES_NAMED]) + more
            engine.emit(Notice(f"{name} is gone, but is still mentioned at {places}."))
    return "; ".join(broken[:_PLACES_NAMED])


def _compare(draft: Draft) -> tuple[list[str], dict[str, str]]:
    """Python names that are newly undefined; and names that are gone, each with its module."""
    broken = []
    gone: dict[str, str] = {}
    elsewhere: set[str] = set()
    for change in draft.change:
        before, after = (outline(change.path, text or "") for text in (change.before, change.after))
        module = PurePosixPath(change.old_path).stem
        old, new = _defined(before), _defined(after)
        gone |= {name: module for name in old - new if name not in after.imported_words}
        elsewhere |= new - old
        if before.language and (change.moved_from or change.after is None):
            paths = {change.path} if change.moved_from else set()
            paths |= set(draft.snapshot.files()) - {change.old_path}
            if module not in {PurePosixPath(path).stem for path in paths}:
                gone[module] = module
        if after.language is PYTHON:
            undefined = abridging.undefined_names(before, after)
            lost = undefined.after - undefined.before
            broken += [f"nothing in {change.path} defines {name}" for name in sorted(lost)]
    return broken, {name: gone[name] for name in sorted(gone.keys() - elsewhere)}


def _defined(file: Outline) -> set[str]:
    constants = (_CONSTANT.match(file.lines[span.start]) for span in file.statements)
    return {*file.by_name, *(match[1] for match in constants if match)}
