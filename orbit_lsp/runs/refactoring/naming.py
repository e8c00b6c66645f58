"""From the names in a goal to the exact tasks that it asks for."""

import posixpath
import re
from dataclasses import replace

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Task
from orbit_lsp.runs.refactoring.aims import Aim
from orbit_lsp.runs.refactoring.goal import Goal
from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.parameters import parameters_of
from orbit_lsp.workers.exact.prose import is_document
from orbit_lsp.workers.exact.python_modules import Modules
from orbit_lsp.workers.exact.signatures import functions_of
from orbit_lsp.workers.exact.steps import can_move
from orbit_lsp.workers.exact.subject import Subject, is_distinctive, lies_in, resolvers
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.testing import is_test_file

_SORTS = {
    "function": ("function", "method"),
    "method": ("method",),
    "class": ("class",),
    **dict.fromkeys(("attribute", "field", "property"), ("attribute", "method")),
    **dict.fromkeys(("variable", "constant"), ("variable", "parameter", "attribute")),
    **dict.fromkeys(("parameter", "param", "argument", "arg"), ("parameter",)),
}
_FILE_SORTS = ("file", "module", "package", "folder", "directory")
_MOST_NAMED = 8


class NotExact(Exception):
    """The goal is sound, but syntax alone cannot reach it in this language."""


def exact_tasks(code: Codebase, aim: Aim) -> list[Task]:
    if aim.kind == "signature":
        return _signature(code, aim)
    leave = _spared(code, aim) if aim.spared else ()
    return [task.model_copy(update={"leave": leave}) for task in _moves(code, aim)]


def _spared(code: Codebase, aim: Aim) -> tuple[str, ...]:
    """The files that mention what is renamed, and that the goal says to leave alone."""
    goal, files = Goal(aim.spared, list(code.files)), set[str]()
    for word in re.findall(r"[\w./-]+", aim.spared):
        if re.fullmatch(r"tests?", word):
            files.update(filter(is_test_file, code.files))
        elif re.fullmatch(r"docs?|documents|documentation", word):
            files.update(filter(is_document, code.files))
        elif path := path_named(code, word):
            files.update(goal.matching([path]))
        elif word not in ("the", "and", "or", "in", "file", "files", "folder", "directory"):
            raise UsageError(
                f"To leave {aim.spared} alone, name files or folders, or add `leave` to the plan."
            )
    path = path_named(code, aim.name)
    name = (
        posixpath.splitext(posixpath.basename(path))[0] if path else re.split("[.:]", aim.name)[-1]
    )
    return tuple(source.path for source in code.mentioning(name) if source.path in files)


def _in_case(name: str, style: str) -> str:
    """`style` is the new name itself, unless it names a way to write the old one."""
    stem = name.lstrip("_")
    parts = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", stem).lower().split("_")
    spellings = {
        "snake_case": "_".join(parts),
        "camelCase": parts[0] + "".join(map(str.title, parts[1:])),
        "PascalCase": "".join(map(str.title, parts)),
        "UPPER_CASE": "_".join(parts).upper(),
    }
    return name.removesuffix(stem) + spellings[style] if style in spellings else style


def _moves(code: Codebase, aim: Aim) -> list[Task]:
    path = path_named(code, aim.name)
    is_file = path and (
        aim.sort in _FILE_SORTS
        or aim.name.rstrip("/") == path
        or "/" in aim.name + aim.to * (aim.kind == "rename")
    )
    if path and (is_file or not _targets(code, aim)):
        return [Task(action="rename", target=path, to=_new_path(code, path, aim))]
    if aim.kind == "rename":
        to = _in_case(*(re.split(r"\.|::", name)[-1] for name in (aim.name, aim.to)))
        return [Task(action="rename", target=", ".join(_required(code, aim)), to=to)]
    (target, *_) = _required(code, aim)
    source = code.source(target.partition("::")[0])
    if aim.to in ("file", "module"):  # "To its own file".
        name = target.rpartition("::")[2]
        aim = replace(aim, to=_in_case(name, "snake_case") if source.language is PYTHON else name)
    elif not path_named(code, aim.to) and _is_class(code, aim.to):
        raise NotExact
    to = _file_for(code, aim.to, source.path)
    if source.path == to and code.draft.change:
        return []  # It went along with an earlier definition.
    if not can_move(source, to) or "." in target.partition("::")[2]:
        raise NotExact
    return [Task(action="move", target=target, to=to)]


