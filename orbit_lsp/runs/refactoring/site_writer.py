"""Has a model write one site of many: type hints, a doc comment or a small edit."""

import re
from dataclasses import replace

from orbit_lsp.context.sites import sweep_request
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Region
from orbit_lsp.core.events import Emit
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.sweeps import needless
from orbit_lsp.workers.comments import document
from orbit_lsp.workers.exact.codebase import Codebase, Finding
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.source import Source, Splice
from orbit_lsp.workers.hints import annotate, function_of
from orbit_lsp.workers.rewriter import Rewriter
from orbit_lsp.workspace.diff import followed, hunks
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines

MOST_LINES = 40
"""Of a definition that is only read. Beyond these, the model sees just what it returns."""
_MOST_RETURNS = 4
_IDLE = re.compile(r"\s*($|# |// )")


class SiteWriter:
    """Every site that it writes starts from the draft as it is when this is made."""

    def __init__(self, engine: Engine, goal: str) -> None:
        self._snapshot, self._goal = engine.snapshot, goal
        self._resolver = PythonResolver(Codebase(engine.snapshot, engine.draft.change))

    def locate(self, planned: Region) -> tuple[Source, Region]:
        source = self._resolver.code.source(planned.path)
        return source, followed(planned, self._snapshot.read(source.path) or "", source.text)

    async def write(self, engine: Engine, task: Task, region: Region, emit: Emit) -> Finding:
        """`region` is as it stands in that draft."""
        source = self._resolver.code.source(region.path)
        at = source.start_of(region.start)
        if task.action == "edit":
            return await self._edit(engine, task, source, region, emit)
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
            await self._abridged(engine, source, region, task.action),
            engine.instructed(task.instruction or self._goal),
        )
        session, attempts = await engine.session(), engine.settings.attempts
        if task.action == "annotate" and (function := function_of(source, item)):
            found = await annotate(function, self._resolver, view, goal, session, attempts)
            return replace(found, offset=at)
        return await document(source, item, view, goal, session, attempts)

    async def _view(self, engine: Engine, region: Region, *, echoed: bool) -> View:
        """A file's sites all get the rules of its first, as those come early in the prompt."""
        view = await engine.view(region, echoed=echoed)
        view.rules = engine.ledger.first(list[str], view.rules, "rules of", region.path)
        return view

    async def _abridged(self, engine: Engine, source: Source, region: Region, action: str) -> View:
        """Reading is most of a site's time, so the model gets only what bears on its reply."""
        lines = [line for line in source.lines[region.start : region.end] if not _IDLE.match(line)]
        results = [line for line in lines[MOST_LINES:] if re.match(r"\s*(return|yield) ", line)]
        end = min(region.end, region.start + MOST_LINES)
        view = await self._view(engine, replace(region, end=end), echoed=False)
        view.code = join_lines(dedent(lines[:MOST_LINES] + results[-_MOST_RETURNS:]))
        if action == "document":
            view.imports, view.signatures, view.related = [], [], []
        typed = (text for text in view.signatures if re.search(":|->", text))
        view.signatures = list(dict.fromkeys(typed))
        return view

    async def _edit(
        self, engine: Engine, task: Task, source: Source, region: Region, emit: Emit
    ) -> Finding:
        rewriter = Rewriter(await engine.session(), engine.settings.attempts, emit, sweep_request)
        new = plain_lines(
            await rewriter.rewrite(
                source.text,
                region,
                await self._view(engine, region, echoed=True),
                engine.instructed(task.instruction),
            )
        )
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
