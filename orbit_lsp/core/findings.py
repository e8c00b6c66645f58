"""What a hunt proved. Every field comes from the project or from a command's output."""

from typing import Literal

from pydantic import BaseModel

Severity = Literal["high", "medium", "low"]


class Step(BaseModel):
    """A place on the way from the test to the fault. Lines count from 1."""

    path: str
    line: int
    symbol: str = ""
    code: str = ""


class Finding(BaseModel):
    id: str
    """The same for the same fault in a later hunt."""
    kind: str
    severity: Severity
    confidence: float
    path: str
    line: int
    symbol: str
    title: str
    basis: str
    """The words in the project that the expected behaviour rests on."""
    basis_at: Step
    call: str
    """The input that shows the fault, as code."""
    expected: str
    observed: str
    trace: list[Step] = []
    test: str
    """The file of the regression test."""
    fixed: bool
    is_doubtful: bool = False
    """The patch passes, but may only fit the tests."""
    run: str
    """The stored run whose proposal is the test, with the patch if one was found."""


class Phase(BaseModel):
    """A row of the table that ends a hunt."""

    name: str
    taken: int = 0
    kept: int = 0
    tokens: int = 0
    seconds: float = 0.0
