"""The little that Orbit asks of git: which files there are, which have changed, and commits."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.workspace.diff import merge
from orbit_lsp.workspace.text import decode, encode

_SEAL = "Orbit-Tree"
# The user asks for these by name, with --commit or --pr.
_MAY_CONNECT = ("commit", "ls-remote", "fetch", "push")


class GitError(OrbitError):
    pass


def listed_files(folder: Path) -> list[str]:
    """Tracked files and unignored new ones. Empty where git has nothing to say."""
    try:
        output = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except GitError:
        return []
    paths = dict.fromkeys(output.split("\0")[:-1])
    # Git does not check the paths in an index that came with an archive.
    return [path for path in paths if "/../" not in f"/{path}/" and not path.startswith("/")]


def excludes_file(folder: Path) -> str:
    """The ignore file that git's settings name, if they name one."""
    return ask(folder, "config", "--path", "--get", "core.excludesFile")


def uncommitted(folder: Path) -> list[str]:
    """The files that differ from the last commit, new ones included."""
    # To compare a file, git would run the filter that the repository's own settings name.
    keys = _git(folder, "config", "-z", "--name-only", "--list").split("\0")
    off = [key for key in keys if key.startswith("filter.")]
    env = {"GIT_CONFIG_COUNT": str(len(off)), "GIT_OPTIONAL_LOCKS": "0"}
    for number, key in enumerate(off):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"
    rows, above = _git(folder, "status", *options, ".", extra=env).split("\0")[:-1], prefix(folder)
    return [row[3:].removeprefix(above) for row in rows]


def committed_text(folder: Path, path: str, commit: str = "HEAD") -> str | None:
    try:
        return _git(folder, "cat-file", "blob", f"{commit}:./{path}")
    except GitError:
        return None


def prefix(folder: Path) -> str:
    """The way from the repository's top to `folder`, with a final slash, if there is one."""
    return ask(folder, "rev-parse", "--show-prefix")


def require_repository(root: Path) -> None:
    try:
        _git(root, "rev-parse", "--git-dir")
    except GitError:
        raise UsageError(f"{root} is not in a git repository. Leave out --commit.") from None


def commit(root: Path, change: Change, message: str) -> None:
    """Commit `change` alone. Whatever else is staged or unstaged stays so."""
    staged = _entries(root, change, None)
    has_commits = _git(root, "rev-list", "-1", "--ignore-missing", "HEAD")
    with _index_with(root, change, "HEAD" if has_commits else "--empty") as index:
        _git(root, "commit", "--quiet", "--file=-", stdin=message, index=index)
    _git(root, "update-index", "-z", "--index-info", stdin=staged)


def commit_aside(root: Path, change: Change, parent: str, message: str) -> str:
    """A commit of `change` on `parent`, on no branch. The checkout and index stay as they are."""
    with _index_with(root, change, parent) as index:
        tree = _git(root, "write-tree", index=index).strip()
    has_author = all(ask(root, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    stand_in = () if has_author else ("-c", "user.name=Orbit", "-c", "user.email=orbit@localhost")
    sealed = f"{message}{_SEAL}: {tree}\n"
    return _git(root, *stand_in, "commit-tree", tree, "-p", parent, stdin=sealed).strip()


def is_as_made(root: Path, commit: str) -> bool:
    """It came from `commit_aside`. To amend or rebase it keeps its message, but not its tree."""
    lines = ask(root, "cat-file", "commit", commit).splitlines()
    return bool(lines) and lines[0].replace("tree", f"{_SEAL}:") in lines


def ask(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing if it fails."""
    with contextlib.suppress(GitError):
        return run(folder, *arguments)
    return ""


def run(folder: Path, *arguments: str) -> str:
    return _git(folder, *arguments).removesuffix("\n")


@contextlib.contextmanager
def _index_with(root: Path, change: Change, tree: str) -> Iterator[Path]:
    """An index of its own, which holds `tree` and `change`."""
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        _git(root, "read-tree", tree, index=index)
        entries = _entries(root, change, index)
        _git(root, "update-index", "-z", "--index-info", stdin=entries, index=index)
        yield index


def _entries(root: Path, change: Change, index: Path | None) -> str:
    """Input for `update-index` that makes `change` in an index, and nothing more."""
    above = prefix(root)
    entries = []
    for file in change:
        content = file.after
        mode = "100644"
        if listed := _git(root, "ls-files", "--stage", "--", file.old_path, index=index):
            mode, blob, _ = listed.split(maxsplit=2)
            entries.append(f"0 {blob}\t{above}{file.old_path}")
            if content is not None:
                held = _git(root, "cat-file", "--filters", f":./{file.old_path}", index=index)
                content = merge(file.before or "", content, held)
                if content is None:
                    raise GitError(f"the change builds on uncommitted lines of {file.path}")
        elif file.before is not None and content is not None:
            raise GitError(f"{file.old_path} is not committed yet")
        if content is not None:
            blob = _git(root, "hash-object", "-w", "--stdin", f"--path={file.path}", stdin=content)
            entries.append(f"{mode} {blob.strip()}\t{above}{file.path}")
    return "".join(entry + "\0" for entry in entries)


def _git(
    folder: Path,
    *arguments: str,
    stdin: str = "",
    index: Path | None = None,
    extra: dict[str, str] | None = None,
) -> str:
    # An unpacked archive can bring its own .git/config, and core.fsmonitor names a program.
    # Hooks may be the project's own files, so only the commit that the user asked for runs them.
    no_hooks = ["-c", f"core.hooksPath={os.devnull}"] * (arguments[0] != "commit")
    command = ["git", "-c", "core.fsmonitor=false", *no_hooks, "--literal-pathspecs", *arguments]
    env = os.environ | (extra or {}) | ({"GIT_INDEX_FILE": str(index)} if index else {})
    if arguments[0] not in _MAY_CONNECT:
        # A partial clone fetches what it lacks, through a program that its settings name.
        env["GIT_ALLOW_PROTOCOL"] = ""
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, input=encode(stdin), capture_output=True
        )
    except OSError as error:
        raise GitError(f"git cannot run: {error}") from None
    if done.returncode:
        raise GitError(decode(done.stderr or done.stdout).strip())
    return decode(done.stdout)
