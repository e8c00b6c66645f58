"""Errors whose text is meant for the user: each names the cause and the next step."""

from typing import Literal

Cause = Literal[
    "quota", "rate limit", "overflow", "crash", "stall", "no access", "bad output", "failed checks"
]
OUTAGES: tuple[Cause, ...] = ("quota", "rate limit", "crash", "stall", "no access")
"""The causes that have nothing to do with the task."""


class OrbitError(Exception):
    """A request gave no usable result."""

    cause: Cause | None = None
    """Set if the fault is one worker's, so that another may do better."""
    wait: float | None = None
    """The seconds after which the worker said to come back."""
    is_final = False
    """Every worker has been tried."""

    def __init__(self, message: str = "", cause: Cause | None = None) -> None:
        super().__init__(message)
        self.cause = cause or self.cause


class OverBudget(OrbitError):
    """The run may spend no more, on any worker."""


def stops_work(error: OrbitError) -> bool:
    """Asking the same worker for something else would not help."""
    return isinstance(error, OverBudget) or error.cause in OUTAGES


class UsageError(OrbitError):
    """The input or the set-up is wrong, so asking again would not help."""


class Unavailable(UsageError):
    """The hub will not hand out a model. Another model may do."""

    cause = "no access"


class Overflow(OrbitError):
    """The prompt and its reply do not fit the model's context."""

    cause = "overflow"


class BadReply(OrbitError):
    """The model's reply cannot become an edit. The text completes "The reply ..."."""

    cause = "bad output"


class Conflict(OrbitError):
    """The text changed under a proposal."""
