"""Everything that the server shows or asks, within what this editor can do."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from orbit_lsp.core import folders
from orbit_lsp.core.events import Emit, Event, Notice, Progress
from orbit_lsp.server.documents import Documents
from orbit_lsp.workspace.text import decode, encode

ANNOTATIONS = "workspace.workspace_edit.change_annotation_support"
_PAGE_SECONDS = 7 * 24 * 3600


class Editor:
    def __init__(
        self, server: LanguageServer, documents: Documents, initialization: dict[str, Any]
    ) -> None:
        self._server = server
        self._documents = documents
        self._tokens: set[str] = set()
        shown = initialization.get("shows")
        self._shown = shown if isinstance(shown, list) else []
        self.is_plugin = isinstance(shown, list)
        """It reads the `orbit/…` notifications."""
        self.ticks = bool(initialization.get("tickedPreview"))
        name = str(initialization.get("client") or "").partition(" ")[0].lower()
        self.is_neovim, self.is_helix = name == "neovim", name == "helix"
        # Neovim asks file by file and shows no diff, and the others apply without asking.
        self.previews = self.can(ANNOTATIONS) and name not in ("neovim", "helix", "zed")
        # Helix does so without announcing it.
        self.opens_documents = self.can("window.show_document.support") or self.is_helix
        self.asks = self.can("window.show_message") or self.is_helix
        self.encoding: str = server.workspace.position_encoding or "utf-16"

    def shows(self, kind: str) -> bool:
        """Whether the client shows "answers", "plans" or "diffs" by itself."""
        return kind in self._shown

    def can(self, capability: str) -> bool:
        found: Any = self._server.client_capabilities
        for part in capability.split("."):
            found = getattr(found, part, None)
        return found is not None and found is not False

    def tell(self, message: str, level: types.MessageType = types.MessageType.Info) -> None:
        self._server.window_show_message(types.ShowMessageParams(level, f"Orbit: {message}"))

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._server.protocol.notify(f"orbit/{method}", params)

    def mark(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        params = types.PublishDiagnosticsParams(uri, diagnostics)
        self._server.text_document_publish_diagnostics(params)

    async def choose(self, question: str, options: list[str]) -> int | None:
        """None if the user dismisses the question, or the editor cannot ask it."""
        items = [types.MessageActionItem(option) for option in options]
        params = types.ShowMessageRequestParams(types.MessageType.Info, question, items)
        with contextlib.suppress(JsonRpcException):
            picked = await asyncio.shield(self._server.window_show_message_request_async(params))
            return options.index(picked.title) if picked and picked.title in options else None
        return None

    @contextlib.asynccontextmanager
    async def progress(self, token: str, cancel: Callable[[], object]) -> AsyncIterator[Emit]:
        """Shows the events given to the function it yields."""
        tracker = self._server.work_done_progress
        while token in self._tokens:  # A resumed run has used its id once.
            token += "+"
        self._tokens.add(token)
        shown = False
        if self.can("window.work_done_progress"):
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

    async def show_page(self, name: str, text: str) -> None:
        if not await self.show(name, text):
            self.tell(text)

    async def show(self, name: str, text: str, *, focus: bool = False) -> bool:
        """Open some text as a file, if the editor can."""
        if not self.opens_documents:
            return False
        file = folders.shown() / name
        file.write_bytes(encode(text))
        await asyncio.to_thread(_drop_old_pages)
        params = types.ShowDocumentParams(file.as_uri(), take_focus=focus)
        with contextlib.suppress(JsonRpcException):
            return (await asyncio.shield(self._server.window_show_document_async(params))).success
        return False

    def shown_text(self, name: str) -> str | None:
        """What the user has made of a text that was shown, saved or not."""
        file = folders.shown() / name
        if document := self._documents.under(file.parent).get(name):
            return document.text
        return decode(file.read_bytes()) if file.exists() else None


def _drop_old_pages() -> None:
    for page in folders.shown().iterdir():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - page.stat().st_mtime > _PAGE_SECONDS:
                page.unlink()
