"""The embedding model, loaded in the indexer's process alone."""

import asyncio
from collections.abc import Sequence
from typing import Any

from orbit_lsp.core.chat import Embedder
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.models.hub.catalogue import embedder_is_present

# A definition's name, signature and first lines say most of what it is for.
_TOKENS_READ = 192


def embedder_name(settings: EmbeddingSettings) -> str:
    """Vectors are only ever compared under one name."""
    return f"{settings.model} at {settings.base_url}" if settings.base_url else settings.model


def open_embedder(
    settings: EmbeddingSettings, key: str | None, *, download: bool
) -> Embedder | None:
    """None if the model is not on this machine and may not be fetched. This takes seconds."""
    if settings.base_url:
        from orbit_lsp.models.http.compatible import HttpEmbedder

        return HttpEmbedder(settings, key)
    present = embedder_is_present(settings.model)
    return LocalEmbedder(settings.model, present) if present or download else None


class LocalEmbedder:
    def __init__(self, name: str, present: bool) -> None:
        import torch
        from sentence_transformers import SentenceTransformer

        # The GPU's memory is left to the language model, and most CPUs are slow at 16 bits.
        options = {"device": "cpu", "model_kwargs": {"dtype": torch.float32}}
        try:
            self._model: Any = SentenceTransformer(name, local_files_only=present, **options)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot load the embedding model {name}: {str(error).splitlines()[0]} "
                "Set embedding.model to another, or embedding.enabled to false."
            ) from None
        self._model.max_seq_length = min(self._model.max_seq_length, _TOKENS_READ)

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        vectors: Sequence[Sequence[float]] = await asyncio.to_thread(
            self._model.encode, list(texts), show_progress_bar=False
        )
        return vectors
