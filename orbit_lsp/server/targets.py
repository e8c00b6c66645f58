"""What a command's range means: a cursor, a selection, or the code at an `orbit:` comment."""

from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from orbit_lsp.core.change import Change, Patch
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.comments import comments_in, subject_of
from orbit_lsp.server.editor import Editor
from orbit_lsp.server.positions import index_of
from orbit_lsp.server.projects import Projects
from orbit_lsp.workspace.text import plain_lines


@dataclass(frozen=True)
class Aim:
    target: str
    removal: Change = ()
    """Takes out the comment that gave the instruction. `target` counts lines without it."""
    hint: str = ""
    """Points within the lines that the model will be shown."""

    def of(self, orbit: Orbit) -> Orbit:
        return orbit.on_top_of(self.removal)


def target_of(path: Path, span: types.Range | None) -> str:
    """A cursor means what is around it, a selection its lines, and no range the whole file."""
    if not span:
        return str(path)
    if span.start == span.end:
        return f"{path}:{span.start.line + 1}"
    return f"{path}:{span.start.line + 1}-{_end_line(span)}"


def aim(projects: Projects, argument: Argument, editor: Editor) -> Aim:
    if not argument.uri:
        raise UsageError("This command needs the uri of a file.")
    file, span = projects.documents.path(argument.uri), argument.span
    if not span or not (argument.comment or span.start != span.end):
        return Aim(target_of(file, span))
    snapshot = projects.of(argument.uri).orbit.snapshot()
    path = snapshot.resolve(file)
    lines = plain_lines(snapshot.read(path) or "")
    if not argument.comment:
        return _at_selection(file, span, "".join(lines[span.start.line :][:1]), editor)
    same = [item for item in comments_in(lines) if item.instruction == argument.instruction]
    if not (comment := min(same, key=lambda c: abs(c.start - span.start.line), default=None)):
        raise UsageError("The `orbit:` comment has changed. Choose the action again.")
    removal = snapshot.patched(Patch(path, comment.start, comment.end, comment.rest))
    gone = comment.end - comment.start - len(comment.rest)
    lines[comment.start : comment.end] = comment.rest
    first, last = min(span.start.line, comment.start), max(_end_line(span), comment.end) - gone
    if _end_line(span) - span.start.line > 1 and first < last:
        return Aim(f"{file}:{first + 1}-{last}", removal)
    line = subject_of(comment, lines)
    code = "".join(lines[line:][:1]).strip()
    is_inside = code and (comment.code or comment.rest)
    return Aim(f"{file}:{line + 1}", removal, f"\nIt concerns `{code}`." if is_inside else "")


def _end_line(span: types.Range) -> int:
    return span.end.line + (span.end.character > 0 or span.end.line == span.start.line)


def _at_selection(file: Path, span: types.Range, line: str, editor: Editor) -> Aim:
    if _end_line(span) > span.start.line + 1:
        return Aim(target_of(file, span))
    start, end = (index_of(line, at.character, editor.encoding) for at in (span.start, span.end))
    chosen = f"{line}\n"[start : end if span.end.line == span.start.line else None]
    if editor.is_helix and len(chosen) <= 1:  # Its cursor is a selection of one character.
        return Aim(target_of(file, types.Range(span.start, span.start)))
    is_part = chosen.strip() not in (line.strip(), "")
    hint = f"\nThe selected text is `{chosen.strip()}`." if is_part else ""
    return Aim(target_of(file, span), hint=hint)
