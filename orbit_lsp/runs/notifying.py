"""Tells the user's notification services how a run goes."""

import asyncio
import contextlib
import importlib.util
import time
from collections.abc import AsyncIterator
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Notice, Question, Result
from orbit_lsp.core.tables.notify import NotifySettings, Occasion
from orbit_lsp.runs.courier import Courier
from orbit_lsp.runs.run import Run
from orbit_lsp.store.passes import Grant, open_passes
from orbit_lsp.workspace.secrets import conceal

# Time for a user who sits at the front to answer there.
_QUESTION_SECONDS = 10
_CODE_LENGTH = 1500


def usable_services(settings: NotifySettings) -> list[str]:
    if settings.services and not importlib.util.find_spec("apprise"):
        raise UsageError("They need apprise. Install Orbit with its `notify` extra.")
    return settings.services


@contextlib.asynccontextmanager
async def notifying(run: Run, settings: NotifySettings, root: Path) -> AsyncIterator[None]:
    """The run is over, and its result stored, when the block ends."""
    try:
        services = usable_services(settings)
    except UsageError as error:
        run.emit(Notice(f"No notifications will be sent. {error}"))
        services = []
    if not services:
        yield
        return
    herald = _Herald(run, settings, root, Courier(services, run.emit))
    watchers = [asyncio.create_task(watch) for watch in (herald.progress(), herald.questions())]
    try:
        yield
    finally:
        for watcher in watchers:
            watcher.cancel()
    await herald.ending()


class _Herald:
    """Its own words hold only counts and states. Whatever may quote code goes in as `quoted`."""

    def __init__(self, run: Run, settings: NotifySettings, root: Path, courier: Courier) -> None:
        self._run, self._settings, self._root, self._courier = run, settings, root, courier
        self._started = time.monotonic()
        self._has_spoken = False

    async def progress(self) -> None:
        """A run that stands still is not told of twice."""
        record, told = self._run.record, None
        await asyncio.sleep(max(self._settings.after, self._settings.progress_every))
        while True:
            now = _counts(record.result), record.progress
            if now != told and not self._run.desk.mailbox.questions():
                self._tell("progress", "is running", now[0], record.progress)
                told = now
            await asyncio.sleep(self._settings.progress_every)

    async def questions(self) -> None:
        async for event in self._run:
            if isinstance(event, Question) and event in self._run.desk.mailbox.questions():
                await asyncio.sleep(min(self._settings.after, _QUESTION_SECONDS))
                if event in self._run.desk.mailbox.questions():
                    quoted = "\n".join([event.text, *(f"- {text}" for text in event.options)])
                    self._tell("approval", "waits for your answer", [], quoted, is_open=True)

    async def ending(self) -> None:
        result = self._run.record.result
        is_news = self._has_spoken or time.monotonic() - self._started >= self._settings.after
        facts = _counts(result)
        if result.files:
            state = "applied" if result.applied else "proposed"
            facts.append(f"Files {state}: {len(result.files)}, {result.verdict}.")
        if is_news and result.status == "failed":
            self._tell("failure", "failed", facts, result.error)
        elif is_news and result.status != "cancelled":
            is_open = bool(result.files) and not result.applied
            quoted = result.diff or result.answer or result.summary
            is_only_approval = is_open and "completion" not in self._settings.on
            occasion: Occasion = "approval" if is_only_approval else "completion"
            self._tell(occasion, "is done", facts, quoted, is_open=is_open)
        await self._courier.finish()

    def _tell(
        self,
        occasion: Occasion,
        state: str,
        facts: list[str],
        quoted: str | None,
        *,
        is_open: bool = False,
    ) -> None:
        """`is_open` is for a run that has something to approve."""
        if occasion not in self._settings.on:
            return
        self._has_spoken, record = True, self._run.record
        minutes, seconds = divmod(round(time.monotonic() - self._started), 60)
        lines = [f"Run {self._run.id}, after {minutes} min {seconds} s.", *facts]
        try:
            lines += self._links(is_open)  # Before any code, as a service may cut a long message.
        except (UsageError, OSError) as error:
            self._run.emit(Notice(f"A notification went without its links. {error}"))
        if self._settings.code:
            lines.append(conceal(f"{record.request}\n{quoted or ''}").strip()[:_CODE_LENGTH])
        title = f"Orbit: {record.kind} in {self._root.name} {state}"
        self._courier.send(occasion, title, "\n".join(lines))

    def _links(self, is_open: bool) -> list[str]:
        tunnel, minutes = self._settings.tunnel, self._settings.link_minutes
        with open_passes() as passes:
            links = [f"Board: {passes.board_address(self._root)}/#run={self._run.id}"]
            if tunnel and is_open:
                link = passes.issue(
                    Grant(str(self._root), self._run.id, time.time() + minutes * 60)
                )
                address = f"{tunnel.rstrip('/')}/#approve={link}"
                links.append(f"Approve (works once, for {minutes:g} min): {address}")
        return links


def _counts(result: Result) -> list[str]:
    finished = sum(task.state in ("done", "written", "skipped") for task in result.tasks)
    counts = {
        f"Tasks finished: {finished} of {len(result.tasks)}.": result.tasks,
        f"Bugs proven: {len(result.findings)}.": result.findings or result.phases,
        f"Workers' failures: {len(result.decisions)}.": result.decisions,
    }
    return [text for text, applies in counts.items() if applies]
