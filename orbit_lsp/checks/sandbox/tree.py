"""The workspace's files as a check gets them: secrets left out, and the candidate laid over."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from orbit_lsp.core.change import Change
from orbit_lsp.workspace.secrets import is_secret_file
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import encode

_INSTALLED = frozenset({"node_modules", ".tox", ".nox"})
_REBUILT = frozenset({".git", ".hg", ".jj", "__pycache__"})


@dataclass
class Survey:
    """Paths are relative to the workspace."""

    hidden: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """Files of a secret kind that a check may read: the tests' own, and those the user opened."""
    installed: list[str] = field(default_factory=list)
    """Folders of dependencies, which are too large to copy."""


def survey(root: Path, opened: list[Path]) -> Survey:
    found = Survey()
    for folder, folders, files in os.walk(root):
        prefix = "".join(part + "/" for part in Path(folder).relative_to(root).parts)
        if prefix and (Path(folder).name in _INSTALLED or "pyvenv.cfg" in files):
            found.installed.append(prefix[:-1])
            folders.clear()
            continue
        named = _git_settings(Path(folder)) if ".git" in folders else []
        named += [name for name in files if is_secret_file(prefix + name)]
        for path in (prefix + name for name in named):
            seen = (is_test_file(path) and ".git/" not in path) or any(
                map((root / path).is_relative_to, opened)
            )
            (found.secrets if seen else found.hidden).append(path)
        is_build = "CACHEDIR.TAG" in files
        folders[:] = [name for name in folders if name not in _REBUILT and not is_build]
    return found


def all_but(root: Path, readable: list[str], installed: list[str]) -> list[str]:
    """The topmost files and folders that hold nothing of `readable` or `installed`."""
    kept = {*readable, *installed}
    holders = {str(parent) for path in kept for parent in PurePosixPath(path).parents} | {"."}
    present = (root / folder for folder in holders if (root / folder).is_dir())
    entries = (item.relative_to(root).as_posix() for folder in present for item in folder.iterdir())
    return sorted(path for path in entries if path not in kept and path not in holders)


def _git_settings(folder: Path) -> list[str]:
    """A remote's address may hold a token."""
    files = [folder / ".git/config", *folder.glob(".git/modules/**/config")]
    return [file.relative_to(folder).as_posix() for file in files if file.is_file()]


def contents(snapshot: Snapshot, change: Change) -> dict[str, tuple[str, str | None]]:
    """For each file that differs from the disk, the file it stems from and its text, if any."""
    files: dict[str, tuple[str, str | None]] = {
        path: (path, text) for path, text in snapshot.unsaved.items()
    }
    files |= {file.moved_from: (file.moved_from, None) for file in change if file.moved_from}
    return files | {file.path: (file.old_path, file.after) for file in change}


def lay(root: Path, files: Mapping[str, tuple[str, str | None]], folder: Path) -> list[str]:
    """Write the files into `folder`, and return the paths that must not be seen beside them."""
    gone = []
    for path, (source, text) in files.items():
        file = folder / path
        if text is None:
            gone.append(path)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            file.write_bytes(encode(text))
            if (root / source).is_file():
                shutil.copymode(root / source, file)
        # Python takes bytecode for current if the source has its old size and second.
        compiled = (root / path).parent.glob("__pycache__/*.pyc") if file.suffix == ".py" else ()
        stale = (c for c in compiled if c.name.startswith(f"{file.stem}."))
        gone += [c.relative_to(root).as_posix() for c in stale]
    return gone


def copy(root: Path, folder: Path, left_out: list[str]) -> None:
    """Links that lead into the workspace by its full path are pointed at the copy."""
    skipped = {root / path for path in left_out}

    def ignore(parent: str, names: list[str]) -> list[str]:
        paths = [Path(parent, name) for name in names]
        return [
            path.name
            for path in paths
            if path in skipped
            or path.name in _REBUILT
            or not (path.is_symlink() or (os.access(path, os.R_OK) and _is_plain(path)))
        ]

    shutil.copytree(root, folder, symlinks=True, ignore=ignore)
    for link in filter(Path.is_symlink, list(folder.rglob("*"))):
        if (target := link.readlink()).is_relative_to(root):
            link.unlink()
            link.symlink_to(os.path.relpath(folder / target.relative_to(root), link.parent))


def _is_plain(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and not (path / "CACHEDIR.TAG").exists())
