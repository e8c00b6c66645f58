"""A small model picks tools almost at random, so its choice is narrowed by a question's words.

It is offered only the tools that the question hints at, and only arguments that make sense.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from orbit_lsp.context.relevance import topics
from orbit_lsp.context.tools.tool import NONE, Tool
from orbit_lsp.workspace.text import words

_HINTS = {
    "changes": r"\b(uncommitted|(my|our) (changes|diff|edits)|git (status|diff)"
    r"|(changed|modified) files"
    r"|(what|files?)('s| has| have| were| are| got)? (changed|modified|edited)"
    r"|(have (i|we)|(i|we) have|i've) (changed|modified|edited)|did (i|we) (change|modify|edit))\b",
    "system": r"\b((my|this) (machine|computer|laptop|os)|how (much|many) (ram|cpus?|cores|disk)"
    r"|(what|which) (os|operating system|day|date) (am|is)|today's date)\b",
    "shell": r"^(run|execute)\b|\b(do|does) the tests? pass",
    "grep": r"\b(grep|occur|mention|(every|all( the)?) (line|place|use)|(who|what) calls|todos?\b)",
    "list": r"^list\b|\b((what|which|many) (\w+ )?(files|folders|modules) (are|does)|layout)\b",
    "read": r"\w\w\.[a-z]{1,4}\b(?!\()",
}
_POINTS_BACK = re.compile(r"\b(that|there|it|this|these|those|they|them|you|your|again)\b", re.I)
_ABOUT_TALK = topics(
    "say said tell told repeat recap sum summary summarise summarize brief briefly short shorter "
    "simply simpler more less again one two sentence words line explain mean just did please far "
    "earlier before previous last first answer question ask asked discuss discussed conversation "
    "thanks give example could would about rephrase now"
)
_LITERAL = re.compile(r"[`'\"]([^`'\"]+)[`'\"]|(\w+[_.]\w+|[a-z]+[A-Z]\w*|\b[A-Z]{3,}\w*?)s?\b")
_MOST_CHOICES = 20


def narrowed(
    tools: Sequence[Tool], question: str, said: str, symbols: Sequence[str], files: Sequence[str]
) -> list[Tool]:
    """`said` is the conversation so far, and `symbols` name the definitions that it showed."""
    arguments = {
        "grep": ["".join(pair) for pair in _LITERAL.findall(question)] or list(symbols),
        "read": [path for path in files if PurePosixPath(path).name in question],
        "list": _folders(files, words(question)) or ["."],
    }
    by_name = {tool.name: tool for tool in tools}
    hinted = [
        _limited(by_name[name], arguments[name]) if name in arguments else by_name[name]
        for name, hint in _HINTS.items()
        if name in by_name and re.search(hint, question, re.I) and arguments.get(name, True)
    ]
    # It would take any question to an MCP server, so the question must name one or its tool.
    outside = [tool for tool in tools if "." in tool.name and topics(tool.name) & topics(question)]
    if hinted and not hinted[0].fields:
        return [hinted[0], *outside]
    is_recap = NONE in by_name and is_about_what_was_said(question, said)
    return [*hinted[:1], *outside, *([] if hinted else [by_name[NONE if is_recap else "search"]])]


def is_about_what_was_said(question: str, said: str) -> bool:
    subjects = topics(question) - _ABOUT_TALK
    if _POINTS_BACK.search(question):
        return len(subjects - topics(said)) <= 2 and not _LITERAL.search(question)
    return not subjects


def _folders(files: Sequence[str], named: set[str]) -> list[str]:
    folders = {parent for path in files for parent in PurePosixPath(path).parents}
    return sorted((str(folder) for folder in folders if folder.name in named), key=len)


def _limited(tool: Tool, values: list[str]) -> Tool:
    choices = tuple(dict.fromkeys(values))[:_MOST_CHOICES]
    return replace(tool, fields=dict.fromkeys(tool.fields, Literal[choices]))
