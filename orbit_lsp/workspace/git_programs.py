"""The programs that a repository can have git start when Orbit commits or pushes.

A clone brings none, but an archive with a `.git` folder can.
"""

import os
import re
from pathlib import Path

from orbit_lsp.workspace import git

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_NAMES_A_PROGRAM = re.compile(
    r"""(filter|hook|lfs\.extension|lfs\.customtransfer)\..*
    | core\.(sshcommand|gitproxy|askpass|alternaterefscommand|fsmonitor)
    | gpg\..*(program|command) | credential\..*helper
    | remote\..*\.(uploadpack|receivepack|vcs) | protocol\..*allow | url\..*insteadof""",
    re.VERBOSE,
)
_NAMES_A_REMOTE = re.compile(r"remote\..*url")


def commit_hooks(root: Path) -> list[str]:
    folder = git.ask(root, "rev-parse", "--git-path", "hooks")
    return [name for name in _COMMIT_HOOKS if folder and os.access(root / folder / name, os.X_OK)]


def program_settings(root: Path) -> list[str]:
    """Keys of the repository's own settings. A remote that lies inside it has hooks of its own."""
    top = root / git.ask(root, "rev-parse", "--show-cdup")
    fields = git.output(root, "config", "-z", "--show-scope", "--list").split("\0")[:-1]
    found = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = entry.partition("\n")
        if scope in ("local", "worktree") and (
            _NAMES_A_PROGRAM.fullmatch(key)
            or (_NAMES_A_REMOTE.fullmatch(key) and _lies_in(top, value))
        ):
            found.append(key)
    return found


def _lies_in(folder: Path, url: str) -> bool:
    path = url.removeprefix("file://")
    is_local = ":" not in path.partition("/")[0]
    return is_local and (folder / path).resolve().is_relative_to(folder.resolve())
