"""`[hunt]`: how far a bug hunt goes."""

from pydantic import BaseModel, Field


class HuntSettings(BaseModel, extra="forbid", frozen=True):
    """How far a [hunt](hunt.md) goes."""

    repair_seconds: float = Field(default=60, ge=0)
    """The search for one fix. With 0, a hunt only proves, and needs no model."""
