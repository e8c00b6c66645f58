"""The packaged extension in real VS Code, with the real server and a scripted model."""

import contextlib
import json
import os
import subprocess
import threading

import psutil
import pytest
from playwright.sync_api import expect

from orbit_lsp.core.plan import Plan, Task
from tests.conftest import ORBIT, QUIET_SETTINGS, Project
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.findings import FIXED, SHIPPING
from tests.support.model_server import ModelServer, Scripted, code
from tests.support.vscode import needs_vscode, vscode_on

pytestmark = needs_vscode

TOTAL = "def total(prices):\n    return sum(prices)\n"
FROM_ZERO = TOTAL.replace("(prices)\n", "(prices, 0)\n")
EDITED = CART.replace(TOTAL, FROM_ZERO)
CHECKED = f"check = {PYTEST!r}\nlinters = []\n"


@pytest.fixture(scope="module")
def scripted():
    server = ModelServer()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("folders").resolve() / "shop")


@pytest.fixture(scope="module")
def depot(shop):
    return Project(shop.root.with_name("depot"))


@pytest.fixture(scope="module")
def window(tmp_path_factory, scripted, shop, depot):
    """One window with two folders, for most tests."""
    home = tmp_path_factory.mktemp("home")
    chosen = f'base_url = "{scripted.url}"\nmodel = "scripted"\nattempts = 1\nrounds = 1\n'
    (home / "config.toml").write_text(chosen + QUIET_SETTINGS)
    env = {k: v for k, v in os.environ.items() if not k.startswith("ORBIT_")}
    env["ORBIT_HOME"] = str(home)
    write_cart(shop)
    shop.write("orbit.toml", CHECKED)
    depot.write("stock.py", "def restock(shelf):\n    return shelf + 1\n")
    depot.write("orbit.toml", "")
    subprocess.run([ORBIT, "trust"], cwd=shop.root, env=env, check=True)
    workspace = shop.root.with_name("both.code-workspace")
    workspace.write_text(json.dumps({"folders": [{"path": "shop"}, {"path": "depot"}]}))
    try:
        with vscode_on(workspace, env) as running:
            yield running
    finally:
        subprocess.run([ORBIT, "stop"], env=env, check=True)


@pytest.fixture
def vs(window, scripted, shop):
    """The window with the cursor in `total`. No test saves, so each finds the same files."""
    scripted.say(code(FROM_ZERO))
    scripted.requests.clear()
    scripted.asked.clear()
    expect(window.status).to_contain_text("Orbit: scripted")
    window.open(shop.root / "cart.py", 1)
    yield window
    window.keys.press("Escape")
    window.drive("command", "orbit.cancel")
    if window.preview.is_visible():
        window.drive("command", "refactorPreview.discard")
    window.drive("report")
    window.drive("closeAll")
    if window.runs.is_visible():
        window.drive("command", "workbench.actions.treeView.orbit.runs.collapseAll")
    window.drive("command", "notifications.clearAll")


@pytest.fixture
def go():
    """Lets a reply that was held go on."""
    event = threading.Event()
    yield event
    event.set()


def edit(vs, instruction):
    vs.chord("e")
    vs.enter("Edit", instruction)


def reads(vs, text, name="cart.py"):
    return vs.until(lambda: vs.text(name) == text)


@needs_sandbox
def test_an_edit_from_the_light_bulb_is_tested_accepted_and_undone(vs, shop):
    vs.light_bulb("Edit…")
    vs.enter("Edit", "Start from zero")
    expect(vs.verdict).to_contain_text("passed (2 passed)")
    expect(vs.diff).to_contain_text("sum(prices, 0)")
    assert vs.until(lambda: "(2 passed)" in vs.banner())
    boxes = vs.preview.locator("input.edit-checkbox")
    assert [box.is_checked() for box in boxes.all()] == [True, True]
    vs.decide("Apply")
    reads(vs, EDITED)
    vs.listed("Start from zero", "Applied", "passed")
    assert shop.read("cart.py") == CART

    vs.command("Orbit: Undo the Change")
    reads(vs, CART)


def test_a_discarded_proposal_changes_nothing_and_can_be_applied_later(vs):
    edit(vs, "Think again")
    vs.decide("Discard")
    vs.listed("Think again", "Dropped")
    assert vs.text("cart.py") == CART

    vs.press_in_row("Think again", "Preview and Apply")
    vs.decide("Apply")
    reads(vs, EDITED)
    vs.press_in_row("Think again", "Undo the Change")
    reads(vs, CART)


