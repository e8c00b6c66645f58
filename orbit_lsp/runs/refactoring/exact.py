"""Takes a plan's exact steps, and has the model settle what syntax leaves open."""

import asyncio
from dataclasses import replace

from pydantic import Field

from orbit_lsp.context.sites import question_request
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Progress, Site
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.sorting import one_of, shape
from orbit_lsp.workers.exact.codebase import BLANK, Codebase, Finding, Question
from orbit_lsp.workers.exact.signatures import argument_question, fault_in_argument
from orbit_lsp.workers.exact.steps import step_for
from orbit_lsp.workers.rewriter import varied

_LINES_ABOVE = 15
_LINES_BELOW = 3


class Exact:
    def __init__(self, engine: Engine, tasks: list[Task]) -> None:
        self._engine = engine
        self._tasks = tasks
        self._answers: dict[tuple[Task, object], str] = {}
        self._guessed: set[tuple[str, int]] = set()
        self._overruled: set[tuple[str, int]] = set()
        self._is_alone = False
        """No model is to be had."""

    async def take(self) -> list[Site]:
        """Starts the engine's draft afresh."""
        engine, sites = self._engine, []
        if not self._tasks:
            return []
        code = await asyncio.to_thread(Codebase, engine.snapshot)
        for task in self._tasks:
            engine.emit(Progress(f"Finding the sites to {task}"))
            engine.draft = code.draft
            step = await asyncio.to_thread(step_for, code, task)
            await self._settle(code, task, step.findings)
            await asyncio.to_thread(code.take, step)
            sites += [finding.site for finding in step.findings]
        return sites

    def overrule(self, places: set[tuple[str, int]]) -> bool:
        """Reverse the guesses on these lines from now on. False if that changes nothing."""
        new = places & self._guessed - self._overruled
        self._overruled |= new
        return bool(new)

    async def _settle(self, code: Codebase, task: Task, findings: list[Finding]) -> None:
        open_ones = [finding for finding in findings if finding.question]
        pace = Pace([1] * len(open_ones), self._engine.emit)
        for finding in open_ones:
            pace.begin(f"Weighing {finding.source.path}:{finding.line + 1}")
            if question := finding.question:
                await self._decide(code, task, finding, question)
        for finding in findings:
            place = finding.source.path, finding.line
            self._guessed |= {place} if finding.is_guess and finding.splices else set()
            if finding.is_guess and finding.splices and place in self._overruled:
                finding.state = "skipped" if finding.state == "changed" else "changed"
                finding.reason = "the check failed here when it was the other way"
        blank = [f for f in findings if f.state == "changed" and _has_blank(f)]
        pace = Pace([1] * len(blank), self._engine.emit)
        for finding in blank:
            pace.begin(f"Writing the argument at {finding.source.path}:{finding.line + 1}")
            value = await self._argument(code, task, finding)
            finding.splices = [
                replace(splice, parts=tuple(value if p == BLANK else p for p in splice.parts))
                for splice in finding.splices
            ]
            finding.reason = f"passes {value}, which the model chose"

    async def _decide(
        self, code: Codebase, task: Task, finding: Finding, question: Question
    ) -> None:
        choices = [*question.yes, *question.no]
        if (task, question.topic) not in self._answers and not self._is_alone:
            text = f"{question.text} Choose from: {', '.join(choices)}."
            try:
                self._answers[task, question.topic] = await self._ask(
                    code, finding, text, one_of(choices)
                )
            except OrbitError as error:
                self._is_alone = isinstance(error, UsageError)
                self._engine.emit(
                    Notice(f"{finding.source.path}:{finding.line + 1} was not weighed. {error}")
                )
        if answer := self._answers.get((task, question.topic)):
            finding.state = "changed" if answer in question.yes else "skipped"
            finding.reason += f"; the model takes it for a part of {answer}"

    async def _argument(self, code: Codebase, task: Task, finding: Finding) -> str:
        question, complaint = argument_question(finding, task), ""
        for attempt in range(self._engine.settings.attempts):
            if (task, question.topic) in self._answers:
                break
            text = f"{question.text} Answer with one expression."
            value = await self._ask(
                code, finding, text, (str, Field(min_length=1, max_length=120)), complaint, attempt
            )
            value = value.strip("` ").removeprefix(task.add.partition(":")[0] + "=")
            if not (complaint := fault_in_argument(code, finding, value)):
                self._answers[task, question.topic] = value
        if (task, question.topic) not in self._answers:
            raise OrbitError(
                f"No argument for the call at {finding.source.path}:{finding.line + 1}: the reply "
                f"{complaint}. Say what calls should pass, or give the parameter a default."
            )
        return self._answers[task, question.topic]

    async def _ask(
        self,
        code: Codebase,
        finding: Finding,
        text: str,
        answer: object,
        complaint: str = "",
        attempt: int = 0,
    ) -> str:
        source, line = finding.source, finding.line
        start = max(
            [line - _LINES_ABOVE, 0, *(item.start for item in source.outline.enclosing(line))]
        )
        region = Region(code.files[source.path], start, min(line + _LINES_BELOW, len(source.lines)))
        request = question_request(await self._engine.view(region, echoed=False), text, complaint)
        session = await self._engine.session()
        reply = await session.ask_for(shape("answer", answer=answer), varied(request, attempt))
        return str(reply.model_dump()["answer"])


def _has_blank(finding: Finding) -> bool:
    return any(BLANK in splice.parts for splice in finding.splices)
