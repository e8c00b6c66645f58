"""The folder that reports go to. It may be the user's own, so only Orbit's files are replaced."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from orbit_lsp.core.errors import UsageError

_LEDGER = ".orbit-reports"


class Folder:
    """Its ledger lists the hash of each file that Orbit wrote. An edited one is the user's."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._ledger = self.path / _LEDGER
        nearest = next(p for p in (self.path, *self.path.parents) if os.path.lexists(p))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)) or self._ledger.is_symlink():
            raise UsageError(f"Reports cannot be written in {nearest}. Name another folder.")

    def write(self, name: str, data: bytes) -> Path:
        """Where the file went: beside one of the user's, it gets a number."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            file = self._place_for(Path(name))
            file.parent.mkdir(exist_ok=True)
            with self._ledger.open("ab") as ledger:
                ledger.write(_entry(data) + b"\n")
            file.unlink(missing_ok=True)
            with file.open("xb") as stream:
                stream.write(data)
        except OSError as error:
            where = error.filename or self.path
            raise UsageError(f"Cannot write {where}: {error.strerror}.") from None
        return file

    def discard(self, name: str) -> None:
        """Take away what Orbit wrote under that name before."""
        with contextlib.suppress(OSError):
            self._place_for(Path(name)).unlink()

    def _place_for(self, name: Path) -> Path:
        written = self._ledger.read_bytes().split() if self._ledger.exists() else []
        folder = self.path
        if name.parent.name:
            folder = next(
                path
                for path in _numbered(folder / name.parent)
                if not os.path.lexists(path) or (path.is_dir() and not path.is_symlink())
            )
        return next(
            path
            for path in _numbered(folder / name.name)
            if not os.path.lexists(path)
            or (path.is_file() and not path.is_symlink() and _entry(path.read_bytes()) in written)
        )


def _numbered(path: Path) -> Iterator[Path]:
    return itertools.chain([path], (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2)))


def _entry(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
