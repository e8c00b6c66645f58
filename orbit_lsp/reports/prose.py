"""Sentences with code in them, which are then written, drawn or spoken each in its own way."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Postfix, Prefix

from orbit_lsp.reports.facts import MARK


def code(text: object) -> str:
    return f"{MARK}{' '.join(str(text).split()) or ' '}{MARK}"


def quoted(text: str) -> str:
    """Somebody's words, in which backticks mark the code."""
    return re.sub(r"(?<!`)`([^`]+)`(?!`)", lambda match: code(match[1]), " ".join(text.split()))


def pieces(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each stretch of text, and whether it is code."""
    return ((text, n % 2 == 1) for n, text in enumerate(sentence.split(MARK)) if text)


def plain(sentence: str) -> str:
    return sentence.replace(MARK, "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def series(items: list[str], most: int = 3) -> str:
    named = [*items[:most], *[f"{len(items) - most} more"] * (len(items) > most)]
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def differing(old: str, new: str, context: int = 0) -> tuple[int, int, int]:
    """Where two lines start to differ, and where that ends in each, `context` words wider."""
    gone, come = (re.findall(r"\w+|[<>=!]=+|.", line) for line in (old, new))
    lead = Prefix.similarity(gone, come)
    trail = Postfix.similarity(gone[lead:], come[lead:])
    lead, trail = (max(count - 2 * context, 0) for count in (lead, trail))
    start = len("".join(gone[:lead]))
    end = len("".join(gone[len(gone) - trail :]))
    return start, len(old) - end, len(new) - end
