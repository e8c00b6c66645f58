"""Follows Python modules and packages to their new places, in every import and dotted name."""

import keyword
import posixpath
import re
import sys
from collections.abc import Iterator
from functools import partial

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step, changed
from orbit_lsp.workers.exact.prose import respelt
from orbit_lsp.workers.exact.python_imports import Entry, entries_of, imports_in, redirected
from orbit_lsp.workers.exact.python_modules import Modules, stem_of
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.python_scopes import IMPORTS
from orbit_lsp.workers.exact.resolver import Module
from orbit_lsp.workers.exact.source import Node, Source, Splice
from orbit_lsp.workspace.text import encode

_LOOKS_UP = re.compile(
    r"""\b(import_module|__import__|importorskip|mock(er)?\.patch|(?<!\.)patch)\(\s*["']\Z"""
)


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


def check_free(resolver: PythonResolver, use: Node, name: str) -> None:
    """Refuses to name a module where that name means something else."""
    scope = next(resolver.visible(use, name), None)
    for node in resolver.bindings(use.source, name)[scope] if scope else ():
        if not node.inside("import_statement"):
            place = f"{node.source.path}:{node.line + 1}"
            raise UsageError(f"{place} already uses {name}. Choose another name.")


class _Move:
    def __init__(self, code: Codebase, old: str, new: str, moves: dict[str, str]) -> None:
        self._code, self._old, self._new, self._moves = code, old, new, moves
        self._resolver = PythonResolver(code)
        self._before = self._resolver.modules
        self._name, self._new_name = posixpath.basename(old), posixpath.basename(new)
        self.created = new_packages(self._before, new, old)
        self._after = Modules([*(moves.get(path, path) for path in code.files), *self.created])
        was, top = (
            modules.spell(stem, "./").partition(".")[0]
            for modules, stem in ((self._before, old), (self._after, new))
        )
        if top != was and top in sys.stdlib_module_names:
            raise UsageError(f"{top} would clash with Python's own module. Choose another name.")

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
        is_aliased = is_taken and Entry("", self._name) in plain
        is_imported = any(self._is_moved(entry.name, source.path) for entry in plain)
        for node in source.named(self._name):
            if node.inside(*IMPORTS) or self._resolver.value(node) != Module(self._old):
                continue
            if self._resolver.receiver(node):
                is_sibling = posixpath.dirname(self._old) == posixpath.dirname(self._new)
                splice = node.becomes(self._new_name) if is_sibling else node.parent.becomes(dotted)
                needs = [] if is_sibling or is_imported else [f"import {dotted}"]
                yield changed(node, "names the new module", splice, imports=needs)
            elif not is_aliased and any(entry.bound == self._name for entry in plain):
                check_free(self._resolver, node, dotted.partition(".")[0])
                yield changed(node, "names the new module", node.becomes(dotted))
            elif not is_taken and self._name != self._new_name:
                yield changed(node, "names the new module", node.becomes(self._new_name))
        yield from self._still_needed(source, plain, dotted)
        yield from self._in_all(source) if not is_taken else ()
        yield from self._in_lookups(source)

    def _in_lookups(self, source: Source) -> Iterator[Finding]:
        """A name of one word is known for the module only where a call imports by it."""
        if self._before.find(self._name, source.path) != self._old or "." in self._before.spell(
            self._old, "./"
        ):
            return
        for offset in source.offsets(self._name):
            if _LOOKS_UP.search(source.cut(max(offset - 100, 0), offset)):
                end, dotted = offset + len(encode(self._name)), self._spelt(self._new, source.path)
                splices = [Splice(offset, end, (dotted,))]
                yield Finding(source, offset, "changed", "names the new module", splices)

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

    def _find(self, dotted: str, importer: str) -> str | None:
        """A package that moves may have modules that are generated, compiled or ignored."""
        package, _, last = dotted.rpartition(".")
        if (stem := self._before.find(dotted, importer)) is not None or not package:
            return stem
        above = self._find(package, importer)
        is_inside = above and self._moved(above) != above and self._old + ".py" not in self._moves
        return f"{above}/{last}" if is_inside else None

    def _is_moved(self, dotted: str, importer: str) -> bool:
        stem = self._find(dotted, importer)
        return stem is not None and self._moved(stem) != stem

    def _spelt(self, stem: str, here: str, like: str = "") -> str:
        if like and self._after.find(like, here) == stem:
            return like
        name = self._after.spell(stem, here, relative=like.startswith("."))
        parts = re.findall(r"[^.]+", name)
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
            raise UsageError(f"Python cannot import {name}. Choose a name that is an identifier.")
        return name

    def _redirect(self, path: str, here: str, is_taken: bool, entry: Entry) -> Entry:
        stem = self._find(entry.module or entry.name, path)
        if stem is None:
            return entry
        if not entry.module:
            is_kept = is_taken and entry.name == self._name and stem == self._old
            name = self._spelt(self._moved(stem), here, entry.name)
            return Entry("", name, entry.alias or entry.name * is_kept)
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
