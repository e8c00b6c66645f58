"""Adds type hints to one function. The model writes a signature, and only its types are taken."""

import re

from orbit_lsp.context.sites import hints_request
from orbit_lsp.context.view import View
from orbit_lsp.core.errors import BadReply
from orbit_lsp.models.session import Session
from orbit_lsp.workers.asking import varied
from orbit_lsp.workers.exact.codebase import Finding, changed
from orbit_lsp.workers.exact.parameters import Parameter, function_in, parameters_of
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.python_scopes import decorated
from orbit_lsp.workers.exact.source import Node, Source, Splice, insertion
from orbit_lsp.workers.python_hints import PythonHints
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Definition

RESULT = "return"
TYPED = ("python", "typescript", "tsx")

_SCRIPT_TYPES = """Array ReadonlyArray Promise Record Partial Readonly Pick Omit Map Set Date Error
RegExp Function Iterable Iterator AsyncIterable Generator AsyncGenerator Uint8Array Event URL"""


def function_of(source: Source, item: Definition) -> Node | None:
    for name in source.named(item.name):
        if item.start <= name.line < item.body:
            holder = name.parent
            for node in filter(None, (holder, holder["value"], holder["right"])):
                if node["parameters"] and (node["body"] and name.start < node["body"].start):
                    return node
    return None


def lacking(function: Node) -> dict[str, Parameter | None]:
    """The parameters that have no type, by name, and the result if that has none."""
    parameters = parameters_of(function)
    owner = function.inside("class_definition", "function_definition")
    if owner and owner.kind == "class_definition" and not decorated(function, "staticmethod"):
        parameters = [p for at, p in enumerate(parameters) if at or p.stars]
    found: dict[str, Parameter | None] = {
        _key(p): p for p in parameters if not (p.hint or p.is_marker)
    }
    is_script = function.source.language is not PYTHON
    has_none = is_script and re.match(r"(\w+ )*(constructor\b|set )", function.text)
    return found if function["return_type"] or has_none else found | {RESULT: None}


async def annotate(
    function: Node, resolver: PythonResolver, view: View, goal: str, session: Session, attempts: int
) -> Finding:
    """Raises BadReply."""
    wanted = lacking(function)
    python = PythonHints(resolver, function) if function.source.language is PYTHON else None
    hints = python.evident(wanted) if python else {}
    complaint, faults = "", 0
    while missing := [key for key in wanted if key not in hints]:
        if faults == attempts:
            raise BadReply(complaint)
        signature, begun = _signature(function, hints, missing[0])
        request = hints_request(view, goal, signature, begun, complaint)
        reply = await session.ask(varied(request, faults))
        offered = _types_in(reply.text, function)
        try:
            if not offered.keys() & set(missing):
                raise BadReply(f"gave no type for {missing[0]}")
            for key in filter(offered.__contains__, missing):
                is_last_chance = faults >= min(attempts - 1, 1)
                hints[key] = (
                    python.checked(offered[key], wanted[key], is_lenient=is_last_chance)
                    if python
                    else _checked_script(offered[key], function)
                )
        except BadReply as fault:
            complaint, faults = str(fault), faults + 1
    splices = [_splice(function, wanted[key], hints[key]) for key in wanted]
    reason = f"{_name_of(function)} has type hints now"
    return changed(function, reason, *splices, imports=python.imports(hints) if python else ())


def _name_of(function: Node) -> str:
    return function.text_of("name") or function.parent.children[0].text


def _key(parameter: Parameter) -> str:
    return parameter.name or parameter.node.children[0].text


def _splice(function: Node, parameter: Parameter | None, hint: str) -> Splice:
    is_python, listed = function.source.language is PYTHON, function["parameters"]
    if not parameter:
        assert listed
        return insertion(listed.end, f" -> {hint}" if is_python else f": {hint}")
    if not (default := parameter.default):
        return insertion(parameter.node.end, f": {hint}")
    name = next(node for node in parameter.node.children[::-1] if node.end <= default.start)
    return Splice(name.end, default.start, (f": {hint} = ",))


def _signature(function: Node, hints: dict[str, str], key: str) -> tuple[str, str]:
    """On one line with the types so far: all of it, and the part before the type for `key`."""
    source, listed = function.source, function["parameters"]
    assert listed
    parts = []
    for parameter in parameters_of(function):
        text = " ".join(parameter.node.text.split())
        if not parameter.hint and not parameter.is_marker and _key(parameter) in {*hints, key}:
            name = re.split(r"\s*=(?![^{}]*\})", text, maxsplit=1)[0]
            default = f" = {parameter.default.text}" if parameter.default else ""
            text = (
                f"{name}:\0"
                if _key(parameter) == key
                else f"{name}: {hints[_key(parameter)]}{default}"
            )
        parts.append(text)
    head = source.around(function.start)[0].lstrip() + source.cut(function.start, listed.start)
    whole = f"{head}({', '.join(parts)})" + (" ->\0" if source.language is PYTHON else ":\0")
    return whole, whole.partition("\0")[0]


def _types_in(reply: str, function: Node) -> dict[str, str]:
    """From the reply's signature for this function. A body, if it wrote one, is never read."""
    is_python = function.source.language is PYTHON
    name = re.escape(_name_of(function))
    start = re.search(
        rf"\bdef\s+{name}\b" if is_python else rf"(?<![\w$]){name}\b[^(\n`]*(?=\()", reply
    )
    if not start:
        return {}
    text = reply[start.end() :].partition("```")[0]
    ends = [m.start() for m in re.finditer(r"(?::|\{|=>|;)?[ \t]*(?:#.*)?$|:|\{|=>", text, re.M)]
    for end in ends[:200]:
        code = f"def f{text[:end]}: pass" if is_python else f"function f{text[:end]} {{}}"
        if found := function_in(function.source.path, code):
            types = {_key(p): p.hint.text for p in parameters_of(found) if p.hint}
            types |= {RESULT: found.text_of("return_type")} if found["return_type"] else {}
            if is_python or RESULT in types or not text[end:].startswith(":"):
                return {
                    key: " ".join(hint.removeprefix(":").split()) for key, hint in types.items()
                }
    return {}


def _checked_script(hint: str, function: Node) -> str:
    names = re.findall(r"(?<![\w.'\"])[A-Z]\w*", hint)
    known = _SCRIPT_TYPES.split()
    for name in names:
        if name not in known and not name.startswith("HTML") and not function.source.named(name):
            raise BadReply(f"used the type {name}, which the file neither defines nor imports")
    return hint
