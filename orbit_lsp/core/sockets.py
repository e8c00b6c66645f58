"""Streams between the processes of one user, each at a path in a folder that only they can open.

The path is a Unix socket. Python has none on Windows, so there it is a file that names a loopback
port and two passwords. Any user can reach a port, or take it over once it is free, so each side
says its password before anything else is sent.

The system is asked twice: `sys.platform` is for the type checker, and tests set `IS_WINDOWS`.
"""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from secrets import compare_digest, token_hex

from orbit_lsp.core import system

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Connected = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_LOOPBACK = "127.0.0.1"
_GREETING_SECONDS = 30


async def listen(address: Path, connected: Connected, longest_line: int) -> asyncio.Server:
    if sys.platform != "win32" and not system.IS_WINDOWS:
        return await asyncio.start_unix_server(connected, address, limit=longest_line)
    callers, ours = token_hex(16), token_hex(16)

    async def greeted(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if await _says(reader, callers):
            writer.write(ours.encode())
            await connected(reader, writer)
        else:
            writer.close()

    server = await asyncio.start_server(greeted, _LOOPBACK, 0, limit=longest_line)
    address.write_text(f"{server.sockets[0].getsockname()[1]} {callers} {ours}\n", "ascii")
    return server


async def connect(address: Path, longest_line: int) -> Streams:
    """Raises FileNotFoundError or ConnectionError if nothing of ours listens there."""
    if sys.platform != "win32" and not system.IS_WINDOWS:
        return await asyncio.open_unix_connection(address, limit=longest_line)
    if not (written := address.read_text("ascii")).endswith("\n"):
        raise ConnectionRefusedError
    port, ours, theirs = written.split()
    reader, writer = await asyncio.open_connection(_LOOPBACK, int(port), limit=longest_line)
    with contextlib.ExitStack() as unless_ours:
        unless_ours.callback(writer.close)
        writer.write(ours.encode())
        if not await _says(reader, theirs):
            raise ConnectionRefusedError
        unless_ours.pop_all()
    return reader, writer


async def _says(reader: asyncio.StreamReader, password: str) -> bool:
    with contextlib.suppress(OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(_GREETING_SECONDS):
            return compare_digest(await reader.readexactly(len(password)), password.encode())
    return False
