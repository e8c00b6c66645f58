"""What a hunt ends with: all of its fixes as one proposal, and a word on what was looked at."""

from dataclasses import dataclass, field

from orbit_lsp.checks.verdicts import listed
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.events import Check, Notice
from orbit_lsp.core.findings import Finding
from orbit_lsp.reports.prose import counted
from orbit_lsp.runs.hunting.proving import Proof
from orbit_lsp.runs.hunting.repairing import check_with
from orbit_lsp.runs.hunting.survey import Survey
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workspace.diff import merge


@dataclass
class Gaps:
    """What a hunt did not settle. The numbers count definitions."""

    unseen: int
    unchanged: int = 0
    silent: int = 0
    unproven: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    unloadable: dict[str, str] = field(default_factory=dict)


async def propose_fixes(trial: Trial, fixed: list[Proof]) -> None:
    """The first fix stands as the proposal until all of them have passed together."""
    if not fixed:
        return
    await _propose(trial, fixed[0].change, fixed[0].record.result.check)
    trial.record.others = fixed[0].record.others  # An earlier hunt may have checked it.
    if len(fixed) == 1:
        for item in trial.history.store.evidence(fixed[0].finding.run):
            output = trial.history.store.output(item)
            trial.history.store.keep(trial.record.result.id, item.step, item.command, output)
        return
    patch, joined = _merged(fixed)
    if apart := [proof.finding.id for proof in fixed if proof not in joined]:
        said = f"The fix for {listed(apart)} touches the same lines as another, so it is left out."
        trial.engine.emit(Notice(f"{said} Hunt again once the others are applied."))
    tests, checks = tuple(file for proof in joined for file in proof.test), []
    for ground in dict.fromkeys(proof.ground for proof in joined):
        with ground.judge_with(tests, trial.record.result.id) as judge:
            commands = [proof.command for proof in joined if proof.ground is ground]
            checks.append(await check_with(judge, commands, patch))
    worst = min(checks, key=lambda check: ["failed", "unchecked", "passed"].index(check.verdict))
    if worst.verdict == "failed":
        said = f"The fixes pass one by one, but not together, so only {fixed[0].finding.id}'s"
        trial.engine.emit(Notice(f"{said} is proposed. {worst.summary}"))
        return
    summary = " ".join(check.summary for check in checks)
    trial.withdraw()
    await _propose(trial, patch + tests, worst.model_copy(update={"summary": summary}))


def _merged(fixed: list[Proof]) -> tuple[Change, list[Proof]]:
    files: dict[str, FileChange] = {}
    joined = []
    for proof in fixed:
        (file,) = proof.patch
        so_far = files.get(file.path, file).after or ""
        if (text := merge(file.before or "", file.after or "", so_far)) is not None:
            files[file.path] = FileChange(file.path, file.before, text)
            joined.append(proof)
    return tuple(files.values()), joined


async def _propose(trial: Trial, change: Change, check: Check | None) -> None:
    async def known(*_: object) -> Check:
        assert check
        return check

    await trial.weigh(change, None, known)


def answer_of(survey: Survey, findings: list[Finding], gaps: Gaps, searched: bool) -> str:
    if not survey.subjects:
        return "No bug was proven: there is no Python, JavaScript or TypeScript function to call."
    fixed = sum(finding.fixed for finding in findings)
    parts = [
        f"Proved {counted(len(findings), 'bug')} and fixed {fixed}."
        if findings
        else "No bug was proven.",
        f"Looked at {counted(len(survey.subjects), 'definition')} "
        f"in {counted(len(survey.paths), 'file')}.",
    ]
    broken = [f"{path} ({why})" for path, why in gaps.unloadable.items()]
    unfixed, stale = listed([f.symbol for f in findings if not f.fixed]), listed(gaps.stale)
    notes = {
        f"Unchanged since an earlier hunt: {gaps.unchanged}.": gaps.unchanged,
        f"With no example, promise, usable type or caller: {gaps.silent}.": gaps.silent,
        f"Not reached within the budget: {gaps.unseen}.": gaps.unseen,
        f"Suspected, but no test showed it: {listed(gaps.unproven)}.": gaps.unproven,
        f"Could not be run: {listed(broken)}.": broken,
        f"A page's example may be stale, as the function's own hold: {stale}.": stale,
        f"No fix {'was found' if searched else 'is known'} for {unfixed}; "
        "the failing tests are kept with the findings.": len(findings) - fixed,
    }
    return " ".join([*parts, *(note for note, is_due in notes.items() if is_due)])
