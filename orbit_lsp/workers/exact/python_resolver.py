"""What Python's names refer to, through imports, values and type hints."""

import argparse
import collections
import datetime
import io
import logging
import pathlib
import re
import threading
from typing import Literal

from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.python_modules import Modules, stem_of
from orbit_lsp.workers.exact.python_scopes import (
    COMPREHENSIONS,
    IMPORTS,
    PythonScopes,
    decorated,
    is_import_binding,
)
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
from orbit_lsp.workers.exact.source import Node, Source
from orbit_lsp.workspace.testing import is_test_file

_LITERALS = {
    *("string", "concatenated_string", "integer", "float", "true", "false", "list", "tuple"),
    *("set", "dictionary", *COMPREHENSIONS),
}
_COMMON_TYPES = (
    *(str, bytes, list, dict, set, int, float, type, BaseException, io.TextIOWrapper, re.Match),
    *(re.Pattern, pathlib.Path, datetime.datetime, collections.deque, collections.Counter),
    *(logging.Logger, threading.Thread, argparse.ArgumentParser),
)
_MAKES_FOREIGN = re.compile(
    r"(\w+\.)*(str|bytes|int|float|list|dict|set|frozenset|tuple|sorted|open|len|repr|compile"
    r"|defaultdict|deque|getLogger|(?!\w*Mock|Type)[A-Z]\w+)"
)
_SAYS_NOTHING = re.compile(
    r"(\w+\.)*(Any|object|Self|Callable|[Tt]ype|Union|Annotated|_?[A-Z]{1,2})"
)
_PASSES_THROUGH = re.compile(r"(\w+\.)*(Optional|ClassVar|Final)")
_BY_NAME = re.compile(r"(\w+\.)*((get|set|has|del)attr|patch\.object)")


