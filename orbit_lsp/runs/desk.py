"""Puts a run's questions to the user: in its own front, and through the store in any other."""

import asyncio
from secrets import token_hex

from orbit_lsp.core.events import Emit, Notice, Question
from orbit_lsp.core.stopwatch import Stopwatch
from orbit_lsp.models.choice import Chooser
from orbit_lsp.store.mailbox import Mailbox

_POLL_SECONDS = 0.2


class Desk:
    def __init__(self, mailbox: Mailbox, emit: Emit, front: Chooser | None) -> None:
        self.mailbox = mailbox
        self.patience = 0.0
        """How long a question waits when the front cannot ask it."""
        self.waiting = Stopwatch()
        self._emit, self._front = emit, front
        self._one_at_a_time = asyncio.Lock()

    async def choose(self, text: str, options: list[str]) -> int | None:
        """The first answer to come. After one question in vain, no other waits."""
        async with self._one_at_a_time:
            if not (self._front or self.patience):
                return None
            question = Question(token_hex(8), text, options)
            self.mailbox.post(question)
            self._emit(question)
            answers = [asyncio.ensure_future(self._from_store(question))]
            if self._front:
                answers.append(asyncio.ensure_future(self._front(text, options)))
            else:
                self._emit(Notice(how_to_answer(self.mailbox.run_id, question)))
            try:
                with self.waiting:
                    given, _ = await asyncio.wait(
                        answers,
                        timeout=None if self._front else self.patience,
                        return_when=asyncio.FIRST_COMPLETED,
                    )
            finally:
                self.mailbox.withdraw(question)
                for answer in answers:
                    answer.cancel()
            if not given:
                self._emit(Notice(f"No answer came in {self.patience:g} s, which counts as no."))
                self.patience = 0
            return given.pop().result() if given else None

    async def _from_store(self, question: Question) -> int | None:
        while (answer := self.mailbox.answer_to(question)) is None:
            await asyncio.sleep(_POLL_SECONDS)
        return answer


def how_to_answer(run_id: str, question: Question) -> str:
    options = [f"  {number}. {text}" for number, text in enumerate(question.options, 1)]
    how = f"Answer with `orbit runs answer {run_id} -m NUMBER`, or on the board."
    return "\n".join([question.text, *options, how])
