"""Moves the imports that a reply brought to where the file keeps its own."""

import ast
import importlib
import re
import sys

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workspace import python
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline

_PREAMBLE = re.compile(
    r"""#!|<\?php|package\s|namespace\s.*;|declare\(|['"]use \w+['"]|#\s*pragma once|#!\["""
    r"|#\s*(ifndef|define) \w+_H\w*$"
)
# Where a bare name most likely comes from, first match first.
_USUAL_MODULES = (
    *("collections", "collections.abc", "typing", "pathlib", "dataclasses", "functools"),
    *("itertools", "contextlib", "enum", "abc", "decimal", "fractions", "datetime", "io"),
)


def split_imports(file: Outline, old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """The import statements that open `new`, and the rest of it."""
    statements, at = [], 0
    own = {line.strip() for line in old}
    while file.language and at < len(new):
        line = new[at].strip()
        if line and line in own:
            break
        if re.match(file.language.imports, line):
            end = at + 1
            while end < len(new) and _is_open(" ".join(new[at:end])):
                end += 1
            statements.append("\n".join([line, *new[at + 1 : end]]))
            at = end
        elif (
            not line
            or _introduces_import(file, new[at : at + 2])
            or (_PREAMBLE.match(line) and any(map(_PREAMBLE.match, file.lines)))
        ):
            at += 1
        else:
            break
    return statements, new[at:]


def add_imports(file: Outline, statements: list[str], wanted: set[str]) -> list[str]:
    """The file's lines with what it lacks of `statements`. `wanted` are the words in use."""
    have = list(map(file.text_of, file.imports))
    if file.language is PYTHON:
        missing = _missing_in_python(have, statements, wanted)
    else:
        present = {_key(single) for text in have for single in _singles(text)}
        missing = []
        for text in statements:
            lacking = [single for single in _singles(text) if _key(single) not in present]
            missing += [text] if lacking == _singles(text) else lacking
    if not missing:
        return file.lines
    first = [text for text in missing if file.language is PYTHON and "__future__" in text]
    if file.imports and first and first != missing:
        rest = [text for text in missing if text not in first]
        return add_imports(Outline(file.language, add_imports(file, rest, wanted)), first, wanted)
    lines = list(file.lines)
    missing = list(dict.fromkeys(missing))
    new = "\n".join(_merged(missing) if file.language is PYTHON else missing).split("\n")
    if file.imports:
        at = _after_first_imports(file, missing)
    else:
        at = _after_preamble(file)
        gap = 2 if file.language is PYTHON and file.enclosing(_next_filled(lines, at)) else 1
        new = [""] * bool(at) + new + [""] * max(0, gap - (_next_filled(lines, at) - at))
    lines[at:at] = new
    return lines


def standard_import(name: str, code: str) -> str | None:
    """The import from Python's standard library that `code` evidently needs for `name`."""
    attributes = set(re.findall(rf"(?<![\w.]){name}\.(\w+)", code))
    is_class = name == "datetime" and not attributes & set(dir(importlib.import_module(name)))
    if attributes and name in sys.stdlib_module_names and not is_class:
        return f"import {name}"
    # A plain word such as `count` is more likely a forgotten variable, unless it is called.
    if is_class or name[0].isupper() or re.search(rf"@{name}\b|\b{name}\(", code):
        for module in _USUAL_MODULES:
            members = importlib.import_module(module)
            if name in getattr(members, "__all__", vars(members)):
                return f"from {module} import {name}"
    return None


def _introduces_import(file: Outline, lines: list[str]) -> bool:
    is_comment = len(lines) == 2 and lines[0].lstrip().startswith(("# ", "//", "--"))
    return bool(is_comment and file.language and re.match(file.language.imports, lines[1].strip()))


def _merged(singles: list[str]) -> list[str]:
    """Python's imports in their usual order, with those from one module on one line."""
    names: dict[str, list[str]] = {}
    for text in sorted(singles, key=lambda text: (not _is_standard(text), _order(text), text)):
        head, _, name = text.partition(" import ")
        names.setdefault(text if name in ("", "*") else head, []).extend({name} - {"", "*"})
    return [f"{head} import {', '.join(own)}" if own else head for head, own in names.items()]


def _is_open(text: str) -> bool:
    return sum(map(text.count, "({")) > sum(map(text.count, ")}")) or text.endswith("\\")


def _missing_in_python(have: list[str], statements: list[str], wanted: set[str]) -> list[str]:
    bound = {name: single for text in have for name, single in _single_imports(text).items()}
    missing = []
    for text in statements:
        for name, single in _single_imports(text).items():
            if name not in bound:
                is_wanted = name.partition(".")[0] in wanted or name == "*"
                missing += [single] * (is_wanted or "__future__" in single)
            elif single.split()[0] != bound[name].split()[0]:
                raise BadReply(f"has `{single}`, which clashes with the file's `{bound[name]}`")
    return missing


def _single_imports(text: str) -> dict[str, str]:
    """Each name that a statement binds, with a statement that binds it alone."""
    try:
        nodes = python.parse(text.split("\n")).body
    except SyntaxError:
        return {}
    found = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in list(node.names):
                node.names = [alias]
                found[alias.asname or alias.name] = ast.unparse(node)
    return found


def _singles(text: str) -> list[str]:
    """A statement that imports several things, as statements that import one each."""
    text = " ".join(text.split())
    if go := re.fullmatch(r"import ?\((.*)\)", text):
        return [f"import {spec}" for spec in re.findall(r'(?:[\w.]+ )?"[^"]+"', go[1])]
    if not (group := re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", text)):
        return [text]
    head, listed, foot = group.groups()
    members = [member.strip() for member in listed.split(",") if member.strip()]
    if head.endswith(("::", "\\")):
        return [f"{head}{member}{foot}".replace("::self", "") for member in members]
    if default := re.fullmatch(r"(import \w+), ?", head):
        return [default[1] + foot, *(f"import {{ {member} }}{foot}" for member in members)]
    return [f"{head}{{ {member} }}{foot}" for member in members]


def _key(statement: str) -> str:
    return re.sub(r"[\s;]|//.*", "", statement).replace("'", '"')


def _after_first_imports(file: Outline, missing: list[str]) -> int:
    """The end of the imports that open the file. Python's standard library has its own group."""
    if any("__future__" in text for text in missing):
        return file.imports[0].start
    following = file.statements[file.statements.index(file.imports[0]) :]
    opening = []
    for span in following:
        if span in file.imports:
            opening.append(span)
        elif span.start not in file.prose and span.start >= opening[-1].end:
            break
    if file.language is PYTHON and all(map(_is_standard, missing)):
        standard = [span for span in opening if _is_standard(file.lines[span.start])]
        earlier = [s for s in standard if _order(file.lines[s.start]) <= _order(missing[0])]
        return earlier[-1].end if earlier else (standard or opening)[0].start
    return opening[-1].end


def _is_standard(statement: str) -> bool:
    return _order(statement)[2].partition(".")[0] in sys.stdlib_module_names


def _order(statement: str) -> tuple[bool, bool, str]:
    keyword, module, *_ = (*statement.replace(",", " ").split(), "")
    return module != "__future__", keyword == "from", module


def _after_preamble(file: Outline) -> int:
    """Past the licence, docstring and package lines, but not the first definition's comment."""
    at = 0
    for number, line in enumerate(file.lines):
        if _PREAMBLE.match(line):
            at = number + 1
        elif file.enclosing(number):
            break
        elif number in file.prose:
            at = number + 1
        elif line.strip():
            break
    return at


def _next_filled(lines: list[str], at: int) -> int:
    return next((number for number in range(at, len(lines)) if lines[number].strip()), at + 2)
