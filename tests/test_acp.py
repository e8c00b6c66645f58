"""`orbit acp` in a real process, driven by the protocol's own client."""

import asyncio
import base64
import json
import threading

import pytest
from acp import RequestError, schema

from orbit_lsp.core.trust import set_trusted
from orbit_lsp.gateway.acp_prompts import read_prompt
from orbit_lsp.workspace.snapshot import Snapshot
from tests.support.acp_editor import Editor
from tests.support.agent import Script
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.findings import FIXED, write_shop
from tests.support.model_server import Scripted, code

TOTAL = code("def total(prices):\n    return sum(prices, 0)\n")
BETTER = CART.replace("sum(prices)", "sum(prices, 0)")
EDIT = "/edit cart.py::total Start from zero"


@pytest.fixture
def editor(project, model):
    write_cart(project)
    set_trusted(project.root, False)
    return Editor(project)


async def test_answers_stream_and_follow_each_other(editor, model):
    model.say(Scripted(["It adds ", "prices, in cart.py:1."]), "No.")
    async with editor.opened():
        said = await editor.prompt("What does ", editor.mention("cart.py", "#L1:2"), " do?")
        assert said.startswith("It adds prices, in cart.py:1.") and said.count("It adds") == 1
        assert len(editor.told("agent_message_chunk")) > 1
        assert "sum(prices)" in model.prompts[0] and "len(items)" not in model.prompts[0]
        assert await editor.prompt("Does it round?") == "No."
        assert "It adds prices" in model.prompts[-1]
        picture = base64.b64encode(b"\x89PNG picture").decode()
        await editor.prompt(
            "And this?", schema.ImageContentBlock(data=picture, mime_type="image/png")
        )
        assert picture in json.dumps(model.requests[-1])
    [listed] = editor.told("available_commands_update")
    assert {"explain", "edit", "fix", "refactor", "hunt"} < {
        c.name for c in listed.available_commands
    }


async def test_bad_input_is_told_and_the_session_goes_on(editor, model, project):
    project.write(".env", "TOKEN=1\n")
    page = schema.ResourceContentBlock(name="page", uri="zed:///agent/thread/1")
    async with editor.opened():
        for parts, told in [
            (["/edt it"], "Did you mean 'edit'?"),
            (["/edit make it better"], "needs a file or selection"),
            (["/fix crt.py::total"], "Did you mean 'cart.py'?"),
            (["/edit cart.py"], "needs an instruction"),
            (["/explain", editor.mention(".env")], "holds secrets"),
            (["/explain", editor.mention("../other.py")], "outside the workspace"),
            (["Sum up", page], "Paste its text"),
            (["/refine more"], "nothing to refine"),
            (["/undo"], "Nothing has been applied"),
            (["/hunt absent"], "absent"),
            ([" "], "needs a question"),
        ]:
            assert told in await editor.prompt(*parts)
        with pytest.raises(RequestError, match="There is no folder"):
            await editor.agent.new_session(str(project.root / "absent"))
    assert not model.requests


@pytest.mark.parametrize(
    ("text", "target", "words"),
    [
        ("/edit cart.py::total Do as in |test_cart.py", "cart.py::total", "Do as in test_cart.py"),
        ("/edit |cart.py| Do as in test_cart.py", "cart.py", "Do as in test_cart.py"),
        ("/edit cart.py Say that this is cart.py", "cart.py", "Say that this is cart.py"),
        ("/edit Tidy |cart.py", "cart.py", "Tidy"),
        ("/fix `cart.py:2`: it crashes", "cart.py:2", "it crashes"),
    ],
)
def test_the_target_is_told_from_the_words(editor, project, text, target, words):
    blocks = [
        editor.mention(part) if number % 2 else schema.TextContentBlock(text=part)
        for number, part in enumerate(text.split("|"))
    ]
    prompt = read_prompt(blocks, Snapshot(project.root))
    assert (prompt.target, prompt.words) == (target, words)


def test_pasted_text_is_marked_as_code(project):
    pasted = schema.TextResourceContents(uri="zed:///selection", text="x = 1")
    block = schema.EmbeddedResourceContentBlock(resource=pasted)
    assert read_prompt([block], Snapshot(project.root)).text == "```\nx = 1\n```"


