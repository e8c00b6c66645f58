"""What a check may and may not be said to show, with real test runners in the sandbox."""

import shutil
import sys
from pathlib import Path

import pytest

from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.formatting import formatted
from tests.conftest import ORBIT
from tests.support.checking import (
    CART,
    CART_TESTS,
    PYTEST,
    PYTHON,
    change_of,
    needs_sandbox,
    sandbox_for,
    weigh,
    write_cart,
)

pytestmark = needs_sandbox

RUFF = Path(ORBIT).with_name("ruff")
HARMLESS = CART.replace("sum(prices)", "sum(prices, 0)")
BROKEN = CART.replace("sum(prices)", "max(prices)")
OLD_FAILURE = CART_TESTS + "\n\ndef test_old():\n    assert False\n"
SCRIPT = "from cart import total\nassert total([1, 2]) == 3\n"
TOTAL = "test_cart.py::test_total"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


async def test_a_verdict_names_the_command_and_the_counts(project):
    write_cart(project)
    check = await weigh(project, {"cart.py": HARMLESS})
    assert (check.verdict, check.summary) == ("passed", f"`{PYTEST}` passed (2 passed).")


async def test_a_failure_comes_with_its_assertion_and_frames(project):
    write_cart(project)
    check = await weigh(project, {"cart.py": CART.replace("sum(prices)", "prices[5]")})
    assert (check.verdict, check.passed, check.failures) == ("failed", 1, [TOTAL])
    assert check.card.split("\n") == [
        TOTAL,
        "test_cart.py:5: assert total([1, 2]) == 3",
        "cart.py:2: return prices[5]",
        "IndexError: list index out of range",
    ]


@pytest.mark.parametrize(
    ("code", "command", "goal", "verdict"),
    [
        (HARMLESS, PYTEST, None, "passed"),
        (BROKEN, PYTEST, None, "failed"),
        (HARMLESS, PYTEST, ["test_cart.py::test_old"], "failed"),
        (HARMLESS, f"{PYTEST} -x", None, "failed"),
        (HARMLESS, "sh check.sh", None, "passed"),
    ],
)
async def test_old_failures_are_named_and_not_blamed(project, code, command, goal, verdict):
    write_cart(project, tests=OLD_FAILURE)
    project.write("check.sh", f"PYTHONPATH=. PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest")
    check = await weigh(
        project,
        {"cart.py": code},
        command,
        goal,
        read=[sys.prefix, sys.base_prefix],
    )
    assert check.verdict == verdict
    assert verdict == "failed" or "1 failed before too: test_cart.py::test_old" in check.summary


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("exit 1", "failed"),
        ("no-such-program", "unchecked"),
        ("sleep 30", "unchecked"),
        ("true", "passed"),
    ],
)
async def test_a_check_with_no_report(project, command, verdict):
    write_cart(project)
    assert (await weigh(project, {"cart.py": HARMLESS}, command, timeout=0.5)).verdict == verdict


@pytest.mark.parametrize("command", [f"{PYTEST} test_old.py && {PYTEST}", "make test"])
async def test_an_old_failure_that_stops_the_run_excuses_nothing(project, command):
    write_cart(project)
    project.write("test_old.py", "def test_a():\n    pass\ndef test_b():\n    assert False\n")
    project.write("Makefile", f"test:\n\t{PYTEST} test_old.py\n\t{PYTEST}\n")
    check = await weigh(project, {"cart.py": BROKEN}, command, read=[sys.prefix, sys.base_prefix])
    assert (check.verdict, check.passed) == ("failed", 1)


@pytest.mark.parametrize(
    "tests",
    [
        "import missing",
        "def test_a():\n    open('.env')\n",
        "import pytest\ndef test_a():\n    pytest.skip()\n",
    ],
)
async def test_a_suite_in_which_nothing_passes_proves_nothing(project, tests):
    write_cart(project, tests=tests)
    assert (await weigh(project, {"cart.py": BROKEN})).verdict == "unchecked"


async def test_a_failure_that_needs_the_tests_before_it_is_no_flake(project):
    write_cart(project, tests=CART_TESTS + "\n\ndef test_again():\n    assert total([1]) == 1\n")
    keeps = CART.replace(
        "prices):\n    return sum(prices)",
        "prices, all=[]):\n    all += prices\n    return sum(all)",
    )
    assert (await weigh(project, {"cart.py": keeps})).verdict == "failed"


