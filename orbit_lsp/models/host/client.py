"""The embedded model as a front sees it: calls to the shared host, started on demand."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orbit_lsp.core import folders
from orbit_lsp.core.chat import OnText, Reply, Request, Usage
from orbit_lsp.core.service import Service, python_command
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host.options import DEFAULT_CONTEXT_SIZE, LoadOptions

if TYPE_CHECKING:
    from filelock import BaseFileLock


def host_service() -> Service:
    return Service("host", "model host", python_command("orbit_lsp.models.host.main"))


def busy_lock() -> "BaseFileLock":
    """Held while the model works: its threads collapse when another process takes a core."""
    from filelock import FileLock

    return FileLock(folders.sockets() / "busy.lock", poll_interval=0.005)


class EmbeddedModel:
    def __init__(self, file: Path, settings: ModelSettings, *, drafts: bool = True) -> None:
        context_size = settings.context_size or DEFAULT_CONTEXT_SIZE
        options = LoadOptions(str(file), context_size, settings.threads, settings.gpu_layers)
        self._params = {"options": asdict(options), "thinking": settings.thinking, "drafts": drafts}
        self._host = host_service()

    async def context_size(self) -> int:
        return int(await self._host.call("context_size", self._params))

    async def generate(self, request: Request, on_text: OnText) -> Reply:
        reply = await self._host.call("generate", self._with(request), on_text)
        return Reply(**reply | {"usage": Usage(**reply["usage"])})

    async def is_at_hand(self) -> bool:
        status = await self._host.call_if_running("status")
        return not status or status["loaded"] in (None, self._params["options"])

    async def prewarm(self, request: Request) -> None:
        await self._host.call("prewarm", self._with(request))

    async def close(self) -> None:
        """The host is shared, and leaves by itself when idle."""

    def _with(self, request: Request) -> dict[str, Any]:
        return self._params | {"request": asdict(request)}
