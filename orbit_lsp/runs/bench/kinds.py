"""The kinds of edit that the benchmark asks for, each with its right answers."""

import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from orbit_lsp.runs.bench.shapes import ANY
from orbit_lsp.runs.bench.sources import Function, Splice, descendants, field, statements_of

_MESSAGES = ("invalid input", "operation not supported", "this value is not allowed")
_CALLS = "call call_expression"
_STRINGS = ("string", "interpreted_string_literal")


@dataclass(frozen=True)
class Edit:
    words: dict[str, str]
    """What fills the gaps in a phrasing."""
    solutions: Sequence[Sequence[Splice]] = ((),)
    """Each is a right answer, as changes to the real file."""
    planted: Sequence[Splice] = ()
    """What is done to the real file before a contestant sees it."""


@dataclass(frozen=True)
class Kind:
    make: Callable[[Function, random.Random], Edit | None]
    """Gives None for a function that does not lend itself to this kind."""
    place: Literal["named", "described", "unsaid"]
    """How the instruction points to what should change."""
    phrasings: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.make.__name__


def guard(f: Function, chance: random.Random) -> Edit | None:
    names = _parameters(f)
    if not names or f.text(f.statements[0]).startswith(("if", "super")):
        return None
    name = chance.choice(names)
    test = f.pick(
        f"if {name} is None:\n    raise ValueError({ANY})",
        f"if ({name} === undefined) throw new TypeError({ANY});",
        f"if {name} == nil {{\n\tpanic({ANY})\n}}",
    )
    others = (
        test.replace(f"ValueError({ANY})", "ValueError"),
        test.replace(f"{name} === undefined", f"typeof {name} === 'undefined'"),
    )
    words = {
        "name": name,
        "nothing": f.pick("None", "undefined", "nil"),
        "fail": f.pick("raise a `ValueError`", "throw a `TypeError`", "panic"),
    }
    return Edit(words, [[f.before(f.statements[0], code)] for code in (test, *others)])


def parameter(f: Function, chance: random.Random) -> Edit | None:
    name = chance.choice(("verbose", "strict", "quiet"))
    listed = f.node.child_by_field_name("parameters")
    if not listed or name in f.text(f.node) or re.search(r"\*\*|\.\.\.|#|//|/\*", f.text(listed)):
        return None
    forms = [f.pick(f"{name}=False", f"{name} = false", f"{name} bool")]
    forms += [f"{name}: bool = False"] * (f.language == "python")
    words = {"name": name, "sort": f.pick("defaulting to False", "defaulting to false", "a bool")}
    return Edit(words, [[_appended(listed, form)] for form in forms])


def literal(f: Function, chance: random.Random) -> Edit | None:
    numbers = [
        node
        for node in f.find("integer number int_literal")
        if re.fullmatch(r"[1-9]\d+|[5-9]", f.text(node)) and is_said_once(f, f.text(node))
    ]
    if not numbers:
        return None
    old = f.text(node := chance.choice(numbers))
    new = str(int(old) * 2)
    return Edit({"old": old, "new": new}, [[replaced(node, new)]])


def message(f: Function, chance: random.Random) -> Edit | None:
    failures = [
        node
        for node in f.find(f"{_CALLS} new_expression")
        if re.match(
            r"(new )?\w*(Error|Exception)\(|panic\(|errors\.New\(|fmt\.Errorf\(", f.text(node)
        )
    ]
    given = field(failures[0], "arguments").named_children if len(failures) == 1 else []
    if len(given) != 1 or given[0].type not in _STRINGS:
        return None
    new = chance.choice(_MESSAGES)
    return Edit({"new": new}, [[replaced(given[0], f'"{new}"')]])


def rename(f: Function, chance: random.Random) -> Edit | None:
    if not (names := _locals(f)):
        return None
    old = chance.choice(list(names))
    new = f.pick(f"current_{old}", *[f"current{old[0].upper()}{old[1:]}"] * 2)
    return Edit({"old": old, "new": new}, [[replaced(node, new) for node in names[old]]])


