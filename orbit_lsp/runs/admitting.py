"""What a run may be asked, and what is kept of that so that it can be resumed."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import MAX_PLAN

CheckOption = str | bool | None
"""A command, which is consent to run it; False for no check; otherwise the project's own."""
Arguments = dict[str, Any]
"""Those of a method of `Orbit`, by name."""

MAX_INSTRUCTION = 20_000
_REQUIRED = {"instruction": "an instruction", "check": "a command to check with"}
_CHOICE_OF_MODEL = ("model", "profile", "workers")
_KEPT = (*_CHOICE_OF_MODEL, "planner", "config", "allow_delete", "token_budget")
"""The options that a run is resumed with. Others may hold secrets, and are not stored."""


def admit(call: Arguments) -> None:
    for name, what in _REQUIRED.items():
        if isinstance(call.get(name), str):
            require(call[name], what)
    bounded(call.get("wish", ""))


def require(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise UsageError(f"This needs {what}.")
    return bounded(text)


def bounded(text: str) -> str:
    if len(text) > MAX_INSTRUCTION:
        raise UsageError(f"The text is over {MAX_INSTRUCTION:,} characters. Give a shorter one.")
    return text


def call_to_keep(kind: str, call: Arguments) -> Arguments | None:
    """None of one that will be refused for its size, or of a check, which may bring whole files."""
    is_huge = any(isinstance(value, str) and len(value) > MAX_PLAN for value in call.values())
    return call if call and not is_huge and kind != "check" else None


def flags_to_keep(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: to_jsonable_python(flags[key]) for key in _KEPT if flags.get(key)}


def flags_to_resume_with(kept: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A new choice of model, made in any way, replaces the whole of the old one."""
    dropped = _CHOICE_OF_MODEL if given.keys() & {"base_url", *_CHOICE_OF_MODEL} else ()
    return {**{key: value for key, value in kept.items() if key not in dropped}, **given}
