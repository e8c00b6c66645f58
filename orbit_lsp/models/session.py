"""One run's use of a model: time limits, token counts, clean answers and valid JSON."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from orbit_lsp.core.branching import Brancher
from orbit_lsp.core.chat import ChatModel, Message, OnText, Reply, Request, Usage, estimate_tokens
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.core.stopwatch import Stopwatch
from orbit_lsp.core.validation import describe
from orbit_lsp.models.ledger import Ledger, LedgeredBrancher
from orbit_lsp.models.reasoning import AnswerStream, strip_reasoning

Shape = TypeVar("Shape", bound=BaseModel)

MAX_REPLY = 2_000_000
_THINKING_TOKENS = 4096


class Session:
    def __init__(
        self, model: ChatModel, settings: ModelSettings, ledger: Ledger, crew: str = ""
    ) -> None:
        """`crew` names the models whose stored replies are as good as this one's."""
        self.model = model
        self.has_relief = False
        """Another worker can take over, so a server's silence is not sat out."""
        self._settings, self._ledger, self._crew = settings, ledger, crew
        self.usage = ledger.usage

    async def ask(self, request: Request, on_text: OnText = lambda _: None) -> Reply:
        if self._settings.thinking:
            request = replace(request, max_tokens=request.max_tokens + _THINKING_TOKENS)
        generate = partial(self._generate, request, AnswerStream(request.text, on_text))
        reply = await self._ledger.once(
            Reply, generate, self._crew, request, is_whole=lambda said: said.finish != "broken"
        )
        return replace(reply, text=strip_reasoning(reply.text, request.text))

    async def brancher(self) -> Brancher | None:
        with Stopwatch() as loading:
            brancher = await self.model.brancher()
        self.usage.load_seconds += loading.seconds
        return LedgeredBrancher(brancher, self._ledger, self._crew) if brancher else None

    async def _generate(self, request: Request, on_text: OnText) -> Reply:
        pieces: list[str] = []
        length = 0

        def note(piece: str) -> None:
            nonlocal length
            if (length := length + len(piece)) > MAX_REPLY:  # A server may ignore max_tokens.
                said = f"The reply is over {MAX_REPLY:,} characters. Check the model's server."
                raise OrbitError(said, "bad output")
            pieces.append(piece)
            on_text(piece)

        def charge(usage: Usage, text: str) -> None:
            usage = replace(usage, model_seconds=time.monotonic() - started)
            usage.decode_seconds = usage.decode_seconds or usage.model_seconds  # As for a server.
            if not usage.prompt_tokens:  # The budget holds for a server that counts nothing, too.
                usage.prompt_tokens = estimate_tokens(request.text)
                usage.generated_tokens = estimate_tokens(text)
            self._ledger.spend(usage)

        async with self._ledger.allowance(request) as allowed:
            started = time.monotonic()
            try:
                reply = await self._in_time(allowed, note)
            except (OrbitError, asyncio.CancelledError):
                if pieces:  # A reply that never ends has been paid for all the same.
                    charge(Usage(), "".join(pieces))
                raise
            charge(reply.usage, reply.text)
        if reply.finish == "length" and allowed.max_tokens < request.max_tokens:
            raise self._ledger.spent()
        if reply.finish == "broken" and self.has_relief:
            raise OrbitError("The server broke off its reply.", "crash")
        return reply

    async def _in_time(self, request: Request, on_text: OnText) -> Reply:
        settings, now = self._settings, asyncio.get_running_loop().time
        patience = settings.stall_timeout if self.has_relief and settings.base_url else None

        def heard(piece: str) -> None:
            if patience and not silence.expired():
                silence.reschedule(now() + patience)
            if piece:
                on_text(piece)

        try:
            async with asyncio.timeout(settings.timeout), asyncio.timeout(patience) as silence:
                return await self.model.generate(request, heard)
        except TimeoutError:
            if silence.expired():
                raise OrbitError(f"The server was silent for {patience:g} s.", "stall") from None
            raise OrbitError(
                f"The model did not finish within {settings.timeout:g} s. "
                "Choose a smaller region or model, or raise the timeout setting.",
                "stall",
            ) from None

    async def ask_for(self, shape: type[Shape], request: Request) -> Shape:
        """A reply of the given shape. Servers may ignore a schema, so it gets one repair."""
        request = replace(request, schema=shape.model_json_schema())
        fault = ""
        for _ in range(2):
            reply = await self.ask(request)
            try:
                return shape.model_validate(_first_object(reply.text))
            except ValidationError as error:
                fault = describe(error)
            except ValueError as error:
                fault = f"{error}." if reply.finish == "stop" else "it was cut off."
            said: Message = {"role": "assistant", "content": reply.text}
            repair: Message = {
                "role": "user",
                "content": f"That is not valid: {fault} Reply with JSON alone, in this schema:\n"
                + json.dumps(request.schema),
            }
            request = replace(request, messages=[*request.conversation, said, repair], tail="")
        raise BadReply(f"The model gave invalid JSON twice: {fault} Try a larger model.")


def _first_object(text: str) -> Any:
    return json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
