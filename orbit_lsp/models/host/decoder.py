"""The decode loop: read what is new in the prompt, then check drafts in batches."""

import codecs
import re
import time
from functools import cached_property

import llguidance

from orbit_lsp.core.chat import Finish, OnText, Reply, Request, Usage
from orbit_lsp.core.errors import Overflow
from orbit_lsp.models.host.drafts import Drafter, Guess, Pacer
from orbit_lsp.models.host.llama import Llama, Logits
from orbit_lsp.models.host.memory import Memory, shared
from orbit_lsp.models.host.sampling import Grammar, Sampler, grammar_tokenizer, lead
from orbit_lsp.models.host.template import Template

_LEAST_REPLY = 16
_CLOSE_CALL = 1.0


class Decoder:
    def __init__(self, llama: Llama) -> None:
        self.llama = llama
        self._template = Template(llama)
        self._memory = Memory(llama)
        self._pacer = Pacer(redoes_on_miss=llama.is_recurrent)

    def prewarm(self, request: Request, *, thinking: bool = False) -> None:
        head = self._template.head(request, thinking)
        self._require_room(head)
        self._memory.read(head[self._memory.begin(head) :])
        self._memory.checkpoint()

    def generate(
        self, request: Request, on_text: OnText, *, thinking: bool = False, drafts: bool = True
    ) -> Reply:
        thinking = thinking and not request.schema
        prompt, opening = self._template.prompt(request, thinking)
        self._require_room(prompt)
        usage = Usage(len(prompt), self._read(request, prompt[:-1], thinking))
        grammar = Grammar(self._grammar_tokenizer, request.schema) if request.schema else None
        budget = min(request.max_tokens, self.llama.context_size - len(prompt))
        stop = "" if thinking else request.stop
        writer = _Writer(self.llama, request, grammar, opening, stop, budget, on_text)
        drafter = self._drafter(request, prompt, opening)
        token = prompt[-1]
        while not writer.finish:
            guesses = self._guess(drafter, grammar)[: writer.room - 1] if drafts else []
            started = time.perf_counter()
            rows = self._memory.score([token, *(guess.token for guess in guesses)])
            accepted = 0
            for row in rows:
                token = writer.write(row)
                drafter.take(token)
                if accepted == len(guesses) or token != guesses[accepted].token:
                    break
                accepted += 1
                if writer.finish:
                    break
            if not writer.finish:
                self._pacer.record(guesses, accepted, time.perf_counter() - started)
                self._memory.drop(len(guesses) - accepted)
            usage.drafted += len(guesses)
            usage.accepted += accepted
            writer.flush()
        usage.generated_tokens = budget - writer.room
        return Reply(writer.text, writer.finish, usage, writer.close_calls)

    def _read(self, request: Request, prompt: list[int], thinking: bool) -> int:
        """Bring the memory to the end of `prompt`. Returns how many tokens it held already."""
        cached = self._memory.begin(prompt)
        stops = [len(prompt)]
        if self.llama.is_recurrent:
            stops.insert(0, shared(self._template.head(request, thinking), prompt))
        for stop in stops:
            self._memory.read(prompt[len(self._memory) : stop])
            self._memory.checkpoint()
        return cached

    def _guess(self, drafter: Drafter, grammar: Grammar | None) -> list[Guess]:
        forced = [Guess(token, "forced", 0.95) for token in grammar.forced()] if grammar else []
        return self._pacer.choose(forced or drafter.guesses())

    def _drafter(self, request: Request, prompt: list[int], opening: str) -> Drafter:
        original = self.llama.tokenize(request.draft.removeprefix(opening))
        named = set(re.findall(r"[^\W\d]\w+", request.tail))
        suspects = {self.llama.tokenize(gap + word)[0] for word in named for gap in ("", " ")}
        return Drafter([prompt[-1], *original], prompt, suspects)

    def _require_room(self, prompt: list[int]) -> None:
        if len(prompt) + _LEAST_REPLY > self.llama.context_size:
            raise Overflow(
                f"The prompt has {len(prompt)} tokens and the model's context holds "
                f"{self.llama.context_size}. Choose a smaller region, or raise context_size."
            )

    @cached_property
    def _grammar_tokenizer(self) -> llguidance.LLTokenizer:
        return grammar_tokenizer(self.llama)


class _Writer:
    """Turns rows of logits into the reply's text, and knows when it is over."""

    def __init__(
        self,
        llama: Llama,
        request: Request,
        grammar: Grammar | None,
        opening: str,
        stop: str,
        room: int,
        on_text: OnText,
    ) -> None:
        self.text = opening
        self.room = room
        self.finish: Finish | None = None
        self.close_calls: dict[str, float] = {}
        self._llama = llama
        self._sampler = Sampler(request.temperature, request.seed)
        self._grammar = grammar
        self._stop = stop
        self._on_text = on_text
        self._sent = 0
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, logits: Logits) -> int:
        if self._grammar:
            self._grammar.restrict(logits)
        token = self._sampler.choose(logits)
        if 0 <= (gap := lead(logits, token)) < _CLOSE_CALL:
            self.close_calls[str(len(self.text))] = gap
        self.room -= 1
        if self._llama.ends_reply(token):
            self.finish = "stop"
            return token
        searched = max(0, len(self.text) - len(self._stop))
        self.text += self._utf8.decode(self._llama.piece(token))
        if self._grammar:
            self._grammar.take(token)
        if self._stop and (at := self.text.find(self._stop, searched)) >= 0:
            self.text, self.finish = self.text[: at + len(self._stop)], "stop"
        elif self._grammar and self._grammar.is_complete:
            self.finish = "stop"
        elif self.room <= 0:
            self.finish = "length"
        return token

    def flush(self) -> None:
        if len(self.text) > self._sent:
            self._on_text(self.text[self._sent :])
            self._sent = len(self.text)
