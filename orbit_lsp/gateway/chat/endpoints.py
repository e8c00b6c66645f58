"""The routes under /v1."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.errors import Cause, OrbitError
from orbit_lsp.gateway.bodies import read_body, respond
from orbit_lsp.gateway.chat import anthropic_form, openai_form
from orbit_lsp.gateway.chat.anthropic_form import AnthropicForm
from orbit_lsp.gateway.chat.forms import Chat, Fault, Form, Json, Outcome, Piece
from orbit_lsp.gateway.chat.openai_form import OpenAIForm
from orbit_lsp.gateway.chat.prompting import request_for
from orbit_lsp.gateway.chat.routing import Router

_WHOLE_LIST = "orbit"
_MOST_BYTES = 32_000_000
_TOKENS_AROUND_A_TURN = 6
# Any other cause is a worker's fault, 502. Without a cause, the request is at fault.
_FAULTS: dict[Cause | None, tuple[int, str | None]] = {
    None: (400, None),
    "overflow": (400, "context_length_exceeded"),
    "quota": (429, "insufficient_quota"),
    "rate limit": (429, "rate_limit_exceeded"),
    "stall": (504, None),
}


def chat_routes(router: Router) -> list[Route]:
    async def models(request: Request) -> Response:
        rows = [_model(name) for name in dict.fromkeys([_WHOLE_LIST, *router.names()])]
        ends = {"first_id": rows[0]["id"], "last_id": rows[-1]["id"], "has_more": False}
        return respond({"object": "list", "data": rows} | ends)

    async def model(request: Request) -> Response:
        return respond(_model(request.path_params["name"]))

    async def answer(shape: type[Form], request: Request) -> Response:
        form = await read_body(request, shape, _MOST_BYTES)
        router.ignore((form.model_extra or {}).keys() - form.only_as.keys())
        return _Answer(router, form)

    return [
        Route("/v1/models", models),
        Route("/v1/models/", models),
        Route("/v1/models/{name:path}", model),
        Route("/v1/chat/completions", partial(answer, OpenAIForm), methods=["POST"]),
        Route("/v1/messages", partial(answer, AnthropicForm), methods=["POST"]),
        Route("/v1/messages/count_tokens", _count_tokens, methods=["POST"]),
    ]


def fault_of(error: OrbitError) -> Fault:
    status, code = _FAULTS.get(error.cause, (502, None))
    return Fault(status, str(error), code)


def refusal(request: Request, fault: Fault) -> Response:
    """In the shape of the API that was called. The board reads OpenAI's."""
    path = request.scope["path"]
    is_anthropic = path.startswith("/v1/messages") or "anthropic-version" in request.headers
    form = anthropic_form if is_anthropic else openai_form
    return respond(form.error_body(fault), fault.status)


async def _count_tokens(request: Request) -> Response:
    chat = (await read_body(request, AnthropicForm, _MOST_BYTES)).chat()
    with tempfile.TemporaryDirectory() as folder:
        prompt = request_for(chat, Path(folder))
    tokens = estimate_tokens(prompt.text) + _TOKENS_AROUND_A_TURN * len(prompt.messages)
    return respond({"input_tokens": tokens})


def _model(name: str) -> Json:
    """With the fields of both APIs."""
    for_openai = {"object": "model", "created": 0, "owned_by": "orbit"}
    for_anthropic = {"type": "model", "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
    return {"id": name, "display_name": name} | for_openai | for_anthropic


class _Answer(Response):
    """Its status waits for the first text, and its work ends when the client hangs up."""

    def __init__(self, router: Router, form: Form) -> None:
        self._router, self._form = router, form
        self._pieces: asyncio.Queue[Piece | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self._work(self._form.chat()))
        sending = asyncio.create_task(self._send(work, scope, receive, send))
        hang_up = asyncio.ensure_future(receive())  # The body is read, so nothing else can come.
        try:
            await asyncio.wait([sending, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()
        finally:
            for task in (work, sending, hang_up):
                task.cancel()

    async def _work(self, chat: Chat) -> Outcome:
        try:
            on_piece = self._pieces.put_nowait if self._form.stream else None
            return await self._router.answer(chat, on_piece)
        finally:
            self._pieces.put_nowait(None)

    async def _send(
        self, work: asyncio.Task[Outcome], scope: Scope, receive: Receive, send: Send
    ) -> None:
        first = await self._pieces.get()
        if not self._form.stream:
            return await respond(self._form.whole(await work))(scope, receive, send)
        events = self._events((first or await work).worker, first, work)
        return await StreamingResponse(events, media_type="text/event-stream").stream_response(send)

    async def _events(
        self, worker: str, piece: Piece | None, work: asyncio.Task[Outcome]
    ) -> AsyncIterator[str]:
        yield self._form.opening(worker)
        while piece:
            yield self._form.piece(piece)
            piece = await self._pieces.get()
        try:
            yield self._form.closing(await work)
        except OrbitError as error:
            yield self._form.broken(fault_of(error))
