"""Finds what changed on the disk since the last look, with as little looking as is safe.

A file is read again when its stamp differs. The workspace is listed again only when the names in a
folder or an ignore file differ. With a watcher, only the folders that it names are looked at.
"""

import contextlib
import os
import time
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.index.kinds import is_searched
from orbit_lsp.index.rules import OuterRules
from orbit_lsp.index.watcher import Watcher
from orbit_lsp.workspace.listing import (
    IGNORE_FILES,
    MAX_FILES,
    Entries,
    entries_of,
    list_files,
    walk,
)

Stamps = dict[str, str | None]

# A second write within this time may leave a file's timestamps as they are.
_TICK_SECONDS = 2


class Changes:
    def __init__(self, root: Path, watcher: Watcher | None) -> None:
        self._root = root
        self._watcher = watcher
        self._shapes: dict[str, int] = {}
        self._files: dict[str, list[str]] = {}
        self._rules: OuterRules | None = None
        self.listed: set[str] = set()

    def look(self) -> Stamps:
        """The stamps of the files that may have changed. Those that left `listed` have none."""
        touched = self._watcher.touched() if self._watcher else self._shapes
        is_ruled_alike = self._rules and not self._rules.have_changed()
        if touched is not None and is_ruled_alike and not self._reshaped(touched):
            return self._stamps(path for folder in touched for path in self._files.get(folder, ()))
        self.forget()
        before = self.listed
        self._list()
        return self._stamps(self.listed) | dict.fromkeys(before - self.listed)

    def forget(self) -> None:
        """Make the next look a full one."""
        self._rules = None

    def _list(self) -> None:
        self._shapes, self._files = {}, {}
        rules = OuterRules(self._root)
        paths = islice(walk(self._root, partial(self._enter, rules)), 2 * MAX_FILES)
        try:
            walked = list(filter(is_searched, paths))
        except (UsageError, OSError):
            walked = None
        self.listed = set(filter(is_searched, list_files(self._root, walked)))
        for path in self.listed:
            self._files.setdefault(path[: path.rfind("/") + 1], []).append(path)
        for folder in self._files:  # Git may track a file in a folder that the walk leaves out.
            while folder not in self._shapes:
                self._enter(rules, self._root, folder)
                folder = folder[: folder.rfind("/", 0, -1) + 1]
        if walked is not None:  # Otherwise some folders are unseen, so each look is a full one.
            self._rules = rules

    def _enter(self, rules: OuterRules, root: Path, folder: str) -> Entries:
        """The watch comes first, so that what the reading misses is reported later."""
        if self._watcher and not self._watcher.watch(folder):
            self._watcher.close()
            self._watcher = None
        entries = entries_of(root, folder)
        self._shapes[folder] = _shape(entries)
        if ".git" in entries:
            rules.follow_repository(root / folder)
        for name in IGNORE_FILES:
            if name in entries and entries[name].is_symlink():
                rules.follow(root / folder / name)
        return entries

    def _reshaped(self, folders: Iterable[str]) -> bool:
        return any(
            _shape(entries_of(self._root, folder)) != self._shapes[folder]
            for folder in folders
            if folder in self._shapes
        )

    def _stamps(self, paths: Iterable[str]) -> Stamps:
        return {path: _stamp(f"{self._root}/{path}") for path in paths}


def _shape(entries: Entries) -> int:
    """Stays the same through a save, even one that renames a new file over the old."""
    shape: set[object] = {
        (name, entry.is_file(follow_symlinks=False), entry.is_symlink())
        for name, entry in entries.items()
    }
    for name in IGNORE_FILES:
        if name in entries and entries[name].is_file():
            with contextlib.suppress(OSError):
                shape.add((name, Path(entries[name]).read_bytes()))
    return hash(frozenset(shape))


def _stamp(file: str) -> str | None:
    """Changes when the file does. None if it is so new that a write could share its timestamp."""
    try:
        status = os.lstat(file)
    except OSError:
        return None
    if abs(time.time() - status.st_ctime) < _TICK_SECONDS:
        return None
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"
