"""Makes a reply's code fit its region: its indentation, and the blank lines around it."""

from orbit_lsp.core.change import Region
from orbit_lsp.workers.echoes import unwrapped, without_echoes
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.keeping import keep_untouched
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline, Span, fragment
from orbit_lsp.workspace.targets import surrounding
from orbit_lsp.workspace.text import dedent, indent, indentation, trimmed, words


def shape(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """The lines that take the region's place."""
    old = file.lines[region.start : region.end]
    core = trimmed(old)
    code = unwrapped(file, region, trimmed(code))
    if core and not region.symbol and (whole := _from_fragment(file, region, code, intent)):
        return whole
    margin = indentation(core[0]) if core else _insertion_indent(file, region)
    code = trimmed(without_echoes(file, region, _indented(file, region, code, margin), intent))
    if not core:
        return _spaced(file, region, code)
    lead = old.index(core[0])
    return keep_untouched(file, region, old[:lead] + code + old[lead + len(core) :], intent)


def _from_fragment(file: Outline, region: Region, code: list[str], intent: Intent) -> list[str]:
    """Of many definitions, a model may send just the one it changed. Put that in its place."""
    reply = fragment(file.language, code).definitions
    inside = [item for item in file.definitions if region.start <= item.start < region.end]
    if intent.removes or not reply or (reply[0].start, reply[0].end) != (0, len(code)):
        return []
    same = [item for item in inside if item.name == reply[0].name]
    if len(same) != 1 or all(same[0].start <= item.start < same[0].end for item in inside):
        return []
    own = Region(region.path, same[0].start, same[0].end, same[0].symbol)
    before, after = file.lines[region.start : own.start], file.lines[own.end : region.end]
    return [*before, *shape(file, own, code, intent), *after]


def _indented(file: Outline, region: Region, code: list[str], margin: str) -> list[str]:
    """`code`, moved so that its first line starts at `margin`."""
    if not code:
        return []
    old = file.lines[region.start : region.end]
    tabbed = _with_tabs_as(dedent(old), code)
    own = indentation(tabbed[0])
    if margin.endswith(own):
        moved = indent(tabbed, margin.removesuffix(own))
    else:
        excess = own.removesuffix(margin) if own.endswith(margin) else own
        moved = indent([line.removeprefix(excess) for line in tabbed], margin * (excess == own))
    # A flattened reply must not pull what follows a block into it.
    further_left = {line.strip(): line for line in old if not line.startswith(margin)}
    if all(line.startswith(margin) for line in moved if line.strip()):
        moved = [further_left.get(x.strip(), x) if indentation(x) == margin else x for x in moved]
    # Indenting the inside of a string changes its value. The old ones were shown dedented.
    placed = file.replaced(region.start, region.end, moved)
    known, exact = {line.strip() for line in old if words(line)}, set(old)
    for span in placed.long_strings(Span(region.start, region.start + len(moved))):
        inner = [n - region.start for n in range(span.start + 1, span.end)]
        inner = [n for n in inner if 0 <= n < len(code)]
        is_new = span.start not in placed.prose and known.isdisjoint(code[n].strip() for n in inner)
        for n in inner:
            moved[n] = (
                code[n] if is_new or (code[n] in exact and moved[n] not in exact) else moved[n]
            )
    return moved


def _with_tabs_as(old: list[str], new: list[str]) -> list[str]:
    """Models turn tabs into spaces."""
    widths = [len(indentation(line)) for line in new if line.startswith(" ") and line.strip()]
    tabbed = any(line.startswith("\t") for line in old)
    if not tabbed or not widths or any(line.startswith("\t") for line in new):
        return new
    step = " " * min((width for width in widths if width > 1), default=4)
    return [indentation(line).replace(step, "\t") + line.lstrip(" ") for line in new]


def _insertion_indent(file: Outline, region: Region) -> str:
    if not (around := surrounding(file, region)):
        return ""
    holder = around[-1]
    members = [item for item in file.definitions if holder.start < item.start < holder.end]
    if members:
        return indentation(file.lines[members[0].start])
    return indentation(trimmed(file.lines[holder.start : region.start])[-1]) or "    "


def _spaced(file: Outline, region: Region, code: list[str]) -> list[str]:
    """New code, with the blank lines that set it apart from its neighbours."""
    if not code:
        return file.lines[region.start : region.end]
    gap = 2 if file.language is PYTHON and not indentation(code[0]) else 1

    def blanks_needed(lines: list[str]) -> list[str]:
        have = next((count for count, line in enumerate(lines) if line.strip()), gap)
        return [""] * max(0, gap - have)

    before, after = file.lines[: region.start], file.lines[region.end :]
    return [*blanks_needed(before[::-1]), *code, *blanks_needed(after)]
