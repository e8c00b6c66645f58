"""`orbit serve`: the chat endpoints and the board, on loopback."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orbit_lsp.core import system
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Event, Notice
from orbit_lsp.gateway.access import LINK_MINUTES, Access, obtain_token, token_file
from orbit_lsp.gateway.board import Board
from orbit_lsp.gateway.chat.endpoints import chat_routes, fault_of, refusal
from orbit_lsp.gateway.chat.forms import Fault
from orbit_lsp.gateway.chat.routing import Router
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.store.passes import DEFAULT_PORT, open_passes
from orbit_lsp.workspace.secrets import conceal

_EXPECTED = (OrbitError, HTTPException, ClientDisconnect)
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


async def serve_http(orbit: Orbit, port: int | None, say: Callable[[str], None]) -> int:
    """Serves until it is interrupted or told to end."""

    def emit(event: Event) -> None:
        if isinstance(event, Notice):
            say(conceal(event.message))

    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(DEFAULT_PORT if port is None else port))
        port, passes = listener.getsockname()[1], stack.enter_context(open_passes())
        router = await stack.enter_async_context(contextlib.aclosing(Router(orbit, port, emit)))
        board = stack.enter_context(contextlib.closing(Board(orbit)))
        access = Access(orbit, obtain_token(), passes)
        sign_in = Route("/api/sign-in", access.sign_in, methods=["POST"])
        app = Starlette(
            routes=[sign_in, *chat_routes(router), *board.routes()],
            middleware=[Middleware(_Guarded, access)],
            exception_handlers=dict.fromkeys(_EXPECTED, _refuse),
        )
        server = _Server(app)
        passes.note_board(orbit.root, port)
        kept = "is ORBIT_TOKEN" if os.getenv("ORBIT_TOKEN", "").strip() else f"is in {token_file()}"
        say(f"Serving {orbit.root} at http://127.0.0.1:{port}. The token {kept}.")
        say(f"The board (this link works once, for {LINK_MINUTES} minutes): {access.board_link()}")
        await server.serve([listener])
        await asyncio.sleep(0)  # Ctrl-C's cancellation lands here, and not in the tidying up.
    return 0


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
        )
        super().__init__(config)
        # Left as they are, these would end the process before its runs and their checks.
        for number in system.ending_signals():
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda *_: setattr(self, "should_exit", True))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A reply may take minutes, so its client is hung up on, which ends the work."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise UsageError(f"Cannot listen on {port}: {reason}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case OrbitError():
            fault = fault_of(error)
        case HTTPException(status_code=404) if not request.scope["path"].startswith("/api/"):
            fault = Fault(404, "No such path. Chats go to /v1/chat/completions or /v1/messages.")
        case HTTPException(status_code=status):
            fault = Fault(status, error.detail, "invalid_api_key" if status == 401 else None)
        case _:
            fault = Fault(400, "The request broke off.")
    return refusal(request, fault)


class _Guarded:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, app = Request(scope), self._app
        try:
            request.state.grant = self._access.admit(request)
        except HTTPException as error:
            app = await _refuse(request, error)
        await app(scope, receive, send_with_headers)
