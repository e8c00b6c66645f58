"""Turns a chat into a prompt that any model takes: a system turn, then plain turns by turns."""

import secrets
from pathlib import Path

from orbit_lsp.context.prompts import template_named
from orbit_lsp.core.chat import Message, Request
from orbit_lsp.core.errors import UsageError
from orbit_lsp.gateway.chat.forms import Call, Chat, Image, Returned, Role
from orbit_lsp.runs.images import MAX_IMAGES

_DEFAULT_MAX_TOKENS = 4096


def request_for(chat: Chat, folder: Path) -> Request:
    """Its images are written to `folder`."""
    names = {tool.name for tool in chat.tools}
    if chat.choice and not (names if chat.choice is True else chat.choice in names):
        raise UsageError("tool_choice asks for a tool that is not in tools.")
    if sum(isinstance(part, Image) for _, part in chat.parts) > MAX_IMAGES:
        raise UsageError(f"A conversation can have up to {MAX_IMAGES} images.")
    messages = _messages(chat, folder)
    if not messages or messages[-1]["role"] != "user":
        raise UsageError("The last message must be the user's or a tool's, and have content.")
    return Request(
        messages,
        max_tokens=chat.max_tokens or _DEFAULT_MAX_TOKENS,
        temperature=chat.temperature,
        seed=secrets.randbits(32) if chat.seed is None else chat.seed % 2**32,
    )


def _messages(chat: Chat, folder: Path) -> list[Message]:
    """A call is told together with its result, so that the model has no form of call to mimic."""
    template, messages, calls = template_named("calls"), list[Message](), dict[str, Call]()

    def add(role: Role, text: str = "") -> Message:
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": ""})
        messages[-1]["content"] = "\n\n".join(filter(None, (messages[-1]["content"], text)))
        return messages[-1]

    menu: list[tuple[Role, str]] = [("system", template.menu(chat.tools))] if chat.tools else []
    in_order = sorted([*chat.parts, *menu], key=lambda pair: pair[0] != "system")
    for number, (role, part) in enumerate(in_order):
        match part:
            case Call():
                calls[part.id] = part
            case Returned(call_id, text):
                if not (call := calls.get(call_id)):
                    raise UsageError(
                        f"A tool's result is for '{call_id}', and no call has that id."
                    )
                add(role, template.outcome(call.name, call.arguments, text))
            case Image(data, suffix):
                (file := folder / f"{number}.{suffix}").write_bytes(data)
                add(role).setdefault("images", []).append(str(file))
            case str():
                add(role, part)
    return messages
