"""The embedding model, loaded in the indexer's process alone."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from orbit_lsp.core.chat import Embedder
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.models.hub.catalogue import embedder_is_present

# Enough for a chunk's card and for the opening of a report.
_TOKENS_READ = 64


def embedder_name(settings: EmbeddingSettings) -> str:
    """Vectors are only ever compared under one name. It changes with a local model's weights."""
    if settings.base_url:
        return f"{settings.model} at {settings.base_url}"
    return f"{settings.model} {_revision(settings.model)}"


def open_embedder(
    settings: EmbeddingSettings, key: str | None, *, download: bool
) -> Embedder | None:
    """None if the model is not on this machine and may not be fetched. This takes seconds."""
    if settings.base_url:
        from orbit_lsp.models.http.compatible import HttpEmbedder

        return HttpEmbedder(settings, key)
    present = embedder_is_present(settings.model)
    return LocalEmbedder(settings.model, present) if present or download else None


async def checked_vectors(embedder: Embedder, texts: Sequence[str]) -> list[list[float]]:
    """Rows of numbers, all of one length. A server may send anything."""
    found = await embedder.embed(texts)
    with contextlib.suppress(TypeError, ValueError):
        rows = np.asarray(found, np.float32)
        if rows.ndim == 2 and np.isfinite(rows).any():
            return list(np.nan_to_num(rows).tolist())
    raise OrbitError("The embedding model gave no usable vectors. Check embedding.model.")


class LocalEmbedder:
    def __init__(self, name: str, present: bool) -> None:
        # torch keeps compiled code for each shape of batch, which would come to hundreds of MB.
        for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(variable, "16")
        import torch
        from sentence_transformers import SentenceTransformer

        # The GPU's memory is left to the language model. A CPU with instructions for bfloat16 is
        # three times as fast at it, for all but the same vectors, and any other is far slower.
        able = torch.cpu.get_capabilities()
        dtype = torch.bfloat16 if able.get("avx512_bf16") else torch.float32
        options = {"device": "cpu", "model_kwargs": {"dtype": dtype}}
        try:
            self._model: Any = SentenceTransformer(name, local_files_only=present, **options)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot load the embedding model {name}: {str(error).splitlines()[0]} "
                "Set embedding.model to another, or embedding.enabled to false."
            ) from None
        self._model.max_seq_length = min(self._model.max_seq_length, _TOKENS_READ)
        # The tokenizer serves one thread at a time, and each thread would keep buffers of its own.
        self._thread = ThreadPoolExecutor(1)

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        work = self._thread.submit(self._model.encode, list(texts), show_progress_bar=False)
        vectors: Sequence[Sequence[float]] = await asyncio.wrap_future(work)
        return vectors


def _revision(model: str) -> str:
    if Path(model).is_absolute():
        return str(max((file.lstat().st_mtime_ns for file in Path(model).glob("*")), default=0))
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(model, "config.json")
    except ValueError:
        raise UsageError(
            f"embedding.model, {model}, is neither a Hugging Face repository nor an absolute path. "
            "For a server's model, set embedding.base_url."
        ) from None
    return Path(found).parent.name if isinstance(found, str) else ""
