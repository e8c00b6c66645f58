"""Builds requests from the templates. What is stable comes first, so that caches hold."""

import re
from functools import cache
from typing import Any

import jinja2

from orbit_lsp.context.view import View
from orbit_lsp.core import folders
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Message, Request, estimate_tokens
from orbit_lsp.core.errors import Overflow
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.secrets import conceal

# The tokens that each kind of reply may take. An edit also gets half again the region's size.
_EDIT_TOKENS = 512
_NEW_CODE_TOKENS = 1024
_STATEMENT_TOKENS = 64
ANSWER_TOKENS = 700
_PLAN_TOKENS = 1200
# The templates, the chat format and an instruction.
_OVERHEAD_TOKENS = 200

# "Rename a to b" tells what the reply will say. The draft is only a guess: the model decides.
_SUBSTITUTION = re.compile(
    r"\b(?:rename|replace)\b[^.]{0,200}?(?<![\w.])([\w.]*\w)[`'\"]?\s+(?:to|with)\s+"
    r"[`'\"]?([\w.]*\w)",
    re.I,
)


def edit_request(view: View, instruction: str = "", complaint: str = "") -> Request:
    template = template_named("edit")
    opening = "New code:\n" * view.is_bare + view.fence + view.label
    expected = view.part or view.code
    for old, new in _SUBSTITUTION.findall(instruction):
        expected = re.sub(rf"(?<![\w'\"]){re.escape(old)}(?!\w)", new, expected)
    return Request(
        _messages(template, view),
        conceal(template.tail(view, instruction, complaint)),
        estimate_tokens(view.code) * 3 // 2 + (_EDIT_TOKENS if view.code else _NEW_CODE_TOKENS),
        opening=f"{opening}\n{view.lead}" if view.lead else opening,
        stop=f"\n{view.fence}",
        draft=conceal(f"{opening}\n{expected}{view.fence}") if view.code else "",
    )


def statement_request(view: View, instruction: str, begun: str, complaint: str) -> Request:
    """After a comment that says what comes next, even a small model writes just that."""
    template, language = template_named("edit"), language_of(view.path)
    comment = f"{language.comment if language else '#'} {instruction}"
    opening = conceal(f"{view.fence}{view.label}\n{view.lead}{comment}")
    margin = view.lead.rpartition("\n")[2]
    return Request(
        _messages(template, view),
        conceal(template.tail(view, instruction, complaint)),
        estimate_tokens(instruction) + _STATEMENT_TOKENS,
        opening=f"{opening}\n{margin}{begun}" if begun else opening,
        statement_line=opening.count("\n") + 1,
    )


def explain_request(view: View, question: str) -> Request:
    template = template_named("explain")
    return Request(_messages(template, view), conceal(template.tail(question)), ANSWER_TOKENS)


def plan_request(
    targets: dict[str, str], actions: list[str], goal: str, background: str
) -> Request:
    template = template_named("plan")
    return Request(
        _messages(template, targets),
        conceal(template.tail(actions, goal, background)),
        _PLAN_TOKENS,
    )


def spare_tokens(region: Region, code: str, context_size: int, *, echoed: bool) -> int:
    """The room left for surroundings. The region is never trimmed: if it cannot fit, say so."""
    size = estimate_tokens(code)
    needed = _OVERHEAD_TOKENS + size + (size if echoed else ANSWER_TOKENS // 2)
    # The estimate runs high, and the backend refuses exactly, so only a clear miss stops here.
    if needed * 0.8 > context_size:
        raise Overflow(
            f"{region} does not fit: with its reply it takes about {needed:,} tokens, and the "
            f"model's context holds {context_size:,}. Choose a smaller region, such as one "
            "function, or raise context_size."
        )
    return max(0, context_size - needed - _EDIT_TOKENS // 2)


def _messages(template: Any, subject: object) -> list[Message]:
    return [
        {"role": "system", "content": template.system()},
        {"role": "user", "content": conceal(template.shown(subject))},
    ]


@cache
def template_named(name: str) -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orbit_lsp.context"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(folders.cache()), "template-%s.bin"),
    )
    return environment.get_template(f"{name}.jinja").module
