"""`orbit mcp` through the SDK's client, and the check that it offers."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import threading

import mcp
import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.workspace.patching import patched_texts
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import decode
from tests.conftest import ORBIT
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.model_server import Scripted, code

BROKEN = CART.replace("sum(prices)", "max(prices)")
BREAKS = "--- a/cart.py\n+++ b/cart.py\n@@ -1,2 +1,2 @@\n def total(prices):\n-    return sum(prices)\n+    return max(prices)\n"


@pytest.fixture
def cart(project):
    write_cart(project)
    project.write("orbit.toml", f"check = {json.dumps(PYTEST)}\nlinters = []\nformatters = {{}}\n")
    set_trusted(project.root, True)
    return project


def client_for(project, **options):
    start = mcp.StdioServerParameters(
        command=ORBIT, args=["mcp"], env=dict(os.environ), cwd=project.root
    )
    return mcp.Client(start, **options)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_search_and_what_is_offered(cart, mode):
    cart.write("login.py", 'def connect():\n    return open_with(password="hunter2hunter2")\n')
    async with client_for(cart, mode=mode) as client:
        tools = (await client.list_tools()).tools
        found = await client.call_tool("search", {"query": "connect", "limit": 1})
        refused = await client.call_tool("search", {"query": " "})
    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "search": ["query", "limit"],
        "fix": ["target", "problem", "budget"],
        "check": ["diff", "files"],
    }
    assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)
    [hit] = found.structured_content["hits"]
    assert (hit["path"], hit["symbol"], hit["start"]) == ("login.py", "connect", 1)
    assert hit["code"].startswith("def connect():") and "hunter2" not in hit["code"]
    assert refused.is_error and "needs a query" in refused.content[0].text


@needs_sandbox
async def test_check_then_fix_then_check_writes_nothing(cart, model):
    cart.write("cart.py", BROKEN)
    model.say(code("def total(prices):\n    return sum(prices)\n"))
    steps = []

    async def note(progress, total, message):
        steps.append(message)

    async with client_for(cart) as client:
        before = (await client.call_tool("check", progress_callback=note)).structured_content
        fixed = (await client.call_tool("fix")).structured_content
        after = (await client.call_tool("check", {"diff": fixed["diff"]})).structured_content
        outside = await client.call_tool("fix", {"target": "../other.py"})
    assert (before["verdict"], before["failures"]) == ("failed", ["test_cart.py::test_total"])
    assert "assert 2 == 3" in before["card"] and steps == [f"Running {PYTEST}"]
    assert (fixed["verdict"], fixed["files"]) == ("passed", ["cart.py"])
    assert (after["verdict"], after["old_failures"]) == ("passed", [])
    assert outside.is_error and "outside the workspace" in outside.content[0].text
    assert sorted(os.listdir(cart.root)) == ["cart.py", "orbit.toml", "test_cart.py"]  # noqa: PTH208
    assert cart.read("cart.py") == BROKEN
    assert cart.cli("runs", "apply", fixed["id"]).returncode == 0 and cart.read("cart.py") == CART


async def test_nothing_runs_in_an_untrusted_project(cart, orbit):
    set_trusted(cart.root, False)
    async with client_for(cart) as client:
        checked = (await client.call_tool("check", {"diff": None})).structured_content
    assert checked["verdict"] == "unchecked" and "`orbit trust`" in checked["summary"]
    assert not orbit.history.store.evidence(checked["id"])


async def test_a_misnamed_argument_is_refused(cart):
    async with client_for(cart) as client:
        said = await client.call_tool("check", {"patch": BREAKS})
    assert said.is_error and "has no 'patch'. It takes diff, files." in said.content[0].text


@needs_sandbox
async def test_keys_and_odd_bytes_go_out_as_stand_ins_and_come_back(cart, model):
    head = b"# -*- coding: latin-1 -*-\nPASSWORD = 'hunter2hunter2'  # caf\xe9\n"
    cart.write("cart.py", head + BROKEN.encode())
    cart.write("test_key.py", "import cart\ndef test_it():\n    assert len(cart.PASSWORD) == 14\n")
    model.say(code("def total(prices):\n    return sum(prices)\n"))
    async with client_for(cart) as client:
        fixed = (await client.call_tool("fix")).structured_content
        whole = {"files": {"cart.py": conceal(decode(head) + CART)}}
        checks = [await client.call_tool("check", c) for c in ({"diff": fixed["diff"]}, whole)]
    assert "PASSWORD = '«" in fixed["diff"] and "hunter2" not in json.dumps(fixed)
    assert f"`orbit runs apply {fixed['id']}`" in fixed["notes"][-1]
    assert [check.structured_content["verdict"] for check in checks] == ["passed", "passed"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_while_its_input_is_open(project, number):
    with subprocess.Popen([ORBIT, "mcp"], cwd=project.root, stdin=-1, stdout=-1) as server:
        os.write(server.stdin.fileno(), b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert server.stdout.readline()
        server.send_signal(number)
        assert server.wait(60) == 130


async def test_a_cancelled_call_cancels_its_run(project, model, orbit):
    project.write("cart.py", BROKEN)
    model.say(Scripted(["```python\n", "late"], hold=(hold := threading.Event())))
    async with client_for(project) as client:
        wish = {"target": "cart.py:1", "problem": "It should add them up"}
        call = asyncio.create_task(client.call_tool("fix", wish))
        assert await asyncio.to_thread(model.asked.wait, 60)
        call.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await call
        while (status := next(orbit.history.store.newest_first()).result.status) == "running":
            await asyncio.sleep(0.05)
        hold.set()
        assert status == "cancelled" and (await client.list_tools()).tools


@needs_sandbox
@pytest.mark.parametrize(
    ("change", "verdict", "said"),
    [
        ({}, "passed", "passed (2 passed)."),
        ({"diff": BREAKS}, "failed", "new: test_cart.py::test_total."),
        ({"files": {"new/extra.py": "x = 1\n"}}, "passed", "passed (2 passed)."),
        ({"files": {"cart.py": None}}, "failed", "new: test_cart.py."),
        ({"check": "no-such-runner"}, "unchecked", "it could not start."),
        ({"check": "exit 3"}, "failed", "failed (exit status 3)."),
    ],
)
async def test_verdicts(cart, orbit, change, verdict, said):
    result = await orbit.check(**change)
    assert (result.verdict, result.diff) == (verdict, None) and result.answer.endswith(said)


@needs_sandbox
async def test_a_linter_can_fail_the_workspace(cart):
    async with Orbit(
        cart.root, check="true", linters=["echo cart.py:1:1: E1 Ugly; false"]
    ) as orbit:
        result = await orbit.check()
    assert result.verdict == "failed" and "Ugly" in result.check.card


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"diff": BREAKS, "files": {"a.py": ""}}, "not both"),
        ({"diff": "Make it better"}, "does not apply"),
        ({"diff": BREAKS.replace("-    return sum", "-    return min")}, "does not apply"),
        ({"diff": BREAKS.replace("/cart.py", "/../cart.py")}, "outside the workspace"),
        ({"files": {".env": "A=1"}}, "does not read or change it"),
        ({"files": {"cart.py/a.py": ""}}, "under a file"),
        ({"files": {"new": "", "new/a.py": ""}}, "under a file"),
        ({"files": {"crt.py": None}}, "no crt.py to delete. Did you mean 'cart.py'?"),
        (
            {"diff": BREAKS + "@@ ... @@\n-    return len(items)\n+    pass\n"},
            "without line numbers",
        ),
        ({"files": {"a.py": "x" * 2_000_001}}, "over 2,000,000"),
        ({"files": {f"{n}.py": "" for n in range(201)}}, "over 200 files"),
    ],
)
async def test_a_bad_change_is_refused(cart, orbit, change, said):
    result = await orbit.check(**change)
    assert result.bad_input and said in result.error


@pytest.mark.parametrize(
    ("diff", "texts"),
    [
        (BREAKS.replace("a/", "").replace("b/", "").rstrip(), {"cart.py": BROKEN}),
        (f"```diff\n{BREAKS}\n```", {"cart.py": BROKEN}),
        (BREAKS.replace("\n", "\r\n"), {"cart.py": BROKEN}),
        (
            BREAKS + "\n--- /dev/null\n+++ b/a.md\n@@ -0,0 +1 @@\n+```\n",
            {"cart.py": BROKEN, "a.md": "```\n"},
        ),
        (
            BREAKS.replace("-1,2 +1,2", "-1 +1")
            + "--- /dev/null\n+++ b/é/a b.py\n@@ -0,0 +1,9 @@\n+x\n",
            {"cart.py": BROKEN, "é/a b.py": "x\n"},
        ),
        (
            "diff --git a/cart.py b/shop.py\nrename from cart.py\nrename to shop.py\n"
            + BREAKS.replace("b/cart", "b/shop"),
            {"cart.py": None, "shop.py": BROKEN},
        ),
    ],
)
def test_a_diff_is_read_as_models_write_it(cart, diff, texts):
    assert patched_texts(Snapshot(cart.root), diff) == texts


def test_a_plain_diff_fits_a_file_however_it_is_saved(cart):
    saved = "\ufeffdef total(prices):\r\n    return sum(prices)"
    cart.write("cart.py", saved)
    assert patched_texts(Snapshot(cart.root), BREAKS) == {"cart.py": saved.replace("sum", "max")}


def test_a_diff_without_git_names_the_cure(cart, monkeypatch):
    monkeypatch.setenv("PATH", str(cart.root))
    with pytest.raises(UsageError, match="give the whole files"):
        patched_texts(Snapshot(cart.root), BREAKS)


def test_a_diff_cannot_make_a_link(cart):
    diff = "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+cart.py\n\\ No newline at end of file\n"
    with pytest.raises(UsageError, match="a link"):
        patched_texts(Snapshot(cart.root), diff)
