"""What the board's page reads and does. It sees the runs of every process through the store."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from orbit_lsp.core.errors import UsageError
from orbit_lsp.gateway.bodies import read_body, respond
from orbit_lsp.models.ledger import digest
from orbit_lsp.runs.history import History, can_resume
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.runs.vouching import expire
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.snapshot import Snapshot

_PAGE = Path(__file__).with_name("page")
_LISTED = 60
_REQUEST_LENGTH = 200


class _Start(BaseModel, extra="forbid"):
    kind: Literal["ask", "explain", "edit", "fix", "document", "tests", "refactor", "hunt"]
    target: str = ""
    """For a hunt, a path on each line."""
    text: str = ""
    plan: str | None = None
    plan_only: bool = False
    check: str | Literal[False] | None = None
    budget: float | None = Field(default=None, gt=0)


class _Act(BaseModel, extra="forbid"):
    text: str = ""
    question: str = ""
    option: int = -1
    proposal: str = ""
    """The digest of the diff that the user has seen."""


class Board:
    def __init__(self, orbit: Orbit) -> None:
        self._orbit = orbit.asking(_on_the_board)
        self._others: dict[str, History] = {}
        """One tunnel serves the approval links of every workspace."""

    def close(self) -> None:
        for history in self._others.values():
            history.store.close()

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", lambda _: FileResponse(_PAGE / "index.html")),
            Mount("/page", StaticFiles(directory=_PAGE)),
            Route("/api/runs", self._list),
            Route("/api/runs", self._start, methods=["POST"]),
            Route("/api/runs/{id}", self._show),
            Route("/api/runs/{id}/evidence/{hash}", self._output),
            Route("/api/runs/{id}/{action}", self._act, methods=["POST"]),
        ]

    def _list(self, _: Request) -> Response:
        history = self._orbit.history
        records = (record for record in history.store.newest_first() if not record.parent)
        rows = [
            record.result.model_dump(include={"id", "status", "verdict", "applied"})
            | _outline(history, record)
            | {"request": record.request[:_REQUEST_LENGTH]}
            for record in islice(records, _LISTED)
        ]
        return respond({"workspace": self._orbit.root.name, "runs": rows})

    def _show(self, request: Request) -> Response:
        history, record = self._find(request)
        run_id, store = record.result.id, history.store
        expire(record, Snapshot(Path(request.state.grant.root)))
        more = {
            "parent": record.parent,
            "proposal": digest(record.result.diff),
            "evidence": list(map(asdict, store.evidence(run_id))),
            "instructions": store.mailbox(run_id).instructions(),
            "can": _possible(record),
        }
        return respond(record.result.model_dump() | _outline(history, record) | more)

    def _output(self, request: Request) -> Response:
        history, record = self._find(request)
        return respond({"output": history.output(record, request.path_params["hash"])[1]})

    async def _start(self, request: Request) -> Response:
        asked, orbit = await read_body(request, _Start), self._orbit
        target, text = asked.target.strip(), asked.text
        limits: dict[str, Any] = {"check": asked.check, "budget": asked.budget}
        match asked.kind:
            case "ask":
                run = orbit.ask(text)
            case "explain":
                run = orbit.explain(target, text)
            case "refactor":
                run = orbit.refactor(text, plan=asked.plan, plan_only=asked.plan_only, **limits)
            case "hunt":
                run = orbit.hunt(list(filter(None, map(str.strip, target.split("\n")))), **limits)
            case kind:
                run = getattr(orbit, kind)(target, text, **limits)
        return self._begun(run)

    async def _act(self, request: Request) -> Response:
        given, action = await read_body(request, _Act), request.path_params["action"]
        (history, record), orbit = self._find(request), self._orbit
        run_id, call = record.result.id, record.call or {}
        if action not in _possible(record):
            raise UsageError(f"Run {run_id} has moved on, and cannot take that now.")
        if action == "apply" and given.proposal != digest(record.result.diff):
            raise UsageError("The proposal has changed since it was shown. Look at it again.")
        limits: dict[str, Any] = {name: call.get(name) for name in ("check", "budget")}
        starts: dict[str, Callable[[], Run]] = {
            "resume": lambda: orbit.resume(run_id),
            "follow": lambda: orbit.refactor(call.get("goal", ""), plan=given.text, **limits),
            "refine": lambda: orbit.refine(given.text, run_id, **limits),
            "ask": lambda: orbit.ask(given.text, run_id),
        }
        if record.result.tasks and can_resume(record):  # It keeps its finished work.
            starts["follow"] = lambda: orbit.resume(run_id, plan=given.text, plan_only=False)
        if action in starts:
            return self._begun(starts[action]())
        steps: dict[str, Callable[[], object]] = {
            "answer": lambda: history.answer(run_id, given.option, given.question),
            "instruct": lambda: history.instruct(run_id, given.text),
            "cancel": lambda: history.cancel(run_id),
            "apply": lambda: history.apply(run_id),
            "reject": lambda: history.mark_rejected(record),
            "undo": lambda: history.undo(run_id),
        }
        await asyncio.to_thread(steps[action])
        return respond({"id": run_id})

    def _begun(self, run: Run) -> Response:
        self._orbit.history.store.save(run.record)  # The page asks for it at once.
        return respond({"id": run.id})

    def _find(self, request: Request) -> tuple[History, Record]:
        root, history = request.state.grant.root, self._orbit.history
        if root != str(self._orbit.root):
            history = self._others[root] = self._others.get(root) or History(Path(root))
        if not history.store.holds(run_id := request.path_params["id"]):
            raise HTTPException(404, "This workspace has no such run.")
        return history, history.store.get(run_id)


async def _on_the_board(text: str, options: list[str]) -> int | None:
    """The answer comes through the store, whenever the user gets to it."""
    return await asyncio.Future[int]()


def _outline(history: History, record: Record) -> dict[str, Any]:
    names = ("kind", "request", "started", "progress", "rejected")
    questions = list(map(asdict, history.questions(record)))
    return {name: getattr(record, name) for name in names} | {"questions": questions}


def _possible(record: Record) -> list[str]:
    result = record.result
    is_running = result.status == "running"
    is_open = record.change and not (is_running or result.applied)
    is_plan = result.plan and not (is_running or record.change)
    actions = {
        "answer": is_running,
        "cancel": is_running,
        "instruct": can_resume(record) or (is_running and record.call),
        "resume": can_resume(record),
        "follow": is_plan,
        "refine": record.region and record.change and not is_running,
        "ask": record.messages and not is_running,
        "apply": is_open and result.verdict != "failed",
        "reject": is_open and not record.rejected,
        "undo": result.applied,
    }
    return [name for name, is_possible in actions.items() if is_possible]
