"""Asks a model for code, and turns the reply into a file's new text if it deserves that."""

import asyncio
from dataclasses import dataclass, replace

from orbit_lsp.context.view import code_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Reply, Request
from orbit_lsp.core.errors import BadReply
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.models.session import Session
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.placing import place
from orbit_lsp.workers.reply import code_in
from orbit_lsp.workers.slips import refuse_slips
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.text import join_lines, plain_lines

UNCHANGED = "left the code unchanged"
_RETRY_TEMPERATURES = (0.5, 0.8)


@dataclass(frozen=True)
class Asker:
    session: Session
    emit: Emit

    async def ask(self, request: Request, title: str) -> Reply:
        """Tells how far the reply has come, taking the old code's length for the new one's."""
        length = 0

        def heard(piece: str) -> None:
            nonlocal length
            length += len(piece)
            if request.draft and "\n" in piece:
                self.emit(Progress(title, min(length / len(request.draft), 0.99)))

        self.emit(Progress(title))
        return await self.session.ask(request, heard)


def varied(request: Request, attempt: int) -> Request:
    """The first attempt takes the likeliest reply, and later ones look further afield."""
    temperature = _RETRY_TEMPERATURES[min(attempt, 2) - 1] if attempt else 0.0
    return replace(request, temperature=temperature, seed=attempt)


async def accepted(
    reply: Reply, text: str, region: Region, instruction: str, *, is_strict: bool
) -> str:
    new_text = await asyncio.to_thread(accept, reply, text, region, instruction)
    if is_strict:
        await asyncio.to_thread(refuse_slips, region.path, text, new_text, instruction)
    return new_text


def accept(reply: Reply, text: str, region: Region, instruction: str) -> str:
    """The file's new text. Raises BadReply."""
    require_whole(reply)
    code = join_lines(code_in(reply.text, conceal(code_of(text, region)), region.path))
    code = reveal(code, f"{text}\n{instruction}")
    new_text = place(text, region, plain_lines(code), Intent(instruction))
    if new_text == text:
        raise BadReply(UNCHANGED)
    return new_text


def require_whole(reply: Reply) -> None:
    if reply.finish == "length":
        raise BadReply("was cut off at the token limit")
    if reply.finish != "stop":
        raise BadReply("was cut off before the model finished")
