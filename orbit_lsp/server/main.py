"""The protocol's handlers. None of them waits, and `initialize` loads nothing but pygls."""

import asyncio
import importlib
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, BinaryIO, cast
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCNotification, default_converter

from orbit_lsp.core import VERSION
from orbit_lsp.core.messages import TOO_LARGE, BoundedFrames
from orbit_lsp.server.actions import KINDS, State, code_actions
from orbit_lsp.server.protocol import ForgetfulProtocol
from orbit_lsp.workspace.logs import start_logging

if TYPE_CHECKING:
    from orbit_lsp.server.session import Session

_COMMANDS = (
    "explain ask edit document tests fix refine refactor hunt resume "
    "apply undo reject dismiss cancel show runs search index model status"
)
_TOO_LARGE = "orbit/tooLarge"


class OrbitServer(LanguageServer):
    def __init__(self, options: dict[str, Any]) -> None:
        # With incremental sync, pygls corrupts text that holds a form feed or U+2028.
        super().__init__(
            "orbit",
            VERSION,
            types.TextDocumentSyncKind.Full,
            protocol_cls=ForgetfulProtocol,
            converter_factory=_converter,
        )
        self._options = options
        self._initialization: dict[str, Any] = {}
        self._loading: asyncio.Task[Session] | None = None

    async def session(self) -> "Session":
        self._loading = self._loading or asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    def _loaded(self) -> "Session | None":
        return self._loading.result() if self._loading and self._loading.done() else None

    async def _load(self) -> "Session":
        # The editor must not wait for these imports, now or at its first command.
        for name in (
            "server.commands.dispatch",
            "runs.supervising",
            "runs.completing",
            "checks.judge",
        ):
            await asyncio.to_thread(importlib.import_module, f"orbit_lsp.{name}")
        from orbit_lsp.server.session import Session

        return Session(self, self._options, self._initialization)

    def register(self) -> None:
        @self.feature(types.INITIALIZE)
        def initialize(params: types.InitializeParams) -> None:
            if isinstance(params.initialization_options, dict):
                self._initialization = params.initialization_options
            self._initialization["client"] = params.client_info and params.client_info.name

        @self.feature(types.INITIALIZED)
        @self.feature(types.TEXT_DOCUMENT_DID_SAVE)
        @self.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
        async def changed_on_disk(*_: Any) -> None:
            background = (await self.session()).background
            background.index_soon()
            background.load_findings_soon()

        @self.feature(types.TEXT_DOCUMENT_DID_OPEN)
        def opened(_: Any) -> None:
            if session := self._loaded():
                session.background.load_findings_soon()

        @self.feature(types.TEXT_DOCUMENT_DID_CHANGE)
        @self.feature(types.TEXT_DOCUMENT_DID_CLOSE)
        def edited(*_: Any) -> None:
            if session := self._loaded():
                session.background.move_findings_soon()

        @self.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
        async def configured(params: types.DidChangeConfigurationParams) -> None:
            if isinstance(params.settings, dict) and "orbit" in params.settings:
                (await self.session()).projects.set_editor_settings(params.settings["orbit"])

        @self.feature("orbit/configure")
        async def configure(params: Any) -> None:
            (await self.session()).configure(isinstance(params, dict) and params.get("settings"))

        @self.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(KINDS))
        def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
            # Editors ask for actions as the cursor moves, which is how we learn where it rests.
            if session := self._loaded():
                session.background.prewarm_soon(params.text_document.uri, params.range)
            document = self.workspace.text_documents.get(unquote(params.text_document.uri))
            return code_actions(
                params,
                document.source if document else "",
                session.state if session else State(),
                has_plugin=bool(self._initialization.get("prompts")),
            )

        @self.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())
        async def complete(params: types.InlineCompletionParams) -> types.InlineCompletionList:
            background = (await self.session()).background
            items = await background.complete(params.text_document.uri, params.position)
            return types.InlineCompletionList(items)

        @self.feature(_TOO_LARGE)
        def too_large(_: Any) -> None:
            raise JsonRpcInvalidParams(TOO_LARGE)

        @self.feature(types.SHUTDOWN)
        async def shutdown(_: None) -> None:
            if self._loading:
                await (await self.session()).close()

        for name in _COMMANDS.split():
            self.command(f"orbit.{name}")(self._handler(name))

    def _handler(self, name: str) -> Callable[..., Awaitable[Any]]:
        async def handle(*arguments: Any) -> Any:
            session = await self.session()
            from orbit_lsp.server.commands.dispatch import execute

            return await execute(session, name, arguments)

        return handle


def serve(options: dict[str, Any]) -> None:
    # One stray print, or a child that reads its input, would corrupt the protocol.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(level=logging.WARNING, handlers=[start_logging()])
    logging.root.handlers[0].addFilter(_is_unexpected)
    # A request crosses threads several times, and each crossing can wait this long for the GIL.
    sys.setswitchinterval(0.0005)
    server = OrbitServer(options)
    server.register()
    bounded = BoundedFrames(requests, {"method": _TOO_LARGE, "params": {}})
    server.start_io(cast(BinaryIO, bounded), replies)


def _converter() -> Any:
    """pygls would make named tuples of what it does not know, and rename keys such as `a-b`."""
    converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook(JsonRPCNotification, lambda fields, kind: kind(**fields))
    return converter


def _is_unexpected(record: logging.LogRecord) -> bool:
    """pygls logs a traceback even for an error that we send on purpose."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))
