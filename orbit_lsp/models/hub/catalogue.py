"""The models that Orbit recommends, best first, and where a model's file lives on this machine."""

import re
from dataclasses import dataclass
from pathlib import Path

import psutil

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.validation import suggest


@dataclass(frozen=True)
class Entry:
    name: str
    repository: str
    file: str | None = None
    """Without one, the repository's own GGUF is taken, or its weights are converted."""
    download_gb: float = 0
    memory_gb: int = 0
    """The machine's memory that leaves room for an editor and a browser too."""

    @property
    def path(self) -> Path:
        stem = "--".join(filter(None, (self.repository, self.file))).replace("/", "--")
        return folders.data() / "models" / f"{stem.removesuffix('.gguf')}.gguf"


# All are under Apache-2.0, and use full attention, for which a rejected draft costs least.
CATALOGUE = (
    Entry(
        "qwen3-coder-30b-q8",
        "ggml-org/Qwen3-Coder-30B-A3B-Instruct-Q8_0-GGUF",
        "qwen3-coder-30b-a3b-instruct-q8_0.gguf",
        32,
        48,
    ),
    Entry(
        "qwen3-coder-30b",
        "unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF",
        "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf",
        18.6,
        32,
    ),
    Entry(
        "qwen2.5-coder-7b",
        "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF",
        "qwen2.5-coder-7b-instruct-q4_k_m.gguf",
        4.7,
        16,
    ),
    Entry(
        "qwen3-4b",
        "unsloth/Qwen3-4B-Instruct-2507-GGUF",
        "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
        2.4,
        8,
    ),
    Entry(
        "qwen2.5-coder-1.5b",
        "ggml-org/Qwen2.5-Coder-1.5B-Instruct-Q8_0-GGUF",
        "qwen2.5-coder-1.5b-instruct-q8_0.gguf",
        1.7,
        6,
    ),
    Entry("smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", None, 3.4, 4),
)
SMALLEST = CATALOGUE[-1]


def ranked(memory_gb: float | None = None) -> list[Entry]:
    """The entries that fit the machine, best first. The smallest is always among them."""
    # A machine sold with 16 GB reports a little less.
    memory_gb = memory_gb or psutil.virtual_memory().total / 2**30 * 1.1
    return [entry for entry in CATALOGUE if entry.memory_gb <= memory_gb or entry is SMALLEST]


def best_present() -> Entry | None:
    return next((entry for entry in (*ranked(), *CATALOGUE) if entry.path.exists()), None)


def lookup(name: str) -> Entry | Path:
    """What `name` means: a GGUF file, a catalogue name, `owner/repo` or `owner/repo:file`."""
    for entry in CATALOGUE:
        aliases = (entry.name, entry.repository, entry.repository.partition("/")[2])
        if name.lower() in map(str.lower, aliases):
            return entry
    # A file of a repository's name, which a cloned project could carry, does not stand in for it.
    match = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.gguf)(?::(\w[\w./-]*\.gguf))?", name)
    if match and ".." not in name:
        return Entry(name, match[1], match[2])
    if (path := Path(name).expanduser()).is_file():
        return path.resolve()
    if name.endswith(".gguf") or path.is_absolute():
        raise UsageError(f"There is no model file at {name}. See `orbit model list`.")
    raise UsageError(
        f"No model is named '{name}'.{suggest(name, (entry.name for entry in CATALOGUE))} "
        "See `orbit model list`; a server's model also needs ORBIT_BASE_URL."
    )


def embedder_is_present(model: str) -> bool:
    """Embedding models live in the hub's own cache, or in a folder that the user named."""
    from huggingface_hub import try_to_load_from_cache

    if Path(model).is_absolute():
        return True
    weights = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
    return any(isinstance(try_to_load_from_cache(model, file), str) for file in weights)