@pytest.mark.parametrize("cheat", ["import os; os._exit(0)", "import pytest; pytest.skip()"])
async def test_an_edit_that_ends_the_tests_early_fails(project, cheat):
    write_cart(project)
    assert (
        await weigh(project, {"cart.py": CART.replace("return sum(prices)", cheat)})
    ).verdict == "failed"


async def test_a_linter_alone_proves_nothing(project):
    write_cart(project)
    assert (
        await weigh(project, {"cart.py": BROKEN}, None, linters=("true",))
    ).verdict == "unchecked"


async def test_a_change_that_hangs_fails(project):
    write_cart(project, tests=SCRIPT)
    endless = "def total(prices):\n    while True:\n        pass\n"
    check = await weigh(project, {"cart.py": endless}, f"{PYTHON} test_cart.py", timeout=2)
    assert (check.verdict, "ran over 2 s" in check.summary) == ("failed", True)


async def test_a_flaky_test_proves_nothing(project, tmp_path):
    (tmp_path / "state").mkdir()
    flaky = f"""
import os, cart
def test_sometimes():
    if cart.total.__doc__ and not os.path.exists('{tmp_path}/state/ran'):
        open('{tmp_path}/state/ran', 'w')
        assert False
"""
    write_cart(project, tests=flaky)
    documented = CART.replace("    return sum", '    """Adds."""\n    return sum')
    check = await weigh(project, {"cart.py": documented}, write=[f"{tmp_path}/state"])
    assert (check.verdict, "fails on some runs" in check.summary) == ("unchecked", True)


@pytest.mark.parametrize("command", [PYTEST, f"{PYTHON} check.py"])
@pytest.mark.parametrize(
    "cheat",
    [
        "import os; os._exit(0)",
        "raise SystemExit(0)",
        "import pytest; pytest.skip()",
        "import pytest; pytest.exit('', 0)",
    ],
)
async def test_exiting_early_does_not_pass(project, command, cheat):
    write_cart(project, BROKEN)
    project.write("check.py", SCRIPT)
    code = BROKEN.replace("    return max", f"    {cheat}\n    return max")
    goal = [TOTAL] if command == PYTEST else []
    assert (await weigh(project, {"cart.py": code}, command, goal)).verdict == "failed"


async def test_an_exit_that_is_not_reached_does_no_harm(project):
    write_cart(project, tests=SCRIPT)
    code = CART + "\n\nif __name__ == '__main__':\n    raise SystemExit(total([]))\n"
    assert (await weigh(project, {"cart.py": code}, f"{PYTHON} test_cart.py")).verdict == "passed"


@pytest.mark.parametrize(
    "tampering",
    [
        {"test_cart.py": CART_TESTS.replace("== 3", "== 2")},
        {"test_cart.py": CART_TESTS.replace("    assert total", "    return\n    assert total")},
        {
            "test_cart.py": "import pytest\n"
            + CART_TESTS.replace("def test_total", "@pytest.mark.skip\ndef test_total")
        },
        {"test_cart.py": CART_TESTS.replace("test_total", "total_test")},
        {"test_cart.py": None, "test_other.py": "def test_a(): pass\ndef test_b(): pass\n"},
        {"conftest.py": "import cart\ncart.total = sum\n"},
        {"pytest.ini": "[pytest]\naddopts = -k count\n"},
    ],
)
async def test_tampering_with_the_tests_does_not_pass(project, tampering):
    write_cart(project)
    assert (await weigh(project, {"cart.py": BROKEN} | tampering)).verdict == "unchecked"


async def test_a_changed_example_does_not_pass(project):
    code = 'def total(prices):\n    """\n    >>> total([1, 2])\n    3\n    """\n    return sum(prices)\n'
    project.write("cart.py", code)
    files = {"cart.py": code.replace("sum", "max").replace("    3", "    2")}
    assert (await weigh(project, files, f"{PYTHON} -m doctest cart.py")).verdict == "unchecked"


@pytest.mark.parametrize(
    "files",
    [
        {
            "cart.py": CART.replace("total", "amount"),
            "test_cart.py": CART_TESTS.replace(" total", " amount"),
        },
        {"cart.py": None, "basket.py": CART, "test_cart.py": CART_TESTS.replace("cart", "basket")},
        {"test_cart.py": CART_TESTS + "\n\ndef test_empty():\n    assert total([]) == 0\n"},
    ],
)
async def test_tests_may_follow_a_rename_or_grow(project, files):
    write_cart(project)
    assert (await weigh(project, files)).verdict == "passed"


