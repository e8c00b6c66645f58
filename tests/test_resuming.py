"""Going on with a run after a kill, a cancel or a failure."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import Counter

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Task
from tests.support.checking import needs_sandbox
from tests.support.missions import asked, modules, plan, returning, shown, states, task
from tests.support.model_server import Scripted, code

# The command line, killed outright once it has stored the n-th step.
DYING = """
import os, signal, sys
from orbit_lsp.__main__ import main
from orbit_lsp.store.steps import StepStore
left, put = int(sys.argv.pop(1)), StepStore.put
def dying(self, key, outcome):
    global left
    put(self, key, outcome)
    if not (left := left - (key != "usage")):
        os.kill(os.getpid(), signal.SIGKILL)
StepStore.put = dying
main()
"""


def learning(request):
    """Gets `b` right only once it has read the failure."""
    is_blind = "def b" in shown(request) and "b is not one" not in json.dumps(request)
    return returning(2 if is_blind else 1)(request)


@pytest.fixture(autouse=True)
def three(project, model):
    modules(project, "abc")
    model.say(learning)


@needs_sandbox
def test_a_kill_at_any_step_then_resume_gives_the_same_proposal(project, model):
    text = plan(task("a"), task("b", after="a"), task("c", False))
    assert killed_at_each_step(project, model, text) == (3, {"a": 1, "b": 2, "c": 1})


def test_so_does_a_kill_among_exact_steps_and_sites(project, model):
    model.say(lambda r: returning(1)(r) if "Return one" in json.dumps(r) else "Return zero now.")
    rename = Task(action="rename", target="a.py", to="z.py")
    text = plan(rename, Task(action="document", target="z.py::a"), task("b", False, alone=True))
    assert killed_at_each_step(project, model, text) == (2, {"a": 1, "b": 1})


def killed_at_each_step(project, model, text):
    """How many files the plan changes, and the model calls that it takes, killed or not."""
    whole = json.loads(project.cli("refactor", "--plan", "-", "--json", stdin=text).stdout)
    calls = Counter(asked(model))
    for step in range(1, 99):
        model.requests.clear()
        command = [sys.executable, "-c", DYING, str(step), "refactor", "--plan", "-"]
        died = subprocess.run(command, cwd=project.root, input=text.encode(), capture_output=True)
        if not died.returncode:
            break
        resumed = json.loads(project.cli("runs", "resume", "--json").stdout)
        assert (resumed["diff"], resumed["verdict"]) == (whole["diff"], whole["verdict"])
        assert Counter(asked(model)) == calls, f"after step {step}"
    assert 8 < step < 98
    return len(whole["files"]), calls


async def stopped(orbit, model, run):
    """Cancels the run while it waits for the model's last scripted reply."""
    waiting = len(model.replies)
    async for _ in run:
        if len(model.requests) >= waiting:
            run.cancel()
    assert (await run).status == "cancelled"


def hanging():
    return Scripted(["```python\n", "def x():\n", "    pass\n"], hold=threading.Event())


async def test_a_resumed_task_follows_its_lines_and_changed_files_are_redone(project, model, orbit):
    project.write("c.py", "def c():\n    return 0\n\n\ndef other():\n    return 0\n")
    model.say(returning(1), returning(1), hanging())
    tasks = task("a", False), task("b", False), task("c", False, target="c.py:1-2")
    await stopped(orbit, model, orbit.refactor(plan=plan(*tasks)))
    project.write("b.py", "def b():\n    return 0 + 0\n")
    project.write("c.py", "import os\n\n\n" + project.read("c.py"))
    model.say(returning(1))
    await orbit.apply(await orbit.resume())
    assert (asked(model)[3:], project.read("b.py")) == (["b", "c"], "def b():\n    return 1 + 0\n")
    assert project.read("c.py").split("return ")[1:] == ["1\n\n\ndef other():\n    ", "0\n"]


