"""Errors whose text is meant for the user: each names the cause and the next step."""


class OrbitError(Exception):
    """A request gave no usable result."""


class UsageError(OrbitError):
    """The input or the set-up is wrong, so asking again would not help."""


class Unavailable(UsageError):
    """The hub will not hand out a model. Another model may do."""


class Overflow(OrbitError):
    """The prompt and its reply do not fit the model's context."""


class BadReply(OrbitError):
    """The model's reply cannot become an edit. The text completes "The reply ..."."""


class Conflict(OrbitError):
    """The text changed under a proposal."""
