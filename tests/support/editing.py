"""An editor's side of LSP, written without the server's own helpers."""

import asyncio
import contextlib
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest_lsp
from lsprotocol import types

from tests.conftest import ORBIT

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def apply_text_edits(text, edits, encoding):
    codec, width = _CODECS[encoding]
    starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]

    def offset(position):
        start = starts[position.line]
        taken = text[start:].encode(codec)[: position.character * width].decode(codec)
        assert not re.search("[\r\n]", taken), "the column is past the end of its line"
        return start + len(taken)

    spans = [(offset(e.range.start), offset(e.range.end), e.new_text) for e in edits]
    for start, end, new in reversed(spans):
        text = text[:start] + new + text[end:]
    return text


def span(line, character=0, end_line=None, end_character=None):
    end = (line, character) if end_line is None else (end_line, end_character)
    return types.Range(types.Position(line, character), types.Position(*end))


class Editor:
    """Holds buffers, and applies workspace edits to them as an editor would."""

    def __init__(self, client, project, encoding):
        self.client, self.project, self.encoding = client, project, encoding
        self.buffers, self.versions, self.edits, self.questions = {}, {}, [], []
        self.accepts = True
        self.reviews = lambda steps: steps
        """Gives the steps that the user leaves ticked."""
        self.answer = lambda params: params.actions[0]

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            self.edits.append(params.edit)
            for step in self.reviews(params.edit.document_changes) if self.accepts else []:
                self._apply(step)
            return types.ApplyWorkspaceEditResult(self.accepts)

        @client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def question(params):
            self.questions.append(params)
            answer = self.answer(params)
            return await answer if asyncio.iscoroutine(answer) else answer

    def open(self, name, text=None, uri=None):
        uri = uri or self.project.uri(name)
        self.buffers[uri] = self.project.read(name) if text is None else text
        self.versions[uri] = 1
        item = types.TextDocumentItem(uri, "python", 1, self.buffers[uri])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return uri

    def type(self, uri, text):
        self.buffers[uri] = text
        self.versions[uri] += 1
        document = types.VersionedTextDocumentIdentifier(version=self.versions[uri], uri=uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def text(self, name):
        return self.buffers.get(self.project.uri(name)) or self.project.read(name)

    async def command(self, name, **argument):
        params = types.ExecuteCommandParams(f"orbit.{name}", [argument])
        return await self.client.workspace_execute_command_async(params)

    async def actions(self, uri, at, diagnostics=(), only=None):
        context = types.CodeActionContext(list(diagnostics), only)
        params = types.CodeActionParams(types.TextDocumentIdentifier(uri), at, context)
        return await self.client.text_document_code_action_async(params)

    async def choose(self, uri, at, title):
        """Runs the code action whose title starts so."""
        actions = [a for a in await self.actions(uri, at) if a.title.startswith(f"Orbit: {title}")]
        command = actions[0].command
        return await self.command(command.command.removeprefix("orbit."), **command.arguments[0])

    async def titles(self, uri, at):
        return [action.title.removeprefix("Orbit: ") for action in await self.actions(uri, at)]

    async def complete(self, uri, line, character):
        context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
        at = types.Position(line, character)
        params = types.InlineCompletionParams(context, types.TextDocumentIdentifier(uri), at)
        return (await self.client.text_document_inline_completion_async(params)).items

    def shown(self, suffix):
        """The text of the last document that was opened."""
        uris = [item.uri for item in self.client.shown_documents if item.uri.endswith(suffix)]
        return uris and _path(uris[-1]).read_text()

    def _apply(self, step):
        if isinstance(step, types.CreateFile):
            _path(step.uri).parent.mkdir(parents=True, exist_ok=True)
            _path(step.uri).touch(exist_ok=False)
        elif isinstance(step, types.DeleteFile):
            _path(step.uri).unlink()
        elif isinstance(step, types.RenameFile):
            _path(step.old_uri).rename(_path(step.new_uri))
            if step.old_uri in self.buffers:
                self.open(None, self.buffers.pop(step.old_uri), step.new_uri)
        else:
            uri = step.text_document.uri
            assert step.text_document.version == self.versions.get(uri)
            if uri not in self.buffers:
                self.open(None, _path(uri).read_bytes().decode("utf-8-sig"), uri)
            self.type(uri, apply_text_edits(self.buffers[uri], step.edits, self.encoding))


def _read_actions_whole(converter):
    """lsprotocol takes any action that has a command for a bare command, and drops the rest."""

    def read(message, _):
        actions = converter.structure(message["result"], list[types.CodeAction])
        return types.CodeActionResponse(message["id"], actions)

    converter.register_structure_hook(types.CodeActionResponse, read)


def _path(uri):
    return Path(unquote(urlsplit(uri).path))


@contextlib.asynccontextmanager
async def editor_on(
    project, encoding="utf-16", options=None, previews=True, others=(), name="test"
):
    client = await pytest_lsp.ClientServerConfig([ORBIT, "lsp"]).start()
    _read_actions_whole(client.protocol._converter)
    editor = Editor(client, project, encoding)
    edits = types.WorkspaceEditClientCapabilities(
        document_changes=True,
        resource_operations=list(types.ResourceOperationKind),
        change_annotation_support=types.ChangeAnnotationsSupportOptions() if previews else None,
    )
    capabilities = types.ClientCapabilities(
        general=types.GeneralClientCapabilities(position_encodings=[encoding]),
        workspace=types.WorkspaceClientCapabilities(apply_edit=True, workspace_edit=edits),
        window=types.WindowClientCapabilities(
            work_done_progress=True, show_document=types.ShowDocumentClientCapabilities(True)
        ),
    )
    params = types.InitializeParams(
        capabilities,
        client_info=types.ClientInfo(name),
        workspace_folders=[types.WorkspaceFolder(p.root.as_uri(), "") for p in (project, *others)],
        root_uri=project.root.as_uri(),
        initialization_options=options,
    )
    await client.initialize_session(params)
    try:
        yield editor
        assert not [m.message for m in client.messages if m.message.startswith("Error in server")]
    finally:
        async with asyncio.timeout(30):
            await client.shutdown_session()
            await client.stop()


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found
