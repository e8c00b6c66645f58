"""Takes a plan's exact steps, and has the model settle what syntax leaves open."""

import asyncio
import re
from dataclasses import replace
from functools import partial

from orbit_lsp.context.sites import argument_request, question_request
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Change, Region
from orbit_lsp.core.errors import BadReply, OrbitError, OverBudget, UsageError
from orbit_lsp.core.events import Notice, Progress, Site
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.sorting import one_of, shape
from orbit_lsp.workers.asking import varied
from orbit_lsp.workers.exact.codebase import BLANK, Codebase, Finding, Question
from orbit_lsp.workers.exact.signatures import fault_in_argument
from orbit_lsp.workers.exact.steps import step_for

_LINES_ABOVE = 15
_LINES_BELOW = 3


class Exact:
    def __init__(self, engine: Engine, tasks: list[Task]) -> None:
        self._engine = engine.fork()
        self._tasks = tasks
        self._answers: dict[tuple[Task, object], str] = {}
        self._guessed: set[tuple[str, int]] = set()
        self._overruled: set[tuple[str, int]] = set()
        self._is_alone = False
        """No model is to be had."""

    async def take(self) -> tuple[Change, list[Site]]:
        engine, sites = self._engine, []
        if not self._tasks:
            return (), []
        code = await asyncio.to_thread(Codebase, engine.snapshot)
        for task in self._tasks:
            engine.emit(Progress(f"Finding the sites to {task}"))
            engine.draft = code.draft
            step = await asyncio.to_thread(step_for, code, task)
            await self._settle(code, task, step.findings)
            await asyncio.to_thread(code.take, step)
            sites += [finding.site for finding in step.findings]
        return code.draft.change, sites

    def overrule(self, places: set[tuple[str, int]]) -> bool:
        """Reverse or ask again for the guesses on these lines. False if that changes nothing."""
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
            if (
                finding.is_guess
                and finding.splices
                and not _has_blank(finding)
                and place in self._overruled
            ):
                finding.state = "skipped" if finding.state == "changed" else "changed"
                finding.reason = "the check failed here when it was the other way"
        blank = [f for f in findings if f.state == "changed" and _has_blank(f)]
        pace = Pace([1] * len(blank), self._engine.emit)
        for finding in blank:
            pace.begin(f"Writing the argument at {finding.source.path}:{finding.line + 1}")
            value = await self._engine.relay(partial(self._argument, code, task, finding))
            finding.splices = [
                replace(splice, parts=tuple(value if p == BLANK else p for p in splice.parts))
                for splice in finding.splices
            ]
            finding.reason = f"passes {value}, which the model chose"

    async def _decide(
        self, code: Codebase, task: Task, finding: Finding, question: Question
    ) -> None:
        if (task, question.topic) not in self._answers and not self._is_alone:
            try:
                choose = partial(self._choice, code, finding, question)
                self._answers[task, question.topic] = await self._engine.relay(choose)
            except OverBudget:
                raise
            except OrbitError as error:
                self._is_alone = isinstance(error, UsageError)
                self._engine.emit(
                    Notice(f"{finding.source.path}:{finding.line + 1} was not weighed. {error}")
                )
        if answer := self._answers.get((task, question.topic)):
            finding.state = "changed" if answer in question.yes else "skipped"
            finding.reason += f"; the model takes it for a part of {answer}"

    async def _argument(self, code: Codebase, task: Task, finding: Finding) -> str:
        place, attempts = (finding.source.path, finding.line), self._engine.settings.attempts
        self._guessed.add(place)
        key = task, (finding.source.path, finding.offset, is_retry := place in self._overruled)
        complaint = "made the tests fail" * is_retry
        function, line = task.target.rpartition("::")[2], finding.source.lines[finding.line].strip()
        for attempt in range(is_retry, is_retry + attempts):
            if key in self._answers:
                break
            request = argument_request(
                await self._view(code, finding), function, task.add, line, complaint
            )
            reply = await (await self._engine.session()).ask(varied(request, attempt))
            said = re.search(r"(?m)^[^=\n]*=\s*([^`\n]*?)\s*(?:[`;]|  #|$)", reply.text)
            value = said[1] if said else ""
            if not (complaint := fault_in_argument(code, finding, value)):
                self._answers[key] = value
        if key not in self._answers:
            raise BadReply(
                f"No argument for the call at {finding.source.path}:{finding.line + 1}: the reply "
                f"{complaint}. Say what calls should pass, or give the parameter a default."
            )
        return self._answers[key]

    async def _choice(self, code: Codebase, finding: Finding, question: Question) -> str:
        choices = [*question.yes, *question.no]
        text = f"{question.text} Choose from: {', '.join(choices)}."
        request = question_request(await self._view(code, finding), text)
        reply = await (await self._engine.session()).ask_for(
            shape("answer", answer=one_of(choices)), request
        )
        return str(reply.model_dump()["answer"])

    async def _view(self, code: Codebase, finding: Finding) -> View:
        source, line = finding.source, finding.line
        start = max([line - _LINES_ABOVE, 0, *(d.start for d in source.outline.enclosing(line))])
        end = min(line + _LINES_BELOW, len(source.lines))
        return await self._engine.view(Region(code.files[source.path], start, end), echoed=False)


def _has_blank(finding: Finding) -> bool:
    return any(BLANK in splice.parts for splice in finding.splices)
