"""The editor's documents, keyed by real path, since one file can have many URIs."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import UsageError


@dataclass(frozen=True)
class Document:
    uri: str
    """As the editor spells it."""
    version: int | None
    text: str


def path_of(uri: str) -> Path:
    parts = urlsplit(uri)
    if parts.scheme != "file":
        raise UsageError("Orbit works on files. Save this buffer first.")
    path = unquote(parts.path, errors="surrogateescape")
    return Path(re.sub("^/([a-zA-Z]):", lambda drive: f"/{drive[1].lower()}:", path))


class Documents:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server

    def under(self, root: Path) -> dict[str, Document]:
        """The open documents of a workspace, by relative path."""
        found = {}
        for document in list(self._server.workspace.text_documents.values()):
            if not document.uri.startswith("file:"):
                continue
            if (path := path_of(document.uri).resolve()).is_relative_to(root):
                name = path.relative_to(root).as_posix()
                found[name] = Document(document.uri, document.version, document.source)
        return found
