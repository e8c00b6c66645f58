"""The decode loop: read what is new in the prompt, then check drafts in batches."""

import codecs
import time
from functools import cached_property
from itertools import islice

import llguidance

from orbit_lsp.core.chat import Finish, OnText, Reply, Request, Usage
from orbit_lsp.core.errors import Overflow
from orbit_lsp.models.host.branches import Branches
from orbit_lsp.models.host.drafts import Drafter, Guess
from orbit_lsp.models.host.llama import Llama, Logits
from orbit_lsp.models.host.memory import Memory, shared
from orbit_lsp.models.host.pacing import Pacer
from orbit_lsp.models.host.sampling import Grammar, Sampler, grammar_tokenizer, lead
from orbit_lsp.models.host.template import Template

_LEAST_REPLY = 16
_SHARED_WITH_DRAFT = 48
_CLOSE_CALL = 1.0


class Decoder:
    def __init__(self, llama: Llama, pacer: Pacer | None = None) -> None:
        self.llama = llama
        self._template = Template(llama)
        self._memory = Memory(llama)
        self.branches = Branches(llama, self._memory)
        self._pacer = pacer or Pacer(redoes_on_miss=llama.is_recurrent)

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
        usage = Usage(len(prompt), self._memory.begin(prompt[:-1]))
        pending = self._read_most_of(prompt, request, thinking)
        grammar = Grammar(self._grammar_tokenizer, request.schema) if request.schema else None
        budget = min(request.max_tokens, self.llama.context_size - len(prompt))
        stop = "" if thinking else request.stop
        writer = _Writer(self.llama, request, grammar, opening, stop, budget, on_text)
        original = self.llama.tokenize(request.draft.removeprefix(opening))
        drafter = Drafter(original, prompt, request.tail, self.llama.text)
        while not writer.finish:
            forced = [Guess(token, ("forced",)) for token in grammar.forced()] if grammar else []
            offered = islice(forced or drafter.guesses(), writer.room - 1)
            guesses = self._pacer.choose(offered, len(pending)) if drafts else []
            started = time.perf_counter()
            rows = self._memory.score(pending, [guess.token for guess in guesses])
            seconds = time.perf_counter() - started
            accepted = 0
            for row in rows:
                token = writer.write(row)
                drafter.take(token)
                if writer.finish or accepted == len(guesses) or token != guesses[accepted].token:
                    break
                accepted += 1
            if not writer.finish:
                self._pacer.record(guesses, accepted, len(pending) + len(guesses), seconds)
                drafter.foresee(guesses[accepted + 1 :], rows[accepted + 1 :].argmax(1).tolist())
                self._memory.drop(len(guesses) - accepted)
            usage.drafted += len(guesses)
            usage.accepted += accepted
            pending = [token]
            writer.flush()
        usage.generated_tokens = budget - writer.room
        return Reply(writer.text, writer.finish, usage, writer.close_calls)

    def _read_most_of(self, prompt: list[int], request: Request, thinking: bool) -> list[int]:
        """Returns the unread end of the prompt, which shares a batch with the first draft."""
        stops = [len(prompt) - _SHARED_WITH_DRAFT]
        if self.llama.is_recurrent:
            stops = [shared(self._template.head(request, thinking), prompt[:-1]), len(prompt) - 1]
        for stop in stops:
            self._memory.read(prompt[len(self._memory) : max(stop, 0)])
            self._memory.checkpoint()
        return prompt[len(self._memory) :]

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
