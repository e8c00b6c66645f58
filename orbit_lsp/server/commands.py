"""The `orbit.*` commands. One that starts a run returns at once, and the run reports back."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from secrets import token_hex
from typing import Any

from lsprotocol import types
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.core.events import Emit, Result
from orbit_lsp.core.validation import describe
from orbit_lsp.runs.problems import Diagnostic
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.status import current_status
from orbit_lsp.server.applying import Applier, Outrun
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.background import Background
from orbit_lsp.server.delivery import Delivery
from orbit_lsp.server.descriptions import hits_page, revision_of, run_object, status_page
from orbit_lsp.server.documents import Documents, is_file
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.projects import Project, Projects
from orbit_lsp.server.targets import Aim, aim
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.listing import is_project
from orbit_lsp.workspace.parts import selected

_REQUEST_FAILED = -32803
_STARTS_A_RUN = ("explain", "ask", "edit", "document", "tests", "fix", "refine", "refactor")
_RUNS_LISTED = 30
_HITS = 10


class Commands:
    def __init__(
        self, server: LanguageServer, options: dict[str, Any], initialization: dict[str, Any]
    ) -> None:
        documents = Documents(server)
        self._editor = Editor(server, documents, initialization)
        self._applier = Applier(server, self._editor)
        self._delivery = Delivery(self._editor, self._applier)
        self._chores: set[asyncio.Task[Any]] = set()
        self._planned: dict[str, Argument] = {}
        self.state = self._delivery.state
        self.projects = Projects(server, documents, options, self._editor.choose)
        self.projects.set_editor_settings(initialization.get("settings"))
        self.background = Background(self.projects, self.state, self._editor)

    async def execute(self, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            # Lua cannot tell an empty object from an empty list.
            argument = Argument.model_validate(next(iter(arguments), None) or {})
            if name in _STARTS_A_RUN:
                self.background.stop_completing()
            return await getattr(self, f"_{name}")(argument)
        except ValidationError as error:
            raise JsonRpcInvalidParams(
                f"orbit.{name} takes one object; {describe(error)}"
            ) from None
        except OrbitError as error:
            raise JsonRpcException(str(error), _REQUEST_FAILED) from None

    def configure(self, settings: object) -> None:
        try:
            self.projects.set_user_settings(settings)
        except UsageError as error:
            self._editor.tell(str(error), types.MessageType.Error)

    async def close(self) -> None:
        self.background.close()
        self._delivery.close()
        for task in self._chores:
            task.cancel()
        await asyncio.gather(*(project.orbit.close() for project in self.projects.open.values()))

    # Commands that start a run

    async def _explain(self, argument: Argument) -> Any:
        project, at = self.projects.of(argument.uri), self._aim(argument)
        run = at.of(project.orbit).explain(at.target, argument.text and argument.text + at.hint)
        return await self._follow_answer(project, run, argument)

    async def _ask(self, argument: Argument) -> Any:
        project = self._project_for(argument)
        run = (
            self._on_comment(project, argument)
            .of(project.orbit)
            .ask(argument.text, argument.id, images=argument.images)
        )
        return await self._follow_answer(project, run, argument)

    async def _edit(self, argument: Argument) -> Any:
        project, at = self.projects.of(argument.uri), self._aim(argument)
        instruction = argument.text.strip() and argument.text + at.hint
        run = at.of(project.orbit).edit(at.target, instruction, check=argument.check)
        run.record.request = run.record.request.removesuffix(at.hint)
        return await self._delivery.follow(project, run, wait=argument.wait)

    async def _document(self, argument: Argument) -> Any:
        project, at = self.projects.of(argument.uri), self._aim(_widened(argument))
        run = at.of(project.orbit).document(at.target, argument.text, check=argument.check)
        return await self._delivery.follow(project, run, wait=argument.wait)

    async def _tests(self, argument: Argument) -> Any:
        project, at = self.projects.of(argument.uri), self._aim(_widened(argument))
        if not is_file(argument.uri or ""):
            raise UsageError("Tests need a file to import. Save this buffer first.")
        run = at.of(project.orbit).tests(at.target, argument.text, check=argument.check)
        return await self._delivery.follow(project, run, wait=argument.wait)

    async def _fix(self, argument: Argument) -> Any:
        if argument.uri and not argument.anywhere:
            project, at = self.projects.of(argument.uri), self._aim(_widened(argument))
        else:
            project, at = self.projects.around(argument.uri), Aim("")
        found = [Diagnostic(d.range.start.line + 1, d.message) for d in argument.diagnostics]
        run = at.of(project.orbit).fix(
            at.target or None, argument.text, diagnostics=found, check=argument.check
        )
        return await self._delivery.follow(project, run, wait=argument.wait)

    async def _refine(self, argument: Argument) -> Any:
        project, old = self._latest(
            argument,
            lambda p: p.orbit.history.find(argument.id, lambda r: r.region and r.change, "refine"),
        )

        async def then(result: Result) -> None:
            if result.status == "completed":
                self._delivery.forget(old.result.id)

        orbit = self._on_comment(project, argument).of(project.orbit)
        run = orbit.refine(argument.text, old.result, check=argument.check)
        return await self._delivery.follow(project, run, wait=argument.wait, then=then)

    async def _refactor(self, argument: Argument) -> Any:
        project, plan = self._project_for(argument), argument.plan
        origin = self._planned.get(argument.id or "", argument)
        if argument.id and plan is None:
            stored = project.orbit.history.find(argument.id, lambda r: r.result.plan, "follow")
            plan = self._editor.shown_text(f"{stored.result.id}.toml") or stored.result.plan
        can_review = self._editor.shows("plans") or self._editor.opens_documents
        reviewed = plan is None and can_review and not argument.wait
        orbit = self._on_comment(project, origin).of(project.orbit)
        run = orbit.refactor(
            argument.text or origin.text, plan=plan, plan_only=reviewed, check=argument.check
        )

        async def then(result: Result) -> None:
            if result.status == "answered":
                self._planned[run.id] = argument
                if not self._editor.shows("plans") and await self._delivery.offer_plan(
                    project, result
                ):
                    await self._refactor(Argument(id=run.id, check=argument.check))
            elif result.status != "completed" and argument.id:
                # The user can mend the plan, and try again.
                self.state.plans[argument.id] = origin.text

        self._delivery.forget(argument.id)
        return await self._delivery.follow(project, run, wait=argument.wait, then=then)

    # Commands on runs

    async def _apply(self, argument: Argument) -> Any:
        project, record = self._latest(
            argument, lambda p: p.orbit.history.to_apply(argument.id, force=argument.force)
        )
        if argument.revision not in (None, revision_of(record)):
            raise Conflict("The proposal has changed since it was shown. Review it again.")
        part = record.change if argument.hunks is None else selected(record.change, argument.hunks)
        if not part:
            raise UsageError("No hunk was chosen, so there is nothing to apply.")
        is_seen = self._editor.shows("diffs") or record.result.id in self.state.proposals
        await self._delivery.apply(project, record, part, confirm=not is_seen)
        return self._delivery.describe(project, record)

    async def _undo(self, argument: Argument) -> Any:
        project, record = self._latest(
            argument, lambda p: p.orbit.history.to_undo(argument.id), lambda r: r.applied_at
        )
        await self._delivery.undo(project, record)
        return self._delivery.describe(project, record)

    async def _reject(self, argument: Argument) -> Any:
        project, record = self._latest(argument, lambda p: p.orbit.history.find(argument.id))
        self._delivery.drop(project, record)
        return self._delivery.describe(project, record)

    async def _cancel(self, argument: Argument) -> Any:
        cancelled = self._delivery.cancel(argument.id)
        if argument.id is None:
            for task in self._chores:
                task.cancel()
        elif not cancelled:  # It may belong to the command line, or to another editor.
            with contextlib.suppress(UsageError):
                history = self.projects.holding(argument.id).orbit.history
                cancelled = [history.cancel(argument.id).result.id]
        return {"cancelled": cancelled}

    async def _show(self, argument: Argument) -> Any:
        project, record = self._latest(argument, lambda p: p.orbit.history.find(argument.id))
        if argument.hash:
            return {"output": project.orbit.history.output(record, argument.hash)[1]}
        return self._delivery.describe(project, record)

    async def _runs(self, argument: Argument) -> Any:
        def listed(projects: list[Project]) -> list[dict[str, Any]]:
            found = [(p, r) for p in projects for r in p.orbit.history.recent(_RUNS_LISTED)]
            found.sort(key=lambda pair: -pair[1].started)
            return [run_object(*pair) for pair in found[:_RUNS_LISTED]]

        project = self.projects.any_for(argument.uri)
        runs = await asyncio.to_thread(listed, self.projects.all())
        if argument.show:
            page = status_page(await current_status(project.orbit), runs)
            await self._editor.show_page(f"orbit-{token_hex(4)}.md", page)
        return {"runs": runs}

    # Commands that answer directly

    async def _search(self, argument: Argument) -> Any:
        hits: list[dict[str, Any]] = []
        # An editor may add the folder of any stray file, such as /tmp.
        here, others = self.projects.around(argument.uri).folder, self.projects.folders()
        for folder in dict.fromkeys([here, *filter(is_project, others)]):
            project = self.projects.at(folder)
            orbit, uri_of = self._on_comment(project, argument).of(project.orbit), project.uris()
            hits += [
                hit.model_dump() | {"uri": uri_of(hit.path), "file": str(folder / hit.path)}
                for hit in await orbit.search(argument.text, _HITS)
            ]
        hits = sorted(hits, key=lambda hit: -hit["score"])[:_HITS]
        if argument.show:
            await self._remove_comment(argument)
            await self._editor.show_page(
                f"search-{token_hex(4)}.md", hits_page(argument.text, hits)
            )
        return {"hits": hits}

    async def _index(self, argument: Argument) -> Any:
        async with self._chore() as show:
            return await self.projects.around(argument.uri).orbit.index(show)

    async def _model(self, argument: Argument) -> Any:
        async with self._chore() as show:
            await self.projects.any_for(argument.uri).orbit.choose_model(show)
        return await self._status(argument)

    async def _status(self, argument: Argument) -> Any:
        if argument.show:
            await self._runs(argument)
        return await current_status(self.projects.any_for(argument.uri).orbit)

    # What they share

    def _aim(self, argument: Argument) -> Aim:
        return aim(self.projects, argument, self._editor)

    def _on_comment(self, project: Project, argument: Argument) -> Aim:
        """For work on a whole project, which the comment may or may not be in."""
        with contextlib.suppress(UsageError):
            if argument.comment and self.projects.of(argument.uri) is project:
                return self._aim(argument)
        return Aim("")

    async def _remove_comment(self, argument: Argument) -> None:
        """A question leads to no edit that could take its comment away."""
        with contextlib.suppress(OrbitError, Outrun):
            if argument.comment:
                project, removal = self.projects.of(argument.uri), self._aim(argument).removal
                await self._applier.apply(project, removal, "Orbit: answered")

    async def _follow_answer(self, project: Project, run: Run, argument: Argument) -> Any:
        async def then(result: Result) -> None:
            if result.answer:
                await self._remove_comment(argument)

        return await self._delivery.follow(project, run, wait=argument.wait, then=then)

    def _project_for(self, argument: Argument) -> Project:
        if not argument.id:
            return self.projects.around(argument.uri)
        return self._delivery.owner(argument.id) or self.projects.holding(argument.id)

    def _latest(
        self,
        argument: Argument,
        find: Callable[[Project], Record],
        age: Callable[[Record], float] = lambda record: record.started,
    ) -> tuple[Project, Record]:
        """The run with the given id, or else the latest of all folders that fits."""
        self.projects.any_for(argument.uri)
        found, refusal = [], OrbitError()
        for project in [self._project_for(argument)] if argument.id else self.projects.all():
            try:
                found.append((project, find(project)))
            except OrbitError as error:
                refusal = error
        if not found:
            raise refusal
        return max(found, key=lambda pair: age(pair[1]))

    @contextlib.asynccontextmanager
    async def _chore(self) -> AsyncIterator[Emit]:
        """Long work that is no run, with progress and a way to cancel."""
        task = asyncio.current_task()
        assert task
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        async with self._editor.progress(token_hex(4), task.cancel) as show:
            yield show


def _widened(argument: Argument) -> Argument:
    """A selection within one line, taken as a cursor: the whole definition is meant."""
    if (span := argument.range) and span.start.line == span.end.line:
        return argument.model_copy(update={"range": span.model_copy(update={"end": span.start})})
    return argument