@pytest.mark.parametrize("head", [b"# caf\xe9\n", b""])
async def test_orbit_writes_where_the_editor_cannot_be_relied_on(editor, model, project, head):
    project.write("cart.py", head + CART.encode())
    editor.buffers["cart.py"] = shown = head.decode("latin-1") + CART
    model.say(TOTAL)
    async with editor.opened(reads=bool(head)):
        assert "Applied." in await editor.prompt(EDIT, answers=["Apply"])
    assert (project.root / "cart.py").read_bytes() == head + BETTER.encode()
    assert editor.buffers == {"cart.py": shown}


async def test_undo_passes_over_what_was_undone_elsewhere(editor, model, project, orbit):
    model.say(TOTAL, code("def total(prices):\n    return sum(prices, 1)\n"))
    async with editor.opened(reads=False, writes=False):
        for _ in range(2):
            await editor.prompt(EDIT, answers=["Apply"])
        await orbit.undo()
        assert await editor.prompt("/undo") == "Taken back."
    assert project.read("cart.py") == CART


async def test_being_terminated_cancels_the_run(editor, model, orbit):
    model.say(Scripted(["It adds the prices up, ", "slowly."], hold=threading.Event()))
    async with editor.opened():
        turn = asyncio.create_task(editor.prompt("/explain cart.py"))
        await editor.heard.wait()
        editor.process.terminate()
        await asyncio.gather(turn, editor.process.wait(), return_exceptions=True)
    assert (editor.process.returncode, orbit.history.find(None).result.status) == (0, "cancelled")


async def test_an_edit_joins_unsaved_text_and_can_be_undone(editor, model, project):
    saved = "\ufeff" + CART.replace("\n", "\r\n")
    project.write("cart.py", saved)
    editor.buffers["cart.py"] = "# unsaved\n" + CART
    model.say(TOTAL)

    async def typing():
        editor.buffers["cart.py"] += "# typed meanwhile\n"
        return "Apply"

    async with editor.opened():
        selection = editor.mention("cart.py", "#L2:3")
        said = await editor.prompt("/edit", selection, "Start from zero", answers=[typing])
        assert "Applied." in said
        assert editor.buffers["cart.py"] == f"# unsaved\n{BETTER}# typed meanwhile\n"
        await editor.prompt("/undo")
        assert editor.buffers["cart.py"] == f"# unsaved\n{CART}# typed meanwhile\n"
    [(call, options)] = editor.asked
    assert (call.title, call.kind) == ("Start from zero (unchecked)", "edit")
    assert options == {"Reject": "reject_once", "Apply": "allow_once"}
    assert "sum(prices, 0)" in call.content[-1].new_text
    assert project.read("cart.py") == saved


async def test_a_proposal_can_be_refined_documented_and_tested(editor, model):
    rounded = "def total(prices):\n    return round(sum(prices, 0))\n"
    documented = rounded.replace(":\n", ':\n    """The rounded sum."""\n')
    test = "def test_nothing():\n    assert total([]) == 0\n"
    model.say(TOTAL, *map(code, (rounded, documented, test)))
    async with editor.opened():
        await editor.prompt(EDIT, answers=["Reject"])
        for text in ("/refine Round it", "/document cart.py::total", "/tests cart.py::total"):
            assert "Applied." in await editor.prompt(text, answers=["Apply"])
    assert editor.buffers["cart.py"].startswith(documented)
    assert test in editor.buffers["test_cart.py"]


async def test_nothing_is_written_without_a_yes_or_over_typing(editor, model, project):
    model.say(TOTAL)

    async def typing():
        editor.buffers["cart.py"] = CART.replace("sum(", "max(")
        return "Apply"

    async with editor.opened():
        for answer in ("Reject", None):
            assert "Not applied" in await editor.prompt(EDIT, answers=[answer])
        assert not editor.buffers
        assert "changed in the same place" in await editor.prompt(EDIT, answers=[typing])
    assert (editor.buffers, project.read("cart.py")) == (
        {"cart.py": CART.replace("sum(", "max(")},
        CART,
    )


