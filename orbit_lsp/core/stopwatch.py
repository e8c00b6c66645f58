"""Time on the clock, for work that may overlap itself."""

import time
from typing import Self


class Stopwatch:
    """Runs while at least one `with` block of it is open."""

    def __init__(self) -> None:
        self._open = 0
        self._sum = 0.0

    @property
    def seconds(self) -> float:
        return self._sum + (time.monotonic() if self._open else 0)

    def __enter__(self) -> Self:
        self._open += 1
        if self._open == 1:
            self._sum -= time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._open -= 1
        if not self._open:
            self._sum += time.monotonic()
