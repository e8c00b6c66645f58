"""The reasons for which a rewritten file never becomes an edit."""

import json
import re
import tomllib
from collections.abc import Callable

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.losses import require_definitions, require_statements
from orbit_lsp.workspace import abridging, python
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.secrets import STAND_IN
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import join_lines

_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*|--|<!--|\{/\*)(.*)|^\s*[(\[](.*)[)\]]\s*$")
_ELISION = re.compile(
    r"^\W*(\.\.\.|…)(\s|\W*$)|\b(rest|remainder) of (the |your )?(\w+ )?(code|function|method|"
    r"class|file|implementation|logic|body|text|document)"
    r"|^\W*(existing|previous|original|other|remaining)( \w+)? "
    r"(code|functions?|methods?|logic|implementation|imports|content)\b"
    r"|\b(code|rest|else|methods|functions) (remains?|stays?) (the same|unchanged)"
    r"|^\W*(unchanged|(same )?as before)\W*$|\b(code|logic|implementation) (goes )?here\b"
    r"|omitted for brevity",
    re.I,
)
_BEYOND_ASCII = re.compile("[^\x00-\x7f\udc80-\udcff]")
_OTHER_CODING = re.compile(r"\s*#.*?coding[:=]\s*+(?!utf)\w", re.I)


def _parse_yaml(text: str) -> object:
    import yaml

    try:
        return list(yaml.parse(text))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


_DATA_PARSERS: dict[str, Callable[[str], object]] = {
    "json": json.loads,
    "toml": tomllib.loads,
    "yaml": _parse_yaml,
    "yml": _parse_yaml,
}


def refuse_placeholders(old: list[str], code: list[str], intent: Intent) -> None:
    """For a reply as it came: mending it first could hide that it is incomplete."""
    known = {line.strip() for line in old}
    for line in code:
        text, comment = line.strip(), _COMMENT.search(line)
        bare = text in ("...", "…") and not intent.wants_stubs
        elides = bare or (comment and _ELISION.search(comment[1] or comment[2] or ""))
        if elides and text not in known and (bare or text.strip("#/ ") not in intent.instruction):
            raise BadReply(f"left a placeholder instead of code: {text[:60]!r}")


def inspect(path: str, before: Outline, after: Outline, intent: Intent) -> None:
    """Raises BadReply."""
    changes = hunks(*(list(map(str.strip, file.lines)) for file in (before, after)))
    added = [line for hunk in changes for line in after.lines[hunk.new_start : hunk.new_end]]
    if any(name not in join_lines(before.lines) for name in STAND_IN.findall(join_lines(added))):
        raise BadReply("garbled a value that was hidden from it")
    if foreign := _unwritable(before.lines, added):
        raise BadReply(f"adds '{foreign}' to a file that is not in UTF-8; write it as an escape")
    if fault := _new_syntax_fault(path, before, after):
        raise BadReply(f"is not valid syntax ({fault})")
    require_definitions(before, after, added, intent)
    if not intent.wants_stubs:
        require_statements(before, after, changes, added, intent)


def _unwritable(old: list[str], added: list[str]) -> str:
    """A new character beyond ASCII would be written in UTF-8, and mix two encodings in one file."""
    if not (wanted := _BEYOND_ASCII.findall(join_lines(added))):
        return ""
    text = join_lines(old)
    if _BEYOND_ASCII.search(text):  # It is UTF-8, or an editor has decoded it and will encode it.
        return ""
    is_other = not text.isascii() or any(map(_OTHER_CODING.match, old[:2]))
    return wanted[0] if is_other else ""


def _new_syntax_fault(path: str, before: Outline, after: Outline) -> str | None:
    if after.language is PYTHON and (error := abridging.syntax_error(before, after)):
        # A file may be in a newer Python than ours, or broken somewhere else.
        old = python.syntax_error(before.lines)
        if not old or (old.message != error.message and not before.faults):
            return error.message
    if len(after.faults) > len(before.faults):
        return f"near line {after.faults[0] + 1}"
    if parse := _DATA_PARSERS.get(path.rpartition(".")[2]):
        return None if before.lines and _data_fault(parse, before) else _data_fault(parse, after)
    return None


def _data_fault(parse: Callable[[str], object], file: Outline) -> str | None:
    try:
        parse(join_lines(file.lines))
    except (ValueError, RecursionError) as error:
        return str(error).partition("\n")[0]
    return None
