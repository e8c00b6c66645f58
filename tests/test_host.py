"""The shared host process, running a tiny model."""

import asyncio
import os
import signal
import stat

import psutil
import pytest

from orbit_lsp import Orbit
from orbit_lsp.core import folders
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host.client import EmbeddedModel, host_service

SHORT = Request([{"role": "user", "content": "Hi"}], max_tokens=10)
LONG = Request(SHORT.messages, max_tokens=4000)


@pytest.fixture
def embedded(tiny_model):
    return EmbeddedModel(tiny_model, ModelSettings(threads=1))


async def ask(model, request=SHORT, on_text=lambda _: None):
    return await model.generate(request, on_text)


async def begun(model):
    speaking = asyncio.Event()
    task = asyncio.create_task(ask(model, LONG, lambda _: speaking.set()))
    await speaking.wait()
    return task


async def test_callers_that_start_together_share_one_private_host(embedded):
    replies = await asyncio.gather(*(ask(embedded) for _ in range(4)))
    assert len({reply.text for reply in replies}) == 1
    assert sorted(reply.usage.cached_tokens > 0 for reply in replies) == [False, True, True, True]
    assert [stat.S_IMODE(s.stat().st_mode) & 0o077 for s in folders.sockets().glob("*.sock")] == [0]


async def test_the_cli_finds_what_an_editor_prewarmed(project, tiny_model):
    project.write("a.py", "def f():\n    return 1\n")
    async with Orbit(project.root, model=str(tiny_model)) as orbit:
        await orbit.prewarm("a.py:2")
    async with Orbit(project.root, model=str(tiny_model), attempts=1) as orbit:
        metrics = (await orbit.edit("a.py::f", "Go")).metrics
    assert metrics.prompt_tokens - metrics.cached_tokens < 80 < metrics.cached_tokens


async def test_cancelling_leaves_the_host_usable(embedded):
    expected = await ask(embedded)
    (await begun(embedded)).cancel()
    assert (await ask(embedded)).text == expected.text


async def test_a_timeout_fails_one_run(project, tiny_model):
    project.write("a.py", "x = 1\n")
    async with Orbit(project.root, model=str(tiny_model), timeout=0.001) as orbit:
        assert "did not finish" in (await orbit.explain("a.py")).error
    async with Orbit(project.root, model=str(tiny_model)) as orbit:
        assert (await orbit.explain("a.py")).status == "answered"


async def test_a_crash_fails_one_request(embedded):
    pid = (await host_service().call("status"))["pid"]
    with pytest.raises(OrbitError, match="stopped during the request"):
        await ask(embedded, LONG, lambda _: psutil.pid_exists(pid) and os.kill(pid, signal.SIGKILL))
    assert (await ask(embedded)).usage.generated_tokens == 10


async def test_a_request_that_waited_its_turn_outlives_a_crash(embedded):
    pid, hit = (await host_service().call("status"))["pid"], await begun(embedded)
    waiting = asyncio.create_task(ask(embedded))
    await asyncio.sleep(0)
    await host_service().call("status")  # By its answer, the host has the earlier call too.
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(OrbitError, match="stopped during the request"):
        await hit
    assert (await waiting).usage.generated_tokens == 10


async def test_a_damaged_file_is_named(project, embedded):
    with pytest.raises(UsageError, match=r"cannot load .*bad\.gguf"):
        await ask(EmbeddedModel(project.write("bad.gguf", "GGUF no"), ModelSettings()))
    assert (await ask(embedded)).finish == "length"


async def test_the_host_never_imports_from_the_workspace(project, embedded, monkeypatch):
    project.write("numpy.py", "raise SystemExit('the workspace was imported')\n")
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTHONPATH", str(project.root))
    assert (await ask(embedded)).finish == "length"
