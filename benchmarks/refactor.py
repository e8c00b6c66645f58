"""Refactors real projects, and checks each result by means that share nothing with Orbit's.

    python benchmarks/refactor.py DATA WORK [CASE...]

DATA holds `regressions.jsonl`, which names the releases and their test commands. The model is the
one that the settings name. Each case prints one line of JSON.
"""

import argparse
import ast
import asyncio
import json
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bugs import environment, passes, releases

from orbit_lsp import Orbit
from orbit_lsp.core.events import Result
from orbit_lsp.core.service import stop_all

Places = set[tuple[str, int]]


def grep(pattern: str, folder: Path) -> Places:
    """Every line of every text file that matches."""
    found = subprocess.run(
        ["git", "grep", "-InP", pattern], cwd=folder, capture_output=True, text=True
    )
    lines = (line.split(":", 2) for line in found.stdout.split("\n")[:-1])
    return {(path, int(number)) for path, number, _ in lines}


def functions(lacks: Callable[[ast.AST], bool], prefix: str, folder: Path) -> Places:
    return {
        (str(file.relative_to(folder)), node.lineno)
        for file in folder.glob(prefix)
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and lacks(node)
    }


def lacks_hints(node: ast.FunctionDef) -> bool:
    listed = [item for item in ast.walk(node.args) if isinstance(item, ast.arg)]
    return not node.returns or any(not a.annotation for a in listed if a.arg not in ("self", "cls"))


def lacks_docstring(node: ast.FunctionDef) -> bool:
    return not ast.get_docstring(node)


@dataclass(frozen=True)
class Case:
    project: str
    goal: str
    sites: Callable[[Path], Places]
    """The lines that the result must account for."""
    decorated: bool = False
    """A function's site is its first decorator."""


CASES = {
    "rename": Case("click", "rename echo to emit", partial(grep, r"\becho\b")),
    "method": Case("click", "Rename CliRunner.invoke to run_cli", partial(grep, r"\binvoke\b")),
    "class": Case(
        "sqlparse", "rename TokenList to TokenGroup everywhere", partial(grep, r"\bTokenList\b")
    ),
    "attribute": Case(
        "sqlparse", "rename the attribute ttype to token_type", partial(grep, r"\bttype\b")
    ),
    "signature": Case(
        "sqlparse",
        "add a parameter `strict: bool` to TokenList.token_next, and make callers pass False",
        partial(grep, r"\btoken_next\("),
    ),
    "reorder": Case(
        "sqlparse",
        "reorder the parameters of group_tokens to start, end, grp_cls",
        partial(grep, r"\bgroup_tokens\("),
    ),
    "argument": Case(
        "humanize",
        "add a parameter `label: str` to _now and update its callers",
        partial(grep, r"\b_now\("),
    ),
    "definition": Case(
        "sqlparse",
        "move remove_quotes to sqlparse/text/quotes.py",
        partial(grep, r"import .*\bremove_quotes\b|\.remove_quotes\b"),
    ),
    "file": Case(
        "sqlparse",
        "move sqlparse/tokens.py to sqlparse/lexing/kinds.py",
        partial(grep, r"^\s*from sqlparse import .*\btokens\b|sqlparse\.tokens\b"),
    ),
    "hints": Case(
        "sqlparse",
        "add type hints to every function in sqlparse/filters/",
        partial(functions, lacks_hints, "sqlparse/filters/*.py"),
        True,
    ),
    "docstrings": Case(
        "boltons",
        "document all functions in boltons/setutils.py",
        partial(functions, lacks_docstring, "boltons/setutils.py"),
        True,
    ),
}


async def measure(case: Case, folder: Path, check: str) -> dict[str, object]:
    expected = case.sites(folder)
    if case.decorated:
        expected = {(path, _first_line(folder / path, line)) for path, line in expected}
    async with Orbit(folder) as orbit:
        result = await orbit.refactor(case.goal, check=check)
        if result.status == "completed":
            result = await orbit.apply(result)
    (folder.parent / f"{folder.name}.json").write_text(result.model_dump_json(indent=1))
    listed = {(site.path, site.line) for site in result.sites}
    return _summary(result) | {
        "expected": len(expected),
        "unlisted": sorted(expected - listed),
        "still_matching": len(case.sites(folder)),
        "tests_pass": result.applied and passes(check, folder, 120),
    }


def _first_line(file: Path, line: int) -> int:
    nodes = ast.walk(ast.parse(file.read_bytes()))
    node = next(n for n in nodes if hasattr(n, "decorator_list") and n.lineno == line)
    return min(part.lineno for part in [node, *node.decorator_list])


def _summary(result: Result) -> dict[str, object]:
    return {
        "verdict": result.verdict,
        "error": result.error,
        "files": len(result.files),
        "sites": Counter(site.state for site in result.sites),
        "metrics": result.metrics.model_dump(),
    }


async def scaling(folder: Path, counts: tuple[int, ...] = (5, 50, 500)) -> dict[str, object]:
    """Seconds for a rename with that many calls, ten to a file."""
    seconds = {}
    for count in counts:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "tax.py").write_text("def add_vat(x):\n    return x * 1.2\n")
        for number in range(count):
            with (folder / f"use{number // 10}.py").open("a") as file:
                file.write("import tax\n" * (number % 10 == 0))
                file.write(f"\n\ndef price{number}(x):\n    return tax.add_vat(x) + {number}\n")
        async with Orbit(folder) as orbit:
            result = await orbit.refactor("rename add_vat to with_vat", check=False)
        seconds[count] = result.metrics.seconds
    return {"seconds": seconds}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=[*CASES, "scaling"])
    arguments = parser.parse_args()
    data, work = arguments.data.resolve(), arguments.work.resolve()
    os.environ["PATH"] = f"{environment(data, work)}{os.pathsep}{os.environ['PATH']}"
    known = releases(data, work)
    try:
        for name in arguments.cases:
            shutil.rmtree(folder := work / f"refactor-{name}", ignore_errors=True)
            if name == "scaling":
                row = await scaling(folder)
            else:
                lay_out, check = known[CASES[name].project]
                lay_out(folder)
                subprocess.run("git init -q && git add -A", shell=True, cwd=folder, check=True)
                row = await measure(CASES[name], folder, check)
            print(json.dumps({"case": name} | row), flush=True)
    finally:
        await stop_all()


if __name__ == "__main__":
    asyncio.run(main())
