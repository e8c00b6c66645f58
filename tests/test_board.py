"""The board in Chromium, against a real `orbit serve`."""

import os
import re
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from orbit_lsp.core.events import Result
from orbit_lsp.core.findings import Finding, Phase, Step
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.store.runs import Record, RunStore
from tests.conftest import ORBIT, QUIET_SETTINGS
from tests.support.gateway import TOKEN, Webhook, serving, until
from tests.support.model_server import ModelServer, Scripted, code
from tests.support.vscode import CHROMIUM

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.getenv("CI")), reason="Chromium is missing")

MARKUP = "<img src=x onerror=alert(1)>"
FILE = f"{MARKUP}é.py"


def function(name, value=1):
    return f"def {name}():\n    return {value}\n"


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-gpu", "--no-proxy-server"]
    flags.append(
        "--host-resolver-rules=MAP phone.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    )
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def gateway(project, model):
    with serving(project.root) as served:
        yield served


@pytest.fixture
def page(browser, gateway):
    """No script may fail, and the page's own policy may have nothing to block."""
    faults = []
    with browser.new_context(locale="en-US") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        yield page
    assert not faults


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def start(page, kind, button="Start", **fields):
    page.get_by_role("link", name="New run").click()
    page.locator(".kinds").get_by_text(kind).click()
    for name, value in fields.items():
        page.locator(f".start [name={name}]").fill(value)
    click(page, button)


def expect_state(page, state):
    expect(page.locator(".head .tag").first).to_have_text(state)


def test_markup_in_a_file_name_a_diff_and_a_reply_stays_text(page, gateway, project, model):
    project.write(FILE, function("price"))
    reply = f"<script>alert(1)</script> **{MARKUP}**"
    model.say(reply, code(function("price", repr(MARKUP))))
    assert project.cli("explain", FILE).returncode == 0
    page.goto(gateway.link)
    page.locator("nav").get_by_text(FILE).click()
    assert "link" not in page.url
    expect(page.locator(".words")).to_have_text(reply)

    start(page, "edit", target=f"{FILE}:1", text=f"Return {MARKUP}", check="echo '<b>fine</b>'")
    expect(page.locator(".proposal summary code")).to_have_text(FILE)
    expect(page.locator(".diff tr.added td")).to_have_text(f"+    return {MARKUP!r}")
    page.locator(".check summary").click()
    expect(page.locator(".check pre")).to_contain_text("<b>fine</b>")
    expect(page.locator("main, nav").locator("img, script, b")).to_have_count(0)
    assert project.read(FILE) == function("price")
    click(page, "Apply")
    expect_state(page, "applied")
    assert MARKUP in project.read(FILE)
    click(page, "Undo")
    expect_state(page, "completed")
    assert project.read(FILE) == function("price")


def test_a_plan_is_edited_followed_instructed_cancelled_and_resumed(page, gateway, project, model):
    plan, hold = 'goal = "Raise the numbers"\n', threading.Event()
    for name, after in (("a", []), ("b", ["a"]), ("c", ["a", "b"])):
        project.write(f"{name}.py", function(name))
        plan += f'[[tasks]]\nid = "{name}"\ntarget = "{name}.py::{name}"\nafter = {after}\n'
        plan += 'instruction = "Return more"\ncheck = "echo checked"\n'
    a, b, c = (code(function(name, 2)) for name in "abc")
    model.say(a, Scripted([b], hold=hold), b, c)

    page.goto(gateway.url)
    page.get_by_label("Token").fill(TOKEN)
    click(page, "Sign in")
    start(page, "refactor", "Plan first", plan=plan, check="true")
    expect(page.locator("svg .node.waiting")).to_have_count(3)
    expect(page.locator("svg .edge")).to_have_count(3)
    assert TOKEN not in page.evaluate("JSON.stringify([localStorage, location.href])")
    page.get_by_label("Plan in TOML").fill(plan.replace("Return more", "Return two"))
    click(page, "Follow this plan")

    expect(page.get_by_role("button", name="b: running")).to_be_visible()
    click(page, "a: done")
    expect(page.locator(".task summary")).to_contain_text("echo checked")
    page.locator(".say input").fill("Keep it short")
    click(page, "Instruct")
    expect(page.locator(".instructions")).to_contain_text("Keep it short")
    click(page, "Cancel")
    expect_state(page, "cancelled")
    hold.set()
    click(page, "Resume")
    expect_state(page, "completed")
    expect(page.locator("svg .node.done")).to_have_count(3)
    assert "Return two" in model.prompts[-1] and "Keep it short" in model.prompts[-1]


def test_what_was_typed_outlasts_a_change_of_kind_or_state(page, gateway, project, model):
    project.write("cart.py", function("price"))
    model.say(Scripted([code(function("price", 2))], hold=(hold := threading.Event())))
    page.goto(gateway.link)
    page.locator(".kinds").get_by_text("fix").click()
    page.locator("[name=target]").fill("cart.py:1")
    page.locator("[name=text]").fill("Return more")
    page.get_by_label("Run no commands").check()
    for kind in ("ask", "edit"):
        page.locator(".kinds").get_by_text(kind).click()
    expect(page.get_by_label("Run no commands")).to_be_checked()
    click(page, "Start")
    page.locator(".say input").fill("Half a thought")
    hold.set()
    expect(page.locator(".say button")).to_have_text("Refine")
    expect(page.locator(".say input")).to_have_value("Half a thought")


def test_a_phone_answers_and_applies_through_the_tunnel(page, gateway, project, model, home):
    hook, tunnel = Webhook(), gateway.url.replace("127.0.0.1", "phone.test")
    notify = f'[notify]\nurls = ["{hook.url}"]\nafter = 0\ntunnel = "{tunnel}"\n'
    (home / "config.toml").write_text(f'check = "{sys.executable} -V"\n{QUIET_SETTINGS}{notify}')
    project.write("cart.py", function("price"))
    model.say(code(function("price", 2)))
    gateway.http.post("/api/runs", json={"kind": "edit", "target": "cart.py:1", "text": "More"})
    link = re.search(r"http\S+approve=\S+", until(lambda: hook.received)[0]["message"])[0]

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(tunnel)
    expect(page.locator("main")).to_have_text("Open an approval link")
    for _ in ("a preview", "the user"):
        page.goto("about:blank")
        page.goto(link)
    click(page, "Open the run")
    expect(page.locator(".question")).to_contain_text("Do you trust the authors")
    assert page.evaluate("main.scrollWidth <= main.clientWidth && main.clientWidth <= 360")
    click(page, "Trust it")
    click(page, "Apply")
    expect_state(page, "applied")
    assert project.read("cart.py") == function("price", 2) and is_trusted(project.root)
    page.goto(link)
    click(page, "Open the run")
    expect(page.get_by_role("alert")).to_contain_text("used or has expired")
    hook.stop()


def test_another_process_is_watched_and_cancelled(page, gateway, project, model, home):
    spent = ModelServer()
    spent.say(Scripted([], status=402, body={"error": MARKUP}))
    (home / "config.toml").write_text(f'{QUIET_SETTINGS}[profiles.paid]\nbase_url = "{spent.url}"')
    project.write("cart.py", function("price"))
    model.say(Scripted(["It"], hold=threading.Event()))
    page.goto(gateway.link)
    command = [ORBIT, "explain", "cart.py", "--worker", "paid", "--worker", "default"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.DEVNULL) as process:
        page.locator("nav a").click()
        expect(page.locator(".decisions")).to_contain_text(
            "paid failed (quota). default takes over"
        )
        expect(page.locator(".decisions")).to_contain_text(MARKUP)
        click(page, "Cancel")
        assert process.wait(30) == 130
    expect_state(page, "cancelled")
    spent.stop()


def test_a_finding_leads_to_its_proposal(page, gateway, project):
    texts = dict.fromkeys(
        ("kind", "symbol", "basis", "call", "expected", "observed", "test"), MARKUP
    )
    place = {"path": FILE, "line": 3}
    finding = Finding(
        **texts | place | {"id": "f", "title": "Off by one", "basis_at": Step(**place)},
        severity="high",
        confidence=0.9,
        fixed=True,
        run="fix",
    )
    phases = [Phase(name="Detect", taken=1200, kept=3)]
    store = RunStore(project.root)
    hunt = Result(id="hunt", status="answered", findings=[finding], phases=phases)
    store.save(Record("hunt", "Hunt for bugs", hunt))
    diff = "--- a/a.sql\n+++ b/a.sql\n@@ -7,2 +7 @@\n--- a comment\n x\n"
    store.save(
        Record("fix", "Mend it", Result(id="fix", status="completed", diff=diff), parent="hunt")
    )
    store.close()
    page.goto(gateway.link)
    page.locator("nav a").click()
    expect(page.locator(".findings")).to_contain_text(f"{FILE}:3")
    expect(page.locator(".phases")).to_contain_text("1,200")
    page.get_by_role("link", name="Review the fix").click()
    expect(page.locator(".diff tr.gone")).to_have_text("7--- a comment")
