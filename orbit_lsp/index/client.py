"""The index as a front sees it: calls to the workspace's indexer process."""

import asyncio
from typing import Any

from orbit_lsp.core.events import Emit, Hit, Progress
from orbit_lsp.core.service import Send, Service
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, Snapshot

_SILENT_SECONDS = 2


class IndexClient:
    """Each answer reflects the snapshot: the indexer catches up with it first."""

    def __init__(self, service: Service, snapshot: Snapshot, emit: Emit = lambda _: None) -> None:
        self._emit = emit
        self._service = service
        self._snapshot = snapshot

    async def update(
        self, embedding: EmbeddingSettings, emit: Emit, *, asked: bool
    ) -> dict[str, int]:
        """Finish the index, and count what it holds. Unless `asked`, nothing leaves the machine."""
        counts: dict[str, int] = await self._call(
            "update",
            lambda event: emit(Progress(*event)),
            embedding=embedding.model_dump(),
            key=embedding.api_key,
            asked=asked,
        )
        return counts

    async def search(
        self, query: str, limit: int, embedding: EmbeddingSettings | None
    ) -> list[Hit]:
        meaning = (
            {"embedding": embedding.model_dump(), "key": embedding.api_key} if embedding else {}
        )
        hits = await self._call("search", None, query=query, limit=limit, **meaning)
        return [Hit(**hit) for hit in hits]

    async def definitions(self, names: list[str], apart_from: str = "") -> list[Hit]:
        """Those outside the file `apart_from`, which the indexer then need not read anew."""
        hits = await self._call("definitions", names=names, apart_from=apart_from)
        return [Hit(**hit) for hit in hits if hit["path"] != apart_from]

    async def mentions(self, word: str) -> list[str]:
        return list(await self._call("mentions", word=word))

    async def _call(self, method: str, on_event: Send | None = None, **params: Any) -> Any:
        # The indexer has only to learn of a huge buffer that it is too large.
        buffers = {p: text[: MAX_FILE_BYTES + 1] for p, text in self._snapshot.buffers.items()}
        news = Progress("Reading the workspace")
        slow = asyncio.get_running_loop().call_later(_SILENT_SECONDS, self._emit, news)
        if on_event:  # It tells of its own steps.
            slow.cancel()
        try:
            return await self._service.call(method, params | {"buffers": buffers}, on_event)
        finally:
            slow.cancel()
