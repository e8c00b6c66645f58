"""Turns a request into tokens with the model's own chat template."""

import contextlib
import re
from functools import cached_property
from typing import Any

import jinja2
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from orbit_lsp.core.chat import Message, Request
from orbit_lsp.core.errors import UsageError
from orbit_lsp.models.host.llama import Llama

# Two of Unicode's noncharacters, which are set aside for a program's internal use.
_BREAK = "\ufdd0"
_END = "\ufdd1"


class Template:
    def __init__(self, llama: Llama) -> None:
        if not llama.chat_template:
            raise UsageError("This model has no chat template. Choose an instruct model.")
        self._llama = llama
        self._formatter = Jinja2ChatFormatter(
            llama.chat_template, eos_token=llama.text(llama.eos), bos_token=llama.text(llama.bos)
        )
        controls = [text for text in map(llama.text, llama.control_tokens) if len(text) > 1]
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

    def head(self, request: Request, thinking: bool) -> list[int]:
        """The tokens that every request with these messages starts with, whatever its tail."""
        text = self._render(request.messages, thinking, cut=True)
        return self._tokenize(text.rstrip())[:-1]

    def prompt(self, request: Request, thinking: bool) -> tuple[list[int], str]:
        """The whole prompt, and the start of the reply that it already holds."""
        if thinking:
            text = self._render(request.conversation, thinking, cut=False)
            return self._tokenize(text), "<think>" if text.rstrip().endswith("<think>") else ""
        # Written as the start of a finished turn, the reply follows whatever the template puts
        # before an answer, such as an empty block of reasoning or a channel's name.
        begun: Message = {"role": "assistant", "content": request.opening}
        text = self._render([*request.conversation, begun], thinking, cut=True)
        return self._tokenize(text.rstrip(" ")), request.opening

    def _render(self, messages: list[Message], thinking: bool, *, cut: bool) -> str:
        if messages[0]["role"] == "system" and not self._has_system_turn:
            system, first, *rest = messages
            messages = [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
        turns: list[Any] = [{**turn, "content": self._defuse(turn["content"])} for turn in messages]
        turns[-1]["content"] += _END if cut else ""
        try:
            text = self._formatter(messages=turns, enable_thinking=thinking).prompt
        except (ValueError, jinja2.TemplateError) as error:
            raise UsageError(f"The model's chat template failed: {error}") from None
        return text.partition(_END)[0]

    @cached_property
    def _has_system_turn(self) -> bool:
        """Some templates refuse one, and some drop it once the assistant has spoken."""
        turns: list[Any] = [{"role": role, "content": "Hi"} for role in ("user", "assistant")]
        with contextlib.suppress(ValueError, jinja2.TemplateError):
            return (
                _END
                in self._formatter(messages=[{"role": "system", "content": _END}, *turns]).prompt
            )
        return False

    def _defuse(self, content: str) -> str:
        """Code may spell a control token such as <|im_end|>. A break inside keeps it text."""
        content = content.replace(_END, "\ufffd")
        return self._controls.sub(lambda match: match[0][0] + _BREAK + match[0][1:], content)

    def _tokenize(self, text: str) -> list[int]:
        llama = self._llama
        tokens = [t for part in text.split(_BREAK) for t in llama.tokenize(part, special=True)]
        return [llama.bos, *tokens] if llama.wants_bos and tokens[:1] != [llama.bos] else tokens
