"""Instructions written as comments, for editors with no input box: `# orbit: use a set here`."""

import re
from dataclasses import dataclass

from orbit_lsp.workspace.text import indentation

_COMMENT = re.compile(
    r"(?:^|(?<=\s))(?:#+|//+|--+|;+|%+|\{?/\*+|<!--|\(\*)[ \t]*[oO]rbit:(?P<text>.*)"
)
_CLOSERS = ("*/}", "*/", "-->", "*)")


@dataclass(frozen=True)
class Comment:
    instruction: str
    start: int
    end: int
    """Its lines, from 0 and without the end. Several in a row are one instruction."""
    code: str
    """What stands before it on its first line."""

    @property
    def rest(self) -> tuple[str, ...]:
        """The lines that remain when it goes."""
        return (self.code.rstrip(),) if self.code.strip() else ()


def might_hold_one(text: str) -> bool:
    return "rbit:" in text


def comments_in(lines: list[str]) -> list[Comment]:
    found: list[Comment] = []
    for number, line in enumerate(lines):
        if not (match := might_hold_one(line) and _COMMENT.search(line)):
            continue
        text, code = match["text"].strip(), line[: match.start()]
        text = next((text.removesuffix(c).strip() for c in _CLOSERS if text.endswith(c)), text)
        if found and found[-1].end == number and not code.strip():
            last = found.pop()
            found.append(Comment(f"{last.instruction} {text}", last.start, number + 1, last.code))
        elif text:
            found.append(Comment(text, number, number + 1, code))
    return found


def comment_at(lines: list[str], first: int, last: int) -> Comment | None:
    """The one on these lines, or just above them."""
    near = [item for item in comments_in(lines) if item.start <= last and first <= item.end]
    return min(near, key=lambda item: item.end == first, default=None)


def subject_of(comment: Comment, lines: list[str]) -> int:
    """The line that a comment is about. `lines` are the file's without it."""
    follows = "".join(lines[comment.start : comment.start + 1])
    ends_a_block = not comment.rest and len(indentation(follows)) < len(comment.code)
    above = (number for number in reversed(range(comment.start)) if lines[number].strip())
    return next(above, comment.start) if ends_a_block else comment.start
