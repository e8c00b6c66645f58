"""A plan: the tasks of one run, and the TOML form in which users edit them."""

import tomllib
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.validation import describe

_HELP = """\
# Change, add or remove tasks as you like. Each has an action and a target:
#   edit     FILE, FILE:LINE, FILE:FIRST-LAST or FILE::Class.method, with an instruction
#   replace  the same targets, with word = "OLD" and to = "NEW"; no model is asked
#   create   FILE, with an instruction
#   rename   FILE, with to = "NEW FILE"
#   delete   FILE, if deleting is allowed
# Targets name the files as they are now.
"""


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    action: Literal["edit", "replace", "create", "rename", "delete"] = "edit"
    target: str
    instruction: str = ""
    word: str = ""
    to: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action in ("edit", "create") and not self.instruction.strip():
            raise ValueError(f"{self.action} needs an instruction")
        if self.action == "rename" and not self.to:
            raise ValueError('rename needs to = "NEW FILE"')
        if self.action == "replace" and not (self.word and self.to):
            raise ValueError('replace needs word = "OLD" and to = "NEW"')
        return self


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    goal: str = ""
    tasks: list[Task] = []

    @classmethod
    def from_toml(cls, text: str) -> "Plan":
        try:
            return cls.model_validate(tomllib.loads(text.removeprefix("\ufeff")))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"The plan is not valid TOML: {error}.") from None
        except ValidationError as error:
            raise UsageError(f"The plan is not valid: {describe(error, Plan, Task)}") from None

    def to_toml(self) -> str:
        import tomlkit

        tasks = [{key: value for key, value in task if value} for task in self.tasks]
        return _HELP + "\n" + tomlkit.dumps({"goal": self.goal, "tasks": tasks})
