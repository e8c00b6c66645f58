"""`[hunt]`: how far a bug hunt goes."""

from pydantic import BaseModel


class HuntSettings(BaseModel, extra="forbid", frozen=True):
    pass
