"""Tells from indentation where the first statement of some code ends, even as it is written."""

import re

_LEADS_IN = re.compile(r"#|//|--|(import|from)\s")
_GOES_ON = ("else", "elif", "elsif", "elseif", "except", "catch", "finally", "end")


def statement_end(code: str) -> int | None:
    """Where the line after it starts. None if more may follow. Comments and imports lead in."""
    offset, margin = 0, None
    for line in code.split("\n"):
        depth, text = len(line) - len(line.lstrip()), line.strip()
        is_unfinished = offset + len(line) == len(code)
        if text.startswith("`") and not depth:
            return offset
        if text and margin is None:
            margin = None if _LEADS_IN.match(text) else depth
        elif text and margin is not None and depth <= margin:
            may_go_on = is_unfinished and any(word.startswith(text) for word in _GOES_ON)
            goes_on = text[0] in ")]}{." or re.split(r"\W", text)[0] in _GOES_ON
            if depth < margin or not (goes_on or may_go_on):
                return offset
        offset += len(line) + 1
    return None