def argument(f: Function, chance: random.Random) -> Edit | None:
    calls: dict[str, list[Node]] = {}
    for call in f.find(_CALLS):
        calls.setdefault(f.text(field(call, "function")), []).append(field(call, "arguments"))
    names = [
        name
        for name, lists in calls.items()
        if 2 <= len(lists) <= 4
        and re.fullmatch(r"(\w+\.)?\w{7,}", name)
        and name != "isinstance"
        and not any(re.search(r"\*|\.\.\.|\bfor\b|^`|^\(\)|#|//", f.text(given)) for given in lists)
    ]
    if not names:
        return None
    name, extra = chance.choice(names), f.pick("strict=True", "true", "true")
    return Edit({"name": name, "extra": extra}, [[_appended(one, extra) for one in calls[name]]])


def remove(f: Function, chance: random.Random) -> Edit | None:
    found = {
        called[1]: node
        for node in plain_statements(f)
        if node.children[0].type in _CALLS.split()
        and (called := re.match(r"((?:\w+\.)*\w+)\(", f.text(node)))
        and is_said_once(f, called[1])
    }
    if not found:
        return None
    name = chance.choice(list(found))
    return Edit({"name": name}, [[replaced(found[name], "")]])


def ending(f: Function, _: random.Random) -> Edit | None:
    if (last := f.statements[-1]).type != "return_statement" or not f.starts_line(last):
        return None
    words = {"print": _printer(f)}
    return Edit(words, [[f.before(last, f'{_printer(f)}("done")')]])


def loop(f: Function, _: random.Random) -> Edit | None:
    loops = f.find("for_statement for_in_statement while_statement do_statement")
    head = r"for \(?(?:const |let |var |_, )?([a-zA-Z]\w*) (?:in|of|:?=) "
    if len(loops) != 1 or not (named := re.match(head, f.text(loops[0]))):
        return None
    body = field(loops[0], "body")
    inside = statements_of(body) if body.type.endswith("block") else []
    if not inside or not f.starts_line(inside[0]):
        return None
    return Edit({"print": _printer(f)}, [[f.before(inside[0], f"{_printer(f)}({named[1]})")]])


def typo(f: Function, chance: random.Random) -> Edit | None:
    names = {name: uses for name, uses in _locals(f).items() if len(name) > 4 and len(uses) > 2}
    if not names:
        return None
    name = chance.choice(list(names))
    slip = f"{name[:2]}{name[3]}{name[2]}{name[4:]}"
    if slip in f.source:
        return None
    return Edit({}, planted=[replaced(chance.choice(names[name][1:]), slip)])


def style(f: Function, _: random.Random) -> Edit | None:
    """Spoils each use of an idiom, in a function that keeps to it throughout."""
    spoilt = {
        "python": {"is": "==", "is not": "!="},
        "javascript": {"===": "==", "!==": "!="},
        "go": {"++": " += 1", "--": " -= 1"},
    }[f.language]
    uses = [node for node in f.nodes if node.type in spoilt and node.parent]
    if f.language == "python":
        uses = [node for node in uses if node.next_sibling and node.next_sibling.type == "none"]
    lapse = f.pick(r"[=!]= None", r"[^=!][=!]=[^=]", r"[-+]= 1\b")
    if not 2 <= len(uses) <= 6 or re.search(lapse, f.text(f.node)):
        return None
    words = {
        "good": f.pick("`is` and `is not` for None", "strict equality", "`++` and `--`"),
        "bad": f.pick("`==` and `!=`", "loose equality", "adding or subtracting 1"),
    }
    return Edit(words, planted=[replaced(node, spoilt[node.type]) for node in uses])


def leftovers(f: Function, chance: random.Random) -> Edit | None:
    places = plain_statements(f)
    if len(places) < 2 or re.search(r"print|console|log", f.text(f.node), re.IGNORECASE):
        return None
    marks = zip(chance.sample(places, 2), ("here", "got this far"), strict=True)
    return Edit({}, planted=[f.before(node, f'{_printer(f)}("{mark}")') for node, mark in marks])


def replaced(node: Node, text: str) -> Splice:
    return node.start_byte, node.end_byte, text


def is_said_once(f: Function, words: str) -> bool:
    return len(re.findall(rf"(?<!\w){re.escape(words)}(?!\w)", f.text(f.node))) == 1


