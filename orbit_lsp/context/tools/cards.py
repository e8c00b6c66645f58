"""Boils what a tool found down to the few lines that a model should read."""

import hashlib
from functools import lru_cache

from orbit_lsp.context.relevance import topics
from orbit_lsp.context.tools.tool import Finding
from orbit_lsp.core.change import Excerpt, Region
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import dedent, encode, plain_lines

_WIDTH = 160
_LEAST_TOKENS = 60
_HEAD_LINES = 3
_TAIL_LINES = 4


def card(
    finding: Finding, question: str, snapshot: Snapshot, budget: int, *, numbered: bool
) -> tuple[str, list[Region]]:
    """The text, within about `budget` tokens, and the regions that it shows."""
    if not finding.regions:
        rows = conceal(finding.output).strip().splitlines() or ["(nothing)"]
        lines = [row[at : at + _WIDTH] for row in rows for at in range(0, len(row), _WIDTH)]
        text = "\n".join(_shortened(lines, question, budget)) + "\n\n"
        return text, [line for line in finding.quoted if f"{line.path}:{line.end}: " in text]
    text, shown = "", []
    for number, region in enumerate(finding.regions):
        if (left := budget - estimate_tokens(text)) < _LEAST_TOKENS:
            break
        lines = dedent(lines_of(snapshot, region))
        if numbered:
            lines = [
                f"{at} {line}" * bool(line.strip())
                for at, line in enumerate(lines, region.start + 1)
            ]
        share = left if number == len(finding.regions) - 1 else max(left * 2 // 5, _LEAST_TOKENS)
        title = f"{region.path}:{region.start + 1}" + (
            f" ({region.symbol})" if region.symbol else ""
        )
        text += "\n".join([title, "```", *_shortened(lines, question, share), "```\n"])
        shown.append(region)
    return text + "\n", shown


def lines_of(snapshot: Snapshot, region: Region) -> list[str]:
    return _concealed_lines(snapshot.read(region.path) or "")[region.start : region.end]


@lru_cache(maxsize=8)
def _concealed_lines(text: str) -> list[str]:
    """A key is known by the lines around it, so the whole file is concealed."""
    return plain_lines(conceal(text))


def excerpt(snapshot: Snapshot, region: Region) -> Excerpt:
    text = "\n".join(lines_of(snapshot, region))
    return Excerpt(region, hashlib.sha256(encode(text)).hexdigest()[:16])


def is_current(snapshot: Snapshot, shown: Excerpt) -> bool:
    try:
        return excerpt(snapshot, shown.region) == shown
    except OrbitError:
        return False


def _shortened(lines: list[str], question: str, budget: int) -> list[str]:
    """The first lines, those near a word of the question, the last, and then the rest in order."""
    lines = [line[:_WIDTH].rstrip() for line in lines if line.strip()]
    asked = topics(question)
    hits = [len(asked & topics(line)) for line in lines]

    def worth(at: int) -> float:
        near = sum(hits[max(0, at - 1) : at + 2])
        return 100 * (at < _HEAD_LINES) + hits[at] + near / 2 + (at >= len(lines) - _TAIL_LINES)

    kept: set[int] = set()
    for at in sorted(range(len(lines)), key=lambda at: -worth(at)):
        if (budget := budget - estimate_tokens(lines[at].strip()) - 1) < 0 and kept:
            break
        kept.add(at)
    result = []
    for at, line in enumerate(lines):
        result += [line] if at in kept else ["..."] * (at - 1 in kept)
    return result
