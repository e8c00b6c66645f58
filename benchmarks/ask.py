"""Asks questions about real projects: `python benchmarks/ask.py PROJECTS ROWS.jsonl`.

PROJECTS holds a folder for each release that the questions name. The questions and their right
files are model-labelled. Every third one gets a follow-up.
"""

import argparse
import asyncio
import json
import re
import statistics
from pathlib import Path

from orbit_lsp import Orbit

CITATION = re.compile(r"([\w./-]+\.\w+):(\d+)")
FOLLOW_UPS = ("Sum that up in one sentence.", "What could go wrong there?")


async def measure(root: Path, row: dict, follow_up: str | None) -> dict:
    async with Orbit(root) as orbit:
        await orbit.index()
        first = await orbit.ask(row["question"])
        second = follow_up and first.answer and await orbit.ask(follow_up, first)
    answers = [result.answer or "" for result in (first, second) if result]
    exists = [
        (root / path).is_file() and 0 < int(line) <= len((root / path).read_text().splitlines())
        for path, line in CITATION.findall("\n".join(answers))
    ]
    cited = [path for path, _ in CITATION.findall(answers[0])]
    found = {"answers": answers, "cited": cited, "exists": exists, "tools": first.tools}
    found["seconds"] = first.metrics.seconds
    if second:
        metrics = second.metrics
        found["follow_up"] = {"question": follow_up, "tools": second.tools} | metrics.model_dump()
    return row | found


def report(rows: list[dict]) -> None:
    exists = [value for row in rows for value in row["exists"]]
    print(f"{len(rows)} questions, median {statistics.median(r['seconds'] for r in rows):.1f} s")
    print(f"citations that exist: {sum(exists)} of {len(exists)}")
    for title, count in (("is cited", None), ("is cited first", 1)):
        print(
            f"a right file {title}:", sum(bool({*r["files"]} & {*r["cited"][:count]}) for r in rows)
        )
    later = [row["follow_up"] for row in rows if "follow_up" in row]
    cached = [row["cached_tokens"] / row["prompt_tokens"] for row in later]
    print(
        f"follow-ups: cached {statistics.median(cached):.1%} at the median, least {min(cached):.1%}"
    )
    recaps = [row for row in later if row["question"] == FOLLOW_UPS[0]]
    print(f"recaps that used no tool: {sum(not row['tools'] for row in recaps)} of {len(recaps)}")


async def main(projects: Path, out: Path, questions: Path) -> None:
    rows = list(map(json.loads, out.read_text().splitlines())) if out.exists() else []
    for row in list(map(json.loads, questions.read_text().splitlines()))[len(rows) :]:
        follow_up = None if len(rows) % 3 else FOLLOW_UPS[len(rows) // 3 % 2]
        rows.append(await measure(projects / row["project"], row, follow_up))
        with out.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    report(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument(
        "--questions", type=Path, default=Path(__file__).with_name("ask_questions.jsonl")
    )
    given = parser.parse_args()
    asyncio.run(main(given.projects, given.rows, given.questions))
