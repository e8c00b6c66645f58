"""Says in a sentence what is wrong with data that a user wrote."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ValidationError


def describe(error: ValidationError, *models: type[BaseModel]) -> str:
    """The first fault in `error`. The fields of `models` are offered for a misspelt key."""
    fault = error.errors()[0]
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        known = [name for model in models for name in model.model_fields]
        return f"unknown key '{where}'.{suggest(str(fault['loc'][-1]), known)}"
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with its leading space, or nothing."""
    nearest = get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
