"""HTTP models, against scripted servers that misbehave as real ones do."""

import asyncio
import contextlib
import shutil
import ssl
import subprocess

import pytest

from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import OrbitError, Overflow, UsageError
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.http.model import HttpModel
from tests.support.model_server import ModelServer, Scripted

HI = Request([{"role": "user", "content": "Hi"}])


@contextlib.asynccontextmanager
async def client(server, **settings):
    model = HttpModel(ModelSettings(**{"base_url": server.url, "model": "m", **settings}))
    yield model
    await model.close()


async def ask(server, request=HI, **settings):
    async with client(server, **settings) as model:
        return await model.generate(request, lambda _: None)


def failing(status, error, **headers):
    return Scripted([], status=status, body={"error": error}, headers=headers)


@pytest.mark.parametrize(
    ("pages", "size"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 9000}]}}, 9000),
        ({"/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]}}, 4096),
        (
            {
                "/api/v1/models": {
                    "models": [
                        {
                            "key": "m",
                            "max_context_length": 99999,
                            "loaded_instances": [{"config": {"context_length": 5000}}],
                        }
                    ]
                }
            },
            5000,
        ),
    ],
    ids=["llama-server", "vLLM", "Ollama", "LM Studio"],
)
async def test_the_loaded_context_size_is_used(model, pages, size):
    model.pages |= pages
    async with client(model) as http:
        assert await http.context_size() == size


async def test_silent_context_truncation(model):
    model.be_ollama("m", loaded=4096)
    model.say(Scripted(["Looks fine."], prompt_tokens=2050))
    with pytest.raises(Overflow, match="read only 2050"):
        await ask(model, Request([{"role": "user", "content": "word " * 9000}]))
    sent = model.requests[0]
    assert (model.seen[-1][0], sent["truncate"], sent["shift"]) == ("/api/chat", False, False)
    assert sent["options"]["num_ctx"] == 4096


@pytest.mark.parametrize("thinking", [True, False])
async def test_options_and_thinking_reach_the_server(model, thinking):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 2048}}
    model.say("Hello")
    await ask(model, thinking=thinking, options={"top_k": 5})
    model.be_ollama("m")
    await ask(model, thinking=thinking, options={"top_k": 5})
    llama, ollama = model.requests
    assert (llama["top_k"], llama["chat_template_kwargs"]) == (5, {"enable_thinking": thinking})
    assert (ollama["options"]["top_k"], ollama["think"]) == (5, thinking)


async def test_reasoning_fields_and_empty_chunks_are_passed_over(model):
    thoughts = [
        {"choices": [{"delta": {field: "Hm."}}]} for field in ("reasoning", "reasoning_content")
    ]
    model.say(Scripted(["Hello"], events=[{"choices": []}, *thoughts]))
    reply = await ask(model)
    assert (reply.text, reply.finish, reply.usage.generated_tokens) == ("Hello", "stop", 7)


async def test_a_busy_server_is_retried_within_a_bound(model):
    busy = failing(503, "loading", **{"Retry-After": 0})
    model.say(busy, busy, "Hello")
    assert (await ask(model)).text == "Hello"
    model.say(busy)
    with pytest.raises(OrbitError, match="loading"):
        await ask(model)
    assert len(model.requests) == 6


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (
            failing(429, {"code": "insufficient_quota", "message": "Pay"}),
            OrbitError,
            "quota is spent",
        ),
        (
            failing(401, {"message": "Bad key hunter2"}),
            UsageError,
            r"Bad key \[key\].*ORBIT_API_KEY",
        ),
        (failing(404, "No such model"), UsageError, "model's name"),
        (failing(500, {"type": "exceed_context_size_error"}), Overflow, "smaller region"),
        (failing(400, {"message": "model 'm' not found"}), UsageError, "model's name"),
        (failing(501, {"message": "Not for this server"}), UsageError, "Not for this server"),
        (failing(400, '"m" is <odd>'), OrbitError, 'said: "m" is <odd>'),
        (failing(400, {"message": "Your credit balance is too low"}), OrbitError, "quota is spent"),
        (failing(400, "Longer than the maximum model length of 9"), Overflow, "smaller region"),
        (failing(413, {"type": "request_too_large"}), Overflow, "smaller region"),
        (Scripted(["Hel"], finish="content_filter"), OrbitError, "content filter"),
        (failing(200, "It broke"), OrbitError, "It broke"),
        (
            Scripted([], body=[{"error": {"message": "In a list"}}], status=400),
            OrbitError,
            "In a list",
        ),
        (Scripted(["x"], events=[{"error": {"message": "Midway"}}]), OrbitError, "Midway"),
    ],
)
async def test_failures_that_are_not_retried(model, monkeypatch, reply, kind, message):
    monkeypatch.setenv("ORBIT_API_KEY", "hunter2")
    model.say(reply)
    with pytest.raises(kind, match=message):
        await ask(model)
    assert len(model.requests) == 1


