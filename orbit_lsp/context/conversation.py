"""A conversation as the model reads it. It only ever grows at its end, so that the cache holds."""

from collections.abc import Sequence

from orbit_lsp.context.prompts import ANSWER_TOKENS, template_named
from orbit_lsp.context.tools.tool import Tool
from orbit_lsp.core.chat import Message, Request, estimate_tokens
from orbit_lsp.workspace.secrets import conceal

OPENING = "Answer:"
"""It keeps a model from replying with yet another choice of tool."""
_CHOICE_TOKENS = 200
_IMAGE_TOKENS = 700


class Conversation:
    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self._template = template_named("ask")
        self.messages = list(messages) or [{"role": "system", "content": self._template.system()}]
        self._turn: Message = {"role": "user", "content": ""}

    @property
    def is_new(self) -> bool:
        return len(self.messages) == 1

    @property
    def has_new_images(self) -> bool:
        return "images" in self._turn

    @property
    def size(self) -> int:
        """In tokens, with room for an answer."""
        return ANSWER_TOKENS + sum(
            estimate_tokens(turn["content"]) + _IMAGE_TOKENS * len(turn.get("images", []))
            for turn in (*self.messages, self._turn)
        )

    def holds(self, text: str) -> bool:
        return any(conceal(text) in turn["content"] for turn in (*self.messages, self._turn))

    def offer(self, tools: Sequence[Tool]) -> None:
        if not self.holds(menu := self._template.menu(tools)):
            self.show(menu)

    def ask(self, question: str, notes: list[str], images: list[str]) -> None:
        self.show(self._template.question(question, [n for n in notes if not self.holds(n)]))
        if images:
            self._turn["images"] = images

    def show(self, text: str) -> None:
        self._turn["content"] += conceal(text)

    def choice_request(self) -> Request:
        return Request([*self.messages, self._turn], self._template.choose(), _CHOICE_TOKENS)

    def answer_request(self, question: str, *, is_brief: bool) -> Request:
        tail = conceal(self._template.answer(question, is_brief))
        return Request([*self.messages, self._turn], tail, ANSWER_TOKENS, opening=OPENING)

    def take(self, request: Request, reply: str) -> None:
        self.messages = [*request.conversation, {"role": "assistant", "content": reply}]
        self._turn = {"role": "user", "content": ""}
