"""The language server over the wire, with a scripted model."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.server.documents import path_of
from tests.conftest import Project
from tests.support.editing import editor_on, span, until
from tests.support.model_server import Scripted, code

ONE, TWO = (f"def f():\n    return {n}\n" for n in (1, 2))
NINE_LINES = "".join(f"x{n} = {n}\n" for n in range(9))


@pytest.fixture
async def editor(project, model):
    project.write("a.py", ONE)
    project.write("orbit.toml", "")
    model.say(code(TWO))
    async with editor_on(project) as running:
        yield running


async def test_an_edit_is_minimal_versioned_and_undoable(editor, project):
    uri = editor.open("a.py", f"# Unsaved.\n\n{ONE}")
    result = await editor.command("edit", uri=uri, range=span(3), instruction="Return 2", wait=True)
    (step,) = editor.edits[0].document_changes
    assert (step.text_document.version, [e.new_text for e in step.edits]) == (1, ["2"])
    assert editor.edits[0].change_annotations[result["id"]].needs_confirmation
    assert (result["status"], result["applied"], project.read("a.py")) == ("completed", True, ONE)
    await editor.command("undo")
    assert editor.text("a.py") == f"# Unsaved.\n\n{ONE}"


async def test_a_command_returns_at_once_and_reports_progress(editor, model):
    model.say(Scripted(["```\n", f"{TWO}```"], hold=(go := threading.Event())))
    started = await editor.command("edit", uri=editor.open("a.py"), instruction="Return 2")
    assert (list(started), editor.edits) == (["id"], [])
    go.set()
    await until(lambda: editor.text("a.py") == TWO)
    kinds = [report.kind for report in editor.client.progress_reports[started["id"]]]
    assert (kinds[0], kinds[-1], "report" in kinds) == ("begin", "end", True)


async def test_a_rejected_proposal_can_be_applied_later(editor):
    editor.accepts = False
    result = await editor.command(
        "edit", uri=editor.open("a.py"), instruction="Return 2", wait=True
    )
    editor.accepts = True
    assert (result["applied"], (await editor.command("apply"))["applied"]) == (False, True)
    assert editor.text("a.py") == TWO


async def test_a_change_is_not_sent_twice(editor, project):
    editor.accepts = False
    await editor.command("edit", uri=project.uri("a.py"), instruction="Return 2", wait=True)
    editor.accepts = True
    await asyncio.gather(editor.command("apply"), editor.command("apply"), return_exceptions=True)
    assert (len(editor.edits), editor.text("a.py")) == (2, TWO)


@pytest.mark.parametrize("answer", [0, 1])
async def test_an_editor_with_no_preview_is_shown_the_diff_and_asked(project, model, answer):
    project.write("a.py", ONE)
    model.say(code(TWO))
    async with editor_on(project, previews=False) as editor:
        editor.answer = lambda question: question.actions[answer]
        await editor.command("edit", uri=editor.open("a.py"), instruction="Return 2")
        await until(lambda: editor.questions if answer else editor.edits)
        await editor.command("status")
    assert "+    return 2" in path_of(editor.client.shown_documents[0].uri).read_text()
    assert editor.text("a.py") == (TWO, ONE)[answer]


async def test_a_quick_fix_carries_its_diagnostic(editor, model):
    diagnostic = types.Diagnostic(span(1, 11, 1, 12), "Should be even")
    uri = editor.open("a.py")
    (action,) = await editor.actions(uri, span(1), [diagnostic], only=["quickfix"])
    assert action.title == "Orbit: Fix: Should be even"
    await editor.command("fix", **action.command.arguments[0], wait=True)
    assert ("In `return 1`: Should be even" in model.prompts[0], editor.text("a.py")) == (True, TWO)


async def test_an_answer_opens_as_a_document(editor, project, model):
    model.say("It returns one.")
    await editor.command("explain", uri=editor.open("a.py"), range=span(0))
    shown = await until(lambda: editor.client.shown_documents)
    page = f"# a.py::f\n\nIt returns one.\n\n- a.py::f  {project.root}/a.py:1\n"
    assert path_of(shown[0].uri).read_text() == page


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 17), ("utf-8", 20), ("utf-32", 16)])
async def test_position_encoding(project, model, encoding, column):
    project.write("a.py", line := "tag = '🚀é'; n = 1\n")
    model.say(code(line.replace("1", "2")))
    async with editor_on(project, encoding) as editor:
        at = span(0, column, 0, column + 1)
        await editor.command(
            "edit", uri=editor.open("a.py"), range=at, instruction="Double", wait=True
        )
    assert editor.edits[0].document_changes[0].edits[0].range == at
    assert ("The selected text is `1`" in model.prompts[0], editor.text("a.py")[-6:]) == (
        True,
        "n = 2\n",
    )


async def test_bom_of_a_closed_file(editor, project, model):
    project.write("b.py", "\ufeffLIMIT = 5\n")
    model.say(code("LIMIT = 9\n"))
    await editor.command("edit", uri=project.uri("b.py"), instruction="Make it 9", wait=True)
    (edit,) = editor.edits[0].document_changes[0].edits
    assert (edit.range, edit.new_text, "\ufeff" in model.prompts[0]) == (
        span(0, 8, 0, 9),
        "9",
        False,
    )


async def test_uri_encoding(tmp_path, model):
    project = Project(tmp_path / "my work" / "100% café #1")
    project.write("a%20b+.py", "on_disk = 0\n")
    model.say(code(TWO))
    async with editor_on(project) as editor:
        own_spelling = editor.open(None, ONE, project.uri("a%20b+.py").replace("%2B", "+"))
        await editor.command(
            "edit", uri=project.uri("a%20b+.py"), instruction="Return 2", wait=True
        )
    assert editor.buffers == {own_spelling: TWO}
    assert path_of("file:///c%3A/p/a.py") == path_of("file:///C:/p/a.py") == Path("/c:/p/a.py")


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        (f"# a\n# b\n{NINE_LINES}y = 1\n", f"# a\n# b\n{NINE_LINES}y = 2\n"),
        (f"{NINE_LINES}y = 5\n", None),
    ],
    ids=["elsewhere", "in the same place"],
)
async def test_buffer_changed_meanwhile(editor, model, typed, outcome):
    model.say(Scripted(["```\n", "y = 2\n```"], hold=(go := threading.Event())))
    uri = editor.open("a.py", f"{NINE_LINES}y = 1\n")
    edit = asyncio.create_task(
        editor.command("edit", uri=uri, range=span(9), instruction="2", wait=True)
    )
    await until(model.asked.is_set)
    editor.type(uri, typed)
    await editor.command("status")
    go.set()
    assert (await edit)["status"] == ("completed" if outcome else "failed")
    assert editor.text("a.py") == (outcome or typed)


@pytest.mark.parametrize("how", ["command", "progress"])
async def test_cancel(editor, model, how):
    model.say(Scripted(["```\n"], hold=threading.Event()))
    edit = asyncio.create_task(
        editor.command("edit", uri=editor.open("a.py"), instruction="2", wait=True)
    )
    await until(model.asked.is_set)
    if how == "command":
        await editor.command("cancel")
    else:
        (token,) = await until(lambda: editor.client.progress_reports)
        editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    assert ((await edit)["status"], editor.edits) == ("cancelled", [])


async def test_a_plan_is_edited_in_the_editor(editor):
    def edit_the_plan(question):
        uri = editor.client.shown_documents[0].uri
        editor.open(None, path_of(uri).read_text().replace('"g"', '"h"'), uri)
        return question.actions[0]

    editor.answer = edit_the_plan
    await editor.command("refactor", instruction="Rename f to g")
    await until(lambda: editor.text("a.py") == ONE.replace("f()", "h()"))


async def test_files_are_created_and_moved(editor, project, model):
    model.say(code("NEW = 1\n"), code(TWO))
    tasks = [
        Task(action="create", target="lib/new.py", instruction="Define NEW"),
        Task(action="rename", target="a.py", to="b.py"),
        Task(target="a.py", instruction="Return 2"),
    ]
    await editor.command("refactor", plan=Plan(tasks=tasks).to_toml(), wait=True)
    assert (editor.text("lib/new.py"), editor.text("b.py")) == ("NEW = 1\n", TWO)
    assert not (project.root / "a.py").exists()


async def test_a_resting_cursor_sends_nothing_to_a_server(editor, model, home):
    uri = editor.open("a.py")
    await editor.command("status")
    await editor.actions(uri, span(1))
    await until(
        lambda: list((home / "cache").glob("index-*.sqlite"))
    )  # Starts later than a prewarm.
    assert model.seen == []
    (home / "config.toml").write_text("prewarm = true\n[embedding]\nenabled = false\n")
    await editor.actions(uri, span(1))
    await until(lambda: model.requests)


async def test_editor_settings_cannot_redirect_orbit(project, model, monkeypatch):
    monkeypatch.delenv("ORBIT_BASE_URL")
    monkeypatch.delenv("ORBIT_MODEL")
    project.write("a.py", ONE)
    async with editor_on(project, options={"settings": {"base_url": model.url}}) as editor:
        editor.answer = lambda _: None
        result = await editor.command("explain", uri=editor.open("a.py"), wait=True)
    assert ("Ignored base_url" in result["notes"][0], model.seen) == (True, [])
    assert "needs a model" in editor.questions[0].message


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"range": 5}, "range"),
        ({}, "needs the uri"),
        ({"uri": "untitled:1"}, "neither a file nor an open document"),
    ],
)
async def test_bad_arguments_get_an_error(editor, argument, message):
    with pytest.raises(JsonRpcException, match=message):
        await editor.command("explain", **argument)


def test_the_server_starts_light_and_never_loads_a_model():
    script = (
        "import sys, orbit_lsp.__main__, orbit_lsp.server.main\n"
        "assert not {'pydantic', 'openai', 'tree_sitter'} & set(sys.modules)\n"
        "import orbit_lsp.server.commands.dispatch, orbit_lsp.models.http.model, orbit_lsp.models.hub.pull\n"
        "assert not {'torch', 'llama_cpp', 'numpy'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
