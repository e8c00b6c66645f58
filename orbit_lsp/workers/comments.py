"""Documents one definition. The model writes the words alone, so the code cannot change."""

import re
import textwrap

from orbit_lsp.context.sites import comment_request
from orbit_lsp.context.view import View
from orbit_lsp.core.errors import BadReply
from orbit_lsp.models.session import Session
from orbit_lsp.workers.asking import varied
from orbit_lsp.workers.exact.codebase import Finding
from orbit_lsp.workers.exact.source import Node, Source, Splice, insertion
from orbit_lsp.workspace.languages import PYTHON
from orbit_lsp.workspace.secrets import STAND_IN
from orbit_lsp.workspace.syntax import Definition
from orbit_lsp.workspace.text import indentation

_WIDTH = 79
_LINE_MARKS = {"go": "//", "rust": "///", "csharp": "///", "ruby": "#", "lua": "---"}
_WANTS_DETAIL = re.compile(
    r"google|numpy|sphinx|\brest\b|\brst\b|style|param|\barg|returns\b|raises|example|detail|full",
    re.I,
)
_QUOTED = re.compile(r'"""(.*?)"""|\'\'\'(.*?)\'\'\'|/\*\*(.*?)\*/', re.S)
_PREAMBLE = re.compile(
    r"(?:This|The) (?:`?[\w.]+`? )?(?:function|method|class) (?:`[\w.]+` )?(?=\w+s )"
)


def is_documented(source: Source, item: Definition) -> bool:
    if source.language is not PYTHON:
        return any(line in source.outline.prose for line in range(item.start, item.body - 1))
    body = _body(source, item)
    first = body.children[0] if body and body.children else None
    return bool(
        first
        and [node.kind for node in first.children] in (["string"], ["concatenated_string"])
        and first.kind == "expression_statement"
    )


async def document(
    source: Source, item: Definition, view: View, goal: str, session: Session, attempts: int
) -> Finding:
    """Raises BadReply."""
    is_brief, complaint = not _WANTS_DETAIL.search(goal), ""
    for attempt in range(attempts):
        request = comment_request(view, goal, item.name, complaint, is_brief=is_brief)
        reply = await session.ask(varied(request, attempt))
        try:
            lines = _words_of(reply.text, is_brief=is_brief, is_whole=reply.finish == "stop")
            if not (source.is_utf8 or "".join(lines).isascii()):
                raise BadReply("was not plain ASCII, which this file's encoding needs")
        except BadReply as fault:
            complaint = str(fault)
            continue
        splice = (_docstring if source.language is PYTHON else _comment)(source, item, lines)
        at = source.start_of(item.start)
        return Finding(source, at, "changed", f"{item.symbol} is documented now", [splice])
    raise BadReply(complaint)


def _words_of(reply: str, *, is_brief: bool, is_whole: bool) -> list[str]:
    if quoted := _QUOTED.search(reply):
        reply, is_whole = quoted[quoted.lastindex or 0], True
        reply = re.sub(r"(?m)^[ \t]*\* ?", "", reply) if quoted[3] else reply
    first, _, rest = reply.strip().removeprefix('"""').strip().partition("\n")
    if is_brief:
        sentence = re.match(r"(.*?\w\W?[.。])(\s+[A-Z]|\s*$)", first)
        first, rest, is_whole = sentence[1] if sentence else first, "", is_whole or bool(sentence)
    if not is_whole:
        raise BadReply("was too long")
    first = _PREAMBLE.sub("", first.strip("#/ "), 1)
    is_code = re.match(r"```|(async )?def |class \w+[:(]|function\b.*\(|Here\b|I\b|Sorry", first)
    if is_code or first.endswith(":") or len(first) < 8 or STAND_IN.search(first + rest):
        raise BadReply("was not a description of the code")
    return [first[0].upper() + first[1:], *textwrap.dedent(rest).rstrip().splitlines()]


def _wrapped(lines: list[str], room: int) -> list[str]:
    summary = textwrap.wrap(lines[0], max(room, 40), break_long_words=False, break_on_hyphens=False)
    return [*summary, *lines[1:]]


def _body(source: Source, item: Definition) -> Node | None:
    names = (node for node in source.named(item.name) if item.start <= node.line < item.end)
    return next(
        (node.parent["body"] for node in names if node.slot.endswith("_definition.name")), None
    )


def _docstring(source: Source, item: Definition, lines: list[str]) -> Splice:
    body = _body(source, item)
    if not body or not body.children:
        raise BadReply("has no body to go into")
    colon = max(node.end_byte for node in body.parent.raw.children if node.type == ":")
    first, own = body.children[0], indentation(source.lines[body.parent.line])
    is_inline = source.line_at(colon) == first.line
    margin = (
        own + ("\t" if "\t" in own else "    ")
        if is_inline
        else indentation(source.lines[first.line])
    )
    lines = [re.sub(r'"(?=""|$)', r'\\"', line.replace("\\", "\\\\")) for line in lines]
    lines = _wrapped(lines, _WIDTH - len(margin) - 6)
    lines = [f'"""{lines[0]}"""'] if len(lines) == 1 else [f'"""{lines[0]}', *lines[1:], '"""']
    text = "".join(f"{margin}{line}".rstrip() + "\n" for line in lines)
    if is_inline:
        return Splice(colon, first.start, (f"\n{text}{margin}",))
    below = source.line_at(colon) + 1
    is_apart = item.is_function or not source.lines[below].strip()
    return insertion(source.start_of(below), text + "\n" * (not is_apart))


def _comment(source: Source, item: Definition, lines: list[str]) -> Splice:
    margin, language = indentation(source.lines[item.start]), source.language
    assert language
    lines = _wrapped(
        [line.replace("*/", "* /").rstrip("\\") for line in lines], _WIDTH - len(margin) - 7
    )
    if language.name == "go" and not lines[0].startswith(f"{item.name} "):
        lines[0] = f"{item.name}: {lines[0]}"
    if language.name == "csharp":
        lines = ["<summary>", *lines, "</summary>"]
    if mark := _LINE_MARKS.get(language.name):
        lines = [f"{mark} {line}" for line in lines]
    elif len(lines) == 1:
        lines = [f"/** {lines[0]} */"]
    else:
        lines = ["/**", *(f" * {line}" for line in lines), " */"]
    return insertion(
        source.start_of(item.start), "".join(f"{margin}{x}".rstrip() + "\n" for x in lines)
    )
