"""Tells later hunts to leave a finding out."""

import contextlib
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.store.hunts import HuntStore


def dismiss(root: Path, finding_id: str) -> None:
    with contextlib.closing(HuntStore(root)) as store:
        if not (finding_id.isalnum() and store.dismiss(finding_id)):
            raise UsageError(f"This workspace has no finding {finding_id!r}. See `orbit hunt`.")


def dismissed(root: Path) -> set[str]:
    with contextlib.closing(HuntStore(root)) as store:
        return store.dismissed()
