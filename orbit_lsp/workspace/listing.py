"""Which files belong to a workspace: those git sees, less our own ignore files and secrets."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace import git
from orbit_lsp.workspace.secrets import is_secret_file
from orbit_lsp.workspace.text import decode, plain_lines

MAX_FILES = 250_000

_OUR_IGNORE_FILES = (".orbitignore", ".agentignore")
_NEVER_SOURCE = frozenset({".git", ".hg", ".svn", ".jj"})
_PROJECT_MARKS = (
    *("orbit.toml", ".hg", "pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml"),
    *("pom.xml", "build.gradle", "CMakeLists.txt", "Makefile", "Gemfile", "composer.json"),
)
_CLUTTER = frozenset({"node_modules", "__pycache__", ".tox", ".mypy_cache", ".pytest_cache"})
_NOT_WALKED = _NEVER_SOURCE | _CLUTTER


class IgnoreRules:
    """The ignore files of the given names, in any folder, read as git reads its own."""

    def __init__(self, root: Path, names: tuple[str, ...] = _OUR_IGNORE_FILES) -> None:
        self._root = root
        self._names = names
        self._specs: dict[str, list[tuple[str, GitIgnoreSpec]]] = {}

    def ignore(self, path: str) -> bool:
        """A folder's path ends with a slash."""
        for prefix, spec in self._in_force(path.rstrip("/").rpartition("/")[0]):
            if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return verdict
        return False

    def _in_force(self, folder: str) -> list[tuple[str, GitIgnoreSpec]]:
        """The specs that govern a folder, nearest first."""
        if folder not in self._specs:
            specs = list(self._in_force(folder.rpartition("/")[0])) if folder else []
            for name in self._names:
                file = f"{self._root}/{folder}/{name}"
                if os.access(file, os.F_OK) and Path(file).is_file():
                    specs.insert(0, (folder and folder + "/", _read_spec(Path(file))))
            self._specs[folder] = specs
        return self._specs[folder]


def _read_spec(file: Path) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(plain_lines(decode(file.read_bytes())))
    except ValueError as error:
        raise UsageError(f"{file} has a pattern that cannot be read: {error}") from None


def refusal(path: str, rules: IgnoreRules) -> str | None:
    """Why Orbit may not read `path`, if it may not."""
    if _NEVER_SOURCE.intersection(path.lower().split("/")):
        return "belongs to version control"
    if is_secret_file(path):
        return "is of a kind that holds secrets"
    if rules.ignore(path):
        return "is listed in .orbitignore or .agentignore"
    return None


def holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def is_project(folder: Path) -> bool:
    """Whether a folder may be indexed unasked: an editor also opens files in /etc or /tmp."""
    marked = any((folder / name).exists() for name in _PROJECT_MARKS)
    in_git = any((f / ".git").exists() and not holds_home(f) for f in (folder, *folder.parents))
    return (marked or in_git) and not holds_home(folder)


def list_files(root: Path) -> list[str]:
    """Every file that Orbit may read. Links are left out: what they point to counts by itself."""
    rules = IgnoreRules(root)
    found = []
    for count, path in enumerate(_candidates(root)):
        if count > MAX_FILES:
            raise UsageError(f"{root} has over {MAX_FILES:,} files. Open a smaller folder.")
        if not refusal(path, rules):
            found.append(path)
    return sorted(found)


def walk_folders(root: Path, on_enter: Callable[[str], None]) -> Iterator[tuple[str, list[str]]]:
    """Each folder that is not clutter or in a .gitignore, with its plain files that are in none.

    A folder is given as the start of its files' paths. `on_enter` hears of it before it is read.
    """
    rules = IgnoreRules(root, (".gitignore",))
    waiting = [""]
    while waiting:
        on_enter(folder := waiting.pop())
        try:
            with os.scandir(f"{root}/{folder}") as found:
                entries = {entry.name: entry for entry in found}
        except OSError:
            continue
        if folder and "pyvenv.cfg" in entries:
            continue
        files = []
        for name, entry in entries.items():
            if entry.is_file(follow_symlinks=False):
                files.append(folder + name)
            elif entry.is_dir(follow_symlinks=False) and name not in _NOT_WALKED:
                waiting += [] if rules.ignore(inner := f"{folder}{name}/") else [inner]
        yield folder, [path for path in files if not rules.ignore(path)]


def _candidates(root: Path) -> Iterator[str]:
    if not (listed := git.listed_files(root)):
        yield from (path for _, paths in walk_folders(root, lambda _: None) for path in paths)

    def mode(path: str) -> int:
        try:
            return os.lstat(f"{root}/{path}").st_mode
        except OSError:
            return 0

    @cache
    def is_unlinked(folder: str) -> bool:
        return not folder or (stat.S_ISDIR(mode(folder)) and is_unlinked(folder.rpartition("/")[0]))

    for entry in listed:
        path = entry.rstrip("/")
        if path == "." or not is_unlinked(path.rpartition("/")[0]):
            continue
        if stat.S_ISREG(kind := mode(path)):
            yield path
        elif stat.S_ISDIR(kind):  # A submodule, or a repository of its own.
            yield from (f"{path}/{inner}" for inner in _candidates(root / path))
