"""When a prompt is copied, and how it outlasts the host."""

import asyncio
import stat
import time
from dataclasses import replace

import pytest

from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.host import shelf
from orbit_lsp.models.host.client import EmbeddedModel
from orbit_lsp.models.host.llama import Interrupted, Llama
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.host.resident import Resident
from tests.support.tiny_models import KINDS, write_tiny_model
from tests.test_decoder import generate, request


@pytest.fixture(autouse=True)
def fast_disk(monkeypatch):
    """A tiny model reads so fast that a real disk might lose."""
    monkeypatch.setattr(shelf, "_BYTES_A_SECOND", 1e15)


@pytest.fixture
def load(tiny_model):
    loaded = []

    def load(path=tiny_model, **fields):
        options = LoadOptions(str(path), 2048, threads=1, prompt_cache_mb=8)
        loaded.append(Resident(replace(options, **fields)))
        return loaded[-1]

    yield load
    for resident in loaded:
        resident.llama.close()


@pytest.fixture
def copies(monkeypatch):
    made, save = [], Llama.save

    def counted(llama, **kind):
        made.append(kind)
        return save(llama, **kind)

    monkeypatch.setattr(Llama, "save", counted)
    return made


def ask(resident, topic, tail="Go."):
    return generate(resident.decoder, request(topic, tail, max_tokens=20), drafts=False)


def is_cached(reply):
    return reply.usage.cached_tokens > 0.85 * reply.usage.prompt_tokens


def shelved(resident, *topics):
    replies = [ask(resident, topic) for topic in topics]
    resident.put_away()
    return replies[-1]


def files():
    return sorted((folders.cache() / "prompts").glob("*"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_next_host_goes_on_from_disk(load, tmp_path, kind):
    path = write_tiny_model(tmp_path / "model.gguf", kind)
    first = load(path)
    first.decoder.prewarm(request("a"))
    first.put_away()
    reply = ask(load(path), "a")
    assert is_cached(reply)
    assert reply.text == ask(load(path, prompt_cache_mb=0), "a").text
    assert [stat.S_IMODE(file.stat().st_mode) for file in files()] == [0o600]


def test_a_request_waits_for_no_copy_after_an_idle_moment(load, copies):
    resident = load()
    for topic in "abab":
        reply = ask(resident, topic)
        assert not copies
        resident.settle()
        copies.clear()
    assert is_cached(reply)
    assert not files()


def test_a_long_prompt_is_not_copied_for_its_instruction(load, copies):
    resident, body = load(), "long " * 200
    ask(resident, body, "One instruction, which is long enough to be worth a copy alone.")
    assert is_cached(ask(resident, body, "Another."))
    assert not copies


def test_a_request_cuts_the_writing_short(load):
    resident = load()
    ask(resident, "a")
    resident.settle()
    resident.llama.interrupt(True)
    with pytest.raises(Interrupted):
        resident.put_away()
    assert not files()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:50_000] + bytes(64) + data[50_064:],
        lambda data: data.replace(b"token_seconds", b"token_minutes"),
        lambda _: b"",
    ],
)
def test_a_damaged_file_is_passed_over(load, damage):
    expected = shelved(load(), "a")
    files()[0].write_bytes(damage(files()[0].read_bytes()))
    reply = ask(load(), "a")
    assert (reply.text, reply.usage.cached_tokens) == (expected.text, 0)


def test_other_options_or_a_changed_file_share_nothing(load, tmp_path):
    path = write_tiny_model(tmp_path / "model.gguf", "full")
    shelved(load(path), "a")
    assert not ask(load(path, flash_attention=False), "a").usage.cached_tokens
    write_tiny_model(path.with_name("new"), "full").replace(path)
    assert not ask(load(path), "a").usage.cached_tokens


def test_the_newest_prompts_that_fit_the_budget_stay(load):
    for topics in ("abcde", "fghij"):
        shelved(load(prompt_cache_mb=1), *topics)
    assert 2**19 < sum(file.stat().st_size for file in files()) <= 2**20
    later = load()
    assert [is_cached(ask(later, topic)) for topic in "ja"] == [True, False]


def test_a_prompt_that_is_over_a_lowered_budget_is_not_loaded(load):
    shelved(resident := load(), "a")
    key, size = files()[0].name.partition("-")[0], files()[0].stat().st_size
    found = [list(shelf.Shelf(resident.llama, key, most).labels) for most in (size, size // 2)]
    assert found == [files(), []]


def test_loading_a_prompt_is_not_taken_off_the_time_for_writing(load, monkeypatch):
    shelved(load(), "a")
    clock, take, delays = time.perf_counter, shelf.Shelf.take, []
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(delays))
    monkeypatch.setattr(shelf.Shelf, "take", lambda *given: delays.append(1e6) or take(*given))
    usage = ask(load(), "a").usage
    assert delays == [1e6]
    assert usage.read_seconds < usage.decode_seconds < 1e6


def test_a_longer_prompt_takes_the_place_of_its_start(load):
    shelved(load(), "a")
    later = load()
    ask(later, "a", "Go. " * 30)
    later.put_away()
    assert len(files()) == 1


def test_a_disk_slower_than_reading_is_left_alone(load, monkeypatch):
    shelved(load(), "a")
    monkeypatch.setattr(shelf, "_BYTES_A_SECOND", 1)
    later = load()
    assert not ask(later, "a").usage.cached_tokens
    shelved(later, "b")
    assert len(files()) == 1


async def test_stopping_the_host_keeps_its_prompts_until_it_is_told_to_forget(tiny_model, orbit):
    model = EmbeddedModel(tiny_model, ModelSettings(threads=1))
    asked = request("long " * 500, max_tokens=5)
    await model.generate(asked, lambda _: None)
    await stop_all()
    assert is_cached(await model.generate(asked, lambda _: None))
    await orbit.memory.forget_all()
    assert not (await model.generate(asked, lambda _: None)).usage.cached_tokens
    assert not files()


async def test_an_idle_host_settles_by_itself(tiny_model):
    await EmbeddedModel(tiny_model, ModelSettings(threads=1)).prewarm(request("a"))
    async with asyncio.timeout(60):
        while not any(folders.cache().glob("pacing/*")):
            await asyncio.sleep(0.1)
    assert not files()


@pytest.mark.parametrize("everything", [True, False])
async def test_forgetting_takes_the_prompts_on_disk(load, orbit, everything):
    rule = orbit.memory.add("Use tabs.")
    shelved(load(), "a")
    assert files()
    assert await (orbit.memory.forget_all() if everything else orbit.memory.forget(rule.id)) == 1
    assert not files()
