"""Times inline completion through LSP: `python benchmarks/completion.py FOLDER ROWS.jsonl`.

For each of some lines of FOLDER's code, the line is cut after a word and completed from a cold
cache. Then the next word is typed, and it is completed again. Nothing in FOLDER is changed.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from server import ORBIT, start, stop

from orbit_lsp import Orbit
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.testing import is_test_file

WORD = re.compile(r"\w+")


def places(orbit: Orbit, count: int, seed: int) -> list[tuple[str, int]]:
    """One line of code with four words or more, from each of `count` files."""
    chance, snapshot, found = random.Random(seed), orbit.snapshot(), []
    paths = [path for path in snapshot.files() if language_of(path) and not is_test_file(path)]
    for path in chance.sample(paths, len(paths)):
        file = outline(path, snapshot.read(path) or "")
        lines = [
            number
            for number, line in enumerate(file.lines)
            if number not in file.prose and len(WORD.findall(line)) > 3 and file.enclosing(number)
        ]
        found += [(path, chance.choice(lines))] if len(file.lines) > 100 and lines else []
        if len(found) == count:
            break
    return found


def cut(lines: list[str], number: int, words: int) -> tuple[str, int]:
    column = list(WORD.finditer(lines[number]))[words - 1].end()
    return "\n".join([*lines[:number], lines[number][:column], *lines[number + 1 :]]), column


async def through_lsp(client: LanguageClient, uri: str, text: str, at: types.Position) -> dict:
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "", 1, text))
    )
    context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
    params = types.InlineCompletionParams(context, types.TextDocumentIdentifier(uri), at)
    started = time.perf_counter()
    items = (await client.text_document_inline_completion_async(params)).items
    return {"seconds": time.perf_counter() - started, "text": items[0].insert_text if items else ""}


async def measure(client: LanguageClient, root: Path, path: str, number: int) -> dict:
    lines, uri = (root / path).read_text().split("\n"), (root / path).as_uri()
    row = {"path": path, "line": number + 1}
    for name, words in (("cold", 1), ("warm", 2)):
        text, column = cut(lines, number, words)
        row[name] = await through_lsp(client, uri, text, types.Position(number, column))
    row["is_right"] = row["warm"]["text"].partition("\n")[0] == lines[number][column:].rstrip()
    buffers = {path: text}
    async with Orbit(root, buffers=lambda: buffers) as orbit:
        await orbit.complete(path, number + 1, column)
        orbit._completer._last = None  # The model is to be asked even if it foresaw the word.
        buffers[path], column = cut(lines, number, 3)
        row["asked"] = (await orbit.complete(path, number + 1, column)).metrics.model_dump()
    return row


def report(rows: list[dict]) -> None:
    cold = [row["cold"]["seconds"] for row in rows]
    print(f"{len(rows)} places; uncached: median {statistics.median(cold):.2f} s")
    for name, title in (("warm", "one word later"), ("asked", "the model asked again")):
        seconds = [row[name]["seconds"] for row in rows]
        shares = sorted(map(float.__truediv__, seconds, cold))
        print(
            f"{title}: median {statistics.median(seconds):.2f} s, {statistics.median(shares):.2f} "
            f"of uncached; at most a third in {sum(share <= 1 / 3 for share in shares)}"
        )
    reused = [row["asked"]["cached_tokens"] / row["asked"]["prompt_tokens"] for row in rows]
    print(f"prompt reused: median {statistics.median(reused):.1%}, least {min(reused):.1%}")
    print(f"the rest of the line exactly right: {sum(row['is_right'] for row in rows)}")


async def main(root: Path, out: Path, count: int, seed: int) -> None:
    rows = list(map(json.loads, out.read_text().splitlines())) if out.exists() else []
    client, _ = await start(ORBIT, root)
    async with Orbit(root) as orbit:
        (first, line), *chosen = places(orbit, count + 1, seed)
        await orbit.search("index")
        await measure(client, root, first, line)  # Loads the model.
    for path, number in chosen[len(rows) :]:
        rows.append(await measure(client, root, path, number))
        with out.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    await stop(client)
    report(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument("-n", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    asyncio.run(main(given.folder.resolve(), given.rows, given.n, given.seed))
