"""Many sites under one goal: what each costs, and what becomes of those that go wrong."""

import ast
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.context.view import View
from orbit_lsp.core.chat import Reply
from orbit_lsp.core.errors import BadReply
from orbit_lsp.core.events import Progress
from orbit_lsp.core.plan import Plan
from orbit_lsp.runs.refactoring.pace import Pace
from orbit_lsp.workers.comments import document
from orbit_lsp.workers.exact.source import Source
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.editing import editor_on
from tests.support.model_server import Scripted, code


def shown(request):
    return re.findall(r"```\w+\n(.*?)```", request["messages"][-1]["content"], re.S)[-1]


def by_name(**replies):
    """A model with a reply for each function."""
    return lambda request: replies[re.search(r"(\w+)( = )?\(", shown(request))[1]]


def states(result):
    return {f"{site.path}:{site.line}": site.state for site in result.sites}


async def test_only_the_types_of_a_reply_are_taken(project, model, orbit):
    text = (
        "class A:\r\n    def copy(self, deep=False, *rest, memo=None):  # Kept.\r\n        return A()\r\n"
        "    def __len__(self): return 0\r\n"
        "def walk(root,\r\n         n: int = 1):\r\n    yield root\r\ndef done(x: int) -> int: ..."
    )
    project.write("pkg/a.py", text)
    project.write("b.py", "def outside(x): ...\n")
    model.say(
        by_name(
            copy=code(
                "def copy(self, deep: int, *rest: tuple, memo: dict = 5) -> A:\n    return 1\n"
            ),
            walk="Here: `def walk(root: Path, n: str) -> list:`",
        )
    )
    result = await orbit.apply(await orbit.refactor("add type hints to every function in pkg/"))
    assert project.read("pkg/a.py") == (
        "from pathlib import Path\r\nfrom typing import Any, Iterator, Optional\r\n\r\n\r\n"
        'class A:\r\n    def copy(self, deep: bool = False, *rest: Any, memo: Optional[dict] = None) -> "A":  # Kept.\r\n'
        "        return A()\r\n    def __len__(self) -> int: return 0\r\n"
        "def walk(root: Path,\r\n         n: int = 1) -> Iterator[Any]:\r\n    yield root\r\ndef done(x: int) -> int: ..."
    )
    assert states(result) == {f"pkg/a.py:{n}": "changed" for n in (2, 4, 5)} | {
        "pkg/a.py:8": "skipped"
    }
    first, second = (request["messages"] for request in model.requests)
    assert first[:-1] == second[:-1]
    assert "every function in pkg/" in first[0]["content"]


@pytest.mark.parametrize(
    "hint", ["Widget", "int[3]", "Optional[int, str]", "f", "open('x')", "str"]
)
async def test_a_wrong_type_is_asked_for_again_and_then_made_vague(project, model, orbit, hint):
    project.write("a.py", "def f(x=1):\n    print(x)\n")
    model.say(code(f"def f(x: {hint}):\n"))
    await orbit.apply(await orbit.refactor("annotate a.py"))
    assert ("def f(x: Any = 1) -> None:" in project.read("a.py"), len(model.requests)) == (True, 2)


async def test_the_projects_classes_are_spelt_as_the_file_can(project, model, orbit):
    project.write("shop.py", "class Cart:\n    def pay(self): ...\nclass Big(Cart): ...\n")
    project.write(
        "a.py", "import shop as s\ndef f(cart):\n    cart.pay()\ndef g(x, y):\n    print(x)\n"
    )
    model.say(code("def g(x: Big, y: s.Missing):\n"))
    await orbit.apply(await orbit.refactor("annotate a.py"))
    assert re.findall(r"\((.*)\) ->", project.read("a.py")) == [
        'cart: "s.Cart"',
        'x: "s.Big", y: Any',
    ]


async def test_typescript_gets_its_types(project, model, orbit):
    project.write(
        "a.ts", "export const pad = (s, n = 2) => s.padEnd(n);\nclass A { m(x?) { return 1 } }\n"
    )
    model.say(
        by_name(
            pad="const pad = (s: string, n: number = 2): string => s",
            m=code("m(x?: A): number {\n", "ts"),
        )
    )
    await orbit.apply(await orbit.refactor("add type annotations to all functions in a.ts"))
    assert project.read("a.ts") == (
        "export const pad = (s: string, n: number = 2): string => s.padEnd(n);\n"
        "class A { m(x?: A): number { return 1 } }\n"
    )


