"""Says in a sentence what is wrong with data that a user wrote."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError


def describe(error: ValidationError, model: type[BaseModel] | None = None) -> str:
    """The first fault in `error`. For a misspelt key, `model` offers one from the same table."""
    fault = error.errors()[0]
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        *tables, key = fault["loc"]
        known = _keys(model, tables) if model else []
        return f"unknown key '{where}'.{suggest(str(key), known)}"
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def _keys(shape: Any, path: list[int | str]) -> list[str]:
    for part in path:
        field = getattr(shape, "model_fields", {}).get(part)
        shape = field.annotation if field else (get_args(shape) or [None])[-1]
    return list(getattr(shape, "model_fields", ()))


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with its leading space, or nothing."""
    nearest = get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
