"""Whole requests through the Python API, with a scripted model."""

import asyncio
import json
import threading

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.core.events import Text
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.problems import Diagnostic
from tests.support.model_server import Scripted, code

ONE = "def f():\n    return 1\n"
TWO = "def f():\n    return 2\n"
FORTY = "".join(f"x{n} = {n}\n" for n in range(40))


@pytest.fixture
async def proposal(project, model, orbit):
    project.write("a.py", f"{ONE}\n\nLAST = 0\n")
    model.say(code(TWO))
    return await orbit.edit("a.py::f", "Return 2")


async def test_an_edit_is_proposed_applied_and_undone(project, orbit, proposal):
    assert (proposal.status, proposal.verdict, proposal.files) == (
        "completed",
        "unchecked",
        ["a.py"],
    )
    assert proposal.diff.startswith("--- a/a.py\n+++ b/a.py\n")
    assert project.read("a.py").startswith(ONE)
    assert (await orbit.apply(proposal)).applied
    project.write("a.py", project.read("a.py") + "LATER = 1\n")
    await orbit.undo()
    assert project.read("a.py") == f"{ONE}\n\nLAST = 0\nLATER = 1\n"


async def test_a_stored_run_applies_later_on_moved_lines(project, proposal):
    project.write("a.py", "import os\n\n" + project.read("a.py"))
    async with Orbit(project.root) as later:
        await later.apply()
        with pytest.raises(UsageError, match="is applied"):
            await later.apply(proposal.id)
    assert project.read("a.py") == f"import os\n\n{TWO}\n\nLAST = 0\n"


async def test_undo_never_overwrites_later_work(project, orbit, proposal):
    await orbit.apply(proposal)
    project.write("a.py", "def f():\n    return 3\n")
    with pytest.raises(Conflict):
        await orbit.undo(proposal)
    assert project.read("a.py") == "def f():\n    return 3\n"


async def test_a_change_that_the_user_made_by_hand_is_not_ours_to_undo(project, orbit, proposal):
    project.write("a.py", project.read("a.py").replace(ONE, TWO))
    with pytest.raises(Conflict, match="already read that way"):
        await orbit.apply(proposal)


@pytest.mark.parametrize("is_home", [True, False])
async def test_a_folder_that_is_no_project_is_not_indexed_unasked(
    project, model, home, monkeypatch, is_home
):
    project.write("a.py", "from b import g\nx = g()\n")
    model.say("Fine.")
    async with Orbit(project.root, prewarm=True) as orbit:
        if is_home:
            monkeypatch.setenv("HOME", str(project.root))
            await orbit.explain("a.py:2")
        await orbit.prewarm("a.py:2")
    assert (bool(model.requests), list(home.rglob("index-*"))) == (True, [])


async def test_a_commit_holds_only_our_change(project, orbit, proposal):
    project.write("staged.py", "")
    project.commit_all()
    project.write("staged.py", "staged = 1\n")
    project.git("add", "staged.py")
    project.write("a.py", project.read("a.py") + "UNSTAGED = 1\n")
    await orbit.apply(proposal, commit=True)
    assert project.git("show", "--format=%s", "--name-only").split() == ["Return", "2", "a.py"]
    assert project.git("show", "HEAD:a.py") == f"{TWO}\n\nLAST = 0\n"
    assert project.git("status", "--short") == " M a.py\nM  staged.py\n"


async def test_a_follow_up_builds_on_the_proposal(project, model, orbit, proposal):
    model.say(code('def f():\n    """Two."""\n    return 2\n'))
    refined = await orbit.refine("Add a docstring")
    assert "return 2" in model.prompts[-1]
    assert "LAST" not in model.prompts[-1]
    await orbit.apply(refined)
    assert project.read("a.py") == 'def f():\n    """Two."""\n    return 2\n\n\nLAST = 0\n'


