"""A small model's usual slips, which are worth another try while there are tries left."""

import re
from collections import Counter

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.clauses import ADDS, ADDS_PARAMETER, INSERTS, REPLACES, Clause, clauses
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import words

_NEGATION = re.compile(r"!|\bnot\b")
_REMOVES = r"^(please )?(remove|delete|drop|get rid of|take out)\b"


def refuse_slips(path: str, text: str, new_text: str, instruction: str) -> None:
    """Raises BadReply. Its words go to the model, so they never quote a key."""
    old, new = outline(path, text), outline(path, new_text)
    changes = hunks(old.lines, new.lines)
    gone = [old.lines[n] for h in changes for n in range(h.start, h.end) if n not in old.prose]
    came = [line for hunk in changes for line in new.lines[hunk.new_start : hunk.new_end]]
    requests = clauses(instruction)
    if _all_ask(requests, ADDS, INSERTS):
        _require_nothing_lost(gone, came, text)
    _require_new_items(requests, came)
    if _swaps_operators(requests) and len(gone) == len(came):
        _require_only_operators(" ".join(gone), " ".join(came), instruction)
    if _all_ask(requests, _REMOVES) and words(" ".join(came)) - words(" ".join(gone)) - {"pass"}:
        raise BadReply("wrote new code, though it was only to take some out")
    _require_quoted_texts(text, new_text, instruction)


def _all_ask(requests: list[Clause], *patterns: str) -> bool:
    return bool(requests) and all(r.says(*patterns) and not r.says(REPLACES) for r in requests)


def _swaps_operators(requests: list[Clause]) -> bool:
    ousted = requests[0].ousted if len(requests) == 1 else []
    return bool(ousted) and not words(" ".join(ousted))


def _require_nothing_lost(gone: list[str], came: list[str], text: str) -> None:
    before, after = (Counter(re.findall(r"\w+", " ".join(lines))) for lines in (gone, came))
    if lost := [word for word in before - after if word != "pass"]:
        named = f"`{lost[0]}`" if lost[0] in words(conceal(text)) else "a value"
        raise BadReply(f"took out {named}, though it was only to add code")


def _require_new_items(requests: list[Clause], came: list[str]) -> None:
    """Each parameter or argument that was asked for."""
    for request in requests:
        if request.callee or request.says(ADDS_PARAMETER):
            missing = words(conceal(request.added)) - words(conceal(" ".join(came)))
            if missing:
                raise BadReply(f"did not add `{min(missing)}`")


def _require_only_operators(gone: str, came: str, instruction: str) -> None:
    said, before, after = (len(_NEGATION.findall(text)) for text in (instruction, gone, came))
    if said % 2 == 0 and before != after:
        raise BadReply("turned a condition into its opposite")
    if (words(came) ^ words(gone)) - words(instruction):
        raise BadReply("changed more than the operators")


def _require_quoted_texts(text: str, new_text: str, instruction: str) -> None:
    for quoted in re.findall(r'"([^"\\\n]+)"', conceal(instruction)):
        if (meant := reveal(quoted, instruction)) not in text and meant not in new_text:
            raise BadReply(f'left out the exact text "{quoted}"')
