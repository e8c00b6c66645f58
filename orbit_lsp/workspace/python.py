"""What Python's own parser and pyflakes know that tree-sitter does not."""

import ast
import contextlib
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

import pyflakes.checker
import pyflakes.messages

from orbit_lsp.workspace.text import join_lines


@dataclass(frozen=True)
class Finding:
    line: int
    """From 0."""
    message: str
    undefined: str | None = None
    """The name, if the finding is that nothing defines it."""


def parse(lines: list[str]) -> ast.Module:
    """Raises SyntaxError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(join_lines(lines).encode(errors="replace").decode())
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def syntax_error(lines: list[str]) -> Finding | None:
    """Compiling also finds a `return` or `await` in the wrong place. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(RecursionError):
            compile(parse(lines), "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return Finding((error.lineno or 1) - 1, error.msg)
    return None


def findings(lines: list[str]) -> list[Finding]:
    try:
        messages = pyflakes.checker.Checker(parse(lines)).messages
    except (SyntaxError, RecursionError):
        return list(filter(None, [syntax_error(lines)]))
    undefined = (pyflakes.messages.UndefinedName, pyflakes.messages.UndefinedExport)
    return [
        Finding(
            item.lineno - 1,
            item.message % item.message_args,
            item.message_args[0] if isinstance(item, undefined) else None,
        )
        for item in messages
    ]


def undefined_names(lines: list[str]) -> frozenset[str]:
    return _undefined_names(tuple(lines))


@lru_cache(maxsize=8)
def _undefined_names(lines: tuple[str, ...]) -> frozenset[str]:
    # pyflakes overlooks any undefined name in a `try` that would catch its NameError.
    exposed = [re.sub(r"^(\s*except\b.*)\bNameError\b", r"\1KeyError", line) for line in lines]
    return frozenset(item.undefined for item in findings(exposed) if item.undefined)
