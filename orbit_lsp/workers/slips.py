"""A small model's usual slips, which are worth another try while there are tries left."""

import re
from collections import Counter

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.clauses import ADDS, INSERTS, REPLACES, clauses
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import words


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
    for quoted in re.findall(r'"([^"\\\n]+)"', conceal(instruction)):
        if (meant := reveal(quoted, instruction)) not in text and meant not in new_text:
            raise BadReply(f'left out the exact text "{quoted}"')
