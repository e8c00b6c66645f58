"""A plan: the tasks of one run, and the TOML form in which users edit them."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, model_validator

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Site, TaskReport
from orbit_lsp.core.graph import in_order
from orbit_lsp.core.printing import printable
from orbit_lsp.core.validation import describe, suggest

MAX_PLAN = 5_000_000

_HELP = """\
# Change, add or remove tasks as you like. Each has an action and a target:
#   edit       FILE, FILE:LINE, FILE:FIRST-LAST or FILE::Class.method, with an instruction
#   annotate, document   a definition;  create  FILE, with an instruction;  delete  FILE
#   replace    a region, with word = "OLD" and to = "NEW"
#   rename     FILE::NAME, FILE or FOLDER, with to = "NEW";  move  FILE::NAME, with to = "FILE"
#   signature  FILE::NAME, with add = "x: int" and value = "0", remove = "x" or order = ["y", "x"]
# The last three find their own sites. Add leave = ["FILE:LINE"] to spare some.
# Any task may have an id, after = ["ID"], scope = ["FILE or FOLDER"], done = ["what is true then"]
# and check = ["COMMAND"]. Tasks without a check stand or fall together.
"""
_NEEDS = {
    "edit": ("instruction", "an instruction"),
    "create": ("instruction", "an instruction"),
    "rename": ("to", 'to = "NEW NAME"'),
    "move": ("to", 'to = "FILE"'),
}


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Text = Annotated[str, AfterValidator(_filled)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
]


@dataclass(frozen=True)
class Brief:
    """A task's contract and its place in the plan, as a worker is told of them."""

    scope: tuple[str, ...] = ()
    done: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    goal: str = ""
    so_far: tuple[str, ...] = ()
    background: str = ""


def covers(scope: Iterable[str], path: str) -> bool:
    return any(part in (".", path) or path.startswith(f"{part}/") for part in scope)


class Task(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    id: str = ""
    """By default, its number in the plan."""
    action: Literal[
        "edit", "annotate", "document", "replace", "create", "delete", "rename", "move", "signature"
    ] = "edit"
    target: Text
    instruction: str = ""
    word: str = ""
    to: str = ""
    add: str = ""
    """A new parameter, as a signature has it."""
    value: str = ""
    """What calls pass for it."""
    remove: str = ""
    order: Texts = ()
    """The parameters that come first."""
    leave: Texts = ()
    alone: bool = False
    """An edit that no other task depends on."""
    after: Texts = ()
    scope: Texts = ()
    """The files and folders that it may change, beyond its target's."""
    done: Texts = ()
    check: Texts = ()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not re.fullmatch(r"[\w.-]{0,40}", self.id):
            raise ValueError("an id has up to 40 letters, digits, dots, dashes and underscores")
        key, needed = _NEEDS.get(self.action, ("action", ""))
        if not getattr(self, key).strip():
            raise ValueError(f"{self.action} needs {needed}")
        if self.action == "replace" and not (self.word and self.to):
            raise ValueError('replace needs word = "OLD" and to = "NEW"')
        if self.action == "signature" and not (self.add or self.remove or self.order):
            raise ValueError("signature needs add, remove or order")
        return self

    @property
    def is_exact(self) -> bool:
        """It is worked out from syntax trees, before any other kind of task."""
        return self.action in ("rename", "move", "signature")

    @property
    def is_independent(self) -> bool:
        """If it fails, the others still stand."""
        return self.action in ("annotate", "document") or (self.alone and self.action == "edit")

    @property
    def stands_alone(self) -> bool:
        """Its own evidence, or its nature, lets it stand whatever becomes of the others."""
        return self.is_independent or (bool(self.check) and not self.is_exact)

    @property
    def needs_worker(self) -> bool:
        return self.action in ("edit", "create", "annotate", "document")

    def __str__(self) -> str:
        details = (self.instruction, self.word, self.to, self.add, self.remove, *self.order)
        return " ".join(filter(None, (self.action, self.target, *details)))


class Plan(BaseModel, extra="forbid", frozen=True):
    goal: str = ""
    background: str = ""
    """What the user's MCP servers had to say of the goal."""
    tasks: list[Task] = []
    skipped: dict[str, str] = {}
    """Places that the goal covers but that need nothing, each with the reason."""

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        tasks = self.by_id
        if len(tasks) < len(self.tasks):
            names = Counter(task.id or str(n) for n, task in enumerate(self.tasks, 1))
            raise ValueError(f"two tasks have the id '{names.most_common()[0][0]}'")
        for name, task in tasks.items():
            for other in task.after:
                if other not in tasks:
                    hint = suggest(other, tasks).rstrip("?")
                    raise ValueError(
                        f"task {name} comes after '{other}', which is no task.{hint}".rstrip(".")
                    )
                if task.is_exact and not (tasks[other].is_exact and _is_before(tasks, other, name)):
                    raise ValueError(
                        f"task {name} cannot come after {other}: renames, moves and signatures "
                        "are done first, in the plan's order"
                    )
        try:
            in_order({name: task.after for name, task in tasks.items()})
        except CycleError as error:
            raise ValueError(
                f"these tasks wait for each other: {' -> '.join(error.args[1])}"
            ) from None
        return self

    @property
    def by_id(self) -> dict[str, Task]:
        return {task.id or str(number): task for number, task in enumerate(self.tasks, 1)}

    def reports(self) -> list[TaskReport]:
        return [
            TaskReport(id=name, title=printable(str(task)), after=list(task.after))
            for name, task in self.by_id.items()
        ]

    @classmethod
    def from_toml(cls, text: str) -> "Plan":
        if len(text) > MAX_PLAN:
            raise UsageError(f"The plan is over {MAX_PLAN:,} characters. Split it into several.")
        try:
            fields = tomllib.loads(text.removeprefix("\ufeff"))
            if isinstance(fields.get("tasks"), dict):
                raise UsageError("The plan is not valid: each task begins with [[tasks]].")
            return cls.model_validate(fields)
        except ValidationError as error:
            raise UsageError(f"The plan is not valid: {describe(error, Plan)}") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The plan is not valid TOML: {error}.") from None

    def to_toml(self, sites: Mapping[Task, Sequence[Site]] | None = None) -> str:
        """An exact task's sites are listed under it, as comments."""
        lines = [_HELP, f"goal = {_toml(self.goal)}"]
        lines += [f"background = {_toml(self.background)}"] * bool(self.background)
        for task in self.tasks:
            lines += ["", "[[tasks]]", *(f"{key} = {_toml(value)}" for key, value in task if value)]
            listed = listing(sites[task]) if sites and task.is_exact else []
            lines += [f"#   {line}" for line in listed]
        if self.skipped:
            lines += ["", "[skipped]"]
            lines += [f"{_toml(place)} = {_toml(why)}" for place, why in self.skipped.items()]
        return "\n".join(lines) + "\n"


def _is_before(tasks: Mapping[str, Task], first: str, second: str) -> bool:
    return next(name for name in tasks if name in (first, second)) == first


def listing(sites: Sequence[Site]) -> list[str]:
    """A line for the sites that share a file, a state and a reason. Failures come last."""
    groups: dict[tuple[str, str, str], dict[int, None]] = {}
    for site in sorted(sites, key=lambda s: (s.state == "failed", s.state, s.path, s.line)):
        groups.setdefault((site.state, site.path, site.reason), {})[site.line] = None
    lines = (f"{s} {path}:{','.join(map(str, at))} {why}" for (s, path, why), at in groups.items())
    return [re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in lines]


def _toml(value: object) -> str:
    """Strings, booleans and lists of them are spelt as in JSON."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
