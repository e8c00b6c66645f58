"""Picks the Python test files that are most likely to notice a change."""

import contextlib
from pathlib import PurePosixPath

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import plain_lines, words

_MOST = 8


def related_tests(snapshot: Snapshot, change: Change) -> list[str]:
    """Those that speak most of what changed, unless that would be all of them."""
    names = {PurePosixPath(file.old_path).stem for file in change}
    for file in change:
        old = outline(file.old_path, file.before or "")
        for hunk in hunks(old.lines, plain_lines(file.after or "")):
            names.update(item.name for item in old.enclosing(hunk.start))
    tests = [path for path in snapshot.files() if is_test_file(path) and path.endswith(".py")]
    scores = dict.fromkeys(tests, 0)
    for path in tests:
        stem = PurePosixPath(path).stem
        is_namesake = names & {stem, stem.removeprefix("test_"), stem.removesuffix("_test")}
        with contextlib.suppress(OrbitError):
            scores[path] = len(names & words(snapshot.read(path) or "")) + 2 * bool(is_namesake)
    best = sorted(filter(scores.get, tests), key=lambda path: -scores[path])[:_MOST]
    return best if len(best) < len(tests) else []
