"""The commands that answer in their reply."""

import asyncio
from secrets import token_hex
from typing import Any

from orbit_lsp.runs.status import current_status
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.descriptions import hits_page, run_object, status_page
from orbit_lsp.server.projects import Project
from orbit_lsp.server.session import Session
from orbit_lsp.workspace.listing import is_project

_RUNS_LISTED = 30
_HITS = 10


async def runs(session: Session, argument: Argument) -> Any:
    def listed(projects: list[Project]) -> list[dict[str, Any]]:
        found = [(p, r) for p in projects for r in p.orbit.history.recent(_RUNS_LISTED)]
        found.sort(key=lambda pair: -pair[1].started)
        return [run_object(*pair) for pair in found[:_RUNS_LISTED]]

    project = session.projects.any_for(argument.uri)
    runs = await asyncio.to_thread(listed, session.projects.all())
    if argument.show:
        page = status_page(await current_status(project.orbit), runs)
        await session.editor.show_page(f"orbit-{token_hex(4)}.md", page)
    return {"runs": runs}


async def search(session: Session, argument: Argument) -> Any:
    hits: list[dict[str, Any]] = []
    # An editor may add the folder of any stray file, such as /tmp.
    here, others = session.projects.around(argument.uri).folder, session.projects.folders()
    for folder in dict.fromkeys([here, *filter(is_project, others)]):
        project = session.projects.at(folder)
        orbit, uri_of = session.on_comment(project, argument).of(project.orbit), project.uris()
        hits += [
            hit.model_dump() | {"uri": uri_of(hit.path), "file": str(folder / hit.path)}
            for hit in await orbit.search(argument.text, _HITS)
        ]
    hits = sorted(hits, key=lambda hit: -hit["score"])[:_HITS]
    if argument.show:
        await session.remove_comment(argument)
        await session.editor.show_page(f"search-{token_hex(4)}.md", hits_page(argument.text, hits))
    return {"hits": hits}


async def index(session: Session, argument: Argument) -> Any:
    async with session.chore() as show:
        return await session.projects.around(argument.uri).orbit.index(show)


async def model(session: Session, argument: Argument) -> Any:
    async with session.chore() as show:
        await session.projects.any_for(argument.uri).orbit.choose_model(show)
    return await status(session, argument)


async def status(session: Session, argument: Argument) -> Any:
    if argument.show:
        await runs(session, argument)
    return await current_status(session.projects.any_for(argument.uri).orbit)
