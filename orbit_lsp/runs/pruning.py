"""Deletes old runs with all that belongs to them, and what has long lain unused in the cache."""

import contextlib
import glob
import shutil
import time
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.store.runs import RunStore

DAY = 24 * 3600
KEPT_DAYS = 30
APPLIED_KEPT_DAYS = 180
"""For so long, a change can be undone."""
MOST_RUNS = 1000
"""In one workspace, beside the applied ones and those of the last day."""

_CACHED = (
    *("*.log", "mcp-*.json", "baselines/*", "shown/*", "prompts/*", "pacing/*", "index-*.sqlite"),
    "trial.gguf",  # Left by a host that was stopped while it was tuning.
)


def prune_daily(store: RunStore) -> None:
    if _age(mark := folders.cache() / "pruned") > DAY:
        mark.touch(mode=0o600)
        prune(store)


def prune(store: RunStore) -> None:
    """In every workspace, since one that was deleted is never opened again."""
    now = time.time()
    store.delete_old(
        now - KEPT_DAYS * DAY, now - APPLIED_KEPT_DAYS * DAY, MOST_RUNS, spared_since=now - DAY
    )
    for folder in folders.data().glob("reports/*"):
        if not store.exists(folder.name):
            drop_files_of(folder.name)
    # A question that is being answered has its pictures already, and names them only at its end.
    if old := [image for image in folders.data().glob("images/*/*") if _age(image) > DAY]:
        shown = store.images()
        for image in old:
            if image.name not in shown:
                image.unlink(missing_ok=True)
    for pattern in _CACHED:
        for file in folders.cache().glob(pattern):
            parts = list(file.parent.glob(f"{glob.escape(file.name)}*"))  # SQLite keeps three.
            if all(_age(part) > KEPT_DAYS * DAY for part in parts):
                for part in parts:
                    part.unlink(missing_ok=True)


def drop_files_of(run_id: str) -> None:
    shutil.rmtree(folders.data() / "reports" / run_id, ignore_errors=True)
    for page in folders.shown().glob(f"{glob.escape(run_id)}.*"):
        page.unlink(missing_ok=True)


def _age(file: Path) -> float:
    with contextlib.suppress(FileNotFoundError):
        return time.time() - file.stat().st_mtime
    return float("inf")
