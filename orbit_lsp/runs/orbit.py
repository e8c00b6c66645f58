"""The Python API. The command line and the language server are thin layers over it.

The engine and each kind of run are imported when first used, so that a command loads only its own.
"""

import asyncio
import contextlib
import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Self

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Hit, Notice, Result, Suggestion
from orbit_lsp.core.layering import load_settings, save_user_settings
from orbit_lsp.core.settings import Settings
from orbit_lsp.index.client import IndexClient
from orbit_lsp.models.choice import Chooser, choose_model
from orbit_lsp.runs.admitting import (
    MAX_INSTRUCTION,
    Arguments,
    CheckOption,
    bounded,
    call_to_keep,
    flags_to_keep,
    flags_to_resume_with,
    require,
)
from orbit_lsp.runs.git_consent import require_trust_to_commit, require_trust_to_push
from orbit_lsp.runs.history import History, can_resume
from orbit_lsp.runs.images import keep_images
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from orbit_lsp.runs.completing import Completer
    from orbit_lsp.runs.engine import Engine
    from orbit_lsp.runs.problems import Diagnostic
    from orbit_lsp.runs.refactoring.refactor import Review
    from orbit_lsp.runs.supervising import Work
    from orbit_lsp.runs.trial import Trial


class Orbit:
    """One workspace. Keyword arguments beyond those named are settings, such as `model`."""

    def __init__(
        self,
        root: str | Path = ".",
        *,
        config: str | Path | None = None,
        choose: Chooser | None = None,
        buffers: Callable[[], Mapping[str, str]] = dict,
        editor_settings: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise UsageError(f"There is no folder {self.root}. Name the project's folder.")
        self.history = History(self.root)
        self.memory = self.history.memory
        self.editor_settings = editor_settings
        self._config = Path(config) if config else None
        self._choose = choose
        self._buffers = buffers
        self.configure(**settings)
        self._groundwork: Change = ()
        self._resumed: Record | None = None
        self._runs: set[Run] = set()
        self._noticed: set[str] = set()
        self._completer: Completer | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for run in self._runs:
            run.cancel()
        await asyncio.gather(*self._runs)
        if self._completer:
            await self._completer.close()
        self.history.store.close()

    def configure(self, **settings: Any) -> None:
        """Replace the settings that outrank all others. A run in flight keeps those it had."""
        self._flags = {key: value for key, value in settings.items() if value is not None}

    def on_top_of(self, edits: Change) -> Self:
        """This workspace as `edits` would leave it. What is proposed there includes them."""
        other = copy.copy(self)
        other._groundwork = edits
        return other

    def asking(self, choose: Chooser) -> Self:
        """This workspace, with its runs' questions put to `choose`."""
        other = copy.copy(self)
        other._choose = choose
        return other

    # Runs. None of these raises: a failure is in the result.

    def explain(self, target: str, question: str = "") -> Run:
        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs import answering

            engine, asked = trial.engine, bounded(question)
            await engine.relay(partial(answering.explain, engine, trial.record, target, asked))

        run = self._start("explain", f"{target} {question}".strip(), work)
        run.record.conversation = run.id
        return run

    def ask(
        self,
        question: str,
        earlier: Result | str | None = None,
        *,
        images: Sequence[str | Path] = (),
    ) -> Run:
        """A question about the workspace. With `earlier`, it goes on from that answer."""

        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs import answering

            record, old = trial.record, None
            require(question, "a question")
            if earlier:
                old = self.history.find(_id_of(earlier), lambda run: run.messages, "follow up on")
            kept = await asyncio.to_thread(keep_images, list(map(Path, images)), self.root)
            engine, store = trial.engine, self.history.store
            await engine.relay(partial(answering.ask, engine, store, record, old, kept))

        run = self._start("ask", question, work)
        run.record.conversation = run.id
        if (before := _id_of(earlier)) and self.history.store.holds(before):
            start = self.history.store.get(before)
            run.record.conversation, run.record.region = start.conversation, start.region
        return run

    # `check` is a command to run in place of the project's own, or False to run none.

    def edit(
        self,
        target: str,
        instruction: str,
        *,
        check: CheckOption = None,
        budget: float | None = None,
    ) -> Run:
        from orbit_lsp.runs import editing

        call = {"target": target, "instruction": instruction, "check": check, "budget": budget}
        work = partial(editing.edit, target=target, instruction=instruction)
        return self._start("edit", instruction, work, call)

    def document(
        self, target: str, wish: str = "", *, check: CheckOption = None, budget: float | None = None
    ) -> Run:
        from orbit_lsp.runs import editing

        call = {"target": target, "wish": wish, "check": check, "budget": budget}
        work = partial(editing.document, target=target, wish=wish)
        return self._start("document", f"Document {target}", work, call)

    def tests(
        self, target: str, wish: str = "", *, check: CheckOption = None, budget: float | None = None
    ) -> Run:
        """Write tests for the target, in the file where the project would keep them."""
        from orbit_lsp.runs import editing

        call = {"target": target, "wish": wish, "check": check, "budget": budget}
        work = partial(editing.tests, target=target, wish=wish)
        return self._start("tests", f"Write tests for {target}", work, call)

    def fix(
        self,
        target: str | None = None,
        problem: str = "",
        *,
        diagnostics: Sequence["Diagnostic"] = (),
        check: CheckOption = None,
        budget: float | None = None,
    ) -> Run:
        """With no target, the check's failure shows the way."""

        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs.fixing import fix

            region = await trial.engine.code_at(require(target, "a target")) if target else None
            said = problem and require(problem, "a problem")
            trial.record.request = f"Fix {region or 'the failing check'}" + f": {said}" * bool(said)
            await fix(trial, region, said, diagnostics, budget)

        call = {"target": target, "problem": problem, "diagnostics": diagnostics}
        request = f"Fix {target or ''} {problem}".strip()
        return self._start("fix", request, work, call | {"check": check, "budget": budget})

    def refine(
        self,
        instruction: str,
        earlier: Result | str | None = None,
        *,
        check: CheckOption = None,
        budget: float | None = None,
    ) -> Run:
        """Take an edit further. If it is not applied yet, the new proposal holds both steps."""
        from orbit_lsp.runs import editing

        before = _id_of(earlier)
        call = {"instruction": instruction, "earlier": before, "check": check, "budget": budget}
        work = partial(editing.refine, instruction=instruction, earlier=before)
        return self._start("refine", instruction, work, call)

    def refactor(
        self,
        goal: str = "",
        *,
        plan: str | None = None,
        plan_only: bool = False,
        review: "Review | None" = None,
        check: CheckOption = None,
        budget: float | None = None,
    ) -> Run:
        """`plan` is a plan in TOML, to be followed in place of making one."""

        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs.refactoring.refactor import refactor

            if plan is None:
                require(goal, "a goal")
            await refactor(trial, goal, plan, plan_only, review, budget)

        call = {"goal": goal, "plan": plan, "plan_only": plan_only}
        return self._start("refactor", goal, work, call | {"check": check, "budget": budget})

    def hunt(
        self,
        paths: Sequence[str] = (),
        *,
        again: bool = False,
        check: CheckOption = None,
        budget: float | None = None,
    ) -> Run:
        """Find bugs, prove each with a test, and repair it. `again` skips nothing as unchanged."""

        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs.hunting.hunt import hunt

            await hunt(trial, list(paths), again, budget)

        request = f"Hunt for bugs in {', '.join(paths) or 'the workspace'}"
        call = {"paths": list(paths), "again": again, "check": check, "budget": budget}
        return self._start("hunt", request, work, call)

    def check(
        self,
        diff: str = "",
        files: Mapping[str, str | None] | None = None,
        *,
        check: CheckOption = None,
    ) -> Run:
        """Check the workspace as it is, or with a diff or some files' new texts on top."""

        async def work(trial: "Trial") -> None:
            from orbit_lsp.runs.checking import run_check

            await run_check(trial, diff, files or {})

        request = f"Check {'a change' if diff or files else 'the workspace'}"
        return self._start("check", request, work, {"diff": diff, "files": files, "check": check})

    # These raise OrbitError.

    def resume(self, run: Result | str | None = None, **changes: Any) -> Run:
        """Go on with a run that stopped short. `changes` replace arguments, such as `budget`."""
        from orbit_lsp.runs.problems import Diagnostic

        other = copy.copy(self)
        other._resumed = record = self.history.find(_id_of(run), can_resume, "resume")
        method = getattr(other, record.kind)
        if unknown := sorted(changes.keys() - inspect.signature(method).parameters.keys()):
            raise UsageError(f"Run {record.result.id} takes no {unknown[0]}. Leave it out.")
        kept = dict(record.flags)
        if config := kept.pop("config", None):
            other._config = self._config or Path(config)
        other._flags = flags_to_resume_with(kept, self._flags)
        call = (record.call or {}) | {key: v for key, v in changes.items() if v is not None}
        if "diagnostics" in call:
            call["diagnostics"] = [Diagnostic(**fields) for fields in call["diagnostics"]]
        resumed: Run = method(**call)
        return resumed

    async def apply(
        self, run: Result | str | None = None, *, commit: bool = False, force: bool = False
    ) -> Result:
        """A proposal that failed its check takes `force`."""
        if commit:
            await asyncio.to_thread(require_trust_to_commit, self.root, self.settings)
        apply = partial(self.history.apply, _id_of(run), commit=commit, force=force)
        return (await asyncio.to_thread(apply)).result

    async def undo(self, run: Result | str | None = None) -> Result:
        return (await asyncio.to_thread(self.history.undo, _id_of(run))).result

    async def report(
        self,
        run: Result | str | None = None,
        out: str | Path | None = None,
        emit: Emit = lambda _: None,
    ) -> Result:
        """Write a run's patch, text, diagram and narration. The result's `reports` names them."""
        from orbit_lsp.runs.presenting import present

        speech = self.settings().speech
        return await present(self.history, self.root, _id_of(run), out, speech, emit)

    async def open_pull_requests(
        self, run: Result | str | None = None, emit: Emit = lambda _: None
    ) -> Result:
        """One for each fix of a hunt that has had none. The result's `pull_requests` names them."""
        from orbit_lsp.runs.hunting.pull_requests import open_all

        require_trust_to_push(self.root, self.settings())
        return await open_all(self.history, self.root, _id_of(run), emit)

    async def search(self, query: str, limit: int = 10) -> list[Hit]:
        embedding = self.settings().embedding
        return await self._index(lambda _: None).search(require(query, "a query"), limit, embedding)

    async def index(self, emit: Emit = lambda _: None, *, asked: bool = True) -> dict[str, int]:
        """Bring the index fully up to date. Unless `asked`, nothing leaves the machine."""
        return await self._index(emit).update(self.settings(emit).embedding, emit, asked=asked)

    async def choose_model(self, emit: Emit = lambda _: None) -> None:
        """Ask the user which model to use, download it if need be, and save the choice."""
        if not self._choose:
            raise UsageError("There is nobody to ask. Use `orbit model pull`.")
        chosen = await choose_model(self.settings(emit), self._choose, emit)
        save_user_settings(chosen)
        if self.settings().model_dump(include=set(chosen)) != chosen:
            emit(Notice("Your choice is saved, but a profile, variable or editor setting wins."))

    async def complete(self, path: str, line: int, column: int) -> Suggestion:
        """What may come next at a cursor. Lines count from 1, and columns from 0."""
        from orbit_lsp.runs.completing import Completer

        engine, self._completer = self.engine(), self._completer or Completer()
        if self._runs or not engine.settings.completes:
            return Suggestion()
        return await self._completer.complete(engine, path, line - 1, column)

    async def prewarm(self, target: str) -> None:
        """Have the model read a region now, so that an edit of it starts at once."""
        async with contextlib.aclosing(self.engine()) as engine:
            await engine.prewarm(target)

    def settings(self, emit: Emit | None = None) -> Settings:
        """Read anew each time, so that a change needs no restart. Each notice is told once."""
        settings, notices = load_settings(
            self.root, config=self._config, editor=self.editor_settings, flags=self._flags
        )
        is_unlisted = settings.planner not in settings.workers and "planner" not in self._flags
        if is_unlisted and "workers" in self._flags:  # Those named for one run are the only ones.
            settings = settings.model_copy(update={"planner": None})
        for notice in notices:
            if emit and notice not in self._noticed:
                self._noticed.add(notice)
                emit(Notice(notice))
        return settings

    def snapshot(self) -> Snapshot:
        edited = {file.path: file.after or "" for file in self._groundwork}
        return Snapshot(self.root, {**self._buffers(), **edited})

    def engine(self, emit: Emit | None = None, snapshot: Snapshot | None = None) -> "Engine":
        """For work that is no run: nothing of it is stored."""
        from orbit_lsp.runs.engine import Engine

        settings = self.settings(emit)
        return Engine(snapshot or self.snapshot(), settings, emit or (lambda _: None), self._choose)

    def _index(self, emit: Emit) -> IndexClient:
        return IndexClient(indexer_service(self.root), self.snapshot(), emit)

    def _start(self, kind: str, request: str, work: "Work", call: Arguments | None = None) -> Run:
        """`call` holds the arguments of the method `kind`. Without them, it cannot be resumed."""
        from orbit_lsp.runs.supervising import Supervisor

        request, call = request[:MAX_INSTRUCTION].replace(f"{self.root}/", ""), call or {}
        if former := self._resumed:
            record = self.history.store.take_over(former.result.id)
        else:
            result = Result(id=token_hex(4), status="running")
            record = Record(kind, request if call else conceal(request), result)
        record.call = call_to_keep(kind, call)
        record.flags = flags_to_keep(
            self._flags | {"config": self._config and self._config.absolute()}
        )
        supervisor = Supervisor(
            self.history, self.snapshot(), self.settings, self._groundwork, call, former
        )
        run = supervisor.start(record, work, self._choose, self._runs.discard)
        self._runs.add(run)
        return run


def _id_of(run: Result | str | None) -> str | None:
    return run.id if isinstance(run, Result) else run
