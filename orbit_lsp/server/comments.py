"""Instructions written as comments, for editors with no input box: `# orbit: use a set here`."""

import re
from dataclasses import dataclass

from orbit_lsp.workspace.text import indentation

_COMMENT = re.compile(
    r"(?:^|(?<=\s))(?P<opener>#+|//+|--+|;+|%+|\{?/\*+|<!--|\(\*)[ \t]*[oO]rbit:(?P<text>.*)"
)
_CLOSERS = {"{/*": "*/}", "/*": "*/", "<!--": "-->", "(*": "*)"}
_STRING = re.compile(r"""(["`]|(?<![\w&<])'|(?<=\b[bfr])')(?:\\.|(?!\1).)*(?P<end>\1)?""")


@dataclass(frozen=True)
class Comment:
    instruction: str
    start: int
    end: int
    """Its lines, from 0 and without the end. Several in a row are one instruction."""
    code: str
    tail: str = ""
    """What stands before it on its first line, and after it on its last."""

    @property
    def rest(self) -> tuple[str, ...]:
        """The lines that remain when it goes."""
        line = (self.code + self.tail.lstrip()).rstrip()
        return (line,) if line else ()


def might_hold_one(text: str) -> bool:
    return "rbit:" in text


def comments_in(lines: list[str]) -> list[Comment]:
    found: list[Comment] = []
    for number, line in enumerate(lines):
        if not (new := might_hold_one(line) and _comment_on(line, number)):
            continue
        last = found[-1] if found else None
        if last and last.end == number and not (last.tail + new.code).strip():
            instruction = f"{last.instruction} {new.instruction}"
            found[-1] = Comment(instruction, last.start, new.end, last.code, new.tail)
        else:
            found.append(new)
    return found


def _comment_on(line: str, number: int) -> Comment | None:
    """Not inside a string, nor in a block comment that goes on below."""
    if not (match := _COMMENT.search(line)):
        return None
    code, text, tail = line[: match.start()], match["text"], ""
    if closer := next((_CLOSERS[key] for key in _CLOSERS if match["opener"].startswith(key)), ""):
        text, closer, tail = text.partition(closer)
        text *= bool(closer)
    is_quoted = any(not string["end"] for string in _STRING.finditer(code))
    return (
        Comment(text.strip(), number, number + 1, code, tail)
        if text.strip() and not is_quoted
        else None
    )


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
