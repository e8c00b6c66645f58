"""The `orbit.*` commands. One that starts a run returns at once, and the run reports back."""

import asyncio
from secrets import token_hex
from typing import Any

from lsprotocol import types
from pydantic import BaseModel, Field, ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import Conflict, OrbitError
from orbit_lsp.core.events import Proposed, Result, Text
from orbit_lsp.core.validation import describe
from orbit_lsp.runs.history import expire, inverse
from orbit_lsp.runs.problems import Diagnostic
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.status import current_status
from orbit_lsp.runs.trial import CUT_SHORT
from orbit_lsp.server.background import Background
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.positions import index_of
from orbit_lsp.server.projects import Project, Projects, target_of
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.text import plain_lines

_REQUEST_FAILED = -32803


class _Position(BaseModel):
    line: int = Field(ge=0, lt=2**31)
    character: int = Field(ge=0, lt=2**31)


class _Range(BaseModel):
    start: _Position
    end: _Position


class _Diagnostic(BaseModel):
    range: _Range
    message: str


class Argument(BaseModel):
    """The one object that every command takes."""

    uri: str | None = None
    range: _Range | None = None
    instruction: str | None = None
    diagnostics: list[_Diagnostic] = []
    plan: str | None = None
    id: str | None = None
    check: str | bool | None = None
    anywhere: bool = False
    """For a fix: `uri` only says which project is meant."""
    force: bool = False
    wait: bool = False

    @property
    def span(self) -> types.Range | None:
        if not self.range:
            return None
        ends = sorted((end.line, end.character) for end in (self.range.start, self.range.end))
        return types.Range(*(types.Position(*end) for end in ends))


