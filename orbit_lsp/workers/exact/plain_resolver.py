"""For the languages whose scopes Orbit does not know: definitions and parameters alone."""

import re

from orbit_lsp.workers.exact.resolver import Kind, Meaning, Resolver, Symbol
from orbit_lsp.workers.exact.script_scopes import is_script
from orbit_lsp.workers.exact.source import Node, Source
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Definition

_DECLARES = re.compile(
    r"parameter\w*\.(name|pattern|declarator|)$|(field|let|const|var|static)_(declaration|spec|item)"
    r"\.(name|pattern|declarator)|(variable|init)_declarator\.(name|declarator)|enum\w*\.name"
)
_STANDARD = """get set add put remove clear size length len count push pop insert append contains
equals toString hashCode compareTo getName getValue getKey getMessage getClass getPath getType
isEmpty is_empty to_string to_s name value next map filter find first last read write open close
run start stop clone new format parse Add Remove Count Length Name Value ToString String Error Close
Read Write Get Set Len"""


class PlainResolver(Resolver):
    """A use is never traced to its definition, so it is settled by which names exist at all."""

    standard_members = frozenset(_STANDARD.split())

    def reads(self, source: Source) -> bool:
        return source.language not in (None, PYTHON) and not is_script(source)

    def definitions(self, name: str) -> dict[Symbol, list[Node]]:
        found: dict[Symbol, list[Node]] = {}
        for source in filter(self.reads, self.code.mentioning(name)):
            for node in source.named(name):
                if symbol := self._declared(node):
                    found.setdefault(symbol, []).append(node)
        return found

    def kind_of(self, binding: Node) -> Kind:
        if item := self._definition(binding):
            return (
                "class" if not item.is_function else "method" if "." in item.symbol else "function"
            )
        if self.is_parameter(binding):
            return "parameter"
        around = binding.source.outline.enclosing(binding.line)
        return "attribute" if around and not around[-1].is_function else "variable"

    def _definition(self, name: Node) -> Definition | None:
        is_named = name.slot.endswith((".name", ".declarator")) and not _DECLARES.search(name.slot)
        is_named = is_named and name.slot != "method_invocation.name"
        for item in name.source.outline.by_name.get(name.text, []) if is_named else []:
            if item.start <= name.line < item.body:
                return item
        return None

    def _declared(self, name: Node) -> Symbol | None:
        if item := self._definition(name):
            return Symbol(name.source.path, item.symbol.rpartition(".")[0], name.text)
        node = name.parent if name.parent.kind == "variable_name" else name
        is_short = node.parent.slot == "short_var_declaration.left"
        if not (is_short or _DECLARES.search(node.slot)):
            return None
        around = name.source.outline.enclosing(name.line)
        return Symbol(name.source.path, around[-1].symbol if around else "", name.text)

    def _meaning(self, name: Node) -> Meaning:
        if symbol := self._declared(name):
            return symbol
        if self.receiver(name):
            return None
        around = name.source.outline.enclosing(name.line)
        functions = {item.symbol for item in around if item.is_function}
        earlier = (
            self._declared(n) for n in name.source.named(name.text)[::-1] if n.start < name.start
        )
        return next((s for s in earlier if s and s.owner in functions), None)

    def receiver(self, name: Node) -> Node | None:
        before = name.source.around(name.start)[0]
        first = name.parent.children[0]
        return first if before.endswith((".", "->", "::")) and first != name else None

    def is_parameter(self, binding: Node) -> bool:
        return any("parameter" in node.kind for node in (binding.parent, binding.parent.parent))

    def is_lexical(self, name: Node) -> bool:
        return not self.receiver(name)
