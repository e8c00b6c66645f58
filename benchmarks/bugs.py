"""The sets of bugs for `repair.py`. Each bug is laid out as a project whose check fails."""

import ast
import importlib.util
import json
import random
import re
import shutil
import subprocess
import sys
import tokenize
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

SETS = ("python", "javascript", "regressions", "planted")
BUDGETS = {"python": 60, "javascript": 60, "regressions": 180, "planted": 120}

THROWING = "console.assert = (ok) => { if (!ok) throw new Error('Assertion failed') }\n"
_TOKEN_CLASSES = {
    "comparison": ["<", "<=", ">", ">=", "==", "!="],
    "arithmetic": ["+", "-", "*", "//", "%"],
    "logic": ["and", "or"],
    "truth": ["True", "False"],
}


@dataclass(frozen=True)
class Bug:
    id: str
    kind: str
    lay_out: Callable[[Path], None]
    check: str
    place: str
    """A target for the faulty function. The baselines are always given it."""
    is_told: bool
    """Whether the search is given it too."""
    lay_hidden: Callable[[Path], None] | None = None
    """Puts the full tests in place of the visible ones."""


def passes(command: str, folder: Path, seconds: float) -> bool:
    """The benchmark's own judge, which shares nothing with Orbit's."""
    limits = f"ulimit -d 4000000; export PYTHONDONTWRITEBYTECODE=1; exec {command}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        return not subprocess.call(limits, shell=True, cwd=folder, timeout=seconds, **quiet)
    except subprocess.TimeoutExpired:
        return False


def humanevalfix(data: Path, language: str, *, examples: bool) -> Iterator[Bug]:
    """With `examples`, only the tests from each docstring are visible."""
    suffix, program = ("py", "python") if language == "python" else ("js", "node")
    for row in rows_of(data / f"humanevalfix-{language}.jsonl"):
        whole = partial(_lay_exercise, row, suffix, row["test"])
        yield Bug(
            row["task_id"],
            row["bug_type"],
            partial(_lay_exercise, row, suffix, row["example_test"]) if examples else whole,
            f"{program} test_solution.{suffix}",
            f"solution.{suffix}::{row['entry_point']}",
            is_told=True,
            lay_hidden=whole if examples else None,
        )


def _lay_exercise(row: dict, suffix: str, test: str, folder: Path) -> None:
    code, head = row["prompt"] + row["buggy_solution"], "from solution import *\n"
    if suffix == "js":
        names = ", ".join(re.findall(r"^(?:const|function) (\w+)", code, re.M))
        code += f"\nmodule.exports = {{ {names} }}\n"
        head = f"Object.assign(globalThis, require('./solution.js'))\n{THROWING}"
    if not (folder / f"solution.{suffix}").exists():
        (folder / f"solution.{suffix}").write_text(code)
    (folder / f"test_solution.{suffix}").write_text(f"{head}\n{test}\n")


def regressions(data: Path, work: Path) -> Iterator[Bug]:
    for row in rows_of(data / "regressions.jsonl"):
        lay_out = partial(_lay_release, data, work, row, True)
        yield Bug(
            row["id"], row["kind"], lay_out, row["check"], f"{row['file']}:{row['lines'][0]}", False
        )


def releases(data: Path, work: Path) -> dict[str, tuple[Callable[[Path], None], str]]:
    """The regressions' projects with no bug, by name: how to lay each out, and its check."""
    return {
        row["base"].partition("=")[0]: (partial(_lay_release, data, work, row, False), row["check"])
        for row in rows_of(data / "regressions.jsonl")
    }


