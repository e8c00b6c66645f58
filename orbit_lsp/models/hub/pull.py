"""Brings a model to this machine as one GGUF file."""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from filelock import AsyncFileLock

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.core.service import python_command
from orbit_lsp.models.hub.catalogue import Entry
from orbit_lsp.models.hub.download import Repository

_PREFERRED = ("q4_k_m", "q4_k", "q4_0", "q5_k", "q8_0", "")
_NEEDED_TO_CONVERT = re.compile(
    r"(config|tokenizer\w*|special_tokens_map|added_tokens|vocab)\.json|merges\.txt"
    r"|tokenizer\.model|chat_template\.jinja|model[\w.-]*\.safetensors(\.index\.json)?"
)


async def pull(entry: Entry, emit: Emit) -> Path:
    entry.path.parent.mkdir(exist_ok=True)
    emit(Progress(f"Getting {entry.name}"))
    async with AsyncFileLock(entry.path.with_suffix(".lock")), Repository.client() as client:
        if not entry.path.exists():
            repository = Repository(entry.repository, client)
            files = await repository.files()
            if file := entry.file or _best_gguf(files):
                await repository.download(file, entry.path, emit)
            else:
                await _convert(entry, repository, files, emit)
    return entry.path


def _best_gguf(files: list[str]) -> str | None:
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|\d-of-\d", f)]
    return next((file for kind in _PREFERRED for file in whole if kind in file.lower()), None)


async def _convert(entry: Entry, repository: Repository, files: list[str], emit: Emit) -> None:
    config = await repository.read_json("config.json") if "config.json" in files else {}
    if config.get("model_type") != "llama" or not any(f.endswith(".safetensors") for f in files):
        raise UsageError(
            f"{entry.repository} holds no single GGUF file, and Orbit converts only Llama-"
            "architecture safetensors. Name a GGUF repository of this model instead."
        )
    source = entry.path.with_suffix(".source")
    source.mkdir(exist_ok=True)
    for file in filter(_NEEDED_TO_CONVERT.fullmatch, files):
        await repository.download(file, source / file, emit)
    # K-quants need rows in multiples of 256, and tiny models suffer most from 4 bits.
    quantization = "Q8_0" if config["hidden_size"] % 256 else "Q4_K_M"
    command = python_command(
        "orbit_lsp.models.hub.convert", str(source), str(entry.path), quantization
    )
    with tempfile.TemporaryFile("w+") as complaints:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=complaints,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
        )
        try:
            assert process.stdout
            async for line in process.stdout:
                emit(Progress(line.decode(errors="replace").strip()))
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            raise
        finally:
            await process.wait()
        if process.returncode:
            complaints.seek(0)
            said = complaints.read().strip().rpartition("\n")[2] or "it may have run out of memory"
            raise UsageError(f"Converting {entry.repository} failed: {said}")
    shutil.rmtree(source)
