"""The tools that read the workspace and the machine. They see only what Orbit may read."""

import asyncio
import contextlib
import platform
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import psutil
from pydantic import Field

from orbit_lsp.context.tools.cards import lines_of
from orbit_lsp.context.tools.tool import Finding, Tool
from orbit_lsp.core.change import FileChange, Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.workspace import git
from orbit_lsp.workspace.diff import unified_diff
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import join_lines, plain_lines

Words: Any = Annotated[str, Field(min_length=1, max_length=200)]

_HITS = 5
_HITS_IN_A_FILE = 2
_MOST_MATCHES = 200
_MOST_DIFFS = 20
# Lines that are no definition may have moved or grown.
_SLACK = 10


class Lookups:
    def __init__(
        self, snapshot: Snapshot, index: IndexClient, embedding: EmbeddingSettings
    ) -> None:
        self._snapshot = snapshot
        self._index = index
        self._embedding = embedding

    def tools(self) -> list[Tool]:
        def threaded(work: Any) -> Any:
            return lambda **arguments: asyncio.to_thread(work, **arguments)

        return [
            Tool(
                "search",
                "finds where and how the code does something",
                self.search,
                {"query": Words},
            ),
            Tool(
                "grep", "finds every line with an exact text", threaded(self.grep), {"text": Words}
            ),
            Tool(
                "read",
                "shows FILE, FILE:LINE or FILE::name",
                threaded(self.read),
                {"target": Words},
            ),
            Tool(
                "list",
                "lists the files in a folder, such as .",
                threaded(self.listed),
                {"folder": Words},
            ),
            Tool("changes", "shows what was changed since the last commit", threaded(self.changes)),
            Tool("system", "tells this computer's OS, CPU, memory and date", threaded(self.system)),
        ]

    async def search(self, query: str) -> Finding:
        hits = await self._index.search(query, 4 * _HITS, self._embedding)
        regions: list[Region] = []
        for hit in hits:  # The best file may be the wrong one, so it does not get every card.
            if len(regions) < _HITS and sum(r.path == hit.path for r in regions) < _HITS_IN_A_FILE:
                regions.append(Region(hit.path, hit.start - 1, hit.end, hit.symbol))
        return await asyncio.to_thread(self.code, regions)

    def grep(self, text: str) -> Finding:
        matches = list(islice(self._matches(text), _MOST_MATCHES))
        rows = [f"{path}:{line + 1}: {said.strip()[:200]}" for path, line, said in matches]
        count = f"{len(rows)}{' or more' * (len(rows) == _MOST_MATCHES)} lines hold {text}"
        quoted = [Region(path, line, line + 1) for path, line, _ in matches]
        return Finding("\n".join([count, *rows]), is_empty=not rows, quoted=quoted)

    def read(self, target: str) -> Finding:
        name, colon, place = target.partition(":")
        files = self._snapshot.files()
        path = self._snapshot.resolve(name)
        name = path if path in files else next((p for p in files if p.endswith(f"/{path}")), "")
        if not name:
            raise UsageError(f"The project has no file {path}.")
        return self.code([find_region(self._snapshot, name + colon + place)])

    def listed(self, folder: str) -> Finding:
        start = f"{self._snapshot.resolve(folder.strip('/') or '.')}/".removeprefix("./")
        inside = [
            path.removeprefix(start) for path in self._snapshot.files() if path.startswith(start)
        ]
        entries = Counter("".join(path.partition("/")[:2]) for path in inside)
        rows = [name + f" ({count} files)" * name.endswith("/") for name, count in entries.items()]
        title = f"{start or 'The project'} holds {len(inside)} files:"
        return Finding("\n".join([title, *rows]), is_empty=not rows)

    def changes(self) -> Finding:
        snapshot, names = self._snapshot, []
        change: list[FileChange] = []
        on_disk = git.uncommitted(snapshot.root)
        for path in sorted({*on_disk, *snapshot.unsaved}):
            with contextlib.suppress(OrbitError):
                if snapshot.resolve(path) == path and path in on_disk:
                    names.append(path)
                if len(change) < _MOST_DIFFS:
                    texts = git.committed_text(snapshot.root, path), snapshot.read(path)
                    before, after = map(_comparable, texts)
                    change += [FileChange(path, before, after)] * (before != after)
        listed = ", ".join(dict.fromkeys([*names, *(file.path for file in change)]))
        diff = unified_diff(tuple(change))
        return Finding(f"Changed since the last commit: {listed or 'nothing'}\n{diff}")

    def system(self) -> Finding:
        memory, disk = psutil.virtual_memory(), shutil.disk_usage(self._snapshot.root)
        tools = ("python3", "node", "go", "cargo", "java", "gcc", "git", "docker")
        rows = [
            f"Operating system: {platform.system()} {platform.release()} on {platform.machine()}",
            f"CPU cores: {psutil.cpu_count()}",
            f"Memory: {memory.total / 2**30:.1f} GiB, of which {memory.available / 2**30:.1f} free",
            f"Disk: {disk.free / 2**30:.0f} GiB free",
            f"Date: {time.strftime('%Y-%m-%d %H:%M %Z')}",
            f"Programs: {', '.join(filter(shutil.which, tools))}",
        ]
        return Finding("\n".join(rows))

    def as_it_is_now(self, region: Region) -> Region | None:
        """Where some code has gone since it was shown."""
        try:
            file = outline(region.path, self._snapshot.read(region.path) or "")
        except OrbitError:
            return None
        same = [d for d in file.definitions if d.symbol == region.symbol]
        if nearest := min(same, key=lambda d: abs(d.start - region.start), default=None):
            return Region(region.path, nearest.start, nearest.end, nearest.symbol)
        if region.symbol or region.start >= len(file.lines):
            return None
        return Region(region.path, region.start, min(region.end + _SLACK, len(file.lines)))

    def code(self, regions: list[Region]) -> Finding:
        texts = [
            "\n".join([f"{r.path}:{r.start + 1}", *lines_of(self._snapshot, r)]) for r in regions
        ]
        return Finding("\n\n".join(texts) or "Nothing was found.", regions, not regions)

    def _matches(self, wanted: str) -> Iterator[tuple[str, int, str]]:
        # A snapshot keeps what it has read, which would be the whole workspace.
        for path in sorted(self._snapshot.files(), key=is_test_file):
            with contextlib.suppress(UsageError):
                text = self._snapshot.buffers.get(path) or read_source(self._snapshot.root / path)
                lines = plain_lines(conceal(text)) if text and wanted in text else []
                yield from ((path, at, line) for at, line in enumerate(lines) if wanted in line)


def _comparable(text: str | None) -> str | None:
    """An editor, the disk and git each have their own line ends and marks."""
    if text is None or "\0" in text:
        return None
    readable = re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)
    return conceal(join_lines(plain_lines(readable)))
