"""One `Orbit` for each folder that the editor has open."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.layering import checked
from orbit_lsp.core.system import path_of
from orbit_lsp.models.choice import Chooser
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.server.documents import Document, Documents, is_file


@dataclass(frozen=True)
class Project:
    orbit: Orbit
    folder: Path
    """As the editor spells it, which may be through a link."""
    documents: Callable[[], dict[str, Document]]

    def uris(self) -> Callable[[str], str]:
        """Gives the editor's own spelling for each path."""
        known = self.documents()
        return lambda path: known[path].uri if path in known else (self.folder / path).as_uri()


class Projects:
    def __init__(
        self, server: LanguageServer, documents: Documents, options: dict[str, Any], choose: Chooser
    ) -> None:
        self.documents = documents
        self.open: dict[Path, Project] = {}
        self._server = server
        self._config = options.get("config")
        self._flags = {key: value for key, value in options.items() if key != "config"}
        self._choose = choose
        self._carried: dict[str, Any] = {}
        self._own: dict[str, Any] = {}

    def set_editor_settings(self, settings: object) -> None:
        """These may come from the repository."""
        self._carried.clear()
        self._carried.update(_without_nulls(settings))

    def set_user_settings(self, settings: object) -> None:
        """A plugin vouches that these are the user's own."""
        given = _without_nulls(settings)
        if given.get("restricted"):  # It must hold even if another setting is refused.
            self._own["restricted"] = True
        try:
            self._own = checked(given, "the editor's settings")
        finally:
            for project in self.open.values():
                self._configure(project)

    def folders(self) -> list[Path]:
        workspace = self._server.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri or ""]
        return [path_of(uri) for uri in uris if is_file(uri) and path_of(uri).is_dir()]

    def all(self) -> list[Project]:
        unfiled = [self.documents.unfiled] if self.documents.unfiled in self.open else []
        return list(map(self.at, dict.fromkeys([*(self.folders() or self.open), *unfiled])))

    def of(self, uri: str | None) -> Project:
        """Where work on one document belongs."""
        return self.at(self.documents.unfiled) if uri and not is_file(uri) else self.around(uri)

    def around(self, uri: str | None) -> Project:
        """The innermost folder around a file. An editor with no folder open works beside it."""
        folders = self.folders()
        if uri and is_file(uri):
            path = path_of(uri)
            around = [f for f in folders if path.resolve().is_relative_to(f.resolve())]
            folders = sorted(around, key=lambda f: -len(f.parts)) or folders or [path.parent]
        folders = folders or [f for f in self.open if f != self.documents.unfiled][-1:]
        if not folders:
            raise UsageError("Open a folder or a file first.")
        return self.at(folders[0])

    def any_for(self, uri: str | None) -> Project:
        """For what needs settings, but no workspace."""
        has_one = self.folders() or (uri and is_file(uri))
        return self.around(uri) if has_one else self.at(self.documents.unfiled)

    def holding(self, run_id: str) -> Project:
        for project in (*self.open.values(), *self.all()):
            if project.orbit.history.store.holds(run_id):
                return project
        raise UsageError(f"No open folder has a run {run_id}. See `orbit runs list`.")

    def at(self, folder: Path) -> Project:
        if folder not in self.open:
            root = folder.resolve()
            orbit = Orbit(
                root,
                config=self._config,
                choose=self._choose,
                buffers=lambda: {path: d.text for path, d in self.documents.under(root).items()},
                editor_settings=self._carried,
            )
            self.open[folder] = Project(orbit, folder, lambda: self.documents.under(root))
            self._configure(self.open[folder])
        return self.open[folder]

    def _configure(self, project: Project) -> None:
        unfiled = {"check": False} if project.folder == self.documents.unfiled else {}
        project.orbit.configure(**self._flags | self._own | unfiled)


def _without_nulls(settings: object) -> dict[str, Any]:
    """Editors send null for what is unset, and a list for an empty table."""
    found = settings.items() if isinstance(settings, dict) else ()
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in found
        if value is not None
    }
