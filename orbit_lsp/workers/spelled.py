"""Edits that an instruction spells out in full, and that so take no model."""

import builtins
import contextlib
import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel
from tree_sitter import Node

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers import guards, wordings
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.lists import ListEnd, closing_bracket, list_end
from orbit_lsp.workers.locating import LONGEST_INSTRUCTION, Locator
from orbit_lsp.workers.placing import insert
from orbit_lsp.workers.spots import ENDS_WITH_ITS_VALUE, spot_for
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Outline, Span, outline
from orbit_lsp.workspace.text import encode, indentation, whole_word

_CONSTANT = re.compile(r"[Tt]rue|[Ff]alse|None|null|nil|undefined|-?[\d.]+|'[^']*'|\"[^\"]*\"")
_MOST_CALLS = 100
_PLAIN_STRING = re.compile(r"""(?<![\w"'])(["'])([^"'\\%{}$]*)\1(?!["'])""")


def spelled_out(draft: Draft, region: Region, instruction: str) -> str | None:
    """The file's new text. None if there is anything to judge, such as which place is meant."""
    said = wordings.without_courtesy(instruction)
    intent = Intent(said)
    text = draft.read(region.path) or ""
    file, lines = outline(region.path, text), None
    if not file.root or len(said) > LONGEST_INSTRUCTION:
        return None
    locator = Locator(file, region, intent, is_literal=True)
    if intent.plain_rename and (found := wordings.RENAMING.fullmatch(said)):
        from orbit_lsp.workers.exact.local_names import rename_local

        namesakes = file.by_name.get(intent.plain_rename[0], [])
        if not found["kind"] and any(region.start <= d.start < region.end for d in namesakes):
            return None
        return rename_local(draft, region, *intent.plain_rename)
    if literals := wordings.swap(said):
        is_exchange = said.lower().startswith("swap") and any(_places(file, region, literals[1]))
        lines = None if is_exchange else _swapped(file, region, *literals)
    elif name := wordings.removed_call(said):
        lines = _without_call(file, region, name)
    elif message := wordings.error_message(said):
        lines = _reworded(file, region, locator, message)
    elif passed := wordings.new_argument(said):
        lines = _passing(file, region, locator, *passed)
    elif wordings.is_on_a_typo(said):
        lines = _respelt(file, region, locator)
    with contextlib.suppress(BadReply):
        if lines and lines != file.lines:
            guards.inspect(region.path, file, file.changed_to(lines), intent)
            return restyle(text, lines)
        if (code := wordings.new_call(said)) and (spot := spot_for(locator)):
            statement = _as_statement(file, locator, code)
            return statement and insert(text, region.path, spot, [statement], intent)
    return None


def _as_statement(file: Outline, locator: Locator, call: str) -> str | None:
    """With a semicolon, if those around it have one."""
    heading = locator.function.signature if locator.function else ""
    if call.startswith("await ") and not whole_word("async").search(heading):
        return None
    return call.removesuffix(";") + ";" * any(file.lines[n].endswith(";") for n in locator.code)


def _swapped(file: Outline, region: Region, old: str, new: str) -> list[str] | None:
    """For a number or a string that the region has once, comments included."""
    is_number = old[0].isdigit()
    if is_number != new[0].isdigit():
        return None
    if not is_number:
        old, new = old[1:-1], new[1:-1]
    places = list(_places(file, region, old))
    if len(places) != 1 or re.search(r"""['"{}$]""", new) or not new.isascii():
        return None
    number, start = places[0]
    line, node = file.lines[number], _node_of(file, number, start, old)
    is_literal = node and re.search("string|int|number|float" if is_number else "string", node.type)
    if not (node and is_literal and node.start_point.row == node.end_point.row):
        return None
    # `node.text` is empty once the parser's deadline has passed.
    if encode(line)[node.start_point.column : node.end_point.column].strip(b"'\"") != encode(old):
        return None
    return _with(file, number, start, old, new)


def _reworded(file: Outline, region: Region, locator: Locator, message: str) -> list[str] | None:
    """For the region's only error, if all that it is given is one plain string."""
    errors = locator.errors()
    others = (file.lines[n] for n in locator.code if n not in errors)
    if "%" in message or any(re.search(r"(?i)err(or)?f?\(\W?['\"`]", line) for line in others):
        return None
    text = " ".join(file.lines[n].strip() for n in sorted(errors))
    found = _PLAIN_STRING.search(text)
    rest = text.replace(found[0], "§") if found else ""
    if not (found and re.fullmatch(r"[^§'\"`(]*\( ?§,? ?\)[^§'\"`(]*", rest)):
        return None
    return _swapped(file, region, found[0], f'"{message}"')


