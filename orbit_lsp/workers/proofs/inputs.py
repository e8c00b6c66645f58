"""Seeded inputs for a function: near its documented ones, or of its declared types."""

import random
import re
from typing import Any

from orbit_lsp.workers.proofs.claims import Subject
from orbit_lsp.workers.proofs.literals import arguments_of, split

# Ordinary values only. Whether zero or an empty list is valid, a type does not say.
_ORDINARY: dict[str, list[Any]] = {
    "int": [2, 3, 5, 8, 12, 25, 60],
    "float": [0.5, 1.5, 2.0, 12.25],
    "str": ["abc", "Hello world", "a1 b2", "x"],
    "bool": [True, False],
}
_ALIASES = {"number": "int", "string": "str", "boolean": "bool"}
_LIST = re.compile(
    r"(?:typing\.)?(?:[Ll]ist|Sequence|Iterable|Collection|(?:Readonly)?Array\.?)[\[<](.+)[\]>]"
    r"|(?:readonly )?(\w+)\[\]"
)
_MAPPING = re.compile(r"(?:[Dd]ict|Mapping|Record)[\[<]str(?:ing)?, *(.+)[\]>]")


def documented(subject: Subject) -> list[list[Any]]:
    """The arguments of its examples."""
    claims = (claim for claim in subject.claims if claim.basis == "example" and not claim.setup)
    found = (arguments_of(c.call, subject.name) for c in claims if c.outcome != "raises")
    return list(filter(None, found))


def typed(subject: Subject, count: int) -> list[list[Any]]:
    """Nothing unless each parameter without a default has a type that Orbit can make."""
    dice, found = random.Random(str(subject)), []
    for _ in range(count):
        row = []
        for parameter in subject.parameters:
            value = _of_type(parameter.type, dice)
            if parameter.is_optional and (not isinstance(value, bool) or dice.random() < 0.3):
                break
            if value is None:
                return []
            row.append(value)
        found.append(row)
    return _distinct(found)


def varied(subject: Subject, count: int) -> list[list[Any]]:
    """Each is a documented input with a small change."""
    dice, seeds = random.Random(str(subject)), documented(subject)
    found = []
    for _ in range(count if seeds else 0):
        row = list(dice.choice(seeds))
        at = dice.randrange(len(row))
        row[at] = _nudged(row[at], dice)
        found.append(row)
    return [row for row in _distinct(found) if row not in seeds]


def _of_type(annotation: str, dice: random.Random) -> Any:
    annotation = re.sub(r"^Optional\[(.*)\]$", r"\1", annotation.strip("'\""))
    name = next(iter(split(annotation, "|")), "")
    if choices := _ORDINARY.get(_ALIASES.get(name, name)):
        return dice.choice(choices)
    if not (holder := _LIST.fullmatch(name) or _MAPPING.fullmatch(name)):
        return None
    items = [_of_type(holder[holder.lastindex or 0], dice) for _ in range(dice.randint(2, 5))]
    if None in items:
        return None
    return items if holder.re is _LIST else dict(zip("abcde", items, strict=False))


def _nudged(value: Any, dice: random.Random) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + dice.choice([1, 2, 3, 7] + [-1, -2] * (value > 3))
    if not isinstance(value, str | list) or not value:
        return value
    items, at = list(value), dice.randrange(len(value))
    match dice.randrange(4):
        case 0 if len(items) > 2:
            del items[at]
        case 1:
            items.insert(at, dice.choice(items))
        case 2 if isinstance(value, list):
            items[at] = _nudged(items[at], dice)
        case _:
            items.append(items.pop(at))
    return "".join(items) if isinstance(value, str) else items


def _distinct(rows: list[list[Any]]) -> list[list[Any]]:
    return list({repr(row): row for row in rows}.values())
