"""Rules, lessons and recipes: what is kept, what a prompt gets, and forgetting."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.context.memory import Recall, rules_in
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.workspace.snapshot import Snapshot
from tests.support.checking import CART, PYTEST, needs_sandbox
from tests.support.model_server import code

ONE, TWO = (f"def f():\n    return {n}\n" for n in (1, 2))
AGENTS = "# Rules\n\n- Prefer f-strings,\n  always.\n- Push to a branch.\n\nTo build:\n\n```sh\nmake all\n```\nDone.\n"


@pytest.fixture(autouse=True)
def sources(project, model):
    project.write("a.py", ONE)
    project.write("b.py", ONE)
    model.say(code(TWO))


@pytest.mark.parametrize("saved", [AGENTS, "\ufeff" + AGENTS.replace("\n", "\r\n")])
def test_a_rules_file_is_read_by_item(project, saved):
    project.write("AGENTS.md", saved)
    expected = ["Prefer f-strings, always.", "Push to a branch.", "To build: `make all`", "Done."]
    assert rules_in(Snapshot(project.root), "AGENTS.md") == expected


@given(st.lists(st.text("ab cdef", max_size=200), max_size=30), st.integers(0, 300))
def test_memory_keeps_to_its_budget(rules, budget):
    recall = Recall(budget, "a.py", rules[::2], rules[1::2])
    standing = recall.standing("abc def")
    for said in (standing + recall.for_edit("abc cdef", standing), recall.for_question("abc")):
        assert sum(map(estimate_tokens, said)) <= budget


async def test_an_edit_gets_the_rules_that_bear_on_it(orbit, project, model):
    project.write("AGENTS.md", AGENTS)
    project.write("web/AGENTS.md", "Always escape HTML.")
    orbit.memory.add("Never use a bare except.")
    await orbit.edit("a.py::f", "Return 2")
    said = [word in model.prompts[0] for word in ("bare except", "f-strings", "Push", "HTML")]
    assert said == [True, True, False, False]
    await orbit.ask("How do I build it?")
    assert "make all" in model.prompts[-1]


async def test_an_undo_is_a_lesson_for_that_place_and_request(orbit, model):
    await orbit.apply(await orbit.edit("a.py::f", "Return a larger number"))
    await orbit.undo()
    assert [entry.kind for entry in orbit.memory.entries()] == ["undone"]
    await orbit.edit("a.py::f", "Return some larger number")
    await orbit.edit("a.py::f", "Add logging")
    await orbit.edit("b.py::f", "Return a larger number")
    assert ["turned down `return 2`" in p for p in model.prompts] == [False, True, False, False]


async def test_what_the_user_added_carries_over_to_other_places(orbit, model):
    await orbit.edit("a.py::f", "Return a larger number")
    await orbit.refine("Use hexadecimal")
    await orbit.edit("b.py::f", "Return a larger number")
    assert "also wants: Use hexadecimal" in model.prompts[-1]


@needs_sandbox
async def test_a_failure_and_a_check_that_worked_are_remembered(orbit, project, model):
    project.write("cart.py", CART)
    project.write(
        "proof.py", "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    )
    wrong, right = (
        f"def total(prices):\n    return {it}\n" for it in ("max(prices)", "sum(prices, 0)")
    )
    model.say(code(wrong), code(right))
    await orbit.edit("cart.py::total", "Speed up the total", check=f"{PYTEST} proof.py")
    untrusted = await orbit.edit("cart.py::total", "Speed up the total")
    assert "`return max(prices)` failed proof.py::test_total" in model.prompts[-1]
    set_trusted(project.root, True)
    trusted = await orbit.edit("cart.py::total", "Speed up the total")
    assert (untrusted.verdict, trusted.verdict) == ("unchecked", "passed")


def test_everything_can_be_read_and_deleted(project, model, home):
    def kinds():
        return [e["kind"] for e in json.loads(project.cli("memory", "--json").stdout)["entries"]]

    rule = json.loads(project.cli("memory", "add", "Use MARKER tabs.", "--json").stdout)
    project.cli("edit", "a.py::f", "Return 2", "--apply")
    project.cli("ask", "Why MARKER?")
    assert kinds() == ["accepted", "rule"]
    assert project.cli("memory", "forget", rule["id"]).returncode == 0
    assert (kinds(), project.cli("memory", "forget", rule["id"]).returncode) == (["accepted"], 2)
    project.cli("memory", "forget", "--all")
    assert (kinds(), project.cli("runs", "undo").returncode) == ([], 0)
    assert not [f for f in (home / "data").glob("*.sqlite*") if b"MARKER" in f.read_bytes()]


async def test_forgetting_an_answer_forgets_its_whole_conversation(orbit, model):
    model.say("So.")
    first = await orbit.ask("Why f?")
    await orbit.ask("Sure?", first)
    other = await orbit.ask("Who?")
    assert await orbit.memory.forget(first.id) == 2
    assert [record.result.id for record in orbit.history.recent(9)] == [other.id]
