"""Finds the places that an answer names. One that does not exist is never passed on."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Place
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import plain_lines

_LINE = re.compile(r"(?<![\w/.-])([\w./-]+\.[A-Za-z]\w*):(\d{1,9})(?:-\d+)?")
_NAME = re.compile(r"`([^\W\d][\w.]*)(?:\([^`\n]*\))?`")


def citations(answer: str, snapshot: Snapshot, shown: Sequence[str]) -> list[Place]:
    """Each `file:line`, and each quoted name that one of the `shown` files defines."""
    places = [*_lines(answer, snapshot, shown), *_names(answer, snapshot, shown)]
    return list({place.text: place for place in reversed(places)}.values())[::-1]


def _lines(answer: str, snapshot: Snapshot, shown: Sequence[str]) -> Iterator[Place]:
    for match in _LINE.finditer(answer):
        # Models shorten paths.
        name = next((path for path in shown if f"/{path}".endswith(f"/{match[1]}")), match[1])
        with contextlib.suppress(UsageError):
            path = snapshot.resolve(name)
            if 0 < int(match[2]) <= len(plain_lines(snapshot.read(path) or "")):
                yield Place(text=match[0], path=path, line=int(match[2]))


def _names(answer: str, snapshot: Snapshot, shown: Sequence[str]) -> Iterator[Place]:
    names = list(dict.fromkeys(_NAME.findall(answer)))
    for path in shown if names else ():
        file = outline(path, snapshot.read(path) or "")
        for name in names:
            same = file.by_name.get(name.rpartition(".")[2], [])
            found = [d for d in same if f".{d.symbol}".endswith("." + name.removeprefix("self."))]
            if len(found) == 1:
                yield Place(text=name, path=path, line=found[0].start + 1)
