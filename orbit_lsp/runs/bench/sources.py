"""Finds real code on this machine, and the functions in it."""

import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace.languages import language_of, suffix_for
from orbit_lsp.workspace.syntax import Definition, Outline
from orbit_lsp.workspace.text import plain_lines

LANGUAGES = ("python", "javascript", "go")
FUNCTIONS = (
    "function_definition function_declaration method_definition method_declaration "
    "arrow_function function_expression func_literal lambda"
)

_LARGEST_FILE = 120_000
_WIDEST_LINE = 200
_SKIPPED_FOLDERS = frozenset(
    {
        "test",
        "tests",
        "testdata",
        "idle_test",
        "site-packages",
        "encodings",
        "vendor",
        "dist",
        "cmd",
    }
)

Splice = tuple[int, int, str]
"""From one offset in a file to another, and what takes that place."""


@dataclass(frozen=True)
class Function:
    """A function with a body of statements, in an ASCII file: its bytes are its characters."""

    language: str
    source: str
    definition: Definition
    node: Node

    @property
    def statements(self) -> list[Node]:
        return statements_of(field(self.node, "body"))

    @cached_property
    def nodes(self) -> list[Node]:
        return list(descendants(self.node))

    def find(self, kinds: str) -> list[Node]:
        wanted = kinds.split()
        return [node for node in self.nodes if node.type in wanted]

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte]

    def pick(self, python: str, javascript: str, go: str) -> str:
        return (python, javascript, go)[LANGUAGES.index(self.language)]

    def before(self, statement: Node, code: str) -> Splice:
        indent = self.source[self._line_start(statement) : statement.start_byte]
        return statement.start_byte, statement.start_byte, f"{code}\n".replace("\n", f"\n{indent}")

    def starts_line(self, node: Node) -> bool:
        return not self.source[self._line_start(node) : node.start_byte].strip()

    def _line_start(self, node: Node) -> int:
        return node.start_byte - node.start_point.column


def field(node: Node, name: str) -> Node:
    """A part that the grammar promises."""
    part = node.child_by_field_name(name)
    assert part
    return part


def descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def statements_of(block: Node) -> list[Node]:
    """Without comments and docstrings."""
    found = [node for node in block.named_children if node.type != "comment"]
    if found and found[0].type == "statement_list":
        return statements_of(found[0])
    return [node for node in found if [child.type for child in node.children] != ["string"]]


def default_folders() -> dict[str, Path]:
    """Python's standard library, npm with its dependencies, and Go's standard library."""
    npm, go = shutil.which("npm"), shutil.which("go")
    if not npm or not go:
        raise UsageError(
            f"The benchmark edits the code that comes with {'Go' if npm else 'npm'}, which is not "
            "on PATH. Install it, or name other code with --code LANGUAGE=FOLDER."
        )
    root = subprocess.run([go, "env", "GOROOT"], capture_output=True, text=True).stdout.strip()
    folders = Path(sysconfig.get_path("stdlib")), Path(npm).resolve().parents[1], Path(root, "src")
    return dict(zip(LANGUAGES, folders, strict=True))


def files_in(folder: Path, language: str) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob(f"*{suffix_for(language)}")
        if not _SKIPPED_FOLDERS.intersection(file.relative_to(folder).parts)
        and not file.stem.endswith("_test")
        and file.is_file()
        and file.stat().st_size <= _LARGEST_FILE
    )


def functions_in(file: Path) -> list[Function]:
    """Those that are in no other function and are mostly code. None, if a program wrote them."""
    source = file.read_bytes().decode(errors="replace")
    lines, language = plain_lines(source), language_of(file.name)
    is_plain = source.isascii() and "\r" not in source and "\f" not in source
    is_written = "DO NOT EDIT" not in source and all(len(line) <= _WIDEST_LINE for line in lines)
    if not (language and is_plain and is_written):
        return []
    outline = Outline(language, lines)
    if not outline.root or outline.faults:
        return []
    by_end = {item.end: item for item in reversed(outline.definitions) if item.is_function}
    found = []
    for node in _outermost_functions(outline.root):
        item, body = by_end.get(node.end_point.row + 1), node.child_by_field_name("body")
        if not (item and body and body.type.endswith("block") and statements_of(body)):
            continue
        code = [n for n in range(item.start, item.end) if lines[n] and n not in outline.prose]
        if item.start <= node.start_point.row < item.body and 2 * len(code) > item.end - item.start:
            found.append(Function(language.name, source, item, node))
    return [function for function in found if function.starts_line(function.statements[0])]


def _outermost_functions(root: Node) -> Iterator[Node]:
    waiting, kinds = [root], FUNCTIONS.split()
    while waiting:
        if (node := waiting.pop()).type in kinds:
            yield node
        else:
            waiting += reversed(node.named_children)
