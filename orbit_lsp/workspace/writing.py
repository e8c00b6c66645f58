"""The steps of writing a change to disk, and of taking it back. `journal.py` puts them in order."""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import Conflict
from orbit_lsp.workspace.diff import merge
from orbit_lsp.workspace.text import decode, encode

SPARE = ".orbit-"
"""How the name of a file starts that stands beside a real one while that is written."""


@dataclass(frozen=True)
class Writing:
    root: Path
    change: Change
    token: str
    """Names the spare files, so that another process can find them."""
    new_folders: list[str]

    def stage(self) -> None:
        """Put each new text and each old one beside its file. After that, nothing needs space."""
        for folder in self.new_folders:
            (self.root / folder).mkdir()
        for file, old, staged, kept in self._files():
            with _blaming(old):
                if file.before is not None and not _is_writable(old):
                    raise PermissionError(errno.EACCES, "the file is read-only")
                if file.after is not None and file.after != file.before:
                    _write_like(old, staged, file.after, file.mode)
                    if file.before is not None:
                        _write_like(old, kept, file.before)

    def swap(self) -> None:
        """A file that moves is edited first, and renamed, so that it stays the same file."""
        for file, old, staged, kept in self._files():
            with _blaming(old):
                now, new = _text_of(old), self.root / file.path
                if now not in (file.before, file.after) or (new != old and os.path.lexists(new)):
                    raise Conflict(f"{file.path} has changed just now, so nothing was applied.")
                if now != file.after:  # It may be a hard link to a file that came earlier.
                    old.rename(kept) if file.after is None else _put(staged, old)
                if new != old:
                    old.rename(new)

    def swap_back(self) -> list[str]:
        """Undo as much of `swap` as was done. Returns the files where later work forbids that."""
        left = []
        for file, old, staged, kept in reversed(list(self._files())):
            with _blaming(old):
                new = self.root / file.path
                if old.resolve() != old or new.resolve() != new:
                    left.append(file.path)
                    continue
                if new.is_file() and not old.exists():
                    old.parent.mkdir(parents=True, exist_ok=True)
                    new.rename(old)
                if not _restore(file, old, kept, is_swapped=not staged.exists()):
                    left.append(file.old_path)
        return left

    def drop_spares(self) -> None:
        for _, _, *spares in self._files():
            for spare in filter(os.path.lexists, spares):
                spare.unlink()

    def drop_new_folders(self) -> None:
        for folder in reversed(self.new_folders):
            with contextlib.suppress(OSError):
                (self.root / folder).rmdir()

    def drop_emptied_folders(self) -> None:
        """As git does."""
        for file in self.change:
            with contextlib.suppress(OSError):
                for folder in Path(file.old_path).parents[:-1]:
                    (self.root / folder).rmdir()

    def _files(self) -> Iterator[tuple[FileChange, Path, Path, Path]]:
        """Each with its place, and the spare files for its new text and for its old one."""
        for number, file in enumerate(self.change):
            old, name = self.root / file.old_path, f"{SPARE}{self.token}-{number}"
            yield file, old, old.with_name(f"{name}.new"), old.with_name(f"{name}.old")


def missing_folders(root: Path, change: Change) -> list[str]:
    """Each comes before those inside it."""
    needed = {f for file in change if file.after is not None for f in Path(file.path).parents}
    return sorted(folder.as_posix() for folder in needed if not (root / folder).is_dir())


def _restore(file: FileChange, place: Path, kept: Path, *, is_swapped: bool) -> bool:
    now, before, after = _text_of(place), file.before, file.after
    if now == before:
        return True
    if before is None:
        if now == after:
            place.unlink()
        return now == after or not is_swapped
    if now == after or (now and after and _is_half_written(now, before, after)):
        wanted: str | None = before
    elif not is_swapped or now is None or after is None:
        return True  # What differs is the user's doing alone.
    else:
        wanted = merge(after, before, now)
    if wanted is not None and wanted != now:
        if _text_of(kept) != wanted:
            kept.unlink(missing_ok=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            _write_like(place, kept, wanted, file.mode)
        _put(kept, place)
    return wanted is not None


def _is_half_written(now: str, before: str, after: str) -> bool:
    """Each byte is the old one or the new one at its place, as when `_put` is cut short."""
    data, old, new = encode(now), encode(before), encode(after)
    pairs = zip_longest(old, new)
    is_long_enough = min(len(old), len(new)) <= len(data) <= max(len(old), len(new))
    return is_long_enough and all(byte in pair for byte, pair in zip(data, pairs, strict=False))


def _put(spare: Path, file: Path) -> None:
    """A file is replaced whole, unless that would part it from its hard links or its owner."""
    ours, theirs = spare.stat(), (file if file.exists() else spare).stat()
    is_alike = (ours.st_uid, ours.st_gid) == (theirs.st_uid, theirs.st_gid)
    if not file.exists() or (theirs.st_nlink == 1 and is_alike):
        spare.replace(file)
        return
    with file.open("r+b") as stream:
        stream.write(spare.read_bytes())
        stream.truncate()
        os.fsync(stream.fileno())
    spare.unlink()


def _write_like(model: Path, spare: Path, text: str, mode: int | None = None) -> None:
    """It takes the owner, mode and attributes of `model`. `mode` is for when there is none."""
    with spare.open("xb") as stream:
        if model.exists():
            shutil.copystat(model, spare)
        elif mode is not None:
            spare.chmod(mode)
        stream.write(encode(text))
        stream.flush()
        os.fsync(stream.fileno())
    os.utime(spare)
    if model.exists():
        about = model.stat()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.chown(spare, about.st_uid, about.st_gid)
        shutil.copymode(model, spare)  # A write or a new owner clears the set-id bits.


def _is_writable(file: Path) -> bool:
    """The system lets root write to any file, but its mode still says what the user wants."""
    return bool(file.stat().st_mode & 0o222) and os.access(file, os.W_OK)


def _text_of(file: Path) -> str | None:
    return decode(file.read_bytes()) if file.is_file() else None


@contextlib.contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """An error names the user's file, and not a spare one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
