"""One `Orbit` for each folder that the editor has open, and the targets that positions mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import UsageError
from orbit_lsp.models.choice import Chooser
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.server.documents import Documents, path_of


@dataclass(frozen=True)
class Project:
    orbit: Orbit
    folder: Path
    """As the editor spells it, which may be through a link."""


class Projects:
    def __init__(self, server: LanguageServer, options: dict[str, Any], choose: Chooser) -> None:
        self.documents = Documents(server)
        self.open: dict[Path, Project] = {}
        self._server = server
        self._options = options
        self._choose = choose
        self._settings: dict[str, Any] = {}

    def configure(self, settings: object) -> None:
        self._settings.clear()
        if isinstance(settings, dict):
            self._settings.update(
                {key: value for key, value in settings.items() if value is not None}
            )

    def folders(self) -> list[Path]:
        workspace = self._server.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri or ""]
        return [path_of(uri) for uri in uris if uri.startswith("file:")]

    def of(self, uri: str | None) -> Project:
        """The innermost folder around a file. An editor with no folder open works beside it."""
        folders = self.folders()
        if uri:
            path = path_of(uri)
            around = [f for f in folders if path.resolve().is_relative_to(f.resolve())]
            folders = sorted(around, key=lambda f: -len(f.parts)) or folders or [path.parent]
        folders = folders or list(self.open)[-1:]
        if not folders:
            raise UsageError("Open a folder or a file first.")
        return self.at(folders[0])

    def at(self, folder: Path) -> Project:
        if folder not in self.open:
            root = folder.resolve()
            orbit = Orbit(
                root,
                choose=self._choose,
                buffers=lambda: {path: d.text for path, d in self.documents.under(root).items()},
                editor_settings=self._settings,
                **self._options,
            )
            self.open[folder] = Project(orbit, folder)
        return self.open[folder]


def target_of(uri: str | None, span: types.Range | None) -> str:
    """A cursor means what is around it, a selection its lines, and no range the whole file."""
    if not uri:
        raise UsageError("This command needs the uri of a file.")
    if not span:
        return str(path_of(uri))
    if span.start == span.end:
        return f"{path_of(uri)}:{span.start.line + 1}"
    last = span.end.line + (span.end.character > 0 or span.end.line == span.start.line)
    return f"{path_of(uri)}:{span.start.line + 1}-{last}"
