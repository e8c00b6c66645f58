"""The places that an answer names. One that does not exist is never passed on."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import OnText
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Place
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import plain_lines, words

_LINE = re.compile(r"(?<![\w/.:@-])([\w./-]+\.[A-Za-z]\w*):(\d{1,9})(?:-\d+)?(?!\w)")
_NAME = re.compile(r"`([^\W\d][\w.]*)(?:\([^`\n]*\))?`")
_HOST = re.compile(r"\.(com|org|net|io|dev|local|test|example|internal)$")
_UNFINISHED = re.compile(r"(?<!\S)\S*\Z")
_MOST_SOURCES = 3


class Citations:
    """`shown` is the code that the model has read, the most relevant first."""

    def __init__(self, snapshot: Snapshot, shown: Sequence[Region]) -> None:
        self._snapshot = snapshot
        self._shown = shown
        self._paths = list(dict.fromkeys(region.path for region in shown))

    def checked(self, text: str) -> str:
        """With each `file:line` made whole and true, or else left without its line."""

        def check(match: re.Match[str]) -> str:
            if place := self._place(match):
                return f"{place.path}:{place.line}"
            return match[0] if _HOST.search(match[1]) else match[1]

        return _LINE.sub(check, text)

    def streaming(self, on_text: OnText) -> OnText:
        """Passes on whole words, checked. The last one is left for the result."""
        held = ""

        def take(piece: str) -> None:
            nonlocal held
            held += piece
            if cut := next(_UNFINISHED.finditer(held)).start():
                on_text(self.checked(held[:cut]))
                held = held[cut:]

        return take

    def sources(self, answer: str, fresh: Sequence[Region]) -> str:
        """A line that names where an answer is from, if it names no place itself."""
        if any(map(self._place, _LINE.finditer(answer))):
            return ""
        said = words(answer)

        def is_named(region: Region) -> bool:
            return region.path in answer or (region.symbol or "").rpartition(".")[2] in said

        regions = [*filter(is_named, fresh), *fresh[:1]] or list(filter(is_named, self._shown))
        places = list(dict.fromkeys(f"{region.path}:{region.start + 1}" for region in regions))
        return f"\n\nSources: {', '.join(places[:_MOST_SOURCES])}" if places else ""

    def places(self, answer: str) -> list[Place]:
        """Each `file:line`, and each quoted name that one of the files shown defines."""
        found = [*filter(None, map(self._place, _LINE.finditer(answer))), *self._names(answer)]
        return list({place.text: place for place in reversed(found)}.values())[::-1]

    def _place(self, match: re.Match[str]) -> Place | None:
        # Models shorten paths, and guess at lines.
        name = next((path for path in self._paths if f"/{path}".endswith(f"/{match[1]}")), match[1])
        with contextlib.suppress(UsageError):
            path, line = self._snapshot.resolve(name), int(match[2])
            seen = [region for region in self._shown if region.path == path]
            if seen and not any(region.start < line <= region.end for region in seen):
                line = seen[0].start + 1
            if 0 < line <= len(plain_lines(self._snapshot.read(path) or "")):
                return Place(text=match[0], path=path, line=line)
        return None

    def _names(self, answer: str) -> Iterator[Place]:
        names = list(dict.fromkeys(_NAME.findall(answer)))
        for path in self._paths if names else ():
            with contextlib.suppress(UsageError):
                file = outline(path, self._snapshot.read(path) or "")
                for name in names:
                    ending = "." + name.removeprefix("self.")
                    same = file.by_name.get(name.rpartition(".")[2], [])
                    if len(found := [d for d in same if f".{d.symbol}".endswith(ending)]) == 1:
                        yield Place(text=name, path=path, line=found[0].start + 1)