def _respelt(file: Outline, region: Region, locator: Locator) -> list[str] | None:
    """For a name that is only read, once, and is one slip away from one variable here."""
    slips = [pair for pair in locator.misspelt() if wordings.is_a_slip(*pair)]
    if len(slips) != 1 or locator.is_bound(slips[0][0]):
        return None
    name, meant = slips[0]
    place = next(_places(file, region, name), None)
    if not place or _may_come_from_elsewhere(file, name, meant):
        return None
    number, start = place
    node = _node_of(file, number, start, name)
    if not (node and node.type == "identifier" and node.parent) or "param" in node.parent.type:
        return None
    is_read = not re.match(r"\w+\s*(\(|:|=(?!=))", file.lines[number][start:])
    return _with(file, number, start, name, meant) if is_read else None


def _may_come_from_elsewhere(file: Outline, name: str, meant: str) -> bool:
    """Only Python shows where each name is from. One other letter often makes another word."""
    if file.language is PYTHON:
        return hasattr(builtins, name) or any("import *" in line for line in file.lines)
    return Indel.distance(name, meant) > 1 and sorted(name) != sorted(meant)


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
    if not call or span.start != number or span.end > region.end:
        return None
    if closing_bracket(call[1]) is not None:  # As in `a(1).then(2)`.
        return None
    # Without its only statement, a block is broken, or takes the next one for its body.
    sides = reversed(file.lines[:number]), file.lines[span.end :]
    if margin not in [indentation(next(filter(str.strip, side), "")) for side in sides]:
        return None
    if _is_missed(file, span):
        return None
    return [*file.lines[:number], *file.lines[span.end :]]


def _is_missed(file: Outline, span: Span) -> bool:
    """Whether a statement is its block's value, or has a comment that is all its own."""
    margin, following = indentation(file.lines[span.start]), file.lines[span.end :]
    is_last = indentation(next(filter(str.strip, following), "")) != margin
    if not file.language:
        return True
    if is_last and file.language.name in ENDS_WITH_ITS_VALUE and file.text_of(span)[-1] != ";":
        return True
    stands_alone = is_last or span.end in file.prose or not "".join(following[:1]).strip()
    return stands_alone and file.lines[span.start - 1].startswith(margin + file.language.comment)


def _passing(
    file: Outline, region: Region, locator: Locator, name: str, argument: str
) -> list[str] | None:
    """For a constant or a parameter, which means the same at every call, and that none has yet."""
    keyword, _, value = argument.rpartition("=")
    is_given = locator.is_bound(value) and not locator.bindings(value)
    if not (is_given or _CONSTANT.fullmatch(value)) or (keyword and file.language is not PYTHON):
        return None
    if keyword and any(_places(file, region, keyword)):
        return None
    ends = _call_ends(file, region, name)
    has_it = re.compile(rf"(^|[(,])\s*{re.escape(argument)}$")
    if any(has_it.search(file.lines[end.line][: end.column]) for end in ends):
        return None
    lines = file.lines
    for end in sorted(ends, key=lambda end: (end.line, end.column), reverse=True):
        lines = end.with_item(lines, argument)
    return lines


def _call_ends(file: Outline, region: Region, name: str) -> list[ListEnd]:
    """Empty unless each mention of the name is a plain call, and all are of the same thing."""
    places = [(n, at) for n, at in _places(file, region, name) if n not in file.prose]
    is_defined = any(region.start <= item.start < region.end for item in file.by_name.get(name, []))
    if is_defined or len(places) > _MOST_CALLS:
        return []
    owners = {re.split(r"[^\w.]", file.lines[n][:at])[-1] for n, at in places}
    ends = [list_end(file, n, at + len(name), "argument") for n, at in places]
    return list(filter(None, ends)) if all(ends) and len(owners) == 1 else []


def _places(file: Outline, region: Region, text: str) -> Iterator[tuple[int, int]]:
    pattern = whole_word(text)
    for number in range(region.start, region.end) if text else ():
        yield from ((number, found.start()) for found in pattern.finditer(file.lines[number]))


def _node_of(file: Outline, number: int, start: int, text: str) -> Node | None:
    column = len(encode(file.lines[number][:start]))
    span = (number, column), (number, column + len(encode(text)))
    return file.root and file.root.named_descendant_for_point_range(*span)


def _with(file: Outline, number: int, start: int, old: str, new: str) -> list[str]:
    line = file.lines[number]
    changed = line[:start] + new + line[start + len(old) :]
    return [*file.lines[:number], changed, *file.lines[number + 1 :]]
