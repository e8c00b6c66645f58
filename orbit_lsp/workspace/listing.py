"""Which files belong to a workspace: those git sees, less our own ignore files and secrets."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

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
                if os.path.isfile(file := self._root / folder / name):  # noqa: PTH113 (never raises)
                    specs.insert(0, (folder and folder + "/", _read_spec(file)))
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


def _candidates(root: Path) -> Iterator[str]:
    unlinked: dict[str, bool] = {}
    for path in git.listed_files(root) or _walk(root):
        file, folder = root / path, path.rpartition("/")[0]
        if folder not in unlinked:
            unlinked[folder] = file.parent.resolve() == file.parent
        if not unlinked[folder] or file.is_symlink() or file == root:
            continue
        if file.is_file():
            yield path
        elif file.is_dir():  # A submodule, or a repository of its own.
            yield from (f"{PurePosixPath(path)}/{inner}" for inner in _candidates(file))


def _walk(root: Path) -> Iterator[str]:
    rules = IgnoreRules(root, (".gitignore",))
    for folder, folders, files in os.walk(root):
        prefix = "".join(part + "/" for part in Path(folder).relative_to(root).parts)
        if prefix and "pyvenv.cfg" in files:
            folders.clear()
            continue
        kept = set(folders) - _NEVER_SOURCE - _CLUTTER
        folders[:] = [name for name in kept if not rules.ignore(f"{prefix}{name}/")]
        yield from (prefix + name for name in files if not rules.ignore(prefix + name))
