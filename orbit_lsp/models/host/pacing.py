"""Decides how long a draft to check.

A batch costs far less than its tokens one by one, but all that follows the first wrong guess is
wasted. The pacer learns both sides of that trade as it goes: what each batch size costs on this
machine, and how often this model rejects each kind of guess.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from statistics import median
from typing import Annotated

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from orbit_lsp.models.host.drafts import Guess

# Matrix kernels work in tiles, so a batch that fills its last tile is the cheapest per token.
SIZES = (1, 2, 4, 8, 16, 32, 64, 96, 128)
_READINGS_TRUSTED = 3
_STEPS_REMEMBERED = 2000
_LEARNING_RATE = 0.05
# Where it is not measured, a batch's cost is taken to grow with this power of its size.
_GROWTH = 0.6

# The log-odds that a guess is wrong is the sum of its traits' weights. They start from a fit to
# recorded edits of standard-library functions, and then follow the model in use.
_WEIGHTS = {
    # Where the guess comes from.
    "forced": -4.0,
    "near": -2.5,
    "far": -0.7,
    "prompt": -1.2,
    # In prose a short match is mostly chance, so only a quotation that is under way pays.
    "prose": 2.0,
    # How long the copy has run: the number of bits in that length.
    "run 1": 1.6,
    "run 2": 0.3,
    "run 3": -0.6,
    "run 4": -0.8,
    "run 5": -2.2,
    "run 6": -2.6,
    # Where edits tend to happen.
    "opening": 1.7,
    "parameter end": 2.4,
    "first statement": 0.9,
    "line start": 0.8,
    "line end": 0.8,
    "named": 1.7,
    "missed before": 2.4,
    "due": 1.3,
    "last chance": 3.0,
    # What the model made of this place in an earlier batch.
    "doubted": 3.5,
    "confirmed": -1.0,
}


class Lessons(BaseModel):
    """What a pacer starts from."""

    costs: dict[PositiveInt, PositiveFloat] = {}
    """Seconds for a batch of each size."""
    shifts: dict[str, Annotated[float, Field(gt=-20, lt=20)]] = {}
    """How far each trait's weight has moved."""


class Pacer:
    def __init__(self, redoes_on_miss: bool, lessons: Lessons | None = None) -> None:
        lessons = lessons or Lessons()
        self._usual_costs = lessons.costs
        self._redoes_on_miss = redoes_on_miss
        self._weights = defaultdict(float, _WEIGHTS)
        for trait, shift in lessons.shifts.items():
            self._weights[trait] += shift
        self._readings: dict[int, deque[tuple[int, float]]] = {s: deque(maxlen=8) for s in SIZES}
        self._steps = 0

    def choose(self, guesses: Iterable[Guess], ahead: int = 1) -> list[Guess]:
        """The guesses that promise most tokens a second, in a batch that has `ahead` already."""
        costs = self._costs()
        offered = list(islice(guesses, max(0, SIZES[-1] - ahead)))
        unavoidable = _cost(costs, ahead) - costs[1]
        best, best_rate = 0, 1 / costs[1]
        expected = survival = 1.0
        for count, guess in enumerate(offered, 1):
            survival *= 1 - self._risk(guess)
            expected += survival
            if count + ahead in SIZES or count == len(offered):
                cost = max(_cost(costs, count + ahead) - unavoidable, costs[1])
                if self._redoes_on_miss:
                    cost += (1 - survival) * _cost(costs, round(expected))
                if expected / cost > best_rate:
                    best, best_rate = count, expected / cost
                if survival < 0.05:
                    break
        return offered[:best]

    def record(self, guesses: list[Guess], accepted: int, size: int, seconds: float) -> None:
        self._steps += 1
        if size in SIZES:
            self._readings[size].append((self._steps, seconds))
        for number, guess in enumerate(guesses[: accepted + 1]):
            surprise = (number == accepted) - self._risk(guess)
            for trait in guess.traits:
                self._weights[trait] += _LEARNING_RATE * surprise

    def lessons(self) -> Lessons:
        shifts = {trait: weight - _WEIGHTS.get(trait, 0) for trait, weight in self._weights.items()}
        return Lessons.model_construct(costs=self._measured_costs(), shifts=shifts)

    def _risk(self, guess: Guess) -> float:
        return 1 / (1 + math.exp(-sum(self._weights[trait] for trait in guess.traits)))

    def _costs(self) -> dict[int, float]:
        """Seconds for each size. One that is not measured yet keeps its usual proportion."""
        measured, usual = self._measured_costs(), self._usual_costs
        pace = median([measured[size] / usual[size] for size in measured.keys() & usual] or [1])
        known = {size: pace * seconds for size, seconds in usual.items()} | measured or {1: 1.0}
        return {size: known.get(size) or _hoped_for(size, known) for size in SIZES}

    def _measured_costs(self) -> dict[int, float]:
        """Other processes only ever add time, so the best reading counts."""
        best = {}
        for size, readings in self._readings.items():
            recent = [time for step, time in readings if self._steps - step < _STEPS_REMEMBERED]
            if len(recent) >= _READINGS_TRUSTED:
                best[size] = min(recent)
        return best


def _hoped_for(size: int, measured: dict[int, float]) -> float:
    """A low guess, so that the size gets tried."""
    if larger := min((known for known in measured if known > size), default=0):
        return measured[larger] * size / larger
    smaller = max(measured)
    return float(measured[smaller] * (size / smaller) ** _GROWTH)


def _cost(costs: dict[int, float], size: int) -> float:
    above = next((known for known in SIZES if known >= size), SIZES[-1])
    return float(costs[above] * (size / above) ** _GROWTH)
