"""A small model's usual slips, which are worth another try while there are tries left."""

import re
from collections import Counter

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.clauses import ADDS, ADDS_PARAMETER, INSERTS, REPLACES, clauses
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
    if requests and all(part.says(ADDS, INSERTS) and not part.says(REPLACES) for part in requests):
        before, after = (Counter(re.findall(r"\w+", " ".join(lines))) for lines in (gone, came))
        if lost := [word for word in before - after if word != "pass"]:
            named = f"`{lost[0]}`" if lost[0] in words(conceal(text)) else "a value"
            raise BadReply(f"took out {named}, though it was only to add code")
    for part in requests:
        added = words(conceal(part.added)) if part.callee or part.says(ADDS_PARAMETER) else set()
        if missing := sorted(added - words(conceal(" ".join(came)))):
            raise BadReply(f"did not add `{missing[0]}`")
    if len(requests) == 1 and requests[0].ousted and len(gone) == len(came):
        texts = map(" ".join, ([instruction], gone, came))
        said, before_count, after_count = (len(_NEGATION.findall(text)) for text in texts)
        is_on_operators = not words(" ".join(requests[0].ousted))
        if is_on_operators and said % 2 == 0 and before_count != after_count:
            raise BadReply("turned a condition into its opposite")
        if is_on_operators and (words(" ".join(came)) ^ words(" ".join(gone))) - words(instruction):
            raise BadReply("changed more than the operators")
    if requests and all(part.says(_REMOVES) and not part.says(REPLACES) for part in requests):
        was, now = (words(" ".join(lines)) for lines in (gone, came))
        if now - was - {"pass"}:
            raise BadReply("wrote new code, though it was only to take some out")
    for quoted in re.findall(r'"([^"\\\n]+)"', conceal(instruction)):
        if (meant := reveal(quoted, instruction)) not in text and meant not in new_text:
            raise BadReply(f'left out the exact text "{quoted}"')
