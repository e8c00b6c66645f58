"""Claims that need an input made for them: promises in prose, declared types, and not crashing."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from orbit_lsp.workers.proofs.claims import Claim, Line, Outcome, Subject
from orbit_lsp.workers.proofs.inputs import documented, typed, varied
from orbit_lsp.workers.proofs.literals import call_of, code_of, leading, spelled

_INPUTS = 12
_STATE = (
    r"(?P<state>(?:an? )?empty(?: (?:list|string|array))?|negative|zero|0|not positive"
    r"|(?P<side>less|greater) than (?P<bound>-?\d+|zero))"
)
_CONDITION = (
    r"(?:if|when|in case) (?:the |a |an )?(?:input |given )?[`'\"*]*(?P<name>\w+)[`'\"*]*"
    rf"(?: (?:list|string|array))? is {_STATE}"
)
_RETURNS = (
    r"(?:(?:it|this|the function) )?(?:should |will )?returns?:? (?:[^.]*?,? or )?(?P<value>.+?)"
)
_RAISES = (
    r"(?:(?:it|this|the function) )?(?:(?:should |will )?[@:]?(?:raises?|throws?):? (?:an? )?)?"
    r"[`{]*(?P<error>\w*(?:Error|Exception))[`}]*(?::| -)?"
)
# Only whole sentences count: any more words may qualify the promise.
_FORMS = [
    re.compile(rf"(?:^|(?<=[.:] )|(?=[@:](?:raises|throws))){form}(?=\.(?: |$)|$| [@:]\w)", re.I)
    for result in (_RETURNS.replace(".+?", r"(?:(?!\. ).)+?"), _RAISES)
    for form in (rf"{result},? {_CONDITION}", rf"{_CONDITION},? (?:then )?{result}")
]
_LEAVES_ALONE = re.compile(
    r"(?:does not|doesn't|never|without) (?:modif|mutat|chang|alter)\w+ (?:the |its )"
    r"(?:original|input|argument|given)"
    r"|(?:original|input)(?: \w+)? is (?:not (?:modified|mutated|changed)|left unchanged)",
    re.I,
)
_EMPTY = {"an empty list": "[]", "an empty array": "[]", "an empty string": '""'}
_NOUNS = {"list": list, "array": list, "string": str, "input": object}
_PYTHON_TYPES = {"float": "(int, float)", "List": "list", "Dict": "dict"} | {
    name: name for name in ("int", "str", "bool", "list", "dict")
}


def made_claims(subject: Subject) -> Iterator[Claim]:
    if not subject.is_plain or not subject.parameters:
        return
    by_type = typed(subject, _INPUTS)
    rows = documented(subject) or by_type
    is_made_up = not documented(subject) and len(subject.parameters) > 1
    for claim in (*_conditional(subject, rows), *_leaving_alone(subject, rows)):
        yield replace(claim, is_made_up=is_made_up)
    heading = Line(subject.path, subject.definition.body - 1, subject.definition.signature)
    kind = _declared(subject)
    for row in by_type if not subject.name.startswith("_") else ():
        outcome: Outcome = "is a" if kind else "runs"
        yield Claim("type", heading, _call(subject, row), outcome, kind)
    for row in varied(subject, _INPUTS):
        yield Claim("input", heading, _call(subject, row), "runs")


def _conditional(subject: Subject, rows: list[list[Any]]) -> Iterator[Claim]:
    for match in (match for form in _FORMS for match in form.finditer(subject.prose)):
        names, said = [parameter.name for parameter in subject.parameters], match.groupdict()
        kind = _NOUNS.get(said["name"].lower())
        row = rows[-1] if rows else _only_argument(subject, match[0])
        fitting = [n for n, value in enumerate(row) if kind and isinstance(value, kind)]
        places = [names.index(said["name"])] if said["name"] in names else fitting
        if len(places) != 1 or (at := places[0]) >= len(row):
            continue
        text = said.get("value", "").strip("`")
        value, rest = leading(_EMPTY.get(text.lower(), text))
        for given in _meeting(said, row[at]) if "error" in said or (value and not rest) else ():
            call, source = _call(subject, [*row[:at], given, *row[at + 1 :]]), _at(subject, match)
            if "error" in said:
                yield Claim("promise", source, call, "raises", said["error"])
            else:
                expected = spelled(value, python=subject.is_python)
                yield Claim("promise", source, call, "equals", expected)


def _only_argument(subject: Subject, promise: str) -> list[Any]:
    """With no example and no type, the promise itself may say what the argument is."""
    if sum(not parameter.is_optional for parameter in subject.parameters) != 1:
        return []
    condition = re.split(r"(?i)\b(?:if|when|in case)\b", promise)[-1].partition(",")[0]
    if "empty" not in condition:
        return [1]
    return ["a"] if "string" in condition else [[1]] * bool(re.search("list|array", condition))


def _meeting(said: dict[str, str], like: Any) -> list[Any]:
    """Values of the same type as `like` that meet a condition."""
    state = said["state"].lower()
    if "empty" in state:
        return [type(like)()] if isinstance(like, str | list | dict) else []
    if type(like) not in (int, float):
        return []
    if said["side"]:
        bound = int(said["bound"].lower().replace("zero", "0"))
        return [bound + (1 if said["side"].lower() == "greater" else -1)]
    return {"negative": [-1], "not positive": [0, -1]}.get(state, [0])


def _leaving_alone(subject: Subject, rows: list[list[Any]]) -> Iterator[Claim]:
    if not (match := _LEAVES_ALONE.search(subject.prose)):
        return
    python, name = subject.is_python, subject.parameters[0].name
    for row in rows:
        if row and isinstance(row[0], list | dict):
            first, *others = (code_of(value, python=python) for value in row)
            setup = (
                f"{'' if python else 'const '}{name} = {first}",
                f"{subject.name}({', '.join([name, *others])})",
            )
            yield Claim("promise", _at(subject, match), name, "equals", first, setup)


def _declared(subject: Subject) -> str:
    if subject.is_python:
        plain = re.fullmatch(r"(\w+)(?:\[[^|]*\])?", subject.returns)
        return _PYTHON_TYPES.get(plain[1], "") if plain else ""
    return subject.returns if subject.returns in ("number", "string", "boolean") else ""


def _call(subject: Subject, row: list[Any]) -> str:
    return call_of(subject.name, row, python=subject.is_python)


def _at(subject: Subject, match: re.Match[str]) -> Line:
    before = len(subject.prose[: match.start()].split())
    lines = [line for line in subject.doc for _ in line.words]
    return lines[before]._replace(text=match[0])
