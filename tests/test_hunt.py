"""Whole hunts, with the real sandbox and test runners, and a model that never helps."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Progress
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.runs.hunting.dismissing import dismiss
from tests.support.checking import PYTEST, PYTHON, needs_sandbox

pytestmark = needs_sandbox
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

EXAMPLES = Path(__file__).parents[1] / "examples" / "hunt"
DOUBLE = 'def double(n):\n    """double(3) == 6, and double(5) == 10"""\n    return n + 2\n'
FAULTS = '''\
import random


def roll(sides):
    """roll(1000000) == 4"""
    return random.randrange(sides)


def countdown(n):
    """countdown(3) == 0"""
    while n:
        pass
    return n


def root(n: float) -> float:
    """Raises ValueError if n is negative."""
    return abs(n) ** 0.5


def label(n: int) -> str:
    return n


def shout(text: str):
    return txt.upper()


def nth(n):
    return "ab"[n]


def last():
    return nth(2)


def first(items: list[int]) -> int:
    return items[7]


def half(n):
    return n // 3
'''
RIGHT = '''\
import logging

SLOTS = {}


def level(name: str) -> int:
    return getattr(logging, name.upper())


def aggregate(values: list[int], how: str) -> int:
    """Returns 0 if values is empty."""
    return {"sum": sum}[how](values)


def register(name):
    SLOTS[name] = len(SLOTS)
    return True


def slot_of(name):
    return SLOTS[name]


def count():
    """
    >>> register("csv")
    True
    >>> count()
    1
    """
    return len(SLOTS)


def main():
    register("json")
    return slot_of("json")


def bmi(kilos, metres):
    """bmi(70, 1.75) -> 22.9. In pounds, bmi(1, 1) == 703 is never the case."""
    return kilos / metres**2


def start():
    global _table
    _table = {}


def size(extra: int) -> int:
    return len(_table) + extra
'''
LOOSE = '''\
def unique(items):
    """In any order: unique([3, 1, 2]) == [3, 1, 2]"""
    return sorted(items[start:])


def stats(items):
    """stats([1, 2, 2]) == {"mean": 1.67}"""
    return {"mean": sum(items[start:]) / 3}


def pairs(items):
    """pairs([1, 2, 3]) == [[1, 2], [2, 3]]"""
    return list(zip(items, items[1:]))[start:]


def test_size(items):
    """test_size([1]) == 1"""
    return len(items[start:])
'''


@pytest.fixture(autouse=True)
def unhelpful(model):
    model.say("I cannot see a fault.")


@pytest.fixture
async def prover(project):
    async with Orbit(project.root, hunt={"repair_seconds": 0}) as api:
        yield api


def steps(orbit, finding):
    store = orbit.history.store
    return {item.step: store.output(item) for item in store.evidence(finding.run)}


async def test_the_python_example_is_proven_fixed_and_remembered(project, orbit):
    shutil.copytree(EXAMPLES / "python", project.root, dirs_exist_ok=True)
    result = await orbit.hunt(check=PYTEST)
    crash, wrong = result.findings
    assert (crash.symbol, crash.severity, crash.fixed) == ("last_page", "high", True)
    assert (wrong.call, wrong.expected, wrong.observed) == ("shipping(5000)", "0", "495")
    assert (result.verdict, result.check.passed) == ("passed", 7)
    assert [(p.name, p.kept) for p in result.phases] == [
        ("detect", 2),
        ("reproduce", 2),
        ("repair", 2),
    ]
    own = orbit.history.store.get(wrong.run)
    assert (own.parent, own.result.files) == (result.id, ["shop/prices.py", wrong.test])
    assert "assert 495 == 0" in steps(orbit, wrong)["proof"]

    dismiss(project.root, crash.id)
    later = await orbit.hunt(check=PYTEST)
    assert (later.findings, later.phases[1].taken, later.files) == ([wrong], 0, own.result.files)
    await orbit.apply(later)
    assert "subtotal >= FREE" in project.read("shop/prices.py")
    assert (await orbit.hunt(check=PYTEST)).status == "answered"


@needs_node
async def test_the_typescript_example_is_fixed_with_nothing_installed(project, orbit):
    shutil.copytree(EXAMPLES / "typescript", project.root, dirs_exist_ok=True)
    result = await orbit.hunt(["src/durations.ts::overlaps"], check="npm test")
    assert (result.verdict, result.check.passed) == ("passed", 5)
    assert "+  return a.start < b.end && b.start < a.end;" in result.diff


@needs_node
@pytest.mark.parametrize(
    "head", ["function half", "export function half", "module.exports = function half"]
)
async def test_one_javascript_file_in_a_bare_folder(project, prover, head):
    name = "half.mjs" if head.startswith("export") else "half.js"
    project.write(name, f"// half(8) => 4\n{head}(n) {{\n  return n / 4;\n}}\n")
    set_trusted(project.root, True)
    (finding,) = (await prover.hunt([name])).findings
    assert (finding.observed, "AssertionError" in steps(prover, finding)["proof"]) == ("2", True)


@needs_node
async def test_an_endless_loop_in_javascript_is_fixed(project, orbit):
    loop = "function drain(n) {\n  while (n > 0) n++;\n  return n;\n}\n"
    project.write("drain.js", f"// drain(2) => 0\n{loop}")
    result = await orbit.hunt(check="node --test")
    assert [(finding.kind, finding.fixed) for finding in result.findings] == [("hang", True)]


async def test_each_kind_of_proof_and_no_guess(project, prover):
    project.write("tools.py", FAULTS)
    project.write("README.md", "```python\nfrom tools import half\nhalf(10)  # => 5\n```\n")
    project.write("broken.py", "import missing_package\n" + DOUBLE)
    result = await prover.hunt(check=PYTEST)
    assert {finding.symbol: finding.kind for finding in result.findings} == {
        "countdown": "hang",
        "root": "missing error",
        "label": "wrong type",
        "shout": "crash",
        "nth": "crash",
        "half": "wrong result",
    }
    assert (result.status, result.diff) == ("answered", None)
    assert "broken.py (ModuleNotFoundError" in result.answer


async def test_tricky_but_right_code_gets_no_report(project, prover):
    project.write("right.py", RIGHT)
    project.write("README.md", "```python\nbmi(70, 2)  # => 1\n```\n")
    result = await prover.hunt(check=PYTEST)
    assert (result.findings, "Suspected" in result.answer) == ([], False)
    assert "README.md:2" in result.answer


async def test_right_code_passes_the_tests_of_loose_examples(project, prover):
    project.write("loose-ends.py", LOOSE.replace("[start:]", "[1:]"))
    findings = (await prover.hunt(check=PYTEST)).findings
    assert len(findings) == 4
    for finding in findings:
        project.write(finding.test, prover.history.store.get(finding.run).change[0].swaps[0].new)
    project.write("loose-ends.py", LOOSE.replace("[start:]", ""))
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project.root, check=True)


async def test_a_dismissal_covers_its_examples_and_no_later_one(project, prover):
    project.write("maths.py", DOUBLE)
    (first,) = (await prover.hunt(check=PYTEST)).findings
    dismiss(project.root, first.id)
    assert (await prover.hunt(check=PYTEST, again=True)).findings == []
    project.write("maths.py", DOUBLE.replace("== 10", "== 10, and double(9) == 18"))
    assert [f.call for f in (await prover.hunt(check=PYTEST)).findings] == ["double(9)"]


async def test_a_change_in_a_package_or_a_missing_module_is_not_settled(project, prover):
    project.write("pk/__init__.py", "RATE = 2\n")
    project.write("pk/use.py", "from pk import RATE\n\n\n" + DOUBLE.replace("+ 2", "* RATE"))
    project.write("late.py", DOUBLE.replace("    return", "    import absent\n    return"))
    assert "late.py::double (ModuleNotFound" in (await prover.hunt(check=PYTEST)).answer
    project.write("pk/__init__.py", "RATE = 3\n")
    project.write("absent/data.txt", "")
    found = (await prover.hunt(check=PYTEST)).findings
    assert {finding.path for finding in found} == {"pk/use.py", "late.py"}


async def test_a_patch_that_breaks_the_suite_is_not_a_fix(project):
    project.write("maths.py", DOUBLE)
    project.write("check.py", "from maths import double\nassert double(1 + 2) == 5\n")
    async with Orbit(project.root, rounds=1) as orbit:
        result = await orbit.hunt(["maths.py"], check=f"{PYTHON} check.py")
        (finding,) = result.findings
        assert (finding.fixed, result.diff, "No fix was found" in result.answer) == (
            False,
            None,
            True,
        )
        assert orbit.history.store.get(finding.run).result.files == [finding.test]


async def test_an_example_that_the_suite_contradicts_is_a_slip_in_the_docs(project, prover):
    project.write("maths.py", DOUBLE.replace(", and double(5) == 10", ""))
    project.write(
        "test_maths.py", "from maths import *\n\n\ndef test():\n    assert double(3) == 5\n"
    )
    assert (await prover.hunt(check=PYTEST)).findings == []


async def test_a_unittest_project_gets_a_unittest(project, orbit):
    project.write("maths.py", DOUBLE)
    result = await orbit.hunt(check=f"{PYTHON} -m unittest")
    assert result.verdict == "passed"
    assert "self.assertEqual(double(3), 6)" in result.diff


async def test_a_resumed_hunt_has_each_finding_once(project, orbit):
    project.write("maths.py", DOUBLE + "\n\n" + DOUBLE.replace("double", "twice"))
    run = orbit.hunt(check=PYTEST, again=True)
    async for event in run:
        if isinstance(event, Progress) and event.message.startswith("Fixed"):
            run.cancel()
    assert (await run).status == "cancelled"
    result = await orbit.resume(run.id)
    assert [finding.fixed for finding in result.findings] == [True, True]
    assert result.phases[2].taken == 1
    assert [record.kind for record in orbit.history.recent(9)].count("finding") == 2


async def test_a_spent_token_budget_keeps_the_proof(project):
    project.write("maths.py", 'def name(n):\n    """name(3) == "three" """\n    return "?"\n')
    async with Orbit(project.root, token_budget=1) as orbit:
        result = await orbit.hunt(check=PYTEST)
    assert (result.error, [finding.fixed for finding in result.findings]) == (None, [False])
    assert "tokens ran out" in result.notes[0]


async def test_a_spent_time_budget_ends_the_hunt_with_an_answer(project, orbit):
    project.write("slow.py", f"import time\ntime.sleep(25)\n{DOUBLE}")
    result = await orbit.hunt(check=PYTEST, budget=5)
    assert (result.status, "Not reached within the budget: 1" in result.answer) == (
        "answered",
        True,
    )


async def test_nothing_runs_without_consent_or_on_bad_input(project, orbit):
    project.write("maths.py", DOUBLE)
    project.write("main.go", "package main\n")
    for paths, said in (
        ([], "orbit trust"),
        (["nope.py"], "no file"),
        (["main.go"], "not main.go"),
    ):
        result = await orbit.hunt(paths)
        assert (result.bad_input, said in result.error) == (True, True)
    with pytest.raises(UsageError, match="no finding"):
        dismiss(project.root, "12345678")
