"""Repair by search, with real checks and a scripted model. Branching has test_branches.py."""

import shutil
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp import Orbit
from orbit_lsp.workers.repair.lexing import pieces
from orbit_lsp.workers.repair.mutations import mutations, names_in
from orbit_lsp.workers.repair.splices import branch_splices, token_splices
from tests.support.checking import PYTEST, PYTHON, needs_sandbox
from tests.support.model_server import code

SHOP = """\
LIMIT = 10


def logged(function):
    def call(*arguments):
        return function(*arguments)

    return call


class Base:
    def fee(self):
        return 1


class Cart(Base):
    def __init__(self, prices):
        self.__prices = prices

    @logged
    def total(self):
        total, index = super().fee(), 0
        while index < len(self.__prices):
            total += self.__prices[index]
            index += 1
        return total

    def is_large(self, margin=0):
        return self.total() + margin >= LIMIT
"""
TESTS = """\
from shop import Cart


def test_empty():
    assert not Cart([]).is_large()


def test_total():
    assert [Cart(prices).total() for prices in ([2, 3], [7])] == [6, 8]


def test_large():
    assert [Cart([price]).is_large() for price in (8, 9, 10)] == [False, True, True]
"""
UNITTEST = "import unittest\nfrom checks import *\nclass T(unittest.TestCase):\n" + "".join(
    f"    def test_{name}(self):\n        test_{name}()\n" for name in ("empty", "total", "large")
)
LINES = st.lists(st.sampled_from([*"ab1 ()[]+-<=,.:'#", "not ", " is ", "if "]), max_size=16).map(
    "".join
)


def changed(result):
    return [line for line in result.diff.split("\n") if line[:1] in "+-" and line[1:2] not in "+-"]


@pytest.fixture
def shop(project, model):
    model.say("I cannot see a fault.")

    def plant(right, wrong, tests=TESTS):
        project.write("shop.py", SHOP.replace(right, wrong))
        project.write("test_shop.py", tests)

    return plant


@needs_sandbox
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("total += self", "total -= self"),
        ("index < len", "index <= len"),
        ("index += 1", "index += 0"),
        ("margin >= LIMIT", "margin > LIMIT"),
    ],
)
async def test_a_fault_is_found_and_fixed_from_the_check_alone(shop, orbit, project, right, wrong):
    shop(right, wrong)
    result = await orbit.fix(check=PYTEST, budget=30 if "0" in wrong else 120)
    assert (result.verdict, result.check.passed) == ("passed", 3)
    await orbit.apply(result)
    assert project.read("shop.py") == SHOP


@needs_sandbox
async def test_candidates_are_screened_in_a_warm_runner(shop, orbit):
    shop("super().fee(), 0", "super().fee(), 1")
    result = await orbit.fix(check=PYTEST)
    steps = [item.step for item in orbit.history.store.evidence(result.id)]
    assert (result.verdict, steps.count("warm") > 0, steps.count("candidate")) == (
        "passed",
        True,
        1,
    )


@needs_sandbox
@pytest.mark.parametrize("command", ["-m unittest", "checks.py"])
async def test_other_python_checks_are_traced_too(shop, orbit, project, command):
    shop("total += self", "total -= self", UNITTEST)
    project.write(
        "checks.py",
        TESTS + "\nif __name__ == '__main__':\n    test_empty(), test_total(), test_large()\n",
    )
    result = await orbit.fix(check=f"{PYTHON} {command}")
    assert changed(result)[1] == "+            total += self.__prices[index]"


@needs_sandbox
@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
async def test_a_language_with_no_coverage_goes_by_names(project, model, orbit):
    model.say("No.")
    project.write(
        "half.js", "function half(n) {\r\n  return n * 2\r\n}\r\nmodule.exports = half\r\n"
    )
    project.write(
        "lib.js",
        "const half = require('./half')\nexports.mean = (a, b) => {\n  return half(a + b)\n}\n",
    )
    project.write(
        "test.js",
        "const assert = require('assert'), { mean } = require('./lib')\nassert.deepEqual([mean(1, 3), mean(4, 8)], [2, 6])\n",
    )
    result = await orbit.fix(check="node test.js")
    assert changed(result) == ["-  return n * 2\r", "+  return n / 2\r"]


