"""A stored run holds the lines that it changes and no others, and loses nothing by that."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.errors import Conflict
from orbit_lsp.workspace.deltas import deltas_of, restored
from orbit_lsp.workspace.diff import merge
from orbit_lsp.workspace.text import BOM
from tests.support.leaks import files_holding
from tests.support.missions import plan
from tests.support.model_server import Scripted, code

MARKER = "Zq7marker"
FAR = f"phrase = 'no pattern finds {MARKER}'\n" + "# Filler.\n" * 4
NEAR = f'PASSWORD = "{MARKER}near"\n'
OLD, NEW = "def a():\n    return 0\n", "def a():\n    return 1\n"
lines = st.sampled_from(["a\n", "b\n", "c\n", "d\r\n", "\n", "e\r", "\udce9\f\n", "f", BOM])
texts = st.lists(lines, max_size=9).map("".join)


def again(before, after, now):
    (file,) = restored(deltas_of((FileChange("a", before, after),)), lambda _: now)
    return file.before, file.after


@given(texts | st.none(), texts | st.none())
def test_a_change_is_restored_exactly_from_either_version(before, after):
    assert again(before, after, before) == again(before, after, after) == (before, after)


@given(texts, texts, texts)
def test_a_restored_change_merges_and_is_undone_as_the_true_one(before, after, now):
    old, new = again(before, after, now)
    assert merge(old, new, now) == merge(before, after, now)
    assert merge(new, old, now) == merge(after, before, now)


@pytest.fixture
async def edited(project, model, orbit):
    project.write("a.py", FAR + NEAR + OLD)
    model.say(code(NEW))
    return await orbit.edit("a.py::a", "Return one", check=False)


async def test_no_line_that_an_edit_leaves_alone_is_stored(project, orbit, edited, home):
    assert f" {NEAR}" in edited.diff
    assert orbit.history.find(edited.id).result.diff == edited.diff
    project.write("a.py", "# Later.\n" + FAR[FAR.index("#") :] + NEAR + OLD)
    await orbit.apply(edited)
    project.write("a.py", project.read("a.py").replace("near", "rotated"))
    await orbit.undo(edited)
    assert project.read("a.py") == (
        "# Later.\n" + FAR[FAR.index("#") :] + NEAR.replace("near", "rotated") + OLD
    )
    assert " «changed since " in orbit.history.find(edited.id).result.diff
    assert files_holding(MARKER, home / "data") == []


async def test_later_work_on_the_changed_line_is_still_refused(project, orbit, edited):
    project.write("a.py", mine := OLD.replace("0", "2"))
    with pytest.raises(Conflict, match="changed in the same place"):
        await orbit.apply(edited)
    assert project.read("a.py") == mine


async def test_a_commit_is_made_though_the_lines_beside_it_have_changed(project, model, orbit):
    project.write("a.py", OLD)
    project.commit_all()
    model.say(code(longer := OLD.replace(":\n", ":\n    print()\n")))
    await orbit.apply(result := await orbit.edit("a.py::a", "Print", check=False))
    project.write("a.py", "def b():\n    print()\n    return 5\n")
    await orbit.apply(result, commit=True)
    assert project.git("show", "HEAD:a.py") == longer


async def test_a_stopped_plan_stores_no_file_and_follows_its_targets(project, model, orbit, home):
    project.write("a.py", FAR + NEAR + OLD)
    project.write("b.py", FAR + OLD)
    tasks = [
        {"id": "a", "action": "edit", "target": "a.py:7", "instruction": "Return one"},
        {"id": "b", "action": "edit", "target": "b.py:6", "instruction": "Too", "after": ["a"]},
    ]
    model.say(code(NEW), Scripted([], status=402, body={}))
    stopped = await orbit.refactor(plan=plan(*tasks), check=False)
    assert stopped.error and files_holding(MARKER, home / "data") == []
    project.write("b.py", (other := "def other():\n    pass\n" * 4) + OLD)
    model.say(code(NEW))
    await orbit.apply(await orbit.resume(stopped))
    assert (project.read("a.py"), project.read("b.py")) == (FAR + NEAR + NEW, other + NEW)


async def test_a_check_does_not_store_the_files_that_it_is_given(project, orbit, home):
    project.write("a.py", FAR + OLD)
    result = await orbit.check(files={"a.py": FAR + NEW}, check="true")
    assert result.check.command == "true"
    assert files_holding(MARKER, home / "data") == []


async def test_a_key_that_is_pasted_into_a_question_is_not_stored(project, model, orbit, home):
    project.write("a.py", OLD)
    model.say("So.")
    results = [await orbit.ask(f"Is {NEAR} safe?"), await orbit.explain("a.py", f"Or {NEAR}?")]
    assert [result.answer for result in results] == ["So.", "So."]
    assert files_holding(MARKER, home / "data") == []
