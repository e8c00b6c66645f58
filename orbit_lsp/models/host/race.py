"""Compares timings on a machine whose speed changes from one second to the next.

The runners take short turns, and only the times of the same round are compared.
"""

from collections.abc import Callable, Iterable, Mapping
from statistics import median

_FEWEST_ROUNDS = 3
_HOPELESS = 1.15

Runner = Callable[[], float]
"""Does one round, and returns its seconds."""


def race(runners: Mapping[str, Runner], rounds: Iterable[object]) -> dict[str, list[float]]:
    """The seconds of each round. Whoever is twice running far behind the first runner drops out."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    holder, *rivals = runners
    for number, _ in enumerate(rounds):
        if not rivals:
            break
        for name in [holder, *rivals][:: -1 if number % 2 else 1]:
            times[name].append(runners[name]())
        if number:
            rivals = [r for r in rivals if min(_ratios(times[r], times[holder])[-2:]) < _HOPELESS]
    return times


def ratio(rival: list[float], holder: list[float]) -> float:
    return median(_ratios(rival, holder))


def wins(rival: list[float], holder: list[float], margin: float) -> bool:
    """Whether it is ahead by `margin` in the typical round, and behind in at most one of five."""
    ratios = _ratios(rival, holder)
    return (
        len(ratios) >= max(_FEWEST_ROUNDS, len(holder))
        and median(ratios) <= 1 - margin
        and sum(each >= 1 for each in ratios) <= len(ratios) // 5
    )


def _ratios(rival: list[float], holder: list[float]) -> list[float]:
    return [a / b for a, b in zip(rival, holder, strict=False)]
