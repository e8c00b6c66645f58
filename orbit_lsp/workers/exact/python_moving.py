"""How a Python definition's importers follow it."""

from collections.abc import Iterator
from functools import partial

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step, changed, edited
from orbit_lsp.workers.exact.moving import Move, top_of
from orbit_lsp.workers.exact.prose import respelt
from orbit_lsp.workers.exact.python_files import check_free, new_packages
from orbit_lsp.workers.exact.python_imports import Entry, entries_of, imports_in, redirected
from orbit_lsp.workers.exact.python_modules import Modules, stem_of
from orbit_lsp.workers.exact.python_resolver import PythonResolver, star_imports
from orbit_lsp.workers.exact.python_scopes import IMPORTS
from orbit_lsp.workers.exact.resolver import Module, Symbol
from orbit_lsp.workers.exact.source import Node, Source, insertion

_POSTPONED = "from __future__ import annotations"
_AS_TYPING = ("collections.abc", "typing_extensions")


class PythonMove(Move):
    gap = 2

    def __init__(self, code: Codebase, path: str, name: str, to: str) -> None:
        self._python = PythonResolver(code)
        self._home, self._new_home = stem_of(path), stem_of(to)
        self._created = [p for p in new_packages(self._python.modules, to, self._home) if p != to]
        self._modules = Modules([*code.files, to, *self._created])
        self._guarded: list[str] = []
        """The imports that the source keeps for type checkers alone."""
        super().__init__(self._python, path, name, to)
        for moved in [*self.names, *self.own_needs()]:
            is_rebound = any(
                node.parent.kind == "global_statement" for node in self.source.named(moved)
            )
            if is_rebound and (moved not in self.names or self.is_used_by_rest(moved)):
                raise UsageError(f"{moved} is a global that both files would set. Move it by hand.")

    def step(self) -> Step:
        step = super().step()
        landing = step.findings[-1]
        if _POSTPONED in self.source.lines:
            landing.imports.insert(0, _POSTPONED)
        for statement in star_imports(self.source):
            (entry,) = entries_of(statement).values()
            landing.imports.append(str(self._from_destination(entry)))
        if guarded := [
            line for line in self._guarded if line not in map(str.strip, self.destination.lines)
        ]:
            (splice,) = landing.splices
            block = "".join(f"\n    {line}" for line in guarded)
            text = str(splice.parts[0])
            lead = text[: len(text) - len(text.lstrip("\n"))]
            landing.splices = [
                insertion(splice.start, f"{lead}if TYPE_CHECKING:{block}\n\n\n{text.lstrip()}")
            ]
            landing.imports.append("from typing import TYPE_CHECKING")
        step.created = self._created
        after = {path: Source(path, text) for path, text in edited(step.findings).items()}
        if (circle := self._circle(after)) and not self._circle({}):
            raise UsageError(
                f"{' -> '.join(circle)} would import each other in a circle. Choose another file."
            )
        return step

    def _circle(self, edits: dict[str, Source]) -> list[str]:
        """The files through which the destination would load itself, with those edits."""
        chains, seen = [[self.destination.path]], set[str]()
        for chain in chains:
            for stem in self._loaded(edits.get(chain[-1]) or self.code.source(chain[-1])):
                path = self._modules.files[stem]
                if path == chain[0] and len(chain) > 1:
                    return chain
                if path not in seen:
                    seen.add(path)
                    chains.append([*chain, path])
        return []

    def _loaded(self, source: Source) -> Iterator[str]:
        """The modules from which a file takes names as it loads."""
        find, files = partial(self._modules.find, importer=source.path), self._modules.files
        for statement in (s for s in imports_in(source) if top_of(s) == s):
            for entry in entries_of(statement).values():
                stem = find(entry.module) if entry.module else None
                if stem and stem in files and find(_joined(entry)) not in files:
                    yield stem

    def origin_of(self, binding: Node) -> tuple[str, str]:
        statement = binding.inside(*IMPORTS)
        assert statement
        entry = next(e for node, e in entries_of(statement).items() if binding.start in node.span)
        if not entry.module:
            return "", entry.name if entry.alias else entry.bound
        module = self._python.origin(statement) or entry.module
        return "typing" if module in _AS_TYPING else module, entry.name

    def _passed_on(self) -> set[str]:
        """The names that other files import from the source."""
        return {
            entry.name
            for source in filter(
                self._python.reads, self.code.mentioning(self._home.rpartition("/")[2])
            )
            for statement in imports_in(source)
            if self._python.origin(statement) == self._home
            for entry in entries_of(statement).values()
        }

    def moved_text(self, statement: Node, start: int, end: int) -> str:
        """Relative imports inside it start from another folder now."""
        text = super().moved_text(statement, start, end)
        for inner in imports_in(self.source):
            for entry in list(entries_of(inner).values())[:1] if top_of(inner) == statement else ():
                if entry.module.startswith("."):
                    new = self._from_destination(entry).module
                    text = text.replace(f"from {entry.module} import", f"from {new} import")
        return text

    def imports_for(self, name: str, bindings: list[Node]) -> list[str]:
        found = []
        for statement in filter(None, (node.inside(*IMPORTS) for node in bindings)):
            entries = [e for e in entries_of(statement).values() if e.bound == name]
            lines = [str(self._from_destination(entry)) for entry in entries]
            holder = top_of(statement)
            if holder.kind == "if_statement" and "TYPE_CHECKING" in holder.text_of("condition"):
                self._guarded += lines
            elif holder != statement:  # Which import holds is settled as the source loads.
                return [self.import_of(name, self.source, self.destination)]
            else:
                found += lines
        return found

    def import_of(self, name: str, home: Source, importer: Source) -> str:
        return str(Entry(self._spelt(stem_of(home.path), importer), name))

    def imports_module(self, importer: Source, home: Source) -> bool:
        stem, find = stem_of(home.path), partial(self._modules.find, importer=importer.path)
        return any(
            stem in (find(entry.module or entry.name), find(_joined(entry)))
            for statement in imports_in(importer)
            if top_of(statement) == statement
            for entry in entries_of(statement).values()
            if entry.name not in self.names
        )

    def is_offered(self, name: str) -> bool:
        strings = (self.source.node_at(offset) for offset in self.source.offsets(name))
        return any(n and not n.is_name and top_of(n).text.startswith("__all__") for n in strings)

    def followers(self) -> Iterator[Finding]:
        spare = {
            name
            for name in self.needed()
            if not self.is_used_by_rest(name) and not self.is_offered(name)
        } - self._passed_on()
        for statement in (
            imports_in(self.source) if not self.source.path.endswith("__init__.py") else ()
        ):
            if top_of(statement) == statement and (
                splices := redirected(statement, lambda e: None if e.bound in spare else e)
            ):
                yield changed(statement, "is no longer needed here", *splices)
        mentioning = (source for name in self.names for source in self.code.mentioning(name))
        for source in dict.fromkeys(mentioning):
            if self._python.reads(source) and source != self.source:
                yield from self._in_importer(source)
            for name in set(self.names) - set(self.kept()):
                old, new = (self._modules.spell(s, "./") for s in (self._home, self._new_home))
                for mark in ".:":
                    yield from respelt(source, f"{old}{mark}{name}", f"{new}{mark}{name}")

    def _in_importer(self, source: Source) -> Iterator[Finding]:
        python, is_destination = self._python, source == self.destination
        qualified = [
            node.parent
            for name in self.names
            for node in source.named(name)
            if python.value(python.receiver(node)) == Module(self._home)
        ]
        # A module that was imported for these names alone is imported no longer.
        roots = {node.text.partition(".")[0] for node in qualified}
        spare = {
            root
            for root in roots
            if all(
                n.inside(*IMPORTS) or n.start in {q.start for q in qualified}
                for n in source.named(root)
            )
        }

        def redirect(entry: Entry) -> Entry | None:
            stem = self._modules.find(entry.module, source.path) if entry.module else None
            if stem != self._home or entry.name not in self.names:
                return None if entry.bound in spare else entry
            if is_destination and entry.alias:
                raise UsageError(
                    f"{source.path} calls {entry.name} {entry.alias}. Undo that first."
                )
            module = self._spelt(self._new_home, source, entry.module)
            return None if is_destination else Entry(module, entry.name, entry.alias)

        for statement in imports_in(source):
            if splices := redirected(statement, redirect):
                yield changed(statement, "imports from the new place", *splices)
        for node in qualified:
            name = node.children[-1].text
            if is_destination:
                yield changed(node, "names the new place", node.becomes(name))
                continue
            module = self._modules.spell(self._new_home, source.path)
            package, _, last = module.rpartition(".")
            is_short = package and not any(map(python.is_lexical, source.named(last)))
            needs = (
                Entry(self._spelt(self._new_home.rpartition("/")[0], source), last)
                if is_short
                else Entry("", module)
            )
            check_free(python, node, needs.bound)
            yield changed(
                node,
                "names the new place",
                node.becomes(f"{needs.name}.{name}"),
                imports=[str(needs)],
            )
        for statement in star_imports(source) if not is_destination else ():
            for name in self.names if python.origin(statement) == self._home else ():
                is_ours = source.root and python.looked_up(source.root, name) == Symbol(
                    self._home, "", name
                )
                if is_ours and name not in self.kept():
                    needs_name = self.import_of(name, self.destination, source)
                    yield changed(statement, f"no longer brings {name}", imports=[needs_name])

    def _spelt(self, stem: str, importer: Source, like: str | None = None) -> str:
        """Relative if the statement that it replaces was, or else if the file's imports are."""
        habit = importer if importer.lines else self.source
        modules = [like] if like else [s.text_of("module_name") for s in imports_in(habit)]
        return self._modules.spell(
            stem, importer.path, relative=any(m.startswith(".") for m in modules)
        )

    def _from_destination(self, entry: Entry) -> Entry:
        if not entry.module.startswith("."):
            return entry
        stem = self._modules.find(entry.module, self.source.path) or ""
        return Entry(self._spelt(stem, self.destination, entry.module), entry.name, entry.alias)


def _joined(entry: Entry) -> str:
    return (
        entry.module + "." * (not entry.module.endswith(".")) + entry.name
        if entry.module
        else entry.name
    )
