"""Turns a request into tokens with the model's own chat template."""

import contextlib
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jinja2
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from orbit_lsp.core.chat import Message, Request
from orbit_lsp.core.errors import UsageError
from orbit_lsp.models.host.llama import Llama

# Three of Unicode's noncharacters, which are set aside for a program's internal use.
_BREAK = "\ufdd0"
_END = "\ufdd1"
_IMAGE = "\ufdd2"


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
        return self._tokenize(text.rstrip(), request)[:-1]

    def prompt(self, request: Request, thinking: bool) -> tuple[list[int], str]:
        """The whole prompt, and the start of the reply that it already holds."""
        if thinking:
            text = self._render(request.conversation, thinking, cut=False)
            return self._tokenize(text, request), "<think>" if text.rstrip().endswith(
                "<think>"
            ) else ""
        # Written as the start of a finished turn, the reply follows whatever the template puts
        # before an answer, such as an empty block of reasoning or a channel's name.
        begun: Message = {"role": "assistant", "content": request.opening}
        text = self._render([*request.conversation, begun], thinking, cut=True)
        return self._tokenize(text.rstrip(" "), request), request.opening

    def _render(self, messages: list[Message], thinking: bool, *, cut: bool) -> str:
        if messages[0]["role"] == "system" and not self._has_system_turn:
            system, first, *rest = messages
            messages = [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
        texts = [_IMAGE * len(m.get("images", [])) + self._defuse(m["content"]) for m in messages]
        texts[-1] += _END if cut else ""
        try:
            text = self._format([turn["role"] for turn in messages], texts, thinking)
        except (ValueError, jinja2.TemplateError) as error:
            raise UsageError(f"The model's chat template failed: {error}") from None
        return text.partition(_END)[0]

    def _format(self, roles: Sequence[str], texts: Sequence[str], thinking: bool = False) -> str:
        contents = (
            [[{"type": "text", "text": text}] for text in texts] if self._wants_parts else texts
        )
        turns: list[Any] = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=True)]
        return self._formatter(messages=turns, enable_thinking=thinking).prompt

    @cached_property
    def _wants_parts(self) -> bool:
        """The templates of some vision models drop a turn that is a plain string."""
        turns: list[Any] = [{"role": "user", "content": _END}]
        with contextlib.suppress(ValueError, jinja2.TemplateError):
            return _END not in self._formatter(messages=turns).prompt
        return False

    @cached_property
    def _has_system_turn(self) -> bool:
        """Some templates refuse one, and some drop it once the assistant has spoken."""
        with contextlib.suppress(ValueError, jinja2.TemplateError):
            return _END in self._format(["system", "user", "assistant"], [_END, "Hi", "Hi"])
        return False

    def _defuse(self, content: str) -> str:
        """Code may spell a control token such as <|im_end|>. A break inside keeps it text."""
        content = content.replace(_END, "\ufffd").replace(_IMAGE, "\ufffd")
        return self._controls.sub(lambda match: match[0][0] + _BREAK + match[0][1:], content)

    def _tokenize(self, text: str, request: Request) -> list[int]:
        llama, tokens = self._llama, []
        images = (file for turn in request.messages for file in turn.get("images", []))
        for part in re.split(f"{_BREAK}|({_IMAGE})", text):
            if part == _IMAGE:
                tokens += llama.sight.tokens(next(images))
            elif part:
                tokens += llama.tokenize(part, special=True)
        return [llama.bos, *tokens] if llama.wants_bos and tokens[:1] != [llama.bos] else tokens
