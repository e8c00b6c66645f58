"""Which Python type hints follow from the code, and how to write others so that they load."""

import ast
import builtins
import re
import sys
import typing
from typing import Any

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.exact.parameters import Parameter
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.python_scopes import IMPORTS, decorated
from orbit_lsp.workers.exact.source import Node
from orbit_lsp.workers.imports import standard_import
from orbit_lsp.workers.python_classes import classes_of

_RESULTS = {
    name: hint
    for hint, names in {
        "None": "init setattr delattr setitem delitem del",
        "str": "str repr format",
        "int": "len hash int index",
        "bool": "bool contains",
    }.items()
    for name in names.split()
}
_LITERALS = {"true": "bool", "false": "bool", "string": "str", "integer": "int", "float": "float"}
_PLAIN = ("str", "int", "float", "bool", "bytes", "list", "dict", "None")
_SPELLINGS = {"any": "Any", "callable": "Callable", "iter": "Iterable", "function": "Callable"}
_BUILT_IN = ("List", "Dict", "Set", "Tuple", "FrozenSet", "Type")
_NAME = re.compile(r"""(?<![\w.'"])[^\W\d][\w.]*""")


class PythonHints:
    def __init__(self, resolver: PythonResolver, function: Node) -> None:
        self._resolver, self._function, self._source = resolver, function, function.source
        self._classes = classes_of(resolver, self._source)
        self._is_postponed = b"from __future__ import annotations" in self._source.data[:20_000]
        self._is_modern = self._is_postponed or b" | None" in self._source.data
        self._body = list(function.walk(*resolver.functions, *resolver.classes))
        self._returns = [
            n
            for n in self._body
            if n.kind == "return_statement" and n.text not in ("return", "return None")
        ]
        self._yields = any(node.kind == "yield" for node in self._body)

    def evident(self, wanted: dict[str, Parameter | None]) -> dict[str, str]:
        """The hints that take no judgement."""
        found = {}
        for key, parameter in wanted.items():
            if parameter and parameter.default and parameter.default.kind in ("true", "false"):
                found[key] = "bool"
            elif parameter and not (parameter.stars or parameter.default):
                if name := self._classes.fitting(self._taken_from(parameter.name)):
                    found[key] = self.checked(name, parameter, is_lenient=True)
            elif not parameter and (result := self._evident_result()):
                found[key] = result
        return found

    def checked(self, hint: str, parameter: Parameter | None, *, is_lenient: bool) -> str:
        """Raises BadReply for a hint that is wrong, or if `is_lenient` makes it a vaguer one."""
        if "Literal" not in hint:
            hint = re.sub("[\"']", "", hint)
        hint = _NAME.sub(lambda match: self._spelt(match[0], is_lenient), hint)
        if fault := self._fault(hint, parameter):
            if not is_lenient:
                raise BadReply(
                    f"gave {parameter.name if parameter else 'the result'} the type {hint}, {fault}"
                )
            hint = "Any"
        if parameter and parameter.stars and re.match(r"(?i)tuple|dict|list", hint):
            hint = "Any"
        if not parameter and self._yields and not re.search("Itera|Generator", hint):
            hint = f"{'Async' * self._function.text.startswith('async')}Iterator[Any]"
        is_optional = parameter and parameter.default and parameter.default.kind == "none"
        if is_optional and not re.search(r"^(Any|object)$|\bOptional\[|\bNone\b", hint):
            hint = f"{hint} | None" if self._is_modern else f"Optional[{hint}]"
        is_safe = self._is_postponed or all(self._loads(name, hint) for name in _NAME.findall(hint))
        return hint if is_safe else '"{}"'.format(hint.replace('"', "'"))

    def imports(self, hints: dict[str, str]) -> list[str]:
        names = [name for hint in hints.values() for name in _NAME.findall(hint.strip('"'))]
        return list(
            filter(None, (self._import_for(name) for name in names if not self._binding(name)))
        )

    def _taken_from(self, name: str) -> set[str]:
        """The members that the body uses, unless it first asks what the parameter is."""
        if re.search(rf"\b(isinstance|hasattr)\({name}\b|\b{name} (= |is )", self._function.text):
            return set()
        attributes = (node for node in self._body if node.kind == "attribute")
        return {n.text_of("attribute") for n in attributes if n.text_of("object") == name}

    def _evident_result(self) -> str:
        name, body = self._function.text_of("name"), self._function["body"]
        if name.startswith("__") and name.strip("_") in _RESULTS:
            return _RESULTS[name.strip("_")]
        last = body.children[-1] if body and body.children else None
        is_stub = (
            not last or last.kind in ("raise_statement", "pass_statement") or last.text[0] in ".\"'"
        )
        is_abstract = is_stub or decorated(self._function, r"abstract\w+|overload")
        return "" if self._returns or self._yields or is_abstract else "None"

    def _fault(self, hint: str, parameter: Parameter | None) -> str:
        try:
            _evaluated(ast.parse(hint, mode="eval").body)
        except (SyntaxError, TypeError, ValueError):
            return "which is not a type"
        default = parameter and parameter.default
        given = _LITERALS.get(default.kind, "") if default else ""
        given = "bytes" if default and given == "str" and default.text[0] in "bB" else given
        if hint in _PLAIN and given not in ("", hint) and (given, hint) != ("int", "float"):
            return f"but its default is of type {given}"
        base = getattr(builtins, hint.partition("[")[0].lower(), None)
        is_one = isinstance(base, type) and base is not type and hint.partition("[")[0] != "object"
        taken = (
            self._taken_from(parameter.name) if parameter and is_one and "|" not in hint else set()
        )
        if foreign := sorted(taken - set(dir(base))):
            return f"which has no {foreign[0]}"
        if hint == "None" and (parameter or self._returns):
            return "but it has a value"
        return ""

    def _spelt(self, name: str, is_lenient: bool) -> str:
        """A name as this file can write it."""
        binding = self._binding(name)
        if binding and self._classes.may_be_type(self._function, name):
            return name
        last = name.rpartition(".")[2]
        if last not in typing.__all__ and (own := self._classes.spellings.get(last)):
            return own
        name = _SPELLINGS.get(name, name.removeprefix("typing."))
        if name in _BUILT_IN and self._is_modern:
            return name.lower()
        alias = next((a for a in ("t", "typing") if self._binding(a) and self._is_typing(a)), "")
        if alias and name in typing.__all__ and not self._binding(name):
            return f"{alias}.{name}"
        is_built_in = name in ("None", "True", "False") or isinstance(
            getattr(builtins, name, 0), type
        )
        if is_built_in or (not binding and self._import_for(name)):
            return name
        if is_lenient:
            return "Any"
        raise BadReply(f"used the type {name}, which the file neither defines nor imports")

    def _is_typing(self, alias: str) -> bool:
        return bool(re.search(rb"(?m)^import typing( as %b)?$" % alias.encode(), self._source.data))

    def _binding(self, name: str) -> Node | None:
        """Where the name's first part is defined, as seen from the function's heading."""
        first = name.partition(".")[0]
        scope = next(self._resolver.visible(self._function, first), None)
        nodes = self._resolver.bindings(self._source, first)[scope] if scope else []
        return next(filter(self._resolver.is_lexical, nodes), None)

    def _import_for(self, name: str) -> str | None:
        if name in ("Self", "Never", "LiteralString"):  # Older Pythons lack these.
            return None
        if name in typing.__all__ and name[0].isupper():
            return f"from typing import {name}"
        first = name.partition(".")[0]
        is_possible = first[0].isupper() or first in sys.stdlib_module_names
        return (
            standard_import(first, name) if is_possible and not hasattr(builtins, first) else None
        )

    def _loads(self, name: str, hint: str) -> bool:
        """Whether this name, as the hint uses it, surely evaluates when the `def` runs."""
        binding = self._binding(name)
        if name.rpartition(".")[2] in typing.__all__ and not (
            binding and not binding.inside(*IMPORTS)
        ):
            return not binding or binding.start < self._function.start
        if "." in name or (not hasattr(builtins, name) and (f"{name}[" in hint or "|" in hint)):
            return False
        if not binding:
            return True
        statement = binding.inside(*IMPORTS, "class_definition")
        is_top = statement and statement.parent.kind in ("module", "decorated_definition")
        return bool(statement and is_top and statement.end < self._function.start)


def _evaluated(node: ast.expr) -> Any:
    """What `typing` makes of a hint, with a stand-in for the project's names. Raises TypeError."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) | ast.Attribute(_, name):
            known = (
                getattr(typing, name) if name in typing.__all__ else getattr(builtins, name, None)
            )
            return known if name in typing.__all__ or isinstance(known, type) else _Unknown
        case ast.Tuple(items) | ast.List(items):
            return (tuple if isinstance(node, ast.Tuple) else list)(map(_evaluated, items))
        case ast.Subscript(holder, inner):
            return _evaluated(holder)[_evaluated(inner)]
        case ast.BinOp(first, ast.BitOr(), second):
            return _evaluated(first) | _evaluated(second)
    raise TypeError


class _Unknown:
    def __class_getitem__(cls, _: object) -> type:
        return cls
