"""Replies that come as a diff or as search-and-replace blocks, as some models prefer."""

import re

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workspace.text import indent, indentation, join_lines, plain_lines

_START = re.compile(r"<{5,9} ?SEARCH\s*|@@ .*@@.*")
_BLOCK = re.compile(r"^<{5,9} ?SEARCH *\n(.*?)^={5,9} *\n(.*?)^>{5,9} ?REPLACE", re.S | re.M)


def is_patch(lines: list[str], old: list[str], label: str) -> bool:
    """Not if the text being edited looks like one itself."""
    looks_so = label == "diff" or any(map(_START.fullmatch, lines))
    return looks_so and not any(map(_START.fullmatch, map(str.strip, old)))


def apply_patch(lines: list[str], old: list[str]) -> list[str]:
    """Every hunk must match in exactly one place, or none is applied."""
    result = list(old)
    for number, (search, replacement) in enumerate(_hunks(lines), 1):
        wanted = [line.strip() for line in search]
        have = [line.strip() for line in result]
        places = [at for at in range(len(have)) if wanted and have[at : at + len(wanted)] == wanted]
        if len(places) != 1:
            problem = "matches in more than one place" if places else "matches nothing"
            raise BadReply(f"has a hunk that {problem} (hunk {number}: {' '.join(wanted)[:60]!r})")
        at = places[0]
        theirs, ours = indentation(search[0]), indentation(result[at])
        if theirs != ours:
            replacement = indent([line.removeprefix(theirs) for line in replacement], ours)
        result[at : at + len(search)] = replacement
    return result


def _hunks(lines: list[str]) -> list[tuple[list[str], list[str]]]:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    text = join_lines(lines)
    if starts := len(re.findall(r"^<{5,9} ?SEARCH", text, re.M)):
        blocks = _BLOCK.findall(text)
        if len(blocks) != starts:
            raise BadReply("has a search block that is not closed")
        return [(plain_lines(search), plain_lines(new)) for search, new in blocks]
    if "@@ " not in text:
        raise BadReply("is a diff with no hunk header")
    body = text[text.index("@@ ") :]
    try:
        files = PatchSet(f"--- a\n+++ b\n{body}")
    except UnidiffParseError:
        raise BadReply("is a diff with wrong line counts") from None
    hunks = [hunk for file in files for hunk in file]
    # With counts that are too low, the parser would skip the rest of a hunk.
    changed = sum(hunk.added + hunk.removed for hunk in hunks)
    if len(files) != 1 or changed != len(re.findall(r"^[+-]", body, re.M)):
        raise BadReply("is a diff that does not fit the code")
    return [
        (
            [line.value.rstrip("\n") for line in hunk.source_lines()],
            [line.value.rstrip("\n") for line in hunk.target_lines()],
        )
        for hunk in hunks
    ]