def _is_class(code: Codebase, name: str) -> bool:
    items = (d for source in code.mentioning(name) for d in source.outline.definitions)
    return any(item.name == name and not item.is_function for item in items)


def is_plain_rename(code: Codebase, aim: Aim) -> bool:
    """Whether "replace a with b" is about a name of the workspace, and one that is new to it."""
    if not (aim.to.isidentifier() and is_distinctive(aim.to) and _targets(code, aim)):
        return False
    return not any(source.named(aim.to) for source in code.mentioning(aim.to))


def path_named(code: Codebase, name: str) -> str | None:
    """The file or folder that a path, its end or a dotted name stands for."""
    name = name.removeprefix("./").rstrip("/")
    folders = {path[: match.start()] for path in code.files for match in re.finditer("/", path)}
    if name in code.files or name in folders:
        return name
    modules = Modules(code.files)
    if "/" not in name and (stem := modules.find(name, "./")):
        return stem if stem in folders else modules.files[stem]
    ends = [path for path in (*code.files, *folders) if path.endswith(f"/{name}")]
    ends = ends or [
        p for p in code.files if language_of(p) and posixpath.splitext(p)[0].endswith(f"/{name}")
    ]
    return ends[0] if len(ends) == 1 else None


def _new_path(code: Codebase, path: str, aim: Aim) -> str:
    folder, file = posixpath.split(path)
    into = path_named(code, aim.to)
    if aim.to.endswith("/") or (aim.kind == "move" and into and into not in code.files):
        return posixpath.join(into or aim.to, file)
    is_bare = "/" not in aim.to and (aim.kind == "rename" or "/" not in aim.name)
    if is_bare and (language_of(aim.to) or "." not in aim.to or not language_of(path)):
        return posixpath.join(folder, aim.to + posixpath.splitext(file)[1] * ("." not in aim.to))
    if path not in code.files and "/" in aim.to:
        return aim.to
    return (
        aim.to
        if language_of(aim.to) or (not language_of(path) and path in code.files)
        else _file_for(code, aim.to, path)
    )


def _file_for(code: Codebase, name: str, like: str) -> str:
    """A file, there or not, from a path or a dotted name. `like` is a file of the same project."""
    if found := path_named(code, name):
        return found if found in code.files else f"{found}/__init__.py"
    suffix = posixpath.splitext(like)[1]
    if not language_of(name):
        name = (name if "/" in name else name.replace(".", "/")) + suffix
    folder, file = posixpath.split(name)
    if not folder:
        return posixpath.join(posixpath.dirname(like), file)
    first, _, rest = name.partition("/")
    top = path_named(code, first)
    return f"{top}/{rest}" if top and top not in code.files else name


