"""Repair by search, beside asking the same model once, and asking it up to three more times.

    python benchmarks/repair.py DATA WORK SET [--method METHOD] [--rows START:STOP:STEP]

DATA holds the evaluation files. Rows are saved under WORK as they finish, and a run resumes there.
"""

import argparse
import asyncio
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import bugs
from bugs import Bug

from orbit_lsp import Orbit
from orbit_lsp.checks.runner import Runner
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.checks.sandbox.walls import find_kind
from orbit_lsp.checks.verdicts import card_of
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workers.repair.search import Search
from orbit_lsp.workers.rewriter import Retry
from orbit_lsp.workspace.diff import unified_diff
from orbit_lsp.workspace.snapshot import Draft

ANSWERS = 4


async def search(bug: Bug, folder: Path, budget: float) -> dict:
    async with Orbit(folder) as orbit:
        run = orbit.fix(bug.place if bug.is_told else None, check=bug.check, budget=budget)
        result = await run
    diff = result.diff if result.verdict == "passed" else None
    return {"diff": diff, "seconds": result.metrics.seconds, "error": result.error}


async def first(bug: Bug, folder: Path, budget: float) -> dict:
    """The search, but taking the first candidate that passes, to show what weighing them gains."""
    with mock.patch.object(Search, "_gain", mock.AsyncMock(return_value=0)):
        return await search(bug, folder, budget)


async def asking(bug: Bug, folder: Path, budget: float) -> dict:
    """The model is shown the faulty function and the failure, with Orbit's drafts for speed."""
    row, started = {"diff": None, "answers": 0}, time.monotonic()
    async with Orbit(folder, attempts=1) as orbit, contextlib.aclosing(orbit.engine()) as engine:
        sandbox = Sandbox(engine.snapshot, engine.settings.sandbox, find_kind(folder))
        runner = Runner(sandbox, lambda *_: "")
        before = await runner.run(bug.check, (), "", timeout=_patience(bug))
        instruction = f"Fix this problem.\nThis check fails:\n{card_of(before, (), engine.draft)}"
        region, complaint = await engine.region(bug.place), ""
        with contextlib.suppress(TimeoutError), contextlib.closing(sandbox):
            async with asyncio.timeout(budget - before.seconds):
                while row["answers"] < ANSWERS and not row["diff"]:
                    engine.draft = Draft(engine.snapshot)
                    try:
                        await engine.rewrite(region, instruction, Retry(row["answers"], complaint))
                        after = await runner.run(
                            bug.check, engine.draft.change, "", timeout=_patience(bug)
                        )
                        complaint = f"failed this check:\n{card_of(after, (), engine.draft)}"
                        row["diff"] = unified_diff(engine.draft.change) if after.is_green else None
                    except OrbitError:
                        complaint = "did not fix it"
                    row["answers"] += 1
                    row.setdefault("first_seconds", time.monotonic() - started)
    return row | {"seconds": time.monotonic() - started}


METHODS = {"search": search, "first": first, "asking": asking}


def _patience(bug: Bug) -> float:
    return 3 if bug.is_told else 30


async def measure(bug: Bug, method: str, folder: Path, budget: float) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    bug.lay_out(folder)
    if bug.lay_hidden and bugs.passes(bug.check, folder, _patience(bug)):
        return {"id": bug.id, "unseen": True}
    row = await METHODS[method](bug, folder, budget)
    row |= {"id": bug.id, "kind": bug.kind, "fixed": False}
    if row["diff"]:
        subprocess.run(
            ["git", "apply", "--whitespace=nowarn"],
            input=row["diff"],
            text=True,
            cwd=folder,
            check=True,
        )
        row["fixed"] = bugs.passes(bug.check, folder, 60)
        if bug.lay_hidden:
            bug.lay_hidden(folder)
            row["holds"] = bugs.passes(bug.check, folder, _patience(bug))
    return row


def summary(rows: list[dict]) -> Iterator[str]:
    rows = [row for row in rows if not row.get("unseen")]
    fixed = [row for row in rows if row["fixed"]]
    yield f"{len(fixed)} of {len(rows)} fixed; median {_median(rows, 'seconds')} s over all rows"
    yield f"{sum(bool(row['diff']) for row in rows) - len(fixed)} called passed, but failed outside"
    if any("answers" in row for row in rows):
        once = sum(row["answers"] == 1 for row in fixed)
        yield f"{once} by the first answer; median {_median(rows, 'first_seconds')} s"
    if any("holds" in row for row in fixed):
        yield f"{sum(not row['holds'] for row in fixed)} of the fixes fail the hidden tests"


def _median(rows: list[dict], key: str) -> str:
    return f"{statistics.median(row.get(key, row['seconds']) for row in rows):.1f}"


async def main(options: argparse.Namespace) -> None:
    data, work = options.data.resolve(), options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{bugs.environment(data, work)}{os.pathsep}{os.environ['PATH']}"
    if options.set == "planted":
        found = bugs.planted(data, work, options.seed, options.count)
    elif options.set == "regressions":
        found = bugs.regressions(data, work)
    else:
        found = bugs.humanevalfix(data, options.set, examples=options.examples)
    chosen = list(found)[slice(*(int(n) if n else None for n in options.rows.split(":")))]
    out = (
        work
        / f"{options.set}{'-examples' * options.examples}-{options.method}{options.label}.jsonl"
    )
    saved = map(json.loads, out.read_text().splitlines() if out.exists() else [])
    rows = {row["id"]: row for row in saved}
    async with Orbit(work) as orbit, contextlib.aclosing(orbit.engine()) as engine:
        await (await engine.session()).model.context_size()  # Loading is no part of a row.
    for bug in (bug for bug in chosen if bug.id not in rows):
        budget = options.budget or bugs.BUDGETS[options.set]
        row = rows[bug.id] = await measure(bug, options.method, work / "project", budget)
        with out.open("a") as stream:
            print(json.dumps(row), file=stream)
        print(
            bug.id, "fixed" if row.get("fixed") else "-", f"{row.get('seconds', 0):.1f}", flush=True
        )
    print(*summary([rows[bug.id] for bug in chosen]), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path)
    add("work", type=Path)
    add("set", choices=bugs.SETS)
    add("--method", choices=METHODS, default="search")
    add("--rows", default=":", help="a slice of the set")
    add("--examples", action="store_true", help="show only the docstring's tests, hide the rest")
    add("--budget", type=float, help="seconds for each bug, in place of the set's")
    add("--seed", type=int, default=0, help="picks the planted faults")
    add("--count", type=int, default=20, help="how many faults to plant")
    add("--label", default="", help="keeps these rows apart from earlier ones")
    asyncio.run(main(parser.parse_args()))
