"""Times explanations and answers with and without drafts: `python benchmarks/prose.py MODEL ROWS`.

With `--server` and `--draft-model`, it times llama-server with and without that model instead.
The contestants take turns on each request, and only the writing is timed.
"""

import argparse
import asyncio
import contextlib
import fnmatch
import inspect
import json
import shlex
import statistics
import tempfile
import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2

from orbit_lsp.context.prompts import explain_request
from orbit_lsp.context.view import View
from orbit_lsp.core.chat import Request
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host.client import EmbeddedModel
from orbit_lsp.models.host.options import usable_cores
from orbit_lsp.runs.bench.server import start_server

SUBJECTS = [
    (fnmatch.filter, ""),
    (statistics.mode, "What happens when there is no data? Quote the lines that do it."),
    (statistics.median_low, ""),
    (textwrap.indent, "Which lines get no prefix, and how can a caller change that?"),
    (shlex.quote, ""),
    (statistics.fmean, "Which errors can this raise, and when?"),
]
DRAFTING = {"3 drafted": "3 --spec-draft-p-min 0", "up to 8, if sure": "8 --spec-draft-p-min 0.75"}


async def orbit(model: Path, drafts: bool, request: Request) -> dict:
    embedded = EmbeddedModel(model, ModelSettings(), drafts=drafts)
    await embedded.prewarm(request)
    usage = (await embedded.generate(request, lambda _: None)).usage
    seconds = usage.decode_seconds - usage.read_seconds
    return row(seconds, usage.generated_tokens, usage.drafted, usage.accepted)


async def server(url: str, request: Request) -> dict:
    body = {"messages": request.conversation, "max_tokens": request.max_tokens, "temperature": 0}
    async with httpx2.AsyncClient(timeout=600, trust_env=False) as client:
        found = (await client.post(f"{url}/v1/chat/completions", json=body)).json()["timings"]
    drafts = (found.get(name, 0) for name in ("draft_n", "draft_n_accepted"))
    return row(found["predicted_ms"] / 1000, found["predicted_n"], *drafts)


def row(seconds: float, tokens: int, drafted: int, accepted: int) -> dict:
    return {"pace": seconds / tokens, "drafted": drafted, "accepted": accepted}


async def contestants(given: argparse.Namespace, stack: contextlib.AsyncExitStack) -> dict:
    if not given.server:
        kinds = {"none": False, "from the context": True}
        return {name: partial(orbit, given.model, drafts) for name, drafts in kinds.items()}
    drafter = ["--spec-type", "draft-simple", "-md", given.draft_model, "--spec-draft-n-max"]
    kinds = {"none": []} | {name: drafter + more.split() for name, more in DRAFTING.items()}
    found = {}
    for name, options in kinds.items():
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = [*shlex.split(given.server_options), *options]
        started = start_server(given.server, options, given.model, usable_cores(), scratch)
        found[name] = partial(server, (await stack.enter_async_context(started)).url)
    return found


async def main(given: argparse.Namespace) -> None:
    rows = list(map(json.loads, given.rows.read_text().splitlines())) if given.rows.exists() else []
    async with contextlib.AsyncExitStack() as stack:
        turns = list((await contestants(given, stack)).items())
        for function, question in SUBJECTS[len(rows) : given.n]:
            request = explain_request(View("a.py", "python", inspect.getsource(function)), question)
            request = replace(request, max_tokens=given.tokens)
            order = turns[:: -1 if len(rows) % 2 else 1]
            rows.append({name: await write(request) for name, write in order})
            with given.rows.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
    for name, _ in turns[1:]:
        gains = sorted(found["none"]["pace"] / found[name]["pace"] for found in rows)
        accepted, drafted = (sum(r[name][key] for r in rows) for key in ("accepted", "drafted"))
        print(
            f"{name}: {statistics.median(gains):.2f}x as fast as none "
            f"({gains[0]:.2f} to {gains[-1]:.2f}); {accepted} of {drafted} accepted"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument("-n", type=int, default=len(SUBJECTS))
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--server")
    parser.add_argument("--server-options", default="")
    parser.add_argument("--draft-model")
    asyncio.run(main(parser.parse_args()))
