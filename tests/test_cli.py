import json
import os
import pty
import signal
import subprocess
import threading

import pytest

from orbit_lsp.cli.arguments import parse
from orbit_lsp.core.events import Progress
from orbit_lsp.index import client
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workspace.snapshot import Snapshot
from tests.conftest import ORBIT
from tests.support.model_server import Scripted, code

ONE, TWO, THREE = (f"def f():\n    return {n}\n" for n in (1, 2, 3))


@pytest.fixture(autouse=True)
def files(project, model):
    project.write("pkg/a.py", ONE)
    project.commit_all()
    model.say(code(TWO))


def on_a_terminal(project, typed, *arguments):
    """Runs the command on a pseudo-terminal, and returns all that it showed."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [ORBIT, *arguments], cwd=project.root, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    os.write(ours, typed.encode())
    shown = b""
    try:
        while piece := os.read(ours, 4096):
            shown += piece
    except OSError:
        pass
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def test_a_piped_edit_prints_a_patch_and_writes_nothing(project):
    done = project.cli("edit", "pkg/a.py::f", "Return 2")
    assert (done.returncode, project.read("pkg/a.py")) == (0, ONE)
    project.git("apply", stdin=done.stdout.encode())
    assert project.read("pkg/a.py") == TWO


def test_json_is_one_object(project):
    result = json.loads(project.cli("fix", "pkg/a.py:2", "-m", "Wrong", "--json", "--apply").stdout)
    assert (result["status"], result["files"], result["applied"]) == (
        "completed",
        ["pkg/a.py"],
        True,
    )
    assert list(result["metrics"]) == [
        "seconds",
        "prompt_tokens",
        "cached_tokens",
        "generated_tokens",
        "drafted",
        "accepted",
        "skipped_lines",
        "check_seconds",
        "model_seconds",
        "wait_seconds",
        "load_seconds",
        "read_seconds",
        "decode_seconds",
    ]


def test_runs_are_listed_applied_committed_and_undone(project):
    run_id = json.loads(project.cli("edit", "pkg/a.py", "Return 2", "--json").stdout)["id"]
    assert run_id in project.cli("runs", "list").stdout
    assert "+    return 2" in project.cli("runs", "show").stdout
    assert project.cli("runs", "apply", run_id, "--commit").returncode == 0
    assert project.git("show", "HEAD:pkg/a.py") == TWO
    assert (project.cli("runs", "undo").returncode, project.read("pkg/a.py")) == (0, ONE)
    assert project.cli("runs", "undo").returncode == 2


def test_a_subfolder_belongs_to_its_project(project):
    command = [ORBIT, "edit", "a.py", "Return 2", "--json"]
    done = subprocess.run(command, cwd=project.root / "pkg", capture_output=True)
    assert json.loads(done.stdout)["files"] == ["pkg/a.py"]


def test_a_plan_is_printed_edited_and_followed(project):
    plan = project.cli("refactor", "Rename f to g", "--plan-only").stdout
    plan = plan.replace('"g"', '"h"')
    assert project.cli("refactor", "--plan", "-", "--apply", stdin=plan).returncode == 0
    assert project.read("pkg/a.py") == ONE.replace("f()", "h()")


def test_a_terminal_shows_the_diff_and_takes_a_follow_up(project, model):
    model.say(code(TWO), code(THREE))
    shown = on_a_terminal(project, "Make it 3\ny\n", "edit", "pkg/a.py", "Return 2")
    assert ("\x1b[32m+    return 2" in shown, project.read("pkg/a.py")) == (True, THREE)


def test_a_plan_opens_in_the_users_editor(project, monkeypatch):
    monkeypatch.setenv("VISUAL", "perl -pi -e 's/^to = .g./to = \"h\"/'")
    on_a_terminal(project, "e\n\ny\n", "refactor", "Rename f to g")
    assert project.read("pkg/a.py") == ONE.replace("f()", "h()")


def test_no_color_leaves_a_diff_plain(project, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    edit = ("edit", "pkg/a.py", "Return 2")
    assert "\x1b[32m+    return 2" in on_a_terminal(project, "n\n", *edit)
    monkeypatch.setenv("NO_COLOR", "1")
    shown = on_a_terminal(project, "n\n", *edit)
    assert "+    return 2" in shown and "\x1b" not in shown


def test_a_slow_command_with_no_steps_shows_that_it_works(project, model):
    model.say(Scripted(["Hi"], hold=(hold := threading.Event())))
    ours, theirs = pty.openpty()
    with subprocess.Popen([ORBIT, "doctor"], cwd=project.root, stderr=theirs):
        shown = os.read(ours, 100)
        hold.set()
    os.close(ours)
    os.close(theirs)
    assert shown == b"Working"


async def test_a_long_wait_for_the_index_is_told(project, monkeypatch):
    monkeypatch.setattr(client, "_SILENT_SECONDS", 0)
    events = []
    index = client.IndexClient(indexer_service(project.root), Snapshot(project.root), events.append)
    assert await index.mentions("f") == ["pkg/a.py"]
    assert events == [Progress("Reading the workspace")]


def test_a_reply_cannot_drive_the_terminal(project, model):
    model.say("Fine.\x1b]0;title\x07")
    assert "\x1b" not in on_a_terminal(project, "", "explain", "pkg/a.py")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["edit", "pkg/b.py", "x"], 2, "Did you mean 'pkg/a.py'"),
        (["edit", "pkg/a.py", " "], 2, "needs an instruction"),
        (["explain", "pkg/a.py", "-C", "missing"], 2, "no folder"),
        (["explain", "pkg/a.py", "--profile", "none"], 2, "No profile"),
        (["refactor", "--plan", "missing.toml"], 2, "missing.toml"),
        (["edit", "pkg/a.py", "Change it"], 1, "unchanged"),
    ],
)
def test_exit_statuses(project, model, arguments, status, message):
    model.say(code(ONE))
    done = project.cli(*arguments, "--json")
    assert (done.returncode, message in json.loads(done.stdout)["error"]) == (status, True)
    assert "Traceback" not in done.stderr


def test_a_refusal_comes_last_and_spells_a_target_as_given(project):
    hunt, explain = project.cli("hunt", "none.py"), project.cli("explain", "pkg/a.py:99")
    assert hunt.stderr.splitlines()[-1].startswith("orbit: There is no file")
    assert "orbit: pkg/a.py:99 is out of range" in explain.stderr


def test_with_no_command_it_lists_them(project):
    assert project.cli().stdout == project.cli("--help").stdout != ""


def test_options_may_stand_between_arguments():
    runs = parse(["runs", "apply", "--force", "7c0805eb"])
    hunt = parse(["hunt", "a.py", "--check", "make", "b.py"])
    assert (runs.command, runs.action, runs.id, runs.force) == ("runs", "apply", "7c0805eb", True)
    assert (hunt.paths, hunt.check) == (["a.py", "b.py"], "make")
    assert parse(["explain", "a.py", "--json", "Why?"]).question == "Why?"
    assert parse(["search", "--", "--force"]).query == "--force"


@pytest.mark.parametrize(
    ("option", "said"), [("--froce", "arguments: --froce"), ("--budget=soon", "a number above 0")]
)
def test_a_bad_option_gets_its_commands_usage(capsys, option, said):
    with pytest.raises(SystemExit):
        parse(["fix", option])
    error = capsys.readouterr().err
    assert error.startswith("usage: orbit fix") and said in error


def test_ctrl_c_cancels(project, model):
    model.say(Scripted(["It"], hold=threading.Event()))
    command = [ORBIT, "explain", "pkg/a.py", "--json"]
    process = subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE)
    model.asked.wait()
    process.send_signal(signal.SIGINT)
    assert (json.loads(process.communicate()[0])["status"], process.returncode) == (
        "cancelled",
        130,
    )


def test_search_index_status_trust_doctor_and_stop(project):
    project.write("orbit.toml", "threads = 1\n")
    assert project.cli("index", "--tree").stdout == "orbit.toml\npkg/a.py\n"
    hit = json.loads(project.cli("search", "-", "--json", stdin="f").stdout)["hits"][0]
    assert hit | {"score": 0} == {
        "path": "pkg/a.py",
        "symbol": "f",
        "start": 1,
        "end": 2,
        "score": 0,
    }
    assert "Ignored threads" in project.cli("doctor").stdout
    project.cli("trust")
    assert json.loads(project.cli("status", "--json").stdout)["trusted"]
    assert [project.cli("stop").stdout for _ in range(2)] == [
        "Stopped.\n",
        "Nothing was running.\n",
    ]
