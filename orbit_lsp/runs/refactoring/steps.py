"""Carries out a plan's tasks as a graph, and merges the work of those that stand.

Each task starts from the work of the tasks that it waits for and no other, so the result does not
depend on which of them ends first. Tasks without a check of their own stand or fall together: half
a refactor is a break.
"""

import time
from dataclasses import dataclass, field, replace

from orbit_lsp.core.change import Change, Deltas
from orbit_lsp.core.errors import OrbitError, OverBudget
from orbit_lsp.core.events import Check, Notice, Site, SiteState, TaskState
from orbit_lsp.core.plan import Brief, Plan, covers
from orbit_lsp.models.ledger import digest
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.contracts import Contract, side_by_side
from orbit_lsp.runs.refactoring.evidence import Evidence, first_failed, state_by
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.runs.refactoring.places import is_folder
from orbit_lsp.runs.refactoring.tally import Tally
from orbit_lsp.runs.refactoring.writing import write
from orbit_lsp.runs.rounds import FailedChecks, in_rounds, retry_after
from orbit_lsp.workers.rewriter import Retry, Unchanged
from orbit_lsp.workspace.deltas import deltas_of
from orbit_lsp.workspace.snapshot import Draft

_NO_CHECK = Check(verdict="unchecked", summary="")
_TOLD_OF = 6
"""How many of the finished tasks a worker hears about."""
_SITE_STATES: dict[TaskState, SiteState] = {
    "done": "changed",
    "written": "changed",
    "failed": "failed",
}


@dataclass(frozen=True)
class Outcome:
    files: Change
    """Those that the task touched, against the snapshot."""
    worker: str | None
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class _Kept:
    """An outcome, as a resumed run takes it from the store."""

    files: Deltas
    worker: str | None
    checks: list[Check]


