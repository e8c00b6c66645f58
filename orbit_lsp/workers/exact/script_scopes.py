"""Where JavaScript and TypeScript bind names: all that the syntax of one file tells."""

import re

from orbit_lsp.workers.exact.resolver import Kind, Meaning, Resolver, Symbol, Value
from orbit_lsp.workers.exact.source import Node, Source

SCRIPTS = ("javascript", "typescript", "tsx")
_BLOCKS = ("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body")
TYPES = ("interface_declaration", "object_type")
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
SHORTHANDS = ("shorthand_property_identifier", "shorthand_property_identifier_pattern")
RESERVED = """await break case catch class const continue debugger default delete do else enum
export extends false finally for function if import in instanceof let new null return static super
switch this throw true try typeof var void while with yield"""


def is_script(source: Source) -> bool:
    return bool(source.language and source.language.name in SCRIPTS)


class ScriptScopes(Resolver):
    classes = (
        *("class_declaration", "abstract_class_declaration", "class", "enum_declaration", "object"),
        *TYPES,
    )
    functions = (
        *("function_declaration", "generator_function_declaration", "function_expression"),
        *("generator_function", "arrow_function", "method_definition", "function_signature"),
        *("method_signature", "abstract_method_signature", "function_type"),
    )
    constructors = ("constructor",)

    def reads(self, source: Source) -> bool:
        return is_script(source)

    def scope_bound(self, name: Node) -> Node | None:
        if receiver := self.receiver(name):
            if name.parent.slot != "assignment_expression.left":
                return None
            if is_exports(receiver):
                return name.source.root
            return self._class_behind(receiver) if receiver.kind == "this" else None
        if name.slot in _MEMBERS or name.kind == "shorthand_property_identifier":
            owner = name.inside(*self.classes)
            return name.source.root if owner and is_exported_object(owner) else owner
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
        if declares or is_import_binding(name):
            return holder.inside("program", *self.functions, *(() if is_hoisted else _BLOCKS))
        return None

    def is_parameter(self, binding: Node) -> bool:
        return _outermost_pattern(binding).slot in _PARAMETERS

    def is_lexical(self, name: Node) -> bool:
        if name.parent.kind in ("import_specifier", "export_specifier"):
            statement = name.inside("export_statement")
            is_local = statement and not statement["source"] and name.parent["name"] == name
            return bool(is_local) or is_import_binding(name)
        return not self.receiver(name) and not name.kind.endswith("property_identifier")

    def is_variable(self, name: Node) -> bool:
        return name.kind in SHORTHANDS or super().is_variable(name)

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


def _outermost_pattern(node: Node) -> Node:
    while node.slot in _PATTERNS:
        node = node.parent
    return node


def is_import_binding(name: Node) -> bool:
    holder = name.parent
    if holder.kind == "import_specifier":
        return holder.children[-1] == name
    return holder.kind in ("import_clause", "namespace_import")


def _is_field(name: Node) -> bool:
    holder = name.parent
    return holder.kind.endswith("_parameter") and any(
        child.type in ("accessibility_modifier", "readonly") for child in holder.raw.children
    )


def is_exports(node: Node) -> bool:
    return node.end - node.start < 15 and node.text in ("exports", "module.exports")


def is_exported_object(node: Node) -> bool:
    target = node.parent["left"]
    return node.kind == "object" and target is not None and is_exports(target)
