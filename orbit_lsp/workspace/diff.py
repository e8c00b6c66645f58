"""Line diffs, and what is built on them: patches, merges and edits that keep untouched bytes."""

import io
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from operator import ne

from rapidfuzz.distance import Indel, Postfix, Prefix

from orbit_lsp.core.change import Change, FileChange, Region
from orbit_lsp.workspace.text import BOM, encode, ending, join_lines, plain_lines, split_lines

CONTEXT = 3
_BLOCK = 256


@dataclass(frozen=True)
class Hunk:
    """Old lines `start:end` become new lines `new_start:new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def extent(old: Sequence[Hashable], new: Sequence[Hashable]) -> Hunk:
    """All that lies between the lines that the two begin with and those that they end with."""
    most = min(len(old), len(new))
    head = _shared_start(old, new)
    tail = min(_shared_start(old[::-1], new[::-1]), most - head)
    return Hunk(head, len(old) - tail, head, len(new) - tail)


def _shared_start(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    """Comparing a block at a time is several times faster than comparing each line."""
    at, most = 0, min(len(old), len(new))
    while at + _BLOCK <= most and old[at : at + _BLOCK] == new[at : at + _BLOCK]:
        at += _BLOCK
    return next(compress(count(at), map(ne, old[at:], new[at:])), most)


def around_change(before: str, after: str, margin: int) -> tuple[str, str, str]:
    """What two texts share above, and then each from there to the shared text below.

    Each keeps `margin` lines on either side of what differs, so a long file need not be split.
    """
    start = Prefix.similarity(before, after)
    end = len(before) - Postfix.similarity(before[start:], after[start:])
    for _ in range(margin + 1):
        start = max(before.rfind("\n", 0, start), 0)
        end = before.find("\n", end) + 1 or len(before)
    start += start > 0
    return before[:start], before[start:end], after[start : end + len(after) - len(before)]


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    outer = extent(old, new)
    top = outer.start
    # rapidfuzz compares lines by hash, and numbering them rules out a collision.
    numbers, fresh = dict[Hashable, int](), count()
    a, b = (
        list(map(numbers.setdefault, lines, fresh))
        for lines in (old[top : outer.end], new[top : outer.new_end])
    )
    found = []
    i = j = 0
    for block in Indel.editops(a, b).as_matching_blocks():
        if (i, j) != (block.a, block.b):
            found.append(Hunk(top + i, top + block.a, top + j, top + block.b))
        i, j = block.a + block.size, block.b + block.size
    return found


def restyle(original: str, lines: list[str]) -> str:
    """Store the plain `lines` in the manner of `original`.

    Lines that stay keep their bytes, and new ones take their neighbours' ending. The byte order
    mark and the lack of a final newline carry over.
    """
    mark = BOM if original.startswith(BOM) else ""
    if original.endswith("\n") and "\r" not in original:
        return mark + join_lines(lines)
    old = split_lines(original.removeprefix(BOM))
    unterminated = bool(old) and not ending(old[-1])
    if unterminated:
        old[-1] += ending(old[-2]) if len(old) > 1 else "\n"
    result = list(old)
    for hunk in reversed(hunks([line.rstrip("\r\n") for line in old], lines)):
        last = max(hunk.end - 1, 0)
        result[hunk.start : hunk.end] = [
            line + (ending(old[min(hunk.start + i, last)]) if old else "\n")
            for i, line in enumerate(lines[hunk.new_start : hunk.new_end])
        ]
    if unterminated and result and lines[-1]:
        result[-1] = lines[-1]
    return mark + "".join(result)


def merge(base: str, ours: str, theirs: str) -> str | None:
    """`theirs` with the change from `base` to `ours` made in it, or None where the two collide."""
    if theirs in (base, ours):
        return ours
    old, mine, other = split_lines(base), split_lines(ours), split_lines(theirs)
    meanwhile = hunks(old, other)
    result = list(other)
    for hunk in reversed(hunks(old, mine)):
        new = mine[hunk.new_start : hunk.new_end]
        touching = [h for h in meanwhile if h.start <= hunk.end and hunk.start <= h.end]
        if any(_same(h, hunk) and other[h.new_start : h.new_end] == new for h in touching):
            continue
        if any(_collide(h, hunk) for h in touching):
            return None
        before = [h for h in meanwhile if h.end <= hunk.start]
        shift = before[-1].new_end - before[-1].end if before else 0
        result[hunk.start + shift : hunk.end + shift] = new
    return "".join(result) if all(map(ending, result[:-1])) else None


def _same(a: Hunk, b: Hunk) -> bool:
    return (a.start, a.end) == (b.start, b.end)


def _collide(a: Hunk, b: Hunk) -> bool:
    return _same(a, b) or (a.start < b.end and b.start < a.end)


def follow(
    old: Sequence[Hashable], new: Sequence[Hashable], start: int, end: int
) -> tuple[int, int]:
    """Where old lines `start:end` went. The span grows to hold what replaced its edges."""
    new_start, new_end = start, end
    for hunk in hunks(old, new):
        shift = hunk.new_end - hunk.end
        if hunk.end <= start:
            new_start, new_end = start + shift, end + shift
        elif hunk.start < end:
            new_start = hunk.new_start if hunk.start <= start else new_start
            new_end = max(end, hunk.end) + shift
    return new_start, new_end


def followed(region: Region, old_text: str, new_text: str) -> Region:
    if old_text == new_text:
        return region
    start, end = follow(plain_lines(old_text), plain_lines(new_text), region.start, region.end)
    return replace(region, start=start, end=end)


def unified_diff(change: Change, place_in_repository: Callable[[], str] = str) -> str:
    """The change as a patch that `git apply` takes in the workspace's top folder."""
    # Only git's own headers can tell of a move or an empty file. Their paths start at the top of
    # the repository, which may lie above the workspace, so they are left out where possible.
    extended = any(file.moved_from or not (file.before or file.after) for file in change)
    if extended and (above := place_in_repository()):
        change = tuple(
            replace(
                file, path=above + file.path, moved_from=file.moved_from and above + file.moved_from
            )
            for file in change
        )
    return "".join(line for file in change for line in _file_diff(file, extended))


