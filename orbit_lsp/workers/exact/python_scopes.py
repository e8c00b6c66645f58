"""Where Python binds and looks up names: all that the syntax of one file tells."""

import re
from collections.abc import Iterator

from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.resolver import Resolver
from orbit_lsp.workers.exact.source import Node, Source
from orbit_lsp.workspace.languages import PYTHON

IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
COMPREHENSIONS = (
    *("list_comprehension", "set_comprehension", "dictionary_comprehension"),
    "generator_expression",
)
_PATTERNS = {
    *("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "tuple", "list"),
    *("dictionary_splat_pattern", "parenthesized_expression"),
}
_TARGETS = {
    *("assignment.left", "augmented_assignment.left", "for_statement.left", "for_in_clause.left"),
    *("as_pattern_target.", "named_expression.name", "splat_pattern."),
    *("function_definition.name", "class_definition.name"),
}
_PARAMETERS = {
    *("parameters.", "lambda_parameters.", "typed_parameter.", "default_parameter.name"),
    "typed_default_parameter.name",
}


class PythonScopes(Resolver):
    classes = ("class_definition",)
    functions = ("function_definition", "lambda")
    constructors = ("__init__", "__new__")

    def __init__(self, code: Codebase) -> None:
        super().__init__(code)
        self._declared: dict[tuple[Source, str], dict[Node | None, str]] = {}

    def reads(self, source: Source) -> bool:
        return source.language is PYTHON

    def scope_bound(self, name: Node) -> Node | None:
        if receiver := self.receiver(name):
            is_set = _outermost_pattern(name.parent).slot in _TARGETS - {
                "augmented_assignment.left"
            }
            return self._class_behind(receiver) if is_set else None
        target = _outermost_pattern(name)
        if target.slot in _PARAMETERS:
            return name.inside(*self.functions)
        is_captured = name.parent.slot in ("case_pattern.", "keyword_pattern.") and (
            name.parent.kind == "dotted_name" and name.parent.children == [name]
        )
        if not (target.slot in _TARGETS or is_captured or is_import_binding(name)):
            return None
        leaks = target.slot == "named_expression.name"
        scopes = self.scopes_around(name, name.text)
        return next(scope for scope in scopes if not (leaks and scope.kind in COMPREHENSIONS))

    def scopes_around(self, node: Node, name: str) -> Iterator[Node]:
        if (node.source, name) not in self._declared:
            self._declared[node.source, name] = {
                item.inside("function_definition"): item.parent.kind
                for item in node.source.named(name)
                if item.parent.kind in ("global_statement", "nonlocal_statement")
            }
        declared = self._declared[node.source, name]
        is_nested = is_global = False
        for part in node.upwards():
            scope = part.parent
            if scope is part:
                yield scope
            elif is_global:
                continue
            elif scope.kind in COMPREHENSIONS:
                first = next(n for n in scope.children if n.kind == "for_in_clause")["right"]
                if not (first and node.start in first.span):
                    is_nested = True
                    yield scope
            elif scope.kind in self.classes + self.functions and (
                part == scope["body"] or (part == scope["parameters"] and self.is_parameter(node))
            ):
                is_global = declared.get(scope) == "global_statement"
                if scope not in declared and not (is_nested and scope.kind in self.classes):
                    yield scope
                is_nested = True

    def is_parameter(self, binding: Node) -> bool:
        return _outermost_pattern(binding).slot in _PARAMETERS

    def is_lexical(self, name: Node) -> bool:
        if name.inside(*IMPORTS):
            return is_import_binding(name)
        return not (self.receiver(name) or self.keyword_of(name) or name.slot == "keyword_pattern.")

    def receiver(self, name: Node) -> Node | None:
        holder = name.parent
        if holder.kind == "attribute":
            return holder["object"] if holder["attribute"] == name else None
        if holder.kind in ("member_type", "dotted_name") and not name.inside(*IMPORTS):
            at = holder.children.index(name)
            return holder.children[at - 1] if at else None
        return None

    def call_of(self, name: Node) -> Node | None:
        whole = name.parent if self.receiver(name) else name
        return whole.parent if whole.slot == "call.function" else None

    def callee(self, call: Node) -> Node | None:
        function, arguments = call["function"], call["arguments"]
        is_partial = call.text_of("function").rpartition(".")[2] == "partial"
        return (
            arguments.children[0] if is_partial and arguments and arguments.children else function
        )

    def keyword_of(self, name: Node) -> Node | None:
        is_keyword = name.parent.kind == "keyword_argument" and name.parent["name"] == name
        return name.parent.parent.parent if is_keyword else None

    def _class_behind(self, name: Node) -> Node | None:
        """The class of a method's first parameter, which `name` may be."""
        for method in name.upwards():
            if method.kind == "function_definition" and (listed := method["parameters"]):
                first = re.match(r"\w*", listed.children[0].text if listed.children else "")
                if first and first[0] == name.text:
                    owner = method.inside(*self.classes, *self.functions)
                    is_method = owner and owner.kind in self.classes
                    return owner if is_method and not decorated(method, "staticmethod") else None
        return None


def decorated(function: Node, name: str) -> bool:
    """Whether it has a decorator whose last name matches."""
    above = function.parent.children[:-1] if function.parent.kind == "decorated_definition" else []
    return any(re.match(rf"@([\w.]+\.)?({name})\b", item.text) for item in above)


def _outermost_pattern(node: Node) -> Node:
    while node.parent.kind in _PATTERNS:
        node = node.parent
    return node


def is_import_binding(name: Node) -> bool:
    if name.parent.kind == "aliased_import":
        return True
    is_entry = name.parent.kind == "dotted_name" and name.parent.parent.kind in IMPORTS
    return is_entry and name.parent.slot.endswith(".name") and name.parent.children[0] == name
