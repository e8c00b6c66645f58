"""Words the instruction for a fix, from what the user, the editor or a linter found."""

from collections.abc import Sequence
from dataclasses import dataclass

from orbit_lsp.core.change import Region
from orbit_lsp.workspace import python
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.text import plain_lines

_MOST_DIAGNOSTICS = 8


@dataclass(frozen=True)
class Diagnostic:
    line: int
    """From 1."""
    message: str


def fix_instruction(
    text: str, region: Region, problem: str, diagnostics: Sequence[Diagnostic]
) -> str:
    lines = plain_lines(text)
    if not problem and not diagnostics and language_of(region.path) is PYTHON:
        diagnostics = [Diagnostic(item.line + 1, item.message) for item in python.findings(lines)]
    # The model is shown no line numbers, so each line is quoted.
    found = [
        f"In `{lines[item.line - 1].strip()}`: {item.message.strip()[:600]}"
        for item in diagnostics
        if region.start < item.line <= region.end
    ]
    problems = [problem] * bool(problem) + list(dict.fromkeys(found))[:_MOST_DIAGNOSTICS]
    return "\n".join(["Fix this problem.", *problems]) if problems else "Find the bug and fix it."
