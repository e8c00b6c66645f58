"""Shows what hunts have proved as diagnostics, for as long as the text still has the fault."""

import asyncio
from collections.abc import Callable

from lsprotocol import types

from orbit_lsp.core.findings import Finding
from orbit_lsp.runs.hunting.standing import latest_findings, line_of
from orbit_lsp.server.actions import SOURCE, State
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.positions import units
from orbit_lsp.server.projects import Project, Projects
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.text import indentation, plain_lines

_SEVERITIES = {
    "high": types.DiagnosticSeverity.Error,
    "medium": types.DiagnosticSeverity.Warning,
    "low": types.DiagnosticSeverity.Information,
}


class Findings:
    def __init__(self, projects: Projects, state: State, editor: Editor) -> None:
        self._projects = projects
        self._state = state
        self._editor = editor
        self._known: list[tuple[Project, list[Record]]] = []
        self._in_turn = asyncio.Lock()

    async def load(self) -> None:
        async with self._in_turn:
            self._known = [
                (p, await asyncio.to_thread(latest_findings, p.orbit.history, p.orbit.root))
                for p in self._projects.all()
            ]
        await self.publish()

    async def publish(self) -> None:
        """Nothing is awaited, so the places are those of the editor's present text."""
        now: dict[str, list[types.Diagnostic]] = {}
        for project, records in filter(lambda known: known[1], self._known):
            snapshot, uri_of = project.orbit.snapshot(), project.uris()
            for record in records:
                if (line := line_of(record, snapshot)) is not None:
                    found = record.result.findings[0]
                    text = plain_lines(snapshot.read(found.path) or "")[line]
                    item = self._diagnostic(found, line, text, uri_of)
                    now.setdefault(uri_of(found.path), []).append(item)
        before, self._state.findings = self._state.findings, now
        for uri in before | now:
            if before.get(uri) != now.get(uri):
                self._editor.mark(uri, now.get(uri, []))

    def _diagnostic(
        self, found: Finding, line: int, text: str, uri_of: Callable[[str], str]
    ) -> types.Diagnostic:
        ends = (units(part, self._editor.encoding) for part in (indentation(text), text.rstrip()))
        basis = types.Position(max(found.basis_at.line - 1, 0), 0)
        place = types.Location(uri_of(found.basis_at.path), types.Range(basis, basis))
        outcome = "A tested fix is ready." if found.fixed else "No fix was found."
        outcome += " It may only fit the tests, so read it with care." * found.is_doubtful
        return types.Diagnostic(
            types.Range(*(types.Position(line, column) for column in ends)),
            conceal(f"{found.title.rstrip('.')}. {outcome}"),
            _SEVERITIES[found.severity],
            code=found.kind,
            source=SOURCE,
            related_information=[types.DiagnosticRelatedInformation(place, conceal(found.basis))],
            data={"run": found.run, "symbol": found.symbol, "fixed": found.fixed},
        )
