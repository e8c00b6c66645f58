"""Has the model say what kind of goal an unfamiliar wording is, in the goal's own names."""

import re
from collections.abc import Iterable
from typing import Any, Literal, Union

from pydantic import BaseModel, RootModel, create_model

from orbit_lsp.context.sites import goal_request
from orbit_lsp.core.events import Progress
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.refactoring.aims import Aim, with_parameter
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.workers.exact.subject import is_distinctive

_MOST_WORDS = 40


def shape(name: str, /, **fields: Any) -> type[BaseModel]:
    return create_model(name, __config__={"extra": "forbid"}, **fields)


def one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(values)], ...


async def sorted_aim(engine: Engine, goal: Goal, defined: list[str]) -> Aim:
    """`defined` are the goal's words that name a definition. Only possible kinds are offered."""
    text = goal.text
    paths = list(
        dict.fromkeys(re.findall(r"[\w./-]*\w\.[a-z]{1,4}\b(?![.(]\w)|[\w./-]+/", text, re.A))
    )
    words = [word for word in goal.words if not any(word in path for path in paths)]
    known = [w for w in words if w in defined or is_distinctive(w) or f"`{w}`" in text]
    fresh = [word for word in words if word not in defined and "." not in word]
    forms: dict[str, dict[str, list[str]]] = {}
    if len(words) > 2 or paths or not text.isascii():
        forms["rename"] = {"name": known, "to": fresh}
        forms["move"] = {"name": defined + [p for p in paths if goal.matching([p])], "to": paths}
        for kind in ("add parameter", "remove parameter"):
            forms[kind] = {"function": defined, "parameter": fresh}
        forms["add type hints"] = forms["add docstrings"] = {}
    if not defined or goal.files:
        forms["change each use"] = {"name": known}
    if not defined and goal.files:
        forms["change each function"] = {}
    forms = {kind: fields for kind, fields in forms.items() if all(fields.values())}
    if not forms or len(words) > _MOST_WORDS:
        return Aim("other", text)
    forms["other"] = {}
    shapes = tuple(
        shape(kind, kind=one_of([kind]), **{key: one_of(values) for key, values in fields.items()})
        for kind, fields in forms.items()
    )
    choice: Any = RootModel[Union[shapes]]  # type: ignore[valid-type]  # noqa: UP007 (built at run time)
    session = await engine.session()
    engine.emit(Progress("Reading the goal"))
    return _aim(text, (await session.ask_for(choice, goal_request(text))).model_dump())


def _aim(text: str, said: dict[str, str]) -> Aim:
    match said["kind"]:
        case "rename" | "move" if said["name"] != said["to"]:
            return Aim(
                "move" if said["kind"] == "move" else "rename", text, said["name"], to=said["to"]
            )
        case "add parameter":
            spec = re.search(rf"\b{said['parameter']}(: \w+)?( ?= ?[^\s,`]*[^\s,.`])?", text)
            return with_parameter(
                Aim("signature", text, said["function"]), spec[0] if spec else said["parameter"]
            )
        case "remove parameter":
            return Aim("signature", text, said["function"], remove=said["parameter"])
        case "add type hints":
            return Aim("annotate", text)
        case "add docstrings":
            return Aim("document", text)
        case "change each use" | "change each function":
            return Aim("each", text, said.get("name", ""))
    return Aim("other", text)
