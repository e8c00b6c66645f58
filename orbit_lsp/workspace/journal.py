"""Makes writing a change all or nothing, even if the process is killed.

The journal is one file for each workspace, outside it. It holds the change, and its suffix says
how far the work has come. To rename it takes no free space, and cannot be done by half.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.formats import require_format
from orbit_lsp.workspace.writing import Writing, missing_folders

FORMAT = 1


@dataclass(frozen=True)
class Intent:
    """What is being written, and for which run."""

    run: str
    is_undo: bool
    change: Change


@dataclass(frozen=True)
class Recovery:
    intent: Intent
    is_written: bool
    """Otherwise the files are as they were."""
    left: list[str]
    """But for these, where taking the change out would harm later work."""


class Journal:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = folders.data() / "journal"
        name = folders.short_hash(root)
        self._staging = self._folder / f"{name}.staging"  # Only spare files were made.
        self._swapping = self._folder / f"{name}.swapping"  # Some files may be new.
        self._written = self._folder / f"{name}.written"  # All are, but the run may not say so.

    @cached_property
    def lock(self) -> contextlib.AbstractContextManager[Any]:
        """One for all of a user's workspaces, since one may lie inside another."""
        from filelock import FileLock

        self._folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._folder / "lock", mode=0o600, poll_interval=0.005)

    @contextlib.contextmanager
    def writing(self, intent: Intent) -> Iterator[None]:
        """Write the change, and take it back if the block fails. The caller holds the lock."""
        made = missing_folders(self._root, intent.change)
        writing = Writing(self._root, intent.change, token_hex(6), made)
        try:
            self._begin(intent, writing)
            writing.stage()
            self._staging.rename(self._swapping)
            writing.swap()
            self._swapping.rename(self._written)
            yield
        except BaseException as error:
            if self._written.exists():
                self._written.rename(self._swapping)
            self._take_back(writing)
            if isinstance(error, OSError):
                raise OrbitError(
                    f"Cannot write {error.filename or self._staging}: {error.strerror}. "
                    "No file was changed."
                ) from None
            raise
        with contextlib.suppress(OSError):  # The next recovery tries again.
            self._complete(writing)

    def recover(self, record: Callable[[Recovery], None]) -> None:
        """Settle what a killed process left, if anything. `record` is told how that ended."""
        if not self._entry():
            return
        with self.lock:
            if not (entry := self._entry()):  # Its writer was alive, and has finished.
                return
            if not (found := self._read(entry)):
                entry.unlink()
                return
            intent, writing = found
            if entry == self._written:
                record(Recovery(intent, True, []))
                with contextlib.suppress(OSError):
                    self._complete(writing)
            else:
                record(Recovery(intent, False, self._take_back(writing)))

    def _entry(self) -> Path | None:
        return next(filter(Path.exists, (self._staging, self._swapping, self._written)), None)

    def _begin(self, intent: Intent, writing: Writing) -> None:
        fields = asdict(intent) | {"token": writing.token, "folders": writing.new_folders}
        self._staging.touch(mode=0o600)
        with self._staging.open("wb") as stream:
            stream.write(json.dumps({"format": FORMAT} | fields).encode())
            stream.flush()
            os.fsync(stream.fileno())

    def _read(self, entry: Path) -> tuple[Intent, Writing] | None:
        """None for one that was itself cut short, before any other file was made."""
        try:
            fields = json.loads(entry.read_bytes())
        except ValueError:
            if entry == self._staging:
                return None
            raise UsageError(
                f"{entry} is damaged, and a change may be half written. "
                "Look through the workspace's files, then delete it."
            ) from None
        require_format(entry, fields["format"], FORMAT)
        change = tuple(FileChange(**file) for file in fields["change"])
        writing = Writing(self._root, change, fields["token"], fields["folders"])
        return Intent(fields["run"], fields["is_undo"], change), writing

    def _complete(self, writing: Writing) -> None:
        writing.drop_spares()
        writing.drop_emptied_folders()
        self._written.unlink()

    def _take_back(self, writing: Writing) -> list[str]:
        left = []
        try:
            if self._swapping.exists():
                left = writing.swap_back()
                self._swapping.rename(self._staging)
            writing.drop_spares()
            writing.drop_new_folders()
            self._staging.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(
                f"A change was cut short, and cannot be taken back at {error.filename}: "
                f"{error.strerror}. Mend that and run Orbit again, or delete {self._entry()} "
                "to keep the files as they are."
            ) from None
        return left
