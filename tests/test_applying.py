"""Applying and undoing lose nothing, whatever goes wrong on the way."""

import asyncio
import json
import os
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.runs.history import History
from orbit_lsp.workspace.journal import Journal
from orbit_lsp.workspace.writing import Writing
from tests.conftest import ORBIT
from tests.support.editing import editor_on
from tests.support.model_server import code
from tests.support.proposals import contents, propose

KILLS = Path(__file__).parents[1] / "benchmarks" / "kills.py"
OLD, NEW = "one\ntwo\nthree\n", "ONE\ntwo\nthree\n"
CHANGE = (
    FileChange("a.sh", OLD, NEW),
    FileChange("deep/er/b.py", None, "made\n"),
    FileChange("c.py", "gone\n", None, mode=0o600),
    FileChange("e.py", OLD, NEW, "d.py"),
    FileChange("f.py", OLD, NEW),
)
WRITTEN = {"a.sh": NEW, "deep/er/b.py": "made\n", "e.py": NEW, "f.py": NEW}
NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]

needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*NAMESPACE, "true"]).returncode != 0,
    reason="Only Linux lets a test have a disk or a user of its own",
)


@pytest.fixture
def history(project):
    for file in CHANGE:
        if file.before:
            project.write(file.old_path, file.before)
    return History(project.root)


@pytest.fixture
def run(history):
    return propose(history, *CHANGE)


def texts(project):
    return {name: data.decode() for name, data in contents(project.root).items() if data}


def mode_of(file):
    return stat.S_IMODE(file.stat().st_mode)


def test_modes_and_links_survive_both_ways(project, history, run):
    root = project.root
    for name, mode in {"a.sh": 0o2750, "c.py": 0o600, "d.py": 0o711}.items():
        (root / name).chmod(mode)
    (root / "pointer").symlink_to("a.sh")
    (root / "twin").hardlink_to(root / "d.py")
    os.utime(root / "a.sh", (1, 1))
    before = contents(root)
    history.apply(run)
    assert texts(project) == WRITTEN | {"pointer": NEW, "twin": NEW}
    assert (root / "twin").samefile(root / "e.py") and (root / "pointer").is_symlink()
    assert [mode_of(root / name) for name in ("a.sh", "e.py")] == [0o2750, 0o711]
    assert (root / "a.sh").stat().st_mtime > 1
    history.undo(run)
    assert contents(root) == before and (root / "twin").samefile(root / "d.py")
    assert [mode_of(root / name) for name in ("a.sh", "c.py", "d.py")] == [0o2750, 0o600, 0o711]


def test_an_edit_through_a_link_changes_its_target(project, model):
    project.write("real/a.py", b"\xef\xbb\xbf# caf\xe9\r\nx = 1\r\ny = 1")
    (project.root / "link.py").symlink_to("real/a.py")
    model.say(code("x = 2\n"))
    assert project.cli("edit", "link.py:2", "Make it 2", "--apply", "--json").returncode == 0
    assert (project.root / "link.py").is_symlink()
    assert (project.root / "real/a.py").read_bytes() == b"\xef\xbb\xbf# caf\xe9\r\nx = 2\r\ny = 1"


def test_two_names_of_one_file_must_agree(project, history):
    (project.root / "twin").hardlink_to(project.root / "a.sh")
    edit, before = CHANGE[0], contents(project.root)
    with pytest.raises(Conflict, match="twin has changed"):
        history.apply(propose(history, edit, replace(edit, path="twin", after="other\n")))
    assert contents(project.root) == before
    history.apply(propose(history, edit, replace(edit, path="twin")))
    assert (project.read("a.sh"), project.read("twin")) == (NEW, NEW)


@pytest.mark.parametrize(
    "later",
    [
        {"a.sh": "Mine\ntwo\nthree\n"},
        {"deep/er/b.py": "made\nand mine\n"},
        {"c.py": "back, and mine\n"},
        {"d.py": "mine\n"},
    ],
)
def test_undo_is_refused_whole_where_later_work_is_in_its_way(project, history, run, later):
    history.apply(run)
    for name, text in later.items():
        project.write(name, text)
    with pytest.raises(Conflict):
        history.undo(run)
    assert (texts(project), history.find(run).result.applied) == (WRITTEN | later, True)