@needs_sandbox
@pytest.mark.parametrize("command", [PYTEST, f"{PYTHON} test_one.py"])
async def test_a_test_may_take_far_longer_to_pass_than_to_fail(project, model, orbit, command):
    model.say("No.")
    project.write("one.py", "def one():\n    return 0\n")
    test = "import time, one\ndef test_one():\n    assert one.one() == 1\n    time.sleep(1)\n"
    project.write("test_one.py", f"{test}if __name__ == '__main__':\n    test_one()\n")
    assert changed(await orbit.fix(check=command))[1] == "+    return 1"


@needs_sandbox
async def test_a_fault_that_stops_the_collection(shop, orbit):
    shop("index < len", "index <= len", TESTS + "\nFEE = Cart([]).total()\n")
    assert changed(await orbit.fix(check=PYTEST))[1] == "+        while index < len(self.__prices):"


@needs_sandbox
async def test_a_fix_that_only_takes_code_away_comes_with_a_warning(project, model, orbit):
    model.say("No.")
    project.write("save.py", "def save(name):\n    name.nonesuch(name, 'x')\n    return name\n")
    project.write("test_save.py", "from save import save\nassert save('a') == 'a'\n")
    result = await orbit.fix(check=f"{PYTHON} test_save.py", budget=12)
    assert (result.verdict, "may only fit the tests" in result.notes[0]) == ("passed", True)


@needs_sandbox
async def test_a_check_may_change_folder(project, model, orbit):
    model.say("No.")
    project.write("pkg/shop.py", SHOP.replace("total += self", "total -= self"))
    project.write("pkg/test_shop.py", TESTS)
    result = await orbit.fix(check=f"cd pkg && {PYTEST}")
    assert (result.verdict, result.files) == ("passed", ["pkg/shop.py"])


@needs_sandbox
async def test_an_unrelated_failure_does_not_stand_in_the_way(shop, orbit):
    shop("total += self", "total -= self", TESTS + "\n\ndef test_offline():\n    assert False\n")
    result = await orbit.fix(check=PYTEST)
    assert (result.verdict, result.check.old_failures) == ("passed", ["test_shop.py::test_offline"])


@needs_sandbox
async def test_a_capable_model_answers_first_and_reads_the_failure(shop, orbit, model):
    shop("self.total() + margin >= LIMIT", "False")
    model.say(code("def is_large(self, margin=0):\n    return self.total() + margin >= LIMIT\n"))
    result = await orbit.fix(check=PYTEST)
    assert (result.verdict, len(model.prompts)) == ("passed", 1)
    assert "test_shop.py:13: assert [Cart([price]).is_large()" in model.prompts[0]


@needs_sandbox
async def test_a_server_is_sampled_in_parallel_and_the_smallest_part_is_kept(shop, project, model):
    shop("self.total() + margin >= LIMIT", "False")
    together = threading.Barrier(4, timeout=30)
    model.pages["/props"] = {"default_generation_settings": {}, "total_slots": 4}

    def reply(request):
        together.wait()
        return code(
            "def is_large(self, margin=0, spare=1):\n    pass\n    return self.total() + margin >= LIMIT\n".replace(
                "    pass\n", '    """Whether."""\n'
            )
        )

    project.write(
        "shop.py",
        project.read("shop.py").replace(
            "        return False", '        """Whether."""\n        return False'
        ),
    )
    model.say(reply)
    async with Orbit(project.root, answers_first=False) as orbit:
        result = await orbit.fix("shop.py::is_large", check=PYTEST)
    assert changed(result) == [
        "-        return False",
        "+        return self.total() + margin >= LIMIT",
    ]
    assert len({request["temperature"] for request in model.requests}) > 1


