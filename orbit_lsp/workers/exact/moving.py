"""Moves a top-level definition to another file, with the imports that both then need."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Finding, Step, changed, left
from orbit_lsp.workers.exact.prose import own_folder
from orbit_lsp.workers.exact.resolver import Resolver, Symbol
from orbit_lsp.workers.exact.source import Node, Source, Splice, insertion

_MOST_TAKEN_ALONG = 12


class Move(ABC):
    """What languages share. Each says how its imports are written."""

    gap = 1
    """The blank lines between definitions."""

    def __init__(self, resolver: Resolver, path: str, name: str, to: str) -> None:
        self.resolver, self.code = resolver, resolver.code
        self.source, self.destination = self.code.source(path), self.code.source(to)
        root = self.source.root
        if not root or not self._is_defined(root, name):
            raise UsageError(f"{path} has no top-level definition of {name}. Only those can move.")
        if path == to:
            raise UsageError(f"{name} is in {to} already.")
        self.root = root
        self.names = [name]
        if self._would_circle():
            self._take_helpers()
        for moved in self.names:
            if self.destination.root and self._is_defined(self.destination.root, moved):
                raise UsageError(f"{to} already defines {moved}. Rename one of them first.")
            self._check_free(moved)
        for statement in self.statements():
            self._check_statement(statement)

    @abstractmethod
    def origin_of(self, binding: Node) -> tuple[str, str]:
        """The module and the name that an import takes, however it is spelt."""

    @abstractmethod
    def imports_for(self, name: str, bindings: list[Node]) -> list[str]:
        """How the destination gets a name that the source imports."""

    @abstractmethod
    def import_of(self, name: str, home: Source, importer: Source) -> str: ...

    @abstractmethod
    def imports_module(self, importer: Source, home: Source) -> bool:
        """Whether loading one loads the other, for more than the names that move."""

    @abstractmethod
    def is_offered(self, name: str) -> bool:
        """Whether the source lists a name among its exports, apart from defining it."""

    @abstractmethod
    def followers(self) -> Iterator[Finding]:
        """The edits to imports and qualified names, the source's own included."""

    def step(self) -> Step:
        needs = [s for name, nodes in self.needed().items() for s in self._supply(name, nodes)]
        back = [self.import_of(name, self.destination, self.source) for name in self.kept()]
        findings = list(self.followers())
        findings += [
            left(node, f"changes {name} only if {self.source.path} is loaded", "failed")
            for name in self.names
            for node in self.uses(name)
            if top_of(node).start == node.start
            and re.match(rf"{re.escape(name)}[\[.]", top_of(node).text)
        ]
        texts = []
        for statement in self.statements():
            start, end = self._lines(statement)
            texts.append(self.moved_text(statement, start, end))
            while end < len(self.source.lines) and not self.source.lines[end].strip():
                end += 1
            while (
                end == len(self.source.lines) and start and not self.source.lines[start - 1].strip()
            ):
                start -= 1
            if posixpath.dirname(self.source.path) != posixpath.dirname(self.destination.path):
                findings += own_folder(self.source, statement.span)
            cut = Splice(self.source.start_of(start), self.source.start_of(end), ())
            is_asked = statement in self.statements(self.names[:1])
            reason = f"moved to {self.destination.path}" + f", as {self.names[0]} needs it" * (
                not is_asked
            )
            findings.append(changed(statement, reason, cut, imports=back))
        gap, at = "\n" * self.gap, self.landing()
        is_last = at == len(self.destination.data)
        text = gap * bool(at and is_last) + gap.join(texts) + gap * (not is_last)
        reason = f"now defines {', '.join(self.names)}"
        findings.append(
            Finding(self.destination, at, "changed", reason, [insertion(at, text)], needs)
        )
        return Step(findings)

    def moved_text(self, statement: Node, start: int, end: int) -> str:
        return self.source.cut(self.source.start_of(start), self.source.start_of(end))

    def landing(self) -> int:
        """Above the destination's first use of it, which may run as the file loads."""
        there = self.destination
        uses = [node for name in self.names for node in there.named(name)]
        tops = [top_of(node) for node in uses if "import" not in top_of(node).kind]
        tops += [
            s
            for s in (there.root.children if there.root else [])
            if s.text.startswith("if __name__")
        ]
        return (
            there.start_of(self._lines(min(tops, key=lambda n: n.start))[0])
            if tops
            else len(there.data)
        )

    def statements(self, names: list[str] | None = None) -> list[Node]:
        bound = (self._bindings(self.root, name) for name in names or self.names)
        return sorted({top_of(node) for nodes in bound for node in nodes}, key=lambda n: n.start)

    def needed(self) -> dict[str, list[Node]]:
        """The source's other top-level names that the moving code uses, with their bindings."""
        return {
            name: self._bindings(self.root, name)
            for statement in self.statements()
            for name in self._words(statement)
            if name not in self.names and any(n.start in statement.span for n in self.uses(name))
        }

    def kept(self) -> list[str]:
        """The moving names that the source goes on needing."""
        return [name for name in self.names if self.is_used_by_rest(name) or self.is_offered(name)]

    def is_used_by_rest(self, name: str) -> bool:
        moving, bindings = self.statements(), self._bindings(self.root, name)
        return any(top_of(node) not in moving and node not in bindings for node in self.uses(name))

    def uses(self, name: str) -> list[Node]:
        """Of one of the source's top-level names."""
        resolver = self.resolver
        nodes = filter(None, map(self.source.node_at, self.source.offsets(name)))
        return [
            node
            for node in nodes
            if (node.text == name and resolver.is_variable(node))
            or (not node.is_name and node.inside("type"))
            if next(resolver.visible(node, name), None) == self.root
        ]

    def own_needs(self) -> list[str]:
        return [name for name in self.needed() if self._is_defined(self.root, name)]

    def _check_free(self, name: str) -> None:
        """The destination must not use the name for something else."""
        resolver, there = self.resolver, self.destination
        own = resolver.looked_up(self.root, name)
        for node in filter(resolver.is_variable, there.named(name)):
            is_top = next(resolver.visible(node, name), there.root) == there.root
            if is_top and resolver.looked_up(node, name) not in (own, None):
                raise UsageError(
                    f"{there.path}:{node.line + 1} uses another {name}. Rename one of them first."
                )

    def _check_statement(self, statement: Node) -> None:
        """It must bring nothing else along, and each of its names must keep its meaning."""
        source, there, resolver = self.source, self.destination, self.resolver
        if not (statement.text.isascii() or (source.is_utf8 and there.is_utf8)):
            raise UsageError(f"Save {source.path} and {there.path} in UTF-8 first.")
        lines = range(statement.line, source.line_at(statement.end - 1) + 1)
        for other in (node for node in self.root.children if node.text != ";"):
            if other != statement and (
                other.line in lines or source.line_at(other.end - 1) in lines
            ):
                raise UsageError(
                    f"{source.path}:{lines[0] + 1} has two statements. Split it first."
                )
        for name in (word for word in self._words(statement) if word not in self.names):
            ours = self._bindings(self.root, name)
            if any(node.start in statement.span for node in ours):
                raise UsageError(
                    f"{source.path}:{statement.line + 1} also defines {name}. Split it first."
                )
            theirs = self._bindings(there.root, name) if there.root else []
            if not theirs or not any(
                node.start in statement.span
                and resolver.is_variable(node)
                and next(resolver.visible(node, name), self.root) == self.root
                for node in source.named(name)
            ):
                continue
            one, its = (resolver.looked_up(root, name) for root in (self.root, theirs[0]))
            origins = [
                {self.origin_of(n) for n in side if resolver.imported(n)} for side in (ours, theirs)
            ]
            if not ((isinstance(one, Symbol) and one == its) or origins[0] & origins[1]):
                raise UsageError(f"{self.names[0]} uses {name}, and {there.path} has another.")

    def _supply(self, name: str, bindings: list[Node]) -> list[str]:
        if self.destination.root and self._is_defined(self.destination.root, name):
            return []
        if self._is_defined(self.root, name):
            return [self.import_of(name, self.source, self.destination)]
        return self.imports_for(name, bindings)

    def _would_circle(self) -> bool:
        goes_back = self.kept() or self.imports_module(self.source, self.destination)
        if goes_back and self.imports_module(self.destination, self.source) and self.kept():
            raise UsageError(
                f"{self.destination.path} imports {self.source.path}, which would have to import "
                f"{self.names[0]} back. Choose another file."
            )
        return bool(goes_back and self.own_needs())

    def _take_helpers(self) -> None:
        """The two files must not import each other, so what the definition needs goes with it."""
        while more := self.own_needs():
            self.names += more
            if len(self.names) > _MOST_TAKEN_ALONG:
                raise UsageError(
                    f"{self.names[0]} needs {', '.join(self.names[1:6])} and more from "
                    f"{self.source.path}, which needs it in turn. Move those first."
                )

    def _bindings(self, root: Node, name: str) -> list[Node]:
        bound = self.resolver.bindings(root.source, name).get(root, [])
        return list(filter(self.resolver.is_lexical, bound))

    def _is_defined(self, root: Node, name: str) -> bool:
        return any(not self.resolver.imported(node) for node in self._bindings(root, name))

    def _words(self, statement: Node) -> list[str]:
        return list(dict.fromkeys(re.findall(r"[^\W\d][\w$]*", statement.text)))

    def _lines(self, statement: Node) -> tuple[int, int]:
        """With the comment that sits on top of it, unless that opens the file."""
        source, start = statement.source, statement.line
        while start - 1 in source.outline.prose and _is_comment(source, start - 1):
            start -= 1
        is_header = not start and re.match(r"#!|# -\*-|#.*coding[:=]", source.lines[0])
        return statement.line if is_header else start, source.line_at(statement.end - 1) + 1


def top_of(node: Node) -> Node:
    return list(node.upwards())[-2]


def _is_comment(source: Source, line: int) -> bool:
    node = source.node_at(source.start_of(line + 1) - 2)
    return bool(node and "comment" in node.kind)
