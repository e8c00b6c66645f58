"""Follows a reply that is copying its draft, and says which lines the model need not copy.

A stretch is passed over only once the model has itself copied a line of it. So a change that runs
on for longer than was foreseen is never cut short.
"""

import re
from collections import Counter
from dataclasses import dataclass

from orbit_lsp.core.chat import Request

_LONGEST_LEAD = 240
"""In bytes, as each may be a token, and a lead is read in one batch."""
_SLIPS = 2
"""Quiet lines that a reply may leave out, and still be placed by a single line."""
_WORD = re.compile(r"\w")
_STATEMENT = re.compile(r"\s+\w")


@dataclass(frozen=True)
class Jump:
    passed: list[str]
    """Lines that go into the reply without the model seeing them."""
    lead: list[str]
    """The lines after those, from which it finds its place again. None at the draft's end."""


class Shortcuts:
    def __init__(self, request: Request) -> None:
        self._lines = request.draft.split("\n")
        self._counts = Counter(self._lines)
        self._ends = {line: end for start, end in request.quiet for line in range(start, end)}
        self._owed = request.owed
        self._sure = self._next = 0
        """The line that comes next: for certain, and going by the latest line alone."""
        self._added = 0

    def expected(self) -> str:
        """The draft as the model will see itself write it, if it takes every shortcut."""
        seen: list[str] = []
        at = 0
        while at < len(self._lines):
            seen.append(self._lines[at])
            if jump := self._jump_from(at):
                seen += jump.lead
                at += len(jump.passed) + len(jump.lead)
            at += 1
        return "\n".join(seen)

    def after(self, line: str) -> Jump | None:
        """Note the reply's next whole line. The caller must take the jump, if there is one."""
        if (at := self._place(line)) is None:
            return None
        if self._owed and at >= self._owed:
            gone = self._lines[self._sure : min(at, self._owed)]
            self._owed *= self._added <= sum(bool(_STATEMENT.match(old)) for old in gone)
        jump = self._jump_from(at)
        self._sure = self._next = self._ends[at] if jump else at + 1
        self._added = 0
        return jump

    def _place(self, line: str) -> int | None:
        """Which line of the draft this is, if that is beyond doubt."""
        lines, hoped = self._lines, self._next
        if lines[hoped : hoped + 1] == [line]:
            self._next += 1
            is_steady = hoped == self._sure and not self._added
            if is_steady or (_WORD.search(line) and self._is_telling(hoped)):
                return hoped
            return None
        if not line.strip():
            return None
        self._next = self._sure
        if _WORD.search(line) and line in lines[self._sure :]:
            at = lines.index(line, self._sure)
            self._next = at + 1
            left_out = [n for n in range(self._sure, at) if n in self._ends and lines[n].strip()]
            if self._counts[line] == 1 and len(left_out) <= _SLIPS:
                return at
        else:
            self._added += bool(_STATEMENT.match(line))
        return None

    def _is_telling(self, at: int) -> bool:
        """New code may well repeat a line of the old, but hardly a rare one, or two in a row."""
        before = self._lines[self._sure : at]
        return self._counts[self._lines[at]] == 1 or any(map(_WORD.search, before))

    def _jump_from(self, at: int) -> Jump | None:
        end = self._ends.get(at)
        if not end or not _WORD.search(self._lines[at]) or 0 < self._owed < end:
            return None
        if end == len(self._lines):
            return Jump(self._lines[at + 1 :], [])
        worded = [n for n in range(at + 1, end) if _WORD.search(self._lines[n])]
        start = next((n for n in worded[:-4:-1] if self._counts[self._lines[n]] == 1), None)
        if start is None and len(worded) > 3:
            start = worded[-3]
        if not start or start == at + 1:
            return None
        lead = self._lines[start:end]
        if len("\n".join(lead).encode(errors="replace")) > _LONGEST_LEAD:
            return None
        return Jump(self._lines[at + 1 : start], lead)
