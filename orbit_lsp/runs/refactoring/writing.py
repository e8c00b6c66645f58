"""Does what one task says in an engine's draft, with whichever worker's turn it is."""

from functools import partial

from orbit_lsp.context.view import excerpts
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply, UsageError
from orbit_lsp.core.events import Emit
from orbit_lsp.core.plan import Task, covers
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.choosing import chosen_tasks
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.runs.refactoring.places import admit, as_it_stands, is_folder
from orbit_lsp.runs.refactoring.site_writer import SiteWriter
from orbit_lsp.workers.exact.codebase import edited
from orbit_lsp.workers.rewriter import Retry, Unchanged
from orbit_lsp.workspace.text import split_lines, whole_word

_TOLD_TO_AGENTS = {
    "create": "Create this file.",
    "annotate": "Add type hints.",
    "document": "Add a doc comment.",
}


async def write(
    engine: Engine, task: Task, planned: Region, retry: Retry, emit: Emit, related: list[Region]
) -> None:
    """`related` is the code that the plan edits, which a new file may take after."""
    if task.is_exact:
        return None
    region = as_it_stands(engine, task, planned)
    if task.action == "delete":
        return engine.draft.delete(region.path)
    if task.action == "replace":
        return _replace(engine, region, task.word, task.to)
    if engine.worker.agent:
        instruction = f"{_TOLD_TO_AGENTS.get(task.action, '')} {task.instruction}".strip()
        return await engine.delegate(region, instruction, retry)
    if is_folder(engine, region):
        return await _spread(engine, task, retry, emit)
    if task.action in ("annotate", "document"):
        return await _write_site(engine, task, region, emit)
    view = await engine.view(region)
    if task.action == "create":
        room = await (await engine.session()).model.context_size() // 4
        view.related = excerpts(engine.snapshot, related, room)
    await engine.rewrite_in(view, region, task.instruction, emit, retry)
    return None


def _replace(engine: Engine, region: Region, word: str, new_word: str) -> None:
    lines = split_lines(engine.draft.read(region.path) or "")
    span = slice(region.start, region.end)
    replaced, count = whole_word(word).subn(lambda _: new_word, "".join(lines[span]))
    if not count:
        raise UsageError(f"{region} does not hold {word}. Make the plan again.")
    lines[span] = [replaced]
    engine.draft.write(region.path, "".join(lines))


async def _write_site(engine: Engine, task: Task, region: Region, emit: Emit) -> None:
    finding = await SiteWriter(engine, engine.brief.goal).write(engine, task, region, emit)
    if finding.state != "changed":
        raise (Unchanged if finding.state == "skipped" else BadReply)(finding.reason)
    for path, text in edited([finding]).items():
        engine.draft.write(path, text)


async def _spread(engine: Engine, task: Task, retry: Retry, emit: Emit) -> None:
    """A model cannot take a whole folder, so it first chooses the places in there."""
    within = partial(covers, engine.brief.scope)
    goal = Goal(task.instruction, list(filter(within, engine.snapshot.files())))
    hits = await engine.index.definitions(goal.words)
    named = [hit for hit in hits if goal.names(hit) and within(hit.path)]
    start, taken = engine.draft.change, set[str]()
    for part in await chosen_tasks(engine, goal, named):
        region = admit(engine, part, taken)
        if part.action in ("edit", "create") and within(region.path):
            await write(engine, part, region, retry, emit, [])
    if engine.draft.change == start:
        raise BadReply(f"The model found nothing to change in {task.target}. Name the places.")
