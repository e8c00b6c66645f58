"""Puts a reply's code into its file, with the imports and helpers that it needs."""

import ast
from collections.abc import Iterable

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers import guards
from orbit_lsp.workers.imports import add_imports, split_imports, standard_import
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.shaping import shape
from orbit_lsp.workers.spots import Spot
from orbit_lsp.workspace import abridging, python
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.syntax import Outline, Span, fragment, outline
from orbit_lsp.workspace.targets import surrounding
from orbit_lsp.workspace.text import dedent, indent, join_lines, trimmed, words


def place(text: str, region: Region, code: list[str], intent: Intent) -> str:
    """The file's new text. Raises BadReply if it must not become an edit."""
    before = outline(region.path, text)
    old = before.lines[region.start : region.end]
    guards.refuse_placeholders(old, code, intent)
    if trimmed(old) and not trimmed(code) and not intent.removes:
        raise BadReply("held an empty code block")
    imports: list[str] = []
    holds_imports = any(region.start <= span.start < region.end for span in before.imports)
    if not holds_imports and len(old) < len(before.lines):
        imports, code = split_imports(before, old, code)
    imports = [] if intent.plain_rename or intent.only_documents else imports
    # A reply of nothing but imports leaves the region as it is.
    new = shape(before, region, code, intent) if trimmed(code) or not imports else old
    return _settled(text, region, new, imports, intent)


def insert(text: str, path: str, spot: Spot, code: list[str], intent: Intent) -> str:
    """The file with one more statement. Raises BadReply."""
    before = outline(path, text)
    guards.refuse_placeholders([], code, intent)
    imports, code = split_imports(before, [], dedent(code))
    prose = fragment(before.language, code).prose
    code = trimmed([line for n, line in enumerate(code) if n not in prose])
    if not words(join_lines(code)) - {"pass"}:
        raise BadReply("added no code")
    if not any(line.endswith(";") for line in before.lines):
        code = [line.removesuffix(";") for line in code]
    region = Region(path, spot.line, spot.line)
    return _settled(text, region, indent(code, spot.margin), imports, intent)


def _settled(text: str, region: Region, new: list[str], imports: list[str], intent: Intent) -> str:
    before = outline(region.path, text)
    after = _with_imports(before.replaced(region.start, region.end, new), imports, intent)
    if before.language is PYTHON:
        after = _resolve_names(before, after, region, new, imports, intent)
    guards.inspect(region.path, before, after, intent)
    return restyle(text, after.lines)


def _with_imports(file: Outline, imports: list[str], intent: Intent) -> Outline:
    if not imports:
        return file
    wanted = _held(file, words(" ".join(imports))) | intent.words
    return file.changed_to(add_imports(file, imports, wanted))


def _held(file: Outline, names: Iterable[str]) -> set[str]:
    return {name for name in names if any(name in x and name in words(x) for x in file.lines)}


def _resolve_names(
    before: Outline,
    after: Outline,
    region: Region,
    new: list[str],
    imports: list[str],
    intent: Intent,
) -> Outline:
    """`after`, with the Python names mended that the edit leaves undefined."""
    names = abridging.undefined_names(before, after, Span(region.start, region.end))
    undefined = names.after - (names.before - intent.words)
    if not undefined:
        return after
    helpers: list[str] = []
    if outer := surrounding(before, region):
        helpers, new, defined = _take_helpers(new, undefined)
        undefined -= defined
    file = before.replaced(region.start, region.end, new)
    if helpers:
        file = file.replaced(outer[0].start, outer[0].start, helpers)
    code = join_lines(file.lines)
    found = {name: standard_import(name, code) for name in sorted(undefined)}
    # A name that the user gave may be defined by a later task, or by the user, unless the reply
    # itself took its definition away and goes on using it.
    used = (undefined - names.before) & intent.words & words(join_lines(new))
    excused = intent.words - _held(before, used)
    if unknown := [name for name in found if not found[name] and name not in excused]:
        raise BadReply(f"uses {', '.join(unknown)}, which nothing defines or imports")
    return _with_imports(file, [*imports, *filter(None, found.values())], intent)


def _take_helpers(
    new: list[str], undefined: frozenset[str]
) -> tuple[list[str], list[str], set[str]]:
    """Split off what was written beside a method but is used as if it stood in the module."""
    flat = dedent(new)
    try:
        nodes = python.parse(flat).body
    except SyntaxError:
        return [], new, set()
    helpers: list[str] = []
    defined = set()
    for node in reversed(nodes):
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", node)]
        names = {getattr(target, "name", getattr(target, "id", "")) for target in targets}
        if names & undefined:
            start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
            end = node.end_lineno or node.lineno
            helpers = [*flat[start:end], "", "", *helpers]
            new = trimmed(new[:start] + trimmed(new[end:]))
            defined |= names
    return helpers, new, defined
