"""`[mcp.NAME]`: one of the user's MCP servers."""

from typing import Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from orbit_lsp.core.tables import Url


class McpServer(BaseModel, extra="forbid", frozen=True):
    command: list[str] = []
    url: Url | None = None
    env: list[str] = []
    """The variables or stored keys that the command may read, beyond the basic variables."""
    api_key_env: str | None = None
    """The variable or stored key that is sent as a bearer token, in place of signing in."""
    scopes: list[str] | None = None
    """What to ask for when signing in, in place of what the server suggests."""
    allow: list[str] = []
    """The tools that may be called without asking."""
    context_tool: str | None = None
    """Called before planning."""
    context_arguments: dict[str, JsonValue] = {"query": "{goal}"}
    context_resource: str | None = None
    """Read before planning."""
    timeout: float = Field(default=8, gt=0, le=600)
    """For starting, and again for giving context."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server needs either a command or a url")
        if self.command and (self.api_key_env or self.scopes):
            raise ValueError("api_key_env and scopes go with a url; a command gets its keys by env")
        if self.context_tool and self.context_resource:
            raise ValueError("an MCP server takes either a context_tool or a context_resource")
        return self

    @property
    def gives_context(self) -> bool:
        return bool(self.context_tool or self.context_resource)
