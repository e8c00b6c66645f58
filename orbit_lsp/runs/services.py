"""Names the indexer's process without importing what it runs."""

from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.service import Service, python_command


def indexer_service(root: Path) -> Service:
    command = python_command("orbit_lsp.runs.indexer", str(root))
    return Service(f"index-{folders.short_hash(root)}", "indexer", command)
