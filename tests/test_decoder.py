"""The decode loop on real llama.cpp, with each kind of memory that models have."""

import json
import random
from dataclasses import replace
from itertools import islice
from unittest.mock import patch

import pytest
from rapidfuzz.distance import Prefix

from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import Overflow, UsageError
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Interrupted, Llama
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.host.pacing import Pacer
from orbit_lsp.models.host.template import Template
from orbit_lsp.models.host.writer import Writer
from tests.support.tiny_models import KINDS, TEMPLATE, write_tiny_model


def request(topic, tail="Go.", **fields):
    words = random.Random(topic).choices(["def", "x", "return", "(1)", "\n", "if"], k=80)
    messages = [{"role": "user", "content": f"{topic} {' '.join(words)}"}]
    return Request(messages, tail, **{"max_tokens": 80, "opening": ">", **fields})


def generate(decoder, request, **switches):
    pieces = []
    reply = decoder.generate(request, pieces.append, **switches)
    assert "".join(pieces) == reply.text
    return reply


def load(path):
    return Llama(LoadOptions(str(path), context_size=2048, threads=1))


@pytest.fixture(scope="module", params=KINDS)
def path(request, tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny") / "model.gguf", request.param)


class EagerPacer(Pacer):
    """The real one goes by the clock, and may find drafts not worth it on so small a model."""

    def choose(self, guesses, ahead=1):
        return list(islice(guesses, 7))


@pytest.fixture
def decoder(path):
    with load(path) as llama:
        yield Decoder(llama, EagerPacer(False))


@pytest.fixture
def assert_as_from_scratch(path):
    """Compares a reply with one from a newly loaded model that used no drafts and no cache."""

    def check(reply, request):
        leads, write = {}, Writer.write

        def noting_the_lead(writer, logits):
            second, first = sorted(logits)[-2:]
            leads[len(writer.text)] = first - second
            return write(writer, logits)

        with load(path) as llama, patch.object(Writer, "write", noting_the_lead):
            plain = generate(Decoder(llama), request, drafts=False)
        if reply.text != plain.text:
            at = Prefix.similarity(reply.text, plain.text)
            assert leads.get(at, 1) < 0.01, (reply.text, plain.text)

    return check


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_rejected_drafts_leave_no_trace(decoder, assert_as_from_scratch, temperature):
    asked = request("a", temperature=temperature, max_tokens=150)
    truth = generate(decoder, asked, drafts=False).text
    flawed = "".join("~" if at % 37 == 30 else letter for at, letter in enumerate(truth))
    reply = generate(decoder, replace(asked, draft=flawed))
    assert 0 < reply.usage.accepted < reply.usage.drafted
    assert_as_from_scratch(reply, asked)


def test_a_right_draft_is_mostly_accepted(decoder):
    truth = generate(decoder, request("a"), drafts=False)
    reply = generate(decoder, request("a", draft=truth.text))
    assert (reply.text, reply.finish, reply.usage.generated_tokens) == (truth.text, "length", 80)
    assert reply.usage.accepted > 40


def test_a_prewarm_serves_any_instruction(decoder, assert_as_from_scratch):
    decoder.prewarm(request("a"))
    for tail in ("Do this.", "Now something else."):
        reply = generate(decoder, request("a", tail))
        assert reply.usage.cached_tokens > 0.85 * reply.usage.prompt_tokens
        assert_as_from_scratch(reply, request("a", tail))


def test_a_question_does_not_evict_an_edit(decoder, assert_as_from_scratch):
    decoder.prewarm(request("edit"))
    generate(decoder, request("question"))
    generate(decoder, request("another question"))
    reply = generate(decoder, request("edit"))
    assert reply.usage.cached_tokens > 0.85 * reply.usage.prompt_tokens
    assert_as_from_scratch(reply, request("edit"))


def test_any_order_of_requests_gives_the_same_replies(decoder, assert_as_from_scratch):
    chance = random.Random(1)
    for _ in range(16):
        asked = request(
            chance.choice("abc"), chance.choice(["One.", "Two, longer."]), max_tokens=40
        )
        if chance.random() < 0.3:  # The user changed the middle of the code.
            content = asked.messages[0]["content"]
            asked = replace(
                asked, messages=[{"role": "user", "content": f"{content[:150]}!{content[150:]}"}]
            )
        if chance.random() < 0.3:
            decoder.prewarm(asked)
        assert_as_from_scratch(generate(decoder, asked), asked)


def test_an_interrupt_leaves_the_model_usable(decoder, assert_as_from_scratch):
    with pytest.raises(Interrupted):
        decoder.generate(request("a"), lambda _: decoder.llama.interrupt(True))
    decoder.llama.interrupt(False)
    assert_as_from_scratch(generate(decoder, request("a", "Again.")), request("a", "Again."))


@pytest.mark.parametrize("drafts", [True, False])
def test_random_weights_still_follow_a_schema(decoder, drafts):
    properties = {"file": {"enum": ["a.py", "b.py"]}, "urgent": {"type": "boolean"}}
    schema = {"properties": properties, "required": list(properties), "additionalProperties": False}
    reply = generate(
        decoder, request("a", opening="", schema=schema | {"type": "object"}), drafts=drafts
    )
    found = json.loads(reply.text)
    assert (reply.finish, list(found)) == ("stop", ["file", "urgent"])
    assert found["file"] in ("a.py", "b.py")


def test_a_rule_that_no_grammar_can_hold_is_passed_over(decoder):
    schema = {"type": "array", "items": {"const": 1}, "maxItems": 1, "uniqueItems": True}
    assert json.loads(generate(decoder, request("a", opening="", schema=schema)).text) in ([], [1])


def test_a_stop_text_ends_the_reply_even_inside_a_draft(decoder):
    truth = generate(decoder, request("a"), drafts=False).text
    stop = truth[40:44]
    reply = generate(decoder, request("a", draft=truth, stop=stop))
    assert (reply.text, reply.finish) == (truth[: truth.index(stop, 1) + 4], "stop")


def test_a_prompt_that_is_too_long_is_refused_whole(decoder):
    with pytest.raises(Overflow, match="holds 2048"):
        generate(decoder, request("a", "x" * 3000))


def prompt_text(tmp_path, asked, template=TEMPLATE, thinking=False):
    with load(write_tiny_model(tmp_path / "model.gguf", "full", template)) as llama:
        tokens, opening = Template(llama).prompt(asked, thinking)
        marks = dict.fromkeys(llama.control_tokens, b"\xc2\xa7")
        return b"".join(
            marks.get(token) or llama.piece(token) for token in tokens
        ).decode(), opening


def test_code_that_spells_a_control_token_stays_text(tmp_path):
    asked = Request([{"role": "user", "content": 'END = "<|end|>"'}], opening="```")
    assert prompt_text(tmp_path, asked) == ('§user\nEND = "<|end|>"§\n§assistant\n```', "```")


def test_a_template_that_drops_the_system_turn(tmp_path):
    forgetful = TEMPLATE.replace("in messages", "in messages if m.role != 'system'")
    asked = Request([{"role": "system", "content": "Rules"}, {"role": "user", "content": "Hi"}])
    assert "Rules" in prompt_text(tmp_path, asked, forgetful)[0]


def test_a_template_without_a_system_turn(tmp_path):
    strict = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TEMPLATE
    )
    asked = Request([{"role": "system", "content": "Rules"}, {"role": "user", "content": "Hi"}])
    assert prompt_text(tmp_path, asked, strict)[0] == "§user\nRules\n\nHi§\n§assistant\n"


def test_thinking_is_switched_through_the_template(tmp_path):
    thinker = TEMPLATE + "{% if enable_thinking %}<think>{% endif %}"
    asked = Request([{"role": "user", "content": "Hi"}], opening="```")
    assert prompt_text(tmp_path, asked, thinker, True) == (
        "§user\nHi§\n§assistant\n<think>",
        "<think>",
    )
    assert "<think>" not in prompt_text(tmp_path, asked, thinker, False)[0]


def test_a_base_model_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no chat template"):
        prompt_text(tmp_path, request("a"), template=None)
