"""Which lines each test runs, for Python checks."""

import asyncio
import re
from dataclasses import dataclass, field

from orbit_lsp.checks.runner import Outcome, Runner
from orbit_lsp.checks.warm import WarmPool
from orbit_lsp.core import system

Lines = dict[str, set[int]]
"""Line numbers, from 0, by file."""

_MOST_TRACED = 60
_TRACE_SECONDS = 3.0


@dataclass
class Coverage:
    """What each test ran. A check that names no tests counts as one, named by the empty string."""

    failing: dict[str, Lines] = field(default_factory=dict)
    passing: dict[str, Lines] = field(default_factory=dict)


async def trace_warm(pool: WarmPool, before: Outcome, failing: list[str]) -> Coverage:
    """The failing tests, and then passing ones on the same lines, for as long as time allows."""
    traced = await _trace(pool, failing[:_MOST_TRACED], {})
    wanted: dict[str, list[int]] = {}
    for lines in traced.values():
        for path in lines:
            wanted.setdefault(path, []).extend(line + 1 for line in lines[path])
    near = {test.partition("::")[0] for test in traced}
    seconds = before.report.seconds if before.report else {}
    others = [test for test in seconds if test not in before.failures]
    others.sort(key=lambda test: (test.partition("::")[0] not in near, seconds[test] > 0.02))
    return Coverage(traced, await _trace(pool, others, wanted) if wanted else {})


async def trace_whole(
    runner: Runner, command: str, before: Outcome, failing: list[str]
) -> Coverage:
    """One run of the whole check. Empty where it cannot be traced."""
    coverage = Coverage()
    # Windows has no timer with which to interrupt an endless loop.
    if system.IS_WINDOWS or not re.search(r"\bpython[\d.]*\b", command):
        return coverage
    seconds = 1 if before.limit else 1 + 5 * before.seconds
    done, messages = await runner.listen(
        command, (), {"seconds": seconds}, seconds + 2, traced=True
    )
    await asyncio.to_thread(runner.keep_output, "coverage", command, done.output)
    names = {test.split()[0]: test for test in failing}
    traced = [message for message in messages if "lines" in message]
    for message in traced:
        name = message["test"]
        # A script stops at its first failure.
        fails = name in names if names else name == traced[-1]["test"]
        if fails or name:
            side, test = (
                (coverage.failing, names.get(name, "")) if fails else (coverage.passing, name)
            )
            for path, lines in _lines(message["lines"]).items():
                side.setdefault(test, {}).setdefault(path, set()).update(lines)
    return coverage


async def _trace(
    pool: WarmPool, tests: list[str], wanted: dict[str, list[int]]
) -> dict[str, Lines]:
    shares = [share for n in range(len(pool)) if (share := tests[n :: len(pool)])]
    job = {"trace": wanted, "seconds": _TRACE_SECONDS, "patience": [10]}
    runs = await asyncio.gather(*(pool.ask(job | {"tests": share}) for share in shares))
    return {
        test: _lines(found)
        for share, run in zip(shares, runs, strict=True)
        for test, found in zip(share, run, strict=False)
    }


def _lines(found: dict[str, list[int]]) -> Lines:
    return {path: {line - 1 for line in lines} for path, lines in found.items() if lines}
