"""Compares what a command said with a change and without it."""

from collections.abc import Collection

from orbit_lsp.checks.cards import card
from orbit_lsp.checks.runner import Outcome
from orbit_lsp.core.events import Check, Verdict
from orbit_lsp.workspace.snapshot import Draft

_MOST_NAMED = 3
_OPEN_IT = "If it works outside the sandbox, open what it needs in the [sandbox] settings"


def compare(
    command: str,
    before: Outcome,
    after: Outcome,
    goal: Collection[str] | None,
    draft: Draft,
    *,
    lints: bool = False,
) -> Check:
    """`goal` names the tests that must now pass. An empty one stands for the whole check."""
    excused = before.failures.keys() - set(goal or ()) if goal is None or goal else set()
    old = [name for name in after.failures if name in excused]
    blamed = [name for name in after.failures if name not in excused]
    verdict, reason = _decide(before, after, blamed, goal, lints)
    if verdict == "passed" and old:
        reason = f"{len(old)} failed before too" + ("" if lints else f": {listed(old)}")
    said = "proved nothing" if verdict == "unchecked" else verdict
    counts = f" ({counts_of(after, lints)})".removesuffix(" ()")
    report = after.report
    return Check(
        verdict=verdict,
        summary=f"`{command}` {said}{counts}; {reason}".removesuffix("; ") + ".",
        command=command,
        passed=report.passed if report else None,
        failed=report.failed if report else None,
        failures=blamed,
        old_failures=old,
        card="" if verdict == "passed" or after.is_green else card_of(after, blamed, draft),
        evidence=after.evidence,
    )


def _decide(
    before: Outcome, after: Outcome, blamed: list[str], goal: Collection[str] | None, lints: bool
) -> tuple[Verdict, str]:
    was, now = before.report, after.report
    if after.cannot_finish:
        trouble = f"it {after.limit or 'could not start'}"
        if before.cannot_finish and goal is None:
            return "unchecked", f"{trouble}, also without the change"
        return "failed", trouble
    if blamed:
        fresh = [name for name in blamed if name not in before.failures]
        return "failed", f"new: {listed(fresh)}" if fresh else f"still failing: {listed(blamed)}"
    if lints:
        if not (before.is_green or after.is_green or now):
            return "unchecked", "it fails without the change too, and lists no findings"
    elif was and now and now.whole and now.ran < was.ran:
        return "failed", f"{was.ran - now.ran} of the tests no longer run"
    elif was and now and not (was.passed or now.passed) and goal is None:
        return "unchecked", f"no test passes, also without the change. {_OPEN_IT}"
    elif was and after.status == 0 and not (now and now.whole):
        return "failed", "it ended before its tests did"
    if after.is_green or (was and now and now.failures and now.whole):
        return "passed", ""
    is_new = before.is_green or goal is not None
    return "failed", "" if is_new else f"it failed before too, with no full report. {_OPEN_IT}"


def card_of(outcome: Outcome, names: Collection[str], draft: Draft) -> str:
    """The card for the first of the named failures, or for the whole output."""
    name = next(iter(names or outcome.failures), "")
    text = card(name, outcome.failures.get(name) or outcome.output, draft)
    return f"{text}\nIt {outcome.limit}.".lstrip() if outcome.limit else text


def counts_of(outcome: Outcome, lints: bool = False) -> str:
    if not (report := outcome.report):
        return "" if outcome.status is None else f"exit status {outcome.status}"
    if lints:
        return f"findings: {report.failed}"
    counts = {"passed": report.passed, "failed": report.failed, "skipped": report.skipped}
    return ", ".join(f"{number} {word}" for word, number in counts.items() if number)


def listed(names: Collection[str]) -> str:
    first = [name[:120] for name in list(names)[:_MOST_NAMED]]
    return ", ".join(first) + f" and {len(names) - len(first)} more" * (len(names) > len(first))
