"""Background processes that fronts share: started on demand, gone when idle.

A call is one connection to a user-only socket. The caller sends a line of JSON and reads lines
back: whether other calls are ahead of it, any number of events, then a result or an error. Closing
the connection cancels the call.
"""

import asyncio
import contextlib
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orbit_lsp.core import VERSION, errors, folders, sockets, system
from orbit_lsp.core.errors import OrbitError

Send = Callable[[Any], None]

_LONGEST_LINE = 256 << 20
_START_SECONDS = 60
_MOST_TRIES = 5

log = logging.getLogger(__name__)


def python_command(module: str, *arguments: str) -> list[str]:
    """Runs one of our modules with neither the current folder nor PYTHONPATH importable."""
    return [sys.executable, "-E", "-P", "-m", module, *arguments]


class Service:
    def __init__(self, name: str, title: str, command: list[str]) -> None:
        self._title = title
        self._command = command
        self._socket = folders.sockets() / f"{name}-{VERSION}.sock"
        self._log = folders.cache() / f"{name}.log"

    async def call(self, method: str, params: Any = None, on_event: Send | None = None) -> Any:
        """Call the service, starting it if need be.

        If it crashes before the call's first event, the call is made again: once if it was first
        in line, and more often if it was behind another, which is then the likelier cause. A
        service that is stopped on purpose removes its socket.
        """
        has_begun, times_first = False, 0

        def hear(event: Any) -> None:
            nonlocal has_begun
            has_begun = True
            if on_event:
                on_event(event)

        for _ in range(_MOST_TRIES):
            try:
                return await self._call(method, params, hear)
            except _CutOff as cut:
                times_first += not cut.was_behind
                if has_begun or times_first > 1 or not self._socket.exists():
                    break
        raise self._stopped()

    async def _call(self, method: str, params: Any, on_event: Send | None) -> Any:
        deadline = time.monotonic() + _START_SECONDS
        process = None
        while time.monotonic() < deadline:
            with contextlib.suppress(_NotRunning):
                return await _exchange(self._socket, method, params, on_event)
            # A process exits with 0 when it finds another one starting or just leaving.
            if process is None or process.poll() == 0:
                process = self._spawn()
            elif process.returncode:
                break
            await asyncio.sleep(0.02)
        raise OrbitError(f"The {self._title} did not start. Its log is {self._log}.", "crash")

    async def call_if_running(self, method: str) -> Any:
        try:
            return await _exchange(self._socket, method, None, None)
        except _NotRunning:
            return None
        except _CutOff:
            raise self._stopped() from None

    def _stopped(self) -> OrbitError:
        return OrbitError(
            f"The {self._title} stopped during the request. It restarts on the next one; "
            f"its log is {self._log}.",
            "crash",
        )

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as output:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._socket.parent,
                env=os.environ | _absolute_home(),
                **system.own_group(),
            )
        threading.Thread(target=process.wait, daemon=True).start()
        return process

    def serve(self, make: Callable[[], object], idle_seconds: float) -> None:
        """Be the service, unless another process already is. Does not return.

        Calls go to the methods of what `make` returns: `async def name(params, send)`.
        If it has `async def leave()`, that runs when the service is told to stop.
        """
        from filelock import FileLock, Timeout

        os.umask(0o077)
        with contextlib.suppress(Timeout), FileLock(self._socket.with_suffix(".lock"), timeout=2):
            asyncio.run(_Server(self._socket, self._log, make()).run(idle_seconds))
        os._exit(0)


async def stop_all() -> int:
    """Stop this user's services, and return how many there were."""
    stopped = 0
    for socket in folders.sockets().glob("*.sock"):
        with contextlib.suppress(_NotRunning, _CutOff):
            stopped += await _exchange(socket, "stop", None, None)
    return stopped


class _NotRunning(Exception):
    pass


class _CutOff(Exception):
    def __init__(self, was_behind: bool) -> None:
        self.was_behind = was_behind


def _absolute_home() -> dict[str, str]:
    return {"ORBIT_HOME": str(folders.config_file().parent)} if os.getenv("ORBIT_HOME") else {}


def _line(message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


async def _exchange(socket: Path, method: str, params: Any, on_event: Send | None) -> Any:
    async with contextlib.AsyncExitStack() as stack:
        try:
            reader, writer = await sockets.connect(socket, _LONGEST_LINE)
            stack.callback(writer.close)
            writer.write(_line([method, params]))
            is_behind = json.loads(await reader.readuntil())
        except (FileNotFoundError, ConnectionError, asyncio.IncompleteReadError):
            raise _NotRunning from None
        with contextlib.suppress(ConnectionError):
            while (line := await reader.readline()).endswith(b"\n"):
                match json.loads(line):
                    case {"result": result}:
                        return result
                    case {"error": kind, "message": message}:
                        raise getattr(errors, kind, OrbitError)(message)
                    case {"event": event} if on_event:
                        on_event(event)
        raise _CutOff(is_behind)


class _Server:
    def __init__(self, socket: Path, log_file: Path, methods: object) -> None:
        self._socket = socket
        self._log = log_file
        self._methods = methods
        self._calls = 0
        self._is_leaving = False
        self._last_call = time.monotonic()

    async def run(self, idle_seconds: float) -> None:
        await sockets.listen(self._socket, self._connected, _LONGEST_LINE)
        while self._socket.exists() or self._is_leaving:
            if not self._calls and time.monotonic() - self._last_call > idle_seconds:
                break
            await asyncio.sleep(1)
        self._exit()

    async def _stop(self, send: Send) -> None:
        self._is_leaving = True
        self._socket.unlink(missing_ok=True)
        try:
            if leave := getattr(self._methods, "leave", None):
                await leave()
        finally:
            send({"result": 1})
            self._exit()

    def _exit(self) -> None:
        # Threads may be deep in native code, so they are not waited for.
        self._socket.unlink(missing_ok=True)
        os._exit(0)

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Any) -> None:
            if not writer.is_closing():
                writer.write(_line(message))

        self._calls += 1
        try:
            method, params = json.loads(await reader.readline())
            send(self._calls > 1)
            if method == "stop":
                await self._stop(send)
            work = asyncio.create_task(self._answer(method, params, send))
            with contextlib.suppress(ConnectionError):
                await reader.read()
            work.cancel()
        finally:
            self._calls -= 1
            self._last_call = time.monotonic()
            writer.close()

    async def _answer(self, method: str, params: Any, send: Send) -> None:
        try:
            handler = getattr(self._methods, method)
            result = await handler(params, lambda event: send({"event": event}))
            send({"result": result})
        except OrbitError as error:
            send({"error": type(error).__name__, "message": str(error)})
        except Exception as error:
            log.exception("%s failed", method)
            # Its text may quote a key, which the log conceals.
            said = f"Internal {type(error).__name__} in {method}. Its log is {self._log}."
            send({"error": "OrbitError", "message": said})
