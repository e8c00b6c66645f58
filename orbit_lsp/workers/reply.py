"""Finds the code in a model's reply."""

import re

from rapidfuzz import fuzz

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.patches import apply_patch, is_patch
from orbit_lsp.workspace.text import join_lines, plain_lines

_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})([^`]*)")
_NOT_CODE = frozenset({"bash", "sh", "shell", "console", "text", "output", "txt"})
# Text with no fence counts as the code only if it is this much like the original, out of 100.
_ALIKE = 55


def code_in(reply: str, original: str, label: str) -> list[str]:
    """The lines that are to replace `original`. A file name in the reply is never heeded."""
    lines = plain_lines(reply)
    old = plain_lines(original)
    nested = label in ("md", "markdown", "mdx", "rst", "txt", "text") or any(map(_fence, old))
    blocks = _outermost(lines, old) if nested else _blocks(lines)
    whole = [line for _, block in blocks for line in block] if blocks else lines
    if is_patch(whole, old):
        return apply_patch(whole, old)
    if not blocks:
        if not original or fuzz.ratio(reply.strip(), original.strip()) < _ALIKE:
            raise BadReply("held no code block")
        return lines
    code = [block for info, block in blocks if info == label or info not in _NOT_CODE]
    # Models also quote the old code, give imports apart, and add examples of use.
    code = [block for block in code if block != old] or code or [blocks[0][1]]
    main = max(code, key=lambda block: fuzz.ratio(join_lines(block), original))
    imports = [block for block in code[: code.index(main)] if all(map(_is_import_like, block))]
    return [line for block in (*imports, main) for line in block]


def _fence(line: str) -> re.Match[str] | None:
    return _FENCE.fullmatch(line.rstrip())


def _info(fence: re.Match[str]) -> str:
    return next(iter(fence[3].lower().split()), "")


def _closes(line: str, opening: re.Match[str]) -> bool:
    fence = _fence(line)
    return bool(fence and not fence[3] and fence[2].startswith(opening[2]))


def _blocks(lines: list[str]) -> list[tuple[str, list[str]]]:
    blocks: list[tuple[str, list[str]]] = []
    opening = None
    for line in lines:
        if not opening:
            if opening := _fence(line):
                blocks.append((_info(opening), []))
        elif _closes(line, opening):
            opening = None
        else:
            blocks[-1][1].append(line.removeprefix(opening[1]))
    if opening:
        raise BadReply("ended inside its code block")
    return blocks


def _outermost(lines: list[str], old: list[str]) -> list[tuple[str, list[str]]]:
    """For text that has fences of its own: everything between the first fence and the last."""
    fences = [(number, fence) for number, line in enumerate(lines) if (fence := _fence(line))]
    own = [line.rstrip() for line in old if _fence(line)]
    if not fences or (own and [fence[0] for _, fence in fences] == own):
        return []  # The fences are the text's own, so it came unwrapped.
    (first, opening), (last, closing) = fences[0], fences[-1]
    unpaired = sum(fence[2] == opening[2] for _, fence in fences) % 2
    # A model that was given a long fence may still close with three backticks.
    if first == last or closing[3] or (unpaired and len(fences) % 2):
        raise BadReply("ended inside its code block")
    return [("", lines[first + 1 : last])]


def _is_import_like(line: str) -> bool:
    return not line.strip() or bool(re.match(r"(import|from|use|using|require|#include)\b", line))
