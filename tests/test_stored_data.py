"""What any release has stored still opens, and what a later one has stored is left alone."""

import contextlib
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import key_file, store_key, stored_key
from orbit_lsp.core.layering import load_settings
from orbit_lsp.core.trust import is_trusted, set_trusted
from orbit_lsp.runs.history import History
from orbit_lsp.runs.hunting.standing import latest_findings
from orbit_lsp.store.database import Database
from orbit_lsp.store.hunts import HuntStore
from orbit_lsp.store.passes import open_passes
from tests.stored.make import restore
from tests.support.missions import asked, returning

RELEASES = sorted(Path(__file__).with_name("stored").glob("*.json"))
FIRST = ["CREATE TABLE notes (text TEXT)"]
SECOND = ["ALTER TABLE notes ADD COLUMN length", "UPDATE notes SET length = length(text)"]


@pytest.fixture(params=RELEASES, ids=lambda release: release.stem)
async def old(request, home, project, model):
    restore(request.param, home, project.root)
    (folders.cache() / "pruned").touch()  # Its runs grow older with every day.
    async with Orbit(project.root) as orbit:
        yield orbit


def run_for(orbit, request):
    return orbit.history.find(None, lambda run: run.request == request)


def open_every_store(root):
    History(root).memory.entries()
    HuntStore(root).close()
    with open_passes():
        pass


def schemas(home):
    found = {}
    for file in home.glob("data/*.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            found[file.name] = sorted(database.execute("SELECT name, sql FROM sqlite_master"))
    return found


def test_a_workspace_keeps_its_name():
    """Runs, memory and trust are found by it. The releases' files hold only a stand-in."""
    assert folders.short_hash(Path("/projects/shop")) == "e90ec126c37f"


async def test_old_settings_trust_keys_and_memory_are_read(old, project):
    settings = old.settings()
    assert (settings.rounds, settings.sandbox.timeout, *settings.profiles) == (2, 60, "team")
    assert is_trusted(project.root) and stored_key("TEAM_KEY") == "not-a-real-key"
    assert old.memory.entries()[-1].text == "Prefer early returns."
    assert old.memory.recipe() == "cat b.py"
    with open_passes() as passes:
        assert passes.board_address(project.root).endswith(":7000")


async def test_old_runs_are_recovered_undone_and_applied(old, project):
    assert run_for(old, "Cut short").result.applied
    assert not list(project.root.glob(".orbit-*"))
    await old.undo(run_for(old, "Applied").result)
    checked = run_for(old, "Checked")
    _, output = old.history.output(checked, checked.result.check.evidence)
    assert (checked.result.verdict, "return 1" in output) == ("passed", True)
    await old.apply(checked.result)
    assert [project.read(f"{name}.py").split()[-1] for name in "ab"] == ["0", "1"]


async def test_an_old_plan_resumes_and_an_old_conversation_goes_on(old, model):
    model.say(returning(1))
    result = await old.resume(next(old.history.store.newest_first("refactor")).result)
    assert (result.files, asked(model)[-1]) == (["c.py", "d.py"], "d")
    model.say("Yes.")
    assert (await old.ask("Sure?", run_for(old, "What is this?").result)).answer == "Yes."
    assert "data:image/png;base64,iVBOR" in (sent := json.dumps(model.requests[-1]))
    assert "A cat." in sent


async def test_old_findings_stand_unless_they_were_dismissed(old, project):
    (standing,) = latest_findings(old.history, project.root)
    assert standing.result.findings[0].symbol == "double"
    assert len(HuntStore(project.root).visits()) == 2


async def test_migrating_gives_the_tables_of_a_new_store(old, home, project, tmp_path, monkeypatch):
    """It fails if a released migration is edited, where a new one should be added."""
    open_every_store(project.root)
    monkeypatch.setenv("ORBIT_HOME", str(fresh := tmp_path / "fresh"))
    open_every_store(project.root)
    assert schemas(home) == schemas(fresh) and len(schemas(home)) == 4


def test_a_migration_keeps_the_rows_and_happens_once():
    Database("notes", [FIRST]).execute("INSERT INTO notes VALUES ('four')")
    for _ in range(2):
        assert Database("notes", [FIRST, SECOND]).query("SELECT * FROM notes") == [("four", 4)]


def test_a_migration_that_fails_leaves_the_old_format():
    Database("notes", [FIRST]).execute("INSERT INTO notes VALUES ('four')")
    with pytest.raises(UsageError, match="no such table"):
        Database("notes", [FIRST, [*SECOND, "DELETE FROM missing"]])
    assert Database("notes", [FIRST]).query("SELECT * FROM notes") == [("four",)]


def test_an_older_orbit_that_is_still_running_stops_writing():
    older, newer = Database("notes", [FIRST]), Database("notes", [FIRST, SECOND])
    with pytest.raises(UsageError, match="its format is 2, and this one reads up to 1"):
        older.execute("INSERT INTO notes (text) VALUES ('late')")
    assert newer.query("SELECT * FROM notes") == []


def test_a_newer_store_is_refused_and_left_untouched(project, home):
    with contextlib.closing(sqlite3.connect(file := folders.data() / "runs.sqlite")) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 99")
    before = file.read_bytes(), file.stat().st_mtime_ns
    done = project.cli("runs", "list")
    assert (done.returncode, f"{file} was written by a newer Orbit" in done.stderr) == (2, True)
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before


def test_newer_keys_are_refused_and_left_untouched():
    key_file().write_text(newer := '{"format": 2, "vault": []}')
    with pytest.raises(UsageError, match="newer Orbit"):
        store_key("SOME_KEY", "not-a-real-key")
    assert key_file().read_text() == newer


def test_settings_may_name_their_format(project):
    project.write("orbit.toml", "format = 1\nrounds = 2\n")
    settings, notices = load_settings(project.root)
    assert (settings.rounds, notices) == (2, [])
    project.write("orbit.toml", "format = 2\nlater = true\n")
    with pytest.raises(UsageError, match=r"orbit\.toml was written by a newer Orbit"):
        load_settings(project.root)


@pytest.mark.parametrize("text", ['{"format": 2}', '{"form', "[]"])
def test_a_newer_or_damaged_mark_grants_no_trust(project, text):
    set_trusted(project.root, True)
    (mark,) = folders.data().glob("trusted/*")
    mark.write_text(text)
    assert not is_trusted(project.root)


async def test_a_store_that_fails_gives_a_result_with_the_cure(project, model, orbit, home):
    project.write("a.py", "x = 1\n")
    with contextlib.closing(sqlite3.connect(home / "data" / "runs.sqlite")) as database:
        database.execute("DROP TABLE runs")
    result = await orbit.explain("a.py")
    assert (result.status, result.bad_input) == ("failed", True)
    assert "runs.sqlite" in result.error and "move it aside" in result.error


def test_processes_that_start_together_share_a_new_store():
    script = (
        "import sys, filelock; from orbit_lsp.store.database import Database; print(flush=True)\n"
        f"sys.stdin.read(); Database('notes', [{FIRST}]).execute('INSERT INTO notes VALUES (1)')"
    )
    command, pipes = (
        [sys.executable, "-c", script],
        dict.fromkeys(["stdin", "stdout"], subprocess.PIPE),
    )
    processes = [subprocess.Popen(command, **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 4
    assert Database("notes", [FIRST]).query("SELECT count(*) FROM notes") == [(4,)]
