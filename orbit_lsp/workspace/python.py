"""What Python's own parser and pyflakes know that tree-sitter does not."""

import ast
import contextlib
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from pyflakes.checker import Annotation, Checker, ClassScope, ModuleScope
from pyflakes.messages import UndefinedExport, UndefinedName

from orbit_lsp.workspace.text import join_lines

_UNDEFINED = (UndefinedName, UndefinedExport)
_CATCHES_NAME_ERROR = re.compile(r"^(\s*except\b.*)\bNameError\b")


@dataclass(frozen=True)
class Finding:
    line: int
    """From 0."""
    message: str
    undefined: str | None = None
    """The name, if the finding is that nothing defines it."""


@dataclass(frozen=True)
class Names:
    undefined: frozenset[str]
    bound: Counter[tuple[bool, str]]
    """Those that the module (True) and its classes (False) define."""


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
    if not (checker := _checked(lines)):
        return list(filter(None, [syntax_error(lines)]))
    return [
        Finding(
            item.lineno - 1,
            item.message % item.message_args,
            item.message_args[0] if isinstance(item, _UNDEFINED) else None,
        )
        for item in checker.messages
    ]


def names(lines: list[str]) -> Names:
    """Code that does not parse has none."""
    return _names(tuple(lines))


@lru_cache(maxsize=8)
def _names(lines: tuple[str, ...]) -> Names:
    # pyflakes overlooks any undefined name in a `try` that would catch its NameError.
    if not (checker := _checked([_CATCHES_NAME_ERROR.sub(r"\1KeyError", line) for line in lines])):
        return Names(frozenset(), Counter())
    undefined = (item.message_args[0] for item in checker.messages if isinstance(item, _UNDEFINED))
    bound = (
        (isinstance(scope, ModuleScope), name)
        for scope in checker.deadScopes
        if isinstance(scope, ModuleScope | ClassScope)
        for name, binding in scope.items()
        if not isinstance(binding, Annotation)
    )
    return Names(frozenset(undefined), Counter(bound))


def _checked(lines: list[str]) -> Checker | None:
    try:
        return Checker(parse(lines))
    except (SyntaxError, RecursionError):
        return None
