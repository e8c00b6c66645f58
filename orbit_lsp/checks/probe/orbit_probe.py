"""A pytest plugin that tells Orbit of each test, and can stay warm to try candidates.

It talks in lines of JSON over the socket named by ORBIT_PROBE, and first reads its orders:
`only` lists the tests or files to run, and `serve` asks it to wait for jobs once it has collected.
"""

from __future__ import annotations

import contextlib
import gc
import inspect
import json
import os
import select
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

from orbit_tracer import Channel, Tracer

_LONGEST_TEXT = 6000


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    # A pytest that the tests start themselves must not report as well.
    address = os.environ.pop("ORBIT_PROBE", None)
    if address:
        plugin = _Plugin(Channel(address))
        early_config.pluginmanager.register(plugin)
        if (plugin.only or plugin.serves) and early_config.pluginmanager.hasplugin("xdist"):
            args.append("-n0")


class _Plugin:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._root = os.environ["ORBIT_ROOT"]
        self._is_whole = True
        orders = channel.receive()
        self.only = set(orders.get("only", ()))
        self.serves = orders.get("serve")

    def pytest_configure(self, config: Any) -> None:
        self._files = {str(config.rootpath / test.partition("::")[0]) for test in self.only}
        self._files |= {os.path.abspath(test) for test in self.only}

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        unwanted = self.only and collection_path.suffix and str(collection_path) not in self._files
        return (
            True
            if unwanted and collection_path.stem != "__init__" and collection_path.is_file()
            else None
        )

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.only:
            files = {os.path.abspath(test) for test in self.only}
            items[:] = [
                item for item in items if item.nodeid in self.only or str(item.path) in files
            ]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._is_whole = False
            self._tell(report, "failed")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._channel.send({"test": nodeid, "outcome": "started"})

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not self.serves and (report.when == "call" or not report.passed):
            self._tell(report, report.outcome)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        whole = (
            self._is_whole
            and exitstatus in (0, 1)
            and not (session.shouldfail or session.shouldstop)
        )
        self._channel.send({"collected": session.testscollected, "whole": whole})

    def pytest_runtestloop(self, session: Any) -> None:
        if self.serves:
            _Server(self._root, session.items).serve(self._channel)

    def _tell(self, report: Any, outcome: str) -> None:
        text = _described(report)[-_LONGEST_TEXT:] if outcome == "failed" else ""
        seconds = getattr(report, "duration", 0)
        self._channel.send(
            {"test": report.nodeid, "outcome": outcome, "text": text, "seconds": seconds}
        )


def _described(report: Any) -> str:
    """The frames and the error, without the source that pytest prints around them."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if not crash:
        return str(report.longreprtext)
    places = [
        getattr(entry, "reprfileloc", None) for entry in report.longrepr.reprtraceback.reprentries
    ]
    frames = [f"{place.path}:{place.lineno}" for place in [*places, crash] if place]
    return "\n".join(
        [
            *frames[:2],
            *frames[2:][-20:],
            *(f"E {line[:300]}" for line in crash.message.splitlines()[:12]),
        ]
    )


class _Server:
    """Runs each job in a fork, so that the imports and the collection are paid for once."""

    def __init__(self, root: str, items: list[Any]) -> None:
        self._root = root
        self._items = {item.nodeid: item for item in items}
        self._functions: dict[tuple[str, int, str], list[Any]] = {}
        for thing in gc.get_objects():
            if type(thing) is type(_described):
                code = thing.__code__
                self._functions.setdefault(_key(code, code.co_filename), []).append(thing)
        for item in items:  # Formatting a traceback takes longer than most tests.
            item.repr_failure = item._repr_failure_py = lambda *_, **__: ""
        gc.freeze()

    def serve(self, channel: Channel) -> None:
        while True:
            job = channel.receive()
            work = self._trace if "trace" in job else self._try
            channel.send(forked(work, job))

    def _try(self, job: Any) -> Iterator[Any]:
        """Whether each test passes with the patch, up to the first that does not."""
        try:
            if job["patch"] and not self._patch(**job["patch"]):
                yield None
                return
        except SyntaxError:
            yield False
            return
        for passed in self._run(job["tests"]):
            yield passed
            if not passed:
                return

    def _trace(self, job: Any) -> Iterator[Any]:
        """The lines that each test runs, for as many tests as there is time for."""
        deadline = time.monotonic() + job["seconds"]
        with Tracer(self._root, job["trace"]) as tracer:
            tracer.interrupt_after(job["seconds"])
            for _ in self._run(job["tests"]):
                yield tracer.take()
                tracer.interrupt_after(job["seconds"])
                if time.monotonic() > deadline:
                    return

    def _run(self, tests: list[str]) -> Iterator[bool]:
        from _pytest.runner import runtestprotocol

        items = [self._items.get(test) for test in tests]
        for item, following in zip(items, [*items[1:], None]):
            reports = runtestprotocol(item, log=False, nextitem=following) if item else []
            yield bool(reports) and all(report.passed for report in reports)

    def _patch(self, path: str, old: str, new: str) -> bool:
        """Give the live functions their new code. Each text is one function at its own line."""
        file = os.path.join(self._root, path)
        before, after = (
            list(_functions(compile(text, file, "exec", dont_inherit=True))) for text in (old, new)
        )
        if [code.co_name for code in before] != [code.co_name for code in after]:
            del before[1:]
        swaps = [
            (f, new)
            for old, new in zip(before, after)
            for f in self._functions.get(_key(old, file), ())
        ]
        if any(function.__code__.co_freevars != code.co_freevars for function, code in swaps):
            return False
        for function, code in swaps:
            function.__code__ = code
        return bool(swaps)


def _key(code: Any, file: str) -> tuple[str, int, str]:
    return os.path.abspath(file), code.co_firstlineno, code.co_name


def _functions(code: Any) -> Iterator[Any]:
    for inner in filter(inspect.iscode, code.co_consts):
        if inner.co_flags & inspect.CO_NEWLOCALS:
            yield inner
        yield from _functions(inner)


def forked(work: Callable[[Any], Iterator[Any]], job: Any) -> list[Any]:
    """What `work` yields in a child, which is killed if a test outlasts its `patience`."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.setsid()
            for result in work(job):
                os.write(writing, json.dumps(result).encode() + b"\n")
            os.write(writing, b"\0")
        finally:
            os._exit(0)
    os.close(writing)
    data = b""
    while not data.endswith(b"\0"):
        patience = job["patience"][min(data.count(b"\n"), len(job["patience"]) - 1)]
        piece = os.read(reading, 1 << 20) if select.select([reading], [], [], patience)[0] else b""
        if not piece:
            break
        data += piece
    os.close(reading)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return [json.loads(line) for line in data.split(b"\n")[:-1]]
