"""Which workspaces the user trusts. The marks lie outside them."""

import os
from pathlib import Path

from orbit_lsp.core import folders


def is_trusted(root: Path) -> bool:
    return _mark(root, True).exists()


def is_distrusted(root: Path) -> bool:
    """The user has said no, and is not asked again."""
    return _mark(root, False).exists()


def set_trusted(root: Path, trusted: bool) -> None:
    mark = _mark(root, trusted)
    mark.parent.mkdir(exist_ok=True)
    mark.write_bytes(os.fsencode(root.resolve()))
    _mark(root, not trusted).unlink(missing_ok=True)


def _mark(root: Path, trusted: bool) -> Path:
    folder = folders.data() / ("trusted" if trusted else "distrusted")
    return folder / folders.short_hash(root.resolve())