def test_undo_takes_later_work_along_and_leaves_a_folder_in_use(project, history, run):
    history.apply(run)
    project.write("e.py", f"{NEW}mine\n")
    project.write("deep/mine.py", "mine\n")
    history.undo(run)
    assert (project.read("d.py"), project.read("deep/mine.py")) == (f"{OLD}mine\n", "mine\n")
    assert not (project.root / "deep/er").exists()


def test_an_error_at_any_step_changes_no_file(project, history, run, monkeypatch):
    (project.root / "twin").hardlink_to(project.root / "f.py")
    before, left = contents(project.root), 0

    def failing(real):
        def call(*arguments, **keywords):
            nonlocal left
            if (left := left - 1) == 0:
                raise OSError(5, "Input/output error")
            return real(*arguments, **keywords)

        return call

    for name in ("fsync", "replace", "rename"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    for step in range(1, 16):
        left = step
        with pytest.raises(OrbitError, match=r"Input/output error\. No file was changed"):
            history.apply(run)
        assert contents(project.root) == before
    assert history.apply(run).result.applied


def test_a_run_that_cannot_be_stored_as_applied_is_not_applied(project, history, run, monkeypatch):
    def refuse(_):
        raise UsageError("The disk is full.")

    before = contents(project.root)
    monkeypatch.setattr(history.store, "save", refuse)
    with pytest.raises(UsageError, match="disk is full"):
        history.apply(run)
    assert contents(project.root) == before


def test_a_save_while_a_change_is_staged_is_kept(project, history, run, monkeypatch):
    def stage_then_save(writing, stage=Writing.stage):
        stage(writing)
        project.write("f.py", f"{NEW}mine\n")

    before = texts(project)
    monkeypatch.setattr(Writing, "stage", stage_then_save)
    with pytest.raises(Conflict, match=r"f\.py has changed just now"):
        history.apply(run)
    assert texts(project) == before | {"f.py": f"{NEW}mine\n"}


def test_a_read_only_file_stops_the_whole_change(project, history, run):
    (project.root / "d.py").chmod(0o444)
    before = contents(project.root)
    with pytest.raises(OrbitError, match=r"d\.py: the file is read-only"):
        history.apply(run)
    assert contents(project.root) == before


@needs_namespaces
def test_so_does_a_read_only_folder_for_a_user_who_is_not_root(project, history):
    project.write("locked/x.py", OLD).parent.chmod(0o555)
    run = propose(history, *CHANGE, FileChange("locked/x.py", OLD, None))
    before = contents(project.root)
    command = ["unshare", "--map-user=1000", "--map-group=1000", ORBIT, "runs", "apply", run]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert "locked/x.py: Permission denied. No file was changed." in done.stderr
    assert (done.returncode, contents(project.root)) == (1, before)


@needs_namespaces
def test_a_disk_that_is_really_full(project):
    """The workspace and the stores share it, and it has one more free page at each try."""
    script = 'mount -t tmpfs -o size=2m full "$1" && exec "$0" -m tests.support.full_disk "$1"'
    command = [*NAMESPACE, "sh", "-c", script, sys.executable, project.root]
    tries = json.loads(subprocess.check_output(command, cwd=KILLS.parents[1]))
    *refused, last = tries
    assert {(files, applied) for _, files, applied in refused} == {("old", False)}
    assert last == [None, "new", True]
    assert all("space" in error for error, _, _ in refused)
    for place in ("journal", "big.py", "runs.sqlite"):
        assert any(place in error for error, _, _ in refused)


@pytest.mark.skipif(sys.platform == "win32", reason="It forks")
@pytest.mark.parametrize("options", [["--each-step"], ["--kills", "10"]])
def test_kills_leave_every_file_old_or_every_file_new(options):
    done = subprocess.check_output([sys.executable, KILLS, "--edits", "0", *options])
    summary = json.loads(done)
    assert summary["faults"] == {} and summary["kills"] >= 10
    if "--each-step" in options:
        assert summary["phases"].keys() == {"outside", "staging", "swapping", "written"}


@pytest.fixture
def die(history, run, monkeypatch):
    """Applies the run, and stops as a kill would once the named step of the writing is done."""

    def after(step):
        real = getattr(Writing, step)

        def dying(writing):
            real(writing)
            raise SystemExit

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Writing, step, dying)
            patch.setattr(Journal, "_take_back", lambda *_: None)
            history.apply(run)

    return after


