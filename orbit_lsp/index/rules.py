"""Follows the files that decide what a workspace lists, and that no watch on its folders sees."""

import os
from pathlib import Path

from orbit_lsp.workspace import git

_State = tuple[int, ...] | None


class OuterRules:
    """Made before a listing, and told of further files before the listing reads them."""

    def __init__(self, root: Path) -> None:
        self._states: dict[Path, _State] = {}
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
        user = Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
        for file in (root, user, settings / "config"):
            self.follow(file)
        for folder in root.parents:
            self.follow(folder / ".gitignore")
            self.follow_repository(folder)
        self.follow_repository(root)
        self.follow(root / (git.excludes_file(root) or settings / "ignore"))

    def follow(self, file: Path) -> None:
        self._states.setdefault(file, _state(file))

    def follow_repository(self, folder: Path) -> None:
        """In a submodule or a linked worktree, `.git` is a file that names the real folder."""
        own = folder / ".git"
        if named := _line(own).removeprefix("gitdir: "):
            own = folder / named
        common = own / _line(own / "commondir")
        for file in (own / "index", common / "config", common / "info/exclude"):
            self.follow(file)

    def have_changed(self) -> bool:
        return any(_state(file) != state for file, state in self._states.items())


def _state(file: Path) -> _State:
    """Of a folder, only whether it is still the same one."""
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    if file.is_dir():
        return (status.st_ino,)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _line(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).rstrip("\r\n") if file.is_file() else ""
    except OSError:
        return ""
