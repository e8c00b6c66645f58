"""What happens around a run in an editor: partial accepts, several folders, changed settings."""

import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.workspace.parts import parts_of, selected
from orbit_lsp.workspace.placement import file_of_tests, python_module
from tests.conftest import Project
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.editing import editor_on, span, until
from tests.support.model_server import Scripted, code

ONE, TWO = (f"def f():\n    return {n}\n" for n in (1, 2))
BOTH = Plan(
    tasks=[
        Task(action="replace", target="cart.py", word=word, to=word.upper())
        for word in ("prices", "items")
    ]
).to_toml()
FIRST_ONLY = CART.replace("prices", "PRICES")
TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n"]), max_size=8).map("".join)


@given(TEXTS, TEXTS, st.data())
def test_parts_add_and_remove_just_their_lines(before, after, data):
    parts = parts_of(file := FileChange("a", before, after))
    numbers = data.draw(st.sets(st.sampled_from(range(len(parts))), min_size=1))
    (part,) = selected((file,), {"a": numbers})
    lines, new = before.splitlines(), after.splitlines()
    for hunk in reversed([parts[number] for number in sorted(numbers)]):
        lines[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert (part.before, part.after.splitlines()) == (before, lines)


@needs_sandbox
@pytest.mark.parametrize("how", ["whole", "unticked", "merged"])
async def test_only_the_change_that_was_checked_claims_to_be(project, how):
    write_cart(project)

    def untick(steps):
        steps[0].edits = steps[0].edits[:1]
        return steps

    async with editor_on(project) as editor:
        uri, editor.accepts = editor.open("cart.py"), False
        result = await editor.command("refactor", plan=BOTH, check=PYTEST, wait=True)
        assert result["verdict"] == "passed"
        editor.accepts, typed = True, CART + "# Typed.\n" * (how == "merged")
        editor.reviews = untick if how == "unticked" else editor.reviews
        editor.type(uri, typed)
        run = await editor.command("apply")
        assert run["verdict"] == ("passed" if how == "whole" else "unchecked")
        if how == "unticked":
            assert (editor.text("cart.py"), "only part" in run["standing"]) == (FIRST_ONLY, True)
        editor.reviews = lambda steps: steps
        await editor.command("undo")
        assert editor.text("cart.py") == typed


async def test_a_plugin_chooses_hunks(project):
    write_cart(project)
    async with editor_on(project, options={"shows": ["diffs"]}) as editor:
        runs = []
        editor.client.feature("orbit/run")(lambda params: runs.append(params))
        await editor.command("refactor", plan=BOTH)
        await until(lambda: runs and runs[-1].status == "completed")
        assert (runs[0].status, len(runs[-1].changes[0].hunks), editor.edits) == ("running", 2, [])
        for wrong in ({"revision": "0"}, {"hunks": {"cart.py": [2]}}, {"hunks": {"b.py": [0]}}):
            with pytest.raises(JsonRpcException, match="Review it again"):
                await editor.command("apply", **wrong)
        await editor.command("apply", revision=runs[-1].revision, hunks={"cart.py": [0]})
        assert editor.text("cart.py") == FIRST_ONLY


async def test_each_folder_has_its_own_runs(project, tmp_path, model):
    other = Project(tmp_path.resolve() / "other")
    for folder in (project, other):
        folder.write("a.py", ONE)
        folder.write("orbit.toml", "")
    model.say(code(TWO))
    async with editor_on(project, others=[other]) as editor:
        for folder in (project, other):
            await editor.command("edit", uri=folder.uri("a.py"), instruction="2", wait=True)
        hits = (await editor.command("search", instruction="f"))["hits"]
        assert {hit["uri"] for hit in hits} == {project.uri("a.py"), other.uri("a.py")}
        await editor.command("undo")
        assert (editor.text("a.py"), editor.buffers[other.uri("a.py")]) == (TWO, ONE)
        last, first = (await editor.command("runs"))["runs"]
        assert (last["uri"], first["applied"]) == (other.root.as_uri(), True)
        await editor.command("apply", id=last["id"])
        assert editor.buffers[other.uri("a.py")] == TWO


async def test_an_untitled_buffer(project, model):
    model.say(code(TWO))
    async with editor_on(project) as editor:
        uri = editor.open(None, ONE, "untitled:Untitled-1")
        await editor.command("edit", uri=uri, range=span(1), instruction="Return 2", wait=True)
        assert (editor.buffers[uri], "```python" in model.prompts[0]) == (TWO, True)
        await editor.command("undo")
        assert (editor.buffers[uri], list(project.root.iterdir())) == (ONE, [])


async def test_runs_at_once_are_merged(project, model):
    go = threading.Event()
    model.say(Scripted(["```\n", "a = 2\n```"], hold=go), code("b = 2\n"))
    async with editor_on(project) as editor:
        uri = editor.open("a.py", "a = 1\n\nb = 1\n")
        slow = asyncio.create_task(
            editor.command("edit", uri=uri, range=span(0), instruction="2", wait=True)
        )
        await until(lambda: model.requests)
        await editor.command("edit", uri=uri, range=span(2), instruction="2", wait=True)
        await editor.command("status")
        go.set()
        await slow
        assert editor.text("a.py") == "a = 2\n\nb = 2\n"


async def test_settings_change_while_running(project, model):
    model.say("So.")
    async with editor_on(project) as editor:
        uri, notify = editor.open("a.py", ONE), editor.client.protocol.notify
        other = {"profile": "a-b", "profiles": {"a-b": {"model": "other", "base_url": model.url}}}
        for settings in (other, {"modle": "typo"}, {"model": None}):
            notify("orbit/configure", {"settings": settings})
            await editor.command("explain", uri=uri, wait=True)
        assert [request["model"] for request in model.requests] == ["other", "other", "scripted"]
        assert "'model'" in editor.client.messages[0].message
        carried = types.DidChangeConfigurationParams({"orbit": {"attempts": 1}})
        editor.client.workspace_did_change_configuration(carried)
        result = await editor.command("edit", uri=uri, instruction="Return 2", wait=True)
        assert "one attempt" in result["error"]


@pytest.mark.parametrize(
    ("path", "files", "expected"),
    [
        ("src/p/a.py", ["tests/test_a.py", "tests/test_b.py"], "tests/test_a.py"),
        ("p/x/a.py", ["tests/y/test_a.py", "tests/x/test_a.py"], "tests/x/test_a.py"),
        ("p/_a.py", ["test/test_b.py"], "test/test_a.py"),
        ("p/utils.py", ["tests/utils.py"], "tests/test_utils.py"),
        ("p/a.py", [], "tests/test_a.py"),
        ("a.py", [], "test_a.py"),
        ("src/a.ts", ["src/b.test.ts"], "src/a.test.ts"),
        ("lib/a.js", ["test/a.spec.js"], "test/a.spec.js"),
        ("x/a.go", ["y/a_test.go"], "x/a_test.go"),
        ("src/main/java/A.java", [], "src/test/java/ATest.java"),
        ("src/a.rs", [], "src/a.rs"),
    ],
)
def test_where_tests_go(path, files, expected):
    assert file_of_tests(path, files) == expected


def test_module_names():
    files = {"src/p/__init__.py", "lib/q/__init__.py"}
    paths = ["src/p/a.py", "src/p/__init__.py", "lib/q/b.py", "tools/c.py", "src/d.py"]
    assert [python_module(path, files) for path in paths] == ["p.a", "p", "q.b", "tools.c", "d"]


@needs_sandbox
async def test_new_tests_that_fail_are_left_out(orbit, project, model):
    write_cart(project, CART + "\n\ndef half(n):\n    return n / 2\n")
    wrong = "def half(n):\n    return 2\n\n\ndef test_wrong():\n    assert half(4) == 3\n"
    model.say(code(f"{wrong}\n\n" + (right := "def test_half():\n    assert half(4) == 2\n")))
    result = await orbit.tests("cart.py::half", check=PYTEST)
    assert (result.verdict, result.check.passed) == ("passed", 3)
    assert "test_wrong" in result.notes[0]
    await orbit.apply(result)
    assert "def half" not in project.read("test_cart.py")
    assert project.read("test_cart.py").endswith(f"== 2\n\n\n{right}")


@needs_sandbox
async def test_new_tests_that_never_ran_have_not_passed(orbit, project, model):
    write_cart(project)
    project.write("a.py", ONE)
    model.say(code("def test_f():\n    assert f() == 5\n"))
    result = await orbit.tests("a.py::f", check=f"{PYTEST} test_cart.py")
    assert (result.verdict, "does not run the new" in result.check.summary) == ("unchecked", True)


async def test_refining_after_a_merge_finds_its_place(orbit, project, model):
    project.write("a.py", ONE)
    model.say(code(TWO), code(TWO.replace("2", "3")))
    first = await orbit.edit("a.py::f", "Return 2")
    project.write("a.py", f"def g():\n    return 0\n\n\n{ONE}")
    await orbit.apply(first)
    assert "-    return 2\n+    return 3" in (await orbit.refine("Return 3")).diff


async def test_undo_in_a_file_that_had_a_byte_order_mark_and_was_closed(project, model):
    project.write("b.py", "\ufeffLIMIT = 5\n")
    model.say(code("LIMIT = 9\n"))
    async with editor_on(project) as editor:
        await editor.command("edit", uri=project.uri("b.py"), instruction="9", wait=True)
        await editor.command("undo")
        assert editor.text("b.py") == "LIMIT = 5\n"


async def test_a_new_test_never_takes_the_place_of_an_old_one(orbit, project, model):
    write_cart(project)
    old = project.read("test_cart.py")
    model.say(code("def test_total():\n    assert total([]) == 0\n"))
    await orbit.apply(await orbit.tests("cart.py::total"))
    new = "\n\ndef test_total_more():\n    assert total([]) == 0\n"
    assert project.read("test_cart.py") == old + new


async def test_tests_must_assert_something(orbit, project, model):
    project.write("a.py", ONE)
    model.say(code("def test_f():\n    f()\n"))
    assert "assert nothing" in (await orbit.tests("a.py::f")).error


async def test_documenting_changes_no_code(orbit, project, model):
    project.write("a.py", ONE)
    model.say(code('def f():\n    """One."""\n    return 2\n'))
    await orbit.apply(await orbit.document("a.py:2"))
    assert project.read("a.py") == 'def f():\n    """One."""\n    return 1\n'
