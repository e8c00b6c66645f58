"""A check on its own: of the workspace as it is, or of a change that somebody else wrote."""

import asyncio
from collections.abc import Mapping

from orbit_lsp.checks.judge import Judge
from orbit_lsp.checks.verdicts import compare, counts_of, listed
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Check, Progress
from orbit_lsp.core.validation import suggest
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workspace.patching import patched_texts
from orbit_lsp.workspace.secrets import reveal
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, Draft, Snapshot

MOST_FILES = 200


async def run_check(trial: Trial, diff: str, files: Mapping[str, str | None]) -> None:
    """The change is judged exactly as given, and does not become a proposal."""
    result = trial.record.result
    change = await asyncio.to_thread(_change, trial.engine.snapshot, diff, files)
    if not (judge := await trial.open(change[0].path if change else "")):
        check = Check(verdict="unchecked", summary=f"Not checked: {trial.refusal}.")
    else:
        check = await (judge.weigh(change) if change else _as_it_is(trial, judge))
    result.check, result.verdict, result.answer = check, check.verdict, check.summary
    result.error = check.summary if check.verdict == "failed" else None


def _change(snapshot: Snapshot, diff: str, files: Mapping[str, str | None]) -> Change:
    if diff and files:
        raise UsageError("Give a diff or files, and not both.")
    if len(diff) + sum(len(text or "") for text in files.values()) > MAX_FILE_BYTES:
        raise UsageError(f"The change is over {MAX_FILE_BYTES:,} characters. Check a smaller one.")
    texts = patched_texts(snapshot, diff) if diff else files
    if len(texts) > MOST_FILES:
        raise UsageError(f"The change has over {MOST_FILES} files. Check a smaller one.")
    draft, texts = Draft(snapshot), {snapshot.resolve(name): text for name, text in texts.items()}
    named = {snapshot.root / path for path in texts}
    for path, text in texts.items():
        if any(folder.is_file() or folder in named for folder in (snapshot.root / path).parents):
            raise UsageError(f"{path} lies under a file. Name a file in a folder.")
        if text is not None:
            draft.write(path, reveal(text, snapshot.read(path) or ""))
        elif snapshot.read(path) is not None:
            draft.delete(path)
        else:
            raise UsageError(f"There is no {path} to delete.{suggest(path, snapshot.files())}")
    return draft.change


async def _as_it_is(trial: Trial, judge: Judge) -> Check:
    """With no change to blame, no failure is excused as an old one."""
    checks = [judge.runner.masked(await _alone(trial, judge, c)) for c in judge.commands.checks]
    summary = " ".join(check.summary for check in checks)
    if failed := next((check for check in checks if check.verdict == "failed"), None):
        return failed.model_copy(update={"summary": summary})
    if not judge.commands.tests:
        return Check(verdict="unchecked", summary=f"No test command was found. {summary}")
    return checks[0].model_copy(update={"summary": summary})


async def _alone(trial: Trial, judge: Judge, command: str) -> Check:
    trial.engine.emit(Progress(f"Running {command}"))
    lints = command != judge.commands.tests
    outcome = await judge.runner.run(command, (), "workspace", lints=lints)
    check = compare(command, outcome, outcome, (), Draft(judge.snapshot), lints=lints)
    if outcome.cannot_finish:
        verdict, said = "unchecked", f"proved nothing; it {outcome.limit or 'could not start'}"
    elif outcome.is_green:
        return check
    else:
        verdict, said = "failed", f"failed ({counts_of(outcome, lints)})"
        said += f"; {listed(outcome.failures)}" * bool(outcome.failures)
    return check.model_copy(update={"verdict": verdict, "summary": f"`{command}` {said}."})
