"""The phrasings and kinds that are held aside. Whoever tunes Orbit should not read this file."""

import random
from dataclasses import replace

from orbit_lsp.runs.bench import kinds
from orbit_lsp.runs.bench.kinds import Edit, Kind, plain_statements, replaced
from orbit_lsp.runs.bench.sources import Function, field

_PHRASINGS = {
    "guard": "Before doing anything else, this should {fail} when it gets {nothing} for `{name}`.",
    "literal": "That `{old}` is too small, make it `{new}`",
    "typo": "This fails because of an undefined name. Fix the spelling mistake.",
    "message": 'Reword the error text so that it reads "{new}"',
    "rename": "`{old}` should be named `{new}` everywhere",
    "ending": 'Right above the last return statement, log "done" using `{print}`.',
    "style": "Our style guide wants {good}, not {bad}. Update the code.",
    "argument": "`{name}` takes one more argument now, so give it `{extra}` wherever it is called.",
    "parameter": "The function should also accept `{name}`, {sort}, after its other parameters.",
    "remove": "We no longer need the `{name}` call, so drop it",
    "leftovers": "Get rid of the print statements that I added while debugging.",
    "loop": "I want to see each item: `{print}` the loop variable first thing inside the loop.",
}


def duplicate(f: Function, chance: random.Random) -> Edit | None:
    places = [node for node in plain_statements(f) if f.text(f.node).count(f.text(node)) == 1]
    if not places:
        return None
    node = chance.choice(places)
    return Edit({}, planted=[f.before(node, f.text(node))])


def condition(f: Function, chance: random.Random) -> Edit | None:
    tests = [field(node, "condition") for node in f.find("if_statement elif_clause")]
    tests = [t.named_children[0] if t.type == "parenthesized_expression" else t for t in tests]
    simple = [
        test
        for test in tests
        if f.text(f.node).count(f.text(test)) == 1
        and len(f.text(test)) < 40
        and not {"or", "||", "and", "&&", "?", "=", ":=", "if"} & set(f.text(test).split())
        and not set("\n`") & set(f.text(test))
    ]
    if not simple or "enabled" in f.text(f.node):
        return None
    old, both = f.text(test := chance.choice(simple)), f.pick("and", "&&", "&&")
    forms = f"{old} {both} enabled", f"enabled {both} {old}"
    return Edit({"test": old}, [[replaced(test, form)] for form in forms])


_NEW = (
    Kind(
        duplicate,
        "unsaid",
        (
            "A line got pasted twice by mistake. Remove the duplicate.",
            "Delete the repeated statement.",
            "One statement appears twice in a row; keep only one.",
        ),
    ),
    Kind(
        condition,
        "named",
        (
            "Extend the condition `{test}` so that it also requires the global `enabled`.",
            "The `{test}` branch should only run if the global flag `enabled` is true as well.",
            "Add the global `enabled` to the check `{test}`: both must hold.",
        ),
    ),
)
_KNOWN = tuple(replace(kind, phrasings=(_PHRASINGS[kind.name],)) for kind in kinds.KINDS)

KINDS = (*_NEW, *_KNOWN[:5], *_NEW, *_KNOWN[5:8], *_NEW, *_KNOWN[8:], *_KNOWN[1:4])
"""One for each held task of a full run."""
