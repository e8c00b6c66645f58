"""The few statements around a change, which can be rewritten without the rest of their region."""

from itertools import pairwise

from orbit_lsp.core.change import Region
from orbit_lsp.workers.locating import Place
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import Outline, Span
from orbit_lsp.workspace.text import indentation, words

LEAST_SAVED = 8
"""A part that is shown beside its region is read twice, so it must save this many lines."""
_LINES_AFTER = 3
_MOST_PARTS = 6


def parts_for(file: Outline, region: Region, place: Place, *, alone: bool) -> list[Region]:
    """In the file's order. Empty if the region is better rewritten as one."""
    lines = sorted(place.lines)
    own = [item.body for item in file.enclosing(region.start) if item.start == region.start]
    body = max([region.start + 1, *own])
    breaks = [at for at in range(1, len(lines)) if lines[at] - lines[at - 1] > 1]
    runs = [lines[a:b] for a, b in pairwise([0, *breaks, len(lines)])]
    if place.is_narrow:
        parts = [Region(region.path, run[0], run[-1] + 1) for run in runs]
    elif place.is_one_request and lines[0] >= body:
        groups = runs if alone and place.is_repeated else [lines]
        parts = _in_their_places(file, region, groups, body, alone=alone)
    else:
        return []
    is_unsafe = any(_bares_a_key(file, region, part) for part in parts)
    return [] if is_unsafe or len(parts) > _MOST_PARTS else parts


def _in_their_places(
    file: Outline, region: Region, groups: list[list[int]], body: int, *, alone: bool
) -> list[Region]:
    """Each group of lines, with enough around it to show where it stands."""
    parts: list[Region] = []
    for group in groups:
        part = _around(file, region, group[0], group[-1], may_cut=alone)
        while parts and part.start < parts[-1].end:
            part = _around(
                file, region, min(parts.pop().start, part.start), group[-1], may_cut=alone
            )
        parts.append(part)
    is_inside = body <= parts[0].start and parts[-1].end <= region.end
    # The region may have been read ahead, and reading a line costs half as much as copying it.
    above, size = parts[0].start - region.start, parts[0].end - parts[0].start
    is_worth_it = size <= 2 * above + _LINES_AFTER and (alone or above >= LEAST_SAVED)
    return parts if is_inside and is_worth_it else []


def _bares_a_key(file: Outline, region: Region, part: Region) -> bool:
    """A key of several lines is known by its first, which may lie outside the part."""
    whole, own = (conceal(file.text_of(Span(r.start, r.end))).split("\n") for r in (region, part))
    return own != whole[part.start - region.start : part.end - region.start]


def _around(file: Outline, region: Region, first: int, last: int, *, may_cut: bool) -> Region:
    """With `may_cut`, it ends soon after `last`, even in the middle of a long statement."""
    code = [n for n in range(region.start, last + 1) if file.lines[n].strip()]
    depths = {n: len(indentation(file.lines[n])) for n in code}
    depth = min((depths[n] for n in code if n >= first), default=0)
    heads = [n for n in code if depths[n] <= depth]
    head = max((n for n in heads if n <= first), default=region.start)
    spans = [file.statement_at(n, depths[n]) for n in heads if n >= head]
    start = min([head, *(span.start for span in spans)])
    end = max([last + 1, *(span.end for span in spans)])
    worded = [n for n in range(last + 1, end) if words(file.lines[n])]
    if may_cut and len(worded) > _LINES_AFTER:
        end = worded[_LINES_AFTER - 1] + 1
    elif end < region.end and _is_neighbour(file, end, start):
        end += 1
    return Region(region.path, start - _is_neighbour(file, start - 1, start), end)


def _is_neighbour(file: Outline, line: int, of: int) -> bool:
    """A statement of one line beside a part shows the model where it is, at little cost."""
    margin = indentation(file.lines[line])
    is_level = line >= 0 and bool(words(file.lines[line])) and margin == indentation(file.lines[of])
    return is_level and file.statement_at(line, len(margin)) == Span(line, line + 1)
