"""The text that a model reads for a suspect: the failure, what leads up to the code, the code."""

from bisect import bisect_right
from itertools import accumulate

from orbit_lsp.core.change import Patch
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.workers.repair.suspects import Suspect
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import Definition, Outline, Span
from orbit_lsp.workspace.text import join_lines, words

_LINES_BEFORE = 12
_LINES_AFTER = 3

Text = tuple[str, tuple[int, int]]
"""A text, and the span of it to score."""


class Excerpt:
    def __init__(self, suspect: Suspect, file: Outline, preamble: str, room: int) -> None:
        """`room` is in tokens, for each of the docstring and what comes before the function."""
        self._suspect = suspect
        self.lines = conceal(join_lines(file.lines)).split("\n")
        """The whole file's, with secrets concealed."""
        heading, self._first = _heading(suspect, file, self.lines, room)
        self._head = preamble + join_lines(_before(suspect.unit, file, self.lines, room) + heading)
        shown = self.lines[self._first : min(suspect.unit.end, max(suspect.lines) + _LINES_AFTER)]
        self.text = self._head + join_lines(shown)
        self._starts = list(accumulate((len(line) + 1 for line in shown), initial=len(self._head)))

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each suspect line, with the breaks on either side, where a line may be missing."""
        rows = [row - self._first for row in self._suspect.lines if row >= self._first]
        return [(self._starts[row] - 2 * bool(row), self._starts[row + 1]) for row in rows]

    def place(self, offset: int) -> tuple[int, int]:
        """The file's line and column at an offset within the spans."""
        row = bisect_right(self._starts, offset) - 1
        return self._first + row, offset - self._starts[row]

    def versions(self, patch: Patch) -> list[Text]:
        """The text without a patch and with it, each with the span that tells them apart."""
        first = min(self._first, patch.start)
        head = self._head * (first == self._first) + join_lines(self.lines[first : patch.start])
        tail = self.lines[patch.end : min(self._suspect.unit.end, patch.end + _LINES_AFTER)]
        bodies = (self.lines[patch.start : patch.end], patch.lines)
        texts = [head + conceal(join_lines([*lines, *tail])) for lines in bodies]
        return [(text, (len(head) - 1, len(text))) for text in texts]


def _before(unit: Span, file: Outline, lines: list[str], room: int) -> list[str]:
    """The top of the file if it is short, and otherwise the imports in use and the class."""
    if estimate_tokens(join_lines(lines[: unit.start])) <= room:
        return lines[: unit.start]
    used = words(file.text_of(unit)) - {"import", "from", "as", "const"}
    imports = [s for s in file.imports if words(file.text_of(s)) & used and s.end - s.start < 3]
    classes = [item for item in file.enclosing(unit.start) if item.start < unit.start]
    heads = [n for item in classes for n in range(item.start, item.body) if n not in file.prose]
    return [
        *(lines[n] for s in imports[:6] for n in range(s.start, s.end)),
        "",
        *(lines[n] for n in heads),
    ]


def _heading(suspect: Suspect, file: Outline, lines: list[str], room: int) -> tuple[list[str], int]:
    """What stands for the top of a function that is not shown whole, and where the rest starts."""
    unit = suspect.unit
    body = unit.body if isinstance(unit, Definition) else unit.start
    code = next((n for n in range(body, unit.end) if n not in file.prose), body)
    first = max(code, min((n for n in suspect.lines if n >= code), default=code) - _LINES_BEFORE)
    kept = []
    for number in range(unit.start, code):
        # A long comment keeps its opening lines, and the one that closes it.
        is_inner = {number - 1, number, number + 1} <= file.prose
        room -= estimate_tokens(lines[number]) * is_inner
        kept += [lines[number]] * (room >= 0 or not is_inner)
    return ([], unit.start) if first == code and room >= 0 else (kept, first)
