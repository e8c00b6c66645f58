"""The decode loop: read what is new in the prompt, then check drafts in batches."""

import time
from dataclasses import replace
from functools import cached_property
from itertools import islice

import llguidance

from orbit_lsp.core.chat import Gap, OnText, Reply, Request, Usage
from orbit_lsp.core.errors import Overflow
from orbit_lsp.core.shortcuts import Shortcuts
from orbit_lsp.models.host.branches import Branches
from orbit_lsp.models.host.drafts import Drafter, Guess
from orbit_lsp.models.host.gaps import GapFormat
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.memory import Memory, shared
from orbit_lsp.models.host.pacing import Pacer
from orbit_lsp.models.host.sampling import Grammar, Sampler, grammar_tokenizer
from orbit_lsp.models.host.template import Template
from orbit_lsp.models.host.writer import Writer, ending_after, ending_of

_LEAST_REPLY = 16
_SHARED_WITH_DRAFT = 48
# What is interrupted loses its whole batch.
_IDLE_BATCH = 128


class Decoder:
    def __init__(
        self, llama: Llama, pacer: Pacer | None = None, memory: Memory | None = None
    ) -> None:
        self.llama = llama
        self._gaps = GapFormat(llama)
        self._was_completing = False
        self._memory = Memory(llama) if memory is None else memory
        self.branches = Branches(llama, self._memory)
        self._pacer = pacer or Pacer(redoes_on_miss=llama.is_recurrent)

    def prewarm(self, request: Request, *, thinking: bool = False) -> None:
        self._read_ahead(self._template.head(request, thinking), self.llama.batch_size)
        self._was_completing = False

    def read_around(self, gap: Gap) -> int:
        """Read what stays the same while a line is typed. Returns how many tokens were new."""
        self._was_completing = True
        return self._read_ahead(self._gaps.head(gap), _IDLE_BATCH)

    def generate(
        self, request: Request, on_text: OnText, *, thinking: bool = False, drafts: bool = True
    ) -> Reply:
        thinking = thinking and not request.schema
        prompt, opening = self._template.prompt(request, thinking)
        self._require_room(prompt)
        # Nobody is to wait while a completion's prompt is copied.
        keeps, self._was_completing = not self._was_completing, False
        usage = Usage(len(prompt), self._memory.begin(prompt[:-1], keeps_current=keeps))
        started = time.perf_counter()
        pending = self._read_most_of(prompt, request, thinking)
        usage.read_seconds = usage.decode_seconds = time.perf_counter() - started
        shortcuts = Shortcuts(request) if request.quiet and not thinking else None
        writer = Writer(
            self.llama,
            Sampler(request.temperature, request.seed),
            Grammar(self._grammar_tokenizer, request.schema) if request.schema else None,
            ending_after("") if thinking else ending_of(request),
            min(request.max_tokens, self.llama.context_size - len(prompt)),
            opening,
            on_text,
            shortcuts,
        )
        draft = shortcuts.expected() if shortcuts else request.draft
        original = self.llama.tokenize(draft.removeprefix(opening))
        known, ends_early = [t for t in prompt if t >= 0], not draft.endswith(request.stop)
        is_prose = not (request.draft or request.schema or (opening and not request.statement_line))
        drafter = Drafter(original, known, request.tail, self.llama.text, ends_early, is_prose)
        return self._write(pending, writer, drafter, usage, drafts)

    def complete(self, gap: Gap) -> Reply:
        prompt, healing = self._gaps.prompt(gap)
        self._require_room(prompt)
        usage = Usage(len(prompt), self._memory.begin(prompt[:-1]))
        self._memory.read(prompt[len(self._memory) : -_SHARED_WITH_DRAFT])
        deadline, owed = time.monotonic() + gap.seconds, len(healing.owed)

        def end(text: str, new: int) -> int | None:
            at = text.rfind("\n", max(new, owed))
            is_blank = not text[owed:at].rpartition("\n")[2].strip()
            return at + 1 if at >= 0 and (is_blank or time.monotonic() > deadline) else None

        room = min(gap.max_tokens, self.llama.context_size - len(prompt))
        writer = Writer(self.llama, Sampler(0, 0), healing, end, room)
        drafter = Drafter([], prompt, "", self.llama.text)
        reply = self._write(prompt[len(self._memory) :], writer, drafter, usage, True)
        return replace(reply, text=reply.text[owed:])

    def _read_ahead(self, head: list[int], batch: int) -> int:
        self._require_room(head)
        if self._memory.starts_with(head):
            return 0
        unread = head[self._memory.begin(head) :]
        self._memory.read(unread, batch)
        self._memory.checkpoint()
        return len(unread)

    def _write(
        self, pending: list[int], writer: Writer, drafter: Drafter, usage: Usage, drafts: bool
    ) -> Reply:
        budget, constraint = writer.room, writer.constraint
        while not writer.finish:
            forced = [Guess(t, ("forced",)) for t in constraint.forced()] if constraint else []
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
            usage.decode_seconds += seconds
            pending = [token]
            while writer.ahead:
                pending.append(writer.ahead.popleft())
                drafter.take(pending[-1])
            writer.flush()
        usage.generated_tokens, usage.skipped_lines = budget - writer.room, writer.skipped_lines
        return Reply(writer.text, writer.finish, usage)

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
    def _template(self) -> Template:
        """A model that only completes needs none."""
        return Template(self.llama)

    @cached_property
    def _grammar_tokenizer(self) -> llguidance.LLTokenizer:
        return grammar_tokenizer(self.llama)
