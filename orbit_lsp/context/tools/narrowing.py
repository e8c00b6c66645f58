"""A small model picks tools almost at random, so it is offered only those that a question hints at.

Searching, answering at once and the user's own MCP tools are always on offer.
"""

import re
from collections.abc import Sequence

from orbit_lsp.context.tools.tool import Tool

_HINTS = {
    "grep": r"\b(grep|occur|mention|(every|all|all the) (line|place|use)|who calls|todos?\b)",
    "read": r"\w\w\.[a-z]{1,4}\b(?!\()",
    "list": r"\b(list|(what|which|many) (\w+ )?(files|folders|modules|packages)|layout)\b",
    "changes": r"\b(changed|modified|uncommitted|diff|edited|my changes|git status)\b",
    "system": r"\b((my|this) (machine|computer|laptop|system|os)|ram|cpus?|cores|today"
    r"|operating system|disk space)\b",
    "shell": r"^(run|execute)\b|\b(shell|command)\b.*`|\b(do|does) the tests? pass",
}


def plausible(tools: Sequence[Tool], question: str) -> list[Tool]:
    return [tool for tool in tools if re.search(_HINTS.get(tool.name, ""), question, re.I)]
