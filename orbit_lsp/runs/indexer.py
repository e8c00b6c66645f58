"""The indexer process of one workspace: `python -m orbit_lsp.runs.indexer ROOT`.

It parses and embeds at low priority, and pauses embedding while the language model works.
"""

import asyncio
import logging
import os
import sqlite3
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from filelock import Timeout

from orbit_lsp.core.chat import Embedder
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.service import Send
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index import search
from orbit_lsp.index.index import Index
from orbit_lsp.models.embedding import embedder_name, open_embedder
from orbit_lsp.models.host.client import busy_lock
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot

T = TypeVar("T")

_IDLE_SECONDS = 300
_BATCH = 8
_HTTP_BATCH = 64
# With fewer vectors than this, a ranking by meaning would favour whatever was embedded first.
_USABLE_SHARE = 0.8

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._index = Index(root)
        self._thread = ThreadPoolExecutor(1)
        self._embedding = asyncio.Lock()
        self._loading = asyncio.Lock()
        self._embedder: tuple[object, Embedder] | None = None

    async def update(self, params: Any, send: Send) -> Any:
        settings, asked = EmbeddingSettings(**params["embedding"]), params["asked"]
        name = embedder_name(settings)
        send(["Reading the workspace"])
        await self._current(params, lambda: None)
        unasked = not settings.base_url if settings.background is None else settings.background
        if settings.enabled and (asked or unasked):
            async with self._embedding:
                await self._embed_missing(settings, params["key"], send, asked)
        return await self._use(lambda: self._index.counts(name))

    async def search(self, params: Any, _: Send) -> Any:
        query, meaning = conceal(params["query"]), None
        await self._current(params, lambda: None)
        if "embedding" in params and (settings := EmbeddingSettings(**params["embedding"])).enabled:
            name = embedder_name(settings)
            counts = await self._use(lambda: self._index.counts(name))
            usable = counts["embedded"] > _USABLE_SHARE * counts["chunks"]
            try:
                if usable and (embedder := await self._open(settings, params["key"], False)):
                    meaning = name, (await embedder.embed([query]))[0]
            except OrbitError as error:
                log.warning("Searching by words alone: %s", error)
        hits = await self._use(lambda: search.search(self._index, query, params["limit"], meaning))
        return [hit.model_dump() for hit in hits]

    async def definitions(self, params: Any, _: Send) -> Any:
        hits = await self._current(params, lambda: search.definitions(self._index, params["names"]))
        return [hit.model_dump() for hit in hits]

    async def mentions(self, params: Any, _: Send) -> Any:
        return await self._current(params, lambda: search.mentions(self._index, params["word"]))

    async def _embed_missing(
        self, settings: EmbeddingSettings, key: str | None, send: Send, download: bool
    ) -> None:
        name = embedder_name(settings)
        missing = await self._use(lambda: self._index.unembedded(name))
        if not missing:
            return
        await _until_the_model_rests()
        send([f"Loading {settings.model}"])
        if not (embedder := await self._open(settings, key, download)):
            return
        size = _HTTP_BATCH if settings.base_url else _BATCH
        for start in range(0, len(missing), size):
            send([f"Embedding {len(missing):,} pieces of code", start / len(missing)])
            await _until_the_model_rests()
            await self._embed(embedder, name, missing[start : start + size])
        await self._use(self._index.prune_vectors)

    async def _embed(self, embedder: Embedder, name: str, batch: list[tuple[str, str]]) -> None:
        digests, texts = zip(*batch, strict=True)
        vectors = await embedder.embed(texts)
        await self._use(lambda: self._index.store_vectors(name, digests, vectors))

    async def _open(
        self, settings: EmbeddingSettings, key: str | None, download: bool
    ) -> Embedder | None:
        async with self._loading:
            if not self._embedder or self._embedder[0] != (settings, key):
                embedder = await asyncio.to_thread(open_embedder, settings, key, download=download)
                self._embedder = ((settings, key), embedder) if embedder else None
            return self._embedder[1] if self._embedder else None

    async def _current(self, params: Any, work: Callable[[], T]) -> T:
        """Catch up with the caller's view of the workspace, then do `work`."""

        def both() -> T:
            self._index.refresh(Snapshot(self._root, params["buffers"]))
            return work()

        try:
            return await self._use(both)
        except sqlite3.DatabaseError:
            await self._use(self._index.start_over)
            return await self._use(both)

    async def _use(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))


async def _until_the_model_rests() -> None:
    while True:
        try:
            with busy_lock().acquire(blocking=False):
                return
        except Timeout:
            await asyncio.sleep(0.5)


def main(root: Path) -> None:
    os.nice(10)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    indexer_service(root).serve(lambda: Indexer(root), _IDLE_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
