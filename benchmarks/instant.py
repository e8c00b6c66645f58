"""A model that takes no time, as a server or in the model host's place, for `overhead.py`."""

import json
import re
import sys
from dataclasses import asdict
from typing import Any

from orbit_lsp.core.chat import Reply, Usage
from orbit_lsp.core.service import Send
from orbit_lsp.models.host.client import host_service

MARK = "timed"
"""Stands in every edit, so that `grep` can be its check."""
COMPLETION = "len(names)\n"
ANSWER = "It keeps the names that match the pattern, and returns them as a list. " * 5


def reply_to(prompt: str) -> list[str]:
    """A usable reply, in pieces of about a token."""
    return re.findall(r"\s*\S{1,4}", _text(prompt))


def _text(prompt: str) -> str:
    shown = re.findall(r"```python\n(.*?)```", prompt, re.S)
    if prompt.startswith("You add type hints"):
        return "```python\n" + re.sub(r"(?s)\):\n.*", ": int) -> int:\n```", shown[-1])
    if not prompt.startswith("You edit code"):
        return ANSWER
    if "Write only the new code" in prompt:
        return "```python\ndef test_filter():\n    assert filter(['a', 'b'], 'a') == ['a']\n```"
    lines = shown[-2 if "only this part" in prompt else -1].splitlines()
    margin = lines[-1].removesuffix(lines[-1].lstrip())
    if "Add a docstring" in prompt:
        lines[1] = f'    """The {MARK} names that match."""'
    elif "logging" in prompt.rpartition("```")[2]:
        lines = ["import logging", *lines[:-1], f'{margin}logging.debug("{MARK}")', lines[-1]]
    else:
        lines.insert(-1, f'{margin}print("{MARK}", {len(lines)})')
    return "```python\n" + "\n".join(lines) + "\n```"


class Host:
    """The calls of `models/host/main.py` that need an answer."""

    async def context_size(self, *_: Any) -> int:
        return 8192

    async def is_at_hand(self, *_: Any) -> bool:
        return True

    async def status(self, *_: Any) -> None:
        return None

    prewarm = can_branch = status

    async def complete(self, *_: Any) -> Any:
        return asdict(Reply(COMPLETION, "stop"))

    async def generate(self, params: Any, send: Send) -> Any:
        request = params["request"]
        prompt = "\n".join(turn["content"] for turn in request["messages"]) + request["tail"]
        pieces = [_tool_call(request["schema"])] if request["schema"] else reply_to(prompt)
        for piece in pieces:
            send(piece)
        return asdict(Reply("".join(pieces), "stop", Usage(len(prompt) // 4, 0, len(pieces))))


def _tool_call(schema: object) -> str:
    """One search, and then it has enough."""
    may_stop = '"const": "none"' in json.dumps(schema)
    return json.dumps({"tool": "none"} if may_stop else {"tool": "search", "query": "filter"})


if __name__ == "__main__":
    host_service().serve(Host, float(sys.argv[1]))
