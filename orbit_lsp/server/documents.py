"""The editor's documents, keyed by real path, since one file can have many URIs.

A document that is no file, such as an untitled one, gets a path in an empty folder of Orbit's own.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.system import path_of
from orbit_lsp.workspace.languages import suffix_for


@dataclass(frozen=True)
class Document:
    uri: str
    """As the editor spells it."""
    version: int | None
    text: str


def is_file(uri: str) -> bool:
    return uri.startswith("file:") and urlsplit(uri).path != ""


class Documents:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.unfiled = folders.cache().resolve() / "untitled"
        self.unfiled.mkdir(exist_ok=True)

    def path(self, uri: str) -> Path:
        if is_file(uri):
            return path_of(uri)
        if not (document := next((item for item in self._all() if item.uri == uri), None)):
            raise UsageError(f"{uri} is neither a file nor an open document. Save it first.")
        name = re.sub(r"[^\w.]+", "-", unquote(uri))[-100:].strip("-.")
        return self.unfiled / (name + suffix_for(document.language_id or ""))

    def under(self, root: Path) -> dict[str, Document]:
        """The open documents of a workspace, by relative path."""
        found = {}
        for document in self._all():
            if is_file(document.uri) == (root == self.unfiled):
                continue
            if (path := self.path(document.uri).resolve()).is_relative_to(root):
                name = path.relative_to(root).as_posix()
                found[name] = Document(document.uri, document.version, document.source)
        return found

    def _all(self) -> list[TextDocument]:
        return list(self._server.workspace.text_documents.values())
