"""One connection to one server. Every wait has a limit, and the server's keys are never quoted."""

import asyncio
import contextlib
import importlib
import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

from orbit_lsp.context.servers import access
from orbit_lsp.context.servers.health import Health, keep_health, last_health, log_file
from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.keys import keys_named, without_keys
from orbit_lsp.core.tables.mcp import McpServer
from orbit_lsp.workspace.secrets import conceal

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

T = TypeVar("T")

_LONGEST_OUTPUT = 200_000
_LONGEST_LOG = 64_000
_MOST_PAGES = 10


@contextlib.asynccontextmanager
async def linked(servers: Mapping[str, McpServer], emit: Emit) -> AsyncIterator[list["Link"]]:
    """The servers that answer. Each of the others is left out, with a notice."""
    links = []
    for name, server in servers.items():
        if (health := last_health(server)) and health.is_resting:
            again = f"`orbit mcp probe {name}` tries it again."
            emit(Notice(f"The MCP server {name} is left out: it {health.detail} {again}"))
        else:
            links.append(Link(name, server))
    try:
        found = dict(zip(links, await asyncio.gather(*map(Link.open, links)), strict=True))
        for link, health in found.items():
            if health.state != "ready":
                emit(Notice(f"The MCP server {link.name} {health.detail}"))
        yield [link for link, health in found.items() if health.state == "ready"]
    finally:
        await asyncio.gather(*map(Link.close, links))


class Link:
    """The library must be entered and left by one task, so each server has its own."""

    def __init__(self, name: str, server: McpServer) -> None:
        self.name = name
        self.server = server
        self.tools: list[Tool] = []
        self._client: Client
        self._keys: dict[str, str] = {}
        self._last_words = ""
        self._opened: asyncio.Future[Health] = asyncio.get_running_loop().create_future()
        self._over = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def open(self) -> Health:
        await asyncio.to_thread(importlib.import_module, "mcp.client.oauth")
        for name in ("mcp.client", "client"):  # They would quote a server's output on the terminal.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._task = asyncio.create_task(self._hold())
        await asyncio.wait([self._opened], timeout=self.server.timeout)
        if not self._opened.done():
            self._opened.set_result(self._silent(self.server.timeout))
            self._task.cancel()
        keep_health(self.server, health := self._opened.result())
        return health

    async def close(self) -> None:
        if self._task:
            self._over.set()
            if not self._opened.done():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> str:
        result = await self._within(seconds, self._client.call_tool(tool, arguments))
        text = self._text_of(result.content)
        if not text and result.structured_content is not None:  # Text beside it is optional.
            text = self._bounded(json.dumps(result.structured_content, ensure_ascii=False))
        if result.is_error:
            raise OrbitError(f"The MCP server {self.name} said: {conceal(text)[:300]}")
        return text

    async def read(self, resource: str, seconds: float) -> str:
        result = await self._within(seconds, self._client.read_resource(resource))
        return self._text_of(result.contents)

    async def _within(self, seconds: float, request: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(seconds):
                return await request
        except TimeoutError:
            keep_health(self.server, health := self._silent(seconds))
        except Exception as error:
            health = self._trouble(error)
        raise OrbitError(f"The MCP server {self.name} {health.detail}")

    async def _hold(self) -> None:
        import mcp

        try:
            names = [self.server.api_key_env] if self.server.api_key_env else self.server.env
            self._keys = await asyncio.to_thread(keys_named, names)
            transport = self._http() if self.server.url else self._process()
            async with mcp.Client(transport) as self._client:
                await self._list_tools()
                tools = [tool.name for tool in self.tools]
                self._opened.set_result(Health(state="ready", tools=tools))
                await self._over.wait()
        except Exception as error:  # The library wraps whatever goes wrong, in many kinds.
            if not self._opened.done():
                self._opened.set_result(self._trouble(error))

    async def _list_tools(self) -> None:
        cursor = None
        for _ in range(_MOST_PAGES if self._client.server_capabilities.tools else 0):
            page = await self._client.list_tools(cursor=cursor)
            self.tools += page.tools
            if not (cursor := page.next_cursor):
                break

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        from mcp.client.oauth import BearerAuth
        from mcp.client.streamable_http import streamable_http_client

        url, variable = str(self.server.url), self.server.api_key_env
        async with access.http_client(url, None) as http:
            if not variable:
                http.auth = await access.signed_in_as(self.server)
            elif key := self._keys.get(variable):
                http.auth = BearerAuth(key)
            else:
                raise UsageError(f"Set {variable}, or run `orbit keys set {variable}`.")
            async with streamable_http_client(url, http_client=http) as streams:
                yield streams

    @contextlib.asynccontextmanager
    async def _process(self) -> AsyncIterator[Any]:
        import mcp

        program, *arguments = (
            str(Path(word).expanduser()) if word.startswith("~/") else word
            for word in self.server.command
        )
        # Many servers offer the folder that they start in, and some load code from it.
        (folder := folders.cache() / "mcp").mkdir(exist_ok=True)
        start = mcp.StdioServerParameters(
            command=program, args=arguments, env=self._keys, cwd=folder
        )
        # A server may print its keys, so what it says reaches the log only afterwards.
        with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as said:
            try:
                async with mcp.stdio_client(start, errlog=cast(TextIO, said)) as streams:
                    yield streams
            finally:
                said.seek(start_at := max(0, os.fstat(said.fileno()).st_size - _LONGEST_LOG))
                tail = self._quotable("".join(said.readlines()[bool(start_at) :]))
                log_file(self.server).write_text(tail, "utf-8")
                self._last_words = tail.strip().rpartition("\n")[2]

    def _text_of(self, parts: list[Any]) -> str:
        """Pictures and other bytes are left out."""
        texts = (getattr(getattr(part, "resource", part), "text", "") for part in parts)
        return self._bounded("\n".join(filter(None, texts)))

    def _bounded(self, text: str) -> str:
        return without_keys(text, self._keys)[:_LONGEST_OUTPUT]

    def _quotable(self, text: str) -> str:
        return conceal(without_keys(text, self._keys))

    def _silent(self, seconds: float) -> Health:
        return Health(state="silent", detail=f"gave no answer in {seconds:g} s.{self._see_log}")

    def _trouble(self, error: BaseException) -> Health:
        from mcp.client.oauth import AuthorizationRequiredError

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, UsageError):
            return Health(state="no access", detail=f"needs a key. {error}")
        if isinstance(error, AuthorizationRequiredError):
            detail = f"needs you to sign in. Run `orbit mcp sign-in {self.name}`."
            if variable := self.server.api_key_env:
                detail = f"refused the key. Put a valid one in {variable}."
            return Health(state="no access", detail=detail)
        if isinstance(error, FileNotFoundError) and self.server.command:
            cure = f"Install it, or give its full path in mcp.{self.name}.command."
            detail = f"cannot start: there is no {self.server.command[0]}. {cure}"
            return Health(state="failed", detail=detail)
        said = ": ".join(filter(None, [str(error) or type(error).__name__, self._last_words]))
        said = self._quotable(said)[:300].rstrip(".")
        cure = self._see_log or f" Check mcp.{self.name} in the settings."
        return Health(state="failed", detail=f"failed: {said}.{cure}")

    @property
    def _see_log(self) -> str:
        return f" Its log is {log_file(self.server)}." * bool(self.server.command)
