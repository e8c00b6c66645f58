"""Lists the sites of a goal that asks for the same thing in many places."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.refactoring.aims import Aim
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.runs.refactoring.naming import path_named
from orbit_lsp.runs.sites import sites_of
from orbit_lsp.workers.comments import is_documented
from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.script_scopes import SCRIPTS
from orbit_lsp.workers.exact.source import Source
from orbit_lsp.workers.exact.subject import is_distinctive
from orbit_lsp.workers.hints import TYPED, function_of, lacking
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.syntax import Definition
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import words

_EXCEPT = re.compile(
    r"\b(?:except|excluding|but not|apart from|other than|outside|skip(?:ping)?|not in|ignoring"
    r"|(?:don't|do not|without) (?:touch|chang)\w*|leav(?:e|ing)(?=.* (?:alone|unchanged)))\b",
    re.I,
)
_NOT = re.compile(r"\bnon-?(private|test)\s", re.I)
_LANGUAGES = {
    "python": ("python",),
    "javascript": ("javascript",),
    "typescript": ("typescript", "tsx"),
    "jsdoc|tsdoc": SCRIPTS,
}
_ALL = re.compile(r"\b(every\w*|each|all|any|functions|methods|classes|missing)\b", re.I)
_AFTER_PLACE = (
    r"(?:\b(?:in|of|under|inside|within|to|for|on|and)|,)\s+(?:the\s+)?"
    r"(?:(?:class|package|module|folder)\s+)?`?([\w./:-]*[\w/])"
)
_FILLER = words("a the to in for and type types hints function method")


def sweep(code: Codebase, aim: Aim) -> Plan:
    asked, rest, *_ = [*_EXCEPT.split(_NOT.sub("", aim.text), 1), ""]
    rest = " ".join([rest, *_NOT.findall(aim.text)]).strip()
    wanted, spared = _Scope(code, asked, aim), _Scope(code, rest, aim)
    is_limited = not (wanted.files or wanted.names or aim.kind == "each")
    languages = [
        n for word, names in _LANGUAGES.items() if is_limited and wanted.says(word) for n in names
    ]
    if wanted.unknown:
        raise UsageError(f"There is no {wanted.unknown[0]} in the workspace. Check its spelling.")
    tasks, skipped = [], {}
    for path in wanted.files or list(code.files):
        is_spared = path in spared.files or (spared.says(r"tests?") and is_test_file(path))
        language = language_of(path)
        if is_spared or not language or (languages and language.name not in languages):
            continue
        try:
            source = code.source(path)
        except UsageError as error:
            skipped[f"{path}:1"] = str(error)
            continue
        if not source.root or source.outline.faults:
            skipped[f"{path}:{[*source.outline.faults, 0][0] + 1}"] = (
                "does not parse, so definitions here may be missed"
            )
        if aim.name:
            regions = (
                sites_of("mention", aim.name, path, source.text) if source.offsets(aim.name) else []
            )
            tasks += [
                Task(target=f"{path}:{r.start + 1}-{r.end}", instruction=aim.text, alone=True)
                for r in regions
            ]
            continue
        counts = Counter(item.symbol for item in source.outline.definitions)
        for item in _covered(source, aim, wanted, spared):
            place = f"{path}:{item.start + 1}"
            target = f"{path}::{item.symbol}" if counts[item.symbol] == 1 else place
            if aim.kind == "each":
                tasks.append(Task(target=target, instruction=aim.text, alone=True))
            elif reason := needless(aim.kind, source, item):
                skipped[place] = f"{item.symbol} {reason}"
            else:
                tasks.append(
                    Task(action="annotate" if aim.kind == "annotate" else "document", target=target)
                )
    if spared.files and aim.kind == "each" and not tasks:
        raise UsageError("Only the files that the goal spares have anything to change.")
    return Plan(tasks=tasks, skipped=skipped)


def needless(action: str, source: Source, item: Definition) -> str:
    """Why a definition gets no hints or no documentation, if it does not."""
    if action == "document":
        heading = source.lines[item.start : item.body]
        if any(re.match(r"\s*@(\w+\.)?overload\b", line) for line in heading):
            return "is an overload"
        return "is documented already" if is_documented(source, item) else ""
    if not source.language or source.language.name not in TYPED:
        return "is in a language that takes no hints"
    if not (function := function_of(source, item)):
        return "has no list of parameters"
    return "" if lacking(function) else "has its hints already"


class _Scope:
    """The files and definitions that some words of a goal name."""

    def __init__(self, code: Codebase, text: str, aim: Aim) -> None:
        self._text, goal = text, Goal(text, list(code.files))
        places = [name for name in re.findall(_AFTER_PLACE, text) if not _ALL.fullmatch(name)]
        is_listing = not _ALL.search(text)
        listed = goal.words[aim.text.startswith(text) :] if is_listing else places
        listed = [name.rpartition("::")[2] for name in listed if name not in (aim.name, *_FILLER)]
        listed = [
            name for name in listed if not any(name in file.split("/") for file in goal.files)
        ]
        self.names = [name for name in listed if _is_defined(code, name, goal.files)]
        paths = {
            name: path_named(code, name.partition("::")[0])
            for name in places
            if name not in self.names or self.says("package|module|folder|directory")
        }
        folders = [path if path in code.files else f"{path}/" for path in paths.values() if path]
        self.files = goal.files or goal.matching(folders)
        self.names = [name for name in self.names if not paths.get(name)]
        missing = [name for name in paths if not (paths[name] or goal.matching([name]))]
        self.unknown = [name for name in missing if "/" in name or language_of(name)]
        if not (self.files or self.names or aim.name):
            self.unknown += filter(is_distinctive, listed)
            folders = sorted({part for path in code.files for part in path.split("/")[:-1]})
            self.unknown += [  # A slip in a folder's name must not widen the goal to everything.
                name
                for name in missing
                if text.endswith(f" in {name}") and get_close_matches(name, folders, cutoff=0.66)
            ]

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"(?<![\w/.])({pattern})(?![\w/]|\.\w)", self._text, re.I))

    def names_it(self, item: Definition) -> bool:
        return any(f".{item.symbol}".endswith(f".{name}") for name in self.names)

    def holds(self, item: Definition) -> bool:
        return any(f".{name}." in f".{item.symbol}" for name in self.names)


def _is_defined(code: Codebase, name: str, files: list[str]) -> bool:
    mentioning = code.mentioning(name.rpartition(".")[2])
    sources = (source for source in mentioning if not files or source.path in files)
    symbols = (item.symbol for source in sources for item in source.outline.definitions)
    return any(f".{symbol}".endswith(f".{name}") for symbol in symbols)


def _covered(source: Source, aim: Aim, wanted: _Scope, spared: _Scope) -> Iterator[Definition]:
    kinds = {kind for kind in ("function", "method", "class") if wanted.says(f"{kind}(e?s)?")}
    if wanted.names and not wanted.says("classes"):
        kinds -= {"class"}  # "The class Cart" names a place.
    around: list[Definition] = []
    for item in source.outline.definitions:
        around = [outer for outer in around if item.start < outer.end]
        is_local = any(outer.is_function for outer in around)
        is_method = (
            item.is_function and "." in item.symbol and not (around and around[-1].is_function)
        )
        around.append(item)
        is_kind = not kinds or (
            "class" in kinds
            if not item.is_function
            else "function" in kinds or (is_method and "method" in kinds)
        )
        if wanted.names:
            is_inside = (
                wanted.holds(item)
                and is_kind
                and not is_local
                and (bool(kinds) or aim.kind != "document")
            )
            is_kind = is_inside or (wanted.names_it(item) and (item.is_function or not kinds))
        is_public = not is_local and _is_public(source, item)
        if (
            is_kind
            and (item.is_function or aim.kind == "document")
            and not (is_local and (aim.kind == "each" or wanted.says("top-level")))
            and not (spared.names_it(item) or spared.holds(item))
            and (is_public or not (wanted.says("public|exported") or spared.says("private")))
            and (not is_public or not wanted.says("private") or wanted.says("public"))
        ):
            yield item


def _is_public(source: Source, item: Definition) -> bool:
    language, heading = source.language, " ".join(source.lines[item.start : item.body])
    assert language
    if any(part.startswith(("_", "#")) for part in item.symbol.split(".")):
        return False
    if language.name == "go":
        return item.name[0].isupper()
    if language.name == "rust":
        return bool(re.search(r"\bpub\b", heading))
    if (
        language is not PYTHON
        and "." not in item.symbol
        and re.search(rb"(?m)^export ", source.data)
    ):
        return bool(re.search(r"\bexport\b", heading)) or any(
            n.parent.kind == "export_specifier" for n in source.named(item.name)
        )
    return language is PYTHON or not re.search(r"\b(private|protected|local)\b", heading)
