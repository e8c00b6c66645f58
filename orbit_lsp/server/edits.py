"""Renders a change as a WorkspaceEdit."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lsprotocol import types

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.server.documents import Document
from orbit_lsp.server.positions import text_edits
from orbit_lsp.workspace.text import BOM

_UNDECODABLE = re.compile("[\udc80-\udcff]")


class Preview(NamedTuple):
    """The editor's own preview of a run's change."""

    run_id: str
    label: str


def workspace_edit(
    change: Change,
    folder: Path,
    documents: Mapping[str, Document],
    encoding: str,
    confirm_as: Preview | None,
    *,
    ticked: bool = False,
) -> types.WorkspaceEdit:
    """With `confirm_as`, the editor asks the user.

    VS Code starts each confirmable edit unticked. With `ticked`, one empty edit asks instead.
    """
    steps: list[Any] = []
    mark = confirm_as.run_id if confirm_as and not ticked else None
    for file in change:
        document = documents.get(file.old_path)
        uri = document.uri if document else (folder / file.old_path).as_uri()
        if file.after is None:
            steps.append(types.DeleteFile(uri, annotation_id=mark))
            continue
        if file.before is None:
            options = types.CreateFileOptions(ignore_if_exists=True)
            steps.append(types.CreateFile(uri, options=options, annotation_id=mark))
        edits: list[Any] = [
            types.AnnotatedTextEdit(mark, edit.range, edit.new_text) if mark else edit
            for edit in _text_edits(file, document, encoding)
        ]
        if edits:
            version = document.version if document else None
            target = types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=version)
            steps.append(types.TextDocumentEdit(target, edits))
        if file.moved_from:
            steps.append(types.RenameFile(uri, (folder / file.path).as_uri(), annotation_id=mark))
    if not confirm_as:
        return types.WorkspaceEdit(document_changes=steps)
    if ticked:
        _ask_once(steps, confirm_as.run_id)
    annotation = types.ChangeAnnotation(confirm_as.label, needs_confirmation=True)
    return types.WorkspaceEdit(
        document_changes=steps, change_annotations={confirm_as.run_id: annotation}
    )


def _text_edits(file: FileChange, document: Document | None, encoding: str) -> list[types.TextEdit]:
    before, after = file.before or "", file.after or ""
    if not document:
        if _UNDECODABLE.search(before):
            raise OrbitError(
                f"{file.old_path} is not UTF-8, and the editor may garble it on opening. "
                "Open it first and ask again, or use `orbit runs apply`."
            )
        # An editor takes the mark off when it opens a file, and puts it back when it saves.
        before, after = before.removeprefix(BOM), after.removeprefix(BOM)
    return text_edits(before, after, encoding)


def _ask_once(steps: list[Any], mark: str) -> None:
    edited = next((step for step in steps if isinstance(step, types.TextDocumentEdit)), None)
    if edited:
        start = edited.edits[0].range.start
        edited.edits = [types.AnnotatedTextEdit(mark, types.Range(start, start), ""), *edited.edits]
    else:
        steps[0].annotation_id = mark
