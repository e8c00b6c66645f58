"""Remembers what a check said of a state of the workspace, so that it need not run again."""

import contextlib
import hashlib
import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from orbit_lsp.checks.reports import Report
from orbit_lsp.checks.runner import Outcome
from orbit_lsp.checks.sandbox import access, tree
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.core import VERSION, folders
from orbit_lsp.core.change import Change
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, Snapshot
from orbit_lsp.workspace.text import encode

# Installed packages and ignored files are no part of a state, so an outcome does not last.
_KEPT_SECONDS = 3600


class Baselines:
    """A candidate's outcome is kept too: once it is applied, that is the next baseline."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._folder = folders.cache() / "baselines"
        self._on_disk = _marks(Snapshot(sandbox.snapshot.root))

    def get(self, command: str) -> Outcome | None:
        file = self._file(command, ())
        with contextlib.suppress(OSError, ValueError):
            if _is_recent(file.stat()):
                fields = json.loads(file.read_bytes())
                return Outcome(
                    **fields | {"report": fields["report"] and Report(**fields["report"])}
                )
        return None

    def put(self, command: str, change: Change, outcome: Outcome) -> None:
        if self._on_disk != _marks(Snapshot(self._sandbox.snapshot.root)):
            return  # A file was saved meanwhile, so it is not known what the check saw.
        with contextlib.suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            for old in self._folder.iterdir():
                if not _is_recent(old.stat()):
                    old.unlink()
            self._file(command, change).write_text(json.dumps(asdict(outcome)))

    def _file(self, command: str, change: Change) -> Path:
        sandbox = self._sandbox
        changed = tuple(file for file in change if file.moved_from or file.before != file.after)
        laid = tree.contents(sandbox.snapshot, changed).items()
        state = self._on_disk | {
            path: "" if text is None else _hash(encode(text)) for path, (_, text) in laid
        }
        setting = [
            VERSION,
            sandbox.kind,
            str(sandbox.snapshot.root),
            sandbox.settings.model_dump(),
            access.environment(sandbox.settings),
        ]
        present = {path: mark for path, mark in state.items() if mark}
        return self._folder / _hash(
            json.dumps([command, setting, present], sort_keys=True).encode()
        )


def _marks(disk: Snapshot) -> dict[str, str]:
    """A file that changed lately goes by its content, and any other by its size and time."""
    marks = {}
    for path in disk.files():
        with contextlib.suppress(OSError):
            about = (file := disk.root / path).stat()
            marks[path] = f"{about.st_size} {about.st_ctime_ns}"
            if _is_recent(about) and about.st_size <= MAX_FILE_BYTES:
                marks[path] = _hash(file.read_bytes())
    return marks


def _is_recent(about: os.stat_result) -> bool:
    return time.time() - about.st_mtime < _KEPT_SECONDS


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
