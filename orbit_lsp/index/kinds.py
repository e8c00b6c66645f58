"""Tells from a path what kind of file it is, and by which name code imports it."""

import re
from enum import IntEnum

from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.testing import is_test_file

# Programs write these, or they repeat a text in many languages, so that its words seem common.
_UNSEARCHED = (
    *(".po", ".pot", ".mo", ".xlf", ".xliff", ".svg", ".js.map", ".css.map", ".min.js", ".min.css"),
    *(".lock", "-lock.json", "-lock.yaml", "go.sum", ".dist-info/RECORD"),
)
# Control characters, and bytes that are not UTF-8: no front can show such a name.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ASIDE = re.compile(
    r"(^|/)(vendor|_vendor|third_?party|node_modules|dist|examples?|benchmarks?|fixtures)/|\.d\.ts$"
)
_DOCUMENT = re.compile(r"\.(md|mdx|rst|txt|adoc|tex)$|(^|/)[A-Z_-]+$")
_FOLDER_MODULES = frozenset({"__init__", "index", "mod", "init", "lib"})


class Kind(IntEnum):
    SOURCE = 0
    TEST = 1
    ASIDE = 2
    """Copies, build output and examples."""
    DOCUMENT = 3
    OTHER = 4
    """Templates, styles, settings, and languages without a grammar."""


def is_searched(path: str) -> bool:
    return not path.endswith(_UNSEARCHED) and not _UNSHOWABLE.search(path)


def kind_of(path: str) -> Kind:
    if is_test_file(path):
        return Kind.TEST
    if _ASIDE.search(path):
        return Kind.ASIDE
    if language_of(path):
        return Kind.SOURCE
    return Kind.DOCUMENT if _DOCUMENT.search(path) else Kind.OTHER


def module_of(path: str) -> list[str]:
    """The steps by which code names a file: `a/b.py` and `a/b/index.js` are both `a`, `b`."""
    *folders, name = path.split("/")
    stem = name.rpartition(".")[0] or name
    return folders if folders and stem in _FOLDER_MODULES else [*folders, stem]
