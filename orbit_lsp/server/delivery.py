"""Takes what runs produce to the user, in the way that this editor allows."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from lsprotocol import types

from orbit_lsp.checks.verdicts import listed
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import Conflict, OrbitError
from orbit_lsp.core.events import Proposed, Result, Text
from orbit_lsp.runs.history import can_resume, inverse
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.vouching import expire
from orbit_lsp.server.actions import State, brief
from orbit_lsp.server.applying import Applier, Outrun
from orbit_lsp.server.descriptions import answer_page, run_object, standing, summary_of
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.findings import Findings
from orbit_lsp.server.projects import Project
from orbit_lsp.store.runs import Record

Then = Callable[[Result], Awaitable[object]]

_MOST_SENDS = 20
_LATER = "is waiting. Choose it among the code actions."


class Delivery:
    def __init__(self, editor: Editor, applier: Applier, state: State, findings: Findings) -> None:
        self.state = state
        self._findings = findings
        self._editor = editor
        self._applier = applier
        self._runs: dict[str, tuple[Project, Run]] = {}
        self._tasks: set[asyncio.Task[Result]] = set()
        self._in_editor: set[str] = set()
        self._preview = asyncio.Lock()

    async def follow(
        self, project: Project, run: Run, *, wait: bool, then: Then | None = None
    ) -> dict[str, Any]:
        """`then` is called once the user has the result."""
        self._runs[run.id] = project, run
        self.state.running.add(run.id)
        self.state.stopped.pop(run.id, None)
        self._tasks.add(task := asyncio.create_task(self._deliver(project, run, wait, then)))
        task.add_done_callback(self._tasks.discard)
        return (await task).model_dump(mode="json") if wait else {"id": run.id}

    def owner(self, run_id: str) -> Project | None:
        """For a run so young that it may not be stored yet."""
        return self._runs[run_id][0] if run_id in self._runs else None

    def cancel(self, run_id: str | None) -> list[str]:
        runs = [run for _, run in self._runs.values() if not run.done and run_id in (None, run.id)]
        for run in runs:
            run.cancel()
        return [run.id for run in runs]

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def describe(self, project: Project, record: Record) -> dict[str, Any]:
        expire(record, project.orbit.snapshot())
        return run_object(project, record, changes=self._editor.shows("diffs"))

    def drop(self, project: Project, record: Record) -> None:
        """The user has turned a proposal or a plan down."""
        self.forget(record.result.id)
        project.orbit.history.mark_rejected(record)
        self.cancel(record.result.id)
        self._publish(project, record)

    def forget(self, run_id: str | None) -> None:
        for waiting in (self.state.proposals, self.state.plans):
            waiting.pop(run_id or "", None)

    async def apply(
        self, project: Project, record: Record, part: Change = (), *, confirm: bool
    ) -> None:
        """By default, the whole of its change."""
        part = part or project.orbit.snapshot().restore(record.change)
        if written := await self._send(project, record, part, confirm):
            project.orbit.history.mark_applied(record, written, project.orbit.snapshot())
            self.forget(record.result.id)
            self.state.applied[record.result.id] = record.request
            await self._findings.publish()
        self._publish(project, project.orbit.history.find(record.result.id))

    async def undo(self, project: Project, record: Record) -> None:
        change = project.orbit.snapshot().restore(record.change)
        if await self._send(project, record, inverse(change), False):
            project.orbit.history.mark_undone(record)
            self.state.applied.pop(record.result.id, None)
            self._publish(project, record)
            await self._findings.publish()

    async def _deliver(self, project: Project, run: Run, wait: bool, then: Then | None) -> Result:
        editor, is_hunt = self._editor, run.record.kind == "hunt"
        try:
            offers = not (wait or is_hunt or editor.shows("diffs"))
            early = await self._watch(project, run, offers)
            result = await run
        finally:
            self.state.running.discard(run.id)
            del self._runs[run.id]
        try:
            self._publish(project, record := project.orbit.history.find(run.id))
            if can_resume(record):
                self.state.stopped[run.id] = record.request
            if result.error:
                card = f"\n{result.check.card}" if result.check and result.check.card else ""
                editor.tell(result.error + card, types.MessageType.Error)
            elif early and result.check and not editor.is_plugin:
                editor.tell(result.check.summary)
            if summary := summary_of(record):
                editor.tell(summary)
            if is_hunt:  # Its fixes wait at their diagnostics.
                await self._findings.load()
            elif early:
                await early
            elif result.status == "completed" and wait:
                await self.apply(project, record, confirm=True)
                result = record.result
            elif result.status == "completed" and not editor.shows("diffs"):
                await self._offer(project, run.id)
            elif record.messages and not wait:
                self.state.last_answer = run.id
                if not editor.shows("answers"):
                    await editor.show_page(f"{run.id}.md", answer_page(project, record))
            if then:
                await then(result)
        except OrbitError as error:
            result.status, result.error = "failed", str(error)
            editor.tell(result.error, types.MessageType.Error)
        return result

    async def _watch(self, project: Project, run: Run, offers: bool) -> asyncio.Task[None] | None:
        """Pass a run's events on. Returns the offer of a proposal that came before its verdict."""
        early, told = None, run.record.request
        self._publish(project, run.record)
        async with self._editor.progress(run.id, run.cancel) as show:
            async for event in run:
                show(event)
                if run.record.request != told and not run.record.change:  # It has found its place.
                    told = run.record.request
                    self._publish(project, run.record)
                if isinstance(event, Text) and self._editor.shows("answers"):
                    self._editor.notify("text", {"id": run.id, "text": event.text})
                elif isinstance(event, Proposed):
                    self._publish(project, project.orbit.history.find(run.id))
                    if offers and not early:
                        run.is_kept = True  # An editor's preview cannot be taken back.
                        early = asyncio.create_task(self._offer(project, run.id))
        return early

    async def _offer(self, project: Project, run_id: str) -> None:
        editor = self._editor
        if editor.previews:
            async with self._preview:  # A second preview would throw the first away.
                if (record := _still_wanted(project, run_id)) and record.result.verdict != "failed":
                    await self.apply(project, record, confirm=True)
            return
        record = project.orbit.history.find(run_id)
        expire(record, project.orbit.snapshot())
        name, verdict = brief(record.request), standing(record.result)
        answer: int | None = 0  # A client that can neither show nor ask has only its own undo.
        is_shown = await editor.show(
            f"{run_id}.diff",
            f"# {name} ({record.result.verdict})\n# {verdict}\n{record.result.diff}",
        )
        if is_shown or editor.asks:
            self.state.proposals[run_id] = record.request
            question = f'Orbit: apply "{name}" to {listed(record.result.files)}? {verdict}'
            answer = await editor.choose(question, ["Apply", "Reject"])
        if not (latest := _still_wanted(project, run_id)):
            return
        if answer is None:
            editor.tell(f'"Apply" {_LATER} {verdict}')
        elif answer == 0:  # Its check may have failed since the question was put.
            latest = project.orbit.history.to_apply(run_id)
            await self.apply(project, latest, confirm=False)
        else:
            self.drop(project, latest)

    async def offer_plan(self, project: Project, result: Result) -> bool:
        """Whether to follow a plan now. An editor that cannot show it goes straight on."""
        if not await self._editor.show(f"{result.id}.toml", result.plan or "", focus=True):
            return True
        record = project.orbit.history.find(result.id)
        self.state.plans[result.id] = record.request
        options = ["Follow the plan", "Let me edit it first", "Drop it"]
        answer = await self._editor.choose("Orbit: here is the plan.", options)
        if answer == 2:
            self.drop(project, record)
        elif answer != 0:
            self._editor.tell(f'Edit the plan if you like. "Follow the plan" {_LATER}')
        return answer == 0 and result.id in self.state.plans

    async def _send(self, project: Project, record: Record, change: Change, asks: bool) -> Change:
        run_id, name = record.result.id, brief(record.request)
        if run_id in self._in_editor:
            raise Conflict("The editor has this change already.")
        self._in_editor.add(run_id)
        try:
            for _ in range(_MOST_SENDS):
                # Its verdict may have come, or expired, since the last time.
                latest = project.orbit.history.find(run_id)
                shown = latest if latest.change == record.change else record
                expire(shown, project.orbit.snapshot())
                label = (
                    f"undo {name}" if shown.result.applied else f"{name}. {standing(shown.result)}"
                )
                if asks:
                    self._publish(project, shown)
                try:
                    written = await self._applier.apply(
                        project, change, f"Orbit: {label}", run_id if asks else None
                    )
                    if asks and not written and self._editor.previews:
                        project.orbit.history.mark_rejected(record)
                    return written
                except Outrun as outrun:
                    if not (outrun.wants_it_again or await self._is_wanted_again()):
                        return ()
            raise Conflict("The text keeps changing. Pause, and apply the proposal again.")
        finally:
            self._in_editor.discard(run_id)

    async def _is_wanted_again(self) -> bool:
        question = "Orbit: the text changed, so the proposal was not applied."
        return (
            not self._editor.is_plugin
            and await self._editor.choose(question, ["Offer it again", "Leave it"]) == 0
        )

    def _publish(self, project: Project, record: Record) -> None:
        if self._editor.is_plugin:
            self._editor.notify("run", self.describe(project, record))


def _still_wanted(project: Project, run_id: str) -> Record | None:
    """The user may have answered in another way meanwhile."""
    record = project.orbit.history.find(run_id)
    return None if record.applied_at or record.rejected else record
