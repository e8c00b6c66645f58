"""The benchmark's rows as Markdown tables."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence

from orbit_lsp.runs.bench.ratios import COLD, COMPARISONS, PREWARMED, RESTED, Pair, spread_of
from orbit_lsp.runs.bench.rows import TITLES, Row
from orbit_lsp.runs.bench.tasks import LONG_REGION

_MIDDLING_REGION = 40


def summarise(rows: Sequence[Row]) -> str:
    sections = {
        "The peer's wait over Orbit's, on all tasks": _ratios(rows, lambda _: True),
        "On the tasks that both got right": _ratios(rows, lambda pair: pair.are_both_right),
        "On the tasks where Orbit used the model": _ratios(rows, lambda pair: pair.ours.used_model),
        "Contestants": _contestants(rows),
        "Median ratios by group": _groups(rows),
        "Where Orbit loses": _losses(rows),
        "Measured with": _setting(rows),
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)


def _ratios(rows: Sequence[Row], counts: Callable[[Pair], bool]) -> str:
    return _table(
        "Comparison|Target|Tasks|Median|Geometric mean|Quartiles|Least to most|Of total time"
        "|Median wait, Orbit : peer|Right, Orbit : peer",
        (
            f"{one.title}|{f'{one.target:g}x' if one.target else ''}|{s.tasks}|{s.median:.2f}x"
            f"|{s.geometric_mean:.2f}x|{s.lower_quartile:.1f} to {s.upper_quartile:.1f}"
            f"|{s.least:.1f} to {s.most:.1f}|{s.of_totals:.2f}x"
            f"|{s.our_median_seconds:.1f} : {s.peer_median_seconds:.1f} s"
            f"|{s.ours_right} : {s.peer_right}"
            for one in COMPARISONS
            if (s := spread_of([pair for pair in one.pairs(rows) if counts(pair)]))
        ),
    )


def _contestants(rows: Sequence[Row]) -> str:
    return _table(
        "Contestant|Tasks|Right|Wrong|Gave up or was cut off|Not finished|With no model"
        "|Time outside llama.cpp, when using the model",
        (
            f"{title}|{len(own)}|{sum(row.is_right for row in own)}"
            f"|{sum(row.outcome == 'wrong' for row in own)}"
            f"|{sum(row.outcome == 'failed' and row.is_finished for row in own)}"
            f"|{sum(not row.is_finished for row in own)}|{sum(not row.used_model for row in own)}"
            f"|{_own_share([row for row in own if row.metrics.get('decode_seconds')])}"
            for name, title in TITLES.items()
            if (own := [row for row in rows if row.contestant == name])
        ),
    )


def _own_share(rows: Sequence[Row]) -> str:
    """Only Orbit reports the time that it spends in llama.cpp."""
    if not rows:
        return ""
    own = [row.seconds - row.metrics["decode_seconds"] for row in rows]
    shares = [seconds / row.seconds for seconds, row in zip(own, rows, strict=True)]
    return (
        f"{sum(own) / sum(row.seconds for row in rows):.1%} of all; median "
        f"{statistics.median(shares):.1%}, or {statistics.median(own) * 1000:.0f} ms"
    )


def _groups(rows: Sequence[Row]) -> str:
    groupings: dict[str, Callable[[Row], str]] = {
        "Part": lambda row: row.part,
        "Lines": _size,
        "Language": lambda row: row.language,
        "Place": lambda row: row.place,
        "Kind": lambda row: row.kind,
    }
    lines = []
    for name, group_of in groupings.items():
        for group in sorted({group_of(row) for row in rows}, key=_natural):
            own = [row for row in rows if group_of(row) == group]
            spreads = [spread_of(one.pairs(own)) for one in (RESTED, PREWARMED, COLD)]
            if s := spreads[0] or spreads[2]:
                medians = "|".join(f"{one.median:.2f}x" if one else "" for one in spreads)
                lines.append(f"{name}: {group}|{s.tasks}|{medians}|{s.ours_right} : {s.peer_right}")
    titles = f"{RESTED.title}|{PREWARMED.title}|{COLD.title}"
    return _table(f"Group|Tasks|{titles}|Right, Orbit : peer", lines)


def _size(row: Row) -> str:
    if row.lines < _MIDDLING_REGION:
        return f"10 to {_MIDDLING_REGION - 1}"
    if row.lines < LONG_REGION:
        return f"{_MIDDLING_REGION} to {LONG_REGION - 1}"
    return f"{LONG_REGION} or more"


def _natural(group: str) -> tuple[int, str]:
    return int(number[0]) if (number := re.match(r"\d+", group)) else 0, group


def _losses(rows: Sequence[Row]) -> str:
    """Where it is slower on equal terms, or misses what a peer gets right."""
    return _table(
        "Comparison|Task|Lines|Ratio|Orbit|Peer",
        (
            f"{one.title}|{pair.ours.task}|{pair.ours.lines}|{pair.ratio:.2f}x"
            f"|{pair.ours.seconds:.1f} s, {pair.ours.outcome}"
            f"|{pair.peer_seconds:.1f} s, {pair.peer.outcome}"
            for one in COMPARISONS
            if one is not RESTED and not one.least_lines
            for pair in one.pairs(rows)
            if pair.ratio < 1 or (pair.peer.is_right and not pair.ours.is_right)
        ),
    )


def _setting(rows: Sequence[Row]) -> str:
    ours = [row for row in rows if row.contestant.startswith("orbit")]
    facts = {
        "Commit": {row.commit for row in ours},
        "Model": {f"{row.model}, threads: {row.threads}" for row in rows},
        "CPU": {row.cpu for row in rows},
        "Orbit's llama.cpp": {_switched_on(row.build) for row in ours},
        "llama-server": {_switched_on(row.build) for row in rows if row not in ours and row.build},
    }
    return "\n".join(f"- {name}: {'; '.join(sorted(fact))}" for name, fact in facts.items() if fact)


def _switched_on(build: str) -> str:
    """llama.cpp writes `CPU : AVX2 = 1 | FMA = 1 |`."""
    return " ".join(re.sub(r" = 1\b|\|", "", build).split())


def _table(head: str, lines: Iterable[str]) -> str:
    """Cells are parted by bars. Empty if there are no lines."""
    cells = [line.split("|") for line in (head, *lines)]
    if len(cells) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*cells, strict=False)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
