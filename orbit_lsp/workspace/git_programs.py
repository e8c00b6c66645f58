"""The programs that a repository can have git start when Orbit commits.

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


def commit_hooks(root: Path) -> list[str]:
    folder = git.ask(root, "rev-parse", "--git-path", "hooks")
    return [name for name in _COMMIT_HOOKS if folder and os.access(root / folder / name, os.X_OK)]


def program_settings(root: Path) -> list[str]:
    """Keys of the repository's own settings. Transports count, as a partial clone may fetch."""
    listed = git.output(root, "config", "-z", "--show-scope", "--name-only", "--list")
    fields = listed.split("\0")[:-1]
    return [
        key
        for scope, key in zip(fields[::2], fields[1::2], strict=True)
        if scope in ("local", "worktree") and _NAMES_A_PROGRAM.fullmatch(key)
    ]
