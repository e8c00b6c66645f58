"""Adds, removes and reorders parameters, and makes every call pass what it passed before."""

import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Task
from orbit_lsp.workers.exact.arguments import is_complete, rearranged
from orbit_lsp.workers.exact.codebase import BLANK, Codebase, Finding, Step, changed, left
from orbit_lsp.workers.exact.parameters import Parameter, function_in, parameters_of, positional
from orbit_lsp.workers.exact.prose import is_history, medium_of
from orbit_lsp.workers.exact.python_scopes import decorated
from orbit_lsp.workers.exact.resolver import FOREIGN, Thing
from orbit_lsp.workers.exact.source import Item, Node, Source, Splice, relisted
from orbit_lsp.workers.exact.subject import Ruling, Subject, resolvers
from orbit_lsp.workspace.languages import PYTHON


def change_signature(code: Codebase, task: Task) -> Step:
    return Step(list(_Change(Subject.named(code, task.target)[0], task).findings()))


def functions_of(subject: Subject) -> list[Node]:
    """With overrides and overloads. For a class, its constructor."""
    resolver = subject.resolver
    return [
        thing
        for thing in map(resolver.defined_by, subject.bindings)
        if thing and thing.kind in resolver.functions
    ]


@dataclass(frozen=True)
class _Shape:
    """One function's parameters, before and after."""

    old: list[Parameter]
    new: list[Parameter]
    is_method: bool


