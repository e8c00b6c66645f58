"""Does the tasks that nothing depends on. All start from one text, so any can be left out."""

import re
import time
from dataclasses import replace

from orbit_lsp.context.sites import sweep_request
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Change, Region
from orbit_lsp.core.errors import BadReply, OrbitError, Overflow, UsageError
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.engine import Engine, followed
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.sweeps import needless
from orbit_lsp.workers.comments import document
from orbit_lsp.workers.exact.codebase import Codebase, Finding, edited
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.source import Source, Splice
from orbit_lsp.workers.hints import annotate, function_of
from orbit_lsp.workers.rewriter import Rewriter, Unchanged
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines

_MOST_LINES = 40
"""Of a definition that is only read. Beyond these, the model sees just what it returns."""
_MOST_RETURNS = 4
_IDLE = re.compile(r"\s*($|# |// )")
_MOST_OUTAGES = 3
_LINES_A_REPLY_IS_WORTH = 25
_DOING = {"annotate": "Annotating", "document": "Documenting", "edit": "Writing"}


class Independent:
    def __init__(self, engine: Engine, goal: str) -> None:
        self._engine, self._goal = engine, goal
        self._base = engine.draft.change
        self._rules: dict[str, list[str]] = {}
        self._rewritten: set[tuple[str, int]] = set()
        self._resolver = PythonResolver(Codebase(engine.snapshot, self._base))

    async def work(self, steps: list[tuple[Task, Region]], deadline: float | None) -> list[Finding]:
        """A finding for each step. The draft is left as it is."""
        sizes = [_LINES_A_REPLY_IS_WORTH + min(r.end - r.start, _MOST_LINES) for _, r in steps]
        pace, findings = Pace(sizes, self._engine.emit), list[Finding]()
        outages, stopped = 0, ""
        for task, planned in steps:
            source = self._resolver.code.source(planned.path)
            region = followed(planned, self._engine.snapshot.read(source.path) or "", source.text)
            failure = Finding(source, source.start_of(region.start), "failed", stopped)
            if deadline and time.monotonic() > deadline:
                failure.reason = stopped = stopped or "was not reached within the budget"
            if stopped:
                findings.append(failure)
                continue
            pace.begin(f"{_DOING[task.action]} {region}")
            try:
                findings.append(await self._do(task, source, region, pace))
                outages = 0
            except Unchanged:
                findings.append(
                    replace(failure, state="skipped", reason="the model saw nothing to change")
                )
            except OrbitError as error:
                outages += not isinstance(error, BadReply | Overflow)
                is_down = isinstance(error, UsageError) or outages == _MOST_OUTAGES
                if is_down and all(finding.state != "changed" for finding in findings):
                    raise
                stopped = "was not reached, as the model stopped answering" * is_down
                is_bare = isinstance(error, BadReply) and task.action != "edit"
                findings.append(
                    replace(failure, reason=f"the reply {error}" if is_bare else str(error))
                )
        return findings

    def change(self, findings: list[Finding]) -> Change:
        draft = Draft(self._engine.snapshot, self._base)
        for path, text in edited(findings).items():
            draft.write(path, text)
        return draft.change

    async def _do(self, task: Task, source: Source, region: Region, pace: Pace) -> Finding:
        engine, at = self._engine, source.start_of(region.start)
        if task.action == "edit":
            return await self._edit(task, source, region, pace)
        item = next(
            (
                d
                for d in source.outline.definitions
                if (d.start, d.end) == (region.start, region.end)
                and region.symbol in (None, d.symbol)
            ),
            None,
        )
        if not item:
            return Finding(source, at, "failed", f"{task.target} is not one definition")
        if reason := needless(task.action, source, item):
            return Finding(source, at, "skipped", f"{item.symbol} {reason}")
        view, goal = (
            await self._abridged(source, region, task.action),
            task.instruction or self._goal,
        )
        session, attempts = await engine.session(), engine.settings.attempts
        if task.action == "annotate" and (function := function_of(source, item)):
            found = await annotate(function, self._resolver, view, goal, session, attempts)
            return replace(found, offset=at)
        return await document(source, item, view, goal, session, attempts)

    async def _view(self, region: Region, *, echoed: bool) -> View:
        """A file's sites all get the rules of its first, as those come early in the prompt."""
        view = await self._engine.view(region, echoed=echoed)
        view.rules = self._rules.setdefault(region.path, view.rules)
        return view

    async def _abridged(self, source: Source, region: Region, action: str) -> View:
        """Reading is most of a site's time, so the model gets only what bears on its reply."""
        lines = [line for line in source.lines[region.start : region.end] if not _IDLE.match(line)]
        results = [line for line in lines[_MOST_LINES:] if re.match(r"\s*(return|yield) ", line)]
        end = min(region.end, region.start + _MOST_LINES)
        view = await self._view(replace(region, end=end), echoed=False)
        view.code = join_lines(dedent(lines[:_MOST_LINES] + results[-_MOST_RETURNS:]))
        if action == "document":
            view.imports, view.signatures, view.related = [], [], []
        typed = (text for text in view.signatures if re.search(":|->", text))
        view.signatures = list(dict.fromkeys(typed))
        return view

    async def _edit(self, task: Task, source: Source, region: Region, pace: Pace) -> Finding:
        engine = self._engine
        lines = {(source.path, line) for line in range(region.start, region.end)}
        if lines & self._rewritten:
            raise BadReply(f"{region} overlaps another task's region.")
        rewriter = Rewriter(await engine.session(), engine.settings.attempts, pace, sweep_request)
        new = plain_lines(
            await rewriter.rewrite(
                source.text, region, await self._view(region, echoed=True), task.instruction
            )
        )
        self._rewritten |= lines
        finding = Finding(
            source,
            source.start_of(region.start),
            "changed",
            f"{region.symbol or 'it'} is rewritten",
        )
        pattern = source.language.imports if source.language else "(?!)"
        for hunk in hunks(source.lines, new):
            written = new[hunk.new_start : hunk.new_end]
            imports = [
                line
                for line in written
                if re.match(pattern, line) and not line.endswith(("(", "{"))
            ]
            if imports and hunk.start == hunk.end and imports == list(filter(None, written)):
                finding.imports += imports  # Other sites may want the same ones.
            else:
                start, end = source.start_of(hunk.start), source.start_of(hunk.end)
                finding.splices.append(Splice(start, end, (join_lines(written),)))
        return finding
