"""Does the tasks that nothing depends on. All start from one text, so any can be left out."""

import time
from dataclasses import replace

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import BadReply, OrbitError, UsageError, stops_work
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.contracts import Contract, side_by_side
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.site_writer import MOST_LINES, SiteWriter
from orbit_lsp.runs.refactoring.tally import Tally
from orbit_lsp.workers.exact.codebase import Finding, edited
from orbit_lsp.workers.rewriter import Unchanged
from orbit_lsp.workspace.snapshot import Draft

_LINES_A_REPLY_IS_WORTH = 25
_DOING = {"annotate": "Annotating", "document": "Documenting", "edit": "Writing"}


class Independent:
    def __init__(self, engine: Engine, goal: str, tally: Tally) -> None:
        self._engine, self._tally = engine, tally
        self._base = engine.draft.change
        self._writer = SiteWriter(engine, goal)

    async def work(
        self, contracts: list[Contract], deadline: float | None
    ) -> dict[Contract, Finding]:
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
                if deadline and time.monotonic() > deadline:
                    return replace(finding, reason="was not reached within the budget")
                pace.begin(f"{_DOING[task.action]} {region}", contract)
                self._tally.set(contract, "running", worker=engine.worker.name)
                try:
                    return await self._writer.write(engine, task, contract.region, pace)
                except Unchanged:
                    return replace(
                        finding, state="skipped", reason="the model saw nothing to change"
                    )

            try:
                finding = await engine.relay(turn, contract.id, is_seated=True)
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

    def tell(self, contract: Contract, finding: Finding) -> None:
        if finding.state in ("failed", "skipped"):
            self._tally.set(contract, finding.state, finding.reason)
        else:
            self._tally.set(contract, "written")

    def change(self, findings: list[Finding]) -> Change:
        draft = Draft(self._engine.snapshot, self._base)
        for path, text in edited(findings).items():
            draft.write(path, text)
        return draft.change
