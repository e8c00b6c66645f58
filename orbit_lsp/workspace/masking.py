"""Hides the secrets that a program prints bare, where no pattern could tell them from other text.

A key is known by its place in the code, so the files that an output names are read for keys, with
those that they import.
"""

import contextlib
import re
import threading
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import decode_document

_HIDDEN = "«hidden»"
_SHORTEST, _SHORTEST_STUMP = 8, 5
_MOST_FILES = 300
_IMPORTS_DEEP = 3
_GAP = re.compile(r"((?<=[^\s.])(?:\.\.\.|\[\d+ chars\])(?!\.))")
_NAME = re.compile(r"[\w-]+")
# An import, or a line that may open a file of settings.
_REFERS = re.compile(r"\b(?:import|from|require|use|include|open|load\w*)\b.*")
_PACKAGE_FILES = ("__init__", "index", "mod")
_VALUE = re.compile(
    r"""[=:][ \t]*(?:"([^"\r\n]+)"|'([^'\r\n]+)'|(\S.*?)[ \t,]*(?:\s#.*)?\r?$)|^([^\s=]+=*)\r?$""",
    re.M,
)


class Mask:
    def __init__(self, snapshot: Snapshot, values: Iterable[str] = ()) -> None:
        """`values` are secrets that stand in no file which Orbit may read."""
        self._snapshot = snapshot
        self._stand_ins = {value: _HIDDEN for value in values if len(value) >= _SHORTEST}
        self._read: set[str] = set()
        self._lock = threading.RLock()

    def __call__(self, text: str) -> str:
        with self._lock:  # The longest goes first, as it may hold another.
            values = sorted(self._stand_ins, key=len, reverse=True)
        for value in values:
            text = text.replace(value, self._stand_ins[value])
        return conceal(_without_stumps(text, values) if values else text)

    def learn(self, code: str) -> None:
        found: dict[str, str] = {}
        conceal(code, found)
        with self._lock:
            self._stand_ins |= {key: name for name, key in found.items() if len(key) >= _SHORTEST}

    def follow(self, text: str) -> None:
        """Learn the keys of the files that `text` may name, and of those that they lead to."""
        with self._lock:
            room = _MOST_FILES
            for _ in range(1 + _IMPORTS_DEEP):
                names = dict.fromkeys(_NAME.findall(text))
                named = [path for name in names for path in self._by_name.get(name, ())]
                paths = [path for path in named if path not in self._read][:room]
                room -= len(paths)
                text = "\n".join(line for path in paths for line in self._references_of(path))

    def _references_of(self, path: str) -> list[str]:
        self._read.add(path)
        with contextlib.suppress(OrbitError):
            self.learn(code := self._snapshot.read(path) or "")
            return _REFERS.findall(code)
        return []

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._snapshot.files():
            folder, _, name = path.rpartition("/")
            stem = name.partition(".")[0]
            found[folder.rpartition("/")[2] if stem in _PACKAGE_FILES else stem].append(path)
        return found


def _without_stumps(text: str, values: list[str]) -> str:
    """A test runner shortens a long value, and shows its two ends on either side of a gap."""
    pieces = _GAP.split(text)
    for gap in range(1, len(pieces), 2):
        for value in values:
            before, after = pieces[gap - 1], pieces[gap + 1]
            start = before.rfind(value[:_SHORTEST_STUMP], -len(value))
            if start >= 0 and value.startswith(before[start:]):
                pieces[gap - 1] = before[:start] + _HIDDEN
            end = after.find(value[-_SHORTEST_STUMP:], 0, len(value)) + _SHORTEST_STUMP
            if end >= _SHORTEST_STUMP and value.endswith(after[:end]):
                pieces[gap + 1] = _HIDDEN + after[end:]
    return "".join(pieces)


def holds_secret(change: Change, diff: str) -> bool:
    """A diff may show only the middle of a key, so keys are looked for in the whole files."""
    found: dict[str, str] = {}
    for text in (text for file in change for text in (file.before, file.after) if text):
        conceal(text, found)
    return any(len(key) >= _SHORTEST and key.isascii() and key in diff for key in found.values())


def values_in(file: Path) -> list[str]:
    """What a file of secrets assigns, and each line of it that stands for itself."""
    with contextlib.suppress(OSError):
        if file.is_file():  # A password manager may offer it as a pipe.
            with file.open("rb") as stream:
                text = decode_document(stream.read(1 << 16))
            return ["".join(groups) for groups in _VALUE.findall(text)]
    return []
