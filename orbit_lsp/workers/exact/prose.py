"""Mentions of a name that are not code."""

import re
from collections.abc import Iterator
from typing import Literal

from orbit_lsp.workers.exact.codebase import Finding
from orbit_lsp.workers.exact.source import Source, Splice
from orbit_lsp.workspace.text import encode

Medium = Literal["comment", "string", "document", "data file"]

_DOCUMENT = re.compile(r"\.(md|mdx|markdown|rst|adoc)$|(^|/)(README[^/]*|docs?/.*\.txt)$", re.I)
_HISTORY = re.compile(
    r"(^|/)(change(s|log)|history|news|releases?(.?notes)?)(\.(md|rst|txt))?(/|$)", re.I
)


def is_document(path: str) -> bool:
    return bool(_DOCUMENT.search(path))


def is_history(path: str) -> bool:
    return bool(_HISTORY.search(path)) and path.endswith((".md", ".rst", ".txt"))


def medium_of(source: Source, offset: int) -> Medium | None:
    """None for a keyword, or part of a longer name."""
    if not (node := source.node_at(offset)):
        return "document" if is_document(source.path) else "data file"
    if node.is_name:
        return None
    is_comment = "comment" in node.kind or source.line_at(offset) in source.outline.prose
    return "comment" if is_comment else "string"


def own_folder(source: Source, span: range) -> Iterator[Finding]:
    """Where code that goes to another folder asks which folder it is in."""
    for word in ("__file__", "__dirname", "import.meta.url", "import.meta.dirname"):
        for offset in source.offsets(word):
            if offset in span and not medium_of(source, offset + len(word) - 1):
                yield Finding(source, offset, "skipped", f"{word} will name another folder")


def respelt(source: Source, old: str, new: str) -> Iterator[Finding]:
    """A dotted name or a path outside code, where it is too long to mean anything else."""
    for offset in source.offsets(old) if old != new else ():
        before = source.around(offset)[0]
        if re.search(r"[\w-][./]$|-$", before) or not (medium := medium_of(source, offset)):
            continue
        if is_history(source.path):
            yield Finding(source, offset, "skipped", "tells of the past")
        else:
            splice = Splice(offset, offset + len(encode(old)), (new,))
            yield Finding(source, offset, "changed", f"names the new place in a {medium}", [splice])
