"""Does the tasks that nothing depends on. All start from one text, so any can be left out."""

import time
from dataclasses import dataclass, replace
from typing import cast

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import BadReply, OrbitError, UsageError, stops_work
from orbit_lsp.core.events import SiteState
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.contracts import Contract, side_by_side
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.site_writer import MOST_LINES, SiteWriter
from orbit_lsp.runs.refactoring.tally import Tally
from orbit_lsp.workers.exact.codebase import Finding, edited
from orbit_lsp.workers.exact.source import Splice
from orbit_lsp.workers.rewriter import Unchanged
from orbit_lsp.workspace.snapshot import Draft

_LINES_A_REPLY_IS_WORTH = 25
_DOING = {"annotate": "Annotating", "document": "Documenting", "edit": "Writing"}


@dataclass(frozen=True)
class _Kept:
    """A finding, as a resumed run takes it from the store."""

    worker: str | None
    state: SiteState
    reason: str
    splices: list[tuple[int, int, tuple[str, ...]]]
    imports: list[str]


class Independent:
    def __init__(self, engine: Engine, goal: str, tally: Tally) -> None:
        self._engine, self._goal, self._tally = engine, goal, tally
        self._base = engine.draft.change
        self._writer = SiteWriter(engine, goal)

    async def work(self, contracts: list[Contract], deadline: float) -> dict[Contract, Finding]:
        """The draft is left as it is."""
        sizes = [min(c.region.end - c.region.start, MOST_LINES) for c in contracts]
        pace = Pace([_LINES_A_REPLY_IS_WORTH + size for size in sizes], self._engine.emit)
        findings: dict[Contract, Finding] = {}
        outages: list[OrbitError] = []

        async def do(contract: Contract) -> None:
            engine, task = self._engine.fork(), contract.task
            source, region = self._writer.locate(contract.region)
            finding = Finding(source, source.start_of(region.start), "failed", "")

            async def turn() -> Finding:
                rivals = [findings[c] for c in contract.waits_for if c.task.action == "edit"]
                if task.action == "edit" and any(rival.state == "changed" for rival in rivals):
                    return replace(finding, reason=f"{region} overlaps another task's region.")
                if time.monotonic() > deadline:
                    return replace(finding, reason="was not reached within the budget")
                pace.begin(f"{_DOING[task.action]} {region}", contract)
                self._tally.set(contract, "running", worker=engine.worker.name)
                try:
                    return await self._writer.write(engine, task, region, pace)
                except Unchanged:
                    return replace(
                        finding, state="skipped", reason="the model saw nothing to change"
                    )

            try:
                finding = self._stored(contract, finding) or await engine.relay(
                    turn, contract.id, is_seated=True
                )
            except OrbitError as error:
                is_bare = isinstance(error, BadReply) and task.action != "edit"
                finding.reason = f"the reply {error}" if is_bare else str(error)
                if stops_work(error) or isinstance(error, UsageError):
                    if error in outages or (outages and not self._tally[contract].worker):
                        finding.reason = "was not reached, as the model stopped answering"
                    outages.append(error)
            findings[contract] = finding
            self.tell(contract, finding)

        await side_by_side(contracts, do)
        if outages and all(finding.state != "changed" for finding in findings.values()):
            raise outages[0]
        return {contract: findings[contract] for contract in contracts}

    def _key(self, contract: Contract, finding: Finding) -> tuple[object, ...]:
        return "site", self._goal, contract.task, finding.offset, finding.source.text

    def _stored(self, contract: Contract, blank: Finding) -> Finding | None:
        kept = self._engine.ledger.get(_Kept, self._key(contract, blank))
        if not kept or kept.state == "failed":
            return None
        self._tally[contract].worker = kept.worker
        splices = [Splice(*splice) for splice in kept.splices]
        return Finding(blank.source, blank.offset, kept.state, kept.reason, splices, kept.imports)

    def tell(self, contract: Contract, finding: Finding) -> None:
        """Stores what became of a site, and shows it."""
        splices = [(s.start, s.end, cast("tuple[str, ...]", s.parts)) for s in finding.splices]
        worker = self._tally[contract].worker
        kept = _Kept(worker, finding.state, finding.reason, splices, finding.imports)
        self._engine.ledger.put(_Kept, kept, self._key(contract, finding))
        if finding.state in ("failed", "skipped"):
            self._tally.set(contract, finding.state, finding.reason)
        else:
            self._tally.set(contract, "written")

    def change(self, findings: list[Finding]) -> Change:
        draft = Draft(self._engine.snapshot, self._base)
        for path, text in edited(findings).items():
            draft.write(path, text)
        return draft.change
