"""Follows Python modules and packages to their new places, in every import and dotted name."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step, changed
from orbit_lsp.workers.exact.prose import respelt
from orbit_lsp.workers.exact.python_imports import Entry, entries_of, imports_in, redirected
from orbit_lsp.workers.exact.python_modules import Modules, stem_of
from orbit_lsp.workers.exact.python_resolver import IMPORTS, PythonResolver
from orbit_lsp.workers.exact.resolver import Module
from orbit_lsp.workers.exact.source import Node, Source


def follow_python(code: Codebase, old: str, new: str, moves: dict[str, str]) -> Step:
    """`old` and `new` are a file or a folder, and `moves` the files that go."""
    move = _Move(code, stem_of(old), stem_of(new), moves)
    return Step(list(move.findings()), created=move.created)


def new_packages(modules: Modules, path: str, like: str) -> list[str]:
    """The `__init__.py` files that `path` needs, to be in a package as the stem `like` is."""
    if posixpath.dirname(like) not in modules.packages and like not in modules.packages:
        return []
    parts = path.split("/")[:-1]
    folders = ["/".join(parts[: length + 1]) for length in range(len(parts))]
    return [f"{folder}/__init__.py" for folder in folders if not modules.exists(folder)]


class _Move:
    def __init__(self, code: Codebase, old: str, new: str, moves: dict[str, str]) -> None:
        self._code, self._old, self._new, self._moves = code, old, new, moves
        self._resolver = PythonResolver(code)
        self._before = self._resolver.modules
        self._name, self._new_name = posixpath.basename(old), posixpath.basename(new)
        self.created = new_packages(self._before, new, old)
        self._after = Modules([*(moves.get(path, path) for path in code.files), *self.created])

    def findings(self) -> Iterator[Finding]:
        moved = map(self._code.source, self._moves)
        for source in dict.fromkeys([*self._code.mentioning(self._name), *moved]):
            if self._resolver.reads(source):
                yield from self._in_file(source)
            old, new = self._before.spell(self._old, "./"), self._after.spell(self._new, "./")
            yield from respelt(source, old, new) if "." in old else ()

    def _moved(self, stem: str) -> str:
        is_inside = f"{stem}/".startswith(f"{self._old}/")
        return self._new + stem.removeprefix(self._old) if is_inside else stem

    def _in_file(self, source: Source) -> Iterator[Finding]:
        here = self._moves.get(source.path, source.path)
        # The module keeps its old name in a file where the new one is taken.
        is_taken = self._name != self._new_name and any(
            map(self._resolver.is_lexical, source.named(self._new_name))
        )
        statements = list(imports_in(source))
        for statement in statements:
            redirect = partial(self._redirect, source.path, here, is_taken)
            if splices := redirected(statement, redirect):
                yield changed(statement, "imports from the new place", *splices)
        plain = [e for s in statements for e in entries_of(s).values() if not (e.module or e.alias)]
        dotted = self._spelt(self._new, here)
        is_imported = any(self._is_moved(entry.name, source.path) for entry in plain)
        for node in source.named(self._name):
            if node.inside(*IMPORTS) or self._resolver.value(node) != Module(self._old):
                continue
            if self._resolver.receiver(node):
                is_sibling = posixpath.dirname(self._old) == posixpath.dirname(self._new)
                splice = node.becomes(self._new_name) if is_sibling else node.parent.becomes(dotted)
                needs = [] if is_sibling or is_imported else [f"import {dotted}"]
                yield changed(node, "names the new module", splice, imports=needs)
            elif any(entry.bound == self._name for entry in plain):
                yield changed(node, "names the new module", node.becomes(dotted))
            elif not is_taken and self._name != self._new_name:
                yield changed(node, "names the new module", node.becomes(self._new_name))
        yield from self._still_needed(source, plain, dotted)
        yield from self._in_all(source) if not is_taken else ()

    def _still_needed(self, source: Source, plain: list[Entry], dotted: str) -> Iterator[Finding]:
        """`import a.b` also bound `a`, which the file may use for other things."""
        for entry in plain:
            top = entry.bound
            if self._is_moved(entry.name, source.path) and top not in (
                self._name,
                dotted.split(".")[0],
            ):
                for node in filter(self._resolver.is_lexical, source.named(top)):
                    written = source.around(node.start)[1]
                    if not written.startswith(entry.name):
                        yield changed(node, f"still needs {top}", imports=[f"import {top}"])

    def _in_all(self, source: Source) -> Iterator[Finding]:
        if self._name == self._new_name or not source.root:
            return
        if self._resolver.exported(Module(stem_of(source.path)), self._name)[1] == Module(
            self._old
        ):
            for node in filter(None, map(source.node_at, source.offsets(self._name))):
                if node.text == self._name and _is_in_all(node):
                    yield changed(node, "exports the new name", node.becomes(self._new_name))

    def _is_moved(self, dotted: str, importer: str) -> bool:
        stem = self._before.find(dotted, importer)
        return stem is not None and self._moved(stem) != stem

    def _spelt(self, stem: str, here: str, like: str = "") -> str:
        if like and self._after.find(like, here) == stem:
            return like
        name = self._after.spell(stem, here, relative=like.startswith("."))
        if not all(part.isidentifier() for part in re.findall(r"[^.]+", name)):
            raise UsageError(f"Python cannot import {name}. Choose a name that is an identifier.")
        return name

    def _redirect(self, path: str, here: str, is_taken: bool, entry: Entry) -> Entry:
        stem = self._before.find(entry.module or entry.name, path)
        if stem is None:
            return entry
        if not entry.module:
            return Entry("", self._spelt(self._moved(stem), here, entry.name), entry.alias)
        value = (
            self._resolver.exported(Module(stem), entry.name)[1]
            if entry.name == self._name
            else None
        )
        if value != Module(self._old):
            return Entry(
                self._spelt(self._moved(stem), here, entry.module), entry.name, entry.alias
            )
        alias = entry.alias or (self._name if is_taken else "")
        is_top = "." not in self._spelt(self._new, here)
        module = "" if is_top else self._spelt(posixpath.dirname(self._new), here, entry.module)
        return Entry(
            module,
            self._new_name,
            self._new_name if alias == entry.name and not is_taken else alias,
        )


def _is_in_all(node: Node) -> bool:
    holder = node.inside("assignment", "augmented_assignment")
    return node.kind == "string_content" and bool(holder and holder.text_of("left") == "__all__")
