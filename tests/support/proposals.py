"""Stored runs made without a model, and the state of a folder to compare."""

from secrets import token_hex

from orbit_lsp.core.events import Result
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.deltas import deltas_of


def propose(history, *change, request="Change it"):
    result = Result(id=token_hex(4), status="completed", verdict="unchecked")
    history.store.save(Record("edit", request, result, deltas_of(change)))
    return result.id


def contents(root):
    """Each file's bytes, and False for each folder."""
    paths = (path for path in sorted(root.rglob("*")) if ".git" not in path.parts)
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in paths}