async def test_a_reply_that_has_begun_is_not_started_over(model):
    begun = {"choices": [{"delta": {"content": "Hel"}}]}
    model.say(Scripted([], events=[begun, {"error": {"code": 502}}]), "Hello")
    reply = await ask(model)
    assert (reply.text, reply.finish, len(model.requests)) == ("Hel", "broken", 1)


async def test_what_providers_do_differently(model):
    parts = {"choices": [{"delta": {"content": [{"type": "text", "text": "Hel"}]}}]}
    model.say(
        Scripted([], events=[[{"error": {"code": 502}}]]),
        failing(400, "Use 'max_completion_tokens' instead of 'max_tokens'"),
        failing(400, "This model cannot turn thinking off"),
        failing(422, [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]),
        Scripted(["lo"], events=[parts], finish="eos"),
    )
    reply = await ask(model)
    assert (reply.text, reply.finish) == ("Hello", "stop")
    first, last = model.requests[0], model.requests[-1]
    assert (first["reasoning_effort"], last["max_completion_tokens"]) == (
        "none",
        first["max_tokens"],
    )


async def test_a_refused_schema_is_left_out(model):
    model.say(failing(400, "This response_format type is unavailable"), "{}")
    assert (await ask(model, Request(HI.messages, schema={"type": "object"}))).text == "{}"
    assert ["response_format" in sent for sent in model.requests] == [True, False]


async def test_another_providers_key_is_never_sent(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-someone-else")
    model.say("Hello")
    await ask(model)
    assert not any("for-someone-else" in str(headers) for _, headers in model.seen)


async def test_the_readiness_probe_waits_for_the_server(model):
    page = model.pages.pop("/v1/models")
    model.say("Hello")
    with pytest.raises(UsageError, match="not ready"):
        await ask(model, ready_timeout=0.1)
    asyncio.get_running_loop().call_later(0.3, model.pages.update, {"/v1/models": page})
    assert (await ask(model, ready_timeout=30)).text == "Hello"


async def test_a_server_that_is_down(model):
    model.stop()
    with pytest.raises(UsageError, match="Cannot reach"):
        await ask(model, retries=0)


async def test_llama_server_gets_the_requests_seed(model):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 2048}}
    model.say("Hello")
    await ask(model, Request(HI.messages, temperature=0.7, seed=41))
    assert model.requests[0]["seed"] == 41


async def test_a_server_that_is_loading_is_not_taken_for_another(model):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 2048}}
    model.is_loading = True
    async with client(model, retries=0) as http:
        with pytest.raises(UsageError, match=r"Loading model\. Try again soon"):
            await http.context_size()
        model.is_loading = False
        assert await http.context_size() == 2048


async def test_a_router_is_asked_about_the_one_model(model):
    model.pages |= {
        "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
        "/props?model=m&autoload=false": {
            "default_generation_settings": {"n_ctx": 2048},
            "total_slots": 3,
        },
    }
    async with client(model) as http:
        assert (await http.context_size(), await http.slots()) == (2048, 3)


async def test_a_cache_that_other_requests_have_filled_is_no_overflow(model):
    crowded = {"code": 500, "message": "Context size has been exceeded."}
    model.say(failing(500, crowded, **{"Retry-After": "0.01"}), "Hello")
    assert (await ask(model)).text == "Hello"


async def test_ollama_does_not_penalise_code_that_stays(model):
    model.be_ollama("m")
    model.say("Hello")
    edit = Request(HI.messages, draft="x = 1")
    for request, options in (HI, {}), (edit, {}), (edit, {"repeat_penalty": 1.05}):
        await ask(model, request, options=options)
    assert [sent["options"].get("repeat_penalty") for sent in model.requests] == [None, 1.0, 1.05]


async def test_ollama_is_asked_to_think_only_if_the_model_can(model):
    model.be_ollama("m", capabilities=["completion"])
    model.say("Hello")
    await ask(model, thinking=True)
    assert model.requests[0]["think"] is False


async def test_a_local_server_is_never_reached_through_a_proxy(model, monkeypatch):
    proxy = ModelServer()
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.root)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    model.say("Hello")
    assert ((await ask(model)).text, proxy.seen) == ("Hello", [])
    proxy.stop()


@pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not installed")
async def test_a_certificate_of_ones_own(model, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=own"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    model.socket = context.wrap_socket(model.socket, server_side=True)
    model.url = model.url.replace("http:", "https:")
    model.say("Hello")
    with pytest.raises(UsageError, match=r"not trusted.*SSL_CERT_FILE"):
        await ask(model)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert (await ask(model)).text == "Hello"
