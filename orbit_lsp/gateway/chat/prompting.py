"""Turns a chat into a prompt that any model takes: a system turn, then plain turns by turns."""

import secrets
from itertools import takewhile
from pathlib import Path

from orbit_lsp.context.prompts import template_named
from orbit_lsp.core.chat import Message, Request
from orbit_lsp.core.errors import UsageError
from orbit_lsp.gateway.chat.forms import Call, Chat, Image, Part, Returned, Role
from orbit_lsp.runs.images import MAX_IMAGES

_DEFAULT_MAX_TOKENS = 4096
# Many templates and providers want the user to speak first, and no turn to be empty.
_SILENCE = "..."


def request_for(chat: Chat, folder: Path) -> Request:
    """Its images are written to `folder`. A last turn of the assistant's opens the reply."""
    names = {tool.name for tool in chat.tools}
    if chat.choice and not (names if chat.choice is True else chat.choice in names):
        raise UsageError("tool_choice asks for a tool that is not in tools.")
    if sum(isinstance(part, Image) for _, part in chat.parts) > MAX_IMAGES:
        raise UsageError(f"A conversation can have up to {MAX_IMAGES} images.")
    messages = _messages(chat, folder)
    if not messages:
        raise UsageError("There are no messages. Give at least one.")
    opening = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
    if opening and chat.schema:
        raise UsageError("A reply in a schema cannot go on from a last message of the assistant's.")
    for message in messages:
        message["content"] = message["content"] or _SILENCE * ("images" not in message)
    return Request(
        messages,
        max_tokens=chat.max_tokens or _DEFAULT_MAX_TOKENS,
        temperature=chat.temperature,
        seed=secrets.randbits(32) if chat.seed is None else chat.seed % 2**32,
        opening=opening.rstrip(" "),
    )


def _messages(chat: Chat, folder: Path) -> list[Message]:
    """A call is told together with its result, so that the model has no form of call to mimic."""
    template, messages, calls = template_named("calls"), list[Message](), dict[str, Call]()

    def add(role: Role, text: str = "") -> Message:
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": ""})
        messages[-1]["content"] = "\n\n".join(filter(None, (messages[-1]["content"], text)))
        return messages[-1]

    for number, (role, part) in enumerate(_in_turns(chat)):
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
            case str() if part or role == "user":
                add(role, part)
    return messages


def _in_turns(chat: Chat) -> list[tuple[Role, Part]]:
    """A later system message stays in its place, in the user's turn, and so spoils no cache."""
    head = list(takewhile(lambda pair: pair[0] == "system", chat.parts))
    rest = chat.parts[len(head) :]
    if not rest:
        head, rest = [], head
    if chat.tools and rest:
        head.append(("system", template_named("calls").menu(chat.tools)))
    head += [("user", "")] if rest else []
    return head + [("user" if role == "system" else role, part) for role, part in rest]
