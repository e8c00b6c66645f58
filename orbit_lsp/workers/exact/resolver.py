"""Tells what a name refers to. This is the part that languages share: scopes, classes and calls."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.source import Node, Source


@dataclass(frozen=True)
class Symbol:
    module: str
    owner: str
    """The definitions around it, such as `Cart.total` for one of that method's parameters."""
    name: str

    @property
    def dotted(self) -> str:
        return f"{self.owner}.{self.name}".removeprefix(".")


class Foreign(Enum):
    """What comes from outside the workspace, or is built into the language."""

    FOREIGN = "foreign"


FOREIGN = Foreign.FOREIGN


@dataclass(frozen=True)
class Module:
    stem: str
    """Its path, less what imports leave out."""


@dataclass(frozen=True)
class Thing:
    kind: Literal["class", "instance", "function"]
    node: Node
    """The definition; for an instance, that of its class."""


Meaning = Symbol | Foreign | None
"""What a name refers to. None, here and in a value, says that syntax cannot tell."""
Value = Module | Thing | Foreign | None
Ties = dict[Symbol, set[Symbol]]
Kind = Literal["function", "class", "method", "attribute", "variable", "parameter"]


@dataclass(frozen=True)
class Twin:
    """A name that means two things at once, as in `from a import b` or `{b}`."""

    other: Meaning
    form: str
    """How to spell the two apart, with `{own}` and `{other}`."""
    is_member: bool = False
    """The other meaning is a member of some object."""


