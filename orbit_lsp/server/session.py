"""All that the server holds for one editor, and what its commands share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from secrets import token_hex
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Emit
from orbit_lsp.server.actions import State
from orbit_lsp.server.applying import Applier, Outrun
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.background import Background
from orbit_lsp.server.delivery import Delivery
from orbit_lsp.server.documents import Documents
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.findings import Findings
from orbit_lsp.server.projects import Project, Projects
from orbit_lsp.server.targets import Aim, aim
from orbit_lsp.store.runs import Record


class Session:
    def __init__(
        self, server: LanguageServer, options: dict[str, Any], initialization: dict[str, Any]
    ) -> None:
        documents = Documents(server)
        self.state = State()
        self.editor = Editor(server, documents, initialization)
        self.applier = Applier(server, self.editor)
        self.projects = Projects(server, documents, options, self.editor.choose)
        self.projects.set_editor_settings(initialization.get("settings"))
        self.findings = Findings(self.projects, self.state, self.editor)
        self.delivery = Delivery(self.editor, self.applier, self.state, self.findings)
        self.background = Background(self.projects, self.state, self.editor, self.findings)
        self.chores: set[asyncio.Task[Any]] = set()
        self.planned: dict[str, Argument] = {}

    def configure(self, settings: object) -> None:
        try:
            self.projects.set_user_settings(settings)
        except UsageError as error:
            self.editor.tell(str(error), types.MessageType.Error)

    async def close(self) -> None:
        self.background.close()
        self.delivery.close()
        for task in self.chores:
            task.cancel()
        await asyncio.gather(*(project.orbit.close() for project in self.projects.open.values()))

    def aim(self, argument: Argument) -> Aim:
        return aim(self.projects, argument, self.editor)

    def on_comment(self, project: Project, argument: Argument) -> Aim:
        """For work on a whole project, which the comment may or may not be in."""
        with contextlib.suppress(UsageError):
            if argument.comment and self.projects.of(argument.uri) is project:
                return self.aim(argument)
        return Aim("")

    async def remove_comment(self, argument: Argument) -> None:
        """A question leads to no edit that could take its comment away."""
        with contextlib.suppress(OrbitError, Outrun):
            if argument.comment:
                project, removal = self.projects.of(argument.uri), self.aim(argument).removal
                await self.applier.apply(project, removal, "Orbit: answered")

    def project_for(self, argument: Argument) -> Project:
        if not argument.id:
            return self.projects.around(argument.uri)
        return self.delivery.owner(argument.id) or self.projects.holding(argument.id)

    def latest(
        self,
        argument: Argument,
        find: Callable[[Project], Record],
        age: Callable[[Record], float] = lambda record: record.started,
    ) -> tuple[Project, Record]:
        """The run with the given id, or else the latest of all folders that fits."""
        self.projects.any_for(argument.uri)
        found, refusal = [], OrbitError()
        for project in [self.project_for(argument)] if argument.id else self.projects.all():
            try:
                found.append((project, find(project)))
            except OrbitError as error:
                refusal = error
        if not found:
            raise refusal
        return max(found, key=lambda pair: age(pair[1]))

    @contextlib.asynccontextmanager
    async def chore(self) -> AsyncIterator[Emit]:
        """Long work that is no run, with progress and a way to cancel."""
        task = asyncio.current_task()
        assert task
        self.chores.add(task)
        task.add_done_callback(self.chores.discard)
        async with self.editor.progress(token_hex(4), task.cancel) as show:
            yield show
