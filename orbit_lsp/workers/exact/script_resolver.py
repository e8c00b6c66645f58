"""What the names of JavaScript and TypeScript refer to, in ES modules and in CommonJS."""

import posixpath
import re
from typing import Literal

from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.resolver import (
    FOREIGN,
    Meaning,
    Module,
    Symbol,
    Thing,
    Ties,
    Twin,
    Value,
)
from orbit_lsp.workers.exact.script_scopes import (
    SHORTHANDS,
    TYPES,
    ScriptScopes,
    is_exported_object,
    is_exports,
    is_import_binding,
)
from orbit_lsp.workers.exact.source import Node

_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts", ".json")
_LITERALS = ("string", "template_string", "number", "array", "regex", "true", "false")
_GLOBALS = {
    *("console", "Math", "JSON", "Object", "Array", "Promise", "Map", "Set", "Date", "Error"),
    *("RegExp", "Number", "String", "Symbol", "Buffer", "URL", "process", "document"),
}
_STANDARD = """length size name message value type data id key keys values entries get set has add
delete clear push pop shift unshift slice splice concat join map filter reduce find some every sort
reverse includes indexOf forEach split replace trim match test exec then catch finally call apply
bind toString on once off emit write read end close send log error warn info next done status body
headers url path json text"""


