"""The definitions that a step is about, and whether each use of their name means them."""

import builtins
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import SiteState
from orbit_lsp.core.validation import suggest
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Question
from orbit_lsp.workers.exact.plain_resolver import PlainResolver
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.resolver import FOREIGN, Meaning, Resolver, Symbol
from orbit_lsp.workers.exact.script_resolver import ScriptResolver
from orbit_lsp.workers.exact.source import Node, Source, Splice

_ELSEWHERE = "something else"
_MOST_RIVALS = 8


def resolvers(code: Codebase) -> list[Resolver]:
    return [PythonResolver(code), ScriptResolver(code), PlainResolver(code)]


def is_distinctive(name: str) -> bool:
    """Whether a name is more than a plain word, and so unlikely to be met by chance."""
    return bool(re.search(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]|[A-Za-z]\d", name))


@dataclass(frozen=True)
class Ruling:
    is_ours: bool
    reason: str = ""
    is_guess: bool = False
    question: Question | None = None

    def at(self, source: Source, offset: int, done: str, splices: list[Splice]) -> Finding:
        reason = "; ".join(filter(None, [done * self.is_ours, self.reason]))
        state: SiteState = "changed" if self.is_ours else "skipped"
        return Finding(source, offset, state, reason, splices, [], self.is_guess, self.question)


class Subject:
    def __init__(self, resolver: Resolver, name: str, symbols: Collection[Symbol]) -> None:
        self.resolver = resolver
        self.name = name
        self.everyone = resolver.definitions(name)
        self.symbols = resolver.family(set(symbols), self.everyone)
        self._kinds = {s: resolver.kind_of(nodes[0]) for s, nodes in self.everyone.items()}

    @classmethod
    def named(cls, code: Codebase, target: str) -> list["Subject"]:
        """`FILE::Class.name` is one definition. `FOLDER/::*.name` is all of that name in there.

        Several of one name are joined by ", ". There is a subject for each language.
        """
        places = [re.split("::", part, maxsplit=1) for part in target.split(", ")]
        if len({place[-1].rpartition(".")[2] for place in places}) > 1 or len(places[0]) < 2:
            raise UsageError(f"This takes a definition, such as a.py::Cart.total, not {target}.")
        name, subjects = places[0][1].rpartition(".")[2], []
        for place, *_ in places:
            if not place.endswith("/") and code.snapshot.resolve(place) not in code.files:
                raise UsageError(f"There is no file {place}.{suggest(place, list(code.files))}")
        for resolver in resolvers(code):
            everyone = resolver.definitions(name)
            chosen = [
                symbol for place in places for symbol in _chosen(everyone, place[0], place[-1])
            ]
            if places[0][1].startswith("*"):
                chosen = _without_data(resolver, everyone, chosen)
            subjects += [cls(resolver, name, chosen)] if chosen else []
        if not subjects:
            raise UsageError(f"{places[0][0]} defines no {places[0][1]}. Check its spelling.")
        return subjects

    @property
    def bindings(self) -> list[Node]:
        return [
            n for symbol, nodes in self.everyone.items() if symbol in self.symbols for n in nodes
        ]

    def is_local(self, symbol: Symbol) -> bool:
        """Whether it cannot be named outside one function, other than as a keyword."""
        is_reachable = self._kinds.get(symbol) in ("method", "attribute", "class")
        return bool(symbol.owner) and not is_reachable

    def rule(self, node: Node, meaning: Meaning, *, as_member: bool = False) -> Ruling:
        if isinstance(meaning, Symbol):
            if meaning in self.symbols:
                return Ruling(True)
            if meaning in self.everyone and _is_key(self.resolver, self.everyone[meaning][0]):
                return Ruling(False, "is a key of an object, which may be data")
            kind = self._kinds.get(meaning, "name")
            return Ruling(False, f"means another {kind}, of {_label(meaning)}")
        if meaning is FOREIGN and (as_member or not self._is_unbound(node)):
            return Ruling(
                False, "comes from outside the workspace", bool(self.resolver.receiver(node))
            )
        if call := self.resolver.keyword_of(node):
            return self._guess_keyword(node, call)
        return self._guess(node, as_member or not self.resolver.is_variable(node))

    def _is_unbound(self, node: Node) -> bool:
        resolver = self.resolver
        is_free = resolver.is_variable(node) and not hasattr(builtins, self.name)
        return is_free and not next(resolver.visible(node, self.name), None)

    def _guess_keyword(self, node: Node, call: Node) -> Ruling:
        callee = re.split(r"\W+", call.text_of("function"))[-1]
        takers = [s for s, kind in self._kinds.items() if kind in ("parameter", "attribute")]
        named = [symbol for symbol in takers if callee in symbol.owner.split(".")]
        ours = [symbol for symbol in named or takers if symbol in self.symbols]
        if not ours:
            return Ruling(False, "names a parameter of another function")
        is_field = callee != "format" and any(self._kinds[s] == "attribute" for s in ours)
        if not (named or is_field) and callee in self.resolver.standard_members:
            return Ruling(False, f"is passed to {callee}, which may take it for data", True)
        if len(ours) == len(named or takers) and (named or is_distinctive(self.name)):
            return Ruling(True, f"no other function takes {self.name}", True)
        if not named:
            return Ruling(False, "is passed to a function that cannot be traced", True)
        return self._ask(node, ours, [s for s in named if s not in ours], call["function"])

    def _guess(self, node: Node, is_member: bool) -> Ruling:
        """For a use that cannot be traced: by which definitions exist, then by its surroundings."""
        receiver = self.resolver.receiver(node)
        reaches_all = not (is_member or self.resolver.classes)  # As a bare name does in Java.
        rivals = [
            symbol
            for symbol, kind in self._kinds.items()
            if not self.is_local(symbol)
            and (
                reaches_all
                or is_member == (kind in ("method", "attribute"))
                or (is_member and symbol in self.symbols)
            )
        ]
        ours, others = (
            [s for s in rivals if (s in self.symbols) == side] for side in (True, False)
        )
        if not ours:
            return Ruling(False, "is a member of something else")
        is_common = is_member and self.name in self.resolver.standard_members
        is_common = is_common or bool(receiver and self.resolver.is_from_library(receiver))
        if not (others or is_common) and (
            is_distinctive(self.name) or ours[0].owner or not is_member
        ):
            return Ruling(True, f"nothing else in the workspace is called {self.name}", True)
        likely = receiver and (
            self._named_like(receiver, rivals) or self._fitting(receiver, rivals)
        )
        if receiver and likely and len({symbol in ours for symbol in likely}) == 1:
            return Ruling(
                likely[0] in ours, f"`{receiver.text[-40:]}` is used like {_label(likely[0])}", True
            )
        if is_member and not any(symbol.owner for symbol in ours) and others:
            return Ruling(False, "is more likely a member of a class", True)
        return self._ask(node, ours, others, receiver)

    def _named_like(self, receiver: Node, rivals: list[Symbol]) -> list[Symbol]:
        words = re.findall(r"\w+", re.sub(r"\([^()]*\)$", "", receiver.text))
        last = "".join(words[-1:]).replace("_", "").lower()

        def names(symbol: Symbol) -> set[str]:
            folder = [] if symbol.owner else [PurePosixPath(symbol.module).parent.name]
            return {name.replace("_", "").lower() for name in (_label(symbol), *folder) if name}

        alike = [symbol for symbol in rivals if any(map(last.endswith, names(symbol)))]
        ending = [s for s in rivals if len(last) > 3 and any(n.endswith(last) for n in names(s))]
        # As `ctx` is short for Context.
        letters = re.compile(".*".join(last[:-1]) + f".*{last[-1:]}.?" if len(last) > 2 else "(?!)")
        return alike or ending or [s for s in rivals if any(map(letters.fullmatch, names(s)))]

    def _fitting(self, receiver: Node, rivals: list[Symbol]) -> list[Symbol]:
        """The classes that also have all else that this function takes from the receiver."""
        resolver = self.resolver
        if not (function := receiver.inside(*resolver.functions)):
            return []
        taken = set(re.findall(rf"(?<![\w.]){re.escape(receiver.text)}\.(\w+)", function.text))
        if taken <= resolver.standard_members | {self.name}:
            return []
        owners = {symbol: resolver.scope_bound(self.everyone[symbol][0]) for symbol in rivals}
        return [
            symbol
            for symbol, cls in owners.items()
            if cls and all(resolver.member_among(resolver.lineage(cls), name)[0] for name in taken)
        ]

    def _ask(self, node: Node, ours: list[Symbol], others: list[Symbol], of: Node | None) -> Ruling:
        yes, no = (
            tuple(dict.fromkeys(map(_label, side)))[:_MOST_RIVALS] for side in (ours, others)
        )
        used = f"{of.text[-60:]}.{self.name}" if of and self.resolver.receiver(node) else self.name
        line = "".join(node.source.around(node.start)).strip()[:200]
        around = node.source.outline.enclosing(node.line)
        question = Question(
            f"In `{line}`, to what does `{used}` belong?",
            (node.source.path, around[-1].start if around else node.line, used),
            yes,
            (*(label for label in no if label not in yes), _ELSEWHERE),
        )
        return Ruling(False, "cannot be traced to its definition", True, question)


def _chosen(everyone: dict[Symbol, list[Node]], place: str, dotted: str) -> list[Symbol]:
    inside = [
        s for s, nodes in everyone.items() if any(lies_in(n.source.path, place) for n in nodes)
    ]
    if dotted.startswith("*"):
        return inside
    chosen = [s for s in inside if s.dotted == dotted] or [
        s for s in inside if s.dotted.endswith(f".{dotted}")
    ]
    if len(known := sorted({symbol.dotted for symbol in chosen})) > 1:
        listed = ", ".join(known[:_MOST_RIVALS])
        raise UsageError(f"{place} defines {dotted} more than once. Choose one: {listed}.")
    return chosen


def _is_key(resolver: Resolver, binding: Node) -> bool:
    owner = resolver.scope_bound(binding)
    return bool(owner and owner.kind == "object" and not resolver.defined_by(binding))


def _without_data(
    resolver: Resolver, everyone: dict[Symbol, list[Node]], chosen: list[Symbol]
) -> list[Symbol]:
    """An object's keys may be sent or stored. They go along only with a declared member."""
    rest = [symbol for symbol in chosen if not _is_key(resolver, everyone[symbol][0])]
    has_member = any(resolver.kind_of(everyone[s][0]) in ("attribute", "method") for s in rest)
    return chosen if has_member or not rest else rest


def lies_in(path: str, place: str) -> bool:
    return path == place or (place.endswith("/") and f"./{path}".startswith(("./" + place, place)))


def _label(symbol: Symbol) -> str:
    named = [part for part in symbol.owner.split(".") if part and not part.startswith("@")]
    return ".".join(named[-2:]) or PurePosixPath(symbol.module).stem