class Resolver(ABC):
    """Answers come from the names that are asked about, so no file is ever walked whole."""

    classes: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    constructors: tuple[str, ...] = ()
    standard_members: frozenset[str] = frozenset()
    """What the language's own types have, and so any value of unknown type may have."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._scopes: dict[tuple[Source, str], dict[Node, list[Node]]] = {}
        self._values: dict[Node, Value] = {}
        self._meanings: dict[Node, Meaning] = {}
        self._lineages: dict[Node, list[Node]] = {}
        self._ties: dict[str, tuple[Ties, Ties]] = {}

    # What a language tells. Where it does not, nothing is known.

    @abstractmethod
    def reads(self, source: Source) -> bool: ...

    @abstractmethod
    def receiver(self, name: Node) -> Node | None:
        """The `a` of `a.name`."""

    @abstractmethod
    def is_parameter(self, binding: Node) -> bool: ...

    @abstractmethod
    def is_lexical(self, name: Node) -> bool:
        """Whether it is looked up in the scopes around it."""

    @abstractmethod
    def _meaning(self, name: Node) -> Meaning: ...

    def is_variable(self, name: Node) -> bool:
        """Whether it reads or sets a variable, whatever else it does."""
        return name.is_name and self.is_lexical(name)

    def module_of(self, path: str) -> str:
        return path

    def scope_bound(self, name: Node) -> Node | None:
        """The scope or class in which this very node defines its name, if it does."""
        return None

    def scopes_around(self, node: Node, name: str) -> Iterator[Node]:
        """Where `name` is looked for from there, in order."""
        return node.upwards()

    def call_of(self, name: Node) -> Node | None:
        """The call of which this names the callee."""
        return None

    def callee(self, call: Node) -> Node | None:
        return call["function"] or call["constructor"]

    def bases(self, cls: Node) -> list[Value]:
        return []

    def exported(self, module: Module, name: str) -> tuple[Meaning, Value]:
        return None, None

    def imported(self, binding: Node) -> tuple[Meaning, Value] | None:
        """What a binding brings in, if it is an import."""
        return None

    def _value(self, node: Node) -> Value:
        return None

    def _bound_value(self, binding: Node) -> Value:
        return None

    def twin(self, name: Node) -> Twin | None:
        return None

    def quoted(self, string: Node, offset: int, name: str) -> Meaning | Literal["text"]:
        """What a name in a string refers to, where the language takes that string for code."""
        return "text"

    def dotted(self, file: str, path: str, name: str) -> Meaning:
        """What `path.name` refers to in a string or a document."""
        return None

    def keyword_of(self, name: Node) -> Node | None:
        """The call to which this names an argument."""
        return None

    def kin(self, everyone: dict[Symbol, list[Node]]) -> Ties:
        """Those that a convention of the language ties to a symbol by name."""
        return {}

    def is_from_library(self, receiver: Node) -> bool:
        """Whether a library returned it, so that it may have members of any name."""
        return False

    # Names.

    def meaning(self, name: Node) -> Meaning:
        if name not in self._meanings:
            self._meanings[name] = None  # Imports may go round in a circle.
            self._meanings[name] = self._meaning(name)
        return self._meanings[name]

    def bindings(self, source: Source, name: str) -> dict[Node, list[Node]]:
        if (source, name) not in self._scopes:
            found: dict[Node, list[Node]] = {}
            for node in source.named(name):
                if scope := self.scope_bound(node):
                    found.setdefault(scope, []).append(node)
            self._scopes[source, name] = found
        return self._scopes[source, name]

    def visible(self, node: Node, name: str) -> Iterator[Node]:
        """The scopes around a node that define `name`, nearest first."""
        bound = self.bindings(node.source, name)
        for scope in self.scopes_around(node, name) if bound else ():
            if any(map(self.is_lexical, bound.get(scope, ()))):
                yield scope

    def looked_up(self, node: Node, name: str) -> Meaning:
        scope = next(self.visible(node, name), None)
        return self.defined_in(scope, name) if scope else FOREIGN

    def defined_in(self, scope: Node, name: str) -> Meaning:
        """An import under the same name means what it imports."""
        bindings = self.bindings(scope.source, name)[scope]
        origins = [found[0] for found in map(self.imported, bindings) if found]
        if same := [item for item in origins if isinstance(item, Symbol) and item.name == name]:
            return same[0]
        if origins.count(FOREIGN) == len(bindings):
            return FOREIGN
        is_untraced = origins == [None] and len(bindings) == 1 and self.twin(bindings[0])
        return None if is_untraced else self.symbol(scope, name)

    def symbol(self, scope: Node, name: str) -> Symbol:
        labels = [self._label(node) for node in scope.upwards() if self._counts(node, scope)]
        return Symbol(self.module_of(scope.source.path), ".".join(labels[::-1]), name)

    def definitions(self, name: str) -> dict[Symbol, list[Node]]:
        """Everything in the workspace that is defined under a name."""
        found: dict[Symbol, list[Node]] = {}
        for source in filter(self.reads, self.code.mentioning(name)):
            for scope, nodes in self.bindings(source, name).items():
                if self.defined_in(scope, name) == (symbol := self.symbol(scope, name)):
                    found.setdefault(symbol, []).extend(nodes)
        return found

    def kind_of(self, binding: Node) -> Kind:
        scope, thing = self.scope_bound(binding), self.defined_by(binding)
        is_member = scope is not None and scope.kind in self.classes
        if thing and thing.kind in self.classes:
            return "class"
        if thing:
            return "method" if is_member else "function"
        return (
            "attribute" if is_member else "parameter" if self.is_parameter(binding) else "variable"
        )

    def defined_by(self, binding: Node) -> Node | None:
        """The function or class of which this is the name."""
        holder = binding.parent
        is_named = holder.kind in self.classes + self.functions and holder["name"] == binding
        return holder if is_named else None

    def name_of(self, definition: Node) -> Node | None:
        return definition["name"]

    def _counts(self, node: Node, scope: Node) -> bool:
        is_root = node.parent is node
        return not is_root and (node == scope or node.kind in self.classes + self.functions)

    def _label(self, node: Node) -> str:
        name = self.name_of(node)
        return name.text if name else f"@{node.start}"

    # Values.

    def value(self, node: Node | None) -> Value:
        if node and node not in self._values:
            self._values[node] = None
            self._values[node] = self._value(node)
        return self._values[node] if node else None

    def value_in(self, scope: Node, name: str) -> Value:
        """What all the bindings of a name agree on."""
        values: set[Value] = set()
        for binding in self.bindings(scope.source, name)[scope]:
            if found := self.imported(binding):
                values.add(found[1])
            elif thing := self.defined_by(binding):
                return self._bound_value(binding) or Thing(
                    "class" if thing.kind in self.classes else "function", thing
                )
            elif not self._is_emptied(binding):
                values.add(self._bound_value(binding))
        return values.pop() if len(values) == 1 else None

    def _is_emptied(self, binding: Node) -> bool:
        holder = (binding.parent if self.receiver(binding) else binding).parent
        given = holder.text_of("right") or holder.text_of("value")
        is_empty = given in ("None", "null", "undefined") and not self.is_parameter(binding)
        return is_empty and not holder["type"]

    def member(self, holder: Value, name: str) -> tuple[Meaning, Value]:
        if isinstance(holder, Module):
            return self.exported(holder, name)
        if not isinstance(holder, Thing):
            return holder, holder
        lineage = self.lineage(holder.node) if holder.kind != "function" else []
        return self.member_among(lineage, name)

    def member_among(self, classes: list[Node], name: str) -> tuple[Meaning, Value]:
        for cls in classes:
            if cls in self.bindings(cls.source, name):
                return self.defined_in(cls, name), self.value_in(cls, name)
        return None, None

    def lineage(self, cls: Node) -> list[Node]:
        """A class and its ancestors in the workspace, each before its own bases."""
        if cls not in self._lineages:
            self._lineages[cls] = [cls]
            bases = [base.node for base in self.bases(cls) if isinstance(base, Thing)]
            everyone = [cls, *(above for base in bases for above in self.lineage(base))]
            self._lineages[cls] = list(dict.fromkeys(everyone[::-1]))[::-1]
        return self._lineages[cls]

    def instance_of(self, value: Value) -> Value:
        if isinstance(value, Thing) and value.kind == "class":
            return Thing("instance", value.node)
        return value if value is FOREIGN or isinstance(value, Thing) else None

    def called(self, call: Node) -> Value:
        """The function that a call runs. A class that has no constructor stands for itself."""
        value = self.value(self.callee(call))
        if isinstance(value, Thing) and value.kind == "class":
            made = (self.member(value, name)[1] for name in self.constructors)
            return next(filter(None, made), value)
        return value

    def returned(self, function: Node) -> Value:
        """What all of a function's returns agree on."""
        nodes = function.walk(*self.functions, *self.classes)
        given = [n.children[0] for n in nodes if n.kind == "return_statement" and n.children]
        values = {self.value(node) for node in given if node.kind not in ("none", "null")}
        return values.pop() if len(values) == 1 else None

    # Families.

    def family(self, symbols: set[Symbol], everyone: dict[Symbol, list[Node]]) -> set[Symbol]:
        """`symbols`, with the overrides and all else that has to keep the same name."""
        if not everyone:
            return set(symbols)
        if (name := next(iter(everyone)).name) not in self._ties:
            self._ties[name] = self.kin(everyone), self._overrides(everyone)
        kin, overrides = self._ties[name]
        waiting = list(symbols.union(*(kin.get(symbol, ()) for symbol in symbols)))
        family = set(waiting)
        for symbol in waiting:
            more = overrides.get(symbol, set()) - family
            family |= more
            waiting += more
        return family

    def _overrides(self, everyone: dict[Symbol, list[Node]]) -> Ties:
        """Each member with those above and below it."""
        roles = {symbol: self._roles(nodes[0]) for symbol, nodes in everyone.items()}
        holders = {its[0]: symbol for symbol, its in roles.items() if its}
        ties: Ties = {}
        for symbol, its in roles.items():
            for other in filter(None, map(holders.get, its)):
                ties.setdefault(symbol, set()).add(other)
                ties.setdefault(other, set()).add(symbol)
        return ties

    def _roles(self, binding: Node) -> list[tuple[Node, str]]:
        """For a member or a method's parameter, its place in its class and in each ancestor."""
        scope, method = self.scope_bound(binding), ""
        if scope and self.is_parameter(binding) and (name := self.name_of(scope)):
            scope, method = self.scope_bound(name), name.text
        if not scope or scope.kind not in self.classes or method in self.constructors:
            return []
        return [(cls, method) for cls in self.lineage(scope)]
