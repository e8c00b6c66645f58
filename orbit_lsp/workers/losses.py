"""Finds the code that a reply dropped though the request did not mention it."""

import re
from collections import Counter

from rapidfuzz import fuzz, process

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workspace.diff import Hunk
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import join_lines, words

# Two lines this much alike, out of 100, are one line changed.
_ALIKE = 55
_SHORT_REMOVAL = 8
_KEYWORDS = words("if elif else for while do in of not and or is return then end switch case break")


def require_definitions(before: Outline, after: Outline, added: list[str], intent: Intent) -> None:
    old, new = (Counter(item.symbol for item in file.definitions) for file in (before, after))
    gone, come = old - new, new - old
    for symbol in come.keys() & old.keys():
        same = [item for item in after.definitions if item.symbol == symbol]
        if old[symbol] == 1 and len({item.signature for item in same}) == 1 and same[0].is_function:
            raise BadReply(f"defines {symbol} twice")
    if intent.renames and come.total() >= gone.total():
        return
    for item in before.definitions:
        if item.symbol not in gone or item.symbol.rpartition(".")[0] in gone:
            continue
        local = any(other.is_function for other in before.enclosing(item.start) if other != item)
        pointed_at = gone.total() == 1 and {"function", "method", "this"} & intent.words
        displaced = intent.removes or intent.rewrites or intent.replaces or come
        # Wrapped in a call, a function is no longer a definition, but its name is still bound.
        rebound = re.search(rf"(?<![\w.]){re.escape(item.name)}\s*[=:](?!=)", join_lines(added))
        if not (
            rebound
            or (item.name in intent.words and displaced)
            or (pointed_at and intent.removes)
            or (local and (intent.rewrites or intent.removes))
        ):
            raise BadReply(f"dropped {item.symbol}, which the request did not ask to remove")


def require_statements(
    before: Outline, after: Outline, changes: list[Hunk], added: list[str], intent: Intent
) -> None:
    if intent.rewrites:
        return
    moved, written = {line.strip() for line in added}, words(join_lines(added))
    for hunk in changes:
        old = [line for line in _code(before, hunk.start, hunk.end) if line not in moved]
        new = _code(after, hunk.new_start, hunk.new_end)
        if len(old) <= len(new):
            continue
        if intent.removes and (len(old) - len(new) <= _SHORT_REMOVAL or intent.names(old)):
            continue
        if intent.fixes and len(changes) == len(old) == 1:
            continue  # A stray line is a kind of bug.
        changed = {
            found[2]
            for line in new
            if (found := process.extractOne(line, old, scorer=fuzz.ratio, score_cutoff=_ALIKE))
        }
        dropped = _unexplained(old, changed, written, intent)
        # A new line may do the work of several.
        if len(dropped) > (len(new) - len(changed)) * (6 if intent.replaces else 2):
            shown = conceal("\n".join(before.lines))
            start = f", from {dropped[0][:60]!r}" * (dropped[0] in shown)
            raise BadReply(
                f"dropped code that the request did not mention ({len(dropped)} lines{start})"
            )


def _unexplained(old: list[str], changed: set[int], written: set[str], intent: Intent) -> list[str]:
    """The lines whose names neither live on nor belong to something that was meant to go."""
    names = [{w for w in words(line) - _KEYWORDS - written if not w.isdigit()} for line in old]
    meant = {name for number in changed for name in names[number] if not intent.plain_rename}
    if intent.replaces:
        meant |= intent.words
    rest = [n for n in range(len(old)) if n not in changed and (names[n] or not written)]
    while linked := [number for number in rest if names[number] & meant]:
        meant.update(*(names[number] for number in linked))
        rest = [number for number in rest if number not in linked]
    return [old[number] for number in rest]


def _code(file: Outline, start: int, end: int) -> list[str]:
    """Lines of substance: no comments, blanks or lone brackets."""
    lines = (file.lines[number] for number in range(start, end) if number not in file.prose)
    return [line.strip() for line in lines if words(line)]
