"""Has the editor apply a change, and finds out how much of it the user took."""

import asyncio
import re
import time
from dataclasses import replace

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import Conflict, OrbitError
from orbit_lsp.server.editor import ANNOTATIONS, Editor
from orbit_lsp.server.edits import Preview, workspace_edit
from orbit_lsp.server.projects import Project
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import plain_lines

_LONE_CR = re.compile("\r(?!\n)")
_BY_HAND = "Save your files, and use `orbit runs show` and `orbit runs apply`."
# An editor may answer before it reports the new text. One that we do not know may never do so.
_ECHO_SECONDS = 1.5
_UNKNOWN_ECHO_SECONDS = 0.25


class Outrun(Exception):
    """The editor refused an edit, because the user typed after it was sent."""

    def __init__(self, *, wants_it_again: bool) -> None:
        self.wants_it_again = wants_it_again


class Applier:
    def __init__(self, server: LanguageServer, editor: Editor) -> None:
        self._server = server
        self._editor = editor

    async def apply(
        self, project: Project, change: Change, label: str, preview_of: str | None = None
    ) -> Change:
        """What was applied. Given `preview_of`, a run's id, the editor asks the user first.

        Nothing is awaited between reading the buffers and sending, so the edit is current.
        """
        editor = self._editor
        if not (change := project.orbit.snapshot().rebase(change)):
            raise Conflict("The text already reads that way.")
        if not all(file.is_edit for file in change):
            self._require_file_operations()
        confirm = Preview(preview_of, label) if preview_of and editor.can(ANNOTATIONS) else None
        documents = project.documents()
        edit = workspace_edit(
            tuple(map(_for_neovim, change)) if editor.is_neovim else change,
            project.folder,
            documents,
            editor.encoding,
            confirm,
            ticked=editor.ticks,
        )
        try:
            reply = await self._server.workspace_apply_edit_async(
                types.ApplyWorkspaceEditParams(edit, label)
            )
        except JsonRpcException as error:
            raise OrbitError(
                f"The editor cannot apply the edit ({error.message}). {_BY_HAND}"
            ) from None
        if reply.applied:
            return await self._taken(project, change, set(documents)) if confirm else change
        if reply.failure_reason == "stale":
            raise Outrun(wants_it_again=True)
        if reply.failure_reason:
            raise OrbitError(f"The editor did not apply the edit: {reply.failure_reason}")
        now = project.documents()
        paths = {file.old_path for file in change} & documents.keys() & now.keys()
        if any(now[path].text != documents[path].text for path in paths):
            raise Outrun(wants_it_again=False)
        return ()

    async def _taken(self, project: Project, change: Change, opened: set[str]) -> Change:
        """Editors say "applied" for any part of an edit, and Neovim even for none."""
        editor = self._editor
        is_known = editor.ticks or editor.is_neovim
        deadline = time.monotonic() + (_ECHO_SECONDS if is_known else _UNKNOWN_ECHO_SECONDS)
        # Only VS Code is sure to open the files that it edits.
        watched = [f for f in change if editor.ticks or not f.is_edit or f.old_path in opened]
        taken: dict[FileChange, FileChange] = {}
        while len(taken) < len(watched) and time.monotonic() < deadline:
            snapshot = project.orbit.snapshot()
            # The first text that differs is the edit's, and a later one may hold typing.
            taken = {file: part for file in watched if (part := _part_in(snapshot, file))} | taken
            await asyncio.sleep(0.01 * (len(taken) < len(watched)))
        if watched and not taken:
            return () if is_known else change
        return tuple(taken.get(f, f) for f in change if f in taken or f not in watched)

    def _require_file_operations(self) -> None:
        # A client that says nothing about edits gets the benefit of the doubt.
        can, edits = self._editor.can, "workspace.workspace_edit"
        if can(f"{edits}.document_changes") and not can(f"{edits}.resource_operations"):
            raise OrbitError(f"This editor cannot create, move or delete files. {_BY_HAND}")


def _part_in(snapshot: Snapshot, file: FileChange) -> FileChange | None:
    """As much of a file's change as has happened."""
    exists = (snapshot.root / file.path).exists()
    if not file.is_edit and exists == (file.after is None):
        return None
    if file.before is None or file.after is None:
        return file
    lines = plain_lines(snapshot.read(file.path) or "")
    if lines == plain_lines(file.after):
        return file
    if lines == plain_lines(file.before):
        return replace(file, after=file.before) if file.moved_from else None
    return replace(file, after=restyle(file.before, lines))


def _for_neovim(file: FileChange) -> FileChange:
    if _LONE_CR.search(file.before or ""):
        raise OrbitError(
            f"Neovim numbers the lines of {file.path} otherwise, as it has a lone CR. {_BY_HAND}"
        )
    # Its empty buffer already has one line, and adds the newline on saving.
    if file.before or not file.after:
        return file
    return replace(file, after=file.after.removesuffix("\n"))
