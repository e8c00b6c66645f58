"""The reasons for which a rewritten file never becomes an edit."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace import python
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.secrets import STAND_IN
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import join_lines, words

_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*|--|<!--|\{/\*)(.*)|^\s*[(\[](.*)[)\]]\s*$")
_ELISION = re.compile(
    r"^\W*(\.\.\.|…)|\b(rest|remainder) of (the |your )?(\w+ )?(code|function|method|class|file|"
    r"implementation|logic|body|text|document)|^\W*(existing|previous|original|other|remaining)"
    r"( \w+)? (code|functions?|methods?|logic|implementation|imports|content)\b"
    r"|\b(remains?|stays?) (the same|unchanged)|^\W*unchanged\W*$|\b(same )?as before\W*$"
    r"|\b(code|logic|implementation) (goes )?here\b|omitted for brevity",
    re.I,
)
_DATA_PARSERS: dict[str, Callable[[str], object]] = {"json": json.loads, "toml": tomllib.loads}


def inspect(before: Outline, after: Outline, region: Region, intent: Intent) -> None:
    """Raises BadReply."""
    changes = hunks(*([line.strip() for line in file.lines] for file in (before, after)))
    added = [line for hunk in changes for line in after.lines[hunk.new_start : hunk.new_end]]
    for line in added:
        if _is_placeholder(line, before) and line.strip(" \t#/") not in intent.instruction:
            raise BadReply(f"left a placeholder instead of code: {line.strip()[:60]!r}")
        if any(mark not in join_lines(before.lines) for mark in STAND_IN.findall(line)):
            raise BadReply("garbled a value that was hidden from it")
    if fault := _new_syntax_fault(region.path, before, after):
        raise BadReply(f"is not valid syntax ({fault})")
    _require_definitions(before, after, intent)
    moved = Counter(line.strip() for line in added)
    for hunk in changes:
        lost = [line for line in _code(before, hunk.start, hunk.end) if not moved[line.strip()]]
        if not intent.may_lose(lost, len(_code(after, hunk.new_start, hunk.new_end))):
            raise BadReply(
                f"dropped code that the request did not mention ({len(lost)} lines, from "
                f"{lost[0].strip()[:60]!r})"
            )


def _code(file: Outline, start: int, end: int) -> list[str]:
    """Lines of substance: no comments, blanks or lone brackets."""
    return [
        file.lines[n] for n in range(start, end) if n not in file.prose and words(file.lines[n])
    ]


def _is_placeholder(line: str, before: Outline) -> bool:
    text = line.strip()
    comment = _COMMENT.search(line)
    elides = text in ("...", "…") or (comment and _ELISION.search(comment[1] or comment[2] or ""))
    return bool(elides) and text not in map(str.strip, before.lines)


def _new_syntax_fault(path: str, before: Outline, after: Outline) -> str | None:
    if after.language is PYTHON and (error := python.syntax_error(after.lines)):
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
    except ValueError as error:
        return str(error)
    return None


def _require_definitions(before: Outline, after: Outline, intent: Intent) -> None:
    old, new = (Counter(item.symbol for item in file.definitions) for file in (before, after))
    gone, come = old - new, new - old
    if intent.renames and come.total() >= gone.total():
        return
    for item in before.definitions:
        owner = item.symbol.rpartition(".")[0]
        if item.symbol not in gone or owner in gone:
            continue
        local = any(other.is_function for other in before.enclosing(item.start) if other != item)
        alone = (
            gone.total() == 1 and intent.removes and {"function", "method", "this"} & intent.words
        )
        named = item.name in intent.words and (
            intent.removes or intent.rewrites or come or _moves(intent)
        )
        if not (named or alone or (local and (intent.rewrites or intent.removes))):
            raise BadReply(f"dropped {item.symbol}, which the request did not ask to remove")


def _moves(intent: Intent) -> bool:
    return bool({"move", "moved", "replace", "import"} & set(map(str.lower, intent.words)))