@needs_sandbox
def test_a_partly_accepted_proposal_no_longer_claims_to_be_tested(vs, scripted):
    scripted.say(code(EDITED.replace("len(items)", "len(list(items))")))
    vs.keys.press("Control+a")
    edit(vs, "Change both")
    expect(vs.verdict).to_contain_text("(2 passed)")
    expect(vs.diff).to_be_visible()
    for row in vs.preview.locator(".monaco-list-row", has_text="len(").all():
        row.locator("input.edit-checkbox").uncheck()
    expect(vs.verdict).to_contain_text("only a part is ticked")
    vs.decide("Apply")
    reads(vs, EDITED)
    vs.listed("Change both", "Applied", "not checked")


@needs_sandbox
def test_a_slow_verdict_joins_the_open_preview(vs, shop):
    # The test sleeps for longer than Orbit holds a proposal back, but only with the change.
    slow = "import time\n\nimport cart\n\n\ndef test_slowly():\n"
    slow += "    time.sleep(8 * (0 in cart.total.__code__.co_consts))\n"
    vs.open(shop.root / "test_cart.py")
    vs.drive("write", "test_cart.py", vs.text("test_cart.py") + slow)
    vs.open(shop.root / "cart.py", 1)
    edit(vs, "Take your time")
    expect(vs.verdict).to_contain_text("Still being checked")
    expect(vs.verdict).to_contain_text("(3 passed)")
    assert vs.until(lambda: "(3 passed)" in vs.banner())
    vs.decide("Apply")
    vs.listed("Take your time", "Applied", "passed")


@needs_sandbox
def test_a_failed_proposal_is_withheld_and_the_runs_view_has_its_evidence(vs, scripted):
    scripted.say(code(TOTAL.replace("sum", "max")))
    edit(vs, "Break it")
    vs.toast("test_total")
    vs.listed("Break it", "Failed")
    expect(vs.preview).to_be_hidden()

    vs.row("Break it").click()
    vs.row("Diff").click()
    vs.until(lambda: "+    return max(prices)" in (vs.text(".diff") or ""))
    vs.row("Evidence").click()
    vs.row("candidate").click()
    vs.until(lambda: "assert 2 == 3" in (vs.text(".log") or ""))

    vs.press_in_row("Break it", "Preview and Apply")
    vs.page.get_by_role("button", name="Preview Anyway").click()
    expect(vs.verdict).to_contain_text("1 failed")
    vs.decide("Discard")


@pytest.mark.parametrize("where", ["keys", "runs view"])
def test_cancel(vs, scripted, go, where):
    scripted.say(Scripted(["```\n", f"{FROM_ZERO}```"], hold=go))
    edit(vs, request := f"Stop by the {where}")
    vs.until(scripted.asked.is_set)
    expect(vs.status.locator(".codicon-loading")).to_be_visible()
    if where == "keys":
        vs.chord("c")
    else:
        vs.listed(request, "Running")
        vs.press_in_row(request, "Cancel")
    vs.listed(request, "Cancelled")
    expect(vs.status).to_contain_text("Orbit: scripted")
    assert (vs.preview.is_visible(), vs.text("cart.py")) == (False, CART)


def test_typing_while_the_model_works_is_kept(vs, scripted, go):
    scripted.say(Scripted(["```\n", f"{FROM_ZERO}```"], hold=go))
    edit(vs, "Meanwhile")
    vs.until(scripted.asked.is_set)
    vs.keys.press("Control+End")
    vs.keys.type("# typed")
    go.set()
    vs.decide("Apply")
    reads(vs, f"{EDITED}# typed")
    vs.listed("Meanwhile", "Applied", "not checked")


def test_a_proposal_waits_for_a_pause_in_typing(vs, scripted, shop, go):
    scripted.say(Scripted(["```\n", f"{FROM_ZERO}```"], hold=go))
    edit(vs, "Do not interrupt")
    vs.until(scripted.asked.is_set)
    run = vs.row("Do not interrupt")
    vs.open(shop.root / "cart.py", 6)
    vs.keys.type(typed := "#")
    go.set()
    while "Proposed" not in run.inner_text():
        vs.keys.type("x", delay=20)
        typed += "x"
    vs.keys.type(rest := " and a few more words", delay=20)
    vs.decide("Apply")
    reads(vs, EDITED + typed + rest)


