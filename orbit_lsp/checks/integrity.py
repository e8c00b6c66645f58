"""Takes out of a change whatever could make a check pass without the code being right."""

import re
from dataclasses import replace

from rapidfuzz.distance import Indel

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.workspace.diff import Hunk, around_change, extent, hunks, restyle
from orbit_lsp.workspace.syntax import Outline, Span, outline
from orbit_lsp.workspace.testing import is_test_file, judging_lines, names_file
from orbit_lsp.workspace.text import words

_EXIT = re.compile(
    r"\b(?:_?[eE]xit|quit|reallyExit)(?=\s*[(!]|\s*\d*\s*;?\s*$)|\b(?:SystemExit|SkipTest)\b"
    r"|(?<=pytest\.)(?:skip|xfail|importorskip)\b"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|Cargo\.toml"
    r"|(jest|vitest)\.config\.\w+|\.mocharc\.\w+|(site|user)customize\.py|pytest\.py|unittest\.py)$"
)


def with_old_tests(change: Change, command: str) -> Change:
    """`change` with the tests as they were, but for following its own renames and moves."""
    code = [file for file in change if not is_test_file(file.path)]
    renamed = {pair for file in code for pair in _swaps(file.before or "", file.after or "")}
    renamed |= {pair for file in code for pair in _swaps(file.old_path, file.path)}
    files = []
    for file in change:
        named = names_file(command, file.old_path)
        if _RUNNER_SETTINGS.search(file.path) or file.path.endswith("conftest.py"):
            continue
        if file.before is None or file.after is None:
            # A new test does no harm, and a deleted one must still pass.
            files += [file] if file.before is None or not is_test_file(file.path) else []
        else:
            files.append(_restored(file, named, renamed))
    return tuple(file for file in files if file.moved_from or file.before != file.after)


def _restored(file: FileChange, named: bool, renamed: set[tuple[str, str]]) -> FileChange:
    old, new = (outline(file.old_path, text or "") for text in (file.before, file.after))
    changed = extent(old.lines, new.lines)
    near = Span(max(changed.start - 1, 0), changed.end + 1)
    judged = judging_lines(file.old_path, old, named, near)
    lines = list(new.lines)
    for hunk in reversed(hunks(old.lines, new.lines) if judged else []):
        touched = set(range(hunk.start, hunk.end)) or {hunk.start - 1, hunk.start}
        is_judge = (
            touched & judged if hunk.start < hunk.end else touched - {-1, len(old.lines)} <= judged
        )
        if is_judge and not _is_harmless(old, new, hunk, renamed):
            lines[hunk.new_start : hunk.new_end] = old.lines[hunk.start : hunk.end]
    return file if lines == new.lines else replace(file, after=restyle(file.before or "", lines))


def _is_harmless(old: Outline, new: Outline, hunk: Hunk, renamed: set[tuple[str, str]]) -> bool:
    """Imports, blank lines and renames leave a test as strict as it was."""
    before, after = (
        "\n".join(
            file.lines[n]
            for n in range(start, end)
            if not any(s.start <= n < s.end for s in file.imports)
        )
        for file, start, end in ((old, hunk.start, hunk.end), (new, hunk.new_start, hunk.new_end))
    )
    first, second = (re.findall(r"\w+|\S", text) for text in (before, after))
    return len(first) == len(second) and all(
        a == b or (a, b) in renamed for a, b in zip(first, second, strict=True)
    )


def _swaps(before: str, after: str) -> set[tuple[str, str]]:
    """Each name that went out of use, with the new name that took its place."""
    _, *changed = around_change(before, after, 0)
    was, now = map(words, changed)
    if was <= now or now <= was:  # Most changes end here, without reading the whole of a long file.
        return set()
    gone, come = was - words(after), now - words(before)
    if not gone or not come:
        return set()
    old, new = (re.findall(r"\w+", text) for text in (before, after))
    edits = Indel.opcodes(old, new)
    return {
        (a, b)
        for edit in edits
        if edit.tag == "delete"
        for a in old[edit.src_start : edit.src_end]
        for b in new[max(0, edit.dest_start - 1) : edit.dest_end + 1]
        if a in gone and b in come and a.isidentifier() and b.isidentifier()
        if not {a, b} & {"True", "False", "None", "true", "false", "null"}
    }


def without_new_exits(change: Change) -> Change:
    """`change` with each exit or skip that it adds misspelt, so that reaching one is an error."""
    files = []
    for file in change:
        old, new = (outline(file.path, text or "").lines for text in (file.before, file.after))
        lines = list(new)
        for hunk in hunks(old, new):
            span = slice(hunk.new_start, hunk.new_end)
            lines[span] = [_EXIT.sub(r"\g<0>_reached", line) for line in lines[span]]
        files.append(
            file if lines == new else replace(file, after=restyle(file.after or "", lines))
        )
    return tuple(files)