class _Change:
    def __init__(self, subject: Subject, task: Task) -> None:
        self._subject, self._resolver, self._task = subject, subject.resolver, task
        functions = functions_of(subject)
        if not functions:
            raise UsageError(f"{task.target} is no Python, JavaScript or TypeScript function.")
        self._is_python = functions[0].source.language is PYTHON
        parsed = self._parsed(functions[0].source.path) if task.add else []
        self._added = parsed[-1] if parsed else None
        self._star = parsed[:-1]
        """Before a parameter that is to be keyword-only."""
        known = {p.name for function in functions for p in parameters_of(function)}
        added = self._added.name if self._added else ""
        if self._added and added in known:
            raise UsageError(f"{task.target} already has a parameter {added}.")
        if unknown := set(filter(None, [task.remove, *task.order])) - known - {added}:
            raise UsageError(f"{task.target} has no parameter {', '.join(sorted(unknown))}.")
        if subject.name not in self._resolver.constructors:
            _check_agreement(functions, {task.remove, *task.order})
        self._shapes = {function: self._reshaped(function) for function in functions}

    def findings(self) -> Iterator[Finding]:
        for function, shape in self._shapes.items():
            items: list[Item] = [
                (p.node, (p.node.span,)) if p in shape.old else (None, (p.node.text,))
                for p in shape.new
            ]
            listed = function["parameters"] or function["parameter"]
            assert listed
            yield changed(listed, "has the new signature", _with_items(listed, items))
        yield from self._uses()

    def _parsed(self, path: str) -> list[Parameter]:
        frame = "def f({}): pass" if self._is_python else "function f({}) {{}}"
        function = function_in(path, frame.format(self._task.add))
        found = parameters_of(function) if function else []
        is_one = [p.node.text for p in found[:-1]] in ([], ["*"])
        if not (found and is_one and found[-1].name) or found[-1].stars:
            raise UsageError(
                f"{self._task.add!r} is not one parameter. Write it as in a signature."
            )
        return found

    def _reshaped(self, function: Node) -> _Shape:
        old = parameters_of(function)
        owner = function.inside(*self._resolver.classes, *self._resolver.functions)
        is_method = bool(self._is_python and owner and owner.kind in self._resolver.classes)
        is_method = is_method and not decorated(function, "staticmethod")
        new = [p for p in old if p.name != self._task.remove or not p.name]
        if added := self._added:
            if self._resolver.bindings(function.source, added.name).get(function):
                raise UsageError(
                    f"{function.source.path}:{function.line + 1} already uses {added.name}."
                )
            at = self._place(new, added)
            new[at:at] = [*self._star * all(p.stars != "*" for p in new), added]
        first = [p for name in self._task.order for p in new[is_method:] if p.name == name]
        new[is_method:] = first + [p for p in new[is_method:] if p not in first]
        new = [
            p
            for at, p in enumerate(new)
            if not (p.node.text == "*" and all(rest.stars for rest in new[at + 1 :]))
            and not (p.node.text == "/" and at == 0)
        ]
        needed = [p.is_required for p in positional(new)]
        if self._is_python and needed != sorted(needed, reverse=True):
            raise UsageError("A parameter with no default cannot follow one that has a default.")
        return _Shape(old, new, is_method)

    def _place(self, old: list[Parameter], added: Parameter) -> int:
        """Where it disturbs the fewest calls."""
        if self._star or not added.is_required:
            last = "**" if self._is_python else "*"
            return next((at for at, p in enumerate(old) if p.stars == last), len(old))
        ends = (at for at, p in enumerate(old) if not p.is_required and p.node.text != "/")
        return next(ends, len(old))

    def _uses(self) -> Iterator[Finding]:
        """Under the function's own name, and under each other name that turns out to call it."""
        resolver, names = self._resolver, [self._subject.name]
        if is_constructor := names[0] in resolver.constructors:
            classes = (function.inside(*resolver.classes) for function in self._shapes)
            names += [*dict.fromkeys(cls.text_of("name") for cls in classes if cls), "cls", "super"]
        for name in names:
            for source in filter(resolver.reads, resolver.code.mentioning(name)):
                for offset in source.offsets(name):
                    node = source.node_at(offset)
                    if not node or node.text != name or not (node.is_name or node.kind == "super"):
                        continue
                    if call := resolver.call_of(node):
                        yield from self._at_call(node, call)
                    elif self._function_behind(node) and not resolver.defined_by(node):
                        alias = self._alias(node, is_constructor)
                        names += [alias] if alias and alias not in names else []
                        if not (
                            alias
                            or is_constructor
                            or resolver.scope_bound(node)
                            or resolver.twin(node)
                        ):
                            yield left(node, "is not called here; whatever calls it must follow")
        yield from self._in_prose(names[is_constructor])

    def _in_prose(self, name: str) -> Iterator[Finding]:
        for source in self._resolver.code.mentioning(name):
            for offset in source.offsets(name):
                is_call = source.around(offset)[1].startswith(f"{name}(")
                if (
                    is_call
                    and (medium := medium_of(source, offset))
                    and not is_history(source.path)
                ):
                    yield Finding(source, offset, "skipped", f"is a call in a {medium}")

    def _function_behind(self, name: Node) -> Node | None:
        resolver, is_renamed = self._resolver, name.parent["alias"] or name.parent.parent["alias"]
        is_import = is_renamed and "import" in is_renamed.parent.kind
        value = resolver.value(
            is_renamed if is_import else name.parent if resolver.receiver(name) else name
        )
        if isinstance(value, Thing) and value.kind == "class":
            value = resolver.member(value, self._subject.name)[1]
            value = value if self._subject.name in resolver.constructors else None
        return value.node if isinstance(value, Thing) and value.node in self._shapes else None

    def _alias(self, name: Node, is_constructor: bool) -> str:
        """The other name that this use gives to the function or its class."""
        whole = (
            name.parent
            if self._resolver.receiver(name) or name.parent.kind == "dotted_name"
            else name
        )
        holder = whole.parent
        if whole.slot in ("assignment.right", "variable_declarator.value", "pair.value"):
            return holder.children[0].text.rpartition(".")[2]
        cls = name.inside(*self._resolver.classes)
        if is_constructor and cls and (body := cls["body"]) and name.start < body.start:
            return cls.text_of("name")
        return holder.text_of("alias")

    def _at_call(self, name: Node, call: Node) -> Iterator[Finding]:
        resolver, subject = self._resolver, self._subject
        value = resolver.called(call)
        function = value.node if isinstance(value, Thing) else None
        if function in self._shapes:
            ruling = Ruling(True)
        elif name.text == subject.name and name.text not in resolver.constructors:
            ruling = subject.rule(name, resolver.meaning(name))
        else:
            return
        shape = (
            self._shapes[function]
            if function in self._shapes
            else next(iter(self._shapes.values()))
        )
        if not (arguments := call["arguments"]) or arguments.kind == "template_string":
            yield left(name, "has no list of arguments", "failed")
            return
        holder = resolver.value(resolver.receiver(name))
        is_unbound = (
            isinstance(holder, Thing)
            and holder.kind == "class"
            and not (function and decorated(function, "classmethod"))
        )
        skipped = int(shape.is_method and not (is_unbound and name.text == subject.name))
        old = _arguments(arguments)
        items = rearranged(old, shape.old[skipped:], shape.new[skipped:], self._value_at(call))
        if not ruling.is_ours and not ruling.is_guess:
            yield ruling.at(name.source, name.start, "", [])
        elif items is None:
            reason = "unpacks its arguments, so their places are not known"
            yield left(name, reason, "failed" if ruling.is_ours else "skipped")
        elif items == [(node, (node.span,)) for node in old]:
            yield left(name, "is a call that needs no change")
        elif self._is_python and not is_complete(old, shape.old[skipped:]):
            reason = "passes too few arguments, so their places are not known"
            yield left(name, reason, "failed" if ruling.is_ours else "skipped")
        else:
            if ruling.is_ours:
                self._check_value(call)
            staying = [node for node, _ in items]
            lost = [n for n in old if n not in staying and re.search(r"[\w\])]\(", n.text)]
            done = "passes the new arguments" + "".join(
                f", and no longer runs {node.text[:60]}" for node in lost
            )
            yield ruling.at(name.source, name.start, done, [_with_items(arguments, items)])

    def _check_value(self, call: Node) -> None:
        """A value that names something of the workspace must be within the call's reach."""
        resolver, name = self._resolver, re.split(r"[^\w$]", self._task.value)[0]
        if not name.isidentifier() or hasattr(builtins, name):
            return
        is_known = (
            next(resolver.visible(call, name), None)
            or resolver.looked_up(call, name) is not FOREIGN
        )
        if not is_known and self._is_value_ours:
            raise UsageError(
                f"{name} is not defined at {call.source.path}:{call.line + 1}. "
                "Import it there first, or give the parameter a default."
            )

    @cached_property
    def _is_value_ours(self) -> bool:
        name = re.split(r"[^\w$]", self._task.value)[0]
        return any(not symbol.owner for symbol in self._resolver.definitions(name))

    def _value_at(self, call: Node) -> str:
        """What a call is to pass for the new parameter. Nothing, if its default will do."""
        if self._task.value or not self._added or not self._added.is_required:
            return self._task.value
        name = self._added.name
        is_recursive = any(node in self._shapes for node in call.upwards())
        return name if is_recursive or self._is_at_hand(name, call) else BLANK

    def _is_at_hand(self, name: str, call: Node) -> bool:
        """Whether a variable of that name has its value by the time of the call."""
        resolver = self._resolver
        if not (scope := next(resolver.visible(call, name), None)):
            return False
        function = call.inside(*resolver.functions)
        is_outer = function and scope in function.parent.upwards()
        return any(
            not resolver.defined_by(node)
            and (is_outer or resolver.is_parameter(node) or _is_set_before(node, call))
            for node in resolver.bindings(call.source, name)[scope]
        )


