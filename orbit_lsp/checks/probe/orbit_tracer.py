"""Records which of the project's lines a test runs, and carries messages to Orbit."""

from __future__ import annotations

import dis
import json
import os
import signal
import socket
import sys
import threading
from typing import Any


class Channel:
    def __init__(self, address: str) -> None:
        # Tests may replace any of these, and a test's fork must not speak as well.
        self._dumps, self._loads, self._pid = json.dumps, json.loads, os.getpid()
        if sys.platform != "win32" and not os.path.isfile(address):
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.connect(address)
            self._lines = self._socket.makefile("rb")
        else:  # The form that orbit_lsp/core/sockets.py gives it on Windows.
            with open(address, "rb") as file:
                port, ours, theirs = file.read().split()
            self._socket = socket.create_connection(("127.0.0.1", int(port)))
            self._socket.sendall(ours)
            self._lines = self._socket.makefile("rb")
            self._lines.read(len(theirs))

    def send(self, message: Any) -> None:
        if os.getpid() == self._pid:
            self._socket.sendall(self._dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        return self._loads(self._lines.readline())

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


class Tracer:
    """`wanted` names the lines of interest by file. If it is empty, all of the project's are."""

    def __init__(self, root: str, wanted: dict[str, list[int]]) -> None:
        self._root = os.path.join(root, "")
        self._wanted = {path: set(lines) for path, lines in wanted.items()}
        self._lines: dict[Any, tuple[str, set[int]]] = {}
        self._unseen: dict[Any, set[int]] = {}
        self._paths: dict[str, str] = {}

    def __enter__(self) -> Tracer:
        threading.settrace(self.on_call)
        sys.settrace(self.on_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def take(self) -> dict[str, list[int]]:
        """The lines run since the last call."""
        found: dict[str, list[int]] = {}
        unseen, self._unseen = self._unseen, {}
        for code, rest in list(unseen.items()):
            path, lines = self._lines[code]
            found.setdefault(path, []).extend(lines - rest)
        return found

    def interrupt_after(self, seconds: float) -> None:
        """An endless loop has its lines too."""
        signal.signal(signal.SIGALRM, _time_is_up)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        sys.settrace(self.on_call)  # Python drops a tracer that meets the recursion limit.

    def path_of(self, code: Any) -> str:
        """Relative to the project, or empty for code from elsewhere."""
        name = code.co_filename
        if name not in self._paths:
            file = os.path.abspath(name)
            path = file[len(self._root) :] if file.startswith(self._root) else ""
            foreign = "site-packages" in path or (self._wanted and path not in self._wanted)
            self._paths[name] = "" if foreign or name.startswith("<") else path
        return self._paths[name]

    def on_call(self, frame: Any, *_: object) -> Any:
        code = frame.f_code
        path = self._paths.get(code.co_filename, True) and self.path_of(code)
        if not path:
            return None
        if code not in self._lines:
            lines = {line for _, line in dis.findlinestarts(code) if line}
            self._lines[code] = path, lines & self._wanted.get(path, lines)
        if code not in self._unseen:
            self._unseen[code] = self._lines[code][1] - {code.co_firstlineno}
        unseen = self._unseen[code]

        def on_line(frame: Any, *_: object) -> Any:
            unseen.discard(frame.f_lineno)
            frame.f_trace_lines = bool(unseen)
            return on_line

        return on_line if unseen else None


def _time_is_up(*_: object) -> None:
    raise TimeoutError
