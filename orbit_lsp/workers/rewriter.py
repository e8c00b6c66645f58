"""Has a model rewrite one region, and asks again within a bound when the reply will not do."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View, code_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Reply, Request, estimate_tokens
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.models.session import Session
from orbit_lsp.workers.focus import Focus
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.parts import LEAST_SAVED
from orbit_lsp.workers.placing import place
from orbit_lsp.workers.reply import code_in
from orbit_lsp.workers.slips import refuse_slips
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.text import join_lines, plain_lines, words

_RETRY_TEMPERATURES = (0.5, 0.8)
_PART_TRIES = 2
_PART_TOKENS = 16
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
        is_small = self._session.model.is_small
        focus = await asyncio.to_thread(Focus, text, region, instruction, is_small=is_small)
        # A contract, or a check that failed, may call for more than the instruction's words do.
        may_stop = not (retry.complaint or view.brief.done)
        may_skip, attempts = True, self._attempts
        if may_stop and focus.parts and not retry.number and self._request_for is edit_request:
            attempts = max(1, attempts - (_PART_TRIES if is_small else 1))
            with contextlib.suppress(BadReply):
                new_text = await self._by_parts(text, region, view, instruction, focus)
                may_skip = not (focus.is_left_stale(new_text) or focus.removes_too_much(new_text))
                if may_skip:
                    return new_text
        complaints: list[str] = []
        room = 1
        for attempt in range(attempts):
            # Each retry keeps the cached prefix, and does not show the bad reply to be copied.
            whole = self._request_for(view, instruction, (complaints or [retry.complaint])[-1])
            whole = replace(
                varied(whole, attempt + retry.number),
                max_tokens=whole.max_tokens * room,
                seed=attempt + retry.number * self._attempts,
            )
            is_last = attempt + 1 == attempts  # Nothing would then make up for a wrong place.
            may_stop &= not is_last
            is_strict = is_small and bool(focus.place) and not is_last
            title = f"Writing {region}" + (f", attempt {attempt + 1}" if attempt else "")
            try:
                for request in [focus.brief(whole, region, may_stop=may_stop)] * may_skip + [whole]:
                    reply = await self._ask(request, title)
                    new_text = await _accepted(reply, text, region, instruction, is_strict)
                    if not (reply.usage.skipped_lines and focus.is_left_stale(new_text)):
                        break
                return new_text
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

    async def _by_parts(
        self, text: str, region: Region, view: View, instruction: str, focus: Focus
    ) -> str:
        """A capable model sees the whole region too, and may choose to rewrite all of it."""
        alone, new_text = self._session.model.is_small, text
        may_pass = len(focus.parts) > 1 and not (focus.place and focus.place.is_certain)
        for part in focus.parts:
            shown, complaint = view.of_part(code_of(text, part), alone=alone), ""
            shift = len(plain_lines(new_text)) - len(plain_lines(text))
            moved = replace(part, start=part.start + shift, end=part.end + shift)
            if code_of(new_text, moved) != code_of(text, part):  # An import went in below it.
                raise BadReply("changed more than its part")
            for attempt in range(_PART_TRIES if alone else 1):
                request = varied(edit_request(shown, instruction, complaint), attempt)
                if alone:  # A reply that runs on is making up the code around the part.
                    room = estimate_tokens(request.draft + 2 * instruction) + _PART_TOKENS
                    request = replace(focus.brief(request, part, may_stop=True), max_tokens=room)
                reply = await self._ask(request, f"Writing {part}")
                target = moved if alone or not _is_whole(reply, view) else region
                try:
                    new_text = await _accepted(reply, new_text, target, instruction, alone)
                    break
                except BadReply as fault:
                    if (complaint := str(fault)) == _UNCHANGED and may_pass:
                        break
            else:
                raise BadReply(complaint)
        if new_text == text:
            raise BadReply(_UNCHANGED)
        return new_text

    async def _ask(self, request: Request, title: str) -> Reply:
        return await self._session.ask(request, _Meter(title, request.draft, self._emit))


def varied(request: Request, attempt: int) -> Request:
    """The first attempt takes the likeliest reply, and later ones look further afield."""
    temperature = _RETRY_TEMPERATURES[min(attempt, 2) - 1] if attempt else 0.0
    return replace(request, temperature=temperature, seed=attempt)


async def _accepted(
    reply: Reply, text: str, region: Region, instruction: str, is_strict: bool
) -> str:
    new_text = await asyncio.to_thread(accept, reply, text, region, instruction)
    if is_strict:
        await asyncio.to_thread(refuse_slips, region.path, text, new_text, instruction)
    return new_text


def accept(reply: Reply, text: str, region: Region, instruction: str) -> str:
    """The file's new text, if the reply deserves it."""
    if reply.finish == "length":
        raise BadReply("was cut off at the token limit")
    if reply.finish != "stop":
        raise BadReply("was cut off before the model finished")
    code = join_lines(code_in(reply.text, conceal(code_of(text, region)), region.path))
    code = reveal(code, f"{text}\n{instruction}")
    new_text = place(text, region, plain_lines(code), Intent(instruction))
    if new_text == text:
        raise BadReply(_UNCHANGED)
    return new_text


def _is_whole(reply: Reply, view: View) -> bool:
    """Whether a reply has the region's opening, which is in no part."""
    opening = list(filter(words, plain_lines(conceal(view.code))[:LEAST_SAVED]))
    said = {line.strip() for line in plain_lines(reply.text)}
    return sum(line.strip() in said for line in opening) * 2 > len(opening)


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