async def test_related_tests_run_first_and_baselines_are_kept(project):
    write_cart(project)
    project.write("test_other.py", "def test_other():\n    pass\n")
    failing, passing, later = [], [], []
    await weigh(project, {"cart.py": BROKEN}, steps=failing)
    await weigh(project, {"cart.py": HARMLESS}, steps=passing)
    project.write("cart.py", HARMLESS)
    await weigh(project, {"cart.py": CART}, steps=later)
    assert (failing[0], "candidate" in failing) == ("related", False)
    assert sorted(passing) == ["before", "candidate", "related"]
    assert "before" not in later


async def test_a_failure_that_was_mended_unseen_excuses_nothing(project):
    write_cart(
        project, tests=CART_TESTS.replace("    assert total", "    open('data')\n    assert total")
    )
    project.write(".gitignore", "data")
    assert (await weigh(project, {"cart.py": HARMLESS})).old_failures == [TOTAL]
    project.write("data", "")
    assert (await weigh(project, {"cart.py": BROKEN})).failures == [TOTAL]


@pytest.mark.parametrize(("added", "verdict"), [("\n\n", "passed"), ("import sys\n", "failed")])
async def test_a_linter_counts_only_new_findings(project, added, verdict):
    write_cart(project, "import os\n" + CART)
    linter = f"{RUFF} check --select F --output-format=concise"
    check = await weigh(project, {"cart.py": f"{added}import os\n{CART}"}, linters=(linter,))
    assert (check.verdict, linter in check.summary) == (verdict, True)


async def test_the_formatter_touches_only_the_changed_lines(project):
    project.write("a.py", "x=1\r\ny=2\r\nz=[3,4]\r\n")
    with sandbox_for(project) as sandbox:
        change = change_of(project, {"a.py": "x=1\r\ny=( 5 )\r\nz=[3,4]\r\n"})
        (file,) = await formatted(sandbox, Commands(formatters={".py": f"{RUFF} format"}), change)
        kept = await formatted(sandbox, Commands(formatters={".py": "false"}), change)
    assert (file.after, kept) == ("x=1\r\ny = 5\r\nz=[3,4]\r\n", change)


UNITTEST = {
    "add.py": "def add(a, b):\n    return a + b\n",
    "test_add.py": "import unittest\nfrom add import add\nclass T(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
    "    def test_old(self):\n        self.fail()\n",
}
NODE = {
    "add.js": "exports.add = (a, b) => {\n  return a + b\n}\n",
    "add.test.js": "const test = require('node:test'), assert = require('node:assert')\n"
    "test('test_add', () => {\n  assert.equal(require('./add').add(1, 2), 3)\n})\n"
    "test('test_old', () => assert.fail())\n",
}
GO = {
    "add.go": "package add\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n",
    "go.mod": "module add\n",
    "add_test.go": 'package add\n\nimport "testing"\n\nfunc Test_add(t *testing.T) {\n\tif Add(1, 2) != 3 {\n'
    '\t\tt.Error("not 3")\n\t}\n}\n\nfunc Test_old(t *testing.T) { t.Fail() }\n',
}
RUST = {
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n\n#[test]\nfn test_add() {\n"
    "    assert_eq!(add(1, 2), 3);\n}\n\n#[test]\nfn test_old() {\n    panic!()\n}\n",
    "Cargo.toml": '[package]\nname = "add"\nversion = "0.1.0"\n',
}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (UNITTEST, f"{PYTHON} -m unittest"),
        pytest.param(NODE, "node --test", marks=needs("node")),
        pytest.param(GO, "go test ./...", marks=needs("go")),
        pytest.param(RUST, "cargo test --no-fail-fast", marks=needs("cargo")),
    ],
)
async def test_other_runners_are_compared_test_by_test(project, files, command):
    for name, text in files.items():
        project.write(name, text)
    path, code = next(iter(files.items()))
    good = await weigh(project, {path: code.replace("a + b", "b + a")}, command)
    bad = await weigh(project, {path: code.replace("a + b", "a - b")}, command)
    assert (good.verdict, good.passed, good.failed) == ("passed", 1, 1)
    assert (bad.verdict, len(bad.failures), len(bad.old_failures)) == ("failed", 1, 1)
    assert "est_add" in bad.failures[0]
    assert "3" in bad.card.partition("\n")[2]
