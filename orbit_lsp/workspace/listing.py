"""Which files belong to a workspace: those git sees, less our own ignore files and secrets."""

import contextlib
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace import git
from orbit_lsp.workspace.secrets import is_secret_file
from orbit_lsp.workspace.text import decode, decode_document, is_utf16, plain_lines

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Entries = dict[str, os.DirEntry[str]]

MAX_FILES = 250_000

_DEEPEST = 200
_GITIGNORE = ".gitignore"
_OUR_IGNORE_FILES = (".orbitignore", ".agentignore")
IGNORE_FILES = (_GITIGNORE, *_OUR_IGNORE_FILES)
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

    def _in_force(self, folder: str) -> list[tuple[str, "GitIgnoreSpec"]]:
        """The specs that govern a folder, nearest first."""
        if folder not in self._specs:
            specs = list(self._in_force(folder.rpartition("/")[0])) if folder else []
            for name in self._names:
                file = f"{self._root}/{folder}/{name}"
                if os.access(file, os.F_OK) and Path(file).is_file():
                    specs.insert(0, (folder and folder + "/", _read_spec(Path(file))))
            self._specs[folder] = specs
        return self._specs[folder]


def _read_spec(file: Path) -> "GitIgnoreSpec":
    """Git passes over a bad line of its own file. In ours, that line was to hide something."""
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in _patterns_in(file):
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error) as error:
            if file.name in _OUR_IGNORE_FILES:
                raise UsageError(f"{file} has a pattern that cannot be read: {error}") from None
    return GitIgnoreSpec(patterns)


def _patterns_in(file: Path) -> Iterator[str]:
    """An accented name may be spelt otherwise on disk than in the file, so each way is given."""
    data = file.read_bytes()
    texts = [decode_document(data), *([] if is_utf16(data) else [decode(data)])]
    for spellings in zip_longest(*map(plain_lines, texts), fillvalue=""):
        forms = (unicodedata.normalize(form, s) for s in spellings for form in ("NFC", "NFD"))
        yield from dict.fromkeys(line.rstrip("\t") for line in (*spellings, *forms))


def governs_orbit(path: str) -> bool:
    """The file says what Orbit may read or run, so a model changes it only when told to."""
    return path.rpartition("/")[2].lower() in ("orbit.toml", *_OUR_IGNORE_FILES)


def refusal(path: str, rules: IgnoreRules) -> str | None:
    """Why Orbit may not read `path`, if it may not."""
    if path.count("/") > _DEEPEST:
        return f"lies over {_DEEPEST} folders deep"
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


def list_files(root: Path, walked: list[str] | None = None) -> list[str]:
    """Every file that Orbit may read. Links are left out: what they point to counts by itself.

    A caller that has just been through `walk` hands over what it gave.
    """
    rules = IgnoreRules(root)
    found = []
    for count, path in enumerate(_candidates(root, walked), 1):
        if count > MAX_FILES:
            raise UsageError(f"{root} has over {MAX_FILES:,} files. Open a smaller folder.")
        if not refusal(path, rules):
            found.append(path)
    return sorted(found)


def entries_of(root: Path, folder: str) -> Entries:
    """Empty for a folder that cannot be read."""
    try:
        with os.scandir(f"{root}/{folder}") as found:
            return {entry.name: entry for entry in found}
    except OSError:
        return {}


def walk(root: Path, read: Callable[[Path, str], Entries] = entries_of) -> Iterator[str]:
    """The plain files in each folder that is neither clutter nor in a .gitignore.

    `read` is given each folder as the start of its files' paths: empty, or with a final slash.
    """
    rules = IgnoreRules(root, (_GITIGNORE,))
    waiting = [""]
    while waiting:
        entries = read(root, folder := waiting.pop())
        if folder and "pyvenv.cfg" in entries:
            continue
        for name, entry in entries.items():
            if entry.is_file(follow_symlinks=False):
                yield folder + name
            elif entry.is_dir(follow_symlinks=False) and name not in _NOT_WALKED:
                waiting += [] if rules.ignore(inner := f"{folder}{name}/") else [inner]


def _candidates(root: Path, walked: list[str] | None = None) -> Iterator[str]:
    if not (listed := git.listed_files(root)):
        rules = IgnoreRules(root, (_GITIGNORE,))
        yield from filterfalse(rules.ignore, walk(root) if walked is None else walked)

    def mode(path: str) -> int:
        try:
            return os.lstat(f"{root}/{path}").st_mode
        except OSError:
            return 0

    @cache
    def is_unlinked(folder: str) -> bool:
        return not folder or (stat.S_ISDIR(mode(folder)) and is_unlinked(folder.rpartition("/")[0]))

    if any(_is_lost_on_git(root / path) for path in listed if path.endswith(_GITIGNORE)):
        listed = list(filterfalse(IgnoreRules(root, (_GITIGNORE,)).ignore, listed))
    for entry in listed:
        path = entry.rstrip("/")
        if path == "." or not is_unlinked(path.rpartition("/")[0]):
            continue
        if stat.S_ISREG(kind := mode(path)):
            yield path
        elif stat.S_ISDIR(kind):  # A submodule, or a repository of its own.
            yield from (f"{path}/{inner}" for inner in _candidates(root / path))


def _is_lost_on_git(ignore_file: Path) -> bool:
    """Git cannot read UTF-16, and then lists all that the file was meant to hide."""
    with contextlib.suppress(OSError):
        return ignore_file.is_file() and is_utf16(ignore_file.read_bytes())
    return False