def plain_statements(f: Function) -> list[Node]:
    """Calls and assignments that fill one line, and are not alone in their block."""
    return [
        node
        for block in f.find("block statement_block")
        if len(inside := statements_of(block)) > 1
        for node in inside
        if node.type in ("expression_statement", "assignment_statement")
        and f.starts_line(node)
        and node.start_point.row == node.end_point.row
        and f.source[node.end_byte] == "\n"
    ]


def _printer(f: Function) -> str:
    return f.pick("print", "console.log", "fmt.Println")


def _appended(listed: Node, item: str) -> Splice:
    """An item at the end of a list in brackets."""
    items = listed.named_children
    at = items[-1].end_byte if items else listed.start_byte + 1
    return at, at, f", {item}" if items else item


def _parameters(f: Function) -> list[str]:
    """Those that must be given, and could be missing all the same."""
    listed = f.node.child_by_field_name("parameters")
    pattern = r"(\w+) (?:\*|\[\]|map\[).*" if f.language == "go" else r"(?!self$|cls$)(\w+)"
    found = (re.fullmatch(pattern, f.text(node)) for node in listed.children) if listed else ()
    return [match[1] for match in found if match]


def _locals(f: Function) -> dict[str, list[Node]]:
    """The uses of each variable that is declared once, and whose name means nothing else here."""
    declared: Counter[str] = Counter()
    for node in f.find("assignment variable_declarator short_var_declaration"):
        declared[f.text(node.children[0])] += 1
    uses: dict[str, list[Node]] = {}
    for node in descendants(field(f.node, "body")):
        if node.type == "identifier" and declared[name := f.text(node)] == 1:
            is_label = re.match(r"=[^=]|:", f.source[node.end_byte : node.end_byte + 2])
            if not is_label and f.source[node.start_byte - 1] != ".":
                uses.setdefault(name, []).append(node)
    return {
        name: found
        for name, found in uses.items()
        if len(name) > 2
        and 2 <= len(found) <= 8
        and len(re.findall(rf"\b{re.escape(name)}\b", f.text(f.node))) == len(found)
    }


KINDS = (
    Kind(
        guard,
        "named",
        (
            "At the start, {fail} if `{name}` is {nothing}.",
            "Add a guard at the top: when `{name}` is {nothing}, {fail}.",
        ),
    ),
    Kind(literal, "named", ("Change `{old}` to `{new}`.", "Use `{new}` instead of `{old}`.")),
    Kind(
        typo,
        "unsaid",
        ("Fix the misspelled variable name.", "One variable has a typo in its name. Correct it."),
    ),
    Kind(
        message,
        "described",
        ('Change the error message to "{new}".', 'The error should say "{new}" instead.'),
    ),
    Kind(
        rename,
        "named",
        ("Rename the variable `{old}` to `{new}`.", "Call the local `{old}` `{new}` instead."),
    ),
    Kind(
        ending,
        "described",
        (
            'Print "done" with `{print}` just before the final return.',
            'Add `{print}("done")` at the end, before it returns.',
        ),
    ),
    Kind(
        style,
        "unsaid",
        ("Use {good} instead of {bad}.", "Replace {bad} with {good} throughout."),
    ),
    Kind(
        argument,
        "named",
        (
            "Pass `{extra}` as an extra last argument in every call to `{name}`.",
            "Add `{extra}` to the end of the arguments of each `{name}` call.",
        ),
    ),
    Kind(
        parameter,
        "described",
        (
            "Add a last parameter `{name}`, {sort}. Don't use it yet.",
            "Add `{name}` ({sort}) to the end of the signature, and leave the body as it is.",
        ),
    ),
    Kind(remove, "named", ("Remove the call to `{name}`.", "Delete the line that calls `{name}`.")),
    Kind(
        leftovers,
        "unsaid",
        ("Remove the leftover debug prints.", "Clean up: delete the debugging output."),
    ),
    Kind(
        loop,
        "described",
        (
            "At the start of each iteration, print the loop variable with `{print}`.",
            "Make the first line of the loop a `{print}` of just the loop variable.",
        ),
    ),
)
