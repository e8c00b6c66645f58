"""`orbit keys`, and the `orbit mcp` commands that look after the user's servers."""

import asyncio
import contextlib
import getpass
import os
import re
import signal
import sys
import time
from argparse import Namespace
from typing import Any

from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.context.servers import access
from orbit_lsp.context.servers.health import Health, keep_health, last_health
from orbit_lsp.context.servers.link import Link
from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import forget_key, key_file, store_key, stored_keys
from orbit_lsp.core.tables.mcp import McpServer
from orbit_lsp.core.validation import suggest
from orbit_lsp.runs.orbit import Orbit

_LONGEST_KEY = 8192
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,63}")


async def keys(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    name = arguments.name
    if arguments.action == "list":
        _list_keys(terminal)
    elif not _VARIABLE.fullmatch(name):  # It may be the key itself, so it is not repeated.
        raise UsageError("Name a variable in capitals, such as ORBIT_API_KEY. Its key comes next.")
    elif arguments.action == "set":
        home = store_key(name, _read_key(name))
        where = f"No keyring works here, so {name} is in {key_file()}, which only you can read."
        said = f"{name} is in the system keyring." if home == "keyring" else where
        said += " The variable is set too, and wins." * bool(os.getenv(name))
        terminal.result({"name": name, "stored": home}, said)
    elif forget_key(name):
        terminal.result({"name": name, "stored": None}, f"Forgot {name}.")
    else:
        raise UsageError(f"No key is stored as {name}.{suggest(name, stored_keys())}")
    return 0


def _list_keys(terminal: Terminal) -> None:
    rows = [
        {"name": name, "stored": home, "overridden": bool(os.getenv(name))}
        for name, home in stored_keys().items()
        if not name.startswith(access.SIGN_IN)
    ]
    lines = [
        f"{row['name']}  {row['stored']}" + "  (the variable wins)" * bool(row["overridden"])
        for row in rows
    ]
    terminal.result({"keys": rows}, "\n".join(lines) or "No key is stored. Use `orbit keys set`.")


def _read_key(name: str) -> str:
    # The event loop's own handler would leave Ctrl-C waiting for the end of the line.
    handler, text = signal.signal(signal.SIGINT, signal.default_int_handler), ""
    with contextlib.suppress(EOFError, UnicodeDecodeError):
        text = getpass.getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.read(1 << 16)
    signal.signal(signal.SIGINT, handler)
    if not re.fullmatch(rf"[ -~]{{1,{_LONGEST_KEY}}}", key := text.strip()):
        raise UsageError(
            f"A key is one line of 1 to {_LONGEST_KEY} ASCII characters. Nothing was stored."
        )
    return key


async def mcp(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    servers = _chosen(orbit.settings(terminal.show).mcp, arguments.name)
    if arguments.action == "sign-out":
        return await _sign_out(*_for_oauth(servers), terminal)
    if arguments.action == "sign-in":
        name, server = _for_oauth(servers)
        await access.sign_in(server)
        servers = {name: server}
    if arguments.action == "status":
        found = list(map(last_health, servers.values()))
    else:
        found = await asyncio.gather(*(_probe(*pair) for pair in servers.items()))
    rows = list(map(_row, servers, servers.values(), found))
    none = f"No MCP server is set. Add a table such as [mcp.NAME] to {folders.config_file()}."
    terminal.result({"servers": rows}, "\n".join(map(_line, rows)) or none)
    return int(arguments.action != "status" and any(row["state"] != "ready" for row in rows))


def _chosen(servers: dict[str, McpServer], name: str | None) -> dict[str, McpServer]:
    if name and name not in servers:
        hint = suggest(name, servers) or " `orbit mcp status` lists them."
        raise UsageError(f"No MCP server is named '{name}'.{hint}")
    return {name: servers[name]} if name else servers


def _for_oauth(servers: dict[str, McpServer]) -> tuple[str, McpServer]:
    fitting = {name: s for name, s in servers.items() if s.url and not s.api_key_env}
    if len(fitting) > 1:
        raise UsageError(f"Name the server: {', '.join(fitting)}.")
    if not fitting:
        raise UsageError("Signing in and out is for a server with a url and no api_key_env.")
    return fitting.popitem()


async def _sign_out(name: str, server: McpServer, terminal: Terminal) -> int:
    said, is_revoked = f"You are not signed in to {name}.", False
    if access.is_signed_in(server):
        is_revoked = await access.sign_out(server)
        keep_health(server, None)
        then = "revoked them" if is_revoked else "did not confirm revoking them"
        said = f"Signed out of {name}. The tokens are deleted, and the server {then}."
    terminal.result({"name": name, "signed_in": False, "revoked": is_revoked}, said)
    return 0


async def _probe(name: str, server: McpServer) -> Health:
    link = Link(name, server)
    try:
        health = await link.open()
    finally:
        await link.close()
    if health.state == "ready" and (tool := server.context_tool) and tool not in health.tools:
        detail = f"has no tool '{tool}' to give context.{suggest(tool, health.tools)}"
        return health.model_copy(update={"state": "failed", "detail": detail})
    return health


def _row(name: str, server: McpServer, health: Health | None) -> dict[str, Any]:
    """The address is left out, as it may hold a key."""
    return {
        "name": name,
        "transport": "http" if server.url else "stdio",
        "signed_in": access.is_signed_in(server),
        "context": server.context_tool or server.context_resource,
        **(health.model_dump() if health else {"state": "untried", "detail": "", "tools": []}),
    }


def _line(row: dict[str, Any]) -> str:
    facts = [row["transport"], *["signed in"] * row["signed_in"]]
    facts += [f"context from {row['context']}"] * bool(row["context"])
    when = time.strftime(" at %Y-%m-%d %H:%M", time.localtime(row["at"])) if "at" in row else ""
    more = f"It {row['detail']}" if row["detail"] else ", ".join(row["tools"])
    return f"{row['name']} ({', '.join(facts)}): {row['state']}{when}\n  {more}".rstrip()
