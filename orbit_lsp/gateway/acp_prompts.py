"""Reads an ACP prompt: its command, the places that it mentions, and the rest."""

import base64
import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from acp import schema as acp

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.system import path_of
from orbit_lsp.core.validation import suggest
from orbit_lsp.gateway.acp_editor import fenced
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.targets import path_in

COMMANDS = {
    "explain": ("Explain some code", "a file or selection, and perhaps a question"),
    "edit": ("Propose a change to some code", "a file or selection, and an instruction"),
    "fix": ("Propose a repair", "perhaps a file or selection, and what is wrong"),
    "document": ("Propose a doc comment", "a selection, or FILE::NAME"),
    "tests": ("Propose tests", "a selection, or FILE::NAME"),
    "refine": ("Take the last edit further", "an instruction"),
    "refactor": ("Plan and propose a change across the project", "a goal"),
    "hunt": ("Find bugs, prove them and repair them", "perhaps files or folders"),
    "undo": ("Take back the last change applied here", ""),
}
_LINES = re.compile(r"L(\d+)(?:[:-]L?(\d+))?")


@dataclass
class Prompt:
    command: str = ""
    text: str = ""
    """After the command, with each mention spelt as a target."""
    targets: list[str] = field(default_factory=list)
    images: list[bytes] = field(default_factory=list)

    @property
    def target(self) -> str:
        if not self.targets:
            raise UsageError(
                f"/{self.command} needs a file or selection. Mention it, or put its path first."
            )
        return self.targets[0]

    @property
    def words(self) -> str:
        """The text without its target, where that stands at either end."""
        first = re.escape("".join(self.targets[:1]))
        return re.sub(rf"^{first}(?!\S)|(?<!\S){first}\Z", "", self.text, count=1).strip()


def read_prompt(blocks: list[Any], snapshot: Snapshot) -> Prompt:
    prompt, pieces = Prompt(), []
    for block in blocks:
        resource = getattr(block, "resource", block)
        if isinstance(block, acp.TextContentBlock):
            pieces.append(block.text)
        elif isinstance(block, acp.ImageContentBlock):
            prompt.images.append(_picture(block.data))
        elif (uri := getattr(resource, "uri", "")).startswith("file:"):
            prompt.targets.append(_target(uri, snapshot))
            pieces.append(prompt.targets[-1])
        elif isinstance(resource, acp.TextResourceContents):
            pieces.append(f"\n{fenced(resource.text)}\n")
        else:
            raise UsageError(f"Orbit cannot read {uri or block.type}. Paste its text instead.")
    prompt.text = " ".join(piece.strip(" ") for piece in pieces if piece.strip()).strip()
    if match := re.fullmatch(r"/(\w+)(\s.*)?", prompt.text, re.S):
        prompt.command, prompt.text = match[1], (match[2] or "").strip()
        if prompt.command not in COMMANDS:
            hint = suggest(prompt.command, COMMANDS)
            raise UsageError(f"There is no /{match[1]}.{hint} Orbit has /{', /'.join(COMMANDS)}.")
        if prompt.command == "hunt":
            prompt.targets = prompt.targets or prompt.text.split()
        elif prompt.command not in ("refine", "refactor"):
            _take_typed_target(prompt, snapshot)
    return prompt


def _take_typed_target(prompt: Prompt, snapshot: Snapshot) -> None:
    """A first word outranks later mentions. A misspelt FILE::NAME counts, to get its own error."""
    first = "".join(prompt.text.split()[:1])
    word = first.strip("@`,:")
    is_file = os.path.isfile(snapshot.root / path_in(word))  # noqa: PTH113
    if first not in prompt.targets and (is_file or re.search(r"\.\w+::", word)):
        prompt.targets.insert(0, word)
        prompt.text = word + prompt.text.removeprefix(first)


def _target(uri: str, snapshot: Snapshot) -> str:
    path = snapshot.resolve(path_of(uri))
    if lines := _LINES.fullmatch(urlsplit(uri).fragment):
        return f"{path}:{lines[1]}-{lines[2] or lines[1]}"
    return path


def _picture(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise UsageError("An image is not valid base64. Attach it again.") from None