class Steps:
    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        contracts: list[Contract],
        tally: Tally,
        evidence: Evidence,
        deadline: float,
    ) -> None:
        self._engine, self._plan, self._tally, self._evidence = engine, plan, tally, evidence
        self._deadline = deadline
        self._contracts = contracts
        self._deleted = {c.region.path for c in contracts if c.task.action == "delete"}
        self._behind: dict[Contract, set[Contract]] = {}
        for contract in contracts:
            behind = self._behind[contract] = set()
            for other in reversed(contract.waits_for):  # The last has most of the rest behind it.
                if other not in behind:
                    behind |= {other, *self._behind[other]}
        self._related = [c.region for c in contracts if not c.region.is_empty]
        self._retries: dict[Contract, list[Retry]] = {c: [] for c in contracts}
        self._known: dict[str, Outcome | OrbitError] = {}
        self._outcomes: dict[Contract, Outcome] = {}
        self._errors: dict[Contract, OrbitError] = {}

    async def carry_out(self, retry: Retry, sites: list[Site]) -> None:
        """On top of the engine's draft. Each task adds to `sites`."""
        engine, contracts = self._engine, self._contracts
        for contract in self._to_redo(retry):
            self._retries[contract].append(retry)
        self._outcomes, self._errors, self._evidence.broken = {}, {}, []
        for contract in contracts:
            self._tally[contract].state = "waiting"
        pace = Pace([10 + c.region.end - c.region.start for c in contracts], engine.emit)
        try:
            await side_by_side(contracts, lambda contract: self._step(contract, pace))
            self._drop_the_fallen()
        finally:
            sites += [self._site(c) for c in contracts if not c.task.is_exact]
        engine.draft = Draft(engine.snapshot, self._merged(set(self._outcomes)))
        if self._errors and not engine.draft.change:
            raise next(iter(self._errors.values()))

    def _to_redo(self, retry: Retry) -> list[Contract]:
        """After the whole check has failed: the tasks that it points at, or else the unproven."""
        if not any(self._retries.values()):
            return self._contracts
        written = [c for c in self._outcomes if c.task.needs_worker]
        paths = retry.paths | {c.region.path for c in self._evidence.broken}
        blamed = [c for c in written if any(covers(c.scope, path) for path in paths)]
        return blamed or [c for c in written if not c.task.check] or written

    def _merged(self, contracts: set[Contract]) -> Change:
        files = {file.old_path: file for file in self._engine.draft.change}
        for contract in self._contracts:
            if contract in contracts and (outcome := self._outcomes.get(contract)):
                files |= {file.old_path: file for file in outcome.files}
        return Draft(self._engine.snapshot, tuple(files.values())).change

    async def _step(self, contract: Contract, pace: Pace) -> None:
        if reason := self._hindrance(contract):
            return self._tally.set(contract, "blocked", reason)
        engine = self._engine.fork(self._merged(self._behind[contract]))
        key = self._key(engine, contract)
        try:
            outcome = self._known.get(key) or self._stored(key)
            if isinstance(outcome, OrbitError):
                raise outcome
            if not outcome:
                outcome = await self._perform(engine, contract, pace)
                kept = _Kept(deltas_of(outcome.files), outcome.worker, outcome.checks)
                engine.ledger.put(_Kept, kept, key)
        except OrbitError as error:
            self._known[key] = self._errors[contract] = error
            self._tally.set(contract, "failed", str(error))
            has_exact = any(c.task.is_exact for c in self._contracts)
            can_go_on = not has_exact and any(c.task.stands_alone for c in self._contracts)
            if not (contract.task.stands_alone or can_go_on):
                raise
            return None
        self._known[key] = self._outcomes[contract] = outcome
        state, reason = state_by(outcome.checks), ""
        if not (outcome.files or outcome.checks or contract.task.is_exact):
            is_gone = contract.region.path in self._deleted
            state = "skipped"
            reason = "the plan deletes its file" if is_gone else "the model saw nothing to change"
        return self._tally.set(
            contract, state, reason, worker=outcome.worker, checks=outcome.checks
        )

    def _hindrance(self, contract: Contract) -> str:
        awaited = [c for c in contract.waits_for if c.id in contract.task.after]
        if missing := [c.id for c in awaited if c not in self._outcomes]:
            return f"it needs task {', '.join(missing)}"
        if not contract.task.stands_alone and (fallen := self._fallen()):
            return f"it stands or falls with task {fallen.id}"
        return ""

    def _fallen(self) -> Contract | None:
        """A task that the others without a check cannot do without, and that has not come off."""
        states = ((c, self._tally[c].state) for c in self._contracts if not c.task.stands_alone)
        return next((c for c, state in states if state in ("failed", "blocked")), None)

    def _drop_the_fallen(self) -> None:
        if not (fallen := self._fallen()):
            return
        bound = {c for c in self._outcomes if not c.task.stands_alone}
        if any(contract.task.is_exact for contract in bound):
            raise next(iter(self._errors.values()))  # All else is built on those.
        for contract in list(self._outcomes):
            if contract in bound or self._behind[contract] & bound:
                del self._outcomes[contract]
                self._tally.set(contract, "blocked", f"it stands or falls with task {fallen.id}")

    def _key(self, engine: Engine, contract: Contract) -> str:
        """A task's work holds for as long as it is asked the same, of the same files."""
        within = [file for file in engine.draft.change if covers(contract.scope, file.old_path)]
        is_file = not (contract.task.is_exact or is_folder(engine, contract.region))
        text = engine.draft.read(contract.region.path) if is_file else None
        key = [contract.id, contract.task, within, text]
        if redone := len(self._retries[contract]) - 1:  # What the user has changed since may help.
            key += [redone, engine.instructed(""), engine.crew.models]
        return digest(key)

    def _stored(self, key: str) -> Outcome | None:
        kept, snapshot = self._engine.ledger.get(_Kept, key), self._engine.snapshot
        if kept and all(map(snapshot.is_base_of, kept.files)):
            return Outcome(snapshot.restore(kept.files), kept.worker, kept.checks)
        return None

    async def _perform(self, engine: Engine, contract: Contract, pace: Pace) -> Outcome:
        task, start, retry = contract.task, engine.draft.change, self._retries[contract][-1]
        checks: list[Check] = []

        async def attempt(retry: Retry) -> None:
            if task.action != "delete" and contract.region.path in self._deleted:
                return
            try:
                await write(engine, task, contract.region, retry, pace, self._related)
            except Unchanged:
                if task.action == "create":
                    engine.draft.write(contract.region.path, "")
                if not task.check:
                    engine.emit(Notice(f"The model wrote nothing for {contract.region}."))

        async def weigh(_: None) -> Check:
            nonlocal checks, retry
            checks = await self._evidence.of(contract, engine.draft.change)
            if failed := first_failed(checks):
                retry = retry_after(failed, engine, 0)  # For the next worker.
                self._tally.set(contract, "running", failed.summary, checks=checks)
            return failed or _NO_CHECK

        async def turn() -> Outcome:
            if task.stands_alone and time.monotonic() > self._deadline:
                raise OverBudget("It was not reached within the budget.")
            worker = engine.worker.name if task.needs_worker else None
            pace.begin(f"Writing {contract.region}", contract)
            self._tally.set(contract, "running", worker=worker)
            engine.draft = Draft(engine.snapshot, start)
            engine.brief = await self._brief(engine, contract)
            most = engine.settings.rounds if worker else 1
            if (check := await in_rounds(engine, attempt, weigh, retry, most)).verdict == "failed":
                raise FailedChecks(check.summary)
            return Outcome(engine.draft.since(start), worker, checks)

        if not task.needs_worker:
            return await turn()
        return await engine.relay(turn, contract.id, among=engine.workers, is_seated=True)

    async def _brief(self, engine: Engine, contract: Contract) -> Brief:
        """A small model strays if it hears of other tasks, so it does only when it takes over."""
        task = contract.task
        brief = Brief(contract.scope, task.done, task.check)
        is_first = engine.worker is engine.crew.workers[0] and not engine.worker.agent
        if not task.needs_worker or (is_first and (await engine.session()).model.is_small):
            return brief
        finished = [
            c for c in self._contracts if c in self._behind[contract] and c in self._outcomes
        ]
        return replace(
            brief,
            goal="" if self._plan.goal == task.instruction else self._plan.goal,
            so_far=tuple(str(other.task) for other in finished[-_TOLD_OF:]),
            background=self._plan.background,
        )

    def _site(self, contract: Contract) -> Site:
        task, report = contract.task, self._tally[contract]
        reason = report.reason or task.instruction or f"{task.action} {task.word}".strip()
        return Site(
            path=contract.region.path,
            line=contract.region.start + 1,
            state=_SITE_STATES.get(report.state, "skipped"),
            reason="was not reached" if report.state in ("waiting", "running") else reason,
        )
