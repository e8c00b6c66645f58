"""Whether git may commit or push in a workspace, where its settings could start programs."""

from collections.abc import Callable
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.settings import Settings
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.workspace.git_programs import commit_hooks, program_settings


def require_trust_to_commit(root: Path, read_settings: Callable[[], Settings]) -> None:
    """To skip a filter instead might commit in clear what it would encrypt."""
    if programs := [*(f"its {name} hook" for name in commit_hooks(root)), *program_settings(root)]:
        danger = f"git would start a program of this repository's choosing ({programs[0]})"
        _require_trust(root, read_settings(), danger, "--commit")


def require_trust_to_push(root: Path, settings: Settings) -> None:
    """Even a plain remote may be a folder with hooks, and a proxy could read the user's token."""
    _require_trust(root, settings, "its git settings decide where a push goes, and how", "--pr")


def _require_trust(root: Path, settings: Settings, danger: str, option: str) -> None:
    if settings.restricted:
        raise UsageError(f"This workspace is in restricted mode, and {danger}. Leave out {option}.")
    if not is_trusted(root):
        raise UsageError(
            f"This workspace is not trusted, and {danger}. "
            f"Run `orbit trust` in it if you know its authors, or leave out {option}."
        )
