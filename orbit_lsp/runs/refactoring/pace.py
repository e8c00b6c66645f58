"""Tells how far a run of many sites has come, and how long the rest will take."""

import time
from collections.abc import Callable, Sequence

from orbit_lsp.core.events import Emit, Event, Progress


class Pace:
    def __init__(
        self, sizes: Sequence[float], emit: Emit, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`sizes` says how much work each site is, in any unit."""
        self._sizes, self._emit, self._clock = sizes, emit, clock
        self._total, self._done, self._number = sum(sizes), 0.0, 0
        self._since: float | None = None
        self._left = ""
        self._begun: set[object] = set()

    def begin(self, title: str, site: object = None) -> None:
        """A site starts, or starts over. The first does not count, as it also loads the model."""
        if site is not None and site in self._begun:
            return self(Progress(title))
        self._begun.add(site)
        if self._number:
            self._done += self._sizes[self._number - 1]
            if self._since is None:
                self._since = self._clock()
            else:
                rate = (self._clock() - self._since) / (self._done - self._sizes[0])
                self._left = f", {_roughly(rate * (self._total - self._done))} left"
        self._number += 1
        return self(Progress(title))

    def __call__(self, event: Event) -> None:
        """Passes on an event from the present site."""
        if isinstance(event, Progress):
            done = self._done + (event.fraction or 0) * self._sizes[self._number - 1]
            message = f"{self._number}/{len(self._sizes)} {event.message}{self._left}"
            event = Progress(message, done / self._total)
        self._emit(event)


def _roughly(seconds: float) -> str:
    return (
        f"about {round(seconds / 60)} min"
        if seconds > 90
        else f"about {max(round(seconds / 5), 1) * 5} s"
    )
