"""The workspace's classes that a Python file can name with the imports that it has."""

from functools import cached_property, lru_cache

from orbit_lsp.workers.exact.python_imports import entries_of, imports_in
from orbit_lsp.workers.exact.python_resolver import PythonResolver
from orbit_lsp.workers.exact.resolver import FOREIGN, Module, Thing
from orbit_lsp.workers.exact.source import Node, Source


class Classes:
    def __init__(self, resolver: PythonResolver, source: Source) -> None:
        self._resolver, self._source = resolver, source

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each class's own name, with the file's way to write it."""
        return {cls.text_of("name"): name for cls, name in self._known.items()}

    def fitting(self, members: set[str]) -> str | None:
        """The most general class that has all these members, if they point to one."""
        resolver = self._resolver
        if members <= resolver.standard_members:
            return None
        fits = [
            cls
            for cls in self._known
            if all(resolver.member_among(resolver.lineage(cls), name)[0] for name in members)
        ]
        shared = (cls for cls in fits if all(cls in resolver.lineage(other) for other in fits))
        return next((self._known[cls] for cls in shared), None)

    def may_be_type(self, place: Node, dotted: str) -> bool:
        """Of a name whose first part the file defines. A variable may be an alias."""
        value = self._resolver.chain(place, dotted)
        if isinstance(value, Thing):
            return value.kind == "class"
        is_constant = dotted.isupper() and len(dotted) > 2
        return not is_constant and (value is FOREIGN or (value is None and "." not in dotted))

    @cached_property
    def _known(self) -> dict[Node, str]:
        resolver, root = self._resolver, self._source.root
        if not root:
            return {}
        entries = (e for s in imports_in(self._source) for e in entries_of(s).values())
        names = [*_class_names(self._source), *(entry.alias or entry.name for entry in entries)]
        found: dict[Node, str] = {}
        for name in names:
            value = resolver.chain(root, name)
            if isinstance(value, Thing) and value.kind == "class":
                found.setdefault(value.node, name)
            elif isinstance(value, Module) and (path := resolver.modules.files.get(value.stem)):
                names += [f"{name}.{n}" for n in _class_names(resolver.code.source(path))]
        return found


@lru_cache(maxsize=1)
def classes_of(resolver: PythonResolver, source: Source) -> Classes:
    """A file's functions are annotated one after another."""
    return Classes(resolver, source)


def _class_names(source: Source) -> list[str]:
    definitions = source.outline.definitions
    return [item.symbol for item in definitions if not item.is_function and "." not in item.symbol]
