"""The commands that start a run. Each returns at once, and the run reports back."""

from typing import Any

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Result
from orbit_lsp.core.system import path_of
from orbit_lsp.runs.history import can_resume
from orbit_lsp.runs.problems import Diagnostic
from orbit_lsp.runs.run import Run
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.documents import is_file
from orbit_lsp.server.projects import Project
from orbit_lsp.server.session import Session
from orbit_lsp.server.targets import Aim


async def explain(session: Session, argument: Argument) -> Any:
    project, at = session.projects.of(argument.uri), session.aim(argument)
    run = at.of(project.orbit).explain(at.target, argument.text and argument.text + at.hint)
    return await _follow_answer(session, project, run, argument)


async def ask(session: Session, argument: Argument) -> Any:
    project = session.project_for(argument)
    run = (
        session.on_comment(project, argument)
        .of(project.orbit)
        .ask(argument.text, argument.id, images=argument.images)
    )
    return await _follow_answer(session, project, run, argument)


async def edit(session: Session, argument: Argument) -> Any:
    project, at = session.projects.of(argument.uri), session.aim(argument)
    instruction = argument.text.strip() and argument.text + at.hint
    run = at.of(project.orbit).edit(at.target, instruction, check=argument.check)
    run.record.request = run.record.request.removesuffix(at.hint)
    return await session.delivery.follow(project, run, wait=argument.wait)


async def document(session: Session, argument: Argument) -> Any:
    project, at = session.projects.of(argument.uri), session.aim(_widened(argument))
    run = at.of(project.orbit).document(at.target, argument.text, check=argument.check)
    return await session.delivery.follow(project, run, wait=argument.wait)


async def tests(session: Session, argument: Argument) -> Any:
    project, at = session.projects.of(argument.uri), session.aim(_widened(argument))
    if not is_file(argument.uri or ""):
        raise UsageError("Tests need a file to import. Save this buffer first.")
    run = at.of(project.orbit).tests(at.target, argument.text, check=argument.check)
    return await session.delivery.follow(project, run, wait=argument.wait)


async def fix(session: Session, argument: Argument) -> Any:
    if argument.uri and not argument.anywhere:
        project, at = session.projects.of(argument.uri), session.aim(_widened(argument))
    else:
        project, at = session.projects.around(argument.uri), Aim("")
    found = [Diagnostic(d.range.start.line + 1, d.message) for d in argument.diagnostics]
    run = at.of(project.orbit).fix(
        at.target or None, argument.text, diagnostics=found, check=argument.check
    )
    return await session.delivery.follow(project, run, wait=argument.wait)


async def refine(session: Session, argument: Argument) -> Any:
    project, old = session.latest(
        argument,
        lambda p: p.orbit.history.find(argument.id, lambda r: r.region and r.change, "refine"),
    )

    async def then(result: Result) -> None:
        if result.status == "completed":
            session.delivery.forget(old.result.id)

    orbit = session.on_comment(project, argument).of(project.orbit)
    run = orbit.refine(argument.text, old.result, check=argument.check)
    return await session.delivery.follow(project, run, wait=argument.wait, then=then)


async def refactor(session: Session, argument: Argument) -> Any:
    project, plan = session.project_for(argument), argument.plan
    origin = session.planned.get(argument.id or "", argument)
    if argument.id and plan is None:
        stored = project.orbit.history.find(argument.id, lambda r: r.result.plan, "follow")
        plan = session.editor.shown_text(f"{stored.result.id}.toml") or stored.result.plan
    can_review = session.editor.shows("plans") or session.editor.opens_documents
    reviewed = plan is None and can_review and not argument.wait
    orbit = session.on_comment(project, origin).of(project.orbit)
    run = orbit.refactor(
        argument.text or origin.text, plan=plan, plan_only=reviewed, check=argument.check
    )

    async def then(result: Result) -> None:
        if result.status == "answered":
            session.planned[run.id] = argument
            if not session.editor.shows("plans") and await session.delivery.offer_plan(
                project, result
            ):
                await refactor(session, Argument(id=run.id, check=argument.check))
        elif result.status != "completed" and argument.id:
            # The user can mend the plan, and try again.
            session.state.plans[argument.id] = origin.text

    session.delivery.forget(argument.id)
    return await session.delivery.follow(project, run, wait=argument.wait, then=then)


async def hunt(session: Session, argument: Argument) -> Any:
    """In the file or folder of `uri`. With none, or with `anywhere`, in the whole project."""
    project, uri = session.projects.around(argument.uri), argument.uri
    if uri and not argument.anywhere and not is_file(uri):
        raise UsageError("A hunt needs a file that a test can import. Save this buffer first.")
    place = path_of(uri).resolve() if uri and not argument.anywhere else project.orbit.root
    paths = [] if place == project.orbit.root else [project.orbit.snapshot().resolve(place)]
    run = project.orbit.hunt(paths, again=argument.force, check=argument.check)
    return await session.delivery.follow(project, run, wait=argument.wait)


async def resume(session: Session, argument: Argument) -> Any:
    project, record = session.latest(
        argument, lambda p: p.orbit.history.find(argument.id, can_resume, "resume")
    )
    run = project.orbit.resume(record.result, check=argument.check)
    return await session.delivery.follow(project, run, wait=argument.wait)


async def _follow_answer(session: Session, project: Project, run: Run, argument: Argument) -> Any:
    async def then(result: Result) -> None:
        if result.answer:
            await session.remove_comment(argument)

    return await session.delivery.follow(project, run, wait=argument.wait, then=then)


def _widened(argument: Argument) -> Argument:
    """A selection within one line, taken as a cursor: the whole definition is meant."""
    if (span := argument.range) and span.start.line == span.end.line:
        return argument.model_copy(update={"range": span.model_copy(update={"end": span.start})})
    return argument
