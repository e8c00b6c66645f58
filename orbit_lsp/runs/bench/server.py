"""llama-server as a contestant: a minimal prompt, and a reply that rewrites all that it shows."""

import asyncio
import contextlib
import re
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

import httpx2

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.models.host.options import DEFAULT_CONTEXT_SIZE
from orbit_lsp.runs.bench.rows import Attempt
from orbit_lsp.runs.bench.tasks import Task
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.syntax import fragment
from orbit_lsp.workspace.text import indent, indentation, join_lines, plain_lines, trimmed

BEST_OPTIONS = (
    "--spec-type ngram-simple,ngram-map-k --spec-ngram-simple-size-n 16 "
    "--spec-ngram-simple-size-m 63 --spec-ngram-map-k-size-n 4 --spec-ngram-map-k-size-m 15 "
    "--flash-attn on --no-repack"
)
"""A long draft after a long match, else a short one. See docs/performance.md for others."""

_START_SECONDS = 300
_REPLY_SECONDS = 3600
_LEVEL_THAT_LOGS_THE_BUILD = "4"


class Server:
    def __init__(self, client: httpx2.AsyncClient, build: str) -> None:
        self._client = client
        self._build = build
        self.url = str(client.base_url).rstrip("/")

    async def edit_function(self, task: Task) -> Attempt:
        wish = f"{task.instruction}\nReply with the whole updated function."
        reply, timings = await self._rewrite(task.language, task.code, wish)
        return task.judged(put_back(task, reply), **timings)

    async def edit_file(self, task: Task) -> Attempt:
        wish = f"{task.instruction_in_file}\nReply with the whole updated file."
        reply, timings = await self._rewrite(task.language, task.text, wish)
        return task.judged(reply, **timings)

    async def reset(self) -> None:
        """Waits until it is idle, and leaves only the template's system prompt in its cache."""
        await self._post("/completion", prompt=await self._prompt("Hello"), n_predict=1)

    async def _rewrite(self, label: str, code: str, wish: str) -> tuple[str, dict[str, Any]]:
        shown = f"```{label}\n{code.rstrip()}\n```"
        prompt = await self._prompt(f"{shown}\n\n{wish}")
        # The fence's own newline is left to the model, whose token for it may hold indentation.
        opened = f"{prompt}```{label}"
        start = prompt[: prompt.index(shown) + len(shown)]
        await self.reset()
        started = time.perf_counter()
        read = await self._post("/completion", prompt=start, n_predict=0)
        asked = time.perf_counter()
        most = read["tokens_evaluated"] * 5 // 4 + 64
        reply = await self._post("/completion", prompt=opened, n_predict=most, stop=["\n```"])
        return join_lines(plain_lines(reply["content"])[1:]), {
            "seconds": time.perf_counter() - asked,
            "prewarm_seconds": asked - started,
            "error": "The reply was cut off." if reply["stop_type"] == "limit" else None,
            "metrics": {name: value for name, value in reply["timings"].items() if value},
            "build": self._build,
        }

    async def _prompt(self, content: str) -> str:
        answer = await self._post(
            "/apply-template", messages=[{"role": "user", "content": content}]
        )
        return str(answer["prompt"])

    async def _post(self, path: str, **body: Any) -> Any:
        try:
            response = await self._client.post(path, json=body | {"temperature": 0})
        except httpx2.TransportError as error:
            raise OrbitError(
                f"llama-server stopped answering ({error!r}). Run this again."
            ) from None
        if response.is_error:
            raise OrbitError(f"llama-server refused a request: {response.text[:300]}")
        return response.json()


def put_back(task: Task, reply: str) -> str:
    """The file with the reply's function in it. Whatever else the reply holds is forgiven."""
    lines, new = plain_lines(task.text), _flush_left(trimmed(plain_lines(reply)))
    outline = fragment(language_of(task.path), new)
    found = [item for item in outline.by_name.get(task.name, ()) if item.is_function]
    if found and not outline.faults:
        new = _flush_left(new[found[0].start : found[0].end])
    lines[task.start : task.end] = indent(new, indentation(lines[task.line - 1]))
    return join_lines(lines)


def _flush_left(lines: list[str]) -> list[str]:
    """By the first line, since a long string or a comment may stand further left."""
    return [line.removeprefix(indentation(lines[0])) for line in lines]


@contextlib.asynccontextmanager
async def start_server(
    program: str, options: Sequence[str], model: Path, threads: int, scratch: Path
) -> AsyncIterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(program, "--model", str(model), "--host", "127.0.0.1", "--port", str(port)),
        *("--threads", str(threads), "--threads-batch", str(threads)),
        *("--ctx-size", str(DEFAULT_CONTEXT_SIZE), "--parallel", "1", "--cache-ram", "0"),
        *("--verbosity", _LEVEL_THAT_LOGS_THE_BUILD, *options),
    ]
    log = scratch / "llama-server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        url = f"http://127.0.0.1:{port}"
        # The server closes a connection that has waited for another contestant.
        limits = httpx2.Limits(max_keepalive_connections=0)
        client = httpx2.AsyncClient(
            base_url=url, timeout=_REPLY_SECONDS, limits=limits, trust_env=False
        )
        async with client:
            if not await _comes_up(client, process):
                said = " ".join(log.read_text(errors="replace").splitlines()[-6:])[-600:]
                raise UsageError(
                    f"{program} did not start. Check --server-options. It said: {said}"
                )
            features = re.findall(r"system_info: .*?\| (.*)", log.read_text(errors="replace"))
            yield Server(client, " ".join([*features[:1], *options]))
    finally:
        process.kill()
        process.wait()


async def _comes_up(client: httpx2.AsyncClient, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx2.TransportError):
            if (await client.get("/health")).is_success:
                return True
        await asyncio.sleep(0.1)
    return False
