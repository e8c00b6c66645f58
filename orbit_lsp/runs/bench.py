"""Times edits with drafts against the same decode loop without them."""

import contextlib
import json
import shutil
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Prefix

from orbit_lsp.context.prompts import edit_request
from orbit_lsp.core.chat import Reply
from orbit_lsp.core.errors import BadReply, UsageError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.models.choice import model_file
from orbit_lsp.models.host.client import EmbeddedModel, host_service
from orbit_lsp.runs.bench_tasks import BenchTask, draw_tasks
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.workers.rewriter import accept
from orbit_lsp.workspace.snapshot import Snapshot

Row = dict[str, Any]


async def run(
    orbit: Orbit, folder: Path | None, count: int, seed: int, out: Path | None, emit: Emit
) -> dict[str, Any]:
    settings = orbit.settings(emit)
    if settings.base_url or not (file := model_file(settings)):
        raise UsageError("The benchmark times the embedded model. Run `orbit model pull` first.")
    folder = folder or Path(sysconfig.get_path("stdlib"))
    saved = map(json.loads, out.read_text().splitlines()) if out and out.exists() else ()
    known = {row["key"]: row for row in saved}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        (root / "orbit.toml").touch()
        for number, task in enumerate(draw_tasks(folder, count, seed), 1):
            key = f"{file.name} {task.file.relative_to(folder)}:{task.line} {task.kind}"
            if not (row := known.get(key)):
                copy = Path(shutil.copyfile(task.file, root / task.file.name))
                async with contextlib.aclosing(orbit.engine(snapshot=Snapshot(root))) as engine:
                    row = {"key": key} | await _measure(engine, file, task)
                copy.unlink()
                if out:
                    with out.open("a") as stream:
                        print(json.dumps(row), file=stream)
            rows.append(row)
            emit(Notice(f"{number:>3}/{count} {_line(row)}"))
    build = await host_service().call("status")
    return {"model": file.name, "build": build["features"], **_totals(rows), "rows": rows}


async def _measure(engine: Engine, file: Path, task: BenchTask) -> Row:
    target = f"{task.file.name}:{task.line}"
    seconds: list[float] = []
    replies: list[Reply] = []
    for drafts in (True, False):
        await engine.prewarm(target)
        started = time.perf_counter()
        region = await engine.region(target)
        view = await engine.view(region)
        model = EmbeddedModel(file, engine.settings, drafts=drafts)
        replies.append(await model.generate(edit_request(view, task.instruction), lambda _: None))
        seconds.append(time.perf_counter() - started)
    fast, plain = replies
    try:
        text = engine.snapshot.read(region.path) or ""
        done = task.is_done_in(accept(fast, text, region, view, task.instruction))
        outcome = "done" if done else "wrong"
    except BadReply as fault:
        outcome = f"refused: {fault}"
    return {
        "name": task.name,
        "kind": task.kind,
        "lines": task.lines,
        "drafts_seconds": round(seconds[0], 3),
        "plain_seconds": round(seconds[1], 3),
        "plain_tokens": plain.usage.generated_tokens,
        **vars(fast.usage),
        "same_text": fast.text == plain.text,
        "gap": None if fast.text == plain.text else _gap_where_they_part(plain, fast),
        "outcome": outcome,
    }


def _gap_where_they_part(plain: Reply, fast: Reply) -> float | None:
    """How far ahead the plain loop's token was, in logits. None if it was no close call."""
    at = Prefix.similarity(plain.text, fast.text)
    near = [int(offset) for offset in plain.close_calls if at - 24 <= int(offset) <= at]
    return round(plain.close_calls[str(max(near))], 3) if near else None


def _totals(rows: list[Row]) -> dict[str, Any]:
    def speedup(rows: list[Row]) -> float:
        seconds = sum(row["drafts_seconds"] for row in rows)
        return round(sum(row["plain_seconds"] for row in rows) / seconds, 2) if rows else 0.0

    ratios = sorted(speedup([row]) for row in rows)
    cached = [row["cached_tokens"] / row["prompt_tokens"] for row in rows]
    done = [row for row in rows if row["outcome"] == "done"]
    parted = [row["gap"] for row in rows if not row["same_text"]]
    return {
        "speedup": speedup(rows),
        "speedup_of_done": speedup(done),
        "speedup_range": [ratios[0], statistics.median(ratios), ratios[-1]],
        "cached": sum(r["cached_tokens"] for r in rows) / sum(r["prompt_tokens"] for r in rows),
        "least_cached": min(cached),
        "done": len(done),
        "same_text": len(rows) - len(parted),
        "ties": len(parted) - parted.count(None),
        "widest_tie": max(filter(None, parted), default=0.0),
    }


def _line(row: Row) -> str:
    return (
        f"{row['name'][:24]:<24} {row['kind']:<8} {row['lines']:>3} lines  "
        f"{row['plain_seconds']:5.1f} s -> {row['drafts_seconds']:5.1f} s  "
        f"{row['plain_seconds'] / row['drafts_seconds']:4.1f}x  {row['outcome'][:50]}"
    )


def describe(outcome: dict[str, Any]) -> str:
    return (
        "{count} edits with {model}\n"
        "Drafts are {speedup}x as fast in all (per edit: least {0}x, median {1:.2f}x, most {2}x)\n"
        "Prompt cached after a prewarm: {cached:.0%} (least {least_cached:.0%})\n"
        "Same text: {same_text}; parted at a near tie: {ties} (widest gap {widest_tie} logits)\n"
        "Right at the first attempt: {done}, and those were {speedup_of_done}x as fast"
    ).format(*outcome["speedup_range"], count=len(outcome["rows"]), **outcome)
