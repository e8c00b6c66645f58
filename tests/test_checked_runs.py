"""Checks as users meet them: trust, rounds, evidence and slow suites, through each front."""

import hashlib
import json
import os
import pty
import subprocess

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Proposed
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.core.trust import is_trusted, set_trusted
from tests.conftest import ORBIT
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.editing import editor_on, span, until
from tests.support.model_server import code

pytestmark = needs_sandbox

GOOD, BAD = (
    code(f"def total(prices):\n    return {body}\n") for body in ("sum(prices, 0)", "max(prices)")
)
TARGET, CHANGE = "cart.py::total", "Use another way"


@pytest.fixture(autouse=True)
def cart(project, model):
    write_cart(project)
    model.say(GOOD)


@pytest.fixture
def gate(project, tmp_path):
    """Makes the project's check wait until `gate.touch()`."""
    (folder := tmp_path / "gate").mkdir()
    check = f"until [ -e {folder}/open ]; do sleep 0.05; done; {PYTEST}"
    project.write("orbit.toml", f"check = {json.dumps(check)}\nsandbox.read = ['{folder}']\n")
    set_trusted(project.root, True)
    return folder / "open"


def chooser(answer, asked):
    async def choose(question, options):
        asked.append(question)
        return answer

    return choose


async def test_a_failure_feeds_the_next_round(orbit, model):
    model.say(BAD, GOOD)
    result = await orbit.edit(TARGET, CHANGE, check=PYTEST)
    assert (result.status, result.verdict, "sum(prices, 0)" in result.diff) == (
        "completed",
        "passed",
        True,
    )
    assert ["assert 2 == 3" in prompt for prompt in model.prompts] == [False, True]


async def test_a_proposal_that_keeps_failing_is_never_shown_as_good(orbit, model, project):
    model.say(BAD)
    result = await orbit.edit(TARGET, CHANGE, check=PYTEST)
    assert (result.status, result.verdict, len(model.prompts)) == ("failed", "failed", 3)
    with pytest.raises(OrbitError, match="--force"):
        await orbit.apply(result)
    assert project.read("cart.py") == CART
    await orbit.apply(result, force=True)
    assert "max" in project.read("cart.py")


async def test_a_refactor_asks_again_only_where_the_failure_points(orbit, model, project):
    project.write("note.py", "def note():\n    return 1\n")
    crash = code("def total(prices):\n    return prices[9]\n")
    model.say(code("def note():\n    return 2\n"), crash, GOOD)
    plan = Plan(tasks=[Task(target=target, instruction=CHANGE) for target in ("note.py", TARGET)])
    result = await orbit.refactor(plan=plan.to_toml(), check=PYTEST)
    assert (result.verdict, result.files, len(model.prompts)) == (
        "passed",
        ["cart.py", "note.py"],
        3,
    )


@pytest.mark.parametrize(
    ("answer", "verdict", "questions"),
    [(0, "passed", 1), (1, "unchecked", 1), (None, "unchecked", 2)],
)
async def test_trust_is_asked_for_once(project, answer, verdict, questions, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(ORBIT)}:{os.environ['PATH']}")  # noqa: PTH120
    project.write("orbit.toml", f"check = {json.dumps(PYTEST)}")
    async with Orbit(project.root, choose=chooser(answer, asked := [])) as orbit:
        results = [await orbit.edit(TARGET, CHANGE) for _ in range(2)]
    assert ([result.verdict for result in results], len(asked)) == ([verdict] * 2, questions)
    assert is_trusted(project.root) == (answer == 0)
    assert (PYTEST if answer == 0 else "orbit trust") in results[0].check.summary


async def test_an_untrusted_workspace_cannot_open_the_sandbox(project, orbit, tmp_path):
    project.write("orbit.toml", f"sandbox.write = ['{tmp_path}']")
    await orbit.edit(TARGET, CHANGE, check=f"touch {tmp_path}/made")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("answer", "verdict"), [(0, "unchecked"), (1, "passed")])
async def test_with_no_sandbox_the_user_is_asked(project, monkeypatch, tmp_path, answer, verdict):
    (tmp_path / "bwrap").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    async with Orbit(project.root, choose=chooser(answer, asked := [])) as orbit:
        result = await orbit.edit(TARGET, CHANGE, check="rm test_cart.py; grep -q 0 cart.py")
    assert (result.verdict, "no sandbox" in asked[0]) == (verdict, True)
    assert (project.root / "test_cart.py").exists()
    assert "No sandbox works" in project.cli("doctor").stdout


async def test_a_secret_that_a_test_prints_goes_no_further(project, model):
    project.write(".env.staging", "DB_PASS=MARKER_FAKE_1\n")
    project.write(
        "test_env.py",
        "import cart\ndef test_env():\n    assert cart.total([1, 2]) == 3, open('.env.staging').read()[8:]\n",
    )
    model.say(BAD)
    async with Orbit(project.root, sandbox={"read": [".env.staging"]}) as orbit:
        result = await orbit.edit(TARGET, CHANGE, check=f"{PYTEST} test_env.py")
        store = orbit.history.store
        said = [
            result.model_dump_json(),
            *model.prompts,
            *map(store.output, store.evidence(result.id)),
        ]
    assert "«hidden»" in model.prompts[1]
    assert "MARKER_FAKE_1" not in "".join(said)


