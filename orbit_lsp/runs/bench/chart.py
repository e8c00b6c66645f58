"""Draws every task's ratio as a dot, on one line for each comparison."""

import math
from collections.abc import Callable, Sequence

from orbit_lsp.reports.canvas import HEIGHT, WIDTH, Canvas, span
from orbit_lsp.runs.bench.ratios import COMPARISONS, Comparison, Pair, spread_of
from orbit_lsp.runs.bench.rows import Row

_INK, _FAINT, _GRID, _BAND, _LOSS = "#1f2328", "#59636e", "#e1e4e8", "#d6e6fa", "#fbeeee"
_BOTH_RIGHT, _OTHER, _TARGET = "#0b62c4", "#9aa3ad", "#d9730d"
_MARGIN, _LEFT, _RIGHT, _TOP, _BOTTOM = 32, 400, WIDTH - 150, 130, HEIGHT - 70
_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def draw_chart(rows: Sequence[Row]) -> str:
    lines = [(one, pairs) for one in COMPARISONS if (pairs := one.pairs(rows))]
    ratios = [0.5, 20.0, *(pair.ratio for _, pairs in lines for pair in pairs)]
    low, high = math.log(min(ratios) / 1.1), math.log(max(ratios) * 1.1)

    def x_of(ratio: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log(ratio) - low) / (high - low), 1)

    canvas = Canvas("#ffffff")
    canvas.text(_MARGIN, 50, "How many times sooner Orbit has an edit ready", 28, _INK, WIDTH, True)
    _legend(canvas)
    canvas.box(_LEFT, _TOP, x_of(1) - _LEFT, _BOTTOM - _TOP, _LOSS, radius=0)
    canvas.text(_LEFT, _BOTTOM + 50, "Left of 1x, the peer is sooner.", 16, _FAINT, WIDTH)
    for tick in (tick for tick in _TICKS if low <= math.log(tick) <= high):
        canvas.box(x_of(tick), _TOP, 1, _BOTTOM - _TOP, _FAINT if tick == 1 else _GRID, radius=0)
        label = f"{tick}x"
        canvas.text(x_of(tick) - span(label, 16) / 2, _BOTTOM + 24, label, 16, _FAINT, WIDTH)
    for number, (one, pairs) in enumerate(lines):
        _line(canvas, one, pairs, _TOP + (_BOTTOM - _TOP) * (number + 0.5) // len(lines), x_of)
    return canvas.svg()


def _legend(canvas: Canvas) -> None:
    marks = {
        "a task that both got right": (9, 9, _BOTH_RIGHT, 5),
        "another task": (9, 9, _OTHER, 5),
        "middle half": (24, 18, _BAND, 2),
        "median": (3, 20, _INK, 0),
        "target": (3, 20, _TARGET, 0),
    }
    x = float(_MARGIN)
    for label, (width, height, colour, radius) in marks.items():
        canvas.box(x, 88 - height / 2, width, height, colour, radius=radius)
        x = canvas.text(x + width + 8, 94, label, 16, _FAINT, WIDTH) + 28


def _line(
    canvas: Canvas, one: Comparison, pairs: list[Pair], y: float, x_of: Callable[[float], float]
) -> None:
    spread = spread_of(pairs)
    assert spread
    right = f"right: Orbit {spread.ours_right}, peer {spread.peer_right}, of {spread.tasks}"
    canvas.text(_MARGIN, y - 3, one.title, 20, _INK, _LEFT - _MARGIN, True)
    canvas.text(_MARGIN, y + 21, right, 16, _FAINT, _LEFT - _MARGIN)
    left = x_of(spread.lower_quartile)
    canvas.box(left, y - 22, round(x_of(spread.upper_quartile) - left, 1), 44, _BAND, radius=2)
    for number, pair in enumerate(pairs):
        aside = (number * 3 + 3) % 7 * 5 - 15  # So that close dots do not hide each other.
        colour = _BOTH_RIGHT if pair.are_both_right else _OTHER
        canvas.box(x_of(pair.ratio) - 4, y + aside - 4, 8, 8, colour, radius=4)
    if one.target:
        canvas.box(x_of(one.target) - 1.5, y - 30, 3, 60, _TARGET, radius=0)
    canvas.box(x_of(spread.median) - 1.5, y - 26, 3, 52, _INK, radius=0)
    canvas.text(_RIGHT + 24, y + 9, f"{spread.median:.1f}x", 26, _INK, WIDTH - _RIGHT, True)
