"""Reading and branching on real llama.cpp."""

import pytest

from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import Overflow
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.options import LoadOptions

TEXT = "def f(é):\n    x = é + 1\n    return x\n" * 3


@pytest.fixture
def decoder(tiny_model):
    with Llama(LoadOptions(str(tiny_model), context_size=4096, threads=1)) as llama:
        yield Decoder(llama)


def test_a_reading_covers_its_spans_whatever_is_cached(decoder):
    whole = {token.offset: token for token in decoder.branches.read(TEXT, [(0, len(TEXT))])}
    part = decoder.branches.read(TEXT, [(start := TEXT.rindex("return"), start + 6)])
    assert start <= part[0].offset <= part[-1].offset < start + 6
    assert [token.logprob for token in part] == pytest.approx(
        [whole[t.offset].logprob for t in part], abs=0.05
    )
    assert all(
        not TEXT.startswith(fork.text, fork.offset)
        for token in part
        for fork in token.forks
        if len(fork.text) == 1
    )


def test_a_lane_among_many_scores_as_it_would_alone(decoder):
    forks = [token.forks[0] for token in decoder.branches.read(TEXT, [(10, len(TEXT))])][:40]
    branches = decoder.branches.branch(TEXT, forks, None)
    llama = decoder.llama
    tokens = [llama.bos] * llama.wants_bos + llama.tokenize(TEXT)
    assert len(branches) == len(forks)
    for end, _, _ in branches[::8]:
        llama.clear()
        rows = llama.decode(tokens[: end.position] + end.tokens[:-1], 0, len(end.tokens))
        shortfalls = [
            row.max() - row[token] for row, token in zip(rows[1:], end.tokens[1:], strict=True)
        ]
        assert max(shortfalls) < 0.2


def test_branching_leaves_the_cache_as_it_was(decoder):
    request = Request([{"role": "user", "content": TEXT}], max_tokens=20)
    before = decoder.generate(request, str)
    forks = [fork for token in decoder.branches.read(TEXT, [(10, 40)]) for fork in token.forks]
    for _ in range(3):
        decoder.branches.branch(TEXT, forks, 0)
    after = decoder.generate(request, str)
    assert (after.text, after.usage.cached_tokens > 0) == (before.text, True)


def test_a_text_that_does_not_fit_is_refused(decoder):
    with pytest.raises(Overflow):
        decoder.branches.read(TEXT * 200, [(0, 10**6)])
