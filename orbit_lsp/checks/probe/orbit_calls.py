"""Makes the calls that Orbit orders, each in a fork, and tells what they did."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import io
import linecache
import math
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from orbit_probe import forked
from orbit_tracer import Channel

_ROOT = os.path.join(os.environ.get("ORBIT_ROOT", ""), "")
_IMPORT_SECONDS = 30
_LONGEST = 2000
_OUTSIDE = re.compile(
    r"(time|monotonic|perf_counter)(_ns)?|(utc)?now|today|localtime|astimezone|mktime|fromtimestamp"
    r"|u?random|getrandbits|open|l?stat|listdir|scandir|get(cwd|pid|uid|hostname)|uname|input"
    r"|connect|getaddrinfo|fork_exec|setlocale|localeconv|getsizeof|cpu_count|get_terminal_size"
)
_MACHINERY = re.compile(r"importlib|linecache|/logging/")


class _Hung(BaseException):
    pass


def serve() -> None:
    channel = Channel(os.environ.pop("ORBIT_PROBE"))
    modules: dict[str, Any] = {}
    for call in channel.receive()["calls"]:
        if (name := call["module"]["name"]) not in modules:
            channel.send("loading")
            modules[name] = _load(call["module"])
        if isinstance(modules[name], str):
            channel.send({"unloadable": modules[name]})
            continue
        job = {"call": call, "module": modules[name], "patience": [5 + 20 * call["seconds"]]}
        channel.send({"seen": next(iter(forked(_observe, job)), None)})


def _load(about: Any) -> Any:
    """The module, or why it cannot be had."""
    sys.path.insert(0, os.path.join(_ROOT, about["top"]))
    try:
        with _limited(signal.ITIMER_REAL, signal.SIGALRM, _IMPORT_SECONDS):
            module = importlib.import_module(about["name"])
    except BaseException as error:
        return f"{type(error).__name__}: {error}"[:200]
    is_ours = os.path.realpath(getattr(module, "__file__", None) or "").endswith(about["path"])
    return module if is_ours else f"another module has the name {about['name']}"


@contextlib.contextmanager
def _limited(timer: int, number: int, seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Hung

    signal.signal(number, stop)
    signal.setitimer(timer, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(timer, 0)


def _observe(job: Any) -> Iterator[Any]:
    call, module = job["call"], job["module"]
    seen = _attempt(call, module)
    if seen and not seen.get("is_equal") and not seen.get("is_hung"):
        outside: list[str] = []

        def watch(frame: Any, event: str, function: Any) -> None:
            is_os = event == "call" and frame.f_code.co_filename.endswith(("/os.py", "frozen os>"))
            if is_os or (event == "c_call" and _OUTSIDE.fullmatch(function.__name__)):
                files = [entry.f_code.co_filename for entry, _ in traceback.walk_stack(frame)]
                if not any(map(_MACHINERY.search, files)) and not _is_event_loop(files):
                    outside.append(event)

        again = _attempt(dict(call, seconds=10 * call["seconds"]), module, watch) or {}
        is_same = again.get("is_hung") or again.get("text") == seen["text"]
        seen["is_unsteady"] = bool(outside) or not is_same
    yield seen


def _is_event_loop(files: list[str]) -> bool:
    """Whether asyncio made a call for itself. `files` are the stack's, innermost first."""
    return "/asyncio/" in next((f for f in files if "/asyncio/" in f or f.startswith(_ROOT)), "")


def _attempt(call: Any, module: Any, watch: Any = None) -> Any:
    """None if the example itself cannot run."""
    needs, scope = _scope(call, module)
    seen: dict[str, Any] = {"needs": needs}
    is_set_up = False
    try:
        with _limited(signal.ITIMER_VIRTUAL, signal.SIGVTALRM, call["seconds"]):
            sys.setprofile(watch)
            try:
                for step in call["setup"]:
                    exec(step, scope)
                expected = eval(call["expected"] or "None", scope)
                is_set_up = True
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    value = eval(f"({call['code']}\n)", scope)
                seen["prints"] = bool(printed.getvalue())
            finally:
                sys.setprofile(None)
            seen.update(value=_encoded(value), expected=_encoded(expected))
            seen["text"] = repr(value)[:_LONGEST]
            is_type = call["outcome"] == "is a"
            is_equal = isinstance(value, expected) if is_type else value == expected
            seen["is_equal"] = is_equal is True or call["outcome"] == "runs"
    except _Hung as error:
        seen.update(_failure(error), is_hung=True, error="")
    except Exception as error:
        seen.update(_failure(error))
        *_, (last, _) = traceback.walk_tb(error.__traceback__)
        if last.f_code.co_filename == "<string>":  # The example's own code failed.
            seen["frames"] = []
        if is_set_up and isinstance(expected, type) and isinstance(error, expected):
            seen["error"] = call["expected"]
    return seen if is_set_up else None


def _scope(call: Any, module: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """The names that the code uses and does not define, as a test would import them."""
    used: set[str] = set()
    bound: set[str] = set()

    with contextlib.suppress(SyntaxError, ValueError):
        for code in (*call["setup"], f"({call['code']}\n)", call["expected"]):
            nodes = list(ast.walk(ast.parse(code)))
            names = [node for node in nodes if isinstance(node, ast.Name)]
            bound |= {n.asname or n.name.split(".")[0] for n in nodes if isinstance(n, ast.alias)}
            used |= {name.id for name in names if isinstance(name.ctx, ast.Load)} - bound
            bound |= {name.id for name in names}
    package = module.__name__.partition(".")[0]
    needs, scope = {}, {"__name__": module.__name__}
    for name in used:
        holder = module if name in vars(module) else sys.modules[package]
        if name in vars(holder) and (holder is module or not hasattr(builtins, name)):
            scope[name] = value = vars(holder)[name]
            needs[name] = "" if value is sys.modules.get(name) else holder.__name__
        elif name == package:
            needs[name], scope[name] = "", holder
    return needs, scope


def _failure(error: BaseException) -> dict[str, Any]:
    stack = [
        (os.path.abspath(frame.f_code.co_filename), line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename not in ("<string>", __file__)
    ]
    own = [e for e in stack if e[0].startswith(_ROOT) and not re.search("site-packages|<", e[0])]
    last = linecache.getline(*own[-1][:2]) if own else ""
    return {
        "error": type(error).__name__,
        "text": str(error)[:_LONGEST],
        "frames": list(dict.fromkeys((file[len(_ROOT) :], *rest) for file, *rest in own))[-8:],
        "is_own": own[-1:] == stack[-1:],
        "is_deliberate": bool(re.search(r"\b(raise|assert)\b", last)),
    }


def _encoded(value: Any, depth: int = 0) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": repr(value)}
    if value is None or isinstance(value, (bool, float)):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() < 1000 else {"number": hex(value)[:_LONGEST]}
    if isinstance(value, str):
        return value[: 10 * _LONGEST]
    if isinstance(value, bytes):
        return {"bytes": value[:_LONGEST].hex()}
    if depth < 8 and isinstance(value, (list, tuple, set, frozenset, dict)):
        items = list(value.items() if isinstance(value, dict) else value)
        parts = [_encoded(item, depth + 1) for item in items[:_LONGEST]]
        if isinstance(value, (list, tuple)):
            return parts
        return {"map" if isinstance(value, dict) else "set": sorted(parts, key=repr)}
    return {"object": type(value).__name__}
