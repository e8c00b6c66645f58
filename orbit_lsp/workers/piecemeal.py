"""Has a model write only a new statement, or only the statements that change."""

import asyncio
import re
from dataclasses import replace

from orbit_lsp.context.prompts import edit_request, statement_request
from orbit_lsp.context.view import View, code_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Reply, Request, estimate_tokens
from orbit_lsp.core.errors import BadReply
from orbit_lsp.core.statements import statement_end
from orbit_lsp.workers.asking import UNCHANGED, Asker, accepted, require_whole, varied
from orbit_lsp.workers.focus import Focus
from orbit_lsp.workers.lists import closing_bracket
from orbit_lsp.workers.parts import LEAST_SAVED
from orbit_lsp.workers.placing import insert
from orbit_lsp.workers.slips import refuse_slips
from orbit_lsp.workers.spots import Spot
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.text import plain_lines, words

_SPARE_TOKENS = 16


class Piecemeal:
    def __init__(self, asker: Asker, focus: Focus, view: View) -> None:
        self._asker, self._focus, self._view = asker, focus, view
        self._alone = asker.session.model.is_small
        """A capable model sees the whole region too, and may choose to rewrite all of it."""
        self.tries = 2 if self._alone else 1

    async def write(self) -> str:
        """The file's new text. Raises BadReply."""
        spot = self._focus.spot
        return await (self._statement(spot) if spot else self._parts())

    async def _statement(self, spot: Spot) -> str:
        shown = replace(self._view.of_part("", alone=True), lead=spot.lead, after=spot.after)
        complaint = ""
        for attempt in range(self.tries):
            request = statement_request(shown, spot.wish, spot.begun, complaint)
            reply = await self._asker.ask(varied(request, attempt), f"Writing {self._focus.region}")
            try:
                return await asyncio.to_thread(self._inserted, reply, request, spot)
            except BadReply as fault:
                complaint = str(fault)
        raise BadReply(complaint)

    def _inserted(self, reply: Reply, request: Request, spot: Spot) -> str:
        require_whole(reply)
        text, path, instruction = self._focus.text, self._focus.region.path, self._focus.instruction
        code = "\n".join(reply.text.split("\n")[request.statement_line :])
        code = reveal(code[: statement_end(code)], f"{text}\n{instruction}")
        if missing := sorted(spot.names - words(code)):
            named = f"`{missing[0]}`" if missing[0] in words(conceal(instruction)) else "a name"
            raise BadReply(f"left out {named}")
        own = re.findall(r"\b(?:self|this)\.(\w+)", code)
        if made_up := [name for name in own if name not in text and name not in instruction]:
            raise BadReply(f"uses `{made_up[0]}`, which nothing defines")
        new_text = insert(text, path, spot, plain_lines(code), self._focus.intent)
        refuse_slips(path, text, new_text, instruction)
        return new_text

    async def _parts(self) -> str:
        focus, text = self._focus, self._focus.text
        may_pass = len(focus.parts) > 1 and not (focus.place and focus.place.is_certain)
        new_text = text
        for part in focus.parts:
            shift = len(plain_lines(new_text)) - len(plain_lines(text))
            moved = replace(part, start=part.start + shift, end=part.end + shift)
            if code_of(new_text, moved) != code_of(text, part):  # An import went in below it.
                raise BadReply("changed more than its part")
            new_text = await self._part(part, new_text, moved, may_pass=may_pass)
        if new_text == text:
            raise BadReply(UNCHANGED)
        return new_text

    async def _part(self, part: Region, text: str, moved: Region, *, may_pass: bool) -> str:
        """`moved` is where the part stands in `text`, which has the earlier parts' changes."""
        focus, alone, complaint = self._focus, self._alone, ""
        shown = self._view.of_part(code_of(text, moved), alone=alone)
        for attempt in range(self.tries):
            request = varied(edit_request(shown, focus.instruction, complaint), attempt)
            reply = await self._ask_for(part, request, shown)
            target = moved if alone or not _is_whole(reply, self._view) else focus.region
            try:
                return await accepted(reply, text, target, focus.instruction, is_strict=alone)
            except BadReply as fault:
                if (complaint := str(fault)) == UNCHANGED and may_pass:
                    return text
        raise BadReply(complaint)

    async def _ask_for(self, part: Region, request: Request, shown: View) -> Reply:
        """A small model that runs on is making up the code around the part, such as a body."""
        focus, title = self._focus, f"Writing {part}"
        if not self._alone:
            return await self._asker.ask(request, title)
        room = estimate_tokens(request.draft + 2 * focus.instruction) + _SPARE_TOKENS
        request = replace(focus.brief(request, part, may_stop=True), max_tokens=room)
        if focus.is_narrow and shown.code.endswith((":\n", "{\n")):
            request = replace(request, stop=shown.code[-2:])
        if begun := focus.begun(part):
            return await self._with_parameter(request, title, begun[0], begun[1] + shown.fence)
        reply = await self._asker.ask(request, title)
        is_open = shown.fence not in request.stop and reply.text.endswith(request.stop)
        return replace(reply, text=reply.text + shown.fence) if is_open else reply

    async def _with_parameter(self, request: Request, title: str, before: str, after: str) -> Reply:
        """Only the parameter is taken, since the model goes on to make up a result for it too."""
        opening = f"{request.opening}\n{before}"
        request = replace(request, opening=opening, draft=opening + after, quiet=())
        reply = await self._asker.ask(request, title)
        written = reply.text.partition(before)[2]
        if (end := closing_bracket(written)) is None:
            return replace(reply, finish="length")
        return Reply(opening + written[:end].rstrip(", \t\n") + after, "stop", reply.usage)


def _is_whole(reply: Reply, view: View) -> bool:
    """Whether a reply has the region's opening, which is in no part."""
    opening = list(filter(words, plain_lines(conceal(view.code))[:LEAST_SAVED]))
    said = {line.strip() for line in plain_lines(reply.text)}
    return sum(line.strip() in said for line in opening) * 2 > len(opening)
