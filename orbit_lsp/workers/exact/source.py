"""A file with its syntax tree, and edits to it by offset."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import tree_sitter

from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import decode, encode, join_lines, plain_lines

_NAME = re.compile("identifier|^name$|^constant$")


@dataclass(frozen=True)
class Splice:
    """Bytes `start:end` become `parts`. A range stands for old bytes, with their own splices."""

    start: int
    end: int
    parts: tuple[str | range, ...]


class Source:
    """Offsets count the bytes of the text with plain line ends and no byte order mark."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.language = language_of(path)
        self.lines = plain_lines(text)
        self.data = encode(join_lines(self.lines))
        self._named: dict[str, list[Node]] = {}

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.language, self.lines)

    @cached_property
    def root(self) -> "Node | None":
        return Node(self, self.outline.root) if self.outline.root else None

    @cached_property
    def is_utf8(self) -> bool:
        declared = re.search(r"(?m)^#.*coding[:=]\s*([-\w]+)", "\n".join(self.lines[:2]))
        is_other = declared and not declared[1].lower().startswith("utf")
        return not (is_other or re.search("[\udc80-\udcff]", self.text))

    def offsets(self, word: str) -> list[int]:
        """Wherever the whole word stands, in code or not."""
        pattern = re.escape(encode(word))
        return [
            m.start() for m in re.finditer(rb"%b(?<!\w%b)(?!\w)" % (pattern, pattern), self.data)
        ]

    def named(self, name: str) -> list["Node"]:
        """The identifiers that are spelt so."""
        if name not in self._named:
            nodes = filter(None, map(self.node_at, self.offsets(name)))
            self._named[name] = [node for node in nodes if node.is_name and node.text == name]
        return self._named[name]

    def node_at(self, offset: int) -> "Node | None":
        raw = self.root and self.root.raw.named_descendant_for_byte_range(offset, offset + 1)
        return Node(self, raw) if raw else None

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def start_of(self, line: int) -> int:
        return self._starts[min(line, len(self.lines))]

    def around(self, offset: int) -> tuple[str, str]:
        """The offset's line: what comes before it, and the rest."""
        line = self.line_at(offset)
        return self.cut(self.start_of(line), offset), self.cut(offset, self.start_of(line + 1) - 1)

    def cut(self, start: int, end: int) -> str:
        return decode(self.data[start:end])

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The new text, stored as the old one was."""
        ordered = sorted(dict.fromkeys(splices), key=lambda s: (s.start, s.end > s.start, -s.end))
        starts = [splice.start for splice in ordered]

        def render(start: int, end: int, first: int) -> Iterator[str]:
            for number in range(max(first, bisect_left(starts, start)), bisect_right(starts, end)):
                splice = ordered[number]
                if start <= splice.start and splice.end <= end:
                    yield self.cut(start, splice.start)
                    for part in splice.parts:
                        if isinstance(part, str):
                            yield part
                        else:
                            yield from render(part.start, part.stop, number + 1)
                    start = splice.end
            yield self.cut(start, end)

        return restyle(self.text, plain_lines("".join(render(0, len(self.data), 0))))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(b"\n", self.data))]


@dataclass(frozen=True)
class Node:
    """A node that knows its file."""

    source: Source
    raw: tree_sitter.Node

    def __getitem__(self, field: str) -> "Node | None":
        child = self.raw.child_by_field_name(field)
        return Node(self.source, child) if child else None

    @property
    def kind(self) -> str:
        return self.raw.type

    @property
    def is_name(self) -> bool:
        return bool(_NAME.search(self.kind)) and not self.raw.named_child_count

    @property
    def start(self) -> int:
        return self.raw.start_byte

    @property
    def end(self) -> int:
        return self.raw.end_byte

    @property
    def span(self) -> range:
        return range(self.start, self.end)

    @property
    def line(self) -> int:
        return self.raw.start_point.row

    @property
    def text(self) -> str:
        return self.source.cut(self.start, self.end)

    @cached_property
    def parent(self) -> "Node":
        """The root is its own parent."""
        return Node(self.source, above) if (above := self.raw.parent) else self

    @cached_property
    def children(self) -> list["Node"]:
        """Without punctuation and comments."""
        named = self.raw.named_children
        return [Node(self.source, child) for child in named if not child.is_extra]

    @cached_property
    def slot(self) -> str:
        """Its parent's kind and the field that it fills there, such as `call.function`."""
        holder = self.parent.raw
        if self.parent is self:
            return "."
        return f"{holder.type}.{holder.field_name_for_child(holder.children.index(self.raw)) or ''}"

    def text_of(self, field: str) -> str:
        return child.text if (child := self[field]) else ""

    def upwards(self) -> Iterator["Node"]:
        """Itself, and all that holds it."""
        node = self
        yield node
        while node.parent is not node:
            yield (node := node.parent)

    def inside(self, *kinds: str) -> "Node | None":
        return next((node for node in self.parent.upwards() if node.kind in kinds), None)

    def walk(self, *not_into: str) -> Iterator["Node"]:
        """All that it holds, in the order of the file."""
        waiting = self.children[::-1]
        while waiting:
            yield (node := waiting.pop())
            waiting += [] if node.kind in not_into else node.children[::-1]

    def becomes(self, *parts: str | range) -> Splice:
        return Splice(self.start, self.end, parts)


Item = tuple[Node | None, tuple[str | range, ...]]
"""An entry of a list: the old one that it stands for, if any, and its new parts."""


def insertion(offset: int, text: str) -> Splice:
    return Splice(offset, offset, (text,))


def relisted(holder: Node, items: list[Item], old: list[Node] | None = None) -> Splice:
    """A list with other items in its old layout. `old` is given if it is not all that is held."""
    old, source = old or holder.children, holder.source
    if not old or not items:
        parts = [part for _, new in items for part in (", ", *new)]
        return Splice(holder.start + 1, holder.end - 1, tuple(parts[1:]))
    gaps = {a: source.cut(a.end, b.start) for a, b in pairwise(old)}
    margin = source.around(old[-1].start)[0]
    usual = ", " if margin.strip() else f",\n{margin}"
    parts = []
    for was, new in items:
        gap = gaps.get(was, "") if was else ""
        parts += [*new, gap if "\n" in gap else usual]
    return Splice(old[0].start, old[-1].end, tuple(parts[:-1]))