def _file_diff(file: FileChange, extended: bool) -> Iterator[str]:
    old_name, new_name = _quoted(f"a/{file.old_path}"), _quoted(f"b/{file.path}")
    if extended:
        yield f"diff --git {old_name} {new_name}\n"
        if file.moved_from:
            yield f"rename from {_quoted(file.old_path)}\nrename to {_quoted(file.path)}\n"
        elif file.before is None or file.after is None:
            yield f"{'new' if file.before is None else 'deleted'} file mode 100644\n"
    above, before, after = around_change(file.before or "", file.after or "", CONTEXT)
    top, old, new = above.count("\n"), _git_lines(before), _git_lines(after)
    if old != new:
        yield _file_header("---", None if file.before is None else old_name)
        yield _file_header("+++", None if file.after is None else new_name)
    for group in _nearby(hunks(old, new)):
        lead, trail = min(CONTEXT, group[0].start), min(CONTEXT, len(old) - group[-1].end)
        at, end = group[0].start - lead, group[-1].end + trail
        new_span = _span(top + group[0].new_start - lead, top + group[-1].new_end + trail)
        yield f"@@ -{_span(top + at, top + end)} +{new_span} @@\n"
        for hunk in group:
            yield from _marked(" ", old[at : hunk.start])
            yield from _marked("-", old[hunk.start : hunk.end])
            yield from _marked("+", new[hunk.new_start : hunk.new_end])
            at = hunk.end
        yield from _marked(" ", old[at:end])


def _git_lines(text: str) -> list[str]:
    """Git breaks lines at LF alone."""
    return io.StringIO(text, newline="\n").readlines()


def _nearby(found: list[Hunk]) -> list[list[Hunk]]:
    groups: list[list[Hunk]] = []
    for hunk in found:
        if not groups or hunk.start - groups[-1][-1].end > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    return groups


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def _file_header(mark: str, name: str | None) -> str:
    tab = "\t" if name and " " in name else ""
    return f"{mark} {name or '/dev/null'}{tab}\n"


def _quoted(path: str) -> str:
    if path.isprintable() and not {'"', "\\"} & set(path):
        return path
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in encode(path)) + '"'
