"""Work that nobody asked for: indexing, and prewarming while the cursor rests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from lsprotocol import types

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.server.actions import State
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.projects import Projects
from orbit_lsp.server.targets import aim
from orbit_lsp.workspace.listing import is_project

_REST_SECONDS = 0.4
_INDEX_DELAY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Background:
    def __init__(self, projects: Projects, state: State, editor: Editor) -> None:
        self._projects = projects
        self._state = state
        self._editor = editor
        self._waiting: dict[str, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._indexing: asyncio.Task[None] | None = None

    def index_soon(self) -> None:
        async def index() -> None:
            if self._indexing:
                self._indexing.cancel()
            self._indexing = asyncio.current_task()
            for folder in self._projects.folders():
                if is_project(folder):
                    await self._projects.at(folder).orbit.index(asked=False)

        self._after(_INDEX_DELAY_SECONDS, "index", index)

    def prewarm_soon(self, uri: str, span: types.Range) -> None:
        # An earlier prewarm is not cancelled here: the host drops it unless it is the same one.
        async def prewarm() -> None:
            if not self._state.running:
                argument = Argument.model_validate(
                    {"uri": uri, "range": span}, from_attributes=True
                )
                target = aim(self._projects, argument, self._editor).target
                await self._projects.of(uri).orbit.prewarm(target)

        self._after(_REST_SECONDS, "prewarm", prewarm)

    def close(self) -> None:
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
