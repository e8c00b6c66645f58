"""Edits that an instruction spells out in full, and that so take no model."""

import contextlib
import re
from collections.abc import Iterator

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers import guards, wordings
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.lists import list_end
from orbit_lsp.workers.locating import LONGEST_INSTRUCTION, Locator
from orbit_lsp.workers.placing import insert
from orbit_lsp.workers.spots import Spots
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Outline, outline
from orbit_lsp.workspace.text import encode, indentation, whole_word

_CONSTANT = re.compile(r"[Tt]rue|[Ff]alse|None|null|nil|undefined|-?[\d.]+|'[^']*'|\"[^\"]*\"")
_PLAIN_STRING = re.compile(r"""(?<![\w"'])(["'])([^"'\\%{}$]*)\1(?!["'])""")


def spelled_out(draft: Draft, region: Region, instruction: str) -> str | None:
    """The file's new text. None if there is anything to judge, such as which place is meant."""
    intent, said = Intent(instruction), instruction.strip().removesuffix(".")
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
        lines = _swapped(file, region, *literals)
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
        if (code := wordings.new_call(said)) and (spot := Spots(file, region, locator).spot()):
            return insert(text, region.path, spot, [code], intent)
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
    return _with(file, number, start, old, new)


def _reworded(file: Outline, region: Region, locator: Locator, message: str) -> list[str] | None:
    """For the region's only error, if all that it is given is one plain string."""
    errors = locator.errors()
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
    number, start = next(_places(file, region, slips[0][0]))
    is_read = not re.match(r"\w+\s*(\(|:|=(?!=))", file.lines[number][start:])
    return _with(file, number, start, *slips[0]) if is_read else None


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


def _passing(
    file: Outline, region: Region, locator: Locator, name: str, argument: str
) -> list[str] | None:
    """For a constant or a parameter, which means the same at every call, and that none has yet."""
    keyword, _, value = argument.rpartition("=")
    is_given = locator.is_bound(value) and not locator.bindings(value)
    places = [(n, at + len(name)) for n, at in _places(file, region, name) if n not in file.prose]
    ends = [list_end(file, n, at) for n, at in places if file.lines[n][at : at + 1] == "("]
    if not (is_given or _CONSTANT.fullmatch(value)) or (keyword and file.language is not PYTHON):
        return None
    if not (ends and all(ends)) or (keyword and any(_places(file, region, keyword))):
        return None
    if any(d.name == name for d in file.definitions if region.start <= d.start < region.end):
        return None
    lines = file.lines
    for end in sorted(filter(None, ends), key=lambda end: (end.line, end.column), reverse=True):
        lines = end.with_item(lines, argument)
    return lines


def _is_balanced(arguments: str) -> bool:
    """False for the inside of `a(1).then(2)`."""
    depth = 0
    return all((depth := depth + {"(": 1, ")": -1}.get(c, 0)) >= 0 for c in arguments)


def _places(file: Outline, region: Region, text: str) -> Iterator[tuple[int, int]]:
    pattern = whole_word(text)
    for number in range(region.start, region.end) if text else ():
        yield from ((number, found.start()) for found in pattern.finditer(file.lines[number]))


def _with(file: Outline, number: int, start: int, old: str, new: str) -> list[str]:
    line = file.lines[number]
    changed = line[:start] + new + line[start + len(old) :]
    return [*file.lines[:number], changed, *file.lines[number + 1 :]]
