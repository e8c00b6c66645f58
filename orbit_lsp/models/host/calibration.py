"""What `orbit tune` found for one model file, on this machine and this build of llama.cpp.

Fronts read it too, so nothing here loads llama.cpp. The measuring is in `tuning.py`.
"""

import contextlib
import hashlib
import importlib.util
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt

from orbit_lsp.core import folders, system
from orbit_lsp.models.host.options import LoadOptions, usable_processors


class Choices(BaseModel):
    """None stands where a setting left nothing to choose."""

    threads: PositiveInt | None = None
    batch_threads: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    flash_attention: bool | None = None
    cache_type: Literal["f16", "bf16", "q8_0"] | None = None
    repack: bool | None = None


class Trial(BaseModel):
    """One alternative, timed against what it would replace."""

    name: str
    ratio: float
    """Its time over the other's: the median of the rounds."""
    drift: float | None = None
    """How far it moved the next token's distribution, as a KL divergence in nats."""
    chosen: bool = False


class Calibration(BaseModel):
    choices: Choices
    prompt_token_seconds: float
    batch_seconds: dict[PositiveInt, PositiveFloat]
    """What it costs to check a draft, by the size of the batch."""
    trials: list[Trial]
    advice: str | None = None
    measured: float
    """When, in seconds since 1970."""

    def store(self, options: LoadOptions) -> None:
        (file := _file(options)).parent.mkdir(mode=0o700, exist_ok=True)
        file.write_text(self.model_dump_json(indent=1))


def stored_calibration(options: LoadOptions) -> Calibration | None:
    """A damaged one counts as none."""
    with contextlib.suppress(OSError, ValueError):
        return Calibration.model_validate_json(_file(options).read_bytes())
    return None


def calibrated(options: LoadOptions, calibration: Calibration | None) -> LoadOptions:
    """What the user set stays."""
    chosen = calibration.choices.model_dump() if calibration else {}
    if options.cache_type == "q8_0":  # It works only with flash attention.
        chosen.pop("flash_attention", None)
    if options.flash_attention is False and chosen.get("cache_type") == "q8_0":
        del chosen["cache_type"]
    return replace(options, **{k: v for k, v in chosen.items() if getattr(options, k) is None})


def fingerprint(path: str, *more: object) -> str:
    """Changes with the model's file, the build of llama.cpp, and `more`."""
    facts = _stamp(Path(path)), _build(), more
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _file(options: LoadOptions) -> Path:
    # A home folder may be shared between machines.
    name = fingerprint(options.path, options.gpu_layers, system.processor(), usable_processors())
    return folders.data() / "calibrations" / f"{name}.json"


def _stamp(file: Path) -> tuple[str, int, int]:
    about = file.stat()
    return file.name, about.st_size, about.st_mtime_ns


@cache
def _build() -> list[tuple[str, int, int]]:
    """A rebuild with other flags keeps its version, so this goes by the libraries themselves."""
    package = importlib.util.find_spec("llama_cpp")
    assert package and package.origin
    return sorted(map(_stamp, Path(package.origin).with_name("lib").glob("*")))
