"""How the importers of a definition in an ES module follow it."""

import re
from collections.abc import Iterator

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, changed, left
from orbit_lsp.workers.exact.files import relative_strings, specifier
from orbit_lsp.workers.exact.moving import Move, top_of
from orbit_lsp.workers.exact.resolver import Module
from orbit_lsp.workers.exact.script_resolver import ScriptResolver
from orbit_lsp.workers.exact.source import Node, Source, Splice, insertion, relisted

_ASSIGNED = (
    *("assignment_expression.left", "augmented_assignment_expression.left"),
    "update_expression.argument",
)


def is_es_module(source: Source) -> bool:
    return any(line.startswith(("export ", "import ")) for line in source.lines)


class ScriptMove(Move):
    def __init__(self, code: Codebase, path: str, name: str, to: str) -> None:
        self._script = ScriptResolver(code)
        super().__init__(self._script, path, name, to)
        if any(re.match(r"export\s+default\b", node.text) for node in self.statements()):
            raise UsageError(f"{name} is the default export of {path}. Move the file instead.")
        for shared in (*self.kept(), *self.own_needs()):
            for node in self.uses(shared):
                is_across = (top_of(node) in self.statements()) != (shared == name)
                if is_across and node.slot in _ASSIGNED:
                    raise UsageError(
                        f"{path}:{node.line + 1} sets {shared}, which an importer cannot do. "
                        "Move it by hand."
                    )
                is_early = not node.inside(*self._script.functions, "export_clause")
                if is_across and is_early and node.kind == "identifier" and self._is_mutual():
                    raise UsageError(
                        f"{path}:{node.line + 1} needs {shared} as it loads, and the two files "
                        f"would import each other. Move {', '.join(self.own_needs())} first."
                    )

    def _is_mutual(self) -> bool:
        return bool(self.kept() and self.own_needs())

    def origin_of(self, binding: Node) -> tuple[str, str]:
        statement, entry = top_of(binding), binding.parent
        if not (written := statement.text_of("source")[1:-1]):
            return statement.text, binding.text
        module = self._script.file_named(written, binding.source.path) or written
        return module, entry.text_of("name") or entry.kind

    def moved_text(self, statement: Node, start: int, end: int) -> str:
        text = super().moved_text(statement, start, end)
        is_exported = statement.kind == "export_statement"
        return text if is_exported else text.replace(statement.text, f"export {statement.text}", 1)

    def imports_for(self, name: str, bindings: list[Node]) -> list[str]:
        statement, entry = top_of(bindings[0]), bindings[0].parent
        if not (string := statement["source"]):
            return [statement.text]
        written = string.text[1:-1]
        if path := self._script.file_named(written, self.source.path):
            written = specifier(path, self.destination.path, written)
        what = {"import_specifier": f"{{ {entry.text} }}", "namespace_import": entry.text}.get(
            entry.kind, name
        )
        keyword = "import type" if statement.text.startswith("import type ") else "import"
        return [self._line(f"{keyword} {what}", written, self.source)]

    def import_of(self, name: str, home: Source, importer: Source) -> str:
        return self._line(f"import {{ {name} }}", self._path(home, importer), importer)

    def imports_module(self, importer: Source, home: Source) -> bool:
        return False  # ES modules may import each other.

    def _would_circle(self) -> bool:
        return False

    def is_offered(self, name: str) -> bool:
        return False  # `export { name }` is a use like any other.

    def followers(self) -> Iterator[Finding]:
        for statement in self.statements(self.own_needs()) if self.own_needs() else ():
            if statement.kind != "export_statement":
                yield changed(statement, "is now exported", insertion(statement.start, "export "))
        for name, bindings in self.needed().items():
            statement, listed = top_of(bindings[0]), bindings[0].parent.parent
            if listed.kind == "named_imports" and listed.children[0] == bindings[0].parent:
                spare = {n for n in self.needed() if not self.is_used_by_rest(n)}
                staying = [n for n in listed.children if n.children[-1].text not in spare]
                if name in spare:
                    yield changed(statement, "is no longer needed here", _keeping(listed, staying))
        for source in filter(
            self._script.reads,
            self.code.mentioning(self.source.path.rpartition("/")[2].partition(".")[0]),
        ):
            for string in relative_strings(source):
                if self._script.file_named(string.text[1:-1], source.path) == self.source.path:
                    yield from self._in_statement(top_of(string))
            for node in source.named(self.names[0]):
                if self._script.value(self._script.receiver(node)) == Module(self.source.path):
                    if any(map(self._script.is_lexical, source.named(node.text))):
                        yield left(node, f"{node.text} means something else in this file", "failed")
                        continue
                    needs = (
                        []
                        if source == self.destination
                        else [self.import_of(node.text, self.destination, source)]
                    )
                    yield changed(
                        node, "names the new place", node.parent.becomes(node.text), imports=needs
                    )

    def _in_statement(self, statement: Node) -> Iterator[Finding]:
        source, name = statement.source, self.names[0]
        path, margin = self._path(self.destination, source), statement.start
        if re.match(r"export\s*\*\s*from", statement.text):
            line = self._line(f"export {{ {name} }}", path, source)
            yield changed(statement, f"no longer brings {name}", insertion(margin, f"{line}\n"))
        for listed in (n for n in statement.walk() if n.kind in ("named_imports", "export_clause")):
            going = [entry for entry in listed.children if entry.text_of("name") == name]
            if going:
                splices = [_keeping(listed, [e for e in listed.children if e not in going])]
                keyword = " ".join(re.findall(r"^\w+|(?<=^\w{6} )type\b", statement.text))
                line = self._line(
                    f"{keyword} {{ {', '.join(e.text for e in going)} }}", path, source
                )
                splices += [insertion(margin, f"{line}\n")] * (source != self.destination)
                yield changed(statement, "imports from the new place", *splices)

    def _path(self, home: Source, importer: Source) -> str:
        habits = [
            n.text[1:-1] for source in (importer, self.source) for n in relative_strings(source)
        ]
        usual = ".js" if re.search(r"\.[cm]?js$", home.path) else ""
        return specifier(home.path, importer.path, next(iter(habits), usual))

    def _line(self, what: str, path: str, importer: Source) -> str:
        """With the file's own quotes and semicolons."""
        habit = re.search(r"""from (["']).*["'](;?)""", importer.text or self.source.text)
        quote, end = habit.groups() if habit else ('"', ";")
        return f"{what} from {quote}{path}{quote}{end}"


def _keeping(listed: Node, staying: list[Node]) -> Splice:
    statement = top_of(listed)
    if staying or (listed.parent.kind == "import_clause" and len(listed.parent.children) > 1):
        return relisted(listed, [(node, (node.span,)) for node in staying])
    return Splice(
        statement.start, listed.source.start_of(listed.source.line_at(statement.end) + 1), ()
    )