@needs_sandbox
async def test_the_tests_are_never_what_is_fixed(project, model, orbit):
    model.say("No.")
    project.write(
        "one.py",
        "def one():\n    return 'one'\n\n\ndef check():\n    assert one() == 1\n\n\ncheck()\n",
    )
    result = await orbit.fix(check=f"{PYTHON} one.py", budget=20)
    assert (result.status, result.diff, "No fix was found" in result.error) == (
        "failed",
        None,
        True,
    )


@needs_sandbox
@pytest.mark.parametrize("command", [PYTEST, f"{PYTHON} test_shop.py"])
async def test_a_flaky_check_is_not_searched(shop, project, tmp_path, command):
    (tmp_path / "state").mkdir()
    flaky = f"import os\ndef test_once():\n    ran = os.listdir('{tmp_path}/state')\n    open('{tmp_path}/state/ran', 'w')\n    assert ran\n"
    shop("", "", flaky + "if __name__ == '__main__':\n    test_once()\n")
    async with Orbit(project.root, sandbox={"write": [f"{tmp_path}/state"]}) as orbit:
        assert "fails only on some runs" in (await orbit.fix(check=command)).error


@needs_sandbox
@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--check", PYTEST], 1, "passes (3 passed)"),
        (["--no-check"], 2, "needs a target"),
        (["--check", "nonesuch"], 2, "cannot start"),
    ],
)
def test_with_nothing_to_go_on_fix_says_so(shop, project, options, status, words):
    shop("", "")
    done = project.cli("fix", *options)
    assert (done.returncode, words in done.stderr) == (status, True)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("if a < b:", "if a <= b:"),
        ("if a and b:", "if a or b:"),
        ("if a:", "if not a:"),
        ("if not a:", "if a:"),
        ("if a is None:", "if a is not None:"),
        ("return f(a, b)", "return f(b, a)"),
        ("return a[:b]", "return a[:b + 1]"),
        ("x = a + b + 1  # a + b", "x = a + b  # a + b"),
        ("x = abs(a - b)", "x = a - b"),
        ("x = a * a + b", "x = a * b + b"),
    ],
)
def test_mutations_undo_common_slips(wrong, right):
    assert right in [m.line for m in mutations(wrong, names_in([wrong]), python=True)]


@pytest.mark.parametrize(
    ("column", "written", "body"),
    [
        (7, " abs(b - a)\n", ["    d = abs(a - b)", "    return d"]),
        (9, ".real - c\n", ["    d = a.real - b", "    return d"]),
        (
            3,
            " if a:\n        return 0\n    d",
            ["    if a:", "        return 0", "    d = a - b", "    return d"],
        ),
        (13, "\n    d += 1\n", ["    d = a - b", "    d += 1", "    return d"]),
        (3, " return d\n", ["    return d"]),
    ],
)
def test_a_branch_is_spliced_in_several_ways(column, written, body):
    old = ["def f(a, b):", "    d = a - b", "    return d"]
    results = [
        old[1 : s.start] + s.lines + old[s.end :]
        for s in branch_splices(old, 1, column, written, 3)
    ]
    assert body in results


@given(LINES, LINES, st.integers(0, 24), st.booleans())
def test_any_line_can_be_split_mutated_and_spliced(line, written, column, python):
    assert "".join(pieces(line)) == line
    assert all(0 <= m.column <= len(line) for m in mutations(line, names_in([line]), python=python))
    column = min(column, len(line))
    splices = [
        *token_splices([line], 0, column, 1, written, {"ab"}),
        *branch_splices([line], 0, column, f"{written}\n", 1),
    ]
    assert all(0 <= s.start <= s.end <= 1 and "\n" not in "".join(s.lines) for s in splices)
