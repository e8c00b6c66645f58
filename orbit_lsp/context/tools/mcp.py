"""The tools of the user's MCP servers. A web search comes this way, if the user sets one up."""

import asyncio
import contextlib
import importlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import WithJsonSchema

from orbit_lsp.context.tools.tool import Finding, Tool
from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.tables.mcp import McpServer

Confirm = Callable[[str], Awaitable[bool]]

_START_SECONDS = 8
_CALL_SECONDS = 60
_MOST_TOOLS = 24
_LONGEST_OUTPUT = 200_000
_PLAIN_TYPES = ("string", "integer", "number", "boolean")


@contextlib.asynccontextmanager
async def mcp_tools(
    servers: Mapping[str, McpServer], confirm: Confirm, emit: Emit
) -> AsyncIterator[list[Tool]]:
    """A server that fails or stays silent is left out, with a notice."""
    if servers:
        await asyncio.to_thread(importlib.import_module, "mcp")
    links = [_Link(name, server, confirm) for name, server in servers.items()]
    try:
        if links:
            await asyncio.wait([link.tools for link in links], timeout=_START_SECONDS)
        for link in links:
            if not (link.tools.done() and link.tools.result()):
                emit(Notice(f"The MCP server {link.name} gave no tools. Its log is {link.log}."))
        yield [tool for link in links if link.tools.done() for tool in link.tools.result()]
    finally:
        await asyncio.gather(*(link.close() for link in links))


class _Link:
    """The library must be entered and left by one task, so each server has its own."""

    def __init__(self, name: str, server: McpServer, confirm: Confirm) -> None:
        self.name = name
        self.log = folders.cache() / f"mcp-{''.join(filter(str.isalnum, name))}.log"
        self.tools: asyncio.Future[list[Tool]] = asyncio.get_running_loop().create_future()
        self._server = server
        self._confirm = confirm
        self._over = asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        self._over.set()
        if not self.tools.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        import mcp

        server = self._server
        with self.log.open("w") as log:
            try:
                transport: Any = server.url or mcp.stdio_client(
                    mcp.StdioServerParameters(
                        command=server.command[0],
                        args=server.command[1:],
                        env={name: os.environ[name] for name in server.env if name in os.environ},
                        cwd=self.log.parent,
                    ),
                    errlog=log,
                )
                async with mcp.Client(transport, read_timeout_seconds=_CALL_SECONDS) as client:
                    listed = (await client.list_tools()).tools
                    listed.sort(key=lambda tool: tool.name not in server.allow)
                    self.tools.set_result([self._tool(client, t) for t in listed[:_MOST_TOOLS]])
                    await self._over.wait()
            except Exception as error:  # The library wraps whatever goes wrong, in many kinds.
                print(repr(error), file=log)
                if not self.tools.done():
                    self.tools.set_result([])

    def _tool(self, client: Any, tool: Any) -> Tool:
        schema = tool.input_schema
        fields = {
            name: schema.get("properties", {}).get(name, {}) for name in schema.get("required", [])
        }
        shape = {
            "type": "object",
            "properties": {name: _plain(field) for name, field in fields.items()},
            "required": list(fields),
            "additionalProperties": False,
        }
        purpose = " ".join((tool.description or "").split())[:160]
        return Tool(
            f"{self.name}.{tool.name}",
            f"{purpose} Its arguments: {', '.join(fields) or 'none'}.",
            partial(self._call, client, tool.name),
            {"arguments": Annotated[dict[str, Any], WithJsonSchema(shape)]},
        )

    async def _call(self, client: Any, name: str, arguments: dict[str, Any]) -> Finding:
        call = f"{self.name}.{name} with {json.dumps(arguments, ensure_ascii=False)}"
        if name not in self._server.allow and not await self._confirm(call):
            raise OrbitError(f'It was not allowed. Add "{name}" to mcp.{self.name}.allow for that.')
        try:
            result = await client.call_tool(name, arguments)
        except Exception as error:
            raise OrbitError(f"The MCP server {self.name} failed: {error}") from None
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise OrbitError(f"The MCP server {self.name} said: {text[:300]}")
        return Finding(text[:_LONGEST_OUTPUT])


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """What any decoder can follow of a field's schema."""
    if field.get("type") not in (*_PLAIN_TYPES, "array", "object"):
        return {}
    return {key: field[key] for key in ("type", "enum") if key in field}
