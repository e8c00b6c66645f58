"""How each server last answered, so that one run's wait spares the next ones theirs."""

import hashlib
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from orbit_lsp.core import folders
from orbit_lsp.core.tables.mcp import McpServer

State = Literal["ready", "failed", "silent", "no access"]

# Access is refused at once, and a new key must count at once.
_REST_SECONDS: dict[State, int] = {"failed": 60, "silent": 600}


class Health(BaseModel):
    state: State
    detail: str = ""
    """The trouble and the next step. It completes "The MCP server NAME ..."."""
    tools: list[str] = []
    at: float = Field(default_factory=time.time)

    @property
    def is_resting(self) -> bool:
        """Runs leave it alone for now."""
        return 0 <= time.time() - self.at < _REST_SECONDS.get(self.state, 0)


def last_health(server: McpServer) -> Health | None:
    try:
        return Health.model_validate_json(_file(server, "json").read_bytes())
    except (OSError, ValidationError):
        return None


def keep_health(server: McpServer, health: Health | None) -> None:
    _file(server, "json").write_text(health.model_dump_json() if health else "", "utf-8")


def log_file(server: McpServer) -> Path:
    return _file(server, "log")


def _file(server: McpServer, suffix: str) -> Path:
    """A server whose settings have changed starts with a clean record."""
    digest = hashlib.sha256(repr(server).encode()).hexdigest()[:12]
    return folders.cache() / f"mcp-{digest}.{suffix}"
