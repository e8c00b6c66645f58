"""`[agents.NAME]`: an outside coding agent that speaks the Agent Client Protocol."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from orbit_lsp.core.errors import UsageError

Kind = Literal["read", "search", "edit", "delete", "move", "execute", "fetch"]

# For each preset's program: its npm package, and how to sign in.
_KNOWN = {
    "claude-agent-acp": (
        "@agentclientprotocol/claude-agent-acp",
        "Sign in to Claude Code, or set ANTHROPIC_API_KEY.",
    ),
    "codex-acp": ("@agentclientprotocol/codex-acp", "Sign in with `codex login`."),
    "gemini": ("@google/gemini-cli", "Run `gemini` to sign in, or set GEMINI_API_KEY."),
}


class AgentSettings(BaseModel, extra="forbid", frozen=True):
    """An [outside agent](agents.md). One with a preset's name replaces the whole preset."""

    command: list[str] = Field(min_length=1)
    """The program and its arguments."""
    env: list[str] = []
    """The variables or stored keys that it gets, beyond the path, home, user, shell, terminal,
    locale and the temporary and XDG folders."""
    allow: list[Kind] = []
    """Kinds of request to grant unasked. `read`, `search`, `edit`, `delete` and `move` are granted
    if the request names its files and all lie in the copy; `execute` and `fetch` always."""
    mode: str | None = None
    """The agent's own mode to work in, which decides what it asks about. If it has no such mode, it
    gets no task."""
    slots: int = Field(default=1, ge=1, le=16)
    """Tasks at once, each with its own copy and process."""
    stall_timeout: float = Field(default=300, gt=0)
    """Seconds of silence that count as a stall. Waiting for you does not count."""
    wall: bool = True
    """Hides the real workspace from it, where bubblewrap works."""

    def program(self, name: str) -> Path:
        """Where the agent of that name is installed."""
        wanted = self.command[0]
        if found := shutil.which(Path(wanted).expanduser() if wanted[:2] == "~/" else wanted):
            return Path(found).absolute()
        cure = f"Install it, or mend agents.{name}.command."
        if wanted in _KNOWN:
            cure = f"Run `npm install -g {_KNOWN[wanted][0]}`."
        raise UsageError(f"{name} is not installed: there is no {wanted}. {cure}", "no access")

    @property
    def is_known(self) -> bool:
        """It is a preset's program."""
        return Path(self.command[0]).name in _KNOWN

    def how_to_sign_in(self, name: str) -> str:
        if self.is_known:
            return _KNOWN[Path(self.command[0]).name][1]
        return f"Sign in to it, or name its key's variable in agents.{name}.env."


def _preset(command: str, mode: str, env: str) -> AgentSettings:
    network = "HTTPS_PROXY https_proxy NO_PROXY no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE"
    return AgentSettings(
        command=command.split(),
        mode=mode,
        env=f"{env} {network}".split(),
        allow=["read", "search", "edit"],
    )


# Left to themselves, the first two have a model answer their own permission requests.
PRESETS = {
    "claude": _preset(
        "claude-agent-acp",
        "default",
        "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_MODEL "
        "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR",
    ),
    "codex": _preset("codex-acp", "workspace-write", "CODEX_HOME"),
    "gemini": _preset(
        "gemini --acp",
        "default",
        "GEMINI_API_KEY GEMINI_MODEL GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION "
        "GOOGLE_GEMINI_BASE_URL",
    ),
}
