"""An outline of a file from tree-sitter: its definitions, statements, imports and comments."""

import importlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import tree_sitter
from tree_sitter import Node

from orbit_lsp.workspace.languages import PYTHON, Language, language_of
from orbit_lsp.workspace.text import join_lines, plain_lines, words

PARSE_SECONDS = 5.0

_CHUNK = 4096
_FUNCTION_VALUES = frozenset(
    {"arrow_function", "function_expression", "generator_function", "function_definition", "class"}
)
# These are definitions only when the value they bind is a function.
_BINDINGS = frozenset(
    {"variable_declarator", "field_definition", "public_field_definition", "pair", "field"}
    | {"assignment_expression", "assignment_statement"}
)
_WRAPPERS = frozenset(
    {"decorated_definition", "export_statement", "template_declaration", "expression_statement"}
    | {"lexical_declaration", "variable_declaration", "type_declaration"}
)
_NOT_IN_NAMES = re.compile(r"<.*>|[\s&'\"]")
_ATTRIBUTES = frozenset({"attribute_item", "decorator"})
_BLOCKS = re.compile(
    r"(^module|program|source_file|_unit|chunk|block|body|body_statement|compound_statement"
    r"|statement_list|declaration_list)$"
)
_CONTAINERS = re.compile("class|module|mod_|impl|trait|interface|struct|enum|record|union|type_")


@dataclass(frozen=True)
class Span:
    """Lines `start` up to but not including `end`, from 0."""

    start: int
    end: int


@dataclass(frozen=True)
class Definition(Span):
    symbol: str
    """The name with those of the definitions around it, such as `Cart.total`."""
    is_function: bool
    signature: str
    body: int
    """The first line after its heading."""

    @property
    def name(self) -> str:
        return self.symbol.rpartition(".")[2]


@lru_cache(maxsize=8)
def outline(path: str, text: str) -> "Outline":
    return Outline(language_of(path), plain_lines(text))


def fragment(language: Language | None, lines: list[str]) -> "Outline":
    """The outline of code that stands outside any file."""
    if language and language.name == "php" and lines and not lines[0].startswith("<?"):
        lines = [f"<?php {lines[0]}", *lines[1:]]
    return Outline(language, lines)