async def test_planning_is_not_repeated(model, orbit):
    edits = [{"action": "edit", "target": f"{n}.py", "instruction": f"Mend {n}"} for n in "ab"]
    model.say(json.dumps({"kind": "other"}), json.dumps({"tasks": edits}), returning(1), hanging())
    await stopped(orbit, model, orbit.refactor("Tidy a.py and b.py"))
    model.say(returning(1))
    result = await orbit.resume()
    assert (result.files, len(model.requests), result.tasks[1].after) == (
        ["a.py", "b.py"],
        5,
        ["t1"],
    )


async def test_a_sweep_and_an_edit_resume(model, orbit):
    model.say("Return zero at once.", hanging())
    run = orbit.refactor("Add docstrings to all functions")
    while len(model.requests) < 2:
        await asyncio.sleep(0.02)
    run.cancel()
    await run
    model.say("Return nothing much.")
    orbit.history.instruct(run.id, "Be brief")  # It changes every prompt, but no finished site.
    result = await orbit.resume(run.id)
    assert (result.diff.count("zero at once"), result.diff.count("nothing much")) == (1, 2)
    model.say(Scripted([], status=402, body={}))
    assert "quota" in (await orbit.edit("a.py", "Return one")).error
    model.say(code("def a():\n    return 1\n"))
    assert (await orbit.resume()).files == ["a.py"]


@needs_sandbox
async def test_a_blocked_mission_goes_on_with_an_instruction(project, model, orbit):
    def stubborn(request):
        is_right = "def b" not in shown(request) or "Mind the one" in json.dumps(request)
        return returning(1 if is_right else 2)(request)

    model.say(stubborn)
    result = await orbit.refactor(plan=plan(task("a"), task("b"), task("c", after="b")))
    assert states(result)["c"] == "blocked"
    model.requests.clear()
    orbit.history.instruct(result.id, "Mind the one")
    again = await orbit.resume(result)
    assert (again.id, set(states(again).values()), asked(model)) == (
        result.id,
        {"done"},
        ["b", "c"],
    )
    with pytest.raises(UsageError, match="nothing to resume"):
        orbit.resume(again)


@needs_sandbox
async def test_a_failed_whole_check_goes_on_with_an_instruction(model, orbit):
    model.say(lambda request: returning(1 if "Mind the one" in json.dumps(request) else 2)(request))
    check = f"{sys.executable} -B -c 'import a; assert a.a() < 2'"
    assert (await orbit.refactor(plan=plan(task("a", False)), check=check)).verdict == "failed"
    orbit.history.instruct(None, "Mind the one")
    assert (await orbit.resume()).verdict == "passed"


async def test_a_broken_reply_is_not_kept_and_nor_is_an_address(project, model, home):
    model.say(Scripted(["```python\n"], finish=None))
    async with Orbit(project.root, base_url=model.url.replace("//", "//me:hunter22@")) as orbit:
        assert "cut off" in (await orbit.edit("a.py", "Return one")).error
        model.say(returning(1))
        assert (await orbit.resume()).files == ["a.py"]
    assert not any(b"hunter22" in file.read_bytes() for file in (home / "data").glob("runs*"))


async def test_a_live_run_is_not_taken_over(project, model, orbit):
    model.say(hanging())
    run = orbit.edit("a.py", "Return one")
    async for _ in run:
        async with Orbit(project.root) as other:
            with pytest.raises(UsageError, match="is running"):
                other.resume(run.id)
        run.cancel()
        break
    await run


@needs_sandbox
async def test_a_refused_resume_leaves_the_run_as_it_was(project, model, orbit):
    model.say(lambda request: returning(2 if "def b" in shown(request) else 1)(request))
    result = await orbit.refactor(plan=plan(task("a"), task("b")))
    assert (await orbit.resume(plan="not a plan")).bad_input
    async with Orbit(project.root, workers=["nobody"]) as other:
        assert (await other.resume()).bad_input
    with pytest.raises(UsageError, match="takes no target"):
        orbit.resume(target="a.py")
    stored = orbit.history.find(result.id).result
    assert (stored.diff, stored.status) == (result.diff, "completed")
    assert states(await orbit.resume()) == {"a": "done", "b": "failed"}