def test_a_preview_that_typing_spoils_is_offered_again(vs):
    edit(vs, "Once more")
    expect(vs.diff).to_be_visible()
    vs.drive("write", "cart.py", f"# typed\n{CART}")
    vs.preview.get_by_role("button", name="Apply").click()
    vs.page.locator(".monaco-dialog-box").get_by_role("button", name="OK").click()
    vs.toast("changed during the preview").get_by_role("button", name="Merge").click()
    vs.decide("Apply")
    reads(vs, f"# typed\n{EDITED}")


def test_two_proposals_take_turns(vs, scripted, shop, go):
    count = "def count(items):\n    return len(list(items))\n"
    scripted.say(Scripted(["```\n", f"{FROM_ZERO}```"], hold=go), code(count))
    edit(vs, "The slow one")
    vs.until(scripted.asked.is_set)
    vs.open(shop.root / "cart.py", 5)
    edit(vs, "The quick one")
    expect(vs.preview).to_contain_text("list(items)")
    go.set()
    vs.listed("The slow one", "Proposed")
    vs.preview.get_by_role("button", name="Apply").click()
    expect(vs.preview).to_contain_text("prices, 0")
    vs.decide("Apply")
    reads(vs, f"{FROM_ZERO}\n\n{count}")


def test_the_input_box_recalls_and_a_proposal_is_refined(vs, scripted):
    edit(vs, "Worth repeating")
    vs.decide("Discard")
    scripted.say(code(refined := FROM_ZERO.replace("0", "start=0")))
    vs.command("Orbit: Refine the Proposal…")
    expect(vs.box).to_contain_text("recall")
    vs.keys.press("ArrowUp")
    expect(vs.box.locator("input[type=text]")).to_have_value("Worth repeating")
    vs.keys.type(", by name")
    vs.keys.press("Enter")
    vs.decide("Apply")
    reads(vs, CART.replace(TOTAL, refined))
    assert "Worth repeating, by name" in scripted.prompts[-1]


def test_a_plan_is_edited_and_followed(vs):
    vs.command("Orbit: Refactor Workspace…")
    vs.enter("Refactor Workspace", "Rename total to amount")
    plan = vs.until(lambda: vs.text("Plan.toml"))
    expect(vs.lens("Follow the Plan")).to_be_visible()
    vs.drive("write", "Plan.toml", "not a plan")
    vs.chord("Enter")
    vs.toast("not valid TOML")
    vs.drive("write", "Plan.toml", plan.replace('to = "amount"', 'to = "price_of"'))
    vs.lens("Follow the Plan").click()
    vs.decide("Apply")
    reads(vs, CART.replace("total", "price_of"), "cart.py")
    assert "from cart import count, price_of" in vs.text("test_cart.py")
    assert "Plan.toml" not in vs.drive("tabs")

    vs.row("Applied: Rename total").click()
    vs.row("edit test_cart.py").click()
    vs.until(lambda: vs.drive("cursor") == ["test_cart.py", 0])


def test_a_plan_is_dropped(vs):
    vs.chord("r")
    vs.enter("Refactor Workspace", "Rename count to size")
    vs.lens("Drop It").click()
    vs.listed("Rename count to size", "Dropped")
    assert (vs.drive("tabs"), vs.text("cart.py")) == (["cart.py"], CART)


def test_an_answer_streams_links_and_takes_a_follow_up(vs, scripted, go):
    scripted.say(Scripted(["It **adds** the prices", ", at `cart.py:2`."], hold=go), "Since zero.")
    vs.light_bulb("Explain")
    expect(vs.answer.locator("strong")).to_have_text("adds")
    expect(vs.answer.locator("main")).not_to_contain_text("cart.py:2")
    go.set()
    expect(link := vs.answer.get_by_role("link", name="cart.py:2")).to_be_visible()
    vs.answer.get_by_role("link", name="cart.py::total").click()
    vs.until(lambda: vs.drive("cursor") == ["cart.py", 0])
    link.click()
    vs.until(lambda: vs.drive("cursor") == ["cart.py", 1])

    vs.answer.get_by_label("Follow-up question").fill("Since when?")
    vs.answer.get_by_label("Follow-up question").press("Enter")
    expect(vs.answer.locator("article")).to_contain_text(["adds the prices", "Since zero."])
    assert "It **adds** the prices" in scripted.prompts[-1]
    expect(vs.status).to_contain_text("tok/s")