class Outline:
    """Empty for a language with no grammar, and for a file that takes too long to parse.

    With `at_once`, other threads run all through the parse, but it cannot be cut short.
    """

    def __init__(self, language: Language | None, lines: list[str], at_once: bool = False) -> None:
        self.language = language
        self.lines = lines
        self._source = join_lines(lines).encode(errors="replace")
        self._root = _parse(language, self._source, at_once) if language else None

    @property
    def root(self) -> Node | None:
        """The tree. Its offsets count the bytes of the joined lines."""
        return self._root

    @cached_property
    def definitions(self) -> list[Definition]:
        """In the order of the file, so that one comes before those inside it."""
        return [
            Definition(*self._extent(node), symbol, _is_function(node.type), *self._head(node))
            for node, symbol in self._named()
        ]

    def extents(self) -> list[tuple[int, int, str, bool]]:
        """The first four fields of each definition, which take far less time than all of them."""
        return [
            (*self._extent(node), symbol, _is_function(node.type)) for node, symbol in self._named()
        ]

    @cached_property
    def by_name(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for item in self.definitions:
            found.setdefault(item.name, []).append(item)
        return found

    @cached_property
    def long_strings(self) -> list[Span]:
        kinds = "string template_string raw_string_literal string_literal verbatim_string_literal"
        spans = map(_span, self._find(f"{kinds} heredoc_body"))
        return [span for span in spans if span.end - span.start > 1]

    @cached_property
    def statements(self) -> list[Span]:
        """The top-level statements, comments included."""
        return [_span(node) for node in self._root.named_children] if self._root else []

    @cached_property
    def imports(self) -> list[Span]:
        pattern = re.compile(self.language.imports if self.language else "")
        return [
            span
            for span in self.statements
            if span.start not in self.prose
            and pattern.match(" ".join(self.lines[span.start : min(span.end, span.start + 40)]))
        ]

    @cached_property
    def imported_words(self) -> set[str]:
        return words(" ".join(map(self.text_of, self.imports)))

    def text_of(self, span: Span) -> str:
        return "\n".join(self.lines[span.start : span.end])

    @cached_property
    def prose(self) -> frozenset[int]:
        """The lines that hold nothing but a comment or a docstring."""
        nodes = self._find("comment line_comment block_comment")
        if self.language is PYTHON:
            nodes += self._query("(expression_statement . (string) @it .)")
        alone = [
            _span(node)
            for node in nodes
            if not self._source[node.start_byte - node.start_point.column : node.start_byte].strip()
        ]
        return frozenset(line for span in alone for line in range(span.start, span.end))

    @cached_property
    def faults(self) -> list[int]:
        """The lines on which the parser lost its way."""
        if not self._root or not self._root.has_error:
            return []
        return [node.start_point.row for node in self._query("[(ERROR) (MISSING)] @it")] or [0]

    def replaced(self, start: int, end: int, lines: list[str]) -> "Outline":
        return Outline(self.language, [*self.lines[:start], *lines, *self.lines[end:]])

    def enclosing(self, line: int) -> list[Definition]:
        """The definitions around a line, outermost first."""
        return [item for item in self.definitions if item.start <= line < item.end]

    def statement_at(self, line: int, column: int) -> Span:
        """The smallest statement or comment that holds a character."""
        node = self._node_at(line, column)
        while node and node.parent:
            if node.type.endswith("comment") or _BLOCKS.search(node.parent.type):
                return _span(node)
            node = node.parent
        return Span(line, line + 1)

    def _node_at(self, line: int, column: int) -> Node | None:
        start = len(self.lines[line][:column].encode(errors="replace"))
        span = (line, start), (line, start + 1)
        return self._root and self._root.named_descendant_for_point_range(*span)

    def _named(self) -> Iterator[tuple[Node, str]]:
        around: list[tuple[int, str]] = []
        for node in self._find(self.language.definitions if self.language else ""):
            if not (name := self._name(node)):
                continue
            while around and around[-1][0] <= node.start_byte:
                around.pop()
            symbol = f"{around[-1][1]}.{name}" if around else name
            around.append((node.end_byte, symbol))
            yield node, symbol

    def _find(self, kinds: str) -> list[Node]:
        return self._query(_any_of(self.language, kinds)) if self.language else []

    def _query(self, pattern: str) -> list[Node]:
        if not self.language or not self._root:
            return []
        cursor = tree_sitter.QueryCursor(_compiled(self.language, pattern))
        nodes = cursor.captures(self._root).get("it", [])
        return sorted(nodes, key=lambda node: (node.start_byte, -node.end_byte))

    def _text(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def _name(self, node: Node) -> str | None:
        if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
            return None
        named = None
        if node.type in _BINDINGS:
            value = node.named_children[-1]
            if node.type == "assignment_statement" and value.named_children:
                named, value = node.named_children[0], value.named_children[0]
            if value.type not in _FUNCTION_VALUES:
                return None
        named = named or _field(node, "name", "declarator", "property", "key", "left", "type")
        while named and named.type.endswith("declarator") and named.named_children:
            named = _field(named, "declarator") or named.named_children[0]
        if not named:
            return None
        name = self._text(named.start_byte, named.end_byte)
        if receiver := node.child_by_field_name("receiver"):
            owner = self._text(receiver.start_byte, receiver.end_byte)
            name = ".".join([*re.findall(r"\w+", owner.partition("[")[0])[-1:], name])
        return name if name.isidentifier() else re.sub(":+", ".", _NOT_IN_NAMES.sub("", name))

    def _extent(self, node: Node) -> tuple[int, int]:
        """A definition's lines, with its decorators and the comment that sits on top of it."""
        while (parent := node.parent) and parent.type in _WRAPPERS:
            if sum(child.type == node.type for child in parent.named_children) > 1:
                break
            node = parent
        start, end = node.start_point.row, _end(node)
        while (above := node.prev_named_sibling) and _end(above) == start:
            row = above.start_point.row
            is_comment = self.language is not PYTHON and row in self.prose
            if not (is_comment or above.type in _ATTRIBUTES):
                break
            node, start = above, row
        return start, end

    def _head(self, node: Node) -> tuple[str, int]:
        """The definition up to its body, on one line, and the number of the line after that."""
        holders = (node, *node.named_children[-1:])
        body = next(filter(None, (_field(holder, "body") for holder in holders)), None)
        end = body.start_byte if body else self._source.find(b"\n", node.start_byte)
        head = self._text(node.start_byte, end).rstrip()
        return " ".join(head[:400].split()), node.start_point.row + head.count("\n") + 1


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _span(node: Node) -> Span:
    return Span(node.start_point.row, _end(node))


def _end(node: Node) -> int:
    row, column = node.end_point
    return row + (column > 0)


@cache
def _is_function(kind: str) -> bool:
    return not _CONTAINERS.search(kind)


@cache
def _any_of(language: Language, kinds: str) -> str:
    grammar = _grammar(language)
    known = [f"({kind})" for kind in kinds.split() if grammar.id_for_node_kind(kind, True)]
    return f"[{' '.join(known)}] @it"


def _parse(language: Language, source: bytes, at_once: bool) -> Node | None:
    parser = tree_sitter.Parser(_grammar(language))
    if at_once:
        return parser.parse(source).root_node
    # Feeding small pieces lets other threads run meanwhile, and lets the deadline end the input.
    deadline = time.monotonic() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.monotonic() < deadline else b""

    tree = parser.parse(read)
    return tree.root_node if time.monotonic() < deadline else None


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    module = importlib.import_module(f"tree_sitter_{language.package or language.name}")
    return tree_sitter.Language(getattr(module, language.loader)())


@cache
def _compiled(language: Language, pattern: str) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(language), pattern)
