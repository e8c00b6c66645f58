"""`[speech]`: the voice that reads a report."""

from pydantic import BaseModel


class SpeechSettings(BaseModel, extra="forbid", frozen=True):
    pass
