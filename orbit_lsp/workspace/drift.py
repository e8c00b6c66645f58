"""Tells whether the files that a change leaves alone are still as its check saw them."""

import contextlib
import hashlib
import heapq
import os
import time
from collections.abc import Iterable

from orbit_lsp.core.change import Change, Deltas, OtherFiles
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.text import join_lines, plain_lines
from orbit_lsp.workspace.writing import SPARE

# The files in hand go by their text, so that saving or stashing them anew changes nothing.
_KNOWN_BY_TEXT = 50
# What using Orbit, an editor or the tests leaves lying about, and no check reads.
_LITTER = (".log", ".out", ".err", ".diff", ".patch", ".pyc", ".swp", "~")

Stamps = dict[str, tuple[int, int]]
"""The time and the size of each file."""


class Sighting:
    """All files as they are now."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._at = time.time_ns()
        now = Snapshot(snapshot.root, snapshot.buffers)
        self._stamps = _stamps(now)
        latest = heapq.nlargest(_KNOWN_BY_TEXT, self._stamps, key=self._stamps.__getitem__)
        paths = [*latest, *filter(_counts, now.buffers)]
        self._texts = {path: text for path in paths if (text := _text_digest(now, path))}

    def apart_from(self, change: Change | Deltas) -> OtherFiles:
        own = _paths(change)
        texts = {path: text for path, text in self._texts.items() if path not in own}
        return OtherFiles(self._at, texts, _digest_without(self._stamps, own | texts.keys()))


def changed_in_hand(others: OtherFiles, change: Change | Deltas, snapshot: Snapshot) -> str | None:
    """A file that has changed, among those open or lately edited. It lists no folder."""
    for path, digest in others.texts.items():
        if _text_digest(snapshot, path) != digest:
            return path
    for path in filter(_counts, snapshot.buffers.keys() - others.texts.keys() - _paths(change)):
        with contextlib.suppress(OrbitError):
            saved, text = read_source(snapshot.root / path), snapshot.read(path)
            if _digest_of(saved) != _digest_of(text) or _is_newer(snapshot, path, others):
                return path
    return None


def changed_anywhere(others: OtherFiles, change: Change | Deltas, snapshot: Snapshot) -> str | None:
    if path := changed_in_hand(others, change, snapshot):
        return path
    stamps, known = _stamps(snapshot), _paths(change) | others.texts.keys()
    if _digest_without(stamps, known) == others.rest:
        return None
    newer = (path for path in stamps if path not in known and stamps[path][0] > others.at)
    return next(newer, "another file")


def _stamps(snapshot: Snapshot) -> Stamps:
    files, stamps = snapshot.files(), {}
    reports = tuple(p.rpartition("/")[0] + "/" for p in files if p.endswith(f"/{SPARE}reports"))
    for path in files:
        if _counts(path) and not path.startswith(reports):
            with contextlib.suppress(OSError):
                about = os.lstat(f"{snapshot.root}/{path}")
                stamps[path] = about.st_mtime_ns, about.st_size
    return stamps


def _counts(path: str) -> bool:
    return not path.endswith(_LITTER) and f"/{SPARE}" not in f"/{path}"


def _is_newer(snapshot: Snapshot, path: str, others: OtherFiles) -> bool:
    return (snapshot.root / path).stat().st_mtime_ns > others.at


def _paths(change: Change | Deltas) -> set[str]:
    return {path for file in change for path in (file.path, file.old_path)}


def _text_digest(snapshot: Snapshot, path: str) -> str | None:
    with contextlib.suppress(OrbitError):
        return _digest_of(snapshot.read(path))
    return None


def _digest_of(text: str | None) -> str | None:
    """An editor's buffer may differ from its file in line ends and the byte order mark."""
    return None if text is None else _digest([join_lines(plain_lines(text))])


def _digest_without(stamps: Stamps, paths: set[str]) -> str:
    return _digest(f"{path}\0{stamp}" for path, stamp in stamps.items() if path not in paths)


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:16]
