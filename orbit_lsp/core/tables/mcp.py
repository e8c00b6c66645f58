"""`[mcp.NAME]`: one of the user's MCP servers."""

from typing import Self

from pydantic import BaseModel, model_validator

from orbit_lsp.core.tables import Url


class McpServer(BaseModel, extra="forbid", frozen=True):
    command: list[str] = []
    url: Url | None = None
    env: list[str] = []
    """The variables that the command may read, beyond the basic ones."""
    allow: list[str] = []
    """The tools that may be called without asking."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server needs either a command or a url")
        return self