async def test_one_bad_reply_loses_no_other_site(project, model, orbit):
    names = [f"m{number}" for number in range(50)]
    methods = "".join(f"    def {name}(self):\n        return 1\n" for name in [*names, "_own"])
    project.write("a.py", f"class A:\n{methods}def f(): ...\n")
    model.say(by_name(**dict.fromkeys(names, "Return the number one.") | {"m7": code("x = 1\n")}))
    run = orbit.refactor("document all public methods in a.py")
    steps = [event.message async for event in run if isinstance(event, Progress)]
    result = await orbit.apply(await run)
    cls = ast.parse(project.read("a.py")).body[0]
    assert [item.name for item in cls.body if not ast.get_docstring(item)] == ["m7", "_own"]
    (failed,) = [site for site in result.sites if site.state != "changed"]
    assert (failed.line, failed.reason) == (16, "the reply was not a description of the code")
    assert re.fullmatch(r"50/50 Documenting a.py::A.m49, about \d+ s left", steps[-1])


async def test_each_language_gets_its_own_kind_of_comment(project, model, orbit):
    project.write(
        "a.go", "package a\n\nfunc Add() {}\n\n// Sub is known.\nfunc Sub() {}\n\nfunc own() {}\n"
    )
    project.write("a.js", "export function add() {}\nfunction own() {}\n")
    model.say("This function adds things up. It is short.")
    await orbit.apply(await orbit.refactor("Document every public function"))
    assert "\n// Add: Adds things up.\nfunc Add" in project.read("a.go")
    assert project.read("a.js").startswith("/** Adds things up. */\nexport function add")
    assert len(model.requests) == 2


async def test_a_server_that_goes_down_leaves_what_was_done(project, model, orbit):
    project.write("a.py", "".join(f"def f{n}(): ...\n" for n in range(6)))
    model.say("Do nothing at all.", Scripted([], status=400, body={"error": "No."}))
    result = await orbit.refactor("add docstrings to a.py")
    assert (result.status, [s.state for s in result.sites]) == (
        "completed",
        ["changed", *["failed"] * 5],
    )
    assert "not reached" in result.sites[-1].reason


@needs_sandbox
async def test_the_sites_that_break_the_check_are_left_out(project, model, orbit):
    project.write("a.py", "".join(f"def f{n}():\n    return {n} * 1\n\n\n" for n in range(8)))
    project.write("test_a.py", "import a\ndef test():\n    assert (a.f2(), a.f7()) == (2, 7)\n")
    model.say(
        lambda request: code("import math\n" + shown(request).replace("* 1", "* math.floor(2)"))
    )
    result = await orbit.refactor("Make every function in a.py round down", check=PYTEST)
    assert [site.line for site in result.sites if site.state == "failed"] == [9, 29]
    assert (result.verdict, result.diff.count("+    return"), result.diff.count("+import")) == (
        "passed",
        6,
        1,
    )


@needs_sandbox
async def test_the_check_overrules_the_models_guess(project, model, orbit):
    project.write(
        "a.py",
        "class Cart:\n    def total(self): return 1\nclass Bill:\n    def total(self): return 2\n"
        "def f(x):\n    return x.total()\ndef g(y):\n    return y.total()\n",
    )
    project.write(
        "test_a.py", "from a import *\ndef test():\n    assert f(Cart()) + g(Bill()) == 3\n"
    )
    model.say(json.dumps({"answer": "Bill"}))
    result = await orbit.apply(await orbit.refactor("rename Cart.total to amount", check=PYTEST))
    assert re.findall(r"\w\.\w+", project.read("a.py")) == ["x.amount", "y.total"]
    assert (result.verdict, len(model.requests)) == ("passed", 2)


@needs_sandbox
async def test_the_model_writes_only_the_arguments_that_take_judgement(project, model, orbit):
    project.write("a.py", "def vat(x):\n    return x\ndef f(rate):\n    return vat(1)\n")
    project.write("test_a.py", "from a import vat\nR = 2\ndef test():\n    assert vat(1) == 1\n")
    model.say(*(code(f"rate = {value}\n") for value in ("unknown", "1 / 0", "R")))
    result = await orbit.refactor(
        "add a parameter rate to vat and update its callers", check=PYTEST
    )
    assert re.findall(r"(?m)^\+.*(vat\(.*\))", result.diff) == [
        "vat(x, rate)",
        "vat(1, rate)",
        "vat(1, R)",
    ]
    assert (result.verdict, "used unknown" in model.prompts[1]) == ("passed", True)


