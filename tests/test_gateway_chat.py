"""The official clients against the chat endpoints, with scripted servers behind them."""

import base64
import contextlib
import json
import threading
from http.client import HTTPConnection
from pathlib import Path

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from orbit_lsp.core.chat import Reply, Usage
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.gateway.chat.openai_form import OpenAIForm
from orbit_lsp.gateway.chat.prompting import request_for
from orbit_lsp.gateway.chat.replying import _Cutter, _Stopped, _until, reply_to
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.models.session import Session
from tests.conftest import QUIET_SETTINGS
from tests.support.gateway import TOKEN, serving
from tests.support.model_server import Handler, Loopback, ModelServer, Scripted, code

HI = [{"role": "user", "content": "Hi"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SHORT = st.text("abc", max_size=4)
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One gateway for all tests. It reads its settings anew for each request."""
    folder = tmp_path_factory.mktemp("gateway")
    with contextlib.ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ORBIT_HOME", str(folder))
            for name in ("ORBIT_MODEL", "ORBIT_BASE_URL", "ORBIT_PROFILE"):
                patch.delenv(name, raising=False)
            gateway = stack.enter_context(serving(tmp_path_factory.mktemp("project")))
        gateway.config = folder / "config.toml"
        yield gateway


@pytest.fixture
def gateway(shared):
    """With the workers `first` and `second`, and a profile that is not listed."""
    servers = {name: ModelServer() for name in ("first", "second", "unlisted")}

    def configure(more="", workers=("first", "second"), **urls):
        urls = {name: server.url for name, server in servers.items()} | urls
        profiles = "".join(f'[profiles.{name}]\nbase_url = "{url}"\n' for name, url in urls.items())
        listed = f"workers = {json.dumps(workers)}\n{more}\n"
        shared.config.write_text(listed + QUIET_SETTINGS + profiles)

    configure()
    vars(shared).update(servers, configure=configure)
    yield shared
    assert not servers["unlisted"].seen
    for server in servers.values():
        server.stop()


def complete(gateway, **fields):
    return gateway.openai.chat.completions.create(**{"model": "any", "messages": HI} | fields)


def message(gateway, **fields):
    fields = {"model": "any", "messages": HI, "max_tokens": 50} | fields
    return gateway.anthropic.messages.create(**fields)


def refusing(status, text):
    return Scripted([], status=status, body={"error": {"message": text}})


def test_openai_gets_a_whole_reply_and_its_fields_reach_the_model(gateway):
    gateway.first.say(Scripted(["Hel", "lo"], prompt_tokens=21))
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    reply = complete(gateway, messages=messages, max_completion_tokens=40, temperature=0.5, n=1)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Hello", "stop")
    assert (reply.model, reply.usage.prompt_tokens, reply.usage.total_tokens) == ("first", 21, 28)
    (sent,) = gateway.first.requests
    assert (sent["max_tokens"], sent["temperature"]) == (40, 0.5)
    assert sent["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "One\nTwo"},
    ]


def test_what_tools_send_by_habit_is_taken_and_told_of_once(gateway):
    gateway.first.say("Hello")
    sampling = {"temperature": 0.7, "top_p": 0.9, "presence_penalty": 0.1, "logit_bias": {"1": 1}}
    blanks = {"stop": [""], "max_tokens": -1, "functions": [], "logprobs": False, "store": True}
    nulls = {"response_format": {"type": "text", "json_schema": None}, "tool_choice": None}
    for _ in range(2):
        reply = complete(gateway, **sampling | blanks | nulls, extra_body={"min_p": 0.05})
        assert reply.choices[0].message.content == "Hello"
    assert gateway.first.requests[0]["max_tokens"] == 4096
    assert gateway.log.read_text().count("'min_p'") == 1
    more = {"temperature": 1, "top_k": 40, "context_management": {"edits": [{"type": "clear"}]}}
    thinking = {"type": "enabled", "budget_tokens": 1024}
    reply = message(gateway, thinking=thinking, metadata={"user_id": "u"}, extra_body=more)
    assert reply.content[0].text == "Hello"


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (["user:"], ["user:..."]),
        (["system:Be brief"], ["user:Be brief"]),
        (["system:", "user:a", "assistant:"], ["user:a"]),
        (["assistant:Hello", "user:a"], ["user:...", "assistant:Hello", "user:a"]),
        (["user:a", "assistant:b", "user:"], ["user:a", "assistant:b", "user:..."]),
        (["system:s", "user:a", "assistant:b", "system:t"], ["system:s", "user:a", "assistant:b", "user:t"]),
    ],
)  # fmt: skip
def test_any_order_of_messages_becomes_plain_turns(gateway, given, sent):
    gateway.first.say("Hello")
    messages = [dict(zip(("role", "content"), turn.split(":"), strict=True)) for turn in given]
    complete(gateway, messages=messages)
    message(gateway, messages=messages)
    turns = [[f"{m['role']}:{m['content']}" for m in r["messages"]] for r in gateway.first.requests]
    assert turns == [sent, sent]


@pytest.mark.parametrize("pieces", [["`", "``js", "on\n1", "```"], ["1", "```"]])
def test_a_reply_goes_on_from_the_assistants_last_message(gateway, pieces):
    gateway.first.say(Scripted(pieces))
    begun = [*HI, {"role": "assistant", "content": "```json\n"}]
    fields = {"model": "any", "messages": begun, "max_tokens": 9, "stop_sequences": ["```"]}
    with gateway.anthropic.messages.stream(**fields) as stream:
        assert stream.get_final_text() == message(gateway, **fields).content[0].text == "1"
    assert gateway.first.prompts[0].endswith("go on from there:\n```json\n")


def test_a_tool_may_have_patterns_of_javascript_and_its_call_a_fence(gateway):
    gateway.first.say(code('{"tool": "weather"}', "json"), 'Here: {"city": "Oslo"}')
    schema = {"type": "object", "properties": {"city": {"pattern": r"^\p{L}+$"}}}
    tools = [{"name": "weather", "description": None, "input_schema": schema}]
    assert message(gateway, tools=tools).content[0].input == {"city": "Oslo"}


def test_text_is_streamed_before_the_model_has_finished(gateway):
    gateway.first.say(Scripted(["Hel", "lo"], finish="length", hold=(hold := threading.Event())))
    stream = complete(gateway, stream=True, stream_options={"include_usage": True})
    assert next(stream).choices[0].delta.role == "assistant"
    assert next(stream).choices[0].delta.content == "Hel"
    hold.set()
    more, end, usage = stream
    assert (more.choices[0].delta.content, end.choices[0].finish_reason) == ("lo", "length")
    assert usage.usage.completion_tokens == 7


def test_anthropic_gets_the_same_message_whole_and_streamed(gateway):
    gateway.first.say(Scripted(["<think>Hm</think>", "Hel", "lo"], prompt_tokens=21))
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    whole = message(gateway, system=system)
    with gateway.anthropic.messages.stream(model="any", messages=HI, max_tokens=9) as stream:
        assert list(stream.text_stream) == ["Hel", "lo"]
        streamed = stream.get_final_message()
    for reply in (whole, streamed):
        assert (reply.content[0].text, reply.stop_reason) == ("Hello", "end_turn")
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (21, 7)
    assert gateway.first.prompts[0] == "Be brief.\nHi"


def test_models_are_listed_and_tokens_counted_without_asking_a_worker(gateway):
    gateway.configure(workers=["first", "claude", "second"], more='agents.claude.command = ["x"]')
    for client in (gateway.openai, gateway.anthropic):
        assert [model.id for model in client.models.list()] == ["orbit", "first", "second"]
    assert len(gateway.http.get("/v1/models/").json()["data"]) == 3
    short, long = (
        gateway.anthropic.messages.count_tokens(model="any", messages=HI, system=text).input_tokens
        for text in ("a", "word " * 100)
    )
    assert short < 20 and 100 < long < 200
    with pytest.raises(openai.BadRequestError, match="claude is an agent"):
        complete(gateway, model="claude")
    assert not gateway.first.seen


def test_stop_sequences_hold_though_the_server_ignores_them(gateway):
    gateway.first.say(Scripted(["one E", "X two E", "N", "D three", " four"]))
    assert complete(gateway, stop="END").choices[0].message.content == "one EX two "
    fields = {"model": "any", "messages": HI, "max_tokens": 9, "stop_sequences": ["four", "END"]}
    with gateway.anthropic.messages.stream(**fields) as stream:
        reply = stream.get_final_message()
    assert (reply.content[0].text, reply.stop_sequence) == ("one EX two ", "END")
    assert reply.stop_reason == "stop_sequence" and reply.usage.output_tokens


@given(st.lists(SHORT), st.lists(st.text("abc", min_size=1), max_size=3), SHORT)
def test_where_the_pieces_break_does_not_change_the_text(pieces, stops, opening):
    sent = []
    cutter = _Cutter(stops, sent.append, opening)
    with contextlib.suppress(_Stopped):
        for piece in pieces:
            cutter.take(piece)
    cutter.finish(cutter.heard)
    assert "".join(sent) == _until(stops, "".join(pieces).removeprefix(opening))[0]


def test_a_reply_that_only_looks_like_the_start_of_reasoning_is_streamed(gateway):
    gateway.first.say("<")
    assert "".join(c.choices[0].delta.content or "" for c in complete(gateway, stream=True)) == "<"


def test_a_reply_outside_its_schema_goes_to_the_next_worker(gateway):
    class Place(BaseModel):
        city: str

    gateway.first.say('{"town": "Oslo"}')
    gateway.second.say('{"city": "Oslo"}')
    parse = gateway.openai.chat.completions.parse
    reply = parse(model="any", messages=HI, response_format=Place)
    assert (reply.model, reply.choices[0].message.parsed) == ("second", Place(city="Oslo"))
    assert (
        "city" in gateway.second.requests[0]["response_format"]["json_schema"]["schema"]["required"]
    )
    with pytest.raises(anthropic.InternalServerError, match="'city' is a required property"):
        wanted = {"format": {"type": "json_schema", "schema": CITY}}
        message(gateway, model="first", output_config=wanted)
    with pytest.raises(anthropic.InternalServerError, match="'city' is a required property"):
        message(gateway, model="first", extra_body={"output_format": wanted["format"]})


def test_a_schemas_references_are_never_fetched_or_followed_for_ever(gateway):
    gateway.first.say("{}")
    for place, said in ((gateway.unlisted.url, "which is not in it"), ("#", "without end")):
        wanted = {"name": "far", "schema": {"$ref": place}}
        with pytest.raises(openai.BadRequestError, match=said):
            complete(gateway, response_format={"type": "json_schema", "json_schema": wanted})


def test_openai_calls_a_tool_and_answers_from_its_result(gateway):
    gateway.first.say('{"tool": "weather"}', '{"city": "Oslo"}', '{"tool": "no tool"}', "It snows.")
    with gateway.openai.chat.completions.stream(
        model="any", messages=HI, tools=[WEATHER]
    ) as stream:
        (choice,) = stream.get_final_completion().choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    assert gateway.first.requests[1]["response_format"]["json_schema"]["schema"] == CITY
    result = {"role": "tool", "tool_call_id": call.id, "content": "-3, snow"}
    reply = complete(gateway, messages=[*HI, choice.message, result], tools=[WEATHER])
    assert reply.choices[0].message.content == "It snows."
    assert gateway.first.prompts[-1].endswith(
        'weather with {"city": "Oslo"}. It returned:\n-3, snow'
    )


def test_anthropic_calls_the_tool_that_it_is_told_to(gateway):
    gateway.first.say('{"city": "Oslo"}', "It snows.")
    tools = [{"name": name, "input_schema": CITY} for name in ("time", "weather")]
    fields = {"model": "any", "max_tokens": 50, "messages": HI, "tools": tools}
    choice = {"type": "tool", "name": "weather"}
    with gateway.anthropic.messages.stream(**fields, tool_choice=choice) as stream:
        reply = stream.get_final_message()
    (use,) = reply.content
    assert (reply.stop_reason, use.name, use.input) == ("tool_use", "weather", {"city": "Oslo"})
    result = {"type": "tool_result", "tool_use_id": use.id, "content": "snow"}
    turns = [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    reply = message(gateway, messages=HI + turns, tools=tools, tool_choice={"type": "none"})
    assert reply.content[0].text == "It snows."


def test_an_image_reaches_the_worker(gateway):
    gateway.first.say("A dot.")
    data = base64.b64encode(b"\x89PNG dot").decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    message(gateway, messages=[{"role": "user", "content": [image]}])
    use = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [image]}
    turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    message(gateway, messages=HI + turns)
    sent = [r["messages"][0]["content"][0]["image_url"]["url"] for r in gateway.first.requests]
    assert sent == [f"data:image/png;base64,{data}"] * 2


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"n": 2}, "cannot honour 'n'"),
        ({"logprobs": True}, "cannot honour 'logprobs'"),
        ({"functions": [WEATHER["function"]]}, "cannot honour 'functions'"),
        ({"messages": []}, "no messages"),
        ({"messages": [*HI, {"role": "assistant", "content": "{"}], "response_format": {"type": "json_object"}}, "cannot go on"),
        ({"messages": [{"role": "tool", "tool_call_id": "x", "content": "1"}]}, "no call has"),
        ({"messages": [{"role": "user", "content": [{"type": "file"}]}]}, "'file'"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "dot.png"}}]}]}, "fetches no URL"),
        ({"tool_choice": "required"}, "not in tools"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 3}}}}, "schema is not valid"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"$schema": 3}}}}, "schema is not valid"),
    ],
)  # fmt: skip
def test_what_cannot_be_honoured_is_refused(gateway, fields, said):
    with pytest.raises(openai.BadRequestError, match=said) as raised:
        complete(gateway, **fields)
    assert raised.value.type == "invalid_request_error" and not gateway.first.requests


def test_bad_bodies_are_refused_in_each_apis_shape(gateway):
    broken = gateway.http.post("/v1/messages", content=b'{"messages": "\\ud800"')
    assert (broken.status_code, broken.json()["type"]) == (400, "error")
    large = gateway.http.post("/v1/messages", content=iter([b" " * 1_000_000] * 33))
    assert (large.status_code, large.json()["error"]["type"]) == (413, "request_too_large")
    with pytest.raises(anthropic.BadRequestError, match="mcp_servers"):
        message(gateway, extra_body={"mcp_servers": [{"name": "far"}]})
    with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
        gateway.openai.responses.create(model="any", input="Hi")
    with pytest.raises(anthropic.AuthenticationError) as raised:
        gateway.anthropic.with_options(api_key="wrong").models.list()
    assert raised.value.body["error"]["type"] == "authentication_error"


@pytest.mark.parametrize(
    ("reply", "status", "code", "kind"),
    [
        (refusing(429, "slow down"), 429, "rate_limit_exceeded", "rate_limit_error"),
        (refusing(402, "pay up"), 429, "insufficient_quota", "rate_limit_error"),
        (refusing(400, "context length"), 400, "context_length_exceeded", "invalid_request_error"),
        (refusing(401, "who are you"), 502, None, "api_error"),
    ],
)
def test_the_last_workers_failure_sets_the_status(gateway, reply, status, code, kind):
    gateway.first.say(reply)
    with pytest.raises(openai.APIStatusError) as raised:
        complete(gateway, model="first", stream=True)
    assert (raised.value.status_code, raised.value.code) == (status, code)
    with pytest.raises(anthropic.APIStatusError) as raised:
        message(gateway, model="first")
    assert (raised.value.status_code, raised.value.body["error"]["type"]) == (status, kind)


def test_a_worker_that_is_down_is_passed_over_until_it_is_needed(gateway):
    gateway.first.say(refusing(402, "pay up"), "Back.")
    gateway.second.say("Here.")
    assert [complete(gateway, model="unlisted").model for _ in range(3)] == ["second"] * 3
    assert len(gateway.first.requests) == 1
    assert complete(gateway, model="first").choices[0].message.content == "Back."


def test_nobody_takes_over_once_text_has_gone_out(gateway):
    half = {"choices": [{"delta": {"content": "Half"}}]}
    gateway.first.say(Scripted([], events=[half, {"error": {"message": "Lost", "code": 500}}]))
    gateway.second.say("Whole.")
    heard = []
    with pytest.raises(openai.APIError, match="Lost"):
        heard.extend(chunk.choices[0].delta.content for chunk in complete(gateway, stream=True))
    assert heard == ["", "Half"] and len(gateway.first.requests) == 1
    assert not gateway.second.requests
    gateway.first.say(Scripted(["Half"], finish=None))
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        list(message(gateway, model="first", stream=True))


def test_a_whole_reply_that_breaks_off_is_relayed(gateway):
    gateway.first.say(Scripted(["Half"], finish=None))
    gateway.second.say("Whole.")
    assert complete(gateway).choices[0].message.content == "Whole."


def test_the_token_budget_is_for_each_request(gateway):
    gateway.configure("token_budget = 300")
    gateway.first.say(Scripted(["Hello"], prompt_tokens=200))
    assert [complete(gateway).usage.prompt_tokens for _ in range(3)] == [200] * 3
    with pytest.raises(openai.BadRequestError, match="budget of 300 tokens"):
        complete(gateway, messages=[{"role": "user", "content": "word " * 400}])


def test_the_gateway_does_not_call_itself(gateway):
    gateway.configure(first=gateway.url.replace("127.0.0.1", "localhost"))
    gateway.second.say("Here.")
    assert complete(gateway).model == "second"
    with pytest.raises(openai.BadRequestError, match="this gateway itself"):
        complete(gateway, model="first")


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_frees_the_model(gateway, stream):
    asked, freed = threading.Event(), threading.Event()

    class Endless(Handler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.begin(200, {"Content-Type": "text/event-stream"})
            self.wfile.write(b'data: {"choices": [{"delta": {"content": "On"}}]}\n\n')
            asked.set()
            with contextlib.suppress(ConnectionError):
                self.rfile.read(1)
            freed.set()

    server = Loopback(Endless)
    gateway.configure(first=server.root)
    client = HTTPConnection(gateway.url.removeprefix("http://"))
    body = json.dumps({"messages": HI, "stream": stream})
    client.request("POST", "/v1/chat/completions", body, {"x-api-key": TOKEN})
    assert asked.wait(30) and not freed.is_set()
    client.close()
    assert freed.wait(30) and not gateway.second.requests
    server.stop()


def test_the_embedded_model_streams_through_the_gateway(project, tiny_model, monkeypatch):
    monkeypatch.setenv("ORBIT_MODEL", str(tiny_model))
    with serving(project.root) as gateway:
        whole = complete(gateway, max_tokens=8)
        chunks = list(complete(gateway, max_tokens=8, stream=True))
        begun = [*HI, {"role": "assistant", "content": "Well, then"}]
        rest = message(gateway, messages=begun, max_tokens=8, stop_sequences=["then"])
    assert rest.stop_reason == "max_tokens" and "Well" not in rest.content[0].text
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text and text == whole.choices[0].message.content
    assert (whole.usage.completion_tokens, whole.choices[0].finish_reason) == (8, "length")


class SmallModel:
    """The real one drafts only when its timings say that this pays."""

    is_small = True

    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    async def generate(self, request, on_text):
        self.requests.append(request)
        return Reply(self.replies.pop(0), "stop", Usage(9, 0, 8, drafted=7, accepted=5))

    async def answer(self, **fields):
        form, session = OpenAIForm(**fields), Session(self, ModelSettings(), Ledger(100_000))
        request = request_for(chat := form.chat(), Path())
        return form.whole(await reply_to(chat, request, session, "small", lambda _: None))


async def test_a_prediction_is_the_draft_and_its_fate_is_reported():
    model = SmallModel("x = 2", "x = 2")
    plain = await model.answer(messages=HI)
    predicted = await model.answer(messages=HI, prediction={"type": "content", "content": "x = 1"})
    assert [request.draft for request in model.requests] == ["", "x = 1"]
    assert not any(plain["usage"]["completion_tokens_details"].values())
    assert predicted["usage"]["completion_tokens_details"] == {
        "accepted_prediction_tokens": 5,
        "rejected_prediction_tokens": 2,
    }


@pytest.mark.parametrize(("city", "ending"), [("Oslo", "stop"), ("Bern", "tool_calls")])
async def test_a_small_model_answers_in_place_of_repeating_its_call(city, ending):
    call = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    result = {"role": "tool", "tool_call_id": "1", "content": "snow"}
    messages = [*HI, {"role": "assistant", "tool_calls": [call]}, result]
    model = SmallModel('{"tool": "weather"}', json.dumps({"city": city}), "It snows.")
    reply = await model.answer(messages=messages, tools=[WEATHER])
    assert reply["choices"][0]["finish_reason"] == ending
