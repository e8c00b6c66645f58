"""The little that Orbit asks of git: which files there are and which have changed."""

import contextlib
import os
import subprocess
from pathlib import Path

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.text import decode, encode

# The user asks for these by name, with --commit or --pr.
_MAY_CONNECT = ("hook", "commit", "ls-remote", "fetch", "push")


class GitError(OrbitError):
    pass


def listed_files(folder: Path) -> list[str]:
    """Tracked files and unignored new ones. Empty where git has nothing to say."""
    try:
        listed = output(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except GitError:
        return []
    paths = dict.fromkeys(listed.split("\0")[:-1])
    # Git does not check the paths in an index that came with an archive.
    return [path for path in paths if "/../" not in f"/{path}/" and not path.startswith("/")]


def excludes_file(folder: Path) -> str:
    """The ignore file that git's settings name, if they name one."""
    return ask(folder, "config", "--path", "--get", "core.excludesFile")


def uncommitted(folder: Path) -> list[str]:
    """The files that differ from the last commit, new ones included."""
    # To compare a file, git would run the filter that the repository's own settings name.
    keys = output(folder, "config", "-z", "--name-only", "--list").split("\0")
    off = [key for key in keys if key.startswith("filter.")]
    env = {"GIT_CONFIG_COUNT": str(len(off)), "GIT_OPTIONAL_LOCKS": "0"}
    for number, key in enumerate(off):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"
    rows = output(folder, "status", *options, ".", extra=env).split("\0")[:-1]
    above = prefix(folder)
    return [row[3:].removeprefix(above) for row in rows]


def committed_text(folder: Path, path: str, commit: str = "HEAD") -> str | None:
    try:
        return output(folder, "cat-file", "blob", f"{commit}:./{path}")
    except GitError:
        return None


def prefix(folder: Path) -> str:
    """The way from the repository's top to `folder`, with a final slash, if there is one."""
    return ask(folder, "rev-parse", "--show-prefix")


def ask(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing if it fails."""
    with contextlib.suppress(GitError):
        return run(folder, *arguments)
    return ""


def run(folder: Path, *arguments: str) -> str:
    return output(folder, *arguments).removesuffix("\n")


def output(
    folder: Path,
    *arguments: str,
    stdin: str = "",
    index: Path | None = None,
    extra: dict[str, str] | None = None,
) -> str:
    # An unpacked archive can bring its own .git/config, and core.fsmonitor names a program.
    # Hooks may be the project's own files, so they run only when called by name. They would
    # inherit these options, and their own patterns would then match nothing.
    plain = ["-c", f"core.hooksPath={os.devnull}", "--literal-pathspecs"]
    plain *= arguments[0] not in ("hook", "rev-parse")
    # Given another index, git would take what only the real one holds for garbage.
    no_sweep = ["-c", "gc.auto=0", "-c", "maintenance.auto=false"] * bool(index)
    options = ["-c", "core.fsmonitor=false", *plain, *no_sweep]
    command = ["git", *options, *arguments]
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
