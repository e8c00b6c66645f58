"""Everything that the server shows or asks, within what this editor can do."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import Conflict, OrbitError
from orbit_lsp.core.events import Emit, Event, Notice, Progress
from orbit_lsp.server.documents import Document, Documents
from orbit_lsp.server.edits import workspace_edit
from orbit_lsp.server.projects import Project
from orbit_lsp.workspace.text import decode, encode

_ANNOTATIONS = "workspace.workspace_edit.change_annotation_support"
_LONE_CR = re.compile("\r(?!\n)")
_ECHO_SECONDS = 1
_BY_HAND = "Save your files, and use `orbit runs show` and `orbit runs apply`."


class Editor:
    def __init__(self, server: LanguageServer, initialization: dict[str, Any]) -> None:
        self._server = server
        self._documents = Documents(server)
        self.reviews = bool(initialization.get("reviews"))
        """The client shows answers, plans and diffs itself, from `orbit/…` notifications."""
        self._ticked = bool(initialization.get("tickedPreview"))
        self._is_neovim = initialization.get("client") == "Neovim"
        self.encoding: str = server.workspace.position_encoding or "utf-16"

    def tell(self, message: str, level: types.MessageType = types.MessageType.Info) -> None:
        self._server.window_show_message(types.ShowMessageParams(level, f"Orbit: {message}"))

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._server.protocol.notify(f"orbit/{method}", params)

    async def choose(
        self, question: str, options: list[str], default: int | None = None
    ) -> int | None:
        """None if the user dismisses the question, and `default` if the editor cannot ask it."""
        items = [types.MessageActionItem(option) for option in options]
        params = types.ShowMessageRequestParams(types.MessageType.Info, question, items)
        with contextlib.suppress(JsonRpcException):
            picked = await asyncio.shield(self._server.window_show_message_request_async(params))
            return options.index(picked.title) if picked and picked.title in options else None
        return default

    @contextlib.asynccontextmanager
    async def progress(self, token: str, cancel: Callable[[], object]) -> AsyncIterator[Emit]:
        """Shows the events given to the function it yields."""
        tracker = self._server.work_done_progress
        shown = False
        if self._can("window.work_done_progress"):
            with contextlib.suppress(JsonRpcException):
                await tracker.create_async(token)
                tracker.begin(token, types.WorkDoneProgressBegin("Orbit", cancellable=True))
                tracker.tokens[token].add_done_callback(lambda _: cancel())
                shown = True

        def show(event: Event) -> None:
            if isinstance(event, Notice):
                self.tell(event.message, types.MessageType.Warning)
            elif isinstance(event, Progress) and shown:
                percent = None if event.fraction is None else int(event.fraction * 100)
                tracker.report(
                    token, types.WorkDoneProgressReport(message=event.message, percentage=percent)
                )

        try:
            yield show
        finally:
            if shown:
                tracker.end(token, types.WorkDoneProgressEnd())

    async def show_answer(self, run_id: str, answer: str) -> None:
        if not await self._show(f"{run_id}.md", answer + "\n", focus=False):
            self.tell(answer)

    async def review_plan(self, run_id: str, plan: str) -> str | None:
        """An editor that cannot show the plan goes straight on to the proposal."""
        if not (file := await self._show(f"{run_id}.toml", plan, focus=True)):
            return plan
        if (
            await self.choose("Orbit: edit the plan if you like.", ["Follow the plan", "Cancel"], 0)
            != 0
        ):
            return None
        document = self._documents.under(file.parent.resolve()).get(file.name)
        return document.text if document else decode(file.read_bytes())

    async def review_diff(self, run_id: str, diff: str, standing: str) -> bool:
        """Stands in for a preview where the editor has none. False if the user declines."""
        asks = self._can(_ANNOTATIONS)
        if asks and not self._is_neovim:
            return True
        # Neovim asks by itself, but shows no diff.
        if not await self._show(f"{run_id}.diff", diff, focus=False) or asks:
            return True
        return (
            await self.choose(f"Orbit: apply this change? {standing}", ["Apply", "Reject"], 0) == 0
        )

    async def apply(self, project: Project, change: Change, label: str, *, confirm: bool) -> bool:
        """Nothing is awaited between reading the buffers and sending, so the edit is current."""
        change = project.orbit.snapshot().rebase(change)
        if not change:
            raise Conflict("The text already reads that way.")
        if any(file.moved_from or None in (file.before, file.after) for file in change):
            self._require(
                "workspace.workspace_edit.resource_operations", "create, move or delete files"
            )
        if self._is_neovim:
            change = tuple(map(_for_neovim, change))
        confirm = confirm and self._can(_ANNOTATIONS)
        documents = self._documents.under(project.orbit.root)
        edit = workspace_edit(
            change,
            project.folder,
            documents,
            self.encoding,
            label if confirm else None,
            ticked=self._ticked,
        )
        try:
            reply = await self._server.workspace_apply_edit_async(
                types.ApplyWorkspaceEditParams(edit, label)
            )
        except JsonRpcException as error:
            raise OrbitError(
                f"The editor cannot apply the edit ({error.message}). {_BY_HAND}"
            ) from None
        if not reply.applied and reply.failure_reason:
            raise OrbitError(f"The editor did not apply the edit: {reply.failure_reason}")
        if reply.applied and confirm and self._is_neovim:
            opened = {
                file.old_path: documents[file.old_path]
                for file in change
                if file.old_path in documents
            }
            return await self._is_echoed(project.orbit.root, opened)
        return bool(reply.applied)

    async def _is_echoed(self, root: Path, opened: dict[str, Document]) -> bool:
        """Neovim says "applied" even when the user said no, so wait for a buffer to change."""
        for _ in range(_ECHO_SECONDS * 50):
            if not opened or not opened.items() <= self._documents.under(root).items():
                return True
            await asyncio.sleep(0.02)
        return False

    def _require(self, capability: str, ability: str) -> None:
        # A client that says nothing about edits gets the benefit of the doubt.
        if self._can("workspace.workspace_edit.document_changes") and not self._can(capability):
            raise OrbitError(f"This editor cannot {ability}. {_BY_HAND}")

    async def _show(self, name: str, text: str, *, focus: bool) -> Path | None:
        if not self._can("window.show_document.support"):
            return None
        file = folders.cache() / "shown" / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(encode(text))
        params = types.ShowDocumentParams(file.as_uri(), take_focus=focus)
        with contextlib.suppress(JsonRpcException):
            shown = await asyncio.shield(self._server.window_show_document_async(params))
            return file if shown.success else None
        return None

    def _can(self, capability: str) -> bool:
        found: Any = self._server.client_capabilities
        for part in capability.split("."):
            found = getattr(found, part, None)
        return found is not None and found is not False


def _for_neovim(file: FileChange) -> FileChange:
    if _LONE_CR.search(file.before or ""):
        raise OrbitError(
            f"Neovim numbers the lines of {file.path} otherwise, as it has a lone CR. {_BY_HAND}"
        )
    # Its empty buffer already has one line, and adds the newline on saving.
    if file.before or not file.after:
        return file
    return replace(file, after=file.after.removesuffix("\n"))
