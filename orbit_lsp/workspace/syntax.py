"""An outline of a file from tree-sitter: its definitions, statements, imports and comments."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from tree_sitter import Node

from orbit_lsp.workspace.diff import Hunk
from orbit_lsp.workspace.languages import PYTHON, Language, language_of
from orbit_lsp.workspace.parsing import Parse, likest
from orbit_lsp.workspace.text import plain_lines, words

_BLOCK_LINES = 256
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
_DOCSTRING = "(expression_statement . (string) @it .)"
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

    def moved(self, lines: int) -> "Definition":
        start, end, body = self.start + lines, self.end + lines, self.body + lines
        return Definition(start, end, self.symbol, self.is_function, self.signature, body)


_recent: deque["Outline"] = deque(maxlen=8)


@lru_cache(maxsize=8)
def outline(path: str, text: str) -> "Outline":
    return _by_way_of(tuple(_recent), language_of(path), plain_lines(text))


def _by_way_of(
    known: Iterable["Outline"], language: Language | None, lines: list[str]
) -> "Outline":
    """The outline of `lines`, made from the likest known one at the cost of what differs."""
    known = [file for file in dict.fromkeys(known) if file.language is language]
    if same := next((f for f in known if len(f.lines) == len(lines) and f.lines == lines), None):
        return same
    index = likest([file.lines for file in known], lines)
    earlier = None if index is None else known[index]
    _recent.appendleft(file := Outline(language, lines, earlier=earlier))
    return file


def fragment(language: Language | None, lines: list[str]) -> "Outline":
    """The outline of code that stands outside any file."""
    if language and language.name == "php" and lines and not lines[0].startswith("<?"):
        lines = [f"<?php {lines[0]}", *lines[1:]]
    return Outline(language, lines)


class Outline:
    """Empty for a language with no grammar, and for a file that takes too long to parse.

    `earlier` is another version of the file. It saves time, and changes nothing else.
    `Parse` explains `at_once`.
    """

    def __init__(
        self,
        language: Language | None,
        lines: list[str],
        at_once: bool = False,
        *,
        earlier: "Outline | None" = None,
    ) -> None:
        self.language = language
        self.lines = lines
        self._parse: Parse = Parse(language, lines, at_once, earlier._parse if earlier else None)
        self._source = self._parse.source
        self._prose_blocks: dict[int, frozenset[int]] = {}
        if earlier and self._parse.redone and "definitions" in vars(earlier):
            self._carry_over(earlier.definitions, self._parse.redone)

    def _carry_over(self, old: list[Definition], change: Hunk) -> None:
        """The definitions outside `change` stay, provided that those around it hold the same."""
        new = self._definitions(Span(max(change.start, 0), change.new_end))
        touched = [item for item in old if item.end > change.start and item.start < change.end]
        if _overhang(touched, change.start, change.end) == _overhang(
            new, change.start, change.new_end
        ):
            found, shift = iter(new), change.new_end - change.end
            above = [
                d if d.end <= change.start else next(found) for d in old if d.start < change.start
            ]
            below = [item.moved(shift) for item in old if item.start >= change.end]
            self.definitions = [*above, *found, *below]

    @property
    def root(self) -> Node | None:
        """The tree. Its offsets count the bytes of the joined lines."""
        return self._parse.root

    @cached_property
    def definitions(self) -> list[Definition]:
        """In the order of the file, so that one comes before those inside it."""
        return self._definitions()

    def _definitions(self, within: Span | None = None) -> list[Definition]:
        return [
            Definition(*self._extent(node), symbol, _is_function(node.type), *self._head(node))
            for node, symbol in self._named(within)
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

    def long_strings(self, within: Span | None = None) -> list[Span]:
        kinds = "string template_string raw_string_literal string_literal verbatim_string_literal"
        spans = map(_span, self._find(f"{kinds} heredoc_body", within))
        return [span for span in spans if span.end - span.start > 1]

    @cached_property
    def statements(self) -> list[Span]:
        """The top-level statements, comments included."""
        return [_span(node) for node in self.root.named_children] if self.root else []

    @cached_property
    def imports(self) -> list[Span]:
        pattern = re.compile(self.language.imports if self.language else "")
        return [
            span
            for span in self.statements
            if pattern.match(" ".join(self.lines[span.start : min(span.end, span.start + 40)]))
        ]

    @cached_property
    def imported_words(self) -> set[str]:
        return words(" ".join(map(self.text_of, self.imports)))

    def text_of(self, span: Span) -> str:
        return "\n".join(self.lines[span.start : span.end])

    @property
    def prose(self) -> Set[int]:
        """The lines that hold nothing but a comment or a docstring."""
        return _Lines(self._prose_in, len(self.lines), self._prose_blocks)

    def _prose_in(self, within: Span) -> frozenset[int]:
        nodes = self._find("comment line_comment block_comment", within)
        if self.language is PYTHON:
            nodes += self._parse.query(_DOCSTRING, (within.start, within.end))
        alone = [
            _span(node)
            for node in nodes
            if not self._source[node.start_byte - node.start_point.column : node.start_byte].strip()
        ]
        spans = (range(max(s.start, within.start), min(s.end, within.end)) for s in alone)
        return frozenset(line for span in spans for line in span)

    @cached_property
    def faults(self) -> list[int]:
        """The lines on which the parser lost its way."""
        if not self.root or not self.root.has_error:
            return []
        lost = self._parse.query("[(ERROR) (MISSING)] @it")
        return [node.start_point.row for node in lost] or [0]

    def replaced(self, start: int, end: int, lines: list[str]) -> "Outline":
        return self.changed_to([*self.lines[:start], *lines, *self.lines[end:]])

    def changed_to(self, lines: list[str]) -> "Outline":
        return _by_way_of((self, *_recent), self.language, lines)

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
        return self.root and self.root.named_descendant_for_point_range(*span)

    def _named(self, within: Span | None = None) -> Iterator[tuple[Node, str]]:
        around: list[tuple[int, str]] = []
        for node in self._find(self.language.definitions if self.language else "", within):
            if not (name := self._name(node)):
                continue
            while around and around[-1][0] <= node.start_byte:
                around.pop()
            symbol = f"{around[-1][1]}.{name}" if around else name
            around.append((node.end_byte, symbol))
            yield node, symbol

    def _find(self, kinds: str, within: Span | None) -> list[Node]:
        return self._parse.find(kinds, (within.start, within.end) if within else None)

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


@dataclass(frozen=True, eq=False)
class _Lines(Set[int]):
    """Line numbers, found a block at a time: an edit asks about few, however long its file."""

    find: Callable[[Span], frozenset[int]]
    total: int
    blocks: dict[int, frozenset[int]]

    def __contains__(self, line: object) -> bool:
        if not (isinstance(line, int) and 0 <= line < self.total):
            return False
        if (start := line - line % _BLOCK_LINES) not in self.blocks:
            self.blocks[start] = self.find(Span(start, start + _BLOCK_LINES))
        return line in self.blocks[start]

    def __iter__(self) -> Iterator[int]:
        return (line for line in range(self.total) if line in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    _from_iterable = frozenset


def _overhang(items: list[Definition], start: int, end: int) -> list[tuple[str, int, int]]:
    """The definitions that reach beyond some lines, and by how much on either side."""
    reach = ((item.symbol, max(start - item.start, 0), max(item.end - end, 0)) for item in items)
    return [(symbol, above, below) for symbol, above, below in reach if above or below]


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
