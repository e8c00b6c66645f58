"""`orbit acp`: Orbit as an agent in an editor that speaks the Agent Client Protocol."""

import asyncio
import contextlib
import signal
from pathlib import Path
from secrets import token_hex
from typing import Any, cast

from acp import PROTOCOL_VERSION, Client, RequestError, run_agent
from acp import schema as acp

from orbit_lsp.core import VERSION, system
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.messages import TOO_LARGE, bound_lines
from orbit_lsp.gateway.acp_editor import Editor
from orbit_lsp.gateway.acp_prompts import COMMANDS
from orbit_lsp.gateway.acp_session import Session
from orbit_lsp.workspace.logs import start_logging

_TOO_LARGE = "orbit/tooLarge"


def serve_acp(options: dict[str, Any]) -> None:
    start_logging()
    bound_lines({"method": f"_{_TOO_LARGE}", "params": {}})
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_Agent(options).serve())


class _Agent:
    """The library calls these methods by name."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._files = acp.FileSystemCapabilities()
        self._sessions: dict[str, Session] = {}
        self._greetings: list[asyncio.Task[None]] = []

    async def serve(self) -> None:
        serving = asyncio.create_task(run_agent(cast(Any, self)))
        system.on_signal(signal.SIGTERM, serving.cancel)
        try:
            await serving
        finally:
            for name in list(self._sessions):
                await self.close_session(name)

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: acp.ClientCapabilities | None = None, **_: Any
    ) -> acp.InitializeResponse:
        self._files = (client_capabilities and client_capabilities.fs) or self._files
        return acp.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=acp.Implementation(name="orbit", title="Orbit", version=VERSION),
            agent_capabilities=acp.AgentCapabilities(
                prompt_capabilities=acp.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=acp.SessionCapabilities(close=acp.SessionCloseCapabilities()),
            ),
        )

    async def new_session(self, cwd: str, **_: Any) -> acp.NewSessionResponse:
        if not Path(cwd).is_absolute():
            raise _invalid(f"{cwd} is not an absolute path.")
        name = token_hex(8)
        editor = Editor(self._client, name, Path(cwd), self._files)
        try:
            self._sessions[name] = Session(editor, self._options)
        except OrbitError as error:
            raise _invalid(str(error)) from None
        self._greetings.append(asyncio.create_task(_list_commands(editor)))
        return acp.NewSessionResponse(session_id=name)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> acp.PromptResponse:
        is_whole = await self._session(session_id).take_turn(prompt)
        return acp.PromptResponse(stop_reason="end_turn" if is_whole else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session_id in self._sessions:
            await self._sessions[session_id].stop()

    async def close_session(self, session_id: str, **_: Any) -> None:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.stop()
        await session.orbit.close()

    async def ext_method(self, name: str, _: Any) -> None:
        is_ours = name == _TOO_LARGE
        raise _invalid(TOO_LARGE) if is_ours else RequestError.method_not_found(f"_{name}")

    def _session(self, name: str) -> Session:
        if name not in self._sessions:
            raise RequestError.session_not_found(name)
        return self._sessions[name]


async def _list_commands(editor: Editor) -> None:
    await asyncio.sleep(0.05)  # An editor drops news of a session that it has not been given yet.
    commands = [
        acp.AvailableCommand.model_validate(
            {"name": name, "description": purpose, "input": {"hint": hint} if hint else None}
        )
        for name, (purpose, hint) in COMMANDS.items()
    ]
    await editor.tell(acp.AvailableCommandsUpdate(available_commands=commands))


def _invalid(message: str) -> RequestError:
    return RequestError(RequestError.invalid_params().code, message)
