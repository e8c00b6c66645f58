"""Runs one process tree within limits, and leaves none of it running."""

import asyncio
import contextlib
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

import psutil

from orbit_lsp.core import system
from orbit_lsp.core.settings import SandboxSettings
from orbit_lsp.workspace.text import decode

MAX_OUTPUT = 16 << 20
_POLL_SECONDS = 0.1
MARK = "ORBIT_CHECK"


@dataclass(frozen=True)
class Exit:
    status: int | None
    """None if a limit stopped it."""
    output: str
    seconds: float
    limit: str = ""
    """Completes "The command ..."."""


async def run_process(
    command: list[str],
    folder: Path,
    env: dict[str, str],
    settings: SandboxSettings,
    timeout: float,
    *,
    contained: bool,
) -> Exit:
    """`contained` says that the command's descendants die with it, as under bubblewrap."""
    started, mark, output = time.monotonic(), token_hex(8), _Output()
    start = asyncio.get_running_loop().subprocess_exec(
        lambda: output,
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.STDOUT,
        cwd=folder,
        env=env | {MARK: mark},
        **system.own_group(),
    )
    limit, starting = "", asyncio.ensure_future(start)
    try:
        # Cancelled at its start, asyncio kills one process and waits for the others' output to end.
        pid = (await asyncio.shield(starting))[0].get_pid()
        while not limit:
            left = started + timeout - time.monotonic()
            await asyncio.wait([output.over], timeout=max(0, min(left, _POLL_SECONDS)))
            if len(output.data) > MAX_OUTPUT:
                limit = f"printed over {MAX_OUTPUT >> 20} MB"
            elif output.over.done():
                break
            elif left <= _POLL_SECONDS:
                limit = f"ran over {timeout:.3g} s"
            else:
                limit = await asyncio.to_thread(_excess, pid, settings, contained)
    finally:
        transport, _ = await starting
        system.kill_group(transport.get_pid())
        if not contained:
            kill_strays(mark)
        await asyncio.wait([output.closed], timeout=1)
        transport.close()
    status = None if limit else transport.get_returncode()
    return Exit(status, decode(bytes(output.data)), time.monotonic() - started, limit)


class _Output(asyncio.SubprocessProtocol):
    """Tells of the exit at once, though something left behind may still hold the pipe."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.over: asyncio.Future[None] = asyncio.Future()
        self.closed: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.data) <= MAX_OUTPUT:
            self.data += data

    def process_exited(self) -> None:
        self.over.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


def _excess(pid: int, settings: SandboxSettings, contained: bool) -> str:
    """Watched from outside: the kernel's own limits count the wrong things, and spare root."""
    memory = 0
    with contextlib.suppress(psutil.Error):
        top = psutil.Process(pid)
        tree = top.children(recursive=True)
        if len(tree) > settings.processes:
            return f"started over {settings.processes} processes"
        for process in (top, *tree):
            with contextlib.suppress(psutil.Error):
                memory += process.memory_info().rss
        with contextlib.suppress(OSError):  # What it writes is held in memory too.
            roots = [f"/proc/{last.pid}/root" for last in tree[-1:] if contained]
            memory += sum(
                shutil.disk_usage(root + sub).used for root in roots for sub in ("", "/dev")
            )
    return f"took over {settings.memory_mb} MB" if memory > settings.memory_mb << 20 else ""


def kill_strays(mark: str) -> None:
    """A daemon leaves its process group, but keeps its environment."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == mark:
                process.kill()
