"""Strips the reasoning that some models write before their answer."""

import re

from orbit_lsp.core.chat import OnText

_OPENINGS = ("<think>", "<thinking>", "[THINK]", "<|channel|>analysis", "<|channel>thought")
_CLOSING = re.compile(r"</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>")


def strip_reasoning(reply: str, prompt: str) -> str:
    """The answer alone. A tag inside a code block, or quoted from the prompt, is part of it."""
    opened = reply.lstrip().startswith(_OPENINGS)
    closings = list(_CLOSING.finditer(reply))
    for tag in closings:
        before, after = reply[: tag.start()], reply[tag.end() :]
        quoted = tag[0] in prompt and after[:1] not in "\r\n" and not after.startswith("```")
        if not quoted and len(re.findall("`{3,}", before)) % 2 == 0:
            return after.lstrip("\r\n")
    if opened:
        return reply[closings[0].end() :].lstrip("\r\n") if closings else ""
    return reply


class AnswerStream:
    """Passes on the pieces of a reply, holding back reasoning that opens it."""

    def __init__(self, prompt: str, on_text: OnText) -> None:
        self._prompt = prompt
        self._on_text = on_text
        self._held: str | None = ""

    def __call__(self, piece: str) -> None:
        if self._held is None:
            self._on_text(piece)
            return
        self._held += piece
        if any(opening.startswith(self._held.lstrip()) for opening in _OPENINGS):
            return
        if answer := strip_reasoning(self._held, self._prompt):
            self._held = None
            self._on_text(answer)
