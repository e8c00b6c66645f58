"""Renames a definition with all its uses, and accounts for every other mention of the name."""

import keyword
import re
from pathlib import PurePosixPath

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step, left
from orbit_lsp.workers.exact.prose import is_history, medium_of
from orbit_lsp.workers.exact.resolver import Symbol
from orbit_lsp.workers.exact.script_scopes import RESERVED, is_script
from orbit_lsp.workers.exact.source import Node, Source, Splice
from orbit_lsp.workers.exact.subject import Ruling, Subject, is_distinctive
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.text import encode

_DONE = "renamed"
_BEFORE_CODE = re.compile(r"(`~?|\.\. auto\w+:: )[\w.]*$|(>>>|\.\.\.) .*$|[:@]param (\{.*\} )?$")


def rename(code: Codebase, target: str, new: str) -> Step:
    subjects = Subject.named(code, target)
    name = subjects[0].name
    if new == name or not new.replace("$", "_").isidentifier():
        raise UsageError(f"{name} cannot be renamed to {new!r}. Choose another name.")
    findings = [item for subject in subjects for item in _set_aside_clashes(subject, new)]
    refused = {(item.source, item.offset) for item in findings}
    for source in code.mentioning(name):
        own = next((subject for subject in subjects if subject.resolver.reads(source)), None)
        names = {node.start: node for node in source.named(name)}
        for offset in source.offsets(name):
            if (source, offset) in refused:
                continue
            if own and offset in names:
                findings.append(_in_code(own, names[offset], new))
            elif offset in names:
                findings.append(left(names[offset], "is in another language"))
            elif medium := medium_of(source, offset):
                ruling = _in_text(own or subjects[0], source, offset, medium)
                splice = Splice(offset, offset + len(encode(name)), (new,))
                findings.append(ruling.at(source, offset, f"{_DONE} in a {medium}", [splice]))
    for finding in findings:
        if finding.state == "changed":
            _check_spelling(finding, new)
    return Step(findings, _java_files(subjects, new))


def _check_spelling(finding: Finding, new: str) -> None:
    source, node = finding.source, finding.source.node_at(finding.offset)
    if not (new.isascii() or source.is_utf8):
        raise UsageError(f"{source.path} is not in UTF-8. Choose a name in ASCII.")
    if not node or not node.is_name:
        return
    is_reserved = is_script(source) and new in RESERVED.split() and node.kind == "identifier"
    if is_reserved or (source.language is PYTHON and keyword.iskeyword(new)):
        raise UsageError(f"{new} is a keyword. Choose another name.")


def _in_code(subject: Subject, node: Node, new: str) -> Finding:
    ruling = subject.rule(node, subject.resolver.meaning(node))
    spelling = new
    if twin := subject.resolver.twin(node):
        other = subject.rule(node, twin.other, as_member=twin.is_member)
        if other.is_ours != ruling.is_ours:
            own, its = (new if side.is_ours else node.text for side in (ruling, other))
            spelling = twin.form.format(own=own, other=its)
            ruling = other if other.is_ours else ruling
    return ruling.at(node.source, node.start, _DONE, [node.becomes(spelling)])


def _in_text(subject: Subject, source: Source, offset: int, medium: str) -> Ruling:
    resolver, name = subject.resolver, subject.name
    before = source.around(offset)[0]
    node = source.node_at(offset)
    if is_history(source.path):
        return Ruling(False, "tells of the past")
    if medium == "string" and node and resolver.reads(source):
        meaning = resolver.quoted(node.parent, offset, name)
        if meaning != "text":
            return subject.rule(node, meaning)
    path = re.search(r"([\w.:]*\w)[.:]$", before)
    if path and isinstance(
        meaning := resolver.dotted(source.path, path[1].lstrip("."), name), Symbol
    ):
        is_ours = meaning in subject.symbols
        return Ruling(is_ours, "" if is_ours else f"means {meaning.dotted} of {meaning.module}")
    if medium in ("string", "data file"):
        return Ruling(False, f"is in a {medium}, which may be data", medium == "string")
    if _is_meant(subject, source, offset, path[1] if path else ""):
        return Ruling(True)
    return Ruling(False, f"is in a {medium}, and may mean something else", True)


