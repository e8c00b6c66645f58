"""Renames a function's own variable, which takes no model."""

import re

from tree_sitter import Node

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, edited
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.renaming import rename
from orbit_lsp.workers.exact.script_resolver import ScriptResolver
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import encode, whole_word, words

# The parser takes most of these for names, where a name may stand.
_RESERVED_IN_GO = words(
    "_ break case chan const continue default defer else fallthrough for func go goto if import "
    "interface map package range return select struct switch type var"
)


def rename_local(draft: Draft, region: Region, old: str, new: str) -> str | None:
    """The file's new text. None unless syntax settles every use, and all lie in the region."""
    if region.path.endswith(".go"):
        return _renamed_in_go(draft.read(region.path) or "", region, old, new)
    code = Codebase(draft.snapshot, draft.change, only=[region.path])
    source, lines = code.source(region.path), range(region.start, region.end)
    symbols = [
        symbol
        for resolver in (PythonResolver(code), ScriptResolver(code))
        for symbol, nodes in resolver.definitions(old).items()
        if symbol.owner and resolver.kind_of(nodes[0]) in ("variable", "parameter")
        if all(node.line in lines for node in nodes)
    ]
    try:
        targets = ", ".join(f"{region.path}::{symbol.dotted}" for symbol in symbols)
        findings = rename(code, targets, new).findings if symbols else []
    except UsageError:
        return None
    inside = [item for item in findings if item.line in lines]
    if any(item.state == "changed" for item in findings if item.line not in lines):
        return None
    in_code = (item for item in inside if (node := source.node_at(item.offset)) and node.is_name)
    if any(
        item.state == "failed" or (item.is_guess and item.state == "changed") for item in in_code
    ):
        return None
    return edited(inside).get(region.path)


def _renamed_in_go(text: str, region: Region, old: str, new: str) -> str | None:
    """For a name whose first mention declares it, and whose others are all in that one's scope."""
    file, pattern = outline(region.path, text), whole_word(old)
    numbers, lines, uses = range(region.start, region.end), list(file.lines), []
    is_taken = new in _RESERVED_IN_GO or any(whole_word(new).search(lines[n]) for n in numbers)
    if not file.root or is_taken:
        return None
    for n in numbers:
        for found in reversed(list(pattern.finditer(file.lines[n]))):
            start = (n, len(encode(file.lines[n][: found.start()])))
            node = file.root.named_descendant_for_point_range(start, start)
            if node and node.type == "identifier":
                if re.match(r"\s*:(?!=)", lines[n][found.end() :]):
                    return None  # A key in a literal may be a field's name.
                uses.append(node)
                lines[n] = lines[n][: found.start()] + new + lines[n][found.end() :]
    first = min(uses, key=lambda node: node.start_byte, default=None)
    declaration = first and first.parent
    if declaration and declaration.type == "expression_list":
        is_left = not declaration.prev_named_sibling
        declaration = declaration.parent if is_left else None
    if not (declaration and declaration.parent and _declares(declaration)):
        return None
    scope = range(declaration.end_byte, declaration.parent.end_byte)
    is_own = all(node == first or node.start_byte in scope for node in uses)
    is_whole = declaration.parent.end_point.row <= region.end
    return restyle(text, lines) if is_own and is_whole else None


def _declares(node: Node) -> bool:
    is_binding = node.type in ("short_var_declaration", "range_clause")
    return is_binding and any(child.type == ":=" for child in node.children)