class ScriptResolver(ScriptScopes):
    standard_members = frozenset(_STANDARD.split())

    def __init__(self, code: Codebase) -> None:
        super().__init__(code)
        self._exports: dict[tuple[Module, str], tuple[Meaning, Value]] = {}

    # Meanings.

    def _meaning(self, name: Node) -> Meaning:
        if self.is_variable(name):
            return self.looked_up(name, name.text)
        if receiver := self.receiver(name):
            return self.member(self.value(receiver), name.text)[0]
        if name.slot == "pair_pattern.key":
            return self.member(self._unpacked(name.parent.parent), name.text)[0]
        if name.parent.kind in ("import_specifier", "export_specifier"):
            return self._specified(name)
        scope = self.scope_bound(name)
        return self.defined_in(scope, name.text) if scope else None

    def _specified(self, name: Node) -> Meaning:
        if name.parent["alias"] == name:
            return Symbol(name.source.path, "", name.text)
        statement = name.inside("import_statement", "export_statement")
        return self.member(self._module_named(statement and statement["source"]), name.text)[0]

    def twin(self, name: Node) -> Twin | None:
        if name.kind == "shorthand_property_identifier" and (scope := self.scope_bound(name)):
            return Twin(self.defined_in(scope, name.text), "{other}: {own}", True)
        if name.kind in SHORTHANDS and (pattern := name.inside("object_pattern")):
            return Twin(self.member(self._unpacked(pattern), name.text)[0], "{other}: {own}", True)
        if name.parent.kind == "import_specifier" and not name.parent["alias"]:
            return Twin(self._specified(name), "{other} as {own}")
        return None

    def kin(self, everyone: dict[Symbol, list[Node]]) -> Ties:
        """Types are structural: a literal is taken for an interface that its keys fit."""
        found = {other: self.scope_bound(nodes[0]) for other, nodes in everyone.items()}
        owners = {other: owner for other, owner in found.items() if owner}
        typed = [other for other, owner in owners.items() if owner.kind in TYPES]
        if len(typed) != 1:
            return {}
        members = _keys(owners[typed[0]]["body"] or owners[typed[0]])
        keys = {other: _keys(owner) for other, owner in owners.items() if owner.kind == "object"}
        return {typed[0]: {o for o in keys if keys[o] <= members or len(keys[o] & members) > 1}}

    def quoted(self, string: Node, offset: int, name: str) -> Meaning | Literal["text"]:
        if string.text[1:-1] != name:
            return "text"
        holder = string.parent
        is_spied = holder.kind == "arguments" and re.search(
            r"\b(spyOn|stub|spy)$", holder.parent.text_of("function")
        )
        if string.slot == "subscript_expression.index" or (
            is_spied and holder.children[0] != string
        ):
            found = self.member(self.value(holder.children[0]), name)[0]
            return found or (None if is_spied else "text")
        return "text"

    # Modules.

    def file_named(self, specifier: str, importer: str) -> str | None:
        if not re.match(r"\.\.?(/|$)", specifier):
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
        stems = (path, re.sub(r"\.[cm]?jsx?$", "", path), posixpath.normpath(f"{path}/index"))
        names = [path, *(stem + suffix for stem in stems for suffix in _SUFFIXES)]
        return next((name for name in names if name in self.code.files), None)

    def _module_named(self, string: Node | None) -> Value:
        if not string:
            return None
        if path := self.file_named(string.text[1:-1], string.source.path):
            return Module(path)
        # A bundler's alias, or the package's own name, may lead back into the workspace.
        first = string.text[1:-1].partition("/")[0]
        is_near = re.fullmatch(r"[.@~#$].?|[~#$].*|src|lib|app", first)
        return None if is_near else FOREIGN

    def imported(self, binding: Node) -> tuple[Meaning, Value] | None:
        name, holder = binding.text, binding.parent
        if is_import_binding(binding) and (statement := binding.inside("import_statement")):
            module = self._module_named(statement["source"])
            if holder.kind == "namespace_import":
                return None, module
            wanted = holder.text_of("name") or "default"
            meaning, value = self.member(module, wanted)
            return (meaning if wanted == name or meaning is not FOREIGN else None), value
        if (
            binding.kind == "shorthand_property_identifier_pattern"
            and holder.kind == "object_pattern"
        ):
            whole = self._unpacked(holder)
            is_import = isinstance(whole, Module) or "require(" in holder.parent.text_of("value")
            return self.member(whole, name) if is_import else None
        given = holder["value"] if holder.kind == "variable_declarator" else None
        if given and given.text.startswith("require("):
            if given.kind == "member_expression" and given.text_of("property") == name:
                return self.member(self.value(given["object"]), name)
            if isinstance(module := self.value(given), Module):
                meaning, value = self.exported(module, "default")
                return (meaning, value) if meaning else (None, module)
        return None

    def exported(self, module: Module, name: str) -> tuple[Meaning, Value]:
        if (module, name) not in self._exports:
            self._exports[module, name] = None, None
            if root := self.code.source(module.stem).root:
                self._exports[module, name] = self._export(root, name)
        return self._exports[module, name]

    def _export(self, root: Node, name: str) -> tuple[Meaning, Value]:
        if name == "default" and (found := _default_export(root)):
            return self.looked_up(root, found.text), self._named_value(root, found.text)
        if root in self.bindings(root.source, name):
            return self.defined_in(root, name), self.value_in(root, name)
        whole = self.value(_default_export(root)) if b"module.exports" in root.source.data else None
        if isinstance(whole, Thing) and (member := self.member(whole, name))[0]:
            return member
        for node in root.source.named(name):
            if node.parent.kind == "export_specifier" and node.parent.children[-1] == node:
                statement, own = node.parent.parent.parent, node.parent.text_of("name")
                if not statement["source"]:
                    return self.meaning(node), self._named_value(root, own)
                return self.meaning(node), self.member(
                    self._module_named(statement["source"]), own
                )[1]
        for statement in root.children:
            if re.match(r"export\s*\*\s*from|module\.exports\s*=\s*require\(", statement.text):
                string = next(node for node in statement.walk() if node.kind == "string")
                if isinstance((inner := self.member(self._module_named(string), name))[0], Symbol):
                    return inner
        return None, None

    # Values.

    def _unpacked(self, pattern: Node) -> Value:
        holder = pattern.parent
        if hint := holder["type"]:
            return self._hinted(hint)
        return self.value(holder["value"]) if holder.kind == "variable_declarator" else None

    def _named_value(self, node: Node, name: str) -> Value:
        scope = next(self.visible(node, name), None)
        return self.value_in(scope, name) if scope else FOREIGN if name in _GLOBALS else None

    def _value(self, node: Node) -> Value:
        if is_exports(node):
            return Module(node.source.path)
        if node.kind in _LITERALS:
            return FOREIGN
        if node.kind in ("parenthesized_expression", "await_expression", "non_null_expression"):
            return self.value(node.children[0])
        if node.kind == "object":
            return Thing("instance", node)
        if node.kind in ("this", "super") and (cls := self._class_behind(node)):
            if node.kind == "this":
                return (
                    Module(node.source.path) if is_exported_object(cls) else Thing("instance", cls)
                )
            base = next(iter(self.bases(cls)), None)
            return base if node.slot == "call_expression.function" else self.instance_of(base)
        if node.kind in ("member_expression", "nested_type_identifier"):
            holder = self.value(node.children[0])
            return None if holder is FOREIGN else self.member(holder, node.children[-1].text)[1]
        if node.kind == "generic_type":
            return self.value(node["name"])
        if node.kind == "new_expression":
            return self.instance_of(self.value(node["constructor"]))
        if node.kind == "call_expression":
            return self._result(node)
        return self._named_value(node, node.text) if node.is_name else None

    def _result(self, call: Node) -> Value:
        arguments = call["arguments"]
        if call.text_of("function") in ("require", "import") and arguments and arguments.children:
            first = arguments.children[0]
            return self._module_named(first) if first.kind == "string" else None
        function = self.value(call["function"])
        if not isinstance(function, Thing) or function.kind != "function":
            return None
        hint = function.node["return_type"]
        return self._hinted(hint) if hint else self.returned(function.node)

    def _bound_value(self, binding: Node) -> Value:
        holder = (binding.parent if self.receiver(binding) else binding).parent
        if self.defined_by(binding):
            return None
        if binding.kind == "shorthand_property_identifier":
            is_same = next(self.visible(binding, binding.text), None) == self.scope_bound(binding)
            return None if is_same else self._named_value(binding, binding.text)
        if hint := holder["type"]:
            return self._hinted(hint)
        if holder.kind == "pair_pattern":
            return self.member(self._unpacked(holder.parent), holder.text_of("key"))[1]
        is_given = not self.is_parameter(binding) and holder.kind != "for_in_statement"
        return self.value(holder["value"] or holder["right"]) if is_given else None

    def _hinted(self, hint: Node) -> Value:
        parts = [part for part in hint.children if part.text not in ("null", "undefined")]
        if hint.kind in ("type_annotation", "union_type"):
            return self._hinted(parts[0]) if len(parts) == 1 else None
        if hint.kind in ("array_type", "predefined_type"):
            return None if hint.text in ("any", "unknown", "object") else FOREIGN
        return self.instance_of(self.value(hint))

    def bases(self, cls: Node) -> list[Value]:
        clauses = [n for n in cls.children if n.kind in ("class_heritage", "extends_type_clause")]
        listed = [item for clause in clauses for item in clause.children]
        flat = [n for item in listed for n in (item.children if "clause" in item.kind else [item])]
        return [self.value(item) for item in flat]


def _default_export(root: Node) -> Node | None:
    """Its name, if it has one."""
    for statement in root.children:
        if re.match(r"export\s+default\b|module\.exports\s*=", statement.text):
            given = statement.children[-1]
            given = given["right"] or given
            return given if given.is_name else given["name"]
    return None


def _keys(holder: Node) -> set[str]:
    names = (item["key"] or item["name"] or item for item in holder.children)
    return {name.text for name in names if name.kind.endswith("identifier")}
