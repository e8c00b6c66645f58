"""Work that nobody asked for: indexing, prewarming, completing, and placing findings."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from lsprotocol import types

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Suggestion
from orbit_lsp.server.actions import State
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.findings import Findings
from orbit_lsp.server.positions import index_of, units
from orbit_lsp.server.projects import Projects
from orbit_lsp.server.targets import aim
from orbit_lsp.workspace.listing import is_project
from orbit_lsp.workspace.text import plain_lines

_REST_SECONDS = 0.4
# Between two words, the model is better left with the completion's prompt.
_TYPING_SECONDS = 2.0
_INDEX_DELAY_SECONDS = 1.0
_FINDINGS_DELAY_SECONDS = 0.15

log = logging.getLogger(__name__)


class Background:
    def __init__(
        self, projects: Projects, state: State, editor: Editor, findings: Findings
    ) -> None:
        self._findings = findings
        self._projects = projects
        self._state = state
        self._editor = editor
        self._waiting: dict[str, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._indexing: asyncio.Task[None] | None = None
        self._completing: asyncio.Task[Suggestion] | None = None
        self._typed_at = 0.0
        self._told: set[str] = set()

    def index_soon(self) -> None:
        async def index() -> None:
            if self._indexing:
                self._indexing.cancel()
            self._indexing = asyncio.current_task()
            for folder in self._projects.folders():
                if is_project(folder):
                    await self._projects.at(folder).orbit.index(asked=False)

        self._after(_INDEX_DELAY_SECONDS, "index", index)

    def load_findings_soon(self) -> None:
        """A hunt on the command line may have added some."""
        self._after(_FINDINGS_DELAY_SECONDS, "load findings", self._findings.load)

    def move_findings_soon(self) -> None:
        self._after(_FINDINGS_DELAY_SECONDS, "move findings", self._findings.publish)

    def prewarm_soon(self, uri: str, span: types.Range) -> None:
        # An earlier prewarm is not cancelled here: the host drops it unless it is the same one.
        async def prewarm() -> None:
            if time.monotonic() - self._typed_at < _TYPING_SECONDS:
                self.prewarm_soon(uri, span)
            elif not self._state.running:
                argument = Argument.model_validate(
                    {"uri": uri, "range": span}, from_attributes=True
                )
                target = aim(self._projects, argument, self._editor).target
                await self._projects.of(uri).orbit.prewarm(target)

        self._after(_REST_SECONDS, "prewarm", prewarm)

    async def complete(self, uri: str, at: types.Position) -> list[types.InlineCompletionItem]:
        self.stop_completing()
        if self._state.running:
            return []
        try:
            orbit, file = self._projects.of(uri).orbit, self._projects.documents.path(uri)
            snapshot = orbit.snapshot()
            lines = plain_lines(snapshot.read(snapshot.resolve(file)) or "")
        except UsageError:  # It is no file for Orbit, and nobody asked.
            return []
        line, encoding = "".join(lines[at.line : at.line + 1]), self._editor.encoding
        column = index_of(line, at.character, encoding)
        self._completing = task = asyncio.create_task(
            orbit.complete(str(file), at.line + 1, column)
        )
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        found = Suggestion() if task.cancelled() else self._result_of(task)
        if found.metrics.seconds:
            self._typed_at = time.monotonic()
        if not found.text:
            return []
        end = types.Position(at.line, units(line[: column + found.replaces], encoding))
        return [types.InlineCompletionItem(found.text, range=types.Range(at, end))]

    def stop_completing(self) -> None:
        if self._completing:
            self._completing.cancel()

    def _result_of(self, task: asyncio.Task[Suggestion]) -> Suggestion:
        """A fault comes again with each key, so it is told once."""
        try:
            return task.result()
        except OrbitError as error:
            if str(error) not in self._told:
                self._told.add(str(error))
                self._editor.tell(f"no completion. {error}", types.MessageType.Warning)
            return Suggestion()

    def close(self) -> None:
        self.stop_completing()
        for waiting in self._waiting.values():
            waiting.cancel()
        for task in self._tasks:
            task.cancel()

    def _after(self, seconds: float, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Start `work` once nothing of the same name has been asked for in a while."""

        async def quietly() -> None:
            try:
                await work()
            except OrbitError as error:  # A request will meet the same fault, and report it.
                log.info("%s: %s", name, error)

        def start() -> None:
            self._tasks.add(task := asyncio.create_task(quietly()))
            task.add_done_callback(self._tasks.discard)

        if name in self._waiting:
            self._waiting[name].cancel()
        self._waiting[name] = asyncio.get_running_loop().call_later(seconds, start)
