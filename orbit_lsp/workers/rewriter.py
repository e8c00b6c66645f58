"""Has a model rewrite one region, and asks again within a bound when the reply will not do."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.events import Emit
from orbit_lsp.models.session import Session
from orbit_lsp.workers.asking import UNCHANGED, Asker, accepted, varied
from orbit_lsp.workers.focus import Focus
from orbit_lsp.workers.piecemeal import Piecemeal

_ADVICE = "Say more exactly what should change, choose a smaller region, or try a larger model."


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
        self._asker = Asker(session, emit)
        self._is_small = session.model.is_small
        self._attempts = attempts

    async def rewrite(
        self, text: str, region: Region, view: View, instruction: str, retry: Retry = FIRST
    ) -> str:
        """The file's text with the instruction carried out in the region."""
        focus = await asyncio.to_thread(Focus, text, region, instruction, is_small=self._is_small)
        attempts, reaches_far = self._attempts, False
        # A contract, or a check that failed, may call for more than the instruction's words do.
        is_plain = not (retry.number or retry.complaint or view.brief.done)
        if is_plain and (focus.spot or focus.parts) and self._request_for is edit_request:
            piecemeal = Piecemeal(self._asker, focus, view)
            attempts = max(1, attempts - piecemeal.tries)
            with contextlib.suppress(BadReply):
                new_text = await piecemeal.write()
                reaches_far = focus.is_left_stale(new_text) or focus.removes_too_much(new_text)
                if not reaches_far:
                    return new_text
        return await self._whole(focus, view, retry, attempts, may_skip=not reaches_far)

    async def _whole(
        self, focus: Focus, view: View, retry: Retry, attempts: int, *, may_skip: bool
    ) -> str:
        text, region, instruction = focus.text, focus.region, focus.instruction
        complaints: list[str] = []
        room = 1
        # Pressed to change something, a small model changes anything. Only a fix is worth that.
        takes_no_for_an_answer = self._is_small and not (focus.intent.fixes or retry.number)
        for attempt in range(attempts):
            # Each retry keeps the cached prefix, and does not show the bad reply to be copied.
            whole = self._request_for(view, instruction, (complaints or [retry.complaint])[-1])
            has_declined = takes_no_for_an_answer and UNCHANGED in complaints
            whole = replace(
                varied(whole, 0 if has_declined else attempt + retry.number),
                max_tokens=whole.max_tokens * room,
                seed=attempt + retry.number * self._attempts,
            )
            # After the last attempt, nothing would make up for a wrong place.
            is_last = attempt + 1 == attempts or has_declined
            may_stop = bool(focus.place) and not (is_last or retry.complaint or view.brief.done)
            is_strict = self._is_small and bool(focus.place) and not is_last
            title = f"Writing {region}" + (f", attempt {attempt + 1}" if attempt else "")
            try:
                for request in [focus.brief(whole, region, may_stop=may_stop)] * may_skip + [whole]:
                    reply = await self._asker.ask(request, title)
                    new_text = await accepted(reply, text, region, instruction, is_strict=is_strict)
                    if not (reply.usage.skipped_lines and focus.is_left_stale(new_text)):
                        break
                return new_text
            except BadReply as fault:
                complaints.append(str(fault))
                room = 2 if reply.finish == "length" else room
                if takes_no_for_an_answer and str(fault) == UNCHANGED and not may_stop:
                    raise Unchanged(f"The model left {region} unchanged. {_ADVICE}") from None
        tries = f"{self._attempts} attempts" if self._attempts > 1 else "one attempt"
        if faults := [complaint for complaint in complaints if complaint != UNCHANGED]:
            raise BadReply(
                f"No usable edit for {region} in {tries}: the reply {faults[-1]}. {_ADVICE}"
            )
        raise Unchanged(f"The model left {region} unchanged in {tries}. {_ADVICE}")