@needs_sandbox
async def test_a_fix_asks_for_trust_and_reaches_the_disk_of_a_plain_editor(project, model):
    write_cart(project, CART.replace("sum(", "max("))
    project.write("orbit.toml", f"check = {json.dumps(PYTEST)}\nanswers_first = true\n")
    project.write("pytest.ini", "[pytest]\n")
    model.say(TOTAL)
    async with Editor(project).opened(reads=False, writes=False) as editor:
        await editor.prompt("/fix", answers=["Trust it", "Apply"])
    (_, trust), (proposal, _) = editor.asked
    assert trust == {"Trust it": "allow_once", "Do not trust it": "reject_once"}
    assert proposal.title.endswith("(passed)") and "2 passed" in proposal.content[0].content.text
    assert (project.read("cart.py"), editor.buffers) == (BETTER, {})


@needs_sandbox
async def test_a_hunt_links_its_finding_and_offers_the_fix_with_its_test(project, model):
    write_shop(project, model)
    project.write("orbit.toml", f"check = {json.dumps(PYTEST)}\n")
    set_trusted(project.root, True)
    async with Editor(project).opened() as editor:
        said = await editor.prompt("/hunt", editor.mention("shop.py"), answers=["Apply"])
    assert "Proved 1 bug and fixed 1" in said and f"]({project.uri('shop.py')}#L" in said
    assert editor.buffers.pop("shop.py") == FIXED
    assert ["shipping(" in test for test in editor.buffers.values()] == [True]


async def test_a_refactor_shows_its_plan_and_writes_every_file_or_none(editor, project):
    goal = "/refactor Rename total to amount"
    async with editor.opened():
        assert await editor.prompt(goal, answers=["Reject"]) == "Cancelled."
        editor.read_only = {"test_cart.py"}
        said = await editor.prompt(goal, answers=["Follow it", "Apply"])
        assert "did not write test_cart.py" in said and editor.buffers == {"cart.py": CART}
        editor.read_only = set()
        await editor.prompt(goal, answers=["Follow it", "Apply"])
    assert "def amount" in editor.buffers["cart.py"]
    assert "amount([1, 2])" in editor.buffers["test_cart.py"]
    first, *_, last = (update.entries[0] for update in editor.told("plan"))
    assert first.content.startswith("rename cart.py::total")
    assert (first.status, last.status) == ("pending", "completed")


async def test_a_move_is_made_on_disk_but_never_under_unsaved_text(editor, project):
    goal, answers = "/refactor Rename cart.py to basket.py", ["Follow it", "Apply"]
    async with editor.opened():
        editor.buffers["cart.py"] = CART + "# unsaved\n"
        assert "cart.py has unsaved text" in await editor.prompt(goal, answers=answers)
        editor.buffers.clear()
        await editor.prompt(goal, answers=answers)
    assert "Moves cart.py to basket.py." in editor.asked[-1][0].content[0].content.text
    assert project.read("basket.py") == CART and not (project.root / "cart.py").exists()


async def test_a_workers_request_reaches_the_editor(editor, home, tmp_path, monkeypatch):
    monkeypatch.delenv("ORBIT_MODEL")
    monkeypatch.delenv("ORBIT_BASE_URL")
    tool = {"kind": "execute", "title": "Build", "rawInput": {"command": "make ```"}}
    script = Script(tmp_path, [["ask", tool], ["write", "cart.py", BETTER]])
    command = json.dumps(script.settings["command"])
    (config := home / "other.toml").write_text(f"workers = ['bot']\nagents.bot.command = {command}")
    async with editor.opened("--config", str(config)):
        await editor.prompt(EDIT, answers=["Allow", "Apply"])
    assert editor.asked[0][0].content[0].content.text == '````\n{"command": "make ```"}\n````'
    assert editor.buffers == {"cart.py": BETTER}


async def test_cancel_ends_a_run_or_a_question(editor, model, orbit):
    model.say(Scripted(["It adds the prices up, ", "slowly."], hold=threading.Event()), TOTAL)

    async def cancelling():
        await editor.agent.cancel(editor.session)
        await asyncio.Event().wait()

    async with editor.opened():
        turn = asyncio.create_task(editor.prompt("/explain cart.py"))
        await editor.heard.wait()
        await editor.agent.cancel(editor.session)
        await turn
        assert editor.stop_reason == orbit.history.find(None).result.status == "cancelled"
        await editor.prompt(EDIT, answers=[cancelling])
        assert (editor.stop_reason, editor.buffers) == ("cancelled", {})
    assert editor.process.returncode == 0
