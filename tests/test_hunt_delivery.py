"""A hunt on the command line and over LSP, with the real sandbox and a scripted model."""

import asyncio
import json
import signal
import subprocess

import pytest
from lsprotocol import types

from orbit_lsp.runs.history import History
from orbit_lsp.runs.hunting.standing import line_of
from orbit_lsp.runs.hunting.watching import Saves
from orbit_lsp.workspace.snapshot import Snapshot
from tests.conftest import ORBIT, QUIET_SETTINGS
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.editing import editor_on, span, until
from tests.support.findings import FIXED, SHIPPING, finding, store_hunt, write_shop
from tests.support.model_server import Scripted, code

SILENT = f'{QUIET_SETTINGS}[speech]\nengine = "none"\n'
NO_REPAIRS = f"{SILENT}[hunt]\nrepair_seconds = 0\n"


@pytest.fixture(autouse=True)
def shop(project, model, home):
    write_shop(project, model)
    (home / "config.toml").write_text(SILENT)


async def marked(editor, uri, lines):
    """Waits until the diagnostics stand on these lines."""
    shown = editor.client.diagnostics
    await until(lambda: [item.range.start.line for item in shown.get(uri, ())] == lines)
    return shown.get(uri)


@needs_sandbox
def test_a_hunt_prints_a_patch_writes_reports_and_ends_with_a_table(project, tmp_path):
    hunt = "hunt", "--check", PYTEST, "--out", str(out := tmp_path / "out")
    done = project.cli(*hunt)
    assert done.returncode == 0, done.stderr
    project.git("apply", "--check", stdin=done.stdout.encode())
    table = [line.split() for line in done.stderr.splitlines()[-5:]]
    assert [row[0] for row in table] == ["Phase", "detect", "reproduce", "repair", "Total"]
    assert table[3][1:3] == ["1", "1"] and "shop.py:7: medium: shipping" in done.stderr

    result = json.loads(project.cli(*hunt, "--json").stdout)
    assert sorted(result["reports"]) == sorted(map(str, out.rglob("[!.]*.*")))
    assert project.cli("hunt", "--dismiss", result["findings"][0]["id"]).returncode == 0
    assert json.loads(project.cli(*hunt, "--json").stdout)["findings"] == []
    assert json.loads((out / "findings.sarif").read_text())["runs"][0]["results"] == []
    assert project.cli("hunt", "--dismiss", "nothing").returncode == 2


@needs_sandbox
def test_watching_hunts_in_the_file_that_was_saved(project, home, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (home / "config.toml").write_text(NO_REPAIRS)
    project.write("shop.py", FIXED)
    command = [ORBIT, "hunt", "--watch", "--json", "--check", PYTEST]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert json.loads(watch.stdout.readline())["findings"] == []
            project.write("new.py", SHIPPING)
            assert [f["path"] for f in json.loads(watch.stdout.readline())["findings"]] == [
                "new.py"
            ]
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 130
    assert "Hunt for bugs in new.py" in project.cli("runs").stdout


async def test_only_new_contents_of_the_watched_sources_count(project):
    for name in ("src/same.py", "src/gone.py", "src/edited.py"):
        project.write(name, SHIPPING)
    saves = Saves(project.root, ["src"])
    for name in ("src/same.py", "src/test_a.py", "src/notes.md", "other.py", "src/deep/new.py"):
        project.write(name, SHIPPING)
    project.write("src/edited.py", FIXED)
    (project.root / "src/gone.py").unlink()
    assert await asyncio.wait_for(saves.next(), 30) == ["src/deep/new.py", "src/edited.py"]
    saves.close()


@needs_sandbox
async def test_a_finding_is_a_diagnostic_whose_quick_fix_is_the_patch_with_its_test(project):
    async with editor_on(project) as editor:
        uri = editor.open("shop.py")
        result = await editor.command("hunt", uri=uri, check=PYTEST, wait=True)
        (item,) = await marked(editor, uri, [6])
        assert editor.client.messages[-1].message.startswith("Orbit: Proved 1 bug")
        assert (editor.edits, item.severity) == ([], types.DiagnosticSeverity.Warning)
        editor.type(uri, f"import os\n\n{SHIPPING}")
        (item,) = await marked(editor, uri, [8])
        fix, dismissal = await editor.actions(uri, span(8), [item], ["quickfix"])
        assert fix.is_preferred and dismissal.title.startswith("Orbit: Dismiss")

        await editor.choose(uri, span(8), "Apply the proven fix")
        assert editor.text("shop.py") == f"import os\n\n{FIXED}"
        assert "shipping(50) == 0" in editor.text(result["findings"][0]["test"])
        await marked(editor, uri, [])
        await editor.command("undo")
        await marked(editor, uri, [8])
        record = History(project.root).store.get(result["findings"][0]["run"])
        assert line_of(record, Snapshot(project.root, {"shop.py": editor.text("shop.py")})) == 8


async def test_the_quick_fix_works_again_after_the_editors_own_undo(project):
    store_hunt(project, finding(is_doubtful=True))
    async with editor_on(project) as editor:
        uri = editor.open("shop.py")
        for typed in ("", "# Typed.\n"):
            editor.type(uri, SHIPPING + typed)
            (item,) = await marked(editor, uri, [6])
            await editor.choose(uri, span(6), "Apply the proven fix")
            assert editor.text("shop.py") == FIXED + typed
            await marked(editor, uri, [])
        assert "may only fit the tests" in item.message


async def test_a_stored_finding_clears_when_mended_by_hand_or_dismissed(project):
    store_hunt(project, finding())
    async with editor_on(project) as editor:
        uri = editor.open("shop.py")
        for mended in (SHIPPING.replace("> 50", "> 49"), SHIPPING.replace("(50)", "(51)")):
            await marked(editor, uri, [6])
            editor.type(uri, mended)
            await marked(editor, uri, [])
            editor.type(uri, SHIPPING)
        await marked(editor, uri, [6])
        await editor.choose(uri, span(6), "Dismiss")
        await marked(editor, uri, [])


@needs_sandbox
async def test_a_finding_without_a_fix_offers_its_test(project, home):
    (home / "config.toml").write_text(NO_REPAIRS)
    async with editor_on(project) as editor:
        uri = editor.open("shop.py")
        (found,) = (await editor.command("hunt", check=PYTEST, wait=True))["findings"]
        editor.type(uri, f"\n{SHIPPING}")
        (item,) = await marked(editor, uri, [found["line"]])
        await editor.choose(uri, span(found["line"]), "Add the failing test")
        assert "No fix was found" in item.message and "shipping(50)" in editor.text(found["test"])
        editor.type(uri, FIXED)
        await marked(editor, uri, [])


async def test_a_run_that_stopped_short_is_resumed_and_its_summary_is_told(project, model):
    model.say(Scripted([], status=402, body={"error": "No credit"}))
    plan = '[[tasks]]\ntarget = "shop.py::shipping"\ninstruction = "Include 50"\n'
    plan += '[[tasks]]\naction = "rename"\ntarget = "test_shop.py::test_small"\nto = "test_a"\n'
    async with editor_on(project) as editor:
        uri = editor.open("shop.py")
        stopped = await editor.command("refactor", plan=plan, check=False, wait=True)
        assert (await editor.command("show"))["resumable"]
        assert any(title.startswith("Resume") for title in await editor.titles(uri, span(0)))
        model.say(code(FIXED))
        result = await editor.command("resume", wait=True)
        assert (result["id"], editor.text("shop.py")) == (stopped["id"], FIXED)
        assert f"Orbit: {result['summary']}" in [m.message for m in editor.client.messages]
