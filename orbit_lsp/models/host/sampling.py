"""Chooses the next token: greedily or by temperature, and within a JSON schema if there is one."""

from typing import Any

import llguidance
import llguidance.llamacpp
import llguidance.numpy
import numpy as np

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.models.host.llama import Llama, Logits

_TOP_K = 40


def grammar_tokenizer(llama: Llama) -> llguidance.LLTokenizer:
    ends = [llama.eos, *(t for t in llama.control_tokens if llama.ends_reply(t) and t != llama.eos)]
    return llguidance.llamacpp.lltokenizer_from_vocab(llama.vocab, eos_token=ends)


class Grammar:
    def __init__(self, tokenizer: llguidance.LLTokenizer, schema: dict[str, Any]) -> None:
        # Free whitespace would let a small model write newlines for ever.
        layout: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        layout["lenient"] = True  # Rules that no grammar can hold are left to whoever validates.
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides=layout)
        self._matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        self._mask = llguidance.numpy.allocate_token_bitmask(1, tokenizer.vocab_size)
        self._check()

    def restrict(self, logits: Logits) -> None:
        llguidance.numpy.fill_next_token_bitmask(self._matcher, self._mask)
        llguidance.numpy.apply_token_bitmask_inplace(logits, self._mask)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def forced(self) -> list[int]:
        """The tokens that must come next: a draft that cannot miss."""
        return self._matcher.compute_ff_tokens()

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_stopped()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise OrbitError(f"The schema cannot be followed: {self._matcher.get_error()}")


class Sampler:
    """Draws once for each token of the reply, so drafts cannot change what a seed gives."""

    def __init__(self, temperature: float, seed: int) -> None:
        self._temperature = temperature
        self._random = np.random.default_rng(seed)

    def choose(self, logits: Logits) -> int:
        if not self._temperature:
            return int(logits.argmax())
        best = np.sort(np.argpartition(logits, -_TOP_K)[-_TOP_K:])
        noise = self._random.gumbel(size=_TOP_K)
        return int(best[(logits[best] / self._temperature + noise).argmax()])
