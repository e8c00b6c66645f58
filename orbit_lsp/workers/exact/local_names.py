"""Renames a function's own variable, which takes no model."""

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, edited
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.renaming import rename
from orbit_lsp.workers.exact.script_resolver import ScriptResolver
from orbit_lsp.workspace.snapshot import Draft


def rename_local(draft: Draft, region: Region, old: str, new: str) -> str | None:
    """The file's new text. None unless syntax settles every use, and all lie in the region."""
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
