"""The indexer process of one workspace: `python -m orbit_lsp.runs.indexer ROOT`.

It parses and embeds at low priority, and pauses embedding while the language model works.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from filelock import Timeout

from orbit_lsp.core import system
from orbit_lsp.core.chat import Embedder
from orbit_lsp.core.service import Send
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index import backlog, search
from orbit_lsp.index.cards import WITNESS, query_card
from orbit_lsp.index.index import Index
from orbit_lsp.models.embedding import checked_vectors, embedder_name, open_embedder
from orbit_lsp.models.host.client import busy_lock
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workspace.logs import start_logging
from orbit_lsp.workspace.secrets import conceal

T = TypeVar("T")

_IDLE_SECONDS = 300
# An update this long after the last looks at every file, whatever the signs of change say.
_RELIST_SECONDS = 60
# A search goes on by words alone if the query's vector takes longer than this.
_PATIENCE_SECONDS = 2
_BATCH = 32
_HTTP_BATCH = 63  # And the witness.
# With fewer vectors than this, a ranking by meaning would favour whatever was embedded first.
_USABLE_SHARE = 0.8

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, root: Path) -> None:
        self._index = Index(root)
        self._thread = ThreadPoolExecutor(1)
        self._embedding = asyncio.Lock()
        self._opening: tuple[object, asyncio.Task[Embedder | None]] | None = None
        self._relisted = time.monotonic()

    async def update(self, params: Any, send: Send) -> Any:
        settings, asked = EmbeddingSettings(**params["embedding"]), params["asked"]
        send(["Reading the workspace"])
        if time.monotonic() - self._relisted > _RELIST_SECONDS:
            self._relisted = time.monotonic()
            await self._use(Index.relist)
        await self._current(params, lambda _: None)
        unasked = not settings.base_url if settings.background is None else settings.background
        if settings.enabled and (asked or unasked):
            async with self._embedding:
                await self._embed_missing(params, settings, send)
        return await self._current(params, _counts, settings)

    async def search(self, params: Any, _: Send) -> Any:
        query, meaning = conceal(params["query"]), None
        await self._current(params, lambda _: None)
        if "embedding" in params and (settings := EmbeddingSettings(**params["embedding"])).enabled:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    meaning = await self._meaning(query, settings, params["key"])
            except Exception as error:  # No failure of an embedder is a reason to find nothing.
                log.warning("Searching by words alone: %r", error)
        hits = await self._current(params, search.search, query, params["limit"], meaning)
        return [hit.model_dump() for hit in hits]

    async def definitions(self, params: Any, _: Send) -> Any:
        hits = await self._current(params, search.definitions, params["names"])
        return [hit.model_dump() for hit in hits]

    async def mentions(self, params: Any, _: Send) -> Any:
        return await self._current(params, search.mentions, params["word"])

    async def _meaning(
        self, query: str, settings: EmbeddingSettings, key: str | None
    ) -> tuple[str, Sequence[float]] | None:
        """A local model that is not loaded yet starts loading, for the searches to come."""
        counts = await self._use(_counts, settings)
        if counts["embedded"] <= _USABLE_SHARE * counts["chunks"]:
            return None
        opening = self._open(settings, key, download=False)
        if (opening.done() or settings.base_url) and (embedder := await asyncio.shield(opening)):
            vectors = await self._embed(embedder, settings, [query_card(query)])
            return embedder_name(settings), vectors[0]
        return None

    async def _embed_missing(self, params: Any, settings: EmbeddingSettings, send: Send) -> None:
        key = params["key"]
        counts = await self._current(params, _counts, settings)
        if counts["embedded"] == counts["chunks"]:
            if counts["chunks"] and _is_model_resting():  # The next search will want it.
                self._open(settings, key, download=False)
            return
        await _until_the_model_rests()
        send([f"Loading {settings.model}"])
        opening = self._open(settings, key, download=params["asked"])
        if not (embedder := await asyncio.shield(opening)):
            return
        name = embedder_name(settings)  # A download has given it its revision.
        self._opening = (settings, key, name), opening
        for _ in range(2):  # Files may change during a pass, and so may a server's model.
            await self._embed_backlog(params, embedder, settings, send)
        await self._use(_prune, name)

    async def _embed_backlog(
        self, params: Any, embedder: Embedder, settings: EmbeddingSettings, send: Send
    ) -> None:
        """Catches up before each reading: a file may since be ignored, or have become a link."""
        name = embedder_name(settings)
        counts = await self._current(params, _counts, settings)
        done, total = 0, max(counts["chunks"] - counts["embedded"], 1)
        size = _HTTP_BATCH if settings.base_url else _BATCH
        for paths in await self._current(params, backlog.waiting_files, name):
            cards = await self._current(params, backlog.waiting_cards, name, paths)
            for start in range(0, len(cards), size):
                send([f"Embedding {total:,} pieces of code", min(done / total, 1)])
                await _until_the_model_rests()
                keys, texts = zip(*cards[start : start + size], strict=True)
                await self._use(_store, name, keys, await self._embed(embedder, settings, texts))
                done += len(keys)

    async def _embed(
        self, embedder: Embedder, settings: EmbeddingSettings, texts: Sequence[str]
    ) -> list[list[float]]:
        """A server may put another model behind a name at any time, so each reply is checked."""
        if not settings.base_url:
            return await checked_vectors(embedder, texts)
        *vectors, witness = await checked_vectors(embedder, [*texts, WITNESS])
        name = embedder_name(settings)
        await self._use(lambda index: index.vectors(name).expect_witness(witness))
        return vectors

    def _open(
        self, settings: EmbeddingSettings, key: str | None, *, download: bool
    ) -> asyncio.Task[Embedder | None]:
        """The load is shared by all callers, and outlives them. One that fails is tried again."""
        wanted = settings, key, embedder_name(settings)
        if self._opening and self._opening[0] == wanted:
            task = self._opening[1]
            if task.done() and task.exception():
                log.warning("%s", task.exception())
            elif not task.done() or task.result():
                return task
        load = asyncio.to_thread(open_embedder, settings, key, download=download)
        self._opening = wanted, asyncio.create_task(load)
        return self._opening[1]

    async def _current(self, params: Any, work: Callable[..., T], *arguments: Any) -> T:
        """Catch up with the caller's view of the workspace, then do `work`."""

        def both(index: Index) -> T:
            index.refresh(params["buffers"], params.get("apart_from", ""))
            return work(index, *arguments)

        return await self._use(both)

    async def _use(self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` with the index and `arguments`, on the index's own thread."""

        def mending(index: Index) -> T:
            try:
                return work(index, *arguments)
            except sqlite3.DatabaseError:
                index.start_over()
                index.refresh(index.buffers)
                return work(index, *arguments)

        return await asyncio.wrap_future(self._thread.submit(mending, self._index))


def _counts(index: Index, settings: EmbeddingSettings) -> dict[str, int]:
    embedded = backlog.count_embedded(index, embedder_name(settings)) if index.has_vectors else 0
    return {"files": index.files, "chunks": int(index.contents.alive.sum()), "embedded": embedded}


def _store(index: Index, name: str, keys: list[int], vectors: list[Sequence[float]]) -> None:
    index.vectors(name).add(keys, vectors)


def _prune(index: Index, name: str) -> None:
    index.vectors(name).prune(index.contents.rows["key"][index.contents.alive])


async def _until_the_model_rests() -> None:
    while not _is_model_resting():
        await asyncio.sleep(0.5)


def _is_model_resting() -> bool:
    with contextlib.suppress(Timeout), busy_lock().acquire(blocking=False):
        return True
    return False


def main(root: Path) -> None:
    system.lower_priority()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    start_logging()
    indexer_service(root).serve(lambda: Indexer(root), _IDLE_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
