"""Text as it is stored: line ends, the byte order mark and undecodable bytes all stay in it."""

import codecs
import io
import re
from functools import lru_cache

BOM = "\ufeff"
_LONG = 20_000


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def decode_document(data: bytes) -> str:
    """For a file that Orbit only reads, such as a plan or rules, however an editor saved it."""
    if is_utf16(data):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def is_utf16(data: bytes) -> bool:
    """Windows PowerShell writes it unasked."""
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def split_lines(text: str) -> list[str]:
    """The lines of `text`, each with its own ending."""
    # Unlike str.splitlines, this breaks only where editors do: not at a form feed or U+2028.
    return io.StringIO(text, newline="").readlines()


def ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def plain_lines(text: str) -> list[str]:
    """The lines of `text` as parsers and models see them: no mark and no endings."""
    return (_long_lines if len(text) > _LONG else _lines)(text).copy()


def _lines(text: str) -> list[str]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.removeprefix(BOM).split("\n")
    return lines if lines[-1] else lines[:-1]


# An edit asks for the same lines many times. Shared ones are also quicker to compare.
_long_lines = lru_cache(maxsize=3)(_lines)


def join_lines(lines: list[str]) -> str:
    return "\n".join([*lines, ""])


def dedent(lines: list[str]) -> list[str]:
    """Without the indentation that every line with text shares."""
    margins = {indentation(line) for line in lines if line.strip()}
    shared = min(margins, key=len, default="")
    if not all(margin.startswith(shared) for margin in margins):
        return list(lines)
    return [line.removeprefix(shared) for line in lines]


def trimmed(lines: list[str]) -> list[str]:
    """Without blank lines at either end."""
    first, last = (
        next((count for count, line in enumerate(side) if line.strip()), len(lines))
        for side in (lines, lines[::-1])
    )
    return lines[first : len(lines) - last]


def indent(lines: list[str], prefix: str) -> list[str]:
    return [prefix + line if line.strip() else line for line in lines]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