def _is_set_before(binding: Node, call: Node) -> bool:
    holder = binding.parent
    is_own = holder.kind in ("assignment", "variable_declarator") and call.start in holder.span
    return holder.kind == "for_in_clause" or (binding.start < call.start and not is_own)


def _check_agreement(functions: list[Node], touched: set[str]) -> None:
    """Parameters are matched by name, so an override must not have its own for one that moves."""
    listed = {
        function: [p.name for p in positional(parameters_of(function))] for function in functions
    }
    for one in dict.fromkeys(map(tuple, listed.values())):
        for function, other in listed.items():
            for name, its in zip(one, other, strict=False):
                if name and name in touched and name not in other and its not in one:
                    raise UsageError(
                        f"{function.source.path}:{function.line + 1} has {its or 'a pattern'} "
                        f"in the place of {name}. Give both one name first."
                    )


def _arguments(listed: Node) -> list[Node]:
    return listed.children if listed.kind in ("argument_list", "arguments") else [listed]


def _with_items(listed: Node, items: list[Item]) -> Splice:
    """A lone generator, or an arrow function's lone parameter, needs brackets of its own now."""
    if listed.kind not in ("generator_expression", "identifier"):
        return relisted(listed, items)
    parts = [part for _, new in items for part in (", ", *new)]
    return listed.becomes("(", *parts[1:], ")")


def fault_in_argument(code: Codebase, finding: Finding, value: str) -> str:
    """Why an expression cannot be passed at a call, if it cannot. It completes "The reply ..."."""
    source, call = finding.source, finding.source.node_at(finding.offset)
    root = Source(source.path, f"f({value})").root
    listed = root and next((node for node in root.walk() if node.kind.startswith("argument")), None)
    if (
        not (call and root and listed)
        or root.raw.has_error
        or [n.text for n in listed.children] != [value]
    ):
        return "was not one expression"
    resolver = next(resolver for resolver in resolvers(code) if resolver.reads(source))
    before = source.around(finding.offset)[0]
    for node in listed.walk():
        if node.kind == "keyword_argument" and node.parent == listed:
            return "was not one expression"
        is_free = (
            node.kind == "identifier"
            and resolver.is_lexical(node)
            and not hasattr(builtins, node.text)
        )
        if node.text == call.text or (
            node.is_name and re.match(rf"\s*{re.escape(node.text)} = ", before)
        ):
            return f"used {node.text}, which this line is still working out"
        if is_free and not next(resolver.visible(call, node.text), None):
            return f"used {node.text}, which is not defined there"
    return ""
