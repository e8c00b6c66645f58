"""Tells which source files were saved with new contents, for a hunt in each."""

import asyncio
import contextlib
from pathlib import Path, PurePosixPath

from orbit_lsp.core.errors import UsageError
from orbit_lsp.index.changes import Changes, Stamps
from orbit_lsp.index.kinds import Kind, kind_of
from orbit_lsp.index.watcher import open_watcher
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.snapshot import Snapshot, read_source

_QUIET_SECONDS = 1.0


class Saves:
    """It remembers the files as they are when it is made, so no later save is missed."""

    def __init__(self, root: Path, within: list[str]) -> None:
        self._root = root
        self._within = list(map(Snapshot(root).resolve, within))
        self._watcher = open_watcher(root)
        self._changes = Changes(root, self._watcher)
        self._stamps: Stamps = {}
        self._texts: dict[str, int | None] = {}
        self._look()

    async def next(self) -> list[str]:
        """Waits for changes, and then for a quiet moment."""
        saved: set[str] = set()
        while True:
            await asyncio.sleep(_QUIET_SECONDS)
            saved |= (fresh := await asyncio.to_thread(self._look))
            if not fresh and (present := [p for p in saved if self._texts[p] is not None]):
                return sorted(present)

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _look(self) -> set[str]:
        changed = set()
        for path, stamp in self._changes.look().items():
            if (stamp and stamp == self._stamps.get(path)) or not self._is_wanted(path):
                continue
            text = None
            with contextlib.suppress(UsageError):
                text = read_source(self._root / path) if path in self._changes.listed else None
            if (now := None if text is None else hash(text)) != self._texts.get(path):
                changed.add(path)
            self._stamps[path], self._texts[path] = stamp, now
        return changed

    def _is_wanted(self, path: str) -> bool:
        if not language_of(path) or kind_of(path) is Kind.TEST:
            return False
        if self._within:
            return any(map(PurePosixPath(path).is_relative_to, self._within))
        return kind_of(path) is Kind.SOURCE
