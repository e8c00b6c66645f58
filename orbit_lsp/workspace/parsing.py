"""Parses a file with tree-sitter. Given an earlier version, it parses only what differs."""

import importlib
import time
from collections.abc import Sequence
from functools import cache

import tree_sitter
from tree_sitter import Node, Tree

from orbit_lsp.workspace.diff import Hunk, extent
from orbit_lsp.workspace.languages import Language
from orbit_lsp.workspace.text import join_lines

PARSE_SECONDS = 5.0

_CHUNK = 4096
_FEW_LINES = 256


class Parse:
    """It has no tree for a language with no grammar, or a file that takes too long.

    With `at_once`, other threads run all through the parse, but it cannot be cut short.
    """

    def __init__(
        self, language: Language | None, lines: list[str], at_once: bool, earlier: "Parse | None"
    ) -> None:
        self._language, self._lines = language, lines
        self.source = _encoded(lines)
        self._tree: Tree | None = None
        self.redone: Hunk | None = None
        """Outside these lines, the tree is that of `earlier`. None if all of it is new."""
        if language and earlier:
            self.redone = self._grow_from(earlier, language)
        if language and not self.redone:
            self._tree = _parse(language, self.source, at_once)

    @property
    def root(self) -> Node | None:
        return self._tree.root_node if self._tree else None

    def _grow_from(self, earlier: "Parse", language: Language) -> Hunk | None:
        """Not with a syntax error, from which the parser would recover by the file's past."""
        if not earlier._tree or earlier._tree.root_node.has_error:
            return None
        change, old = extent(earlier._lines, self._lines), earlier._tree.copy()
        start = len(_encoded(self._lines[: change.start]))
        end = start + len(_encoded(earlier._lines[change.start : change.end]))
        new_end = end + len(self.source) - len(earlier.source)
        old.edit(start, end, new_end, (change.start, 0), (change.end, 0), (change.new_end, 0))
        tree = self._tree = _parse(language, self.source, False, old)
        if not tree or tree.root_node.has_error:
            return None
        # An edit can change the meaning of lines beyond it, and what a comment belongs to.
        more = old.changed_ranges(tree)
        first = min([change.start, *(span.start_point.row for span in more)]) - 1
        last = max([change.new_end, *(span.end_point.row for span in more)]) + 1
        return Hunk(first, last - (change.new_end - change.end), first, last)

    def find(self, kinds: str, within: tuple[int, int] | None = None) -> list[Node]:
        """The nodes of these kinds. Those that the grammar lacks are passed over."""
        return self.query(_any_of(self._language, kinds), within) if self._language else []

    def query(self, pattern: str, within: tuple[int, int] | None = None) -> list[Node]:
        """The nodes that match as `@it`, of those that reach into the lines `within`."""
        if not self._language or not self.root:
            return []
        cursor = tree_sitter.QueryCursor(_compiled(self._language, pattern))
        if within:
            cursor.set_point_range((within[0], 0), (within[1], 0))
        nodes = cursor.captures(self.root).get("it", [])
        return sorted(nodes, key=lambda node: (node.start_byte, -node.end_byte))


def likest(versions: Sequence[list[str]], lines: list[str]) -> int | None:
    """The index of the version to grow `lines` from, if any is like them."""
    found, least = None, len(lines) // 2 + 1
    for index, version in enumerate(versions):
        change = extent(version, lines)
        if change.new_end - change.start < least:
            found, least = index, change.new_end - change.start
        if least < _FEW_LINES:
            break
    return found


def _encoded(lines: list[str]) -> bytes:
    return join_lines(lines).encode(errors="replace")


@cache
def _any_of(language: Language, kinds: str) -> str:
    grammar = _grammar(language)
    known = [f"({kind})" for kind in kinds.split() if grammar.id_for_node_kind(kind, True)]
    return f"[{' '.join(known)}] @it"


def _parse(
    language: Language, source: bytes, at_once: bool, old: Tree | None = None
) -> Tree | None:
    parser = tree_sitter.Parser(_grammar(language))
    if at_once:
        return parser.parse(source)
    # Feeding small pieces lets other threads run meanwhile, and lets the deadline end the input.
    deadline = time.monotonic() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.monotonic() < deadline else b""

    tree = parser.parse(read, old) if old else parser.parse(read)
    return tree if time.monotonic() < deadline else None


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    module = importlib.import_module(f"tree_sitter_{language.package or language.name}")
    return tree_sitter.Language(getattr(module, language.loader)())


@cache
def _compiled(language: Language, pattern: str) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(language), pattern)
