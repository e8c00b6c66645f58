"""Draws edits of real Python functions for the benchmark, each with a mechanical test."""

import ast
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace import python
from orbit_lsp.workspace.snapshot import read_source
from orbit_lsp.workspace.text import plain_lines

# Lengths in lines, evenly spaced on a log scale. Thirty tasks pair each with each kind of edit.
_SIZES = ((10, 15), (16, 24), (25, 38), (39, 60), (61, 95), (96, 150))
_SKIPPED_FOLDERS = frozenset({"test", "tests", "site-packages", "idle_test", "encodings"})

Test = Callable[[ast.FunctionDef], bool]


@dataclass(frozen=True)
class BenchTask:
    file: Path
    line: int
    lines: int
    name: str
    kind: str
    instruction: str
    test: Test

    def is_done_in(self, text: str) -> bool:
        found = [f for f in _functions(text) if f.name == self.name]
        return bool(found) and self.test(min(found, key=lambda f: abs(f.lineno - self.line)))


def draw_tasks(folder: Path, count: int, seed: int) -> list[BenchTask]:
    chance = random.Random(seed)
    files = sorted(
        f for f in folder.rglob("*.py") if not _SKIPPED_FOLDERS & set(f.relative_to(folder).parts)
    )
    chance.shuffle(files)
    pool = []
    for file in files[: max(400, count)]:
        pool += [(file, function) for function in _functions(read_source(file) or "")]
    chance.shuffle(pool)
    tasks = []
    for number in range(count):
        shortest, longest = _SIZES[number % len(_SIZES)]
        kind = _KINDS[number % len(_KINDS)]
        for place, (file, function) in enumerate(pool):
            lines = (function.end_lineno or 0) - function.lineno + 1
            if shortest <= lines <= longest and (edit := kind(function)):
                tasks.append(
                    BenchTask(file, function.lineno, lines, function.name, kind.__name__[1:], *edit)
                )
                del pool[place]
                break
        else:
            raise UsageError(
                f"{folder} has too few Python functions of {shortest} to {longest} lines."
            )
    return tasks


def _functions(text: str) -> Iterator[ast.FunctionDef]:
    try:
        tree = python.parse(plain_lines(text))
    except SyntaxError:
        return
    yield from (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))


def _names(function: ast.FunctionDef, use: type = ast.expr_context) -> list[str]:
    return [n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, use)]


def _parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [arg for arg in function.args.args if arg.arg not in ("self", "cls")]


def _rename(function: ast.FunctionDef) -> tuple[str, Test] | None:
    names = [name for name in _names(function, ast.Store) if len(name) > 1]
    if not names:
        return None
    old, new = names[0], f"the_{names[0]}"
    uses = _names(function).count(old)
    return f"Rename the variable `{old}` to `{new}`.", lambda f: _names(f).count(new) == uses


def _guard(function: ast.FunctionDef) -> tuple[str, Test] | None:
    if not _parameters(function):
        return None
    name = _parameters(function)[0].arg
    raises = _names(function).count("ValueError")
    instruction = f"At the start, raise ValueError if `{name}` is None."
    return instruction, lambda f: _names(f).count("ValueError") > raises


def _annotate(function: ast.FunctionDef) -> tuple[str, Test] | None:
    if not _parameters(function) or any(arg.annotation for arg in function.args.args):
        return None
    return "Add type hints to the parameters.", lambda f: all(a.annotation for a in _parameters(f))


def _log(function: ast.FunctionDef) -> tuple[str, Test] | None:
    instruction = f'At the start, call logging.debug("{function.name} called").'
    return instruction, lambda f: "logging.debug(" in ast.unparse(f)


def _extend(function: ast.FunctionDef) -> tuple[str, Test] | None:
    if "verbose" in _names(function):
        return None
    instruction = "Add a parameter `verbose=False`, and print a message when it is true."
    return instruction, lambda f: "verbose" in _names(f) and "verbose" in ast.unparse(f.args)


_KINDS = (_rename, _guard, _annotate, _log, _extend)
