"""Finds the region that a target such as `cart.py:42` or `cart.py::Cart.total` names."""

import re

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.validation import suggest
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import Definition, Outline, outline

# Text with no grammar is taken whole up to this many lines, and by paragraph beyond.
_WINDOW = 40

_TARGET = re.compile(r"(.*?)(?:::(?P<symbol>.+)|:(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?)?", re.S)


def find_region(snapshot: Snapshot, target: str) -> Region:
    match = _TARGET.fullmatch(target)
    assert match, "the pattern takes any text"
    path = snapshot.resolve(match[1])
    text = snapshot.read(path)
    if text is None:
        raise UsageError(
            f"There is no file {path} in {snapshot.root}.{suggest(path, snapshot.files())} "
            "A target is FILE, FILE:LINE, FILE:FIRST-LAST or FILE::Class.method."
        )
    file = outline(path, text)
    if match["symbol"]:
        return _named(path, file, match["symbol"])
    if not match["first"]:
        return Region(path, 0, len(file.lines))
    first, last = int(match["first"]), int(match["last"] or match["first"])
    # The cursor can rest on the empty line after the final newline.
    if not 1 <= first <= last <= len(file.lines) + 1:
        raise UsageError(f"{target} is out of range: {path} has lines 1 to {len(file.lines)}.")
    if match["last"]:
        return Region(path, first - 1, min(last, len(file.lines)))
    return around(path, file, first - 1)


def path_in(target: str) -> str:
    match = _TARGET.fullmatch(target)
    assert match, "the pattern takes any text"
    return match[1]


def around(path: str, file: Outline, line: int) -> Region:
    """What a cursor on `line` means: its function, else its statement, or a place for new code."""
    enclosing = file.enclosing(line)
    blank = line >= len(file.lines) or not file.lines[line].strip()
    if enclosing and (not blank or any(item.is_function for item in enclosing)):
        inner = next(item for item in reversed(enclosing) if item.is_function or not blank)
        return Region(path, inner.start, inner.end, inner.symbol)
    if blank:
        return Region(path, line, line)
    for span in file.statements:
        if span.start <= line < span.end and span.end - span.start <= 5 * _WINDOW:
            return Region(path, span.start, span.end)
    if len(file.lines) <= _WINDOW:
        return Region(path, 0, len(file.lines))
    start, end = line, line + 1
    while start > max(0, line - _WINDOW // 2) and file.lines[start - 1].strip():
        start -= 1
    while end < min(len(file.lines), line + _WINDOW // 2) and file.lines[end].strip():
        end += 1
    return Region(path, start, end)


def surrounding(file: Outline, region: Region) -> list[Definition]:
    """The definitions that hold a region and more, outermost first."""
    return [
        item
        for item in file.enclosing(region.start)
        if item.end >= region.end and (item.start, item.end) != (region.start, region.end)
        if item.start < region.start or not region.is_empty
    ]


def _named(path: str, file: Outline, symbol: str) -> Region:
    wanted = symbol.replace("::", ".")
    found = [item for item in file.definitions if item.symbol == wanted] or [
        item for item in file.definitions if item.symbol.endswith(f".{wanted}")
    ]
    if not found:
        known = [item.symbol for item in file.definitions]
        raise UsageError(
            f"{path} defines no '{symbol}'.{suggest(wanted, known)} You can also give FILE:LINE."
        )
    if len(found) > 1:
        places = ", ".join(f"{path}:{item.start + 1} ({item.symbol})" for item in found[:8])
        raise UsageError(f"{path} defines '{symbol}' more than once. Choose one: {places}.")
    return Region(path, found[0].start, found[0].end, found[0].symbol)
