"""Aider as a contestant: one message on its command line, answered by the same llama-server."""

import asyncio
import contextlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from orbit_lsp.models.host.options import DEFAULT_CONTEXT_SIZE
from orbit_lsp.runs.bench.rows import Attempt
from orbit_lsp.runs.bench.server import Server
from orbit_lsp.runs.bench.tasks import Task
from orbit_lsp.workspace.text import decode

_MODEL = "openai/local"
# Without these, Aider and LiteLLM would each download a list of models.
_METADATA = {
    _MODEL: {"max_input_tokens": DEFAULT_CONTEXT_SIZE, "litellm_provider": "openai", "mode": "chat"}
}
_ENVIRONMENT = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "BROWSER": "true", "NO_PROXY": "*"}
_OPTIONS = (
    f"--model {_MODEL} --openai-api-key none --yes-always --no-git --no-pretty --no-fancy-input "
    "--no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings "
    "--no-detect-urls --no-suggest-shell-commands "
    "--max-chat-history-tokens 100000"  # Or it would stay to summarise the finished chat.
)


async def edit_with_aider(program: str, server: Server, limit: float, task: Task) -> Attempt:
    with tempfile.TemporaryDirectory() as home:
        file = task.write_in(Path(home))
        Path(home, ".aider.model.metadata.json").write_text(json.dumps(_METADATA))
        await server.reset()
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *(program, *_OPTIONS.split(), "--openai-api-base", f"{server.url}/v1"),
            *("--message", task.instruction_in_file, task.path),
            cwd=home,
            env={**os.environ, **_ENVIRONMENT, "HOME": home, "USERPROFILE": home},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        error: str | None = f"It had not finished after {limit:g} s."
        try:
            with contextlib.suppress(TimeoutError):
                said, _ = await asyncio.wait_for(process.communicate(), limit)
                error = said.decode(errors="replace")[-300:] if process.returncode else None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        seconds = time.perf_counter() - started
        await server.reset()  # It may be at work on a reply that nobody waits for.
        return task.judged(
            decode(file.read_bytes()), seconds, is_finished=error is None, error=error
        )
