"""Inline completion: what the model reads, what is made of its reply, and who goes first."""

import asyncio
import threading
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp import Orbit
from orbit_lsp.context.gaps import settled
from orbit_lsp.core.chat import Gap, Request
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host.client import EmbeddedModel, host_service
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.gaps import GapFormat
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.options import LoadOptions
from tests.conftest import QUIET_SETTINGS
from tests.support.editing import editor_on, span, until
from tests.support.model_server import Scripted
from tests.support.tiny_models import KINDS, write_tiny_model

BEFORE = "".join(f"value_{n} = compute({n})\n" for n in range(30))


@pytest.fixture
def turned_on(home):
    (home / "config.toml").write_text(QUIET_SETTINGS + "[completion]\nenabled = true\n")


async def complete(orbit, project, text, name="a.py"):
    """The cursor is at the bar."""
    head = text.partition("|")[0].split("\n")
    project.write(name, text.replace("|", ""))
    return await orbit.complete(name, len(head), len(head[-1]))


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("x = ma|\n", "x(a, b)\n", ("x(a, b)", 0)),
        ("x = max(|)\n", "a, b)\ny = 1\n", ("a, b", 0)),
        ("x = max(|)\n", "a, b) + 1\n", ("a, b) + 1", 1)),
        ("x = max(|)\n", "a,\n", ("", 0)),
        ("x = ma|(a)\n", "x\n", ("", 0)),
        ("x = 1|\n", "\ny = 2\n", ("", 0)),
        ("def f():\n    if|\n", " a:\n        b()\nz = 1\n", (" a:\n        b()", 0)),
        ("a = |\nb = 2\n", "1\r\nb = 2\r\n", ("1", 0)),
        ("a = 1\n|\nb = 2\n", "b = 2\n", ("", 0)),
        ("a = |\n", Scripted(["1\nb = [2, "], "length"), ("1", 0)),
        ("a = |\n", Scripted(["[1, 2, "], "length"), ("", 0)),
        ("a = |\n", "'\x1b[2J'\n", ("", 0)),
    ],
)
async def test_a_reply_is_fitted_to_its_place(
    turned_on, orbit, project, model, text, reply, expected
):
    model.say(reply)
    found = await complete(orbit, project, text)
    assert (found.text, found.replaces) == expected


async def test_a_server_is_asked_only_if_completion_is_turned_on(orbit, project, model):
    assert ((await complete(orbit, project, "x = |\n")).text, model.seen) == ("", [])


async def test_typing_what_was_suggested_needs_no_model(turned_on, orbit, project, model):
    model.say("max(a, b)\n", "in(a)\n")
    texts = [(await complete(orbit, project, f"x = {t}|\n")).text for t in ("", "max(", "m", "mi")]
    assert (texts, len(model.requests)) == (["max(a, b)", "a, b)", "in(a)", "n(a)"], 2)


async def test_the_prompt_has_imported_signatures_and_no_secret(turned_on, orbit, project, model):
    project.write("orbit.toml", "")
    project.write("tax.py", "def with_vat(price, rate=0.2):\n    return price\n")
    await orbit.index()
    model.say("\n")
    key = "-----BEGIN PRIVATE KEY-----\n" + "MARKERabcdefghijklmnop\n" * 99 + "-----END"
    await complete(orbit, project, f'from tax import with_vat\nK = """{key}"""\ntotal = |\n')
    prompt = model.requests[0]["prompt"]
    assert ("def with_vat(price, rate=0.2)" in prompt, "MARKER" in prompt) == (True, False)
    await complete(orbit, project, 'password = "MARKER-12345|"\n')
    assert len(model.requests) == 1


@pytest.mark.parametrize("kind", ["llama-server", "Ollama"])
async def test_a_server_fills_in_if_it_can(turned_on, orbit, project, model, kind):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    if kind == "Ollama":
        model.be_ollama("scripted")
    model.say("1\n", Scripted([], status=400, body={"error": "It does not support insert"}), "2\n")
    texts = [(await complete(orbit, project, f"{name} = |\nbelow()\n")).text for name in "abc"]
    filled = ["below()" in str(request) for request in model.requests]
    assert (texts, filled) == (["1", "2", "2"], [True, True, False, False])


@given(st.lists(st.integers(0, 120), min_size=1, max_size=200))
def test_the_window_is_bounded_and_seldom_moves(lengths):
    lines = ["x" * length for length in lengths]
    tops = [settled("a.py", lines, line) for line in range(len(lines))]
    for line, top in enumerate(tops):
        assert top.start <= top.end <= line
        assert sum(lengths[top.start : line]) <= 2000
    assert len({top.start for top in tops}) <= 1 + (sum(lengths) + len(lines)) // 800


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 13), ("utf-8", 16), ("utf-32", 12)])
async def test_over_the_wire(turned_on, project, model, encoding, column):
    model.say("a) + 1\n")
    async with editor_on(project, encoding) as editor:
        (item,) = await editor.complete(editor.open("a.py", "x = '🚀é', f()\n"), 0, column)
    assert model.requests[0]["prompt"].endswith("f(")
    assert (item.insert_text, item.range) == ("a) + 1", span(0, column, 0, column + 1))


