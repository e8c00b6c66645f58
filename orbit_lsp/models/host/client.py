"""The embedded model as a front sees it: calls to the shared host, started on demand."""

import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orbit_lsp.core import folders
from orbit_lsp.core.branching import Branch, Brancher, Fork, Token
from orbit_lsp.core.chat import Gap, OnText, Reply, Request, Usage
from orbit_lsp.core.service import Service, python_command
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host.options import DEFAULT_CONTEXT_SIZE, LoadOptions

if TYPE_CHECKING:
    from filelock import BaseFileLock

# About two billion parameters. Asked for a fix, such a model mostly returns the code as it was.
_SMALL_BYTES = 2_000_000_000
_SECOND_CONTEXT_SIZE = 2048


def host_service() -> Service:
    return Service("host", "model host", python_command("orbit_lsp.models.host.main"))


async def forget_prompts() -> None:
    """Those that the host holds, and those of every model on disk."""
    await host_service().call_if_running("forget")
    shutil.rmtree(prompts_folder(), ignore_errors=True)


def prompts_folder() -> Path:
    return folders.cache() / "prompts"


def busy_lock() -> "BaseFileLock":
    """Held while the model works: its threads collapse when another process takes a core."""
    from filelock import FileLock

    return FileLock(folders.sockets() / "busy.lock", poll_interval=0.005)


def load_options(file: Path, settings: ModelSettings, *, is_second: bool = False) -> LoadOptions:
    return LoadOptions(
        str(file),
        _SECOND_CONTEXT_SIZE if is_second else settings.context_size or DEFAULT_CONTEXT_SIZE,
        settings.threads,
        settings.gpu_layers,
        projector=settings.projector and str(Path(settings.projector).expanduser().resolve()),
        is_second=is_second,
        prompt_cache_mb=0 if is_second else settings.prompt_cache_mb,
        batch_threads=settings.threads,
        batch_size=settings.batch_size,
        flash_attention=settings.flash_attention,
        cache_type=settings.cache_type,
        repack=settings.repack,
    )


class EmbeddedModel:
    def __init__(
        self, file: Path, settings: ModelSettings, *, drafts: bool = True, is_second: bool = False
    ) -> None:
        options = load_options(file, settings, is_second=is_second)
        self._params = {"options": asdict(options), "thinking": settings.thinking, "drafts": drafts}
        self._host = host_service()
        self._load_seconds = 0.0
        self.is_small = file.stat().st_size < _SMALL_BYTES

    async def context_size(self) -> int:
        """A run asks this first, so the host starts and loads here. The next reply tells."""
        started = time.perf_counter()
        size = int(await self._host.call("context_size", self._params))
        self._load_seconds += time.perf_counter() - started
        return size

    async def slots(self) -> int:
        return 1

    async def generate(self, request: Request, on_text: OnText) -> Reply:
        reply = _reply(await self._host.call("generate", self._with(request), on_text))
        reply.usage.load_seconds += self._load_seconds
        self._load_seconds = 0.0
        return reply

    async def complete(self, gap: Gap) -> Reply | None:
        reply = await self._host.call("complete", self._params | {"gap": asdict(gap)})
        return _reply(reply) if reply else None

    async def brancher(self) -> Brancher | None:
        return self if await self._host.call("can_branch", self._params) else None

    async def read(self, text: str, spans: list[tuple[int, int]]) -> list[Token]:
        rows = await self._host.call("read", self._params | {"text": text, "spans": spans})
        return [Token(at, logprob, [Fork(*f) for f in forks]) for at, logprob, forks in rows]

    async def branch(self, text: str, forks: list[Fork], margin: int | None) -> list[Branch]:
        params = self._params | {"text": text, "forks": forks, "margin": margin}
        rows = await self._host.call("branch", params)
        return [Branch(Fork(*end), done, [Fork(*f) for f in more]) for end, done, more in rows]

    async def is_at_hand(self) -> bool:
        return bool(await self._host.call("is_at_hand", self._params))

    async def prewarm(self, request: Request) -> None:
        await self._host.call("prewarm", self._with(request))

    async def close(self) -> None:
        """The host is shared, and leaves by itself when idle."""

    def _with(self, request: Request) -> dict[str, Any]:
        return self._params | {"request": asdict(request)}


def _reply(fields: Any) -> Reply:
    return Reply(**fields | {"usage": Usage(**fields["usage"])})
