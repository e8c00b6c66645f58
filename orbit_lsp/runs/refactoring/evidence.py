"""Runs the checks that tasks name: on each task's own work, and again on the merged result."""

import asyncio
from collections.abc import Sequence

from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.judge import Judge
from orbit_lsp.core.change import Change
from orbit_lsp.core.events import Check, TaskState
from orbit_lsp.runs.refactoring.contracts import Contract
from orbit_lsp.runs.refactoring.tally import Tally
from orbit_lsp.runs.trial import Trial


class Evidence:
    def __init__(self, trial: Trial, contracts: list[Contract], tally: Tally) -> None:
        self._trial, self._contracts, self._tally = trial, contracts, tally
        self._judges: dict[str, Judge] = {}
        self._seen: dict[tuple[str, Change], asyncio.Future[Check]] = {}
        self.broken: list[Contract] = []
        """The tasks whose checks passed on their own work, but not on the last merged result."""

    async def of(self, contract: Contract, change: Change) -> list[Check]:
        """Each must pass outright: a failure that was there before is no excuse."""
        commands = contract.task.check if self._trial.judge else ()
        return list(await asyncio.gather(*(self._run(command, change) for command in commands)))

    async def weigh(self, judge: Judge, change: Change) -> Check:
        """The whole check: that of every finished task, and the project's own."""
        tally = self._tally
        tally.propose()
        finished = [
            c for c in self._contracts if tally[c].state in ("written", "done") or c in self.broken
        ]
        checked = [contract for contract in finished if contract.task.check]
        found = await asyncio.gather(*(self.of(contract, change) for contract in checked))
        self.broken = [c for c, own in zip(checked, found, strict=True) if first_failed(own)]
        for contract, own in zip(checked, found, strict=True):
            failed = first_failed(own)
            reason = f"with the other tasks' work, {failed.summary}" if failed else ""
            tally.set(contract, "failed" if failed else state_by(own), reason, checks=own)
        tally.propose()
        checks = [check for own in found for check in own]
        if failed := first_failed(checks):
            return failed
        if judge.commands.checks:
            whole = await judge.weigh(change)
            if judge.commands.tests or whole.verdict == "failed" or not checks:
                return whole
        said = f"Nothing else ran: {self._trial.refusal or 'no test command was found'}."
        if doubtful := [c.id for c in finished if tally[c].state != "done"]:
            said = f"Not checked: no check vouches for task {', '.join(doubtful[:5])}. {said}"
        if doubtful or not checks:
            return Check(verdict="unchecked", summary=said)
        commands = list(dict.fromkeys(f"`{check.command}`" for check in checks))
        more = f" and {len(commands) - 3} more" * (len(commands) > 3)
        summary = f"The tasks' checks passed: {', '.join(commands[:3])}{more}. {said}"
        return checks[-1].model_copy(update={"summary": summary})

    def judge_of(self, check: Check) -> Judge:
        assert self._trial.judge
        return self._judges.get(check.command or "", self._trial.judge)

    async def _run(self, command: str, change: Change) -> Check:
        assert self._trial.judge
        if command not in self._judges:
            self._judges[command] = self._trial.judge.for_commands(Commands(command))
        known = self._seen.get((command, change))
        if not known or known.cancelled():
            weighing = self._judges[command].weigh(change, goal=())
            known = self._seen[command, change] = asyncio.ensure_future(weighing)
        return await known


def first_failed(checks: Sequence[Check]) -> Check | None:
    return next((check for check in checks if check.verdict == "failed"), None)


def state_by(checks: Sequence[Check]) -> TaskState:
    is_proven = bool(checks) and all(check.verdict == "passed" for check in checks)
    return "done" if is_proven else "written"
