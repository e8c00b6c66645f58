"""The arguments with which a call keeps its meaning under a new signature."""

from orbit_lsp.workers.exact.parameters import Parameter, positional
from orbit_lsp.workers.exact.source import Item, Node
from orbit_lsp.workspace.languages import PYTHON

_SPREADS = ("list_splat", "spread_element")
_KEYWORDS = ("keyword_argument", "dictionary_splat")


def is_complete(arguments: list[Node], parameters: list[Parameter]) -> bool:
    """Whether a Python call fills what is required. A decorator may be filling some."""
    if any(node.kind.endswith("_splat") for node in arguments):
        return True
    named = [node.text_of("name") for node in arguments if node.kind in _KEYWORDS]
    unfilled = positional(parameters)[len(arguments) - len(named) :]
    return all(p.name in named or not p.is_required for p in unfilled)


def rearranged(
    arguments: list[Node], old: list[Parameter], new: list[Parameter], value: str
) -> list[Item] | None:
    """`value` is passed for the parameter that is new. None if an unpacked list hides too much."""
    has_keywords = any(p.node.source.language is PYTHON for p in old + new)
    added = next((p for p in new if p not in old and p.name), None)
    unnamed = [node for node in arguments if node.kind not in _KEYWORDS]
    known = next((at for at, n in enumerate(unnamed) if n.kind in _SPREADS), len(unnamed))
    slots, places = positional(old), positional(new)
    passed: dict[Parameter, Item] = {
        parameter: (node, (node.span,))
        for parameter, node in zip(slots, unnamed[:known], strict=False)
    }
    rest, unfilled = unnamed[len(passed) :], slots[len(passed) :]
    if added and value:
        passed[added] = None, (value,)
    is_trailing = places[-1:] == [added] and places[:-1] == slots
    if (
        is_trailing
        and (not value or has_keywords)
        and not any(p.stars == "*" and p.name for p in new)
    ):
        # Every old argument stays where it is, whatever is unpacked.
        by_keyword = added and (rest or unfilled or not added.is_required)
        places = [p for p in places if p in passed and not (p == added and by_keyword)]
    elif rest and unfilled:
        if places[-len(unfilled) :] != unfilled:
            return None
        places = places[: -len(unfilled)]
    elif not rest:
        while places and places[-1] not in passed:
            places = places[:-1]
    if has_keywords:
        whole = next((at for at, p in enumerate(places) if p not in passed), len(places))
        if rest and whole < len(places):
            return None
        places = places[:whole]
    items = [passed.get(parameter, (None, ("undefined",))) for parameter in places]
    items += [(node, (node.span,)) for node in rest]
    gone = {p.name for p in old if p not in new}
    keywords = [n for n in arguments if n.kind in _KEYWORDS and n.text_of("name") not in gone]
    spread = next((at for at, n in enumerate(keywords) if n.kind != _KEYWORDS[0]), len(keywords))
    named: list[Item] = [(node, (node.span,)) for node in keywords]
    named[spread:spread] = [
        (node, (f"{parameter.name}=", *parts))
        for parameter, (node, parts) in passed.items()
        if parameter in new and parameter not in places
    ]
    return items + named
