"""Where Orbit keeps its files: the user's own folders, never the workspace."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from orbit_lsp.core import system
from orbit_lsp.core.errors import UsageError

# A socket's path holds about 104 bytes, its name included.
_LONGEST_SOCKET_FOLDER = 64


def config_file() -> Path:
    return _folder("", platformdirs.user_config_path) / "config.toml"


def data() -> Path:
    """Runs, trust and models."""
    return _closed(_folder("data", platformdirs.user_data_path))


def cache() -> Path:
    """Indexes and logs: safe to delete."""
    return _closed(_folder("cache", platformdirs.user_cache_path))


def shown() -> Path:
    """Answers, plans and diffs, as files for an editor to open."""
    (folder := cache().resolve() / "shown").mkdir(exist_ok=True)
    return folder


def sockets() -> Path:
    folder = cache() / "run"
    if len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
        folder = Path(tempfile.gettempdir(), f"orbit-{short_hash(folder)}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != system.user_id():
        raise UsageError(f"{folder} belongs to another user. Remove it, or set ORBIT_HOME.")
    return _closed(folder)


def short_hash(path: Path) -> str:
    """A stable name for things that belong to `path`."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _closed(folder: Path) -> Path:
    """One that was made by hand, or restored from a backup, may be open to other users."""
    about = folder.stat()
    if about.st_mode & 0o077 and about.st_uid == system.user_id():
        with contextlib.suppress(PermissionError):  # Some file systems have no modes.
            folder.chmod(0o700)
    return folder


def _folder(under_home: str, platform_folder: Callable[[str], Path]) -> Path:
    home = os.environ.get("ORBIT_HOME")
    folder = Path(home, under_home).expanduser().absolute() if home else platform_folder("orbit")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
