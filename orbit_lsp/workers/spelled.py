"""Edits that an instruction spells out in full, and that so take no model."""

import contextlib
import re
from collections.abc import Iterator

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers import guards
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Outline, outline
from orbit_lsp.workspace.text import encode, indentation, whole_word

_LITERAL = r"""`?(\d+(?:\.\d+)?|"[^"\\`]*"|'[^'\\`]*')`?"""
_SWAP = re.compile(rf"(?:change|replace) (?:the \w+ )?{_LITERAL} (?:to|with) {_LITERAL}", re.I)
_SWAP_BACKWARDS = re.compile(rf"use {_LITERAL} (?:instead of|rather than) {_LITERAL}", re.I)
# Not "the field count", nor "self.count": a local of that name would be the wrong thing.
_RENAMING = re.compile(
    r"(?:rename|call|name) (?:the |this )?"
    r"(?P<kind>(?:local|loop|variable|var|constant|parameter|param|argument) )*"
    r"""[`'"]?\w+[`'"]? (?:(?:to|as|into) )?[`'"]?\w+[`'"]?"""
    r"(?: instead|,? everywhere|,? throughout(?: (?:the|this) function)?)?",
    re.I,
)
_REMOVAL = re.compile(
    r"(?:remove|delete|drop) the (?:call (?:to|of)|(?:line|statement) that calls) "
    r"`?([\w.]*\w)(?:\(\))?`?",
    re.I,
)


def spelled_out(draft: Draft, region: Region, instruction: str) -> str | None:
    """The file's new text. None if there is anything to judge, such as which place is meant."""
    intent, said = Intent(instruction), instruction.strip().removesuffix(".")
    text = draft.read(region.path) or ""
    file, lines = outline(region.path, text), None
    if not file.root:
        return None
    if intent.plain_rename and (found := _RENAMING.fullmatch(said)):
        from orbit_lsp.workers.exact.local_names import rename_local

        namesakes = file.by_name.get(intent.plain_rename[0], [])
        if not found["kind"] and any(region.start <= d.start < region.end for d in namesakes):
            return None
        return rename_local(draft, region, *intent.plain_rename)
    if found := _SWAP.fullmatch(said):
        lines = _swapped(file, region, found[1], found[2])
    elif found := _SWAP_BACKWARDS.fullmatch(said):
        lines = _swapped(file, region, found[2], found[1])
    elif found := _REMOVAL.fullmatch(said):
        lines = _without_call(file, region, found[1])
    if lines and lines != file.lines:
        with contextlib.suppress(BadReply):
            guards.inspect(region.path, file, file.changed_to(lines), intent)
            return restyle(text, lines)
    return None


def _swapped(file: Outline, region: Region, old: str, new: str) -> list[str] | None:
    """For a number or a string that the region has once, comments included."""
    if old[0].isdigit() != new[0].isdigit():
        return None
    if not old[0].isdigit():
        old, new = old[1:-1], new[1:-1]
    places = list(_places(file, region, old))
    if len(places) != 1 or re.search(r"""['"{}$]""", new) or not new.isascii():
        return None
    number, start = places[0]
    line, column = file.lines[number], len(encode(file.lines[number][:start]))
    span = (number, column), (number, column + len(encode(old)))
    node = file.root and file.root.named_descendant_for_point_range(*span)
    is_literal = node and re.search("string|int|number|float", node.type)
    if not (node and is_literal and node.start_point.row == node.end_point.row):
        return None
    # `node.text` is empty once the parser's deadline has passed.
    if encode(line)[node.start_point.column : node.end_point.column].strip(b"'\"") != encode(old):
        return None
    changed = line[:start] + new + line[start + len(old) :]
    return [*file.lines[:number], changed, *file.lines[number + 1 :]]


def _without_call(file: Outline, region: Region, name: str) -> list[str] | None:
    """For a call that is a whole statement, and the region's only mention of that name."""
    places = list(_places(file, region, name))
    if len(places) != 1:
        return None
    number, start = places[0]
    margin = indentation(file.lines[number])
    span = file.statement_at(number, start)
    statement = file.text_of(span).strip()
    call = re.fullmatch(rf"(?:await )?[\w.]*\b{re.escape(name)}\((.*)\);?", statement, re.S)
    if not call or span.start != number or span.end > region.end or not _is_balanced(call[1]):
        return None
    # Without its only statement, a block is broken, or takes the next one for its body.
    sides = reversed(file.lines[:number]), file.lines[span.end :]
    if margin not in [indentation(next(filter(str.strip, side), "")) for side in sides]:
        return None
    return [*file.lines[:number], *file.lines[span.end :]]


def _is_balanced(arguments: str) -> bool:
    """False for the inside of `a(1).then(2)`."""
    depth = 0
    return all((depth := depth + {"(": 1, ")": -1}.get(c, 0)) >= 0 for c in arguments)


def _places(file: Outline, region: Region, text: str) -> Iterator[tuple[int, int]]:
    pattern = whole_word(text)
    for number in range(region.start, region.end) if text else ():
        yield from ((number, found.start()) for found in pattern.finditer(file.lines[number]))