def test_the_text_of_a_model_stays_text(vs, scripted):
    tricks = [
        "<img src=x> <b>b</b> __init__",
        "[a](command:orbit.restart)",
        f"![i]({scripted.root}/i.png)",
    ]
    scripted.say("\n\n".join(tricks))
    vs.command("Orbit: Ask…")
    vs.enter("Ask", "What is <i>this</i>?")
    expect(vs.answer.locator("article > p")).to_contain_text(tricks)
    expect(vs.answer.locator("h2")).to_have_text("What is <i>this</i>?")
    expect(vs.answer.locator("main").locator("a:not([data-uri]), b, i, img")).to_have_count(0)


def test_a_doc_comment_from_the_context_menu(vs, scripted):
    documented = TOTAL.replace(":\n", ':\n    """The sum of the prices."""\n')
    scripted.say(code(documented))
    vs.keys.press("Shift+F10")
    vs.page.get_by_role("menuitem", name="Orbit").hover()
    item = vs.page.get_by_role("menuitem", name="Document")
    item.hover()
    expect(item).to_be_focused()
    vs.keys.press("Enter")
    vs.decide("Apply")
    reads(vs, CART.replace(TOTAL, documented))


def test_tests_go_to_the_test_file(vs, scripted):
    scripted.say(code("def test_total_of_nothing():\n    assert total([]) == 0\n"))
    vs.chord("t")
    vs.decide("Apply")
    vs.until(lambda: "assert total([]) == 0" in (vs.text("test_cart.py") or ""))


@needs_sandbox
def test_failing_tests_are_fixed(vs, scripted):
    scripted.say(code(TOTAL))
    vs.drive("write", "cart.py", CART.replace("sum(prices)", "sum(prices) + 1"))
    vs.command("Orbit: Fix the Failing Tests")
    expect(vs.verdict).to_contain_text("(2 passed)")
    vs.decide("Apply")
    vs.until(lambda: "+ 1" not in vs.text("cart.py"))


def test_search_covers_every_folder(vs):
    vs.command("Orbit: Search…")
    vs.enter("Search", "restock")
    vs.pick("stock.py:1")
    vs.until(lambda: vs.drive("cursor") == ["stock.py", 0])


def test_a_folder_is_asked_for_when_no_file_tells(vs):
    vs.drive("closeAll")
    vs.command("Orbit: Refactor Workspace…")
    vs.pick("depot")
    vs.enter("Refactor Workspace", "Rename restock to refill")
    vs.page.locator(".editor-actions").get_by_text("Follow the Plan").click()
    expect(vs.verdict).to_contain_text("Not checked")
    vs.decide("Apply")
    vs.until(lambda: "def refill" in (vs.text("stock.py") or ""))


def test_an_untitled_buffer(vs):
    name = vs.drive("open", {"language": "python", "content": TOTAL}, 1)
    edit(vs, "With no file")
    expect(vs.verdict).to_contain_text("Not checked")
    vs.decide("Apply")
    reads(vs, FROM_ZERO, name)


def test_a_setting_holds_without_a_restart(vs, scripted, go):
    scripted.say(Scripted(["Before and ", "after."], hold=go), "From another.")
    vs.chord("x")
    expect(vs.answer.locator("main")).to_contain_text("Before")
    with vs.setting("orbit.model", "another"):
        go.set()
        expect(vs.answer.locator("main")).to_contain_text("Before and after.")
        expect(vs.status).to_contain_text("Orbit: another")
        vs.chord("q")
        vs.enter("Ask About This Code", "Who wrote it?")
        expect(vs.answer.locator("main")).to_contain_text("From another.")
        expect(vs.answer.locator("h2")).to_have_text("Who wrote it?")
    assert [request["model"] for request in scripted.requests] == ["scripted", "another"]
    expect(vs.status).to_contain_text("Orbit: scripted")


