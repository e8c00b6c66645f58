"""Which of an editor's buffers belong in the index."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.index.kinds import is_searched
from orbit_lsp.workspace.listing import IgnoreRules
from orbit_lsp.workspace.snapshot import Snapshot

# Half of a UTF-16 pair. The range left out stands for bytes that are not UTF-8.
_HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def admitted(root: Path, buffers: Mapping[str, str], listed: Container[str]) -> dict[str, str]:
    """Those of listed files, and of files that would be listed once they are saved."""
    snapshot, rules = Snapshot(root), IgnoreRules(root, (".gitignore",))

    def is_new(path: str) -> bool:
        if not is_searched(path) or os.path.lexists(root / path):
            return False
        try:
            return snapshot.resolve(path) == path and not rules.ignore(path)
        except (UsageError, OSError):
            return False

    return {
        path: text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)
        for path, text in buffers.items()
        if path in listed or is_new(path)
    }
