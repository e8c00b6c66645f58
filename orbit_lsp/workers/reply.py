"""Finds the code in a model's reply."""

import re

from rapidfuzz import fuzz

from orbit_lsp.core.errors import BadReply
from orbit_lsp.workers.patches import apply_patch, is_patch
from orbit_lsp.workspace.languages import fence_label, language_of
from orbit_lsp.workspace.syntax import fragment
from orbit_lsp.workspace.text import join_lines, plain_lines, trimmed, words

_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})([^`]*)")
_NOT_CODE = frozenset({"bash", "sh", "shell", "console", "text", "output", "txt"})
# Text with no fence counts as the code only if it is this much like the original, out of 100.
_ALIKE = 55
_NEARLY_THE_SAME = 88


def code_in(reply: str, original: str, path: str) -> list[str]:
    """The lines that are to replace `original`. A file name in the reply is never heeded."""
    lines = plain_lines(reply)
    old = plain_lines(original)
    blocks = _outermost(lines, old) if _is_ambiguous(lines, old) else _blocks(lines)
    whole = [line for _, block in blocks for line in block] if blocks else lines
    if is_patch(whole, old, blocks[0][0] if blocks else ""):
        return apply_patch(whole, old)
    if not blocks:
        # An apology does not parse as code, but may well pass for prose.
        alike = _ALIKE if language_of(path) else _NEARLY_THE_SAME
        if not original or fuzz.ratio(reply.strip(), original.strip()) < alike:
            raise BadReply("held no code block")
        return lines
    code = [block for info, block in blocks if info == fence_label(path) or info not in _NOT_CODE]
    # Models also quote the old code, give imports and helpers apart, and add examples of use.
    code = [block for block in code if block != old] or code or [blocks[0][1]]
    main = max(code, key=lambda block: _likeness(block, old))
    extras = [block for block in code if block is not main and _supports(block, main, path)]
    return [line for block in extras for line in (*block, "", "")] + main


def _likeness(block: list[str], old: list[str]) -> tuple[bool, float]:
    return trimmed(old)[:1] == trimmed(block)[:1], fuzz.ratio(join_lines(block), join_lines(old))


def _supports(block: list[str], main: list[str], path: str) -> bool:
    """Whether a block holds only imports, or defines only what `main` uses and lacks."""
    if not (language := language_of(path)):
        return False
    given, own = ({d.symbol for d in fragment(language, b).definitions} for b in (block, main))
    imports = all(re.match(language.imports, line) for line in block if line.strip())
    return imports or bool(given & words(join_lines(main)) and not given & own)


def _is_ambiguous(lines: list[str], old: list[str]) -> bool:
    """Whether the first fence could be taken as closed by one that belongs to the text."""
    fences = list(filter(None, map(_fence, lines)))
    if not fences:
        return False
    mark = fences[0][2]
    alike = [fence for fence in fences[1:] if fence[2].startswith(mark)]
    own = any(fence[2].startswith(mark) for fence in filter(None, map(_fence, old)))
    return own or (bool(alike[0][3]) if alike else len(mark) > 3)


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