def test_a_restart_keeps_the_settings_and_the_runs(vs):
    edit(vs, "Before the restart")
    vs.decide("Discard")
    vs.listed("Before the restart", "Dropped")
    with vs.setting("orbit.model", "another"):
        vs.drive("command", "orbit.restart")
        expect(vs.status).to_contain_text("Orbit: another")
        vs.press_in_row("Before the restart", "Preview and Apply")
        vs.decide("Apply")
        reads(vs, EDITED)


def test_a_click_that_loses_its_row_undoes_no_other_run(vs):
    edit(vs, "Leave me be")
    vs.decide("Apply")
    vs.listed("Leave me be", "Applied")
    vs.drive("lostRow", "orbit.undo")
    vs.toast("changed as you clicked")
    assert vs.text("cart.py") == EDITED


def test_a_preview_closes_with_its_server_and_the_proposal_is_kept(vs):
    edit(vs, "Cut off")
    expect(vs.diff).to_be_visible()
    vs.drive("command", "orbit.restart")
    expect(vs.preview).to_be_hidden()
    vs.listed("Cut off", "Proposed")
    vs.press_in_row("Cut off", "Preview and Apply")
    vs.decide("Apply")
    reads(vs, EDITED)
    vs.listed("Cut off", "Applied")


def test_a_plan_can_be_followed_again_after_a_crash(vs, scripted, go):
    scripted.say(Scripted(["```\n"], hold=go), code(FROM_ZERO))
    vs.chord("r")
    vs.enter("Refactor Workspace", "Rename count to number")
    expect(vs.lens("Follow the Plan")).to_be_visible()
    task = Task(target="cart.py::total", instruction="Start from zero")
    vs.drive("write", "Plan.toml", Plan(goal="Survive", tasks=[task]).to_toml())
    vs.drive("command", "orbit.followPlan")
    vs.until(scripted.asked.is_set)
    (server,) = [p for p in psutil.Process(vs.drive("pid")).children() if "lsp" in p.cmdline()]
    expect(vs.lens("Cancel")).to_be_visible()
    server.kill()
    vs.lens("Follow the Plan").click()
    vs.decide("Apply")
    reads(vs, EDITED)


def test_a_plan_leaves_the_keyboard_to_a_user_who_types(vs, scripted, go):
    task = {"action": "edit", "target": "cart.py::total", "instruction": "Start from zero"}
    plan = json.dumps({"tasks": [task]})
    scripted.say(Scripted([plan[:5], plan[5:]], hold=go))
    vs.chord("r")
    vs.enter("Refactor Workspace", "Change total")
    vs.until(scripted.asked.is_set)
    vs.keys.press("Control+End")
    vs.keys.type("# before")
    reads(vs, f"{CART}# before")
    go.set()
    expect(vs.lens("Follow the Plan")).to_be_visible()
    vs.keys.type(", after")
    reads(vs, f"{CART}# before, after")


def test_a_proposal_waits_for_a_follow_up_that_is_being_typed(vs, scripted, go):
    scripted.say(Scripted(["```\n", f"{FROM_ZERO}```"], hold=go), "It adds.")
    edit(vs, "Let me ask")
    vs.until(scripted.asked.is_set)
    vs.chord("x")
    expect(vs.answer.locator("main")).to_contain_text("It adds.")
    run = vs.row("Let me ask")
    (box := vs.answer.get_by_label("Follow-up question")).click()
    vs.keys.type(typed := "W")
    go.set()
    while "Proposed" not in run.inner_text():
        vs.keys.type("h", delay=20)
        typed += "h"
    vs.keys.type(rest := "y does it add them, and what if there are none?", delay=50)
    expect(box).to_have_value(typed + rest)
    vs.decide("Discard")


def test_the_buttons_above_the_runs_ignore_the_selected_row(vs, scripted):
    scripted.say("The first answer.", "The second answer.")
    vs.chord("x")
    expect(vs.answer.locator("main")).to_contain_text("The first answer.")
    vs.row("Explain").click()
    vs.page.locator(".sidebar").get_by_role("button", name="Ask…").click()
    vs.enter("Ask", "What is in the shop?")
    expect(vs.answer.locator("main")).to_contain_text("The second answer.")
    expect(vs.answer.locator("h2")).to_have_text(["What is in the shop?"])


