"""What the host needs to know to load a model."""

from dataclasses import dataclass

DEFAULT_CONTEXT_SIZE = 8192


@dataclass(frozen=True)
class LoadOptions:
    path: str
    context_size: int = DEFAULT_CONTEXT_SIZE
    threads: int | None = None
    gpu_layers: int = -1
    vocabulary_only: bool = False
    projector: str | None = None
    is_second: bool = False
    """It stays loaded beside the main model, for completions."""
