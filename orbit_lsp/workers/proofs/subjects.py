"""The functions and classes of a file, each with its documentation and its signature."""

import re
from dataclasses import replace

from orbit_lsp.workers.proofs.claims import Line, Parameter, Subject
from orbit_lsp.workers.proofs.literals import first_group, split
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Definition, Outline, Span
from orbit_lsp.workspace.text import join_lines, words

_QUOTES = re.compile(r"""\s*([rRuU]?)("{3}|'{3})""")
_COMMENT_MARKS = re.compile(r"^\s*(?:/\*+|\*(?!/)|//+) ?|\*+/\s*$")
_PARAMETER = re.compile(r"([\w$]+)(\??)\s*(?::\s*((?:=>|[^=])+?))?\s*(=(?!>).*)?", re.S)
_EXPORT = re.compile(r"(?:module\.)?exports(?:\.([\w$]+) ?=| ?= ?function ([\w$]+))")
_VARIABLE = re.compile(
    r"^(?:(?:const|let|var) )?(\w+)(?::[^=\n]+)? = (?!.*=>|function|[\d'\"].)", re.M
)
_LAZY = re.compile(r"\b(yield|async)\b|\bthis\.")


def subjects_in(path: str, file: Outline) -> list[Subject]:
    """Those that can be reached from outside. Of overloads, the last counts."""
    found: dict[str, Subject] = {}
    text = join_lines(file.lines)
    variables = set(_VARIABLE.findall(text))
    outside = {"_", "ngettext"} | words(" ".join(re.findall(r"^[ \t]*global (.*)", text, re.M)))
    for item in map(_as_exported, file.definitions):
        owner = found.get(item.symbol.rpartition(".")[0])
        if "." not in item.symbol or (owner and not owner.definition.is_function):
            found[item.symbol] = _subject(path, file, item, variables | outside, outside)
    return list(found.values())


def loose_prose(path: str, file: Outline) -> list[Line]:
    """What a file says outside its definitions."""
    if file.language is PYTHON:
        first = next((s for s in file.statements if file.lines[s.start][:1] != "#"), None)
        return _docstring(path, file, first.start, first.start + 1) if first else []
    inside = {number for item in file.definitions for number in range(item.start, item.end)}
    return [_comment(path, file, number) for number in sorted(file.prose - inside)]


def _as_exported(item: Definition) -> Definition:
    """`exports.pad = …` and `module.exports = function pad` both define `pad`."""
    match = _EXPORT.match(item.signature)
    return replace(item, symbol=match[1] or match[2]) if match else item


def _subject(
    path: str, file: Outline, item: Definition, variables: set[str], outside: set[str]
) -> Subject:
    rows = [number for number in range(item.start, item.end) if number not in file.prose]
    code = "\n".join(file.lines[number] for number in rows)
    if file.language is PYTHON:
        doc = _docstring(path, file, item.body, min(item.body + 3, item.end))
        top = item.start
        while top and file.lines[top - 1].lstrip().startswith("#"):
            top -= 1
        doc = doc or [Line(path, n, file.lines[n].lstrip("# ")) for n in range(top, item.start)]
    else:
        doc = [_comment(path, file, n) for n in range(item.start, rows[0] if rows else item.start)]
    head = item.signature[item.signature.find("(") :] if "(" in item.signature else ""
    listed, text = first_group(head), "\n".join(line.text for line in doc)
    returns = re.match(r"\s*(?:->|:)\s*(.+?)\s*(?::|=>)?$", head[len(listed) :])
    returns = returns or re.search(r"@returns? \{(.+?)\}", text)
    parts = [part for part in split(listed[1:-1]) if part != "/"]
    star = next((n for n, part in enumerate(parts) if part.startswith(("*", "..."))), len(parts))
    is_optional = all(part.startswith(("*", "...")) or "=" in part for part in parts[star:])
    parameters = [_parameter(part, text) for part in parts[: star if is_optional else None]]
    is_plain = (
        item.is_function
        and "." not in item.symbol
        and all(parameters)
        and not _LAZY.search(code)
        and not re.search(r"^@", file.text_of(Span(item.start, item.body)), re.M)
    )
    known = list(filter(None, parameters))
    return Subject(
        path, item, doc, known, returns[1] if returns else "", is_plain, code, variables, outside
    )


def _parameter(text: str, doc: str) -> Parameter | None:
    if not (match := _PARAMETER.fullmatch(text)):
        return None
    tagged = re.search(rf"@param \{{(.+?)\}} \[?{re.escape(match[1])}\b", doc)
    return Parameter(match[1], match[3] or (tagged[1] if tagged else ""), any(match.group(2, 4)))


def _docstring(path: str, file: Outline, first: int, stop: int) -> list[Line]:
    """As it stands in the file, so that each line keeps its number."""
    for start in (number for number in range(first, stop) if number in file.prose):
        if opening := _QUOTES.match(file.lines[start]):
            lines = []
            for number in range(start, len(file.lines)):
                text = file.lines[number][opening.end() if number == start else 0 :]
                text, is_closed, _ = text.partition(opening[2])
                is_raw = opening[1].lower() == "r"
                lines.append(Line(path, number, text if is_raw else text.replace("\\\\", "\\")))
                if is_closed:
                    return lines
    return []


def _comment(path: str, file: Outline, number: int) -> Line:
    return Line(path, number, _COMMENT_MARKS.sub("", file.lines[number]))
