"""A function's parameters, in Python, JavaScript and TypeScript."""

import re
from dataclasses import dataclass

from orbit_lsp.workers.exact.source import Node, Source


@dataclass(frozen=True)
class Parameter:
    node: Node
    stars: str
    """`*` for the rest of the positional arguments, and `**` for the rest of the keywords."""
    name: str
    """Empty for a bare `*` or `/`, and for a pattern."""
    hint: Node | None
    default: Node | None

    @property
    def is_required(self) -> bool:
        is_optional = self.default or self.node.kind == "optional_parameter"
        return not (is_optional or self.stars or self.is_marker)

    @property
    def is_marker(self) -> bool:
        return self.node.text in ("*", "/")


def parameters_of(function: Node) -> list[Parameter]:
    listed = function["parameters"]
    nodes = listed.children if listed else list(filter(None, [function["parameter"]]))
    found = []
    for node in nodes:
        match = re.match(r"(\**)\s*([\w$]*)", node.text.replace("...", "*"))
        assert match, "the pattern takes any text"
        pattern = node["pattern"]
        name = pattern.text if pattern and pattern.is_name else match[2]
        found.append(Parameter(node, match[1], name, node["type"], node["value"] or node["right"]))
    return found


def positional(parameters: list[Parameter]) -> list[Parameter]:
    end = next((at for at, p in enumerate(parameters) if p.stars), len(parameters))
    return [p for p in parameters[:end] if not p.is_marker]


def function_in(path: str, code: str) -> Node | None:
    """The first function in some code that is of the language of `path`, if it parses."""
    root = Source(path, code).root
    if not root or root.raw.has_error:
        return None
    return next((node for node in root.walk() if node["parameters"]), None)
