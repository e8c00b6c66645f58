"""Saves one of Orbit's own small files, so that a full disk or a kill leaves the old one whole."""

import os
import shutil
import tempfile
from pathlib import Path


def save_whole(file: Path, text: str) -> None:
    """A new file is the user's alone. An old one keeps its mode, and a link to it stays a link."""
    file = file.resolve()
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}-")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(handle)
        if file.exists():
            shutil.copymode(file, name)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
