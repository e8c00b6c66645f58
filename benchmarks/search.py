"""How often search finds the right file: `python benchmarks/search.py DATA WORK`.

DATA holds locate.jsonl and corpus.py. WORK keeps the corpora, the vectors and one line for each
answer, so a run goes on where the last one stopped. Delete WORK/answers.jsonl to measure a change.
search_questions.jsonl is also asked, of those of its corpora that are at hand (docs/search.md).
"""

import argparse
import asyncio
import json
import os
import random
import sqlite3
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index import backlog
from orbit_lsp.index.cards import query_card
from orbit_lsp.index.index import Index
from orbit_lsp.index.search import WEIGHTS, search
from orbit_lsp.models.embedding import embedder_name, open_embedder
from orbit_lsp.workspace.secrets import conceal

Row = dict[str, Any]

QUESTIONS = Path(__file__).with_name("search_questions.jsonl")
HITS = 50
OPEN_FILES = 5


class CachedEmbedder:
    """Releases of one project share most of their cards, so each card is embedded once."""

    def __init__(self, model: str, work: Path) -> None:
        self._settings = EmbeddingSettings(model=model)
        self._embedder = open_embedder(self._settings, None, download=True)
        self.name = embedder_name(self._settings)
        self._cache = sqlite3.connect(work / "vectors.sqlite")
        self._cache.execute(
            "CREATE TABLE IF NOT EXISTS vectors (model, card, vector, PRIMARY KEY (model, card))"
        )

    def embed(self, cards: Sequence[str]) -> list[Any]:
        if new := [card for card in cards if self._cached(card) is None]:
            vectors = np.asarray(asyncio.run(self._embedder.embed(new)), np.float16)
            rows = [(self.name, *pair) for pair in zip(new, map(bytes, vectors), strict=True)]
            with self._cache:
                self._cache.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        return [self._cached(card) for card in cards]

    def fill(self, index: Index) -> None:
        for paths in backlog.waiting_files(index, self.name):
            keys, cards = zip(*backlog.waiting_cards(index, self.name, paths), strict=True)
            index.vectors(self.name).add(keys, self.embed(cards))

    def _cached(self, card: str) -> Any:
        row = self._cache.execute(
            "SELECT vector FROM vectors WHERE model = ? AND card = ?", (self.name, card)
        ).fetchone()
        return row and np.frombuffer(row[0], np.float16)


def read_rows(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def append_row(file: Path, row: Row) -> None:
    with file.open("a") as output:
        print(json.dumps(row), file=output)


def corpus_root(data: Path, work: Path, corpus: str, fetch: bool = True) -> Path:
    root = work / "corpora" / corpus.replace("==", "-")
    if fetch and not root.exists():
        command = [sys.executable, data / "corpus.py", corpus, "wheel", root.parent]
        subprocess.run(command, check=True)
    return root.resolve()


def answer(index: Index, embedder: CachedEmbedder, row: Row) -> dict[str, int | None]:
    """The rank of the right file with all signals, without each one, and with files open."""
    query = conceal(row["query"])
    meaning = embedder.name, embedder.embed([query_card(query)])[0]

    def rank(without: Sequence[str] = (), opened: Sequence[str] = ()) -> int | None:
        index.refresh({path: index.text_of(path) for path in opened})
        weights = WEIGHTS | dict.fromkeys(without, (0, 0))
        hits = search(index, query, HITS, None if "meaning" in without else meaning, weights)
        files = dict.fromkeys(hit.path for hit in hits)
        return next((n for n, path in enumerate(files, 1) if path in row["files"]), None)

    folder = Path(row["files"][0]).parent
    others = sorted(set(index.contents.numbers) - set(row["files"]))
    random.Random(row["id"]).shuffle(others)
    others.sort(key=lambda path: Path(path).parent != folder)
    ranks = {"all signals": rank()}
    ranks |= {f"without {name}": rank([name]) for name in WEIGHTS if name != "open"}
    ranks |= {f"{name} alone": rank(list(set(WEIGHTS) - {name})) for name in ("text", "meaning")}
    ranks["open, with the right file"] = rank(opened=[row["files"][0], *others[: OPEN_FILES - 1]])
    ranks["open, only its neighbours"] = rank(opened=others[:OPEN_FILES])
    return ranks


def report(answers: list[Row]) -> None:
    groups = defaultdict(list)
    for row in answers:
        for group in row["groups"]:
            groups[group].append(row["ranks"])
    print(
        "| First / top five |", " | ".join(f"{g} ({len(groups[g])})" for g in sorted(groups)), "|"
    )
    for way in answers[0]["ranks"]:
        cells = [
            " / ".join(str(sum(0 < (r[way] or 0) <= top for r in groups[group])) for top in (1, 5))
            for group in sorted(groups)
        ]
        print(f"| {way} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default=EmbeddingSettings().model)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work.resolve()
    os.environ["ORBIT_HOME"] = str(work / "home")
    work.mkdir(parents=True, exist_ok=True)

    by_corpus = defaultdict(list)
    for number, row in enumerate(read_rows(data / "locate.jsonl")):
        groups = ["reports", "reports, kept aside" if number % 3 == 2 else "reports, tuned on"]
        by_corpus[corpus_root(data, work, row["corpus"])].append(row | {"groups": groups})
    for row in read_rows(QUESTIONS):
        if (root := corpus_root(data, work, row["corpus"], fetch=False)).exists():
            by_corpus[root].append(row | {"groups": ["own", f"own, {row['corpus']}"]})

    def answers() -> list[Row]:
        return [row for row in read_rows(work / "answers.jsonl") if row["model"] == arguments.model]

    done = {row["id"] for row in answers()}
    embedder = CachedEmbedder(arguments.model, work)
    for root, rows in by_corpus.items():
        if rows := [row for row in rows if row["id"] not in done]:
            (index := Index(root)).refresh({})
            embedder.fill(index)
            for row in rows:
                found = {"ranks": answer(index, embedder, row), "model": arguments.model}
                append_row(
                    work / "answers.jsonl", found | {key: row[key] for key in ("id", "groups")}
                )
    report(answers())


if __name__ == "__main__":
    main()
