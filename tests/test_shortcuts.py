"""Passing over the lines of a reply that stay as they are."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.core.chat import Reply, Request
from orbit_lsp.core.shortcuts import Shortcuts
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.http.stopping import until_certain

DOCS = ['    """Sums up.', "    One.", "    Two.", "    Three.", '    """']
BODY = [f"    step{n}()" for n in range(8)]
LINES = ["```python", "def f(a):", *DOCS, *BODY, "```"]
REQUEST = Request(
    [], opening=LINES[0], stop="\n```", draft="\n".join(LINES), quiet=[(2, 7), (7, 16)]
)
GUARD = ["    if a is None:", "        raise ValueError"]


def written(request, wanted):
    """The reply of a model that means to write `wanted`, and the lines that it had to write."""
    shortcuts, reply, own = Shortcuts(request), [], []
    while len(reply) < len(wanted):
        own.append(wanted[len(reply)])
        reply.append(own[-1])
        if jump := shortcuts.after(own[-1]):
            reply += jump.passed + jump.lead
            if not jump.lead:
                break
    return reply, own


def test_a_docstring_and_the_end_are_passed_over():
    wanted = [*LINES[:7], *GUARD, *LINES[7:]]
    assert written(REQUEST, wanted) == (wanted, [*LINES[:3], *GUARD, BODY[0]])
    assert Shortcuts(REQUEST).expected().split("\n") == [*LINES[:3], *DOCS[-2:], BODY[0]]


def test_a_change_that_runs_on_is_followed_to_its_end():
    wanted = [
        *LINES[:7],
        "    try:",
        *(f"    {line}" for line in BODY[:5]),
        "    finally: 0",
        *LINES[12:],
    ]
    reply, own = written(REQUEST, wanted)
    assert (reply, own[-1]) == (wanted, BODY[6])


def test_new_code_that_repeats_a_later_line_is_not_taken_for_it():
    wanted = [*LINES[:7], "    if a:", BODY[6], "    else: 0", *LINES[7:]]
    assert written(REQUEST, wanted)[0] == wanted


def test_nothing_is_passed_over_while_a_statement_is_owed():
    wanted = [LINES[0], "import os", "def f(a, b):", *LINES[2:12], "    print(b)", *LINES[12:]]
    reply, own = written(replace(REQUEST, owed=7), wanted)
    assert (reply, own[-2:]) == (wanted, ["    print(b)", BODY[5]])


def test_a_lead_of_too_many_bytes_is_not_offered():
    lines = [*LINES[:5], "    " + "字" * 200, *LINES[6:]]
    assert lines[3] in written(replace(REQUEST, draft="\n".join(lines)), lines)[1]


@given(
    st.lists(st.sampled_from(["", "}", "  }", "  return x", "  a()", None, None]), max_size=30),
    st.lists(st.sampled_from(["", "}", "  }", "  new()", "  other()"]), max_size=4),
    st.data(),
)
def test_a_change_before_the_quiet_end_comes_out_whole(lines, new, data):
    lines = ["```", *(f"  call{n}()" if x is None else x for n, x in enumerate(lines)), "```"]
    rest = data.draw(st.integers(1, len(lines) - 1))
    start = data.draw(st.integers(1, rest))
    end = data.draw(st.integers(start, rest))
    wanted = [*lines[:start], *new, *lines[end:]]
    assert (
        written(Request([], draft="\n".join(lines), quiet=[(rest, len(lines))]), wanted)[0]
        == wanted
    )


class Puppet(Llama):
    """Real llama.cpp, whose choice of token is overruled: it goes on from wherever it is put."""

    def follow(self, text):
        self.script, self.seen = self.tokenize(text), []

    def decode(self, tokens, position, outputs):
        self.seen[position:] = tokens
        rows = super().decode(tokens, position, outputs)
        for back, row in enumerate(rows[::-1]):
            end = self.seen[: len(self.seen) - back]
            places = range(1, len(self.script))
            best = max(places, key=lambda at: (common_end(end, self.script[:at]), -at))
            row[self.script[best]] += 1e4
        return rows


def common_end(a, b):
    return next(
        (n for n, pair in enumerate(zip(a[::-1], b[::-1], strict=False)) if len({*pair}) > 1),
        len(b),
    )


@pytest.mark.parametrize("drafts", [True, False])
def test_the_model_never_reads_what_is_passed_over(tiny_model, drafts):
    wanted = "\n".join([*LINES[:7], *GUARD, *LINES[7:]])
    with Puppet(LoadOptions(str(tiny_model), context_size=1024, threads=1)) as llama:
        llama.follow(wanted)
        request, pieces = replace(REQUEST, messages=[{"role": "user", "content": "Go"}]), []
        reply = Decoder(llama).generate(request, pieces.append, drafts=drafts)
        read = "".join(map(llama.text, llama.seen))
    assert (reply.text, "".join(pieces), reply.finish) == (wanted, wanted, "stop")
    assert '"""Sums up.\n    Three.\n    """\n    if a is None' in read
    assert reply.usage.skipped_lines == 12


def test_a_tokenizer_that_alters_text_alters_no_line(tiny_model):
    class Lossy(Puppet):
        def tokenize(self, text, **how):
            return super().tokenize(text.replace("Th", "") if how.get("bare") else text, **how)

    wanted = "\n".join([*LINES[:7], *GUARD, *LINES[7:]])
    with Lossy(LoadOptions(str(tiny_model), context_size=1024, threads=1)) as llama:
        llama.follow(wanted)
        request = replace(REQUEST, messages=[{"role": "user", "content": "Go"}])
        assert Decoder(llama).generate(request, lambda _: None).text == wanted


@pytest.mark.parametrize(
    ("before", "body", "sent"),
    [
        (LINES[:7], GUARD, 10),
        (["Before, it was:", *LINES[:7]], GUARD, 19),
        (LINES[:7], [], 16),
        ([LINES[0], "<<<<<<< SEARCH", *LINES[1:7]], [], 17),
    ],
)
async def test_a_server_is_cut_off_only_in_a_plain_rewrite(before, body, sent):
    lines, pieces = [*before, *body, *LINES[7:]], []

    async def send(request, on_text):
        for line in lines:
            on_text(f"{line}\n")
        return Reply("\n".join(lines), "stop")

    reply = await until_certain(REQUEST, pieces.append, send)
    assert (reply.text, len(pieces)) == ("\n".join(lines), sent)
