"""Pairs the rows of Orbit and a peer, and says how many times as long the peer took."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from orbit_lsp.runs.bench.rows import Contestant, Row
from orbit_lsp.runs.bench.tasks import LONG_REGION


@dataclass(frozen=True)
class Pair:
    ours: Row
    peer: Row
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.ours.seconds

    @property
    def are_both_right(self) -> bool:
        return self.ours.is_right and self.peer.is_right


@dataclass(frozen=True)
class Comparison:
    title: str
    target: float | None
    ours: Contestant
    peer: Contestant
    is_peer_cold: bool
    """Then its wait includes reading the code."""
    least_lines: int = 0

    def pairs(self, rows: Sequence[Row]) -> list[Pair]:
        """A run that did not finish has no time to compare."""
        peers = {row.task: row for row in rows if row.contestant == self.peer and row.is_finished}
        return [
            Pair(row, peer, peer.seconds + peer.prewarm_seconds * self.is_peer_cold)
            for row in rows
            if row.contestant == self.ours and row.lines >= self.least_lines
            if (peer := peers.get(row.task))
        ]


RESTED = Comparison("Cursor rested, peer cold", 3, "orbit", "function", True)
PREWARMED = Comparison("Both prewarmed", 1.5, "orbit", "function", False)
COLD = Comparison("Both cold", 1.5, "orbit-cold", "function", True)
COMPARISONS = (
    RESTED,
    PREWARMED,
    COLD,
    Comparison(f"{LONG_REGION}+ lines, both prewarmed", 5, "orbit", "function", False, LONG_REGION),
    Comparison("Whole file, both prewarmed", 10, "orbit", "file", False),
    Comparison("Whole file, both cold", 10, "orbit-cold", "file", True),
    Comparison("Aider, both cold", None, "orbit-cold", "aider", True),
)


@dataclass(frozen=True)
class Spread:
    tasks: int
    median: float
    geometric_mean: float
    of_totals: float
    least: float
    lower_quartile: float
    upper_quartile: float
    most: float
    our_median_seconds: float
    peer_median_seconds: float
    ours_right: int
    peer_right: int


def spread_of(pairs: Sequence[Pair]) -> Spread | None:
    if not pairs:
        return None
    ratios = [pair.ratio for pair in pairs]
    ours, peers = [pair.ours.seconds for pair in pairs], [pair.peer_seconds for pair in pairs]
    lower, median, upper = (
        statistics.quantiles(ratios, method="inclusive") if len(ratios) > 1 else ratios * 3
    )
    return Spread(
        tasks=len(pairs),
        median=median,
        geometric_mean=statistics.geometric_mean(ratios),
        of_totals=sum(peers) / sum(ours),
        least=min(ratios),
        lower_quartile=lower,
        upper_quartile=upper,
        most=max(ratios),
        our_median_seconds=statistics.median(ours),
        peer_median_seconds=statistics.median(peers),
        ours_right=sum(pair.ours.is_right for pair in pairs),
        peer_right=sum(pair.peer.is_right for pair in pairs),
    )
