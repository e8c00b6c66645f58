"""Runs the project's formatter on the lines that a change wrote, and on no others."""

import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.workspace.diff import Hunk, hunks, restyle
from orbit_lsp.workspace.text import plain_lines

_SECONDS = 10


async def formatted(sandbox: Sandbox, commands: Commands, change: Change) -> Change:
    files = []
    for file in change:
        formatter = commands.formatters.get(PurePosixPath(file.path).suffix)
        wanted = formatter and file.after and file.after != file.before
        files.append(await _format(sandbox, formatter or "", file) if wanted else file)
    return tuple(file for file in files if file.moved_from or file.before != file.after)


async def _format(sandbox: Sandbox, formatter: str, file: FileChange) -> FileChange:
    async def run(text: str) -> list[str] | None:
        name = shlex.quote(f"./{file.path}")
        command = f"{formatter} {name} >/dev/null 2>&1 && cat {name}"
        done = await sandbox.run(command, (replace(file, after=text),), _SECONDS)
        return plain_lines(done.output) if done.status == 0 else None

    text = file.after or ""
    lines = plain_lines(text)
    if not (tidy := await run(text)):
        return file
    written = hunks(plain_lines(file.before or ""), lines)
    result = list(lines)
    for hunk in reversed(_line_by_line(hunks(lines, tidy))):
        if any(_touches(hunk, own) for own in written):
            result[hunk.start : hunk.end] = tidy[hunk.new_start : hunk.new_end]
    new_text = restyle(text, result)
    # Part of a reformatting may not stand alone. It does if the formatter finishes it the same way.
    sound = result in (lines, tidy) or await run(new_text) == tidy
    return replace(file, after=new_text) if sound else file


def _touches(hunk: Hunk, written: Hunk) -> bool:
    if hunk.start == hunk.end:
        return written.new_start <= hunk.start <= written.new_end
    return hunk.start < written.new_end and written.new_start < hunk.end


def _line_by_line(found: list[Hunk]) -> list[Hunk]:
    """A hunk that keeps its length is split, so that an untidy neighbour can stay as it is."""
    result = []
    for hunk in found:
        if (length := hunk.end - hunk.start) != hunk.new_end - hunk.new_start:
            result.append(hunk)
            continue
        old, new = hunk.start, hunk.new_start
        result += [Hunk(old + n, old + n + 1, new + n, new + n + 1) for n in range(length)]
    return result
