"""The tools of the user's MCP servers. A web search comes this way, if the user sets one up."""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import WithJsonSchema

from orbit_lsp.context.servers.link import Link, linked
from orbit_lsp.context.tools.tool import Finding, Tool
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Emit
from orbit_lsp.core.tables.mcp import McpServer

Confirm = Callable[[str], Awaitable[bool]]

_CALL_SECONDS = 60
_MOST_TOOLS = 24
_PLAIN_TYPES = ("string", "integer", "number", "boolean")


@contextlib.asynccontextmanager
async def mcp_tools(
    servers: Mapping[str, McpServer], confirm: Confirm, emit: Emit
) -> AsyncIterator[list[Tool]]:
    async with linked(servers, emit) as links:
        yield [_tool(link, tool, confirm) for link in links for tool in _offered(link)]


def _offered(link: Link) -> list[Any]:
    return sorted(link.tools, key=lambda tool: tool.name not in link.server.allow)[:_MOST_TOOLS]


def _tool(link: Link, tool: Any, confirm: Confirm) -> Tool:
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
        f"{link.name}.{tool.name}",
        f"{purpose} Its arguments: {', '.join(fields) or 'none'}.",
        partial(_call, link, tool.name, confirm),
        {"arguments": Annotated[dict[str, Any], WithJsonSchema(shape)]},
    )


async def _call(link: Link, name: str, confirm: Confirm, arguments: dict[str, Any]) -> Finding:
    call = f"{link.name}.{name} with {json.dumps(arguments, ensure_ascii=False)}"
    if name not in link.server.allow and not await confirm(call):
        raise OrbitError(f'It was not allowed. Add "{name}" to mcp.{link.name}.allow for that.')
    return Finding(await link.call(name, arguments, max(_CALL_SECONDS, link.server.timeout)))


def _plain(field: Any) -> dict[str, Any]:
    """What any decoder can follow of a field's schema."""
    if not isinstance(field, dict) or field.get("type") not in (*_PLAIN_TYPES, "array", "object"):
        return {}
    return {key: field[key] for key in ("type", "enum") if key in field}
