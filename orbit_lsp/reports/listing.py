"""The lines of a change, chosen and cut so that what differs is in view."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from orbit_lsp.reports.facts import Edit
from orbit_lsp.reports.prose import counted, differing
from orbit_lsp.workspace.text import indentation

_MOST_CONTEXT = 7
_LEAST_IN_VIEW = 16


@dataclass(frozen=True)
class Row:
    mark: str
    """ "+", "-" or " " for a line, "file" for a heading, and "gap" for what is left out."""
    text: str
    number: int = 0
    stress: tuple[int, int] = (0, 0)


def listing(edits: list[Edit], most: int, columns: int) -> list[Row]:
    """With as much context as there is room for."""
    for context in range(_MOST_CONTEXT, -1, -1):
        if len(rows := list(_rows(edits[:most], context, most))) <= most:
            break
    shown = rows if len(rows) < most else rows[: most - 1]
    hidden = sum(len(e.gone) + len(e.come) for e in edits) - sum(r.mark in "+-" for r in shown)
    if hidden:
        shown.append(Row("gap", f"and {counted(hidden, 'more changed line')}"))
    lines = [row.text for row in shown if row.number and row.text.strip()]
    margin = min((len(indentation(line)) for line in lines), default=0)
    return [_in_view(row, margin, columns) if row.number else row for row in shown]


def _rows(edits: list[Edit], context: int, most: int) -> Iterator[Row]:
    for path, group in groupby(edits, lambda edit: edit.path):
        yield Row("file", path)
        done, ours = 0, list(group)
        for edit, following in zip_longest(ours, ours[1:]):
            hunk = edit.hunk
            start = max(hunk.start - context, done)
            if done and start > done and context:
                yield Row("gap", "…")
            yield from _lines(" ", edit.old[start : hunk.start], start)
            # A long run of removed lines must leave room for what takes their place.
            gone = _lines("-", edit.gone[: most // 2 - 1 if edit.come else most], hunk.start)
            come = _lines("+", edit.come[:most], hunk.new_start)
            for number in range(len(gone) if len(edit.gone) == len(edit.come) else 0):
                first, old_end, new_end = differing(gone[number].text, come[number].text)
                gone[number] = replace(gone[number], stress=(first, old_end))
                come[number] = replace(come[number], stress=(first, new_end))
            yield from gone + come
            done = min(hunk.end + context, following.hunk.start if following else len(edit.old))
            yield from _lines(" ", edit.old[hunk.end : done], hunk.new_end)


def _lines(mark: str, lines: list[str], start: int) -> list[Row]:
    return [Row(mark, line.expandtabs(4), n) for n, line in enumerate(lines, start + 1)]


def _in_view(row: Row, margin: int, columns: int) -> Row:
    """A wide line is scrolled to where it differs."""
    start, end = row.stress
    text, shift = row.text[margin:], margin
    if start - margin > columns - _LEAST_IN_VIEW and len(text) > columns:
        shift = start - columns // 2
        text = f"…{row.text[shift + 1 :]}"
    return replace(row, text=text, stress=(max(start - shift, 0), max(end - shift, 0)))
