"""The bug hunt on HumanEvalFix, with every test hidden from Orbit.

    python benchmarks/hunt.py DATA WORK LANGUAGE [--correct] [--no-repair] [--rows START:STOP:STEP]

DATA holds the evaluation files. Rows are saved under WORK as they finish, and a run resumes there.
Each function stands alone in a bare folder, with its docstring.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import bugs

from orbit_lsp import Orbit

TUNED_EVERY = 3
"""Every third row was looked at while Orbit was written."""


async def measure(row: dict, folder: Path, options: argparse.Namespace) -> dict:
    is_python = options.language == "python"
    name, program = ("solution.py", "python") if is_python else ("solution.js", "node")
    folder.mkdir(exist_ok=True)
    for old in filter(Path.is_file, folder.iterdir()):
        old.unlink()
    solution = row["canonical_solution" if options.correct else "buggy_solution"]
    (file := folder / name).write_text(row["prompt"] + solution)
    settings = {"hunt": {"repair_seconds": 0}} if options.correct or options.no_repair else {}
    async with Orbit(folder, **settings) as orbit:
        check = "python -m pytest -q" if is_python else "node --test"
        result = await orbit.hunt([name], again=True, check=check, budget=options.budget)
    found = [f"{f.call} is {f.observed}, not {f.expected}" for f in result.findings]
    saved = {"id": row["task_id"], "found": found, "seconds": result.metrics.seconds}
    saved |= {"diff": result.diff, "error": result.error, "notes": result.notes, "holds": False}
    if result.diff and result.verdict == "passed":
        subprocess.run(
            ["git", "apply", "--whitespace=nowarn"],
            input=result.diff,
            text=True,
            cwd=folder,
            check=True,
        )
        head = "" if is_python else bugs.THROWING
        file.write_text(f"{file.read_text()}\n{head}\n{row['test']}\n")
        saved["holds"] = bugs.passes(f"{program} {name}", folder, 10)
    return saved


def summary(rows: list[dict]) -> Iterator[str]:
    tuned = [row for row in rows if int(row["id"].partition("/")[2]) // 2 % TUNED_EVERY == 0]
    others = [row for row in rows if row not in tuned]
    for label, part in {"all": rows, "tuned on": tuned, "others": others}.items():
        reported, fixed, holds = (
            sum(bool(r[key]) for r in part) for key in ("found", "diff", "holds")
        )
        median = statistics.median([row["seconds"] for row in part] or [0])
        yield (
            f"{label}: {len(part)} rows, {reported} reported, {fixed} with a fix, "
            f"{holds} pass the hidden tests; median {median:.1f} s"
        )


async def main(options: argparse.Namespace) -> None:
    data, work, started = options.data.resolve(), options.work.resolve(), time.monotonic()
    work.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{bugs.environment(data, work)}{os.pathsep}{os.environ['PATH']}"
    chosen = bugs.rows_of(data / f"humanevalfix-{options.language}.jsonl")
    chosen = chosen[slice(*(int(n) if n else None for n in options.rows.split(":")))]
    kind = "correct" if options.correct else "reports" if options.no_repair else "buggy"
    out = work / f"hunt-{options.language}-{kind}{options.label}.jsonl"
    rows = {row["id"]: row for row in (bugs.rows_of(out) if out.exists() else [])}
    for row in (row for row in chosen if row["task_id"] not in rows):
        if time.monotonic() - started > options.stop_after:
            break
        saved = await measure(row, work / "exercise", options)
        rows[saved["id"]] = saved
        with out.open("a") as stream:
            print(json.dumps(saved), file=stream)
        state = "holds" if saved["holds"] else "fits" if saved["diff"] else "-"
        print(saved["id"], state, f"{saved['seconds']:.1f}", saved["error"] or "", flush=True)
    print(*summary([rows[r["task_id"]] for r in chosen if r["task_id"] in rows]), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path)
    add("work", type=Path)
    add("language", choices=["python", "javascript"])
    add("--correct", action="store_true", help="hunt in the correct versions, and count reports")
    add("--no-repair", action="store_true", help="only count reports, which needs no model")
    add("--rows", default=":", help="a slice of the set")
    add("--budget", type=float, default=60, help="seconds for each row")
    add("--stop-after", type=float, default=1e9, help="start no row after this many seconds")
    add("--label", default="", help="keeps these rows apart from earlier ones")
    asyncio.run(main(parser.parse_args()))
