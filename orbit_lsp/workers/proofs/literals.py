"""Values as documentation writes them, in Python's spelling, JavaScript's or a mixture."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
NUMBER = r"[-+]?(?:0[xob][\da-fA-F]+|(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)"

_TOKEN = re.compile(rf"(?:\b[bru])?{STRING}|`[^`]*`|{NUMBER}|[\w$]+|=>|\s+|.", re.S)
_WORDS = [("True", "true", "TRUE"), ("False", "false", "FALSE"), ("None", "null", "undefined")]
_PYTHON_WORDS = {word: row[0] for row in _WORDS for word in row}
_SCRIPT_WORDS = {word: row[1] for row in _WORDS for word in row if word != "undefined"}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


def tokens(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each with the depth of brackets after it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        yield token, depth


def first_group(text: str) -> str:
    """The token that `text` starts with or, if that is a bracket, all up to its partner."""
    return next((text[: token.end()] for token, depth in tokens(text) if depth <= 0), "")


def split(text: str, separator: str = ",") -> list[str]:
    """At each separator outside brackets and strings."""
    cuts = [token.span() for token, depth in tokens(text) if not depth and token[0] == separator]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
    return [part for a, b in zip(starts, ends, strict=True) if (part := text[a:b].strip())]


def value_of(text: str) -> Any:
    """Raises ValueError for anything but a literal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(spelled(text, python=True).strip())
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(text) from error


def is_literal(text: str) -> bool:
    try:
        return value_of(text) is not ...
    except ValueError:
        return False


def spelled(text: str, *, python: bool) -> str:
    """A literal in one language's words, on one line. JavaScript has arrays for tuples."""
    words, parts = _PYTHON_WORDS if python else _SCRIPT_WORDS, []
    for token, depth in tokens(text):
        part = " " if token[0].isspace() else words.get(token[0], token[0])
        if python and depth and part.isidentifier() and re.match(r"\s*:", text[token.end() :]):
            part = part if part in _PYTHON_WORDS else f'"{part}"'
        parts.append(part if python else {"(": "[", ")": "]"}.get(part, part))
    return "".join(parts)


def leading(text: str) -> tuple[str, str]:
    """The literal that `text` starts with, if any, and the rest."""
    group = first_group(text)
    is_one = is_literal(group) or group in ("NaN", "Infinity")
    return (group, text[len(group) :]) if is_one else ("", text)


def code_of(value: Any, *, python: bool) -> str:
    if python and not isinstance(value, str):
        return repr(value)
    return json.dumps(value, ensure_ascii=False, default=list)


def arguments_of(call: str, name: str) -> list[Any] | None:
    """The values in a plain call of `name`, if all are literals and none goes by keyword."""
    rest = call.removeprefix(name)
    if rest == call or rest[:1] != "(" or first_group(rest) != rest:
        return None
    parts = split(rest[1:-1])
    return [value_of(part) for part in parts] if all(map(is_literal, parts)) else None


def call_of(name: str, arguments: list[Any], *, python: bool) -> str:
    return f"{name}({', '.join(code_of(value, python=python) for value in arguments)})"


def bare(code: str) -> str:
    """The same for code that differs only in its spaces and its kind of quotes."""
    return re.sub(r"""(["'])(.*?)\1|\s+""", lambda m: f"'{m[2]}'" if m[1] else "", code)