class Commands:
    def __init__(
        self, server: LanguageServer, options: dict[str, Any], initialization: dict[str, Any]
    ) -> None:
        self._editor = Editor(server, initialization)
        self._runs: dict[Run, asyncio.Task[Result]] = {}
        self._in_editor: set[str] = set()
        self._indexing: set[asyncio.Task[Any]] = set()
        self.projects = Projects(server, options, self._editor.choose)
        self.projects.configure(initialization.get("settings"))
        self.background = Background(self.projects, self.is_busy)

    def is_busy(self) -> bool:
        return not all(run.done for run in self._runs)

    async def execute(self, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            # Lua cannot tell an empty object from an empty list.
            argument = Argument.model_validate(next(iter(arguments), None) or {})
            if name == "cancel":
                return self._cancel(argument)
            return await getattr(self, f"_{name}")(self.projects.of(argument.uri), argument)
        except ValidationError as error:
            raise JsonRpcInvalidParams(
                f"orbit.{name} takes one object; {describe(error)}"
            ) from None
        except OrbitError as error:
            raise JsonRpcException(str(error), _REQUEST_FAILED) from None

    async def close(self) -> None:
        self.background.close()
        for task in (*self._runs.values(), *self._indexing):
            task.cancel()
        await asyncio.gather(*(project.orbit.close() for project in self.projects.open.values()))

    # Commands that start a run

    async def _explain(self, project: Project, argument: Argument) -> Any:
        target, question = target_of(argument.uri, argument.span), argument.instruction or ""
        return await self._follow(project, project.orbit.explain(target, question), argument)

    async def _edit(self, project: Project, argument: Argument) -> Any:
        target, instruction = target_of(argument.uri, argument.span), argument.instruction or ""
        if instruction.strip() and (selected := self._selected_part(project, argument)):
            instruction += f"\nThe selected text is `{selected}`."
        run = project.orbit.edit(target, instruction, check=argument.check)
        return await self._follow(project, run, argument)

    async def _fix(self, project: Project, argument: Argument) -> Any:
        span = argument.span
        if span and span.start.line == span.end.line:
            # The cause is seldom on the marked line alone.
            span = types.Range(span.start, span.start)
        found = [
            Diagnostic(item.range.start.line + 1, item.message) for item in argument.diagnostics
        ]
        target = target_of(argument.uri, span) if argument.uri and not argument.anywhere else None
        run = project.orbit.fix(
            target, argument.instruction or "", diagnostics=found, check=argument.check
        )
        return await self._follow(project, run, argument)

    async def _refine(self, project: Project, argument: Argument) -> Any:
        run = project.orbit.refine(argument.instruction or "", argument.id, check=argument.check)
        return await self._follow(project, run, argument)

    async def _refactor(self, project: Project, argument: Argument) -> Any:
        asks = argument.plan is None and not argument.wait

        async def review(plan: str) -> str | None:
            return await self._editor.review_plan(run.id, plan)

        run: Run = project.orbit.refactor(
            argument.instruction or "",
            plan=argument.plan,
            plan_only=asks and self._editor.reviews,
            review=review if asks else None,
            check=argument.check,
        )
        return await self._follow(project, run, argument)

    # Commands that answer directly

    async def _search(self, project: Project, argument: Argument) -> Any:
        hits = await project.orbit.search(argument.instruction or "")
        return {
            "hits": [
                hit.model_dump() | {"uri": (project.folder / hit.path).as_uri()} for hit in hits
            ]
        }

    async def _index(self, project: Project, argument: Argument) -> Any:
        task = asyncio.current_task()
        assert task
        self._indexing.add(task)
        task.add_done_callback(self._indexing.discard)
        async with self._editor.progress(token_hex(4), task.cancel) as show:
            return await project.orbit.index(show)

    async def _apply(self, project: Project, argument: Argument) -> Any:
        record = project.orbit.history.to_apply(argument.id, force=argument.force)
        await self._send(project, record, confirm=not self._editor.reviews)
        return record.result.model_dump(mode="json")

    async def _undo(self, project: Project, argument: Argument) -> Any:
        record = project.orbit.history.to_undo(argument.id)
        await self._send(project, record, confirm=False)
        return record.result.model_dump(mode="json")

    def _cancel(self, argument: Argument) -> Any:
        runs = [run for run in self._runs if not run.done and argument.id in (None, run.id)]
        for run in runs:
            run.cancel()
        for task in self._indexing if argument.id is None else ():
            task.cancel()
        return {"cancelled": [run.id for run in runs]}

    async def _status(self, project: Project, _: Argument) -> Any:
        return await current_status(project.orbit)

    # From a run to the editor

    async def _follow(self, project: Project, run: Run, argument: Argument) -> Any:
        self._runs[run] = task = asyncio.create_task(self._deliver(project, run, argument))
        task.add_done_callback(lambda _: self._runs.pop(run))
        return (await task).model_dump(mode="json") if argument.wait else {"id": run.id}

    async def _deliver(self, project: Project, run: Run, argument: Argument) -> Result:
        editor, early = self._editor, None
        is_panel = editor.reviews and not argument.wait

        def show_in_panel(result: Result) -> None:
            editor.notify(
                "result", result.model_dump(mode="json") | {"uri": project.folder.as_uri()}
            )

        async with editor.progress(run.id, run.cancel) as show:
            async for event in run:
                show(event)
                if isinstance(event, Text) and editor.reviews:
                    editor.notify("text", {"id": run.id, "text": event.text})
                elif isinstance(event, Proposed) and is_panel and not event.result.applied:
                    show_in_panel(event.result)
                elif isinstance(event, Proposed) and not (is_panel or argument.wait or early):
                    run.is_kept = True  # An editor's preview cannot be taken back.
                    early = asyncio.create_task(self._offer(project, run.id, asks=True))
        result = await run
        try:
            if result.status == "completed" and not (early or is_panel):
                result = await self._offer(project, run.id, asks=not argument.wait)
            elif result.answer and not (editor.reviews or argument.wait):
                await editor.show_answer(run.id, result.answer)
            elif early and result.check and not result.error:
                editor.tell(result.check.summary)
            if is_panel and (result.diff or not result.error):
                record = project.orbit.history.find(run.id)
                if not result.applied:
                    expire(record, project.orbit.snapshot())
                show_in_panel(record.result)
            if result.error:
                card = f"\n{result.check.card}" if result.check and result.check.card else ""
                editor.tell(result.error + card, types.MessageType.Error)
            if early:
                await early
        except OrbitError as error:
            result.status, result.error = "failed", str(error)
            editor.tell(result.error, types.MessageType.Error)
        return result

    async def _offer(self, project: Project, run_id: str, *, asks: bool) -> Result:
        record = project.orbit.history.find(run_id)
        expire(record, project.orbit.snapshot())
        result = record.result
        if not asks or await self._editor.review_diff(run_id, result.diff or "", _standing(result)):
            await self._send(project, record, confirm=True)
        return record.result

    async def _send(self, project: Project, record: Record, *, confirm: bool) -> None:
        """Apply a run's change in the editor, or take it back if it is applied."""
        run_id, undoing = record.result.id, record.result.applied
        if run_id in self._in_editor:
            raise Conflict("The editor has this change already.")
        self._in_editor.add(run_id)
        try:
            change = inverse(record.change) if undoing else record.change
            label = " ".join(record.request.split())[:80]
            if not undoing:
                expire(record, project.orbit.snapshot())
            label = (
                f"Orbit: undo {label}" if undoing else f"Orbit: {label}. {_standing(record.result)}"
            )
            if await self._editor.apply(project, change, label, confirm=confirm):
                project.orbit.history.mark(record, applied=not undoing)
        finally:
            self._in_editor.discard(run_id)

    def _selected_part(self, project: Project, argument: Argument) -> str:
        """The selection, if it is less than the one line that the model will be shown."""
        span = argument.span
        if not span or span.start.line != span.end.line:
            return ""
        snapshot = project.orbit.snapshot()
        lines = plain_lines(snapshot.read(snapshot.resolve(target_of(argument.uri, None))) or "")
        line = "".join(lines[span.start.line : span.start.line + 1])
        start, end = (
            index_of(line, at.character, self._editor.encoding) for at in (span.start, span.end)
        )
        return line[start:end] if line[start:end].strip() != line.strip() else ""


def _standing(result: Result) -> str:
    is_pending = result.status == "running" and result.check == CUT_SHORT
    return result.check.summary if result.check and not is_pending else "Still being checked."
