"""The places that an answer names. One that does not exist is never passed on."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from functools import cache

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Place
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import plain_lines, words

_PATH = r"[\w./-]+\.[A-Za-z]\w*"
_NAME = re.compile(r"`([^\W\d][\w.]*)(?:\([^`\n]*\))?`")
_FENCED = re.compile(r"(```.*?(?:```|\Z))", re.S)
_OTHER_SUFFIXES = (".md", ".toml", ".json", ".yaml", ".yml", ".txt", ".html", ".css", ".sh")
_MOST_SOURCES = 3


class Citations:
    """`shown` is the code that the model has read, the most relevant first."""

    def __init__(self, snapshot: Snapshot, shown: Sequence[Region]) -> None:
        self._snapshot = snapshot
        self._shown = shown
        self._paths = list(dict.fromkeys(region.path for region in shown))
        names = "|".join([*map(re.escape, self._paths), _PATH])
        self._pattern = re.compile(rf"(?<![\w/.:@-])({names}):(\d{{1,9}})(?:-\d+)?(?!\w|\.\d)")
        self._locate = cache(self._located)

    def checked(self, text: str) -> str:
        """With each `file:line` made whole and true, or else left without its line."""

        def check(match: re.Match[str]) -> str:
            if place := self._place(match):
                return f"{place.path}:{place.line}"
            is_file = language_of(match[1]) or match[1].endswith(_OTHER_SUFFIXES)
            return match[1] if is_file else match[0]  # It may be a slice, or a host and port.

        parts = _FENCED.split(text)
        return "".join(p if n % 2 else self._pattern.sub(check, p) for n, p in enumerate(parts))

    def sources(self, answer: str, fresh: Sequence[Region]) -> str:
        """A line that names where an answer is from, if it names no place itself."""
        if any(map(self._place, self._pattern.finditer(answer))):
            return ""
        said = words(answer)

        def is_named(region: Region) -> bool:
            return region.path in answer or (region.symbol or "").rpartition(".")[2] in said

        likely = [*fresh[:1], *(region for region in fresh if language_of(region.path))]
        regions = [*filter(is_named, fresh), *likely] or list(filter(is_named, self._shown))
        first_in: dict[str, int] = {}
        for region in regions:
            first_in.setdefault(region.path, region.start + 1)
        places = [f"{path}:{line}" for path, line in first_in.items()][:_MOST_SOURCES]
        return f"\n\nSources: {', '.join(places)}" if places else ""

    def places(self, answer: str) -> list[Place]:
        """Each `file:line`, and each quoted name that one of the files shown defines."""
        found = [
            *filter(None, map(self._place, self._pattern.finditer(answer))),
            *self._names(answer),
        ]
        return list({place.text: place for place in reversed(found)}.values())[::-1]

    def _place(self, match: re.Match[str]) -> Place | None:
        path, length = self._locate(match[1])
        line = int(match[2])
        if not 0 < line <= length:  # Models guess at lines.
            line = next((region.start + 1 for region in self._shown if region.path == path), 0)
        return Place(text=match[0], path=path, line=line) if 0 < line <= length else None

    def _located(self, name: str) -> tuple[str, int]:
        """The file and its length. Models shorten paths."""
        for candidate in (name, *(path for path in self._paths if path.endswith(f"/{name}"))):
            with contextlib.suppress(UsageError):
                if text := self._snapshot.read(path := self._snapshot.resolve(candidate)):
                    return path, len(plain_lines(text))
        return "", 0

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
