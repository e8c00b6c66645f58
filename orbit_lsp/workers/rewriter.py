"""Has a model rewrite one region, and asks again within a bound when the reply will not do."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Reply, Request
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.models.session import Session
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.placing import place
from orbit_lsp.workers.reply import code_in
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.text import join_lines, plain_lines

_RETRY_TEMPERATURES = (0.5, 0.8)
_UNCHANGED = "left the code unchanged"


class Unchanged(OrbitError):
    """The model saw nothing to change. One task of many may well end so."""

    cause = "bad output"


@dataclass(frozen=True)
class Retry:
    """Why a region is rewritten again, once a check has seen the result."""

    number: int = 0
    complaint: str = ""
    """Completes "An earlier reply ..."."""
    paths: frozenset[str] = frozenset()
    """The files that the failure points at."""


FIRST = Retry()


class Rewriter:
    def __init__(
        self,
        session: Session,
        attempts: int,
        emit: Emit,
        request_for: Callable[[View, str, str], Request] = edit_request,
    ) -> None:
        self._request_for = request_for
        self._session = session
        self._attempts = attempts
        self._emit = emit

    async def rewrite(
        self, text: str, region: Region, view: View, instruction: str, retry: Retry = FIRST
    ) -> str:
        """The file's text with the instruction carried out in the region."""
        complaints: list[str] = []
        room = 1
        for attempt in range(self._attempts):
            # Each retry keeps the cached prefix, and does not show the bad reply to be copied.
            request = self._request_for(view, instruction, (complaints or [retry.complaint])[-1])
            request = replace(
                varied(request, attempt + retry.number),
                max_tokens=request.max_tokens * room,
                seed=attempt + retry.number * self._attempts,
            )
            title = f"Writing {region}" + (f", attempt {attempt + 1}" if attempt else "")
            reply = await self._session.ask(request, _Meter(title, request.draft, self._emit))
            try:
                return await asyncio.to_thread(accept, reply, text, region, view, instruction)
            except BadReply as fault:
                complaints.append(str(fault))
                room = 2 if reply.finish == "length" else room
        tries = f"{self._attempts} attempts" if self._attempts > 1 else "one attempt"
        advice = (
            "Say more exactly what should change, choose a smaller region, or try a larger model."
        )
        if faults := [complaint for complaint in complaints if complaint != _UNCHANGED]:
            raise BadReply(
                f"No usable edit for {region} in {tries}: the reply {faults[-1]}. {advice}"
            )
        raise Unchanged(f"The model left {region} unchanged in {tries}. {advice}")


def varied(request: Request, attempt: int) -> Request:
    """The first attempt takes the likeliest reply, and later ones look further afield."""
    temperature = _RETRY_TEMPERATURES[min(attempt, 2) - 1] if attempt else 0.0
    return replace(request, temperature=temperature, seed=attempt)


def accept(reply: Reply, text: str, region: Region, view: View, instruction: str) -> str:
    """The file's new text, if the reply deserves it."""
    if reply.finish == "length":
        raise BadReply("was cut off at the token limit")
    if reply.finish != "stop":
        raise BadReply("was cut off before the model finished")
    code = join_lines(code_in(reply.text, conceal(view.code), view.path))
    code = reveal(code, f"{text}\n{instruction}")
    new_text = place(text, region, plain_lines(code), Intent(instruction))
    if new_text == text:
        raise BadReply(_UNCHANGED)
    return new_text


class _Meter:
    """Tells how far a reply has come, taking the old code's length for the new one's."""

    def __init__(self, title: str, expected: str, emit: Emit) -> None:
        self._title = title
        self._expected = len(expected)
        self._emit = emit
        self._length = 0
        emit(Progress(title))

    def __call__(self, piece: str) -> None:
        self._length += len(piece)
        if self._expected and "\n" in piece:
            self._emit(Progress(self._title, min(self._length / self._expected, 0.99)))
