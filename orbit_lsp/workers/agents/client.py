"""What Orbit does for an agent at work: it listens, lends it files, and passes on its requests."""

import asyncio
import contextlib
import json
import logging
from pathlib import Path
from typing import Any

from acp import RequestError
from acp import schema as acp

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.models.choice import Chooser
from orbit_lsp.workers.agents.copy import AGENT_SETTINGS, Copy
from orbit_lsp.workers.agents.process import AgentProcess
from orbit_lsp.workspace.diff import unified_diff
from orbit_lsp.workspace.snapshot import read_source
from orbit_lsp.workspace.text import encode, split_lines

_LONGEST_DETAIL = 3000
_LONGEST_SAYING = 2000

# The library logs a traceback for each kind of update that is newer than itself.
logging.getLogger("acp").addHandler(logging.NullHandler())


class Client:
    """The library calls these methods by name."""

    def __init__(self, agent: AgentProcess, copy: Copy, approve: Chooser, emit: Emit) -> None:
        self._agent, self._copy, self._approve, self._emit = agent, copy, approve, emit
        self.calls: dict[str, dict[str, Any]] = {}
        """What is known of each tool call. A request for permission need not repeat it."""
        self.said = ""
        """The agent's words since its last tool call."""
        self.questions = 0
        """How many wait for the user."""

    async def session_update(self, update: object, **_: Any) -> None:
        match update:
            case acp.AgentMessageChunk(content=acp.TextContentBlock(text=text)):
                self.said = (self.said + text)[:_LONGEST_SAYING]
            case acp.ToolCallStart() | acp.ToolCallProgress():
                self._note(update)
                self.said = ""
                if update.title:
                    title = " ".join(self.shown(update.title).split())
                    self._emit(Progress(f"{self._agent.name}: {title[:120]}"))

    async def read_text_file(
        self, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> acp.ReadTextFileResponse:
        try:
            text = await asyncio.to_thread(read_source, self._file(path))
        except UsageError as error:
            raise _refusal(str(error)) from None
        if text is None:
            raise RequestError.resource_not_found(path)
        lines = split_lines(text)[max((line or 1) - 1, 0) :][:limit]
        return acp.ReadTextFileResponse(content=encode("".join(lines)).decode(errors="replace"))

    async def write_text_file(self, path: str, content: str, **_: Any) -> acp.WriteTextFileResponse:
        file = self._file(path)
        if file.exists() and not file.is_file():
            raise _refusal(f"{path} is not a file.")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(encode(content))
        except (OSError, UnicodeError) as error:
            raise _refusal(f"Cannot write {path}: {error}.") from None
        return acp.WriteTextFileResponse()

    async def request_permission(
        self, tool_call: acp.ToolCallUpdate, options: list[acp.PermissionOption], **_: Any
    ) -> acp.RequestPermissionResponse:
        """A lasting grant would be saved in the agent's own settings, so it is a last resort."""
        call = self._note(tool_call)
        once = [option for option in options if option.kind == "allow_once"]
        grants = once or [option for option in options if option.kind == "allow_always"]
        answer: int | None = 1
        if not (once and self._is_allowed(call)):
            names = ["Allow"] if len(once) == 1 else [f"Allow: {o.name[:80]}" for o in grants]
            self.questions += 1
            try:
                answer = await self._approve(self._question(call), ["Refuse", *names])
            finally:
                self.questions -= 1
        refusal = next((option for option in options if option.kind == "reject_once"), None)
        chosen = [refusal, *grants][answer or 0]
        return acp.RequestPermissionResponse(
            outcome=acp.AllowedOutcome(option_id=chosen.option_id)
            if chosen
            else acp.DeniedOutcome()
        )

    def shown(self, text: str) -> str:
        """The agent's text as the user reads it."""
        return self._agent.without_keys(text.replace(f"{self._copy.folder}/", ""))

    def _file(self, name: str) -> Path:
        if (path := self._copy.place(name)) is None:
            raise _refusal(f"{name} lies outside the project, {self._copy.folder}.")
        return self._copy.folder / path

    def _note(
        self, news: acp.ToolCallStart | acp.ToolCallProgress | acp.ToolCallUpdate
    ) -> acp.ToolCallUpdate:
        known = self.calls.setdefault(news.tool_call_id, {})
        known |= {key: value for key, value in news if value and key != "raw_output"}
        return acp.ToolCallUpdate.model_construct(**known)

    def _is_allowed(self, call: acp.ToolCallUpdate) -> bool:
        if call.kind not in self._agent.settings.allow:
            return False
        places = [self._copy.place(name) for name in _files_of(call)]
        is_inside = all(path and not AGENT_SETTINGS.match_file(path.lower()) for path in places)
        return call.kind in ("execute", "fetch") or (bool(places) and is_inside)

    def _question(self, call: acp.ToolCallUpdate) -> str:
        lines = [f"{self._agent.name} asks for permission ({call.kind or 'other'}): {call.title}"]
        for name in _files_of(call):
            place = self._copy.place(name)
            lines.append(f"In its copy: {place}" if place else f"OUTSIDE its copy: {name}")
        edits = tuple(map(self._as_change, _edits_of(call)))
        if call.raw_input and not (edits and call.kind == "edit"):
            lines.append(json.dumps(call.raw_input, ensure_ascii=False))
        lines += [
            item.content.text
            for item in call.content or ()
            if isinstance(item, acp.ContentToolCallContent)
            and isinstance(item.content, acp.TextContentBlock)
        ]
        text = self.shown("\n".join([*lines, unified_diff(edits)]).strip())
        more = len(text) - _LONGEST_DETAIL
        return text[:_LONGEST_DETAIL] + f"\n… and {more:,} characters not shown." * (more > 0)

    def _as_change(self, edit: acp.FileEditToolCallContent) -> FileChange:
        """Some agents give no old text for a file that they replace."""
        path, before = self._copy.place(edit.path), edit.old_text
        if path and before is None:
            with contextlib.suppress(UsageError):
                before = read_source(self._copy.folder / path)
        return FileChange(path or edit.path, before, edit.new_text)


def _edits_of(call: acp.ToolCallUpdate) -> list[acp.FileEditToolCallContent]:
    return [item for item in call.content or () if isinstance(item, acp.FileEditToolCallContent)]


def _files_of(call: acp.ToolCallUpdate) -> list[str]:
    named: list[Any] = [*(call.locations or ()), *_edits_of(call)]
    return list(dict.fromkeys(item.path for item in named))


def _refusal(message: str) -> RequestError:
    return RequestError(RequestError.invalid_params().code, message)
