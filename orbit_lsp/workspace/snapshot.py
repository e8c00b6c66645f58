"""The workspace as one request sees it, and the changes made on top of that view."""

import contextlib
import stat
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from orbit_lsp.core.change import Change, Delta, Deltas, FileChange, Patch
from orbit_lsp.core.errors import Conflict, UsageError
from orbit_lsp.workspace.deltas import digest_of, restored
from orbit_lsp.workspace.diff import merge, restyle
from orbit_lsp.workspace.listing import IgnoreRules, list_files, refusal
from orbit_lsp.workspace.text import BOM, decode, plain_lines

MAX_FILE_BYTES = 2_000_000


class Snapshot:
    """Unsaved buffers win over the disk, and a file read once reads the same ever after."""

    def __init__(self, root: Path, buffers: Mapping[str, str] | None = None) -> None:
        self.root = root
        self.buffers = dict(buffers or {})
        self._rules = IgnoreRules(root)
        self._texts: dict[str, str | None] = dict(self.buffers)

    def files(self) -> list[str]:
        return self._files

    @cached_property
    def unsaved(self) -> dict[str, str]:
        """The buffers that Orbit may read and that differ from their files."""
        found = {}
        for path, text in self.buffers.items():
            with contextlib.suppress(UsageError):
                if self.resolve(path) == path and read_source(self.root / path) != text:
                    found[path] = text
        return found

    @cached_property
    def _files(self) -> list[str]:
        unsaved = [
            path
            for path in self.buffers
            if not (self.root / path).exists() and not refusal(path, self._rules)
        ]
        return sorted([*list_files(self.root), *unsaved])

    def resolve(self, name: str | Path) -> str:
        """The one spelling of a path, links followed. Refuses what Orbit may not touch."""
        try:
            real = (self.root / name).resolve()
        except (OSError, ValueError, RuntimeError):
            raise UsageError(f"{str(name)!r} is not a usable path.") from None
        if not real.is_relative_to(self.root):
            raise UsageError(f"{name} lies outside the workspace, {self.root}. Open its project.")
        path = real.relative_to(self.root).as_posix()
        if reason := refusal(path, self._rules):
            raise UsageError(f"{path} {reason}, so Orbit does not read or change it.")
        return path

    def read(self, path: str) -> str | None:
        """The file's text, or None if there is no such file."""
        if self.resolve(path) != path:
            raise Conflict(f"{path} has become a link. Ask again.")
        if len(self.buffers.get(path, "")) > MAX_FILE_BYTES:
            raise _too_large(path)
        if path not in self._texts:
            self._texts[path] = read_source(self.root / path)
        return self._texts[path]

    def patched(self, patch: Patch) -> Change:
        before = self.read(patch.path) or ""
        lines = plain_lines(before)
        lines[patch.start : patch.end] = patch.lines
        return (FileChange(patch.path, before, restyle(before, lines)),)

    def restore(self, deltas: Deltas) -> Change:
        """A stored change, against the text that it was made on. `rebase` brings it up to date."""
        return restored(deltas, self.read)

    def is_base_of(self, delta: Delta) -> bool:
        return digest_of(self.read(delta.old_path)) == delta.old_digest

    def rebase(self, change: Change) -> Change:
        """`change`, which was made against older text, relative to this snapshot."""
        rebased = (self._rebase(file) for file in change)
        return tuple(file for file in rebased if file.moved_from or file.before != file.after)

    def _rebase(self, file: FileChange) -> FileChange:
        current = self.read(file.old_path)
        if file.moved_from and self.read(file.path) is not None:
            raise Conflict(f"{file.path} has appeared since the proposal was made.")
        # An editor's buffer has no mark, though its file may.
        mark = BOM if current and current.startswith(BOM) else ""
        if current and file.before is not None and file.before.startswith(BOM) != bool(mark):
            before, after = (
                None if text is None else mark + text.removeprefix(BOM)
                for text in (file.before, file.after)
            )
            file = replace(file, before=before, after=after)
        after = file.after
        if current not in (file.before, file.after):
            if current is not None and file.before is not None and after is not None:
                after = merge(file.before, after, current)
                if after is not None:
                    return replace(file, before=current, after=after)
            raise Conflict(
                f"{file.old_path} has changed in the same place meanwhile, so nothing was applied."
            )
        return replace(file, before=current, after=after)


class Draft:
    """A change in the making: reads see the writes made so far."""

    def __init__(self, snapshot: Snapshot, change: Change = ()) -> None:
        self.snapshot = snapshot
        self._files = {file.old_path: file for file in change}

    def read(self, path: str) -> str | None:
        """Like all methods here, this takes a moved file's old path."""
        return self._file(path).after

    def delete(self, path: str) -> None:
        file = self.snapshot.root / path
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else None
        self._files[path] = FileChange(path, self._file(path).before, None, mode=mode)

    def write(self, path: str, text: str) -> None:
        file = self._file(path)
        self._files[path] = FileChange(file.path, file.before, text, file.moved_from)

    def move(self, path: str, new_path: str) -> None:
        file = self._file(path)
        self._files[path] = FileChange(new_path, file.before, file.after, path)

    @property
    def change(self) -> Change:
        files = (self._files[path] for path in sorted(self._files))
        return tuple(file for file in files if file.moved_from or file.before != file.after)

    def since(self, earlier: Change) -> Change:
        """The files that read otherwise than they did with `earlier`, which this grew from."""
        old = Draft(self.snapshot, earlier)
        paths = sorted(self._files.keys() | old._files.keys())
        return tuple(self._file(path) for path in paths if self._file(path) != old._file(path))

    def _file(self, path: str) -> FileChange:
        if path in self._files:
            return self._files[path]
        text = self.snapshot.read(path)
        return FileChange(path, text, text)


def read_source(file: Path) -> str | None:
    try:
        if not file.exists():
            return None
        if not file.is_file():
            raise UsageError(f"{file} is not a file. Name a file in the workspace.")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise _too_large(file)
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    if b"\0" in data:
        raise UsageError(f"{file} is binary or UTF-16. Orbit reads UTF-8 and 8-bit text.")
    return decode(data)


def _too_large(file: str | Path) -> UsageError:
    return UsageError(
        f"{file} is over the limit of {MAX_FILE_BYTES:,} bytes for a file. "
        "Put the part that you need in a file of its own."
    )
