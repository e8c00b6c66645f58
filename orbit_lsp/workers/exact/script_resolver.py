"""What the names of JavaScript and TypeScript refer to, in ES modules and in CommonJS."""

import posixpath
import re
from typing import Literal

from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.resolver import (
    FOREIGN,
    Kind,
    Meaning,
    Module,
    Resolver,
    Symbol,
    Thing,
    Ties,
    Twin,
    Value,
)
from orbit_lsp.workers.exact.source import Node, Source

SCRIPTS = ("javascript", "typescript", "tsx")
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts", ".json")
_BLOCKS = ("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body")
_TYPES = ("interface_declaration", "object_type")
_NAMED_WITHIN = ("function_expression", "generator_function", "class")
_PATTERNS = {
    *("object_pattern.", "array_pattern.", "rest_pattern.", "pair_pattern.value"),
    *("assignment_pattern.left", "object_assignment_pattern.left"),
}
_PARAMETERS = {
    *("formal_parameters.", "required_parameter.pattern", "optional_parameter.pattern"),
    "arrow_function.parameter",
}
_MEMBERS = {
    *("method_definition.name", "field_definition.property", "public_field_definition.name"),
    *("method_signature.name", "abstract_method_signature.name", "property_signature.name"),
    *("pair.key", "enum_body.name", "enum_assignment.name"),
}
_SHORTHANDS = ("shorthand_property_identifier", "shorthand_property_identifier_pattern")
_LITERALS = ("string", "template_string", "number", "array", "regex", "true", "false")
_STANDARD = """length size name message value type data id key keys values entries get set has add
delete clear push pop shift unshift slice splice concat join map filter reduce find some every sort
reverse includes indexOf forEach split replace trim match test exec then catch finally call apply
bind toString on once off emit write read end close send log error warn info next done status body
headers url path json text"""

RESERVED = """await break case catch class const continue debugger default delete do else enum
export extends false finally for function if import in instanceof let new null return static super
switch this throw true try typeof var void while with yield"""


def is_script(source: Source) -> bool:
    return bool(source.language and source.language.name in SCRIPTS)


