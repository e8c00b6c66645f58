"""Sets the repair search to work on a case, with the engine's present model."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from orbit_lsp.core.change import Patch, Region
from orbit_lsp.core.errors import OUTAGES, OrbitError, OverBudget
from orbit_lsp.core.events import Check
from orbit_lsp.runs.case import Case
from orbit_lsp.runs.engine import Engine
from orbit_lsp.workers.repair.lead import Lead
from orbit_lsp.workers.repair.pool import smallest
from orbit_lsp.workers.repair.search import Tools
from orbit_lsp.workers.repair.suspects import Suspect
from orbit_lsp.workers.rewriter import Retry, Rewriter
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import plain_lines

Instruct = Callable[[Region], Awaitable[str]]

_SAMPLES_AT_ONCE = 8
_LONGEST_REWRITE = 80


async def tools_for(
    engine: Engine,
    case: Case,
    judge: Callable[[Patch, list[str]], Awaitable[Check]],
    instruct: Instruct,
    answered: int = 0,
) -> Tools:
    """`answered` counts the rewrites that the model was asked for already."""
    session = await engine.session()
    return Tools(
        case.screen,
        await session.brancher(),
        partial(_sample, engine, instruct, answered),
        judge,
        session.model.is_small,
        engine.usage,
        engine.emit,
    )


def leads_of(case: Case) -> list[Lead]:
    room = 400 if len(case.suspects) < 4 else 100
    return [Lead(s, *case.locator.file(s.path), case.card, room) for s in case.suspects]


def region_of(suspect: Suspect) -> Region:
    unit = suspect.unit
    if unit.end - unit.start > _LONGEST_REWRITE:
        return Region(suspect.path, min(suspect.lines), max(suspect.lines) + 1)
    return suspect.region


async def _sample(engine: Engine, instruct: Instruct, answered: int, lead: Lead) -> list[Patch]:
    """Rewrites that read the failure. A server is asked for several at once."""
    region = region_of(lead.suspect)
    rewriter = Rewriter(await engine.session(), 1, lambda _: None)
    text, instruction = engine.snapshot.read(region.path) or "", await instruct(region)

    async def sample(number: int) -> list[Patch]:
        try:
            view = await engine.view(region)
            new = await rewriter.rewrite(text, region, view, instruction, Retry(number))
            whole = Patch(region.path, 0, len(lead.file.lines), tuple(plain_lines(new)))
            return [smallest(lead.file, whole)]
        except OrbitError as error:
            # The search has other sources, so it goes on unless another worker can.
            is_relieved = error.cause in OUTAGES and len(engine.workers) > 1
            if is_relieved or isinstance(error, OverBudget):
                raise
        return []

    engine.draft = Draft(engine.snapshot)
    width = min(await engine.slots(), _SAMPLES_AT_ONCE)
    first = lead.rewrites * width + answered
    samples = await asyncio.gather(*map(sample, range(first, first + width)))
    return [patch for found in samples for patch in found]