def planted(data: Path, work: Path, seed: int, count: int) -> Iterator[Bug]:
    """Faults in the regressions' five releases, taken in turn. Each is kept once it is found."""
    rows = list({row["base"]: row for row in rows_of(data / "regressions.jsonl")}.values())
    for number in range(count):
        row, kept = rows[number % len(rows)], work / f"planted-{seed}-{number}.json"
        if not kept.exists():
            kept.write_text(
                json.dumps(_find_fault(data, work, row, random.Random(f"{seed} {number}")))
            )
        fault = json.loads(kept.read_text())

        def lay_out(folder: Path, row: dict = row, fault: dict = fault) -> None:
            _lay_release(data, work, row, False, folder)
            plant(folder, fault)

        name = f"{row['base'].partition('=')[0]}-{seed}-{number}"
        yield Bug(
            name, fault["kind"], lay_out, row["check"], f"{fault['file']}:{fault['line']}", False
        )


def _find_fault(data: Path, work: Path, row: dict, dice: random.Random) -> dict:
    """A token in a function swapped for another of its class, so that the tests fail."""
    shutil.rmtree(folder := work / "planting", ignore_errors=True)
    _lay_release(data, work, row, False, folder)
    parts = Path(row["file"]).parts
    package = folder.joinpath(*parts[: 2 if parts[0] == "src" else 1])
    faults = [
        fault for file in sorted(package.rglob("*.py")) for fault in faults_in(folder, file, dice)
    ]
    kind = dice.choice(sorted({fault["kind"] for fault in faults}))
    for fault in dice.sample(faults, len(faults)):
        if fault["kind"] == kind:
            original = (file := folder / fault["file"]).read_bytes()
            plant(folder, fault)
            if not passes(f"{row['check']} -x", folder, 30):
                return fault
            file.write_bytes(original)
    raise SystemExit(f"The tests of {row['base']} catch no fault of the kind {kind}.")


def faults_in(folder: Path, file: Path, dice: random.Random) -> Iterator[dict]:
    with file.open("rb") as stream:
        tokens = list(tokenize.tokenize(stream.readline))
    for function in ast.walk(ast.parse(file.read_bytes())):
        if not isinstance(function, ast.FunctionDef):
            continue
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        names = [node for node in nodes if isinstance(node, ast.Name)]
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        own = sorted((own | {argument.arg for argument in function.args.args}) - {"self", "cls"})
        read = {(node.lineno, node.col_offset) for node in names if isinstance(node.ctx, ast.Load)}
        inside = [t for t in tokens if function.body[0].lineno <= t.start[0] <= function.end_lineno]
        for token in inside:
            classes = _TOKEN_CLASSES | {"variable": own if token.start in read else []}
            if token.string.isdecimal():
                number = int(token.string)
                classes = {"number": [str(n) for n in (number - 1, number, number + 1) if n >= 0]}
            for kind, members in classes.items():
                is_star = token.string == "*" and token.line[token.end[1]] != " "
                if token.string in members and len(members) > 1 and not is_star:
                    new = dice.choice([member for member in members if member != token.string])
                    place = {"file": str(file.relative_to(folder)), "line": token.start[0]}
                    yield place | {"kind": kind, "span": [token.start[1], token.end[1]], "new": new}


def plant(folder: Path, fault: dict) -> None:
    lines = (file := folder / fault["file"]).read_text().split("\n")
    line, (start, end) = lines[fault["line"] - 1], fault["span"]
    lines[fault["line"] - 1] = line[:start] + fault["new"] + line[end:]
    file.write_text("\n".join(lines))


def _lay_release(data: Path, work: Path, row: dict, bug: bool, folder: Path) -> None:
    _regression_script(data).plant(row, folder, work / "releases", bug=bug)
    for notes in [*folder.glob("CHANGE*"), *folder.glob("docs/change*")]:
        notes.unlink()


@cache
def _regression_script(data: Path):
    spec = importlib.util.spec_from_file_location("regression", data / "regression.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def environment(data: Path, work: Path) -> Path:
    """A Python with pytest and what the releases need, and no other plugins."""
    folder = work / "python"
    if not (folder / "bin" / "pytest").exists():
        needs = {need for row in rows_of(data / "regressions.jsonl") for need in row["requires"]}
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", "pytest", *needs], check=True)
    return folder / "bin"


def rows_of(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()]