class ScriptResolver(Resolver):
    classes = (
        *("class_declaration", "abstract_class_declaration", "class", "enum_declaration", "object"),
        *_TYPES,
    )
    functions = (
        *("function_declaration", "generator_function_declaration", "function_expression"),
        *("generator_function", "arrow_function", "method_definition", "function_signature"),
        *("method_signature", "abstract_method_signature", "function_type"),
    )
    constructors = ("constructor",)
    standard_members = frozenset(_STANDARD.split())

    def __init__(self, code: Codebase) -> None:
        super().__init__(code)
        self._exports: dict[tuple[Module, str], tuple[Meaning, Value]] = {}

    def reads(self, source: Source) -> bool:
        return is_script(source)

    # Scopes.

    def scope_bound(self, name: Node) -> Node | None:
        if receiver := self.receiver(name):
            if name.parent.slot != "assignment_expression.left":
                return None
            if _is_exports(receiver):
                return name.source.root
            return self._class_behind(receiver) if receiver.kind == "this" else None
        if name.slot in _MEMBERS or name.kind == "shorthand_property_identifier":
            owner = name.inside(*self.classes)
            return name.source.root if owner and _is_exported_object(owner) else owner
        target = _outermost_pattern(name)
        holder = target.parent
        if target.slot in _PARAMETERS or target.slot == "type_parameter.name":
            return name.inside(*self.functions, *self.classes)
        if target.slot == "catch_clause.parameter" or (
            target.slot == "for_in_statement.left" and holder["kind"]
        ):
            return holder
        if holder.kind in _NAMED_WITHIN and holder["name"] == name:
            return holder
        is_hoisted = holder.parent.kind == "variable_declaration"
        declares = re.search(
            r"(declarator|declaration|function_signature|_module)\.name$", target.slot
        )
        if declares or _is_import_binding(name):
            return holder.inside("program", *self.functions, *(() if is_hoisted else _BLOCKS))
        return None

    def is_parameter(self, binding: Node) -> bool:
        return _outermost_pattern(binding).slot in _PARAMETERS

    def is_lexical(self, name: Node) -> bool:
        if name.parent.kind in ("import_specifier", "export_specifier"):
            statement = name.inside("export_statement")
            is_local = statement and not statement["source"] and name.parent["name"] == name
            return bool(is_local) or _is_import_binding(name)
        return not self.receiver(name) and not name.kind.endswith("property_identifier")

    def is_variable(self, name: Node) -> bool:
        return name.kind in _SHORTHANDS or super().is_variable(name)

    def receiver(self, name: Node) -> Node | None:
        is_member = name.parent.kind in ("member_expression", "nested_type_identifier")
        return name.parent.children[0] if is_member and name.parent.children[0] != name else None

    def call_of(self, name: Node) -> Node | None:
        whole = name.parent if self.receiver(name) else name
        is_callee = whole.slot in ("call_expression.function", "new_expression.constructor")
        return whole.parent if is_callee else None

    def defined_by(self, binding: Node) -> Node | None:
        holder = (binding.parent if self.receiver(binding) else binding).parent
        given = holder["value"] or holder["right"]
        if given and given != binding and not self.is_parameter(binding):
            return given if given.kind in (*self.functions, "class") else None
        return super().defined_by(binding)

    def name_of(self, definition: Node) -> Node | None:
        holder = definition.parent
        if definition["name"] or definition not in (holder["value"], holder["right"]):
            return definition["name"]
        name = holder["name"] or holder["key"] or holder["property"] or holder["left"]
        name = name["property"] or name if name else None
        return name if name and name.is_name else None

    def _class_behind(self, this: Node) -> Node | None:
        for node in this.upwards():
            if node.kind in self.functions and node.kind not in (
                "arrow_function",
                "method_definition",
            ):
                return None
            if node.kind == "class_body" or (
                node.slot == "object." and node.kind == "method_definition"
            ):
                return node.parent
        return None

    # A constructor's `private size` is both its parameter and a member of its class.

    def symbol(self, scope: Node, name: str) -> Symbol:
        bound = self.bindings(scope.source, name).get(scope, [])
        return super().symbol(scope.parent.parent if any(map(_is_field, bound)) else scope, name)

    def kind_of(self, binding: Node) -> Kind:
        return "attribute" if _is_field(binding) else super().kind_of(binding)

    def member_among(self, classes: list[Node], name: str) -> tuple[Meaning, Value]:
        for cls in classes:
            if cls in (bound := self.bindings(cls.source, name)):
                return super().member_among([cls], name)
            for scope, (first, *_) in bound.items():
                if (
                    scope.kind == "method_definition"
                    and scope.parent.parent == cls
                    and _is_field(first)
                ):
                    return self.symbol(scope, name), self.value_in(scope, name)
        return None, None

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
        if name.kind in _SHORTHANDS and (pattern := name.inside("object_pattern")):
            return Twin(self.member(self._unpacked(pattern), name.text)[0], "{other}: {own}", True)
        if name.parent.kind == "import_specifier" and not name.parent["alias"]:
            return Twin(self._specified(name), "{other} as {own}")
        return None

    def kin(self, everyone: dict[Symbol, list[Node]]) -> Ties:
        """Types are structural: a literal is taken for an interface that its keys fit."""
        found = {other: self.scope_bound(nodes[0]) for other, nodes in everyone.items()}
        owners = {other: owner for other, owner in found.items() if owner}
        typed = [other for other, owner in owners.items() if owner.kind in _TYPES]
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
        if _is_import_binding(binding) and (statement := binding.inside("import_statement")):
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
        if _is_exports(node):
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
                    Module(node.source.path) if _is_exported_object(cls) else Thing("instance", cls)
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


_GLOBALS = {
    *("console", "Math", "JSON", "Object", "Array", "Promise", "Map", "Set", "Date", "Error"),
    *("RegExp", "Number", "String", "Symbol", "Buffer", "URL", "process", "document"),
}


def _outermost_pattern(node: Node) -> Node:
    while node.slot in _PATTERNS:
        node = node.parent
    return node


def _is_import_binding(name: Node) -> bool:
    holder = name.parent
    if holder.kind == "import_specifier":
        return holder.children[-1] == name
    return holder.kind in ("import_clause", "namespace_import")


def _is_field(name: Node) -> bool:
    holder = name.parent
    return holder.kind.endswith("_parameter") and any(
        child.type in ("accessibility_modifier", "readonly") for child in holder.raw.children
    )


def _is_exports(node: Node) -> bool:
    return node.end - node.start < 15 and node.text in ("exports", "module.exports")


def _is_exported_object(node: Node) -> bool:
    target = node.parent["left"]
    return node.kind == "object" and target is not None and _is_exports(target)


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
