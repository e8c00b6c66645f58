"""Compares timings on a machine whose speed changes from one second to the next.

The runners take short turns, and only the times of the same round are compared.
"""

from collections.abc import Callable, Iterable, Mapping
from statistics import median

FEWEST_ROUNDS = 3
_LEVEL = 0.98
_HOPELESS = 1.25

Runner = Callable[[], float]
"""Does one round, and returns its seconds."""


def race(
    runners: Mapping[str, Runner], rounds: Iterable[object], most: int
) -> dict[str, list[float]]:
    """The seconds of each round, of `most` at most. Whoever cannot beat the first drops out."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    holder, *rivals = runners
    for number, _ in enumerate(rounds):
        if not rivals:
            break
        for name in [holder, *rivals][:: -1 if number % 2 else 1]:
            times[name].append(runners[name]())
        so_far = {name: _ratios(times[name], times[holder]) for name in rivals}
        rivals = [name for name, r in so_far.items() if _is_steady(r, most) and min(r) < _HOPELESS]
    return times


def ratio(rival: list[float], holder: list[float]) -> float:
    return median(_ratios(rival, holder))


def wins(rival: list[float], holder: list[float], margin: float) -> bool:
    """Whether it is ahead by `margin` in the typical round, and ahead at all in four of five."""
    ratios = _ratios(rival, holder)
    return (
        len(ratios) >= max(FEWEST_ROUNDS, len(holder))
        and median(ratios) <= 1 - margin
        and _is_steady(ratios, len(ratios))
    )


def _is_steady(ratios: list[float], rounds: int) -> bool:
    return sum(each >= _LEVEL for each in ratios) <= rounds // 5


def _ratios(rival: list[float], holder: list[float]) -> list[float]:
    return [a / b for a, b in zip(rival, holder, strict=False)]
