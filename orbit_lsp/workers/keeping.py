"""Restores what a model lets slip as it copies: trailing spaces, blank lines and comments."""

import re
from itertools import takewhile

from orbit_lsp.core.change import Region
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import indentation

_MEANT_TO_GO = re.compile(r"\b(TODO|FIXME|XXX)\b")


def keep_untouched(file: Outline, region: Region, new: list[str], intent: Intent) -> list[str]:
    """`new`, with the region's own lines wherever it differs from them only by such a slip."""
    if intent.reformats:
        return new
    old = file.lines[region.start : region.end]
    new_prose = file.replaced(region.start, region.end, new).prose
    changes = hunks([line.rstrip() for line in old], [line.rstrip() for line in new])
    moved = {line.strip() for hunk in changes for line in new[hunk.new_start : hunk.new_end]}

    def is_incidental(number: int) -> bool:
        text = old[number].strip()
        kept = not (intent.may_drop_prose or text in moved or _MEANT_TO_GO.search(text))
        return not text or (kept and region.start + number in file.prose)

    result = list(old)
    for hunk in reversed(changes):
        span = range(hunk.start, hunk.end)
        before, lines = old[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end]
        lead = len(list(takewhile(is_incidental, span)))
        trail = len(list(takewhile(is_incidental, reversed(span[lead:]))))
        has_prose = any(region.start + n in new_prose for n in range(hunk.new_start, hunk.new_end))
        if lead == len(span) and not lines:
            continue
        if lines and not has_prose and not intent.concerns_prose:
            lines = [*before[:lead], *lines, *before[len(before) - trail :]]
        elif lead == len(span) and len(changes) > 1 and not intent.concerns_prose:
            lines = before if _say_the_same(before, lines) else lines
        result[hunk.start : hunk.end] = lines
    return result


def _say_the_same(a: list[str], b: list[str]) -> bool:
    """Whether two comments differ only in punctuation and line breaks."""
    first, second = (re.findall(r"\w+", " ".join(lines)) for lines in (a, b))
    return bool(first) and first == second and indentation(a[0]) == indentation(b[0])