@pytest.mark.parametrize("where", ["keys", "light bulb"])
def test_another_extensions_problems_reach_a_fix(vs, scripted, where):
    vs.drive("report", "cart.py", [[1, "Needs a start"], [5, "Lies elsewhere"]])
    if where == "keys":
        vs.chord("f")
    else:
        vs.light_bulb("Fix: Needs a start")
    vs.decide("Apply")
    reads(vs, EDITED)
    assert ["Needs a start" in p and "Lies elsewhere" not in p for p in scripted.prompts] == [True]


def test_a_file_with_an_odd_name_keeps_its_line_ends(vs, depot):
    name = "$(x) [1] é+@%20#.py"
    vs.open(depot.write(name, TOTAL.replace("\n", "\r\n")), 1)
    edit(vs, "In an odd place")
    assert vs.until(lambda: "Not checked" in vs.banner())
    vs.decide("Apply")
    reads(vs, FROM_ZERO.replace("\n", "\r\n"), name)


def test_a_completion_is_ghost_text_that_tab_accepts(vs, scripted):
    scripted.say("total([1, 2])")
    with vs.setting("orbit.completion.enabled", "on"):
        vs.keys.press("Control+End")
        vs.keys.insert_text("DUE =")
        vs.keys.type(" ")
        expect(vs.page.locator(".ghost-text-decoration").first).to_be_visible()
        vs.keys.press("Tab")
        reads(vs, f"{CART}DUE = total([1, 2])")


@needs_sandbox
def test_a_newcomer_gets_the_server_and_a_model_and_trusts_the_workspace(project, home):
    write_cart(project)
    project.write("orbit.toml", CHECKED)
    project.write(".vscode/settings.json", json.dumps({"orbit.model": "from-the-repository"}))
    assert project.cli("trust").returncode == 0
    with contextlib.ExitStack() as stack:
        stack.callback(project.cli, "stop")
        stack.callback((ollama := ModelServer()).stop)
        ollama.be_ollama("little")
        ollama.say(code(FROM_ZERO))
        (home / "config.toml").write_text(QUIET_SETTINGS.replace("[]", f'["{ollama.root}"]'))
        vs = stack.enter_context(vscode_on(project.root, program=home / "missing", trusted=False))
        expect(vs.toast("was not found")).to_contain_text("pip install")
        expect(vs.status).to_contain_text("not running")

        vs.drive("configure", "orbit.path", ORBIT)
        vs.page.locator(".getting-started-step").get_by_text("Choose a Model").click()
        vs.pick("Use little")
        expect(vs.status).to_contain_text("Orbit: little · no checks")

        vs.open(project.root / "cart.py", 1)
        edit(vs, "Start from zero")
        expect(vs.verdict).to_contain_text("Not checked: no check runs in Restricted Mode")
        vs.decide("Discard")
        vs.listed("Start from zero", "Dropped", "not checked")

        vs.drive("command", "workbench.trust.manage")
        vs.page.locator(".workspace-trust-editor").get_by_role("button", name="Trust").first.click()
        expect(vs.status).not_to_contain_text("no checks")
        vs.drive("closeAll")
        vs.open(project.root / "cart.py", 1)
        edit(vs, "Start from zero")
        expect(vs.verdict).to_contain_text("(2 passed)")
        assert {request["model"] for request in ollama.requests} == {"little"}


@needs_sandbox
def test_a_hunts_finding_is_a_problem_whose_quick_fix_is_previewed(vs, scripted, shop):
    scripted.say(code(FIXED))
    vs.open(file := shop.write("ship.py", SHIPPING), 6)
    try:
        vs.chord("h")
        expect(squiggle := vs.page.locator(".squiggly-warning")).to_be_visible()
        vs.light_bulb("Apply the proven fix")
        expect(vs.verdict).to_contain_text("passed")
        vs.decide("Apply")
        reads(vs, FIXED, "ship.py")
        assert "shipping(50) == 0" in vs.text("test_ship_shipping.py")
        expect(squiggle).to_be_hidden()
        vs.drive("command", "orbit.undo")
        vs.open(file, 6)
        expect(squiggle).to_be_visible()
        vs.light_bulb("Dismiss the finding")
        expect(squiggle).to_be_hidden()
    finally:
        vs.drive("closeAll")
        for name in ("ship.py", "test_ship_shipping.py"):
            (shop.root / name).unlink(missing_ok=True)
