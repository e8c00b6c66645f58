"""What the user types or pipes. A Windows console cannot be waited on, and edits lines itself."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from orbit_lsp.workspace.text import decode_document

_HISTORY_LENGTH = 500
_WIDEST_CHARACTER = 4


def read_past(stream: IO[bytes], limit: int) -> str:
    """All its text, or enough to be refused as over `limit` characters. It may never end."""
    return decode_document(stream.read(_WIDEST_CHARACTER * (limit + 1)))


if sys.platform == "win32":
    import msvcrt

    async def typed_line() -> str | None:
        line = ""
        while True:
            while not msvcrt.kbhit():
                await asyncio.sleep(0.02)
            if (key := msvcrt.getwche()) in "\r\x1a":  # Enter, or Ctrl-Z.
                print(file=sys.stderr)
                return line if key == "\r" else None
            line = line[:-1] if key == "\b" else line + key

    @contextlib.contextmanager
    def line_editing(history: Path) -> Iterator[None]:
        yield

else:
    import termios

    async def typed_line() -> str | None:
        """None at the end of input. If it is cancelled, what was half typed is dropped."""
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, typed.set)
        try:
            await typed.wait()
        except asyncio.CancelledError:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            raise
        finally:
            loop.remove_reader(sys.stdin)
        return os.fsdecode(os.read(sys.stdin.fileno(), 1 << 16)) or None

    @contextlib.contextmanager
    def line_editing(history: Path) -> Iterator[None]:
        """Gives `input` the arrow keys, and the lines of earlier chats."""
        import readline

        history.touch(mode=0o600)
        with contextlib.suppress(OSError):  # libedit refuses an empty file.
            readline.read_history_file(history)
        readline.set_history_length(_HISTORY_LENGTH)
        try:
            yield
        finally:
            readline.write_history_file(history)
