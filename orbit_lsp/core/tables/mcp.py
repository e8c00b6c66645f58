"""`[mcp.NAME]`: one of the user's MCP servers."""

from typing import Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from orbit_lsp.core.tables import Url


class McpServer(BaseModel, extra="forbid", frozen=True):
    """One of your [MCP servers](mcp.md#your-servers)."""

    command: list[str] = []
    """A program on standard input and output. It starts in a folder of its own, so give paths in
    full or from `~/`."""
    url: Url | None = None
    """A Streamable HTTP address, in place of a command."""
    env: list[str] = []
    """The variables or stored keys that the program gets, beyond basic ones such as `PATH`."""
    api_key_env: str | None = None
    """The variable or stored key that is sent as a bearer token, in place of signing in."""
    scopes: list[str] | None = None
    """What to ask for when signing in, in place of what the server suggests."""
    allow: list[str] = []
    """The tools that a question may call without asking you."""
    context_tool: str | None = None
    """The tool to call before planning."""
    context_arguments: dict[str, JsonValue] = {"query": "{goal}"}
    """That tool's arguments."""
    context_resource: str | None = None
    """A resource to read in that tool's place. Its address may hold `{goal}`."""
    timeout: float = Field(default=8, gt=0, le=600)
    """Seconds to start, and again to give context."""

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
