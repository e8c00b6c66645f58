"""Makes a reply's code fit its region: the same indentation, and no more or less than was meant."""

from collections.abc import Sequence

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.keeping import keep_untouched
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Definition, Outline, Span
from orbit_lsp.workspace.targets import surrounding
from orbit_lsp.workspace.text import common_indentation, dedent, indent, indentation

_STUB_LINES = 3
_ASKS_FOR_CALLS = {"example", "main", "after", "below", "alias", "register", "constant"}


def shape(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """The lines that take the region's place."""
    old = file.lines[region.start : region.end]
    code = trimmed(_without_echoes(file, region, dedent(code), intent))
    if not (core := trimmed(old)):
        return _spaced(file, region, indent(dedent(code), _insertion_indent(file, region)))
    if not region.symbol and (whole := _from_fragment(file, region, code, intent)):
        return whole
    prefix = common_indentation(core)
    if prefix == indentation(core[0]):
        code = indent(_with_tabs_as(dedent(core), dedent(code)), prefix)
    else:  # Some line stands further left than the first, as in a long string.
        code = _realigned(core, code)
    lead = old.index(core[0])
    code = old[:lead] + code + old[lead + len(core) :]
    return keep_untouched(file, region, code, intent)


def trimmed(lines: list[str]) -> list[str]:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _without_echoes(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """Models repeat the class around a method or its neighbours, and append examples of use."""
    reply = Outline(file.language, code)
    around = {item.name for item in surrounding(file, region)}
    inside = [item for item in file.definitions if region.start <= item.start < region.end]
    scope = {""} | {item.symbol for item in surrounding(file, region)}
    outside = {
        item.name: item
        for item in file.definitions
        if item.symbol.rpartition(".")[0] in scope and item.name not in {i.name for i in inside}
    }
    top = [item for item in reply.definitions if len(reply.enclosing(item.start)) == 1]
    if region.symbol and top and file.language is PYTHON and not intent.words & _ASKS_FOR_CALLS:
        code = code[: top[-1].end]
    for item in reversed(top):
        members = [d for d in reply.definitions if item.start < d.start < item.end]
        if item.name in around and members:
            body = dedent(code[members[0].start : members[-1].end])
            code = [*code[: item.start], *body, *code[item.end :]]
            return _without_echoes(file, region, code, intent)
        if known := outside.get(item.name):
            if not _is_echo(file, known, code[item.start : item.end]):
                raise BadReply(f"rewrote {item.name}, which lies outside the code to change")
            code = code[: item.start] + trimmed(code[item.end :])
    return code


def _from_fragment(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """Of many definitions, a model may send just the one it changed. Put that in its place."""
    reply = Outline(file.language, code).definitions
    inside = [item for item in file.definitions if region.start <= item.start < region.end]
    if intent.removes or not reply or (reply[0].start, reply[0].end) != (0, len(code)):
        return []
    same = [item for item in inside if item.name == reply[0].name]
    if len(same) != 1 or all(same[0].start <= item.start < same[0].end for item in inside):
        return []
    own = Region(region.path, same[0].start, same[0].end, same[0].symbol)
    before, after = file.lines[region.start : own.start], file.lines[own.end : region.end]
    return [*before, *shape(file, own, code, intent), *after]


def _is_echo(file: Outline, known: Definition, lines: list[str]) -> bool:
    def essence(lines: Sequence[str]) -> set[str]:
        return {line.strip() for line in lines if line.strip()}

    new = essence(lines) - essence(file.lines[known.start : known.end])
    is_stub = len(lines) <= _STUB_LINES and all(
        t.endswith(("...", "pass")) or t[0] in "#/" for t in new
    )
    return not new or is_stub


def _with_tabs_as(old: list[str], new: list[str]) -> list[str]:
    """Models turn tabs into spaces."""
    widths = [len(indentation(line)) for line in new if line.startswith(" ") and line.strip()]
    tabbed = any(line.startswith("\t") for line in old)
    if not tabbed or not widths or any(line.startswith("\t") for line in new):
        return new
    step = " " * min((width for width in widths if width > 1), default=4)
    return [indentation(line).replace(step, "\t") + line.lstrip(" ") for line in new]


def _realigned(old: list[str], new: list[str]) -> list[str]:
    """Put back the indentation if the model took it off, but not on the lines that had none."""
    if not new or indentation(new[0]) == indentation(old[0]):
        return new
    prefix = indentation(old[0])
    further_left = {line for line in old if not line.startswith(prefix)}
    return [line if line in further_left else indent([line], prefix)[0] for line in new]


def _insertion_indent(file: Outline, region: Region) -> str:
    if not surrounding(file, region):
        return ""
    holder: Span = surrounding(file, region)[-1]
    members = [item for item in file.definitions if holder.start < item.start < holder.end]
    if members:
        return indentation(file.lines[members[0].start])
    before = trimmed(file.lines[holder.start : region.start])
    return indentation(before[-1]) or "    "


def _spaced(file: Outline, region: Region, code: list[str]) -> list[str]:
    """New code, with the blank lines that set it apart from its neighbours."""
    if not code:
        return []
    gap = 2 if file.language is PYTHON and not indentation(code[0]) else 1

    def blanks_needed(lines: list[str]) -> list[str]:
        have = next((count for count, line in enumerate(lines) if line.strip()), gap)
        return [""] * max(0, gap - have)

    before, after = file.lines[: region.start], file.lines[region.end :]
    return [*blanks_needed(before[::-1]), *code, *blanks_needed(after)]