async def test_a_follow_up_sees_the_region_and_not_its_new_import(project, model, orbit):
    project.write("a.py", f"A = 0\n\n\n{ONE}")
    model.say(code("def f():\n    return math.pi\n"), code("def f():\n    return math.e\n"))
    await orbit.apply(await orbit.edit("a.py::f", "Return pi"))
    await orbit.apply(await orbit.refine("Make it e"))
    assert project.read("a.py") == "import math\n\nA = 0\n\n\ndef f():\n    return math.e\n"


async def test_an_explanation_streams_without_its_reasoning(project, model, orbit):
    project.write("a.py", ONE)
    model.say(Scripted(["<thi", "nk>Hm.</think>", "It returns", " one."]))
    run = orbit.explain("a.py:2")
    pieces = [event.text async for event in run if isinstance(event, Text)]
    result = await run
    assert (pieces, result.status, result.answer) == (
        ["It", " returns", " one."],
        "answered",
        "It returns one.",
    )


async def test_fix_quotes_the_diagnostics_of_its_region(project, model, orbit):
    project.write("a.py", f"{ONE}\n\nLAST = 0\n")
    model.say(code(TWO))
    await orbit.fix("a.py:2", diagnostics=[Diagnostic(2, "off by one"), Diagnostic(5, "elsewhere")])
    assert "In `return 1`: off by one" in model.prompts[0]
    assert "elsewhere" not in model.prompts[0]


async def test_fix_finds_a_missing_import_by_itself(project, model, orbit):
    project.write("a.py", body := "def f():\n    return os.getcwd()\n")
    model.say(code(body))
    await orbit.apply(await orbit.fix("a.py::f"))
    assert project.read("a.py") == f"import os\n\n\n{body}"


async def test_the_prompt_shows_imports_and_signatures_in_use(project, model, orbit):
    project.write("tax.py", "def vat(amount, rate=0.2):\n    return 0\n\n\ndef unused(): ...\n")
    project.write(
        "a.py",
        "from tax import vat\n\n\ndef cents(x): ...\n\n\ndef f():\n    return vat(cents(1))\n",
    )
    model.say("Fine.")
    await orbit.search("warm the index")
    await orbit.explain("a.py::f")
    for shown in ("from tax import vat", "def vat(amount, rate=0.2)", "def cents(x)"):
        assert shown in model.prompts[0]
    assert "unused" not in model.prompts[0]


@pytest.mark.parametrize("finish", ["length", None])
async def test_truncated_reply(project, model, orbit, finish):
    project.write("a.py", FORTY)
    model.say(Scripted([code(FORTY[:84])], finish))
    result = await orbit.edit("a.py", "Remove what is not needed")
    assert (result.status, result.diff, len(model.requests)) == ("failed", None, 3)
    assert "cut off" in result.error
    if finish:
        assert model.requests[1]["max_tokens"] > model.requests[0]["max_tokens"]


async def test_a_bad_reply_is_retried_with_the_reason(project, model, orbit):
    project.write("a.py", ONE)
    model.say(code("def f(:\n"), code(TWO))
    assert (await orbit.edit("a.py", "Return 2")).status == "completed"
    assert "not valid syntax" in model.prompts[1]


async def test_client_side_truncation(project, model):
    text = "".join(f"value_{n} = compute({n})\n" for n in range(450))
    project.write("a.py", text)
    model.say(code(text.replace("(449)", "(0)")))
    async with Orbit(project.root, context_size=8000) as orbit:
        assert (await orbit.edit("a.py", "Pass 0 last")).status == "completed"
    assert text in model.prompts[0]
    assert model.requests[0]["max_tokens"] < 5000
    async with Orbit(project.root, context_size=2000) as orbit:
        assert "does not fit" in (await orbit.edit("a.py", "Pass 0 last")).error
    assert len(model.requests) == 1


async def test_path_in_reply(project, model, orbit):
    project.write("old code/util.py", ONE)
    for header in ("python old code/util.py", "python other.py"):
        model.say(code(TWO, header))
        assert (await orbit.edit("old code/util.py", "Return 2")).files == ["old code/util.py"]


