"""Python's import statements as lists of entries, which can be sent to other modules."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orbit_lsp.workers.exact.python_scopes import IMPORTS
from orbit_lsp.workers.exact.source import Node, Source, Splice, relisted


@dataclass(frozen=True)
class Entry:
    """`from module import name as alias`. A plain import has no module."""

    module: str
    name: str
    alias: str = ""

    @property
    def bound(self) -> str:
        return self.alias or self.name.partition(".")[0]

    @property
    def listed(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name

    def __str__(self) -> str:
        return _statement(self.module, [self])


def imports_in(source: Source) -> Iterator[Node]:
    """At any depth."""
    nodes = map(source.node_at, source.offsets("import"))
    return (node for node in nodes if node and node.kind in IMPORTS[:2])


def entries_of(statement: Node) -> dict[Node, Entry]:
    module = re.sub(r"[\s\\]", "", statement.text_of("module_name"))
    return {
        node: Entry(module, node.text_of("name") or node.text, node.text_of("alias"))
        for node in statement.children[bool(module) :]
    }


def redirected(statement: Node, redirect: Callable[[Entry], Entry | None]) -> list[Splice]:
    """Edits that give each entry its new form, or drop it. What stays keeps its layout."""
    source, old = statement.source, entries_of(statement)
    new = {node: entry for node in old if (entry := redirect(old[node]))}
    if new == old:
        return []
    if not new:
        return [removal(statement)]
    modules = list(dict.fromkeys(entry.module for entry in new.values()))
    was = next(iter(old.values())).module
    home = was if was in modules else modules[0]
    staying = [node for node in new if new[node].module == home]
    if bool(home) != bool(was):
        splices = [statement.becomes(_statement(home, [new[node] for node in staying]))]
    else:
        splices = [
            node.becomes(new[node].listed)
            for node in staying
            if new[node].listed != old[node].listed
        ]
        if home != was:
            splices.append(statement.children[0].becomes(home))
        if len(staying) < len(old):
            splices.append(
                relisted(statement, [(node, (node.span,)) for node in staying], list(old))
            )
    margin = source.around(statement.start)[0]
    for module in modules:
        if module != home:
            text = _statement(module, [entry for entry in new.values() if entry.module == module])
            ending = "; " if margin.strip() else f"\n{margin}"
            splices.append(Splice(statement.start, statement.start, (text + ending,)))
    return splices


def removal(statement: Node) -> Splice:
    source = statement.source
    before, after = source.around(statement.start)[0], source.around(statement.end)[1]
    is_only = statement.parent.kind == "block" and len(statement.parent.children) == 1
    if is_only or before.strip() or after.lstrip().startswith(";"):
        return statement.becomes("pass")
    end = source.line_at(statement.end) + 1
    while not statement.line and end < len(source.lines) and not source.lines[end].strip():
        end += 1
    return Splice(source.start_of(statement.line), source.start_of(end), ())


def _statement(module: str, entries: list[Entry]) -> str:
    names = ", ".join(entry.listed for entry in entries)
    return f"from {module} import {names}" if module else f"import {names}"
