"""Writes a change to disk: every file, or none."""

import contextlib
import os
import shutil
from pathlib import Path
from secrets import token_hex

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.text import encode


def write_change(root: Path, change: Change) -> None:
    """New contents are staged beside their files first. An error undoes every step so far."""
    try:
        with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
            staged = {}
            for file in change:
                old, new = root / file.old_path, root / file.path
                if file.before is not None and not old.stat().st_mode & 0o222:
                    raise PermissionError(0, "the file is read-only", str(old))
                if file.after is not None:
                    _make_folders(new.parent, undo)
                    staged[new] = _spare_name(new)
                    undo.callback(staged[new].unlink, missing_ok=True)
                    _write_like(staged[new], file.after, None if file.before is None else old)
                    if file.mode is not None:
                        staged[new].chmod(file.mode)
            for file in change:
                old, new = root / file.old_path, root / file.path
                if file.before is not None:
                    kept = _spare_name(old)
                    undo.callback(kept.unlink, missing_ok=True)
                    shutil.copy2(old, kept)
                    undo.callback(kept.replace, old)
                    cleanup.callback(kept.unlink, missing_ok=True)
                if file.after is not None:
                    staged[new].replace(new)
                    if file.before is None or file.moved_from:
                        undo.callback(new.unlink)
                if file.after is None or file.moved_from:
                    old.unlink()
            undo.pop_all()
    except OSError as error:
        raise OrbitError(
            f"Cannot write {error.filename or 'the change'}: {error.strerror}. No file was changed."
        ) from None
    for file in change:  # As git does, drop the folders that this emptied.
        with contextlib.suppress(OSError):
            for folder in Path(file.old_path).parents[:-1]:
                (root / folder).rmdir()


def _spare_name(file: Path) -> Path:
    return file.with_name(f".orbit-{token_hex(6)}")


def _make_folders(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.exists():
        _make_folders(folder.parent, undo)
        folder.mkdir()
        undo.callback(folder.rmdir)


def _write_like(file: Path, text: str, model: Path | None) -> None:
    with file.open("xb") as stream:
        if model:
            shutil.copymode(model, file)
            with contextlib.suppress(PermissionError):
                os.chown(file, model.stat().st_uid, model.stat().st_gid)
        stream.write(encode(text))
        stream.flush()
        os.fsync(stream.fileno())
