"""Times indexing and search: `python benchmarks/search_speed.py DATA WORK [PROJECT...]`.

DATA and WORK are as for search.py. Each finished step is a line in WORK/speed.jsonl, and is not run
again. Every time is that of a call to the Python API, but for `parse`, `build` and the baseline.
"""

import argparse
import asyncio
import os
import random
import shutil
import statistics
import time
from collections.abc import Awaitable
from pathlib import Path

import psutil
import tree_sitter
from search import QUESTIONS, CachedEmbedder, Row, append_row, corpus_root, read_rows

from orbit_lsp import Orbit
from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index import terms
from orbit_lsp.index.index import Index
from orbit_lsp.workspace import parsing, syntax
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.listing import list_files

PROJECTS = {
    "django": ("django==3.2", 1),
    "sympy": ("sympy==1.6", 1),
    "django10": ("django==3.2", 10),
}
BASELINE_MODELS = (EmbeddingSettings().model, "ibm-granite/granite-embedding-small-english-r2")
BASELINE_SAMPLE = 192
SAVES = 30


class Steps:
    """In the order in which they must run."""

    def __init__(self, root: Path, work: Path, copies: int, queries: dict[str, list[str]]) -> None:
        self._root, self._work, self._copies, self._queries = root, work, copies, queries
        self._code = [path for path in list_files(root) if language_of(path)]

    async def build(self) -> Row:
        """Parsing alone is reading each file that has a grammar, and building its tree."""
        parse, build = [], []
        for _ in range(3 if self._copies == 1 else 1):
            started = time.perf_counter()
            for path in self._code:
                parser = tree_sitter.Parser(parsing._grammar(language_of(path)))
                parser.parse((self._root / path).read_bytes())
            parse.append(time.perf_counter() - started)
            self._delete_index()
            terms._known.clear()
            started = time.perf_counter()
            Index(self._root).refresh({})
            build.append(time.perf_counter() - started)
        return {"parse_s": statistics.median(parse), "build_s": statistics.median(build)}

    async def words(self) -> Row:
        self._delete_index()
        async with Orbit(self._root, embedding={"enabled": False}) as orbit:
            row = {"first_answer_s": await _seconds(orbit.search("session"))}
            row |= await self._use(orbit)
            await stop_all()
            return row | {"reopen_s": await _seconds(orbit.search("session"))}

    async def meaning(self) -> Row:
        """Copies of a project take their vectors from the cache, but for one file's."""
        if self._copies > 1:
            await asyncio.to_thread(self._fill_from_cache)
            self._save(self._code[0], "load_the_model")
        async with Orbit(self._root) as orbit:
            row = {"embed_s": await _seconds(orbit.index())} | await orbit.index()
            row |= await self._use(orbit)
            await orbit.index()
            await stop_all()
            events = []
            row["reopen_s"] = await _seconds(orbit.index(events.append))
        return row | {"embeds_again": any("Embedding" in event.message for event in events)}

    async def baseline(self) -> Row:
        """Plain sentence-transformers over the text of each Python definition, from a sample."""
        if self._copies > 1:
            return {}
        from sentence_transformers import SentenceTransformer

        files = [
            syntax.outline(p, (self._root / p).read_text()) for p in self._code if p[-2:] == "py"
        ]
        texts = [
            file.text_of(item) for file in files for item in file.definitions if item.is_function
        ]
        sample = random.Random(0).sample(texts, BASELINE_SAMPLE)
        row: Row = {"definitions": len(texts)}
        for name in BASELINE_MODELS:
            model = SentenceTransformer(name, device="cpu")
            model.max_seq_length = 512
            started = time.perf_counter()
            model.encode(sample, batch_size=8)
            row[f"{name} s"] = (time.perf_counter() - started) * len(texts) / len(sample)
        return row

    async def _use(self, orbit: Orbit) -> Row:
        row = {}
        for kind, queries in self._queries.items():
            row |= _spread(kind, [await _seconds(orbit.search(query)) for query in queries])
        saves = []
        python = [path for path in self._code if path.endswith(".py")]
        for path in random.Random(0).sample(python, SAVES):
            self._save(path, name := f"saved_{time.time_ns()}")
            started = time.perf_counter()
            assert (await orbit.search(name))[0].symbol == name
            saves.append(time.perf_counter() - started)
        return row | _spread("save_and_search", saves) | {"peak_mb": _indexer_peak_mb()}

    def _fill_from_cache(self) -> None:
        (index := Index(self._root)).refresh({})
        CachedEmbedder(EmbeddingSettings().model, self._work).fill(index)

    def _save(self, path: str, name: str) -> None:
        with (self._root / path).open("a") as file:
            file.write(f"\n\ndef {name}():\n    pass\n")

    def _delete_index(self) -> None:
        for file in folders.cache().glob(f"index-{folders.short_hash(self._root)}*"):
            file.unlink()


async def _seconds(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


def _spread(name: str, seconds: list[float]) -> Row:
    return {f"{name}_ms": 1000 * statistics.median(seconds), f"{name}_max_ms": 1000 * max(seconds)}


def _indexer_peak_mb() -> float:
    (indexer,) = psutil.Process().children()
    status = Path(f"/proc/{indexer.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work.resolve()
    os.environ["ORBIT_HOME"] = str(work / "home")
    done = {(row["project"], row["step"]) for row in read_rows(work / "speed.jsonl")}
    queries = {
        "report": [row["query"] for row in read_rows(data / "locate.jsonl")],
        "question": [row["query"] for row in read_rows(QUESTIONS) if row["query"][-1] == "?"],
    }
    for project in arguments.projects:
        corpus, copies = PROJECTS[project]
        root = work / "speed" / project
        for copy in range(copies):
            if not (root / str(copy)).exists():
                shutil.copytree(corpus_root(data, work, corpus), root / str(copy))
        steps = Steps(root, work, copies, queries)
        for step in (steps.build, steps.words, steps.meaning, steps.baseline):
            if (project, step.__name__) not in done:
                try:
                    row = {"project": project, "step": step.__name__} | await step()
                finally:
                    await stop_all()
                append_row(work / "speed.jsonl", row)
    for row in read_rows(work / "speed.jsonl"):
        print(*(f"{k}={round(v, 2) if isinstance(v, float) else v}" for k, v in row.items()))


if __name__ == "__main__":
    asyncio.run(main())
