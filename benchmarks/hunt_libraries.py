"""The bug hunt on a real library: its reports as it stands, and the planted faults that it finds.

    python benchmarks/hunt_libraries.py PROJECT PACKAGE WORK --check COMMAND [--plant COUNT]

PROJECT is an unpacked source release, which is left as it is, and PACKAGE the folder of its code.
A fault swaps one token, drawn at random, and is kept if the library's own check still passes.
No model is needed, as nothing is repaired. Faults are saved under WORK, and a run resumes there.
"""

import argparse
import asyncio
import json
import random
import shutil
import time
from pathlib import Path

import bugs

from orbit_lsp import Orbit
from orbit_lsp.core.findings import Finding
from orbit_lsp.workspace.testing import is_test_file


async def findings_in(folder: Path, path: str, check: str) -> list[Finding]:
    async with Orbit(folder, hunt={"repair_seconds": 0}) as orbit:
        result = await orbit.hunt([path], again=True, check=check)
    assert not result.error, result.error
    return result.findings


async def main(options: argparse.Namespace) -> None:
    started, name, check = time.monotonic(), options.project.resolve().name, options.check
    shutil.rmtree(folder := options.work.resolve() / f"planted-{name}", ignore_errors=True)
    shutil.copytree(options.project, folder)
    known = await findings_in(folder, options.package, check)
    print(*(f"{f.path}: {f.call} is {f.observed}, not {f.expected}" for f in known), sep="\n")
    print(f"{len(known)} reports on {name} as it stands")
    if not options.plant:
        return
    checking = time.monotonic()
    assert bugs.passes(check, folder, 120), "the check must pass before anything is planted"
    patience = 2 + 3 * (time.monotonic() - checking)
    dice, out = random.Random(name), options.work / f"hunt-planted-{name}.jsonl"
    files = sorted((folder / options.package).rglob("*.py"))
    files = [file for file in files if not is_test_file(str(file.relative_to(folder)))]
    faults = [fault for file in files for fault in bugs.faults_in(folder, file, dice)]
    rows = bugs.rows_of(out) if out.exists() else []
    for fault in dice.sample(faults, len(faults))[len(rows) :]:
        is_late = time.monotonic() - started > options.stop_after
        if is_late or sum(row["missed"] for row in rows) >= options.plant:
            break
        original = (file := folder / fault["file"]).read_bytes()
        bugs.plant(folder, fault)
        row = fault | {"missed": bugs.passes(f"{check} -x", folder, patience), "found": []}
        if row["missed"]:
            found = await findings_in(folder, fault["file"], check)
            row["found"] = [f.title for f in found if f.id not in {old.id for old in known}]
        file.write_bytes(original)
        rows.append(row)
        with out.open("a") as stream:
            print(json.dumps(row), file=stream)
    missed, found = (sum(bool(row[key]) for row in rows) for key in ("missed", "found"))
    print(f"{len(rows)} faults planted, {missed} missed by the suite, {found} of those found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("project", type=Path)
    add("package")
    add("work", type=Path)
    add("--check", required=True, help="the library's pytest command")
    add("--plant", type=int, default=0, help="how many faults that the check misses")
    add("--stop-after", type=float, default=1e9, help="plant no more after this many seconds")
    asyncio.run(main(parser.parse_args()))