def _signature(code: Codebase, aim: Aim) -> list[Task]:
    (target, *_) = _required(code, aim)
    (subject, *_) = Subject.named(code, target)
    if subject.resolver.kind_of(subject.bindings[0]) == "class" and subject.resolver.constructors:
        resolver, first = subject.resolver, subject.bindings[0]
        if resolver.defined_by(first) not in resolver.bindings(
            first.source, resolver.constructors[0]
        ):
            raise NotExact
        target += f".{resolver.constructors[0]}"
        (subject, *_) = Subject.named(code, target)
    if not (functions := functions_of(subject)):
        raise NotExact
    order, add, value = aim.order, aim.add, aim.value
    names = [p.name for p in parameters_of(functions[0]) if p.name and not p.stars]
    if aim.beside and add:
        side, other = aim.beside
        if other not in names:
            raise UsageError(f"{target} has no parameter {other}.")
        if not add.startswith("*"):
            order = (
                *names[: names.index(other) + (side.lower() == "after")],
                re.split(r"\W", add)[0],
            )
    if aim.swaps:
        swapped = dict(zip(order, order[::-1], strict=True))
        order = tuple(swapped.get(name, name) for name in names if name not in ("self", "cls"))
    is_python = functions[0].source.language is PYTHON
    if add and "=" not in add and re.search(r"\b(optional|keyword)\b", aim.text):
        add += (" = None" if ":" in add else "=None") if is_python else " = undefined"
    if not is_python:
        add = re.sub(r"\s*=\s*", " = ", add, count=1)
    task = Task(
        action="signature", target=target, add=add, value=value, remove=aim.remove, order=order
    )
    bodies = [body for function in functions if (body := function["body"])]
    users = (
        [
            b.parent
            for b in bodies
            if any(
                n.start in b.span and subject.resolver.is_lexical(n)
                for n in b.source.named(aim.remove)
            )
        ]
        if aim.remove
        else []
    )
    instruction = f"The parameter `{aim.remove}` is gone. Remove or replace its uses in the body."
    return [
        task,
        *(Task(target=f"{f.source.path}:{f.line + 1}", instruction=instruction) for f in users),
    ]


def _required(code: Codebase, aim: Aim) -> list[str]:
    targets = _targets(code, aim)
    if not targets:
        where = f" in {aim.place}" if aim.place else " in the workspace"
        raise UsageError(f"Nothing{where} defines {aim.name}. Check its spelling.")
    if len(targets) > 1 and not (aim.kind == "rename" and aim.is_everywhere):
        listed = ", ".join(targets[:_MOST_NAMED])
        advice = ', or say "everywhere"' * (aim.kind == "rename")
        raise UsageError(f"{aim.name} is defined more than once. Name one{advice}: {listed}.")
    return targets


def _targets(code: Codebase, aim: Aim) -> list[str]:
    """One for each unrelated thing that the aim may mean."""
    place, _, dotted = aim.name.rpartition("::")
    if not (folder := path_named(code, place or aim.place) if place or aim.place else None):
        dotted = ".".join(filter(None, [aim.place, place, dotted]))
    within = "./" if not folder else folder if folder in code.files else f"{folder}/"
    name = dotted.rpartition(".")[2]
    found = {}
    for resolver in resolvers(code):
        everyone = resolver.definitions(name)
        exported = resolver.dotted("./", dotted.rpartition(".")[0], name) if "." in dotted else None
        for symbol, (node, *_) in everyone.items():
            full = f".{symbol.module.replace('/', '.')}.{symbol.dotted}"
            is_meant = full.endswith(f".{dotted}") or full.replace(".__init__.", ".").endswith(
                f".{dotted}"
            )
            if (is_meant or symbol == exported) and lies_in(node.source.path, within):
                family = frozenset(resolver.family({symbol}, everyone))
                found[f"{node.source.path}::{symbol.dotted}"] = resolver.kind_of(node), family

    def narrowed(targets: list[str], *kinds: str) -> list[str]:
        return [target for target in targets if found[target][0] in kinds] or targets

    targets = narrowed(list(found), *_SORTS.get(aim.sort, ()))
    definitions = [t for t in targets if found[t][0] in ("function", "method", "class")]
    is_open = aim.kind == "rename" and "." not in dotted
    if not (is_open and aim.is_everywhere):
        definitions = [
            t for t in definitions if not is_test_file(t.partition("::")[0])
        ] or definitions
    distinct = list({found[t][1]: t for t in (definitions or targets)[::-1]}.values())[::-1]
    tops = [target for target in distinct if "." not in target.partition("::")[2]]
    is_wide = aim.is_everywhere and is_distinctive(name) and not aim.sort
    if is_open and (is_wide or not definitions) and len({found[t][1] for t in targets}) > 1:
        is_one = len(tops) == 1 and not (aim.is_everywhere or is_distinctive(name))
        every = f"{within}::*.{name}" if len(targets) == len(found) else ", ".join(targets)
        return tops if is_one else [every]
    return tops if len(tops) == 1 and not (is_open and aim.is_everywhere) else distinct
