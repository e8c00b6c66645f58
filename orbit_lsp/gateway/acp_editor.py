"""The editor of one ACP session: what it shows, what it asks its user, and its files."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex
from typing import Any

from acp import Client, RequestError
from acp import schema as acp

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import TaskReport
from orbit_lsp.core.printing import printable
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import BOM, plain_lines

_REFUSAL = re.compile(r"(Refuse|Reject|Do not)\b")
_STATUS: dict[str, Any] = {"running": "in_progress", "written": "completed", "done": "completed"}


class Editor:
    def __init__(
        self, client: Client, session: str, folder: Path, files: acp.FileSystemCapabilities
    ) -> None:
        self.folder = folder
        """As the editor spells it, which may be through a link."""
        self._client, self._session, self._files = client, session, files
        self._seen: dict[str, str] = {}

    async def tell(self, update: Any) -> None:
        with contextlib.suppress(ConnectionError):
            await self._client.session_update(self._session, update)

    async def say(self, text: str) -> None:
        await self.tell(acp.AgentMessageChunk(content=acp.TextContentBlock(text=printable(text))))

    async def show_plan(self, tasks: list[TaskReport]) -> None:
        """The protocol has only three states, so the text tells of the others."""
        entries = [
            acp.PlanEntry(
                content=task.title
                + f" ({task.state}{task.reason and ': '}{task.reason})"
                * (task.state not in ("waiting", "running", "done")),
                priority="medium",
                status=_STATUS.get(task.state, "pending"),
            )
            for task in tasks
        ]
        await self.tell(acp.AgentPlanUpdate(entries=entries))

    async def begin(
        self, title: str, kind: acp.ToolKind, text: str = "", change: Change = ()
    ) -> acp.ToolCallUpdate:
        """Show a tool call. `text` is shown as it is, and never as Markdown."""
        content: list[Any] = [_block(text)] * bool(text) + list(map(self._diff, change))
        call = acp.ToolCallUpdate(
            tool_call_id=token_hex(6), title=printable(title), kind=kind, content=content
        )
        status = "in_progress" if kind == "think" else "pending"
        await self.tell(acp.ToolCallStart.model_validate(dict(call) | {"status": status}))
        return call

    async def retitle(self, call: acp.ToolCallUpdate, title: str) -> None:
        if call.title != (title := printable(title)):
            call.title = title
            await self.tell(acp.ToolCallProgress(tool_call_id=call.tool_call_id, title=title))

    async def end(self, call: acp.ToolCallUpdate, *, went_well: bool) -> None:
        status: acp.ToolCallStatus = "completed" if went_well else "failed"
        await self.tell(acp.ToolCallProgress(tool_call_id=call.tool_call_id, status=status))

    async def ask(self, call: acp.ToolCallUpdate, options: list[str]) -> int | None:
        offers = [
            acp.PermissionOption(
                option_id=str(number),
                name=name,
                kind="reject_once" if _REFUSAL.match(name) else "allow_once",
            )
            for number, name in enumerate(options)
        ]
        try:
            reply = await self._client.request_permission(self._session, call, offers)
        except (RequestError, ConnectionError):
            return None
        chosen = getattr(reply.outcome, "option_id", None)
        return next((n for n, offer in enumerate(offers) if offer.option_id == chosen), None)

    async def choose(self, text: str, options: list[str]) -> int | None:
        title, _, details = text.partition("\n")
        call, answer = await self.begin(title, "other", details), None
        try:
            answer = await self.ask(call, options)
        finally:
            await self.end(
                call, went_well=answer is not None and not _REFUSAL.match(options[answer])
            )
        return answer

    async def unsaved(self, paths: Iterable[str]) -> dict[str, str]:
        """Those of the files that read otherwise in the editor, with their own line ends."""
        disk, found = Snapshot(self.folder.resolve()), {}
        for name in paths if self._files.read_text_file else ():
            with contextlib.suppress(RequestError, UsageError):
                saved = disk.read(path := disk.resolve(name)) or ""
                reply = await self._client.read_text_file(self._session, str(self.folder / path))
                self._seen[path] = text = reply.content
                if not _reads_as(saved, text):
                    found[path] = restyle(saved, plain_lines(text))
        return found

    def can_write(self, change: Change) -> bool:
        """The protocol moves and deletes nothing, and carries only valid Unicode."""
        return bool(self._files.read_text_file and self._files.write_text_file) and all(
            file.after is not None and not file.moved_from and file.after == printable(file.after)
            for file in change
        )

    async def write(self, file: FileChange) -> None:
        """In the form in which the editor gave the text: some keep line ends and marks apart."""
        text, seen = file.after or "", self._seen.get(file.path)
        if file.before and seen is not None:
            text = text if seen.startswith(BOM) else text.removeprefix(BOM)
            text = text if "\r" in seen else text.replace("\r\n", "\n")
        try:
            await self._client.write_text_file(self._session, str(self.folder / file.path), text)
        except RequestError as error:
            raise OrbitError(f"The editor did not write {file.path}: {error}") from None

    def link(self, label: str, path: str, line: int) -> str:
        label = re.sub(r"([\\`*\[\]<>])", r"\\\1", label)
        return f"[{label}]({(self.folder / path).as_uri()}#L{line}:{line})"

    def _diff(self, file: FileChange) -> acp.FileEditToolCallContent:
        return acp.FileEditToolCallContent(
            path=printable(str(self.folder / file.path)),
            old_text=file.before and printable(file.before),
            new_text=printable(file.after or ""),
        )


def fenced(text: str) -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}\n{text}\n{fence}"


def _reads_as(saved: str, shown: str) -> bool:
    """What an editor makes of a file that is not UTF-8 is known only for its ASCII."""
    if saved != printable(saved):
        saved, shown = (text.encode("ascii", "ignore").decode() for text in (saved, shown))
    return plain_lines(saved) == plain_lines(shown)


def _block(text: str) -> acp.ContentToolCallContent:
    return acp.ContentToolCallContent(content=acp.TextContentBlock(text=printable(fenced(text))))
