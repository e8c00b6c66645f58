"""Bounds the JSON-RPC messages on standard input, which each protocol's library would read whole.

A message over the limit is read past. The library gets a small stand-in with the same id, which
the front answers with the refusal, so the conversation goes on.
"""

import contextlib
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from typing import IO, Any

MAX_MESSAGE = 64_000_000
TOO_LARGE = f"The message is over the limit of {MAX_MESSAGE:,} bytes, and was not read. Send less."

_PIECE = 1 << 20
_EDGE = 1000
_INTERNAL_ERROR = -32603
# A message has one large member, so its small ones stand at its two ends.
_MEMBER = rb'\s*"(?:jsonrpc|method|id)"\s*:\s*(?:-?\d+|"[\w$/.:-]*")\s*'
_OPENING = re.compile(rb"\A\s*\{(?:%s,)*" % _MEMBER)
_CLOSING = re.compile(rb"(?:,%s)*\}\s*\Z" % _MEMBER)


class BoundedFrames:
    """A stream of messages that each state their length, as LSP's do."""

    def __init__(self, stream: IO[bytes], call: dict[str, Any]) -> None:
        """`call` holds the method and parameters of a stand-in."""
        self._stream, self._call = stream, call

    def readline(self) -> bytes:
        return self._stream.readline(_PIECE)

    def read(self, size: int) -> bytes:
        if size <= MAX_MESSAGE:
            return self._stream.read(size)
        return _stand_in(self._pieces(size), self._call)

    def _pieces(self, size: int) -> Iterator[bytes]:
        while size and (piece := self._stream.read(min(size, _PIECE))):
            size -= len(piece)
            yield piece


def bound_lines(call: dict[str, Any]) -> None:
    """Put a filter in front of standard input, for a protocol with one message on each line."""
    source, (reading, writing) = os.fdopen(os.dup(0), "rb"), os.pipe()
    os.dup2(reading, 0)
    os.close(reading)

    def pieces(start: bytes) -> Iterator[bytes]:
        yield (piece := start)
        while not piece.endswith(b"\n") and (piece := source.readline(_PIECE)):
            yield piece

    def pass_on() -> None:
        with contextlib.suppress(OSError), os.fdopen(writing, "wb") as sink:
            while line := source.readline(MAX_MESSAGE + 1):
                is_over = len(line) > MAX_MESSAGE
                sink.write(_stand_in(pieces(line), call) + b"\n" if is_over else line)
                sink.flush()

    threading.Thread(target=pass_on, daemon=True).start()


def _stand_in(pieces: Iterable[bytes], call: dict[str, Any]) -> bytes:
    """For a request or notification, `call`. For an answer to one of our requests, an error."""
    head = tail = b""
    for piece in pieces:
        head, tail = head or piece[:_EDGE], (tail + piece[-_EDGE:])[-_EDGE:]
    ends = b"".join(_OPENING.findall(head) + _CLOSING.findall(tail))
    members: dict[str, Any] = {}
    with contextlib.suppress(ValueError):
        members = json.loads(b"{%s}" % b",".join(re.findall(_MEMBER, ends)))
    is_answer = "id" in members and "method" not in members
    rest = {"error": {"code": _INTERNAL_ERROR, "message": TOO_LARGE}} if is_answer else call
    return json.dumps(members | {"jsonrpc": "2.0"} | rest).encode()
