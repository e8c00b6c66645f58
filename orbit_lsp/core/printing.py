"""Text on its way to JSON or a screen, neither of which can hold a byte that is not UTF-8."""

import re

_STAND_INS = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINE_END = re.compile(r"\r$", re.M)


def printable(text: str) -> str:
    return _STAND_INS.sub("\ufffd", text)


def harmless(text: str) -> str:
    """Text from a project or a model must not drive the terminal.

    A carriage return within a line is shown too: to Python, it ends a comment.
    """
    return _CONTROL.sub("\ufffd", printable(_LINE_END.sub("", text)))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
