"""Which workspaces the user trusts. The marks lie outside them."""

import contextlib
import json
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.saving import save_whole

_FORMAT = 1


def is_trusted(root: Path) -> bool:
    """A mark that is damaged or newer grants nothing."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        return bool(json.loads(_mark(root, True).read_bytes())["format"] <= _FORMAT)
    return False


def is_distrusted(root: Path) -> bool:
    """The user has said no, and is not asked again."""
    return _mark(root, False).exists()


def set_trusted(root: Path, trusted: bool) -> None:
    mark = _mark(root, trusted)
    mark.parent.mkdir(exist_ok=True)
    save_whole(mark, json.dumps({"format": _FORMAT, "workspace": str(root.resolve())}))
    _mark(root, not trusted).unlink(missing_ok=True)


def _mark(root: Path, trusted: bool) -> Path:
    folder = folders.data() / ("trusted" if trusted else "distrusted")
    return folder / folders.short_hash(root.resolve())
