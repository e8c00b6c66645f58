"""Stored data names its format, so that an older Orbit does not misread a newer one's."""

from pathlib import Path

from orbit_lsp.core.errors import UsageError


def require_format(file: Path, found: int, newest: int) -> None:
    if found > newest:
        raise UsageError(
            f"{file} was written by a newer Orbit: its format is {found}, and this one reads up "
            f"to {newest}. It is left as it is. Upgrade Orbit and restart it."
        )
