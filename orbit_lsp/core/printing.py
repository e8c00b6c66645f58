"""Text on its way to JSON or a screen, neither of which can hold a byte that is not UTF-8."""

import re

_STAND_INS = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    return _STAND_INS.sub("\ufffd", text)
