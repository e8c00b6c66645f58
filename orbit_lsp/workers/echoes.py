"""Takes out of a reply what the file has already, and the examples of use that models append."""

import re

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Definition, Outline, fragment
from orbit_lsp.workspace.targets import surrounding
from orbit_lsp.workspace.text import dedent, indentation, join_lines, trimmed, words

_STUB_LINES = 3
_ASKS_FOR_CALLS = {"example", "main", "after", "below", "alias", "register", "call"}


def unwrapped(file: Outline, region: Region, code: list[str]) -> list[str]:
    """`code` without the class or function around the region, if the model repeated that."""
    for outer in surrounding(file, region):
        reply = fragment(file.language, dedent(code)).definitions
        echo = next((item for item in reply if item.symbol == outer.name), None)
        is_heading = region.end <= outer.body and code[-1:] and code[-1].endswith((":", "{"))
        if not echo or echo.is_function != outer.is_function or is_heading:
            continue
        lines = code[echo.start : echo.end]
        if outer.is_function:
            inner = _between(file, outer, region, lines)
            return [*code[: echo.start], *dedent(inner), *code[echo.end :]]
        margin = len(indentation(lines[0]))
        body = [line for line in lines if len(indentation(line)) > margin or not line.strip()]
        code = trimmed([*code[: echo.start], *dedent(body), *code[echo.end :]])
    return code


def _between(file: Outline, outer: Definition, region: Region, lines: list[str]) -> list[str]:
    """What stands for the region in a copy of the whole function."""
    before, after = file.lines[outer.start : region.start], file.lines[region.end : outer.end]
    end = len(lines) - len(after)
    if end < len(before) or _bare(lines[: len(before)] + lines[end:]) != _bare(before + after):
        raise BadReply(f"rewrote {outer.name}, of which only a part is the code to change")
    return lines[len(before) : end]


def without_echoes(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """`code` is indented for its place, where it can be parsed with its surroundings."""
    if len(file.lines) == region.end - region.start and not region.symbol:
        return code
    placed = file.replaced(region.start, region.end, code)
    given = _outermost(placed.definitions, region.start, region.start + len(code))
    dropped: set[int] = set()
    for item in given:
        if _repeats(file, region, item, placed.lines[item.start : item.end]):
            dropped.update(range(item.start, item.end))
    if given and (region.symbol or region.is_empty):
        dropped |= _repeated_statements(file, region, placed, given, len(code))
        if file.language is PYTHON and not intent.words & _ASKS_FOR_CALLS:
            dropped |= _examples(placed, given, region.start + len(code))
    kept: list[str] = []
    for number, line in enumerate(code, region.start):
        if number in dropped or (not line.strip() and number - 1 in dropped):
            dropped.add(number)
        else:
            kept.append(line)
    return _without_neighbours(file, region, trimmed(kept))


def _outermost(definitions: list[Definition], start: int, end: int) -> list[Definition]:
    found: list[Definition] = []
    for item in definitions:
        if (found[-1].end if found else start) <= item.start and item.end <= end:
            found.append(item)
    return found


def _repeats(file: Outline, region: Region, item: Definition, lines: list[str]) -> bool:
    """Whether a definition is a copy or a stub of one outside the region. A rewrite is refused."""
    namesakes = file.by_name.get(item.name, [])
    if any(
        region.start <= known.start < region.end
        for known in namesakes
        if _is_same(file, known, item)
    ):
        return False
    for known in namesakes:
        if known.end <= region.start or known.start >= region.end:
            new = set(_bare(lines)) - set(_bare(file.lines[known.start : known.end]))
            elided = all(text.endswith(("...", "pass")) or text[0] in "#/" for text in new)
            if not new or (elided and len(lines) <= _STUB_LINES):
                return True
            if _is_same(file, known, item) and not lines[0].lstrip().startswith("@"):
                raise BadReply(f"rewrote {item.name}, which lies outside the code to change")
    return False


def _is_same(file: Outline, a: Definition, b: Definition) -> bool:
    overloads = file.language and file.language.overloads
    return a.symbol == b.symbol and (not overloads or a.signature == b.signature)


def _repeated_statements(
    file: Outline, region: Region, placed: Outline, given: list[Definition], length: int
) -> set[int]:
    """Lines beside the reply's definitions, such as a constant, that the file has elsewhere."""
    defined = {n for item in given for n in range(item.start, item.end)}
    beside = [n for n in range(region.start, region.start + length) if n not in defined]
    if not beside:
        return set()
    owned = {
        n for item in file.definitions if item.is_function for n in range(item.start, item.end)
    }
    owned.update(range(region.start, region.end))
    elsewhere = {line.strip() for n, line in enumerate(file.lines) if n not in owned}
    elsewhere -= set(_bare(file.lines[region.start : region.end]))
    found: set[int] = set()
    for number in beside:
        text = placed.lines[number].strip()
        closes_echo = not words(text) and number - 1 in found
        if closes_echo or (words(text) and text in elsewhere):
            found.add(number)
    return found


def _examples(placed: Outline, given: list[Definition], end: int) -> set[int]:
    """The lines after the last definition, but for assignments that the definitions rely on."""
    used = words(join_lines(placed.lines[given[0].start : given[-1].end]))
    found: set[int] = set()
    needed = False
    for number in range(given[-1].end, end):
        line = placed.lines[number]
        if words(line) and indentation(line) == indentation(placed.lines[given[-1].start]):
            assigned = re.match(r"\s*(\w+)[\w.]*(?::[^=]+)?\s*=(.*)", line)
            calls = assigned and any(f"{item.name}(" in assigned[2] for item in given)
            needed = bool(assigned and assigned[1] in used and not calls)
        if line.strip() and not needed:
            found.add(number)
    return found


def _without_neighbours(file: Outline, region: Region, code: list[str]) -> list[str]:
    """Models run on into the lines just above and below a selection."""
    old = trimmed(file.lines[region.start : region.end])
    above = trimmed(file.lines[: region.start])[::-1]
    below = trimmed(file.lines[region.end :])
    for count in range(len(code) - 1, 0, -1):
        if code[count - 1 : count] == above[:1] and code[:count] == above[:count][::-1]:
            code = code[count:] if _is_extra(code[:count], old[:count]) else code
            break
    for count in range(len(code) - 1, 0, -1):
        if code[-count] == next(iter(below), None) and code[-count:] == below[:count]:
            return code[:-count] if _is_extra(code[-count:], old[-count:]) else code
    return code


def _is_extra(lines: list[str], own: list[str]) -> bool:
    return lines != own and bool(words(join_lines(lines)) - {"end"})


def _bare(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]
