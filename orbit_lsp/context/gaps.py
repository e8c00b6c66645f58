"""What a model reads to complete a line: a window on the file, below a summary of what it uses.

Whatever changes in a prompt voids the cache from there on. So the window's top moves in long steps,
and the summary is made from the lines that are far enough above the cursor to be settled.
"""

from bisect import bisect_right
from itertools import accumulate

from orbit_lsp.context.view import view_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Gap
from orbit_lsp.index.client import IndexClient
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import join_lines

LONGEST_LINE = 500
# In characters: the window starts this far above the cursor's line, and up to a step further.
_REACH = 1200
_STEP = 800
_BELOW = 400
# A private key that the window cuts through is known only by its first and last lines.
_KEY_LINES = 120


def settled(path: str, lines: list[str], line: int) -> Region:
    """The top of the window for a cursor on `line`. It stays the same for many lines."""
    offsets = [0, *accumulate(len(text) + 1 for text in lines[:line])]
    top = max(0, offsets[-1] - _REACH) // _STEP * _STEP
    start = bisect_right(offsets, top - 1)
    return Region(path, start, max(start, bisect_right(offsets, top + _REACH) - 1))


async def summary(draft: Draft, top: Region, index: IndexClient | None, budget: int) -> str:
    if not (language := language_of(top.path)):
        return ""
    view = await view_of(draft, top, index, budget, is_growing=True)
    notes = [view.path, *view.signatures]
    lines = [f"{language.comment} {note}" for note in notes]
    if top.start:
        inside = [f"{language.comment} In {view.inside}"] if view.inside else []
        lines += [*view.imports, *(code for _, code in view.related), "", *inside]
    return conceal(join_lines(lines))


def gap_at(header: str, lines: list[str], start: int, line: int, column: int) -> Gap | None:
    """None on a line that holds a secret, or that no person wrote."""
    first = max(0, start - _KEY_LINES)
    near = [text[:LONGEST_LINE] for text in lines[first : line + _KEY_LINES]]
    shown = conceal("\n".join(near)).split("\n")
    if shown[line - first] != lines[line]:
        return None
    below = shown[line - first + 1 :]
    count = bisect_right(list(accumulate(len(text) + 1 for text in below)), _BELOW)
    before = header + join_lines(shown[start - first : line - first])
    return Gap(before, lines[line][:column], "\n" + join_lines(below[:count]))
