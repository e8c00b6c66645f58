"""What Windows does in another way than Linux and macOS: processes, signals, the shell and paths.

Sockets are in `sockets.py`, and the keyboard is in `cli/keyboard.py`.
"""

import asyncio
import contextlib
import ctypes
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from orbit_lsp.core.errors import UsageError

IS_WINDOWS = sys.platform == "win32"
ENVIRONMENTS = [f"{name}/{'Scripts' if IS_WINDOWS else 'bin'}" for name in (".venv", "venv", "env")]
"""Where a project's virtual environment may have its programs."""

_CPU_INFO = Path("/proc/cpuinfo")


def user_id() -> int:
    """As `stat` gives an owner. Windows gives 0 for all, but shares no temporary folder."""
    if sys.platform == "win32":
        return 0
    return os.getuid()


def own_group() -> dict[str, Any]:
    """The arguments of `Popen` that part a child from our terminal and its Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def kill_group(pid: int) -> None:
    """End a process that was started in its `own_group`, with all that it started."""
    if sys.platform == "win32":
        kill_tree(pid)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def kill_tree(pid: int) -> None:
    """Windows cannot kill a group, so the descendants are found by their parents."""
    import psutil

    with contextlib.suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()


def lower_priority() -> None:
    if sys.platform == "win32":
        import psutil

        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)


def ending_signals() -> list[signal.Signals]:
    """Those that ask a process to end, or say that its terminal has gone."""
    if sys.platform == "win32":
        return [signal.SIGTERM, signal.SIGBREAK]
    return [signal.SIGTERM, signal.SIGHUP]


def on_signal(number: signal.Signals, callback: Callable[[], object]) -> None:
    """Have the running event loop answer a signal."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))
    else:
        loop.add_signal_handler(number, callback)


def c_library() -> ctypes.CDLL:
    return ctypes.CDLL("msvcrt" if IS_WINDOWS else None)


def processor() -> list[str]:
    """What identifies the CPU's model. The last is the most readable."""
    with contextlib.suppress(OSError), _CPU_INFO.open(encoding="utf-8") as about:
        return re.findall(r"^(?:model|model name|CPU part)\s*: (.*)", about.read(1024), re.M)
    return [platform.processor()]


def vector_instructions() -> set[str]:
    """Those of this CPU that make llama.cpp several times faster, by its names for them."""
    if sys.platform == "win32":
        is_present = ctypes.windll.kernel32.IsProcessorFeaturePresent
        numbers = {"AVX2": 40, "AVX512": 41, "DOTPROD": 43}
        return {name for name, number in numbers.items() if is_present(number)}
    said = ""
    with contextlib.suppress(OSError):
        if sys.platform == "darwin":
            said = subprocess.run(["sysctl", "hw.optional"], capture_output=True, text=True).stdout
        else:
            said = _CPU_INFO.read_text("utf-8")
    flags = {"AVX2": "avx2(_0)?", "AVX512": "avx512f", "DOTPROD": "(asimddp|FEAT_DotProd)"}
    return {name for name, flag in flags.items() if re.search(rf"\b{flag}\b(?!: 0)", said)}


def shell() -> str:
    """Checks are POSIX commands everywhere. Git for Windows brings a shell that runs them."""
    if not IS_WINDOWS:
        return "/bin/sh"
    git = shutil.which("git")
    for folder in Path(git).parents[1:3] if git else ():
        if (found := folder / "bin" / "sh.exe").is_file():
            return str(found)
    raise UsageError("Checks need the shell of Git for Windows. Install it, or pass --no-check.")


def link_folder(link: Path, folder: Path) -> None:
    """Windows keeps symbolic links for administrators, but lets anybody make a junction."""
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(str(folder), str(link))
    else:
        link.symlink_to(folder)


def split_command(command: str) -> list[str]:
    """A command from a variable such as EDITOR. On Windows, a backslash is part of a path."""
    return shlex.split(command.replace("\\", "/") if IS_WINDOWS else command)


def path_of(uri: str) -> Path:
    """The path in a `file:` URI. Editors differ over the case of a drive's letter."""
    url = urlsplit(uri)
    path = unquote(url.path, errors="surrogateescape")
    path = re.sub("^/([a-zA-Z]):", lambda drive: f"/{drive[1].lower()}:", path)
    if IS_WINDOWS and url.netloc not in ("", "localhost"):
        return Path(f"//{url.netloc}{path}")
    return Path(re.sub("^/(?=[a-z]:)", "", path) if IS_WINDOWS else path)
