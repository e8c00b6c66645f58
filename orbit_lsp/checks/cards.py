"""Boils a failure down to what a person or a model needs: the error, and where it was raised."""

import os
import re
from dataclasses import dataclass

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import plain_lines

_MOST_LINES = 6
_MOST_FRAMES = 4
_WIDTH = 160
_READ = 40_000

_FRAME = re.compile(
    r'File "([^"\n]+)", line (\d{1,9})|(?<![^\s(\'"])(?:file://)?([^\s():\'"]+\.\w+)[:(](\d{1,9})\b'
)
_PLACE_FIRST = re.compile(r"\s*\S+\.\w+[:(]\d+\S*:? +(?!in \S+$)\S")
_TELLING = re.compile(
    r"\s*(?:E\s|(?:[\w.]*(?:Error|Exception)|Assertion failed|panic|error|fatal)\b(?:$|:| \[|\[)"
    r"|assertion |(?:left|right|expected|actual|received|got|want):|[-+] \S)",
    re.I,
)


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    """From 0."""


def frames_in(text: str, draft: Draft) -> list[Frame]:
    """The places in the workspace that a failure names, innermost last."""
    text = text[-_READ:]
    paths: dict[str, str | None] = {}
    found = []
    for match in _FRAME.finditer(text):
        name, line = match[1] or match[3], int(match[2] or match[4])
        if name not in paths:
            paths[name] = _in_workspace(name, draft)
        if path := paths[name]:
            found.append(Frame(path, line - 1))
    innermost_first = re.search(r"^[ \t]+at .*:\d|^goroutine \d|^[ \t]+stack: ", text, re.M)
    return list(dict.fromkeys(found[::-1] if innermost_first else found))


def _in_workspace(name: str, draft: Draft) -> str | None:
    snapshot = draft.snapshot
    if re.search("site-packages|node_modules", name):
        return None
    try:
        if draft.read(path := snapshot.resolve(name)) is not None:
            return path
    except OrbitError:
        return None
    if os.path.isabs(name):  # noqa: PTH117
        return None
    # Go names a file from its package's folder.
    ending = [path for path in snapshot.files() if path.endswith(f"/{name}")]
    return ending[0] if len(ending) == 1 else None


def card(title: str, text: str, draft: Draft) -> str:
    """`draft` holds the code that ran, from which each frame's line is quoted."""
    frames = frames_in(text, draft)
    quoted = []
    for frame in [*frames[:1], *frames[1:][1 - _MOST_FRAMES :]]:
        lines = plain_lines(draft.read(frame.path) or "")
        source = "".join(lines[frame.line : frame.line + 1]).strip()
        quoted.append(f"{frame.path}:{frame.line + 1}: {source}")
    said = [line for line in text[-_READ:].splitlines() if re.search(r"\w", line)]
    telling = (
        [line[1:] for line in said if line.startswith("E ")]
        or [line for line in said if _TELLING.match(line) or _PLACE_FIRST.match(line)]
        or [line for line in said if not _FRAME.search(line)][-_MOST_LINES:]
    )
    lines = [title, *quoted, *list(dict.fromkeys(map(str.strip, telling)))[:_MOST_LINES]]
    return "\n".join(line[:_WIDTH] for line in conceal("\n".join(filter(None, lines))).split("\n"))
