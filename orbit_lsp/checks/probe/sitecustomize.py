"""Traces a Python check that is not pytest. Each function named test… counts as one test."""

from __future__ import annotations

import atexit
import os
from typing import Any

from orbit_tracer import Channel, Tracer


class _WholeRun(Tracer):
    def __init__(self, channel: Channel) -> None:
        super().__init__(os.environ["ORBIT_ROOT"], {})
        self._channel = channel
        self._test = ""

    def on_call(self, frame: Any, *_: object) -> Any:
        if frame.f_code.co_name.startswith("test") and self.path_of(frame.f_code):
            self.report()
            self._test = frame.f_code.co_name
        return super().on_call(frame)

    def report(self) -> None:
        self._channel.send({"test": self._test, "lines": self.take()})


def _start(address: str) -> None:
    channel = Channel(address)
    tracer = _WholeRun(channel)
    atexit.register(channel.close)
    atexit.register(tracer.report)
    tracer.interrupt_after(channel.receive()["seconds"])


if "ORBIT_PROBE" in os.environ:
    _start(os.environ["ORBIT_PROBE"])
