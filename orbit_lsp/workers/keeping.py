"""Restores what a model lets slip as it copies: trailing spaces, blank lines and comments."""

import re
from itertools import takewhile

from rapidfuzz.distance import Indel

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
    rename = file.language and intent.plain_rename
    if rename and (renamed := _only_renamed(old, new, *rename)):
        return renamed
    new_prose = file.replaced(region.start, region.end, new).prose
    exact = set(old)  # A model loses trailing spaces by accident, but never adds them so.
    compared = [line if line.strip() and line not in exact else line.rstrip() for line in new]
    changes = hunks([line.rstrip() for line in old], compared)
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
        if file.language and intent.only_documents:
            code = [old[n] for n in span if old[n].strip() and region.start + n not in file.prose]
            prose = [region.start + n in new_prose for n in range(hunk.new_start, hunk.new_end)]
            lines = _with_code_of(code, lines, prose)
        elif lines and not has_prose and not intent.concerns_prose:
            lines = [*before[:lead], *lines, *before[len(before) - trail :]]
        elif lead == len(span) and len(changes) > 1 and not intent.concerns_prose:
            lines = before if _say_the_same(before, lines) else lines
        result[hunk.start : hunk.end] = lines
    return result


def _with_code_of(code: list[str], lines: list[str], is_prose: list[bool]) -> list[str]:
    """The comments of `lines` around the old `code`: asked to document, models also rewrite."""
    if not code and not any(is_prose):
        return []
    result, rest = [], iter(code)
    for line, prose in zip(lines, is_prose, strict=True):
        if prose or not line.strip():
            result.append(line)
        elif (old := next(rest, None)) is not None:
            commented = re.match(rf"{re.escape(old.rstrip())}\s+(#|//|--|/\*)", line)
            result.append(line if commented else old)
    return [*result, *rest]


def _only_renamed(old: list[str], new: list[str], name: str, new_name: str) -> list[str]:
    """The model judges which uses of the name are meant. Nothing else that it did is taken."""
    before, after = (re.split(r"(\w+)", "\n".join(lines)) for lines in (old, new))
    old_words, new_words = before[1::2], after[1::2]
    undone = [name if word == new_name else word for word in new_words]
    for block in Indel.editops(old_words, undone).as_matching_blocks():
        for offset in range(block.size):
            before[2 * (block.a + offset) + 1] = new_words[block.b + offset]
    # A reply that uses either name in other places is judged as it stands.
    if any(before.count(word) != after.count(word) for word in (name, new_name)):
        return []
    return "".join(before).split("\n")


def _say_the_same(a: list[str], b: list[str]) -> bool:
    """Whether two comments differ only in punctuation and line breaks."""
    first, second = (re.findall(r"\w+", " ".join(lines)) for lines in (a, b))
    return bool(first) and first == second and indentation(a[0]) == indentation(b[0])