class PythonResolver(PythonScopes):
    standard_members = frozenset(name for kind in _COMMON_TYPES for name in dir(kind))

    def __init__(self, code: Codebase) -> None:
        super().__init__(code)
        self.modules = Modules(code.files)
        self._exports: dict[tuple[Module, str], tuple[Meaning, Value]] = {}

    def module_of(self, path: str) -> str:
        return stem_of(path)

    # Meanings.

    def _meaning(self, name: Node) -> Meaning:
        if name.inside(*IMPORTS) and not is_import_binding(name):
            entry = name.parent.parent
            is_member = entry.kind == "aliased_import" and entry.parent.kind != "import_statement"
            return self._from_import(entry.parent, name.text)[0] if is_member else FOREIGN
        if receiver := self.receiver(name):
            return self.member(self.value(receiver), name.text)[0]
        if call := self.keyword_of(name):
            return self._parameter(call, name.text)
        if name.slot == "keyword_pattern." and (pattern := name.inside("class_pattern")):
            return self.member(self.value(pattern.children[0].children[-1]), name.text)[0]
        return self.looked_up(name, name.text)

    def looked_up(self, node: Node, name: str) -> Meaning:
        if next(self.visible(node, name), None):
            return super().looked_up(node, name)
        return self._starred(node.source, name)[0] or FOREIGN

    def _parameter(self, call: Node, name: str) -> Meaning:
        value = self.called(call) if call.kind == "call" else None
        if not isinstance(value, Thing):
            is_unsure = re.search(r"\b(_?replace|evolve)$", call.text_of("function"))
            if is_unsure and value is FOREIGN and (listed := call["arguments"]):
                return self.member(self.value(listed.children[0]), name)[0]
            return FOREIGN if value is FOREIGN and not is_unsure else None
        if value.kind == "class":
            return self.member(value, name)[0]
        bound = self.bindings(value.node.source, name).get(value.node, [])
        if any(map(self.is_parameter, bound)):
            return self.symbol(value.node, name)
        is_key = re.search(rf"""[\[(]["']{name}["']""", value.node.text)  # Of its `**` parameter.
        return self.symbol(value.node, name) if is_key else None

    def twin(self, name: Node) -> Twin | None:
        if name.parent.slot != "import_from_statement.name":
            return None
        return Twin(self._from_import(name.parent.parent, name.text)[0], "{other} as {own}")

    def kin(self, everyone: dict[Symbol, list[Node]]) -> Ties:
        """pytest hands a fixture to the parameters that have its name."""
        tied = {
            other
            for other, (first, *_) in everyone.items()
            if decorated(first.parent, "fixture")
            or (self.is_parameter(first) and _takes_fixtures(first.inside(*self.functions)))
        }
        has_fixture = any(not self.is_parameter(everyone[other][0]) for other in tied)
        return dict.fromkeys(tied, tied) if has_fixture else {}

    def is_from_library(self, receiver: Node) -> bool:
        scope = next(self.visible(receiver, receiver.text), None) if receiver.is_name else None
        bound = self.bindings(receiver.source, receiver.text)[scope] if scope else []
        for given in [_given_to(binding) for binding in bound] or [receiver]:
            call = given.children[0] if given and given.kind == "await" else given
            function, arguments = (call["function"], call["arguments"]) if call else (None, None)
            if not (function and arguments and self._is_imported(function)):
                return False
            is_given_ours = any(isinstance(self.value(n), Thing) for n in arguments.children)
            if self.value(function) is not FOREIGN or is_given_ours:
                return False
        return True

    # Modules.

    def imported(self, binding: Node) -> tuple[Meaning, Value] | None:
        if not (statement := binding.inside(*IMPORTS)):
            return None
        is_alias = binding.parent.kind == "aliased_import"
        name = binding.parent.text_of("name") if is_alias else binding.text
        if statement.kind == "import_statement":
            stem = self.modules.find(name, binding.source.path)
            meaning, value = FOREIGN, FOREIGN if stem is None else Module(stem)
            return (None if is_alias else meaning), value
        found = self._from_import(statement, name)
        return (None, found[1]) if name != binding.text else found

    def origin(self, statement: Node) -> str | None:
        """The stem of the module that a `from` import names."""
        name = re.sub(r"[\s\\]", "", statement.text_of("module_name"))
        return self.modules.find(name, statement.source.path) if name else None

    def _from_import(self, statement: Node, name: str) -> tuple[Meaning, Value]:
        stem = self.origin(statement)
        return (FOREIGN, FOREIGN) if stem is None else self.exported(Module(stem), name)

    def exported(self, module: Module, name: str) -> tuple[Meaning, Value]:
        if (module, name) not in self._exports:
            inner = f"{module.stem}/{name}".lstrip("/")
            is_module = self.modules.exists(inner)
            self._exports[module, name] = (FOREIGN, Module(inner)) if is_module else (None, None)
            if (path := self.modules.files.get(module.stem)) and (
                root := self.code.source(path).root
            ):
                if root in self.bindings(root.source, name):
                    found = self.defined_in(root, name), self.value_in(root, name)
                    self._exports[module, name] = found
                elif not is_module:
                    self._exports[module, name] = self._starred(root.source, name)
        return self._exports[module, name]

    def _starred(self, source: Source, name: str) -> tuple[Meaning, Value]:
        for statement in star_imports(source):
            if isinstance((found := self._from_import(statement, name))[0], Symbol):
                return found
        return None, None

    def dotted(self, file: str, path: str, name: str) -> Meaning:
        first, *rest = re.split("[.:]", path)
        if (stem := self.modules.find(first, file)) is None:
            return None
        value: Value = Module(stem)
        for part in rest:
            value = self.member(value, part)[1]
        return self.member(value, name)[0]

    # Values.

    def _value(self, node: Node) -> Value:
        if node.kind in _LITERALS:
            return FOREIGN
        if node.kind in ("parenthesized_expression", "await", "type") and node.children:
            return self.value(node.children[0])
        if node.kind in ("attribute", "member_type"):
            return self.value(node.children[-1])
        if node.kind == "call":
            return self._result(node)
        if node.kind != "identifier":
            return None
        if receiver := self.receiver(node):
            holder = self.value(receiver)
            if node.text == "__class__":
                return _class_of(holder)
            # An object of a foreign type may well hold one of ours.
            is_data = holder is FOREIGN and not self._is_imported(receiver)
            return None if is_data else self.member(holder, node.text)[1]
        return self._named_value(node, node.text)

    def _is_imported(self, node: Node) -> bool:
        while node.kind == "attribute":
            node = node.children[0]
        scope = next(self.visible(node, node.text), None) if node.is_name else None
        return bool(scope and self.imported(self.bindings(node.source, node.text)[scope][0]))

    def _named_value(self, node: Node, name: str) -> Value:
        if scope := next(self.visible(node, name), None):
            return self.value_in(scope, name)
        meaning, value = self._starred(node.source, name)
        return value if meaning else FOREIGN

    def _result(self, call: Node) -> Value:
        name = call.text_of("function")
        if name == "super" and (cls := call.inside(*self.classes)):
            above = self.lineage(cls)[1:]
            return Thing("instance", above[0]) if above else FOREIGN
        if name == "type" and (listed := call["arguments"]) and len(listed.children) == 1:
            return _class_of(self.value(listed.children[0]))
        value = self.value(call["function"])
        if not isinstance(value, Thing):
            if name.endswith(".parse_args"):
                return FOREIGN
            return FOREIGN if value is FOREIGN and _MAKES_FOREIGN.fullmatch(name) else None
        if value.kind != "function":
            return self.instance_of(value) if value.kind == "class" else None
        return self._given_by(value.node)

    def _given_by(self, function: Node) -> Value:
        hint = function["return_type"]
        return self._hinted(hint, hint.text) if hint else self.returned(function)

    def _bound_value(self, binding: Node) -> Value:
        holder = (binding.parent if self.receiver(binding) else binding).parent
        if self.defined_by(binding):
            return self._given_by(holder) if decorated(holder, r"\w*property") else None
        if self.is_parameter(binding) and (cls := self._class_behind(binding)):
            return Thing("class" if binding.text == "cls" else "instance", cls)
        if hint := holder["type"]:
            return self._hinted(hint, hint.text)
        if self.is_parameter(binding) and _takes_fixtures(binding.inside(*self.functions)):
            return self._fixture(binding)
        return self.value(holder["right"]) if holder.kind == "assignment" else None

    def _fixture(self, parameter: Node) -> Value:
        path = pathlib.PurePosixPath(parameter.source.path)
        for file in (path, *(folder / "conftest.py" for folder in path.parents)):
            value = self.exported(Module(stem_of(str(file))), parameter.text)[1]
            if isinstance(value, Thing) and decorated(value.node, "fixture"):
                return self._given_by(value.node)
        return None

    def _hinted(self, place: Node, hint: str) -> Value:
        hint = re.sub(r"""["'\s]|\|\s*None\b|\bNone\s*\|""", "", hint)
        name, _, inner = hint.partition("[")
        if _PASSES_THROUGH.fullmatch(name):
            return self._hinted(place, inner[:-1])
        is_union = "|" in re.sub(r"\[.*\]", "", hint) or re.search(r"\]\|", hint)
        if is_union or not re.fullmatch(r"[\w.]+", name):
            return None
        value = self.chain(place, name)
        is_vague = value is FOREIGN and (
            _SAYS_NOTHING.fullmatch(name) or self._is_alias(place, name)
        )
        return None if is_vague else self.instance_of(value)

    def _is_alias(self, place: Node, name: str) -> bool:
        """An alias or a type variable."""
        return isinstance(self.looked_up(place, name), Symbol)

    def chain(self, place: Node, dotted: str) -> Value:
        """What a dotted name would stand for, if it were written there."""
        first, *rest = dotted.split(".")
        value = self._named_value(place, first)
        for part in rest:
            value = self.member(value, part)[1]
        return value

    def bases(self, cls: Node) -> list[Value]:
        listed = cls["superclasses"]
        return [
            self.value(base["value"] or base)
            for base in (listed.children if listed else [])
            if base.kind != "keyword_argument"
        ]

    # Strings.

    def quoted(self, string: Node, offset: int, name: str) -> Meaning | Literal["text"]:
        holder = string.inside("assignment", "augmented_assignment", "expression_statement")
        listed = re.match(r"__(all|slots|match_args)__\b", holder.text) if holder else None
        is_whole = string.text.strip("\"'") == name
        if listed and is_whole:
            if listed[1] == "all":
                return self.looked_up(string, name)
            cls = string.inside(*self.classes)
            return self.member_among(self.lineage(cls), name)[0] if cls else "text"
        if (hint := string.inside("type")) and "Literal" not in hint.text:
            return self._in_hint(string, offset, name)
        if string.parent.kind != "argument_list":
            return "text"
        call, arguments = string.parent.parent, string.parent.children
        function, at = call.text_of("function"), arguments.index(string)
        if is_whole and at == 1 and _BY_NAME.fullmatch(function):
            return self.member(self.value(arguments[0]), name)[0]
        if at == 0 and function.rpartition(".")[2] == "cast":
            return self._in_hint(string, offset, name)
        if function.endswith(".usefixtures") or (at == 0 and function.endswith(".parametrize")):
            test = call.inside("decorated_definition")
            if test and (body := test["definition"]) and body in self.bindings(string.source, name):
                return self.symbol(body, name)
        return "text"

    def _in_hint(self, string: Node, offset: int, name: str) -> Meaning:
        path = re.search(r"([\w.]+)\.$", string.source.around(offset)[0])
        if path:
            return self.member(self.chain(string, path[1]), name)[0]
        return self.looked_up(string, name)


def star_imports(source: Source) -> list[Node]:
    found = (source.node_at(match.end() - 1) for match in re.finditer(rb"import\s*\*", source.data))
    return [node.parent for node in found if node and node.kind == "wildcard_import"]


def _takes_fixtures(function: Node | None) -> bool:
    if not function or not is_test_file(function.source.path):
        return False
    return function.text_of("name").startswith("test") or decorated(function, "fixture")


def _class_of(value: Value) -> Value:
    if isinstance(value, Thing) and value.kind == "instance":
        return Thing("class", value.node)
    return None


def _given_to(binding: Node) -> Node | None:
    if binding.parent.kind == "as_pattern_target":
        return binding.parent.parent.children[0]
    return binding.parent["right"] if binding.slot == "assignment.left" else None
