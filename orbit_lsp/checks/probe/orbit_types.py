"""Prints a TypeScript file as JavaScript, line for line, for a Node that cannot read types.

Unlike the other probes, it runs in Orbit's own Python, which has the parser.
"""

from __future__ import annotations

import re
import sys
from typing import Any

_ERASED = re.compile(
    r"(\w+_annotation|type_(parameters|arguments|alias_declaration)|interface_declaration"
    r"|(function|(abstract_)?method|index)_signature|ambient_declaration|implements_clause"
    r"|\w+_modifier|readonly|abstract)"
)
_MARKED = ("optional_parameter", "public_field_definition", "non_null_expression")


def stripped(source: bytes) -> bytes:
    import tree_sitter
    import tree_sitter_typescript

    grammar = tree_sitter.Language(tree_sitter_typescript.language_typescript())
    root = tree_sitter.Parser(grammar).parse(source).root_node
    edits: list[tuple[int, int, bytes]] = []
    used: set[bytes] = set()
    imported: list[Any] = []

    def erase(start: int, end: int, text: bytes = b"") -> None:
        edits.append((start, end, text + b"\n" * source.count(b"\n", start, end)))

    def visit(node: Any) -> None:
        kinds = [child.type for child in node.children]
        inner = node.child_by_field_name("declaration") or node
        is_type_only = "type" in kinds and node.type.startswith(("import_", "export_"))
        if _ERASED.fullmatch(inner.type) or is_type_only or "declare" in kinds:
            comma = node.next_sibling if node.type.endswith("specifier") else None
            erase(node.start_byte, (comma if comma and comma.type == "," else node).end_byte)
        elif node.type == "import_specifier":
            imported.append(node)
        elif node.type == "enum_declaration":
            erase(node.start_byte, node.end_byte, _enum(node))
        elif node.type in ("as_expression", "satisfies_expression"):
            visit(node.children[0])
            erase(node.children[0].end_byte, node.end_byte)
        elif node.type in ("?", "!") and node.parent.type in _MARKED:
            erase(node.start_byte, node.end_byte)
        else:
            used.update([node.text] * node.type.endswith("identifier"))
            if node.type == "method_definition" and (fields := _fields(node)):
                body = node.child_by_field_name("body")
                first = [s for s in body.named_children if s.text.startswith(b"super(")]
                at = first[0].end_byte if first else body.start_byte + 1
                erase(at, at, fields)
            for child in node.children:
                visit(child)

    visit(root)
    for node in imported:  # What is never used as a value may be a type, which no module exports.
        if node.named_children[-1].text not in used:
            comma = node.next_sibling
            erase(node.start_byte, (comma if comma.type == "," else node).end_byte)
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text + source[end:]
    return source


def _enum(node: Any) -> bytes:
    name = node.child_by_field_name("name").text
    steps = []
    for member in node.child_by_field_name("body").named_children:
        if member.type != "comment":
            key = (member.child_by_field_name("name") or member).text.strip(b"'\"")
            value = member.child_by_field_name("value")
            steps.append(b'v = e["%s"] = %s;' % (key, value.text if value else b"v + 1"))
            steps.append(b'if (typeof v === "number") e[v] = "%s";' % key)
    return b"const %s = ((e, v) => { %s return e; })({}, -1);" % (name, b" ".join(steps))


def _fields(method: Any) -> bytes:
    """What a constructor's parameters declare."""
    names = [
        parameter.child_by_field_name("pattern").text
        for parameter in method.child_by_field_name("parameters").named_children
        if any(c.type in ("accessibility_modifier", "readonly") for c in parameter.children)
    ]
    return b"".join(b";this.%s = %s;" % (name, name) for name in names)


if __name__ == "__main__":
    sys.stdout.buffer.write(stripped(sys.stdin.buffer.read()))
