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
_TYPE = "typ|tip|annot|hint|тип|型"
_PROSE = "do[ck]|[ck]omm?ent|expl|erkl|descri|док|注释|文档"
_NAME = "nam|nom|na[zw]|nenn|hei[sß]|called|call it|known as|spel|llam|cham|chiam|appel|名|имен"
_PARAMETER = "par[aáâ]m|arg|option|flag|take|accept|参数|引数|параметр|аргумент"


def shape(name: str, /, **fields: Any) -> type[BaseModel]:
    return create_model(name, __config__={"extra": "forbid"}, **fields)


def one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(values)], ...


async def sorted_aim(engine: Engine, goal: Goal, defined: list[str]) -> Aim:
    """`defined` are the goal's words that name a definition. Only possible kinds are offered."""
    text = goal.text
    paths = list(
        dict.fromkeys(re.findall(r"[\w./-]*\w\.[a-z]{1,4}\b(?![.(]\w)|[\w./-]+/(?!\w)", text, re.A))
    )
    words = [w for w in goal.words if not any(w in re.findall(r"[\w.]+", path) for path in paths)]
    marked = [
        w for w in words if is_distinctive(w) or re.search(rf"(?<!\w)[`'\"]{w}\b|\b{w}[=:(]", text)
    ]
    known = [word for word in words if word in defined or word in marked]
    fresh = [word for word in words if word not in defined and "." not in word]
    # A small model takes any plain word for a new name, so the goal must at least speak of one.
    of_name, of_parameter = (re.search(stems, text, re.I) for stems in (_NAME, _PARAMETER))
    fresh_marked = [word for word in fresh if word in marked]
    forms: dict[str, dict[str, list[str]]] = {}
    if len(words) > 2 or paths or not text.isascii():
        to = fresh if of_name else [] if of_parameter or paths else fresh_marked
        forms["rename"] = {"name": known, "to": [word for word in to if word in marked] or to}
        forms["move"] = {"name": defined + [p for p in paths if goal.matching([p])], "to": paths}
        valued = [word for word in fresh if f"{word}=" in text]
        parameters = fresh_marked or fresh if of_parameter else valued
        forms["add parameter"] = {"function": defined, "parameter": parameters}
        forms["remove parameter"] = {"function": defined, "parameter": parameters}
        for kind, stems in (("add type hints", _TYPE), ("add docstrings", _PROSE)):
            if not defined or re.search(stems, text, re.I):
                forms[kind] = {}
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
