"""A chat model behind a server, held to the rule that no prompt is ever cut silently."""

import asyncio
import contextlib
import re
import time
from dataclasses import replace

from orbit_lsp.core.chat import Gap, OnText, Reply, Request, estimate_tokens
from orbit_lsp.core.errors import Overflow, UsageError
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.http import compatible, ollama
from orbit_lsp.models.http.gaps import Gaps
from orbit_lsp.models.http.servers import Server, identify
from orbit_lsp.models.http.stopping import until_certain
from orbit_lsp.models.http.transport import (
    WITHOUT_IMAGES,
    Transient,
    Transport,
    Unreachable,
    is_loopback,
)

# For a server that does not say. Ollama is asked for its size; others refuse what is too long.
_OLLAMA_CONTEXT = 8192
_ASSUMED_CONTEXT = 32_768
_ASSUMED_SLOTS = 4


class HttpModel:
    is_small = False

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._transport = Transport(settings, settings.api_key)
        self._server: Server | None = None
        self._gaps: Gaps | None = None

    async def context_size(self) -> int:
        server = await self._identify()
        wanted = self._settings.context_size
        if server.kind == "Ollama":
            return wanted or server.context_size or _OLLAMA_CONTEXT
        return min(filter(None, (wanted, server.context_size)), default=_ASSUMED_CONTEXT)

    async def slots(self) -> int:
        server = await self._identify()
        is_hosted = server.kind == "other" and not is_loopback(self._transport.base_url)
        return server.slots or (_ASSUMED_SLOTS if is_hosted or server.kind == "vLLM" else 1)

    async def generate(self, request: Request, on_text: OnText) -> Reply:
        # Some servers refuse a request whose longest reply would not fit.
        room = await self.context_size() - estimate_tokens(request.text)
        request = replace(request, max_tokens=min(request.max_tokens, max(room, 64)))
        reply = await self._transport.retrying(lambda: self._send_once(request, on_text))
        # No tokenizer packs two of these pieces into one token on average.
        pieces = len(re.findall(r"\w+|[^\w\s]+", request.text))
        if pieces > 1000 and 0 < reply.usage.prompt_tokens < pieces / 2:
            raise Overflow(
                f"The server read only {reply.usage.prompt_tokens} tokens of a prompt of about "
                f"{estimate_tokens(request.text)}, so its reply was discarded. Load the model "
                "with a larger context, or choose a smaller region."
            )
        return reply

    async def complete(self, gap: Gap) -> Reply:
        if not self._gaps:
            server = await self._identify()
            name = self._settings.model or next(iter(server.models), "")
            self._gaps = Gaps(self._transport, server.kind, name, await self.context_size())
        return await self._gaps.complete(gap)

    async def brancher(self) -> None:
        return None

    async def is_at_hand(self) -> bool:
        return True

    async def prewarm(self, request: Request) -> None:
        await self._send(replace(request, max_tokens=1), lambda _: None)

    async def close(self) -> None:
        await self._transport.client.aclose()

    async def _send_once(self, request: Request, on_text: OnText) -> Reply:
        """A reply that has begun is not retried, as its reader would get the start twice."""
        pieces: list[str] = []

        def heard(piece: str) -> None:
            pieces.append(piece)
            on_text(piece)

        try:
            return await until_certain(request, heard, self._send)
        except Transient:
            if not any(pieces) or not self._settings.retries:
                raise
            return Reply("".join(pieces), "broken")

    async def _send(self, request: Request, on_text: OnText) -> Reply:
        server = await self._identify()
        settings = self._settings.model_copy(
            update={"model": self._settings.model or next(iter(server.models), None)}
        )
        if server.kind == "Ollama":
            # Ollama would answer without the image, and not say so.
            if request.has_images and await ollama.lacks(self._transport, settings.model, "vision"):
                raise UsageError(f"{settings.model} takes no images. {WITHOUT_IMAGES}")
            size = await self.context_size()
            return await ollama.chat(self._transport, settings, size, request, on_text)
        return await compatible.chat(self._transport, settings, server.kind, request, on_text)

    async def _identify(self) -> Server:
        if not self._server:
            await self._wait_until_ready()
            self._server = await self._transport.retrying(
                lambda: identify(self._transport, self._settings.model)
            )
        if not self._settings.model and len(self._server.models) > 1:
            raise UsageError(
                f"{self._transport.name} serves several models. Set `model` or ORBIT_MODEL to one "
                f"of: {', '.join(self._server.models[:20])}."
            )
        return self._server

    async def _wait_until_ready(self) -> None:
        transport, seconds = self._transport, self._settings.ready_timeout
        deadline = time.monotonic() + seconds
        while seconds and not await self._is_ready():
            if time.monotonic() > deadline:
                raise UsageError(
                    f"{transport.name} was not ready after {seconds:g} s. "
                    "Start the server, or raise ready_timeout.",
                    "crash",
                )
            await asyncio.sleep(0.25)

    async def _is_ready(self) -> bool:
        with contextlib.suppress(Unreachable):
            return bool(await self._transport.listing())
        return False
