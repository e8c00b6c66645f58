"""`[agents.NAME]`: an outside coding agent that speaks the Agent Client Protocol."""

from pydantic import BaseModel, Field


class AgentSettings(BaseModel, extra="forbid", frozen=True):
    command: list[str] = Field(min_length=1)
    env: list[str] = []
    """The variables that the command may read, beyond the basic ones."""
    slots: int = Field(default=1, ge=1, le=16)


PRESETS: dict[str, AgentSettings] = {}
