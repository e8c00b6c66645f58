"""Lets a check that has a network of its own reach named ports on this machine.

A few lines of Python open the ports inside the sandbox and hand the sockets out to us.
"""

import asyncio
import contextlib
import shlex
import socket
import sys
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

_OPEN_INSIDE = """\
import socket, sys
ports = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[2:]]
out = socket.socket(socket.AF_UNIX)
out.connect(sys.argv[1])
socket.send_fds(out, [b"."], [port.fileno() for port in ports])
"""


@contextlib.asynccontextmanager
async def relayed(ports: list[int], address: Path) -> AsyncIterator[str]:
    """Yields the shell command that the sandbox must run first."""
    if sys.platform != "linux":
        raise AssertionError("only bubblewrap gives a check a network of its own")
    loop = asyncio.get_running_loop()

    async def serve(door: socket.socket) -> None:
        with (await loop.sock_accept(door))[0] as inside:
            inside.settimeout(5)
            _, opened, _, _ = await asyncio.to_thread(socket.recv_fds, inside, 1, len(ports))
        servers = [
            await asyncio.start_server(partial(_relay, port), sock=socket.socket(fileno=fd))
            for port, fd in zip(ports, opened, strict=True)
        ]
        await asyncio.gather(*(server.serve_forever() for server in servers))

    with socket.create_server(str(address), family=socket.AF_UNIX) as door:
        door.setblocking(False)
        serving = asyncio.create_task(serve(door))
        try:
            yield shlex.join(
                [sys.executable, "-IS", "-c", _OPEN_INSIDE, *map(str, [address, *ports])]
            )
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def _relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        answers, service = await asyncio.open_connection("localhost", port)
        with contextlib.closing(service):
            await asyncio.gather(_pour(reader, service), _pour(answers, writer))


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