async def test_a_verdict_does_not_outlive_a_merge(orbit, project):
    result = await orbit.edit(TARGET, CHANGE, check=PYTEST)
    project.write("cart.py", CART + "\nsum = max\n")
    assert (result.verdict, (await orbit.apply(result)).verdict) == ("passed", "unchecked")


async def test_a_budget_that_ends_in_the_check_leaves_no_usable_result(orbit, gate):
    result = await orbit.edit(TARGET, CHANGE, budget=4)
    assert (result.status, result.verdict, result.files) == ("failed", "unchecked", ["cart.py"])


async def test_a_slow_check_shows_the_diff_and_its_verdict_follows(orbit, gate, model, project):
    model.say(BAD, GOOD)
    run = orbit.edit(TARGET, CHANGE)
    async for event in run:
        if isinstance(event, Proposed) and not gate.exists():
            assert (event.result.verdict, "max(prices)" in event.result.diff) == (None, True)
            await orbit.apply(event.result)
            gate.touch()
    result = await run
    assert (result.verdict, result.applied, len(model.prompts)) == ("failed", True, 1)
    await orbit.undo()
    assert project.read("cart.py") == CART


def test_the_command_line_holds_back_what_failed(project, model):
    model.say(BAD)
    done = project.cli("edit", TARGET, CHANGE, "--check", PYTEST, "--apply")
    assert (done.returncode, done.stdout, project.read("cart.py")) == (1, "", CART)
    assert "assert 2 == 3" in done.stderr
    assert "+    return max" in project.cli("runs", "show").stdout
    assert project.cli("runs", "apply").returncode == 1


def test_the_command_line_keeps_evidence(project):
    result = json.loads(
        project.cli("edit", TARGET, CHANGE, "--check", PYTEST, "--apply", "--json").stdout
    )
    assert (result["verdict"], result["applied"]) == ("passed", True)
    listed = json.loads(project.cli("runs", "evidence", "--json").stdout)["evidence"]
    digest = result["check"]["evidence"]
    assert {"step": "candidate", "command": PYTEST, "hash": digest} in listed
    output = json.loads(project.cli("runs", "evidence", "--hash", digest[:8], "--json").stdout)[
        "output"
    ]
    assert (hashlib.sha256(output.encode()).hexdigest(), "2 passed" in output) == (digest, True)


def test_no_check_runs_nothing(project, gate):
    done = project.cli("edit", TARGET, CHANGE, "--no-check")
    assert (done.returncode, "checks are turned off" in done.stderr) == (0, True)


@pytest.mark.parametrize(("reply", "verdict"), [(GOOD, "passed"), (BAD, "failed")])
async def test_an_editor_gets_only_what_did_not_fail(project, model, reply, verdict):
    model.say(reply)
    async with editor_on(project) as editor:
        uri = editor.open("cart.py")
        editor.open(
            "test_cart.py",
            "from cart import *\ndef test_unsaved():\n    assert total([4, 5]) == 9\n",
        )
        result = await editor.command(
            "edit", uri=uri, range=span(1), instruction=CHANGE, check=PYTEST, wait=True
        )
    labels = [mark.label for edit in editor.edits for mark in edit.change_annotations.values()]
    assert (result["verdict"], [label.endswith("passed (1 passed).") for label in labels]) == (
        verdict,
        [True] * (reply == GOOD),
    )


async def test_an_editor_does_not_wait_for_a_slow_check(project, gate):
    async with editor_on(project) as editor:
        await editor.command("edit", uri=editor.open("cart.py"), range=span(1), instruction=CHANGE)
        (edit,) = await until(lambda: editor.edits)
        (mark,) = edit.change_annotations.values()
        assert mark.label.endswith("Still being checked.")
        gate.touch()
        await until(lambda: any("passed (2 passed)" in m.message for m in editor.client.messages))
        await editor.command("undo")
        assert (editor.text("cart.py"), len(editor.edits)) == (CART, 2)


async def test_a_yes_given_before_a_check_fails_applies_nothing(project, model, gate):
    model.say(BAD)
    async with editor_on(project, previews=False) as editor:

        async def answer_late(question):
            gate.touch()
            await until(lambda: editor.client.messages)
            return question.actions[0]

        editor.answer = answer_late
        await editor.command("edit", uri=editor.open("cart.py"), range=span(1), instruction=CHANGE)
        await until(lambda: any("was not applied" in m.message for m in editor.client.messages))
        assert editor.edits == []


def test_a_terminal_can_apply_before_the_verdict(project, gate):

    outer, inner = pty.openpty()
    command = [ORBIT, "edit", TARGET, CHANGE]
    with subprocess.Popen(
        command, cwd=project.root, stdin=inner, stdout=inner, stderr=inner
    ) as process:
        seen = b""
        for awaited, act in (
            (b"Still being checked", lambda: os.write(outer, b"y\n")),
            (b"The verdict follows", gate.touch),
            (b"Applied, passed", str),
        ):
            while awaited not in seen:
                seen += os.read(outer, 4096)
            act()
    assert (process.returncode, "sum(prices, 0)" in project.read("cart.py")) == (0, True)