async def test_tasks_that_depend_on_each_other_fall_together(project, model, orbit):
    project.write("a.py", "def f(x, old):\n    return x + old\nf(1, 2)\n")
    model.say("No.")
    result = await orbit.refactor("remove the parameter old from f")
    assert (result.diff, [site.state for site in result.sites]) == (
        None,
        ["skipped", "skipped", "failed"],
    )


async def test_the_model_sorts_an_unfamiliar_wording(project, model, orbit):
    project.write("a.py", "def add_vat(): ...\n")
    model.say(json.dumps({"kind": "rename", "name": "add_vat", "to": "brutto"}))
    result = await orbit.refactor("Benenne add_vat in brutto um")
    assert ("+def brutto()" in result.diff, len(model.requests)) == (True, 1)
    assert '"move"' not in json.dumps(model.requests[0]["response_format"])


@pytest.mark.parametrize(
    ("goal", "targets"),
    [
        ("add docstrings to the methods of Cart", "Cart.add"),
        ("Add a docstring to add, _own and test_a", "Cart.add _own test_a"),
        ("document all classes in the shop package", "Cart"),
        ("document every function in shop.cart except _own", "Cart.add pay pay.inner"),
        ("document all public functions, but not the tests", "Cart.add pay"),
        ("add type hints to Cart", "Cart.add"),
    ],
)
async def test_a_goal_sets_the_scope(project, orbit, goal, targets):
    project.write("shop/__init__.py", "")
    project.write(
        "shop/cart.py",
        "class Cart:\n    def add(self): ...\ndef _own(): ...\ndef pay():\n    def inner(): ...\n",
    )
    project.write("test_a.py", "def test_a(): ...\n")
    tasks = Plan.from_toml((await orbit.refactor(goal, plan_only=True)).plan).tasks
    assert [task.target.partition("::")[2] for task in tasks] == targets.split()


async def test_a_goal_that_needs_nothing_or_names_nothing_says_so(project, orbit):
    project.write("a.py", 'def f():\n    """Known."""\n')
    result = await orbit.refactor("document every function in a.py")
    assert (result.answer[:13], states(result)) == ("Nothing to do", {"a.py:1": "skipped"})
    assert "no pkg/" in (await orbit.refactor("document every function in pkg/")).error


async def test_every_front_lists_the_sites(project):
    project.write("a.py", 'def add_vat(): ...\nKEY = "add_vat"\n')
    goal = "rename add_vat to with_vat"
    skipped = "skipped a.py:2 is in a string, which may be data"
    assert (
        f"changed a.py:1 renamed\n{skipped}\nSites: 1 changed, 1 skipped."
        in project.cli("refactor", goal).stderr
    )
    assert len(json.loads(project.cli("refactor", goal, "--json").stdout)["sites"]) == 2
    async with editor_on(project) as editor:
        result = await editor.command("refactor", instruction=goal, wait=True)
        run = await editor.command("show", id=result["id"])
    assert [task["text"] for task in run["tasks"]] == [
        "edit a.py",
        skipped,
        "changed a.py:1 renamed",
    ]


def test_the_time_left_goes_by_the_work_left():
    events, times = [], iter([60.0, 80.0, 100.0])
    pace = Pace([1, 1, 1, 10], events.append, lambda: next(times))
    for title in "abcd":
        pace.begin(title)
    assert [event.message for event in events][1:] == [
        "2/4 b",
        "3/4 c, about 4 min left",
        "4/4 d, about 3 min left",
    ]


class Saying:
    def __init__(self, text):
        self.text = text

    async def ask(self, request):
        return Reply(self.text, "stop")


@given(
    st.text("ab \"'\\\n.*/", min_size=8, max_size=120),
    st.sampled_from(
        ["def f(): return 1", "class A:\n\tdef f(self,\n\t  b):  # C\n\t\t# D\n\t\treturn 1\n"]
    ),
    st.sampled_from(["", "in Google style"]),
)
async def test_no_docstring_can_change_the_code(words, text, goal):
    source = Source("a.py", text)
    item = source.outline.definitions[-1]
    try:
        found = await document(source, item, View("a.py", "python", text), goal, Saying(words), 1)
    except BadReply:
        return
    tree = ast.parse(source.spliced(found.splices))
    function = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    assert ast.get_docstring(function)
    del function.body[0]
    assert ast.dump(tree) == ast.dump(ast.parse(text))
