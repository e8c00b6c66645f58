"""The one object that every command takes."""

from lsprotocol import types
from pydantic import BaseModel, Field


class _Position(BaseModel):
    line: int = Field(ge=0, lt=2**31)
    character: int = Field(ge=0, lt=2**31)


class _Range(BaseModel):
    start: _Position
    end: _Position


class _Diagnostic(BaseModel):
    range: _Range
    message: str


class Argument(BaseModel):
    uri: str | None = None
    range: _Range | None = None
    instruction: str | None = None
    comment: bool = False
    """The instruction stands in the file as an `orbit:` comment, which is to go."""
    diagnostics: list[_Diagnostic] = []
    images: list[str] = []
    plan: str | None = None
    id: str | None = None
    hash: str | None = None
    revision: str | None = None
    hunks: dict[str, list[int]] | None = None
    check: str | bool | None = None
    anywhere: bool = False
    """For a fix: `uri` only says which project is meant."""
    force: bool = False
    show: bool = False
    wait: bool = False

    @property
    def text(self) -> str:
        return self.instruction or ""

    @property
    def span(self) -> types.Range | None:
        if not self.range:
            return None
        ends = sorted((end.line, end.character) for end in (self.range.start, self.range.end))
        return types.Range(*(types.Position(*end) for end in ends))
