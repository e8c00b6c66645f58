"""What the host needs to know to load a model."""

import os
from dataclasses import dataclass

import psutil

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
    prompt_cache_mb: int = 0
    # Like `threads`, these are None where the user leaves the choice to a calibration.
    batch_threads: int | None = None
    batch_size: int | None = None
    flash_attention: bool | None = None
    cache_type: str | None = None
    repack: bool | None = None


def usable_cores() -> int:
    """Physical cores, within what this process may run on."""
    return min(psutil.cpu_count(logical=False) or 1, usable_processors())


def usable_processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
