"""The runs that change one region: an edit, a doc comment, new tests, and a follow-up."""

import asyncio
from functools import partial

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Notice
from orbit_lsp.runs.loose_ends import loose_ends
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workspace.diff import followed
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.listing import holds_home
from orbit_lsp.workspace.snapshot import Draft


async def edit(trial: Trial, target: str, instruction: str) -> None:
    await _rewrite(trial, await trial.engine.region(target), instruction)


async def document(trial: Trial, target: str, wish: str) -> None:
    region = await trial.engine.code_at(target)
    trial.record.request = f"Document {region}"
    kind = "docstring" if language_of(region.path) is PYTHON else "doc comment"
    await _rewrite(trial, region, f"Add a {kind} that describes what this does. {wish}".strip())


async def tests(trial: Trial, target: str, wish: str) -> None:
    from orbit_lsp.runs.new_tests import write_tests

    region = await trial.engine.code_at(target)
    trial.record.request = f"Write tests for {region}"
    await trial.relay(partial(write_tests, trial, region, wish), region.path)


async def refine(trial: Trial, instruction: str, earlier: str | None) -> None:
    engine, record, history = trial.engine, trial.record, trial.history
    old = history.find(earlier, lambda run: run.region and run.change, "refine")
    assert old.region and record.call
    record.call["earlier"] = old.result.id
    await asyncio.to_thread(history.memory.learn, "refined", old, instruction)
    change = engine.snapshot.restore(old.change)
    if not old.result.applied:
        engine.draft = Draft(engine.snapshot, engine.snapshot.rebase(change))
        record.request = f"{old.request}; {instruction}"
    path = old.region.path
    proposed = next(file.after for file in change if file.path == path)
    if (now := engine.draft.read(path)) is None:
        raise UsageError(f"{path} is gone, so there is nothing to refine.")
    await _rewrite(trial, followed(old.region, proposed or "", now), instruction)


async def warn_of_loose_ends(trial: Trial) -> None:
    engine, record = trial.engine, trial.record
    is_edit = record.region and record.change and not holds_home(engine.snapshot.root)
    if is_edit and (broken := await loose_ends(engine)):
        engine.emit(Notice(f"After this edit, {broken}. A refactor would mend such places."))


async def _rewrite(trial: Trial, region: Region, instruction: str) -> None:
    await trial.relay(partial(trial.rewrite, region, instruction), region.path)