def test_recovery_keeps_what_was_written_after_the_kill(project, history, run, die):
    before = texts(project)
    die("swap")
    later = {"a.sh": f"{NEW}mine\n", "f.py": "Mine\ntwo\nthree\n", "deep/er/b.py": "mine\n"}
    for name, text in later.items():
        project.write(name, text)
    for spare in project.root.rglob(".orbit-*"):  # As `git clean` would.
        spare.unlink()
    done = project.cli("runs", "list")
    assert texts(project) == before | later | {"a.sh": f"{OLD}mine\n"}
    assert mode_of(project.root / "c.py") == 0o600
    assert (
        "is taken back. Edited since, and left as you have it: f.py, deep/er/b.py." in done.stderr
    )
    assert history.find(run).result.notes == [done.stderr.strip()]


def test_recovery_mends_a_file_that_was_torn_in_place(project, history, run, die):
    (project.root / "twin").hardlink_to(project.root / "f.py")
    before = contents(project.root)
    die("swap")
    project.write("f.py", NEW[:2] + OLD[2:])
    history.recover()
    assert contents(project.root) == before


def test_recovery_leaves_a_change_that_the_user_then_made_by_hand(project, history, run, die):
    before = texts(project)
    die("stage")
    project.write("a.sh", NEW)
    history.recover()
    assert texts(project) == before | {"a.sh": NEW}


async def test_a_server_that_was_already_running_recovers_before_its_next_run(
    project, orbit, model, die
):
    die("swap")
    model.say("Fine.")
    await orbit.explain("a.sh")
    assert OLD in model.prompts[0]


def test_a_journal_from_a_newer_orbit_is_left_alone(project, home, die):
    die("swap")
    (entry,) = home.glob("data/journal/*.swapping")
    entry.write_text(json.dumps({"format": 2}))
    before = contents(project.root)
    with pytest.raises(UsageError, match="newer Orbit"):
        History(project.root)
    assert (contents(project.root), entry.exists()) == (before, True)


async def test_two_editors_and_the_command_line_at_once(project, model):
    names = ["first", "second", "third", "fourth"]
    source = "\n\n".join(f"def {name}():\n    return 0\n" for name in names)
    project.write("a.py", source)
    history = History(project.root)
    edits = [source.replace(f"{n}():\n    return 0", f"{n}():\n    return 1") for n in names]
    runs = [propose(history, FileChange("a.py", source, text)) for text in edits]

    async def cli(*arguments):
        return (await asyncio.to_thread(project.cli, "runs", *arguments)).returncode

    async with editor_on(project) as one, editor_on(project) as other:
        for editor in (one, other):
            editor.open("a.py")
        *statuses, _, _ = await asyncio.gather(
            *(cli("apply", run) for run in (runs[2], runs[2], runs[3])),
            one.command("apply", id=runs[0]),
            other.command("apply", id=runs[1]),
        )
        assert sorted(statuses) == [0, 0, 2]
        assert [editor.text("a.py") for editor in (one, other)] == edits[:2]
        assert project.read("a.py") == "return 1".join(source.rsplit("return 0", 2))
        listed = (await other.command("runs"))["runs"]
        assert [run["applied"] for run in listed] == [True] * 4
        with pytest.raises(Exception, match="is applied"):
            await other.command("apply", id=runs[0])
        with pytest.raises(Conflict, match="already read that way"):  # It is only in a buffer.
            history.undo(runs[0])
        await one.command("undo", id=runs[0])
        assert one.text("a.py") == source