async def test_an_edit_ends_a_completion_and_allows_no_other(turned_on, project, model):
    go = threading.Event()
    model.say(Scripted(["1\n"], hold=go), Scripted(["```\n", "x = 2\n```"], hold=go))
    async with editor_on(project) as editor:
        uri = editor.open("a.py", "x = \n")
        pending = asyncio.create_task(editor.complete(uri, 0, 4))
        await until(lambda: model.requests)
        await editor.command("edit", uri=uri, instruction="2")
        assert (list(await pending), list(await editor.complete(uri, 0, 4))) == ([], [])
        go.set()
        await until(lambda: editor.text("a.py") == "x = 2\n")


async def test_a_fault_is_told_once_and_a_secret_file_never_read(turned_on, project, model):
    model.say(Scripted([], status=404, body={"error": "no such route"}))
    async with editor_on(project) as editor:
        assert not await editor.complete(editor.open(".env", "KEY="), 0, 4)
        assert model.requests == []
        for _ in range(2):
            assert not await editor.complete(editor.open("a.py", "x = "), 0, 4)
    assert ["no such route" in told.message for told in editor.client.messages] == [True]


@pytest.mark.parametrize("fills", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_key_keeps_the_cache_and_changes_no_reply(tmp_path, kind, fills):
    path = write_tiny_model(tmp_path / "m.gguf", kind, template=None, fills=fills)
    first, second = (Gap(BEFORE, typed, "\nbelow()\n", 12, 60) for typed in ("x = ", "x = val"))

    def last_reply(*gaps):
        with Llama(LoadOptions(str(path), context_size=2048, threads=1)) as llama:
            decoder = Decoder(llama)
            for gap in gaps:
                decoder.read_around(gap)
                reply = decoder.complete(gap)
            prompt = "".join(map(llama.text, GapFormat(llama).prompt(gap)[0]))
            return reply, prompt

    (warm, prompt), (cold, _) = last_reply(first, second), last_reply(second)
    assert warm.text == cold.text
    assert warm.usage.cached_tokens > 0.95 * warm.usage.prompt_tokens
    filled = f"<|fim_prefix|>{BEFORE}<|fim_suffix|>\nbelow()\n<|fim_middle|>x ="
    assert prompt == (filled if fills else f"{BEFORE}x =")


async def test_the_host_completes_only_when_nobody_is_waiting(tiny_model, tmp_path):
    main = EmbeddedModel(tiny_model, settings := ModelSettings(threads=1))
    small = write_tiny_model(tmp_path / "small.gguf", "full", template=None)
    gap, speaking = Gap(BEFORE, "x = ", "", 8), asyncio.Event()
    request = Request([{"role": "user", "content": "Hi"}], max_tokens=4000)
    asked = asyncio.create_task(main.generate(request, lambda _: speaking.set()))
    await speaking.wait()
    assert await main.complete(gap) is None
    await asked
    assert await EmbeddedModel(small, settings).complete(gap) is None
    assert (await EmbeddedModel(small, settings, is_second=True).complete(gap)).usage.prompt_tokens
    assert (await host_service().call("status"))["loaded"]["path"] == str(tiny_model)


async def test_a_request_stops_a_completion(tiny_model):
    model = EmbeddedModel(tiny_model, ModelSettings(threads=1))
    await model.context_size()
    request = Request([{"role": "user", "content": "Hi"}], max_tokens=4)
    gap = Gap(BEFORE * 5, "x = ", "", 400, 60)
    completion, reply = await asyncio.gather(model.complete(gap), model.generate(request, print))
    assert (completion, reply.finish) == (None, "length")


async def test_a_missing_completion_model_is_named(project, tiny_model):
    async with Orbit(
        project.root, model=str(tiny_model), completion={"model": "qwen3-4b"}
    ) as orbit:
        with pytest.raises(Exception, match="orbit model pull qwen3-4b"):
            await complete(orbit, project, "x = |\n")


async def test_prewarming_pauses_on_battery(project, model, monkeypatch):
    project.write("a.py", "x = 1\n")
    model.say("")
    async with Orbit(project.root, prewarm=True) as orbit:
        for plugged in (False, True):
            battery = SimpleNamespace(power_plugged=plugged)
            monkeypatch.setattr(psutil, "sensors_battery", lambda battery=battery: battery)
            await orbit.prewarm("a.py:1")
            assert len(model.requests) == plugged
