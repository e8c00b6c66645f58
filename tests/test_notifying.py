"""Real apprise, to a webhook on loopback."""

import asyncio
import logging
import re
import subprocess
import sys
import threading

import pytest

from orbit_lsp.core.tables.notify import NotifySettings
from orbit_lsp.store.passes import open_passes
from tests.support.gateway import Webhook, until
from tests.support.model_server import Scripted, code

OLD, NEW = "def price():\n    return 1\n", "def price():\n    return 4242\n"


@pytest.fixture
def hook(project, model, monkeypatch):
    project.write("cart.py", OLD)
    model.say(code(NEW))
    server = Webhook()
    monkeypatch.setenv("ORBIT_NOTIFY_URLS", server.url)
    yield server
    server.awake.set()
    server.stop()


def edit(orbit, **notify):
    orbit.configure(notify={"after": 0} | notify, retries=0)
    return orbit.edit("cart.py:1", "Have price return more", check=False)


async def test_a_quick_run_sends_nothing(orbit, hook):
    assert (await edit(orbit, after=3600)).status == "completed"
    assert (await edit(orbit, on=["failure"])).status == "completed"
    assert not hook.received


async def test_completion_and_failure_link_to_the_board_and_quote_nothing(orbit, hook, model):
    with open_passes() as passes:
        passes.note_board(orbit.root, 4321)
    done = await edit(orbit)
    model.say(Scripted([], status=500, body={"error": "near `return price`"}))
    failed = await edit(orbit)
    assert "return price" in failed.error
    assert [(sent["type"], sent["title"]) for sent in hook.received] == [
        ("success", "Orbit: edit in ws is done"),
        ("failure", "Orbit: edit in ws failed"),
    ]
    assert hook.received[0]["message"].splitlines()[1:] == [
        "Files proposed: 1, unchecked.",
        f"Board: http://127.0.0.1:4321/#run={done.id}",
    ]
    assert not re.search("price|cart|return", str(hook.received))


async def test_code_is_sent_when_asked_for(orbit, hook):
    await edit(orbit, code=True)
    assert "+    return 4242" in hook.received[0]["message"].partition("Board: ")[2]


async def test_a_ready_proposal_counts_as_a_waiting_approval(orbit, hook):
    await edit(orbit, on=["approval"], tunnel="https://phone.example")
    assert re.search(r"/#approve=[0-9a-f]+$", hook.received[0]["message"])


async def test_a_damaged_store_of_links_fails_no_run(orbit, hook, home):
    (home / "data" / "passes.sqlite").write_text("Not a database, at some length.")
    result = await edit(orbit)
    assert result.status == "completed" and len(hook.received) == 1
    assert "passes.sqlite" in result.notes[-1]


async def test_progress_is_not_repeated_while_nothing_changes(orbit, hook, model):
    model.say(Scripted([code(NEW)], hold=(hold := threading.Event())))
    run = edit(orbit, progress_every=0.01)
    await asyncio.to_thread(model.asked.wait, 30)
    await asyncio.to_thread(until, lambda: hook.received)
    await asyncio.sleep(1)
    hold.set()
    await run
    *before, last = [sent["type"] for sent in hook.received]
    assert set(before) == {"info"} and len(before) <= run.event_count + 1 and last == "success"


async def test_a_waiting_question_brings_an_approval_link_but_not_its_text(orbit, hook, model):
    model.say(Scripted([code(NEW)], hold=(hold := threading.Event())))
    run = edit(orbit, tunnel="https://phone.example/", on=["approval"])
    await asyncio.to_thread(model.asked.wait, 30)
    asking = asyncio.create_task(run.desk.choose("Run `rm price`?", ["Allow price", "Deny"]))
    (sent,) = await asyncio.to_thread(until, lambda: hook.received)
    assert sent["type"] == "warning" and "price" not in str(sent)
    link = re.search(r"https://phone\.example/#approve=(\S+)", sent["message"])[1]
    with open_passes() as passes:
        assert passes.find(link).run == run.id
    orbit.history.answer(run.id, 1)
    assert await asking == 1
    hold.set()
    await run


async def test_a_dead_service_fails_no_run_and_its_url_is_told_nowhere(
    orbit, hook, home, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    hook.awake.clear()
    healthy = Webhook()
    monkeypatch.setenv("ORBIT_NOTIFY_URLS", f"{hook.url}?rto=600, no://s3cret {healthy.url}")
    result = await edit(orbit)
    healthy.stop()
    assert result.status == "completed" and len(healthy.received) == 1 and not hook.received
    assert [re.search(r"service (\d)", note)[1] for note in result.notes] == ["1", "2"]
    assert "s3cret" not in caplog.text + result.model_dump_json()
    assert not any(b"s3cret" in file.read_bytes() for file in home.glob("data/*.sqlite*"))


def test_a_comma_inside_a_url_does_not_split_it(monkeypatch):
    monkeypatch.setenv("ORBIT_NOTIFY_URLS", " mailto://a?to=b,c,json://d\nntfy://e ")
    assert NotifySettings().services == ["mailto://a?to=b,c", "json://d", "ntfy://e"]


def test_with_notifications_off_apprise_is_not_imported(project, model):
    project.write("cart.py", OLD)
    model.say("It is one.")
    command = [sys.executable, "-X", "importtime", "-m", "orbit_lsp", "explain", "cart.py"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    assert "runs.notifying" in done.stderr and "apprise" not in done.stderr
