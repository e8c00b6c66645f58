"""Between text and LSP's positions, whose columns count units of the negotiated encoding."""

import re

from lsprotocol import types
from rapidfuzz.distance import Postfix, Prefix

from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.text import ending, split_lines

# An edit starts and ends between these: a preview shows whole words, and CRLF is never split.
_PIECE = re.compile(r"\w+|\r\n|.", re.S)


def units(text: str, encoding: str) -> int:
    if encoding == types.PositionEncodingKind.Utf32:
        return len(text)
    if encoding == types.PositionEncodingKind.Utf8:
        return len(text.encode("utf-8", "replace"))
    return len(text.encode("utf-16-le", "replace")) // 2


def index_of(line: str, column: int, encoding: str) -> int:
    """The character at a column. A column past the end means the end."""
    for index, character in enumerate(line):
        if column <= 0:
            return index
        column -= units(character, encoding)
    return len(line)


def text_edits(before: str, after: str, encoding: str) -> list[types.TextEdit]:
    """The smallest edit for each run of changed lines."""
    # Neovim has no place after the final newline, and makes a blank line of an edit there.
    if (
        len(finals := {ending("".join(split_lines(text[-2:])[-1:])) for text in (before, after)})
        == 1
    ):
        before, after = (text.removesuffix(*finals) for text in (before, after))
    old, new = split_lines(before), split_lines(after)
    edits = []
    for hunk in hunks(old, new):
        gone = _PIECE.findall("".join(old[hunk.start : hunk.end]))
        come = _PIECE.findall("".join(new[hunk.new_start : hunk.new_end]))
        lead = Prefix.similarity(gone, come)
        trail = Postfix.similarity(gone[lead:], come[lead:])
        start = _after("".join(gone[:lead]), hunk.start, encoding)
        end = _after("".join(gone[: len(gone) - trail]), hunk.start, encoding)
        text = "".join(come[lead : len(come) - trail])
        edits.append(types.TextEdit(types.Range(start, end), text))
    return edits


def _after(text: str, first_line: int, encoding: str) -> types.Position:
    lines = split_lines(text)
    rest = lines.pop() if lines and not ending(lines[-1]) else ""
    return types.Position(first_line + len(lines), units(rest, encoding))
