"""Supplies what programmers often leave out, with no model: a conversion, a guard, an argument."""

import re
from collections.abc import Iterator

from orbit_lsp.workers.repair.lexing import KEYWORDS, closing, is_string, pieces
from orbit_lsp.workers.repair.splices import LEAVES, Splice, block_end, nested
from orbit_lsp.workspace.text import indentation

_PYTHON_FORMS = (
    *("list({})", "str({})", "int({})", "abs({})", "sorted({})", "set({})", "len({})", "round({})"),
    *("{}.lower()", "{}.upper()", "{}.strip()", "{}.copy()", "({} or 0)", "max({}, 0)", "{}()"),
)
_SCRIPT_FORMS = (
    *("[...{}]", "String({})", "Number({})", "Math.abs({})", "Math.floor({})", "{}.length"),
    *(
        "{}.toLowerCase()",
        "{}.toUpperCase()",
        "{}.trim()",
        "({} ?? 0)",
        "Math.max({}, 0)",
        "await {}",
    ),
)
_FORMS = {"python": _PYTHON_FORMS} | dict.fromkeys(
    ("javascript", "typescript", "tsx"), _SCRIPT_FORMS
)
_NEARBY = 12


def omissions(
    lines: list[str], row: int, unit: range, language: str, variables: list[str], errors: set[str]
) -> Iterator[Splice]:
    """`unit` is the function's lines, and `errors` names the exceptions that the failure shows."""
    line, margin = lines[row], indentation(lines[row])
    parts = pieces(line)
    spans = list(_operands(parts))
    operands = list(dict.fromkeys("".join(parts[start:end]) for start, end in spans))
    plain = [text for text in operands if re.fullmatch(r"[\w.]+", text)]
    for form in _FORMS.get(language, ()):
        for start, end in spans:
            wrapped = form.format("".join(parts[start:end]))
            yield Splice(row, row + 1, ["".join([*parts[:start], wrapped, *parts[end:]])], 0.02)
        for name in filter(str.isidentifier, plain):
            yield Splice(row, row, [f"{margin}{name} = {form.format(name)}"], 0.015)
    for at, part in enumerate(parts):
        if part in (",", ")", "]"):
            stars = ("", "*") if language == "python" else ("",)
            comma = "" if parts[at - 1] in ("(", "[") else ", "
            for added in (star + name for name in variables[:30] for star in stars):
                yield Splice(
                    row, row + 1, ["".join([*parts[:at], comma, added, *parts[at:]])], 0.003
                )
    yield from _moves(lines, row, unit)
    if language == "python":
        yield from _python_guards(lines, row, unit, plain, errors)
    elif language in _FORMS:
        for test in (form.format(text) for text in plain for form in ("{}", "{} != null")):
            yield Splice(
                row,
                row + 1,
                [re.sub(r"\b(if|while) ?\(", rf"\g<0>{test} && ", line, count=1)],
                0.03,
            )
            yield Splice(
                row, row + 1, [f"{margin}if ({test}) {{", *nested([line]), f"{margin}}}"], 0.03
            )


def _operands(parts: list[str]) -> Iterator[tuple[int, int]]:
    """The spans of names, each with more and more of the calls and members that follow it."""
    for start, part in enumerate(parts):
        is_name = part.isidentifier() and (part not in KEYWORDS or part in ("self", "this"))
        if not (is_name or is_string(part)) or parts[start - 1 : start] == ["."]:
            continue
        end = start + 1 + is_string("".join(parts[start + 1 : start + 2]))
        while True:
            following = "".join(parts[end : end + 1])
            if (
                following not in ("(", "=")
                and parts[end - 1] not in KEYWORDS
                and not is_string(parts[end - 1])
            ):
                yield start, end
            if following == "." and end + 1 < len(parts):
                end += 2
            elif following in ("(", "[") and (close := closing(parts, end)):
                end = close + 1
            else:
                break


def _moves(lines: list[str], row: int, unit: range) -> Iterator[Splice]:
    """A statement in the wrong order, or one that its neighbours have and this path lacks."""
    margin, end = indentation(lines[row]), block_end(lines, row, unit.stop)
    if (
        end < unit.stop
        and indentation(lines[end]) == margin
        and not LEAVES.match(lines[end].strip())
    ):
        later = block_end(lines, end, unit.stop)
        yield Splice(row, later, [*lines[end:later], *lines[row:end]], 0.05)
    near = range(max(unit.start + 1, row - _NEARBY), min(unit.stop, row + _NEARBY))
    for text in dict.fromkeys(lines[n].strip() for n in near if n != row):
        if re.fullmatch(r"\w.*[^:{(,\[]", text):
            # A `return` may only end a block: before other code, it would delete that code.
            is_last = end >= unit.stop or len(indentation(lines[end])) < len(margin)
            places = [end] * is_last if LEAVES.match(text) else [row, end]
            yield from (Splice(at, at, [margin + text], 0.004) for at in places)


def _python_guards(
    lines: list[str], row: int, unit: range, plain: list[str], errors: set[str]
) -> Iterator[Splice]:
    line, margin, end = lines[row], indentation(lines[row]), block_end(lines, row, unit.stop)
    heading = re.fullmatch(r"(\s*(?:if|elif|while) )(.*):\s*", line)
    tests = [form.format(text) for text in plain for form in ("{} is not None", "{}")]
    compared = re.findall(r"""([\w.]+) [=!<>]=? (b?["']|\d)""", line)
    tests += [
        f"isinstance({name}, {'int' if v.isdigit() else 'bytes' if 'b' in v else 'str'})"
        for name, v in compared
    ]
    for test in tests:
        if heading:
            condition = f"({heading[2]})" if " or " in heading[2] else heading[2]
            yield Splice(row, row + 1, [f"{heading[1]}{test} and {condition}:"], 0.05)
        yield Splice(row, end, [f"{margin}if {test}:", *nested(lines[row:end])], 0.04)
    for text in plain:
        for test in (f"{text} is None", f"not {text}"):
            if heading:
                yield Splice(row, row + 1, [f"{heading[1]}{test} or {heading[2]}:"], 0.03)
            for leave in ("return", "continue", f"return {text}"):
                yield Splice(row, row, [f"{margin}if {test}:", *nested([margin + leave])], 0.01)
    for handler in range(row + 1, min(unit.stop, row + _NEARBY)):
        if caught := re.fullmatch(r"(\s*except )\(?(.*?)\)?( as \w+)?:\s*", lines[handler]):
            for error in sorted(errors):
                yield Splice(
                    handler,
                    handler + 1,
                    [f"{caught[1]}({caught[2]}, {error}){caught[3] or ''}:"],
                    0.3,
                )