@pytest.mark.parametrize("in_git", [True, False])
async def test_symlink_escape(project, model, orbit, in_git):
    note = project.write("../other/note.txt", "MARKER_OUT\n")
    (project.root / "docs").symlink_to("../other")
    (project.root / "link.txt").symlink_to(note)
    if in_git:
        project.commit_all()
    model.say(code("changed\n"))
    assert await orbit.search("MARKER_OUT") == []
    for target in ("docs/note.txt", "link.txt", "../other/note.txt"):
        assert "outside the workspace" in (await orbit.edit(target, "Change it")).error
    plan = Plan(tasks=[Task(action="create", target="docs/new.txt", instruction="Write it")])
    assert "outside the workspace" in (await orbit.refactor(plan=plan.to_toml())).error
    assert (model.requests, note.read_text()) == ([], "MARKER_OUT\n")


@pytest.mark.parametrize("ignored", [True, False])
async def test_secret_sent(project, model, orbit, home, ignored):
    project.write(".env.staging", "DB_PASS=MARKER_FAKE_1\n")
    project.write(".gitignore", ".env*\n" * ignored)
    project.write("db.py", 'def database():\n    return connect(password="MARKER_FAKE_2")\n')
    project.commit_all()
    model.say("It connects.")
    assert [hit.path for hit in await orbit.search("database DB_PASS MARKER_FAKE_1")] == ["db.py"]
    assert (await orbit.explain(".env.staging")).bad_input
    assert (await orbit.explain("db.py", "How is the database configured?")).answer
    await orbit.refactor("Tidy the database settings in .env.staging and db.py", plan_only=True)
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"marker_fake" not in stored.lower()
    assert "MARKER_FAKE" not in json.dumps(model.requests)


@pytest.mark.parametrize("saved", [True, False])
async def test_stale_context(project, model, saved):
    project.write("a.py", old := "RATE = 1\n\n\ndef f():\n    return RATE\n")
    buffers = {}
    model.say("Fine.")
    async with Orbit(project.root, buffers=lambda: buffers) as orbit:
        await orbit.index()
        new = old.replace("RATE = 1", "RATE = 2  # doubled")
        project.write("a.py", new) if saved else buffers.update({"a.py": new})
        await orbit.explain("a.py::f")
        assert [hit.start for hit in await orbit.search("doubled")] == [1]
    assert "RATE = 2" in model.prompts[0]
    assert "RATE = 1" not in model.prompts[0]


@pytest.mark.parametrize("how", ["run", "store", "budget"])
async def test_a_run_can_be_stopped(project, model, orbit, how):
    project.write("a.py", ONE)
    model.say(Scripted(["```", "never"], hold=threading.Event()))
    run = orbit.edit("a.py", "Return 2", budget=0.5 if how == "budget" else None)
    if how != "budget":
        await asyncio.to_thread(model.asked.wait)
        run.cancel() if how == "run" else orbit.history.cancel(None)
    result = await run
    assert result.status == orbit.history.find(run.id).result.status
    assert result.status == "cancelled" if how != "budget" else "budget" in result.error


async def test_bytes_of_another_encoding_survive_a_stored_run(project, model, orbit):
    project.write("a.py", b"# caf\xe9\r\nx = 1\r\n")
    model.say(code("x = 2\n"))
    result = await orbit.edit("a.py:2", "Make it 2")
    assert json.loads(result.model_dump_json())["status"] == "completed"
    await orbit.apply(result.id)
    assert (project.root / "a.py").read_bytes() == b"# caf\xe9\r\nx = 2\r\n"


async def test_a_change_applies_to_all_files_or_none(project, model, orbit):
    project.write("a.py", ONE)
    project.write("b.py", ONE)
    model.say(code(TWO))
    plan = Plan(tasks=[Task(target=name, instruction="Return 2") for name in ("a.py", "b.py")])
    result = await orbit.refactor(plan=plan.to_toml())
    project.write("b.py", "def f():\n    return 3\n")
    with pytest.raises(OrbitError, match=r"b\.py has changed"):
        await orbit.apply(result)
    assert project.read("a.py") == ONE
