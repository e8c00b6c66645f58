"""Tells the user's notification services how a run goes."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from orbit_lsp.core.tables.notify import NotifySettings
from orbit_lsp.runs.run import Run


@contextlib.asynccontextmanager
async def notifying(run: Run, settings: NotifySettings, root: Path) -> AsyncIterator[None]:
    """The run is over, and its result stored, when the block ends."""
    yield