def _is_meant(subject: Subject, source: Source, offset: int, qualifier: str) -> bool:
    """In prose, a name must look like code, and be the nearest or the only thing so called."""
    name, (before, after) = subject.name, source.around(offset)
    is_call = after.startswith(f"{name}(") and not re.search(r"\b(def|function) $", before)
    is_listed = not before.strip(" \t*-") and re.match(rf"{re.escape(name)}(:| \()", after)
    if not (is_distinctive(name) or is_call or is_listed or _BEFORE_CODE.search(before)):
        return False
    around = {item.symbol for item in source.outline.enclosing(source.line_at(offset))}
    module = subject.resolver.module_of(source.path)
    named = {s for s in subject.everyone if s.owner and s.owner == qualifier.rpartition(".")[2]}
    near = {s for s in subject.everyone if s.module == module and around & {s.owner, s.dotted}}
    if closest := named or near:
        return bool(closest & subject.symbols)
    if is_distinctive(name) and subject.symbols >= subject.everyone.keys():
        return True
    known = {symbol for symbol in subject.everyone if not subject.is_local(symbol)}
    return (
        bool(known) and known <= subject.symbols and name not in subject.resolver.standard_members
    )


def _set_aside_clashes(subject: Subject, new: str) -> list[Finding]:
    """One local of many that cannot take the name keeps its own. Any other clash is an error."""
    found = []
    for symbol, place in _clashes(subject, new).items():
        message = f"{place.source.path}:{place.line + 1} already uses {new}"
        if symbol not in subject.symbols:
            continue
        family = subject.resolver.family({symbol}, subject.everyone)
        if family == subject.symbols or not symbol.owner:
            raise UsageError(f"{message}. Choose another name.")
        subject.symbols -= family
        found += [left(subject.everyone[other][0], message, "failed") for other in family]
    return found


def _clashes(subject: Subject, new: str) -> dict[Symbol, Node]:
    """The symbols that would capture a use of the new name, or be hidden by it."""
    resolver, old = subject.resolver, subject.name
    found: dict[Symbol, Node] = {}
    for source in filter(resolver.reads, resolver.code.mentioning(new)):
        for node in filter(resolver.is_variable, source.named(old) + source.named(new)):
            symbol = resolver.looked_up(node, old)
            if not isinstance(symbol, Symbol) or symbol not in subject.symbols:
                continue
            ours, theirs = (next(resolver.visible(node, name), None) for name in (old, new))
            if resolver.looked_up(node, new) == symbol:
                continue
            if not ours:  # `import *` brings it.
                if node.text == old and theirs:
                    found.setdefault(symbol, resolver.bindings(source, new)[theirs][0])
                elif node.text == new and not theirs:
                    found.setdefault(symbol, node)
                continue
            is_inner = bool(theirs and ours in theirs.upwards())
            if theirs and node.text == old and is_inner:
                found.setdefault(symbol, resolver.bindings(source, new)[theirs][0])
            elif node.text == new and (ours == theirs or not is_inner):
                found.setdefault(symbol, node)
    for other, (place, *_) in resolver.definitions(new).items():
        cls = resolver.scope_bound(place)
        for symbol in subject.symbols & subject.everyone.keys():
            own = resolver.scope_bound(subject.everyone[symbol][0])
            are_classes = cls and own and {cls.kind, own.kind} <= set(resolver.classes)
            if (other.module, other.owner) == (symbol.module, symbol.owner) or (
                are_classes
                and cls
                and own
                and (cls in resolver.lineage(own) or own in resolver.lineage(cls))
            ):
                found.setdefault(symbol, place)
    return found


def _java_files(subjects: list[Subject], new: str) -> dict[str, str]:
    """A public class must be in the file of its name."""
    paths = {PurePosixPath(node.source.path) for subject in subjects for node in subject.bindings}
    name = f"{subjects[0].name}.java"
    return {str(path): str(path.with_stem(new)) for path in paths if path.name == name}
