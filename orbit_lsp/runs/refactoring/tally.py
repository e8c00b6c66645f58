"""Keeps the state of each task in a run's result, and sums it all up at the end."""

from collections import Counter

from orbit_lsp.core.events import Check, Emit, Result, Stepped, TaskReport, TaskState
from orbit_lsp.core.plan import Plan
from orbit_lsp.core.printing import printable
from orbit_lsp.runs.refactoring.contracts import Contract
from orbit_lsp.runs.trial import CUT_SHORT

_MOST_LISTED = 10


class Tally:
    def __init__(self, result: Result, plan: Plan, contracts: list[Contract], emit: Emit) -> None:
        self._result, self._emit = result, emit
        self._reports = {report.id: report for report in plan.reports()}
        for contract in contracts:
            self._reports[contract.id].scope = list(contract.scope)
        result.tasks = self._proposed = list(self._reports.values())

    def __getitem__(self, contract: Contract) -> TaskReport:
        return self._reports[contract.id]

    def set(
        self,
        contract: Contract,
        state: TaskState,
        reason: str = "",
        *,
        worker: str | None = None,
        checks: list[Check] | None = None,
    ) -> None:
        report = self[contract]
        report.state, report.reason = state, printable(reason)
        report.worker = worker or report.worker
        report.checks = report.checks if checks is None else checks
        self._emit(Stepped(report.model_copy()))

    def propose(self) -> None:
        """The states are now those of the run's proposal. Later work may never reach it."""
        self._proposed = [report.model_copy() for report in self._reports.values()]

    def close(self) -> None:
        """The run's check is the evidence for the tasks that have none of their own."""
        result = self._result
        result.tasks = self._proposed if result.diff else result.tasks
        for task in result.tasks:
            if task.state == "running":
                task.state = "waiting"
            elif task.state == "written" and not task.checks and result.verdict == "passed":
                task.state = "done"
        if len(result.tasks) > 1:
            result.summary = _summary(result)


def _summary(result: Result) -> str:
    counts = Counter(task.state for task in result.tasks)
    lines = [f"Tasks: {', '.join(f'{count} {state}' for state, count in counts.items())}."]
    stuck = [task for task in result.tasks if task.state in ("failed", "blocked")]
    lines += [f"{task.id} {task.state}: {task.reason}" for task in stuck[:_MOST_LISTED]]
    lines += [f"And {len(stuck) - _MOST_LISTED} more."] * (len(stuck) > _MOST_LISTED)
    is_finished = counts["written"] or counts["done"]
    if is_finished and not result.diff:
        lines.append("Nothing is proposed.")
    elif result.verdict == "failed":
        lines.append("Together, they fail the check.")
    resume = f"`orbit runs resume {result.id}`"
    if stuck or result.verdict == "failed":
        more = f"`orbit runs instruct {result.id} -m WORDS`"
        lines.append(
            f"Next: {resume} keeps what is finished and tries the rest. Unless a server or the "
            f"budget was at fault, give it another --worker, a changed --plan, or first {more}."
        )
    elif counts["waiting"] or result.check == CUT_SHORT:
        lines.append(f"Next: {resume} goes on from here.")
    elif is_finished and not result.diff:
        lines.append(f"Next: {resume} with a changed --plan keeps what is written.")
    elif counts["written"]:
        lines.append("Next: read the diff with care, as no check vouches for what is only written.")
    elif result.diff:
        lines.append("Next: read the diff, and apply it.")
    return "\n".join(lines)
