"""Takes a change apart into the hunks that a user accepts one by one, and puts changes together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace.diff import Hunk, hunks, restyle
from orbit_lsp.workspace.text import plain_lines


def parts_of(file: FileChange) -> list[Hunk]:
    """A file that is created, moved or deleted is one part."""
    old, new = plain_lines(file.before or ""), plain_lines(file.after or "")
    return (hunks(old, new) if file.is_edit else []) or [Hunk(0, len(old), 0, len(new))]


def selected(change: Change, chosen: Mapping[str, Collection[int]]) -> Change:
    """Only the numbered parts of each named file."""
    if unknown := sorted(chosen.keys() - {file.path for file in change}):
        raise UsageError(f"The proposal does not change {unknown[0]}. Review it again.")
    return tuple(_with_only(file, chosen[file.path]) for file in change if chosen.get(file.path))


def _with_only(file: FileChange, numbers: Collection[int]) -> FileChange:
    parts = parts_of(file)
    if not set(numbers) <= set(range(len(parts))):
        raise UsageError(f"{file.path} has hunks 0 to {len(parts) - 1}. Review it again.")
    if len(set(numbers)) == len(parts):
        return file
    lines, new = plain_lines(file.before or ""), plain_lines(file.after or "")
    for hunk in (parts[number] for number in sorted(set(numbers), reverse=True)):
        lines[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    return replace(file, after=restyle(file.before or "", lines))


def stacked(edits: Change, later: Change) -> Change:
    """One change that makes `edits`, and then what was proposed on top of them."""
    first = {file.path: file for file in edits}
    files = [
        replace(file, before=first.pop(file.old_path).before) if file.old_path in first else file
        for file in later
    ]
    return tuple(sorted([*files, *first.values()], key=lambda file: file.old_path))
