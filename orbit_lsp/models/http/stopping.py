"""Hangs up on a server once all that is left of its reply is a copy."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from orbit_lsp.core.chat import OnText, Reply, Request, Usage
from orbit_lsp.core.shortcuts import Shortcuts

_PATCH = re.compile(r"^(<{5}|@@|[-+]{3} )", re.M)


class _Certain(Exception):
    pass


async def until_certain(
    request: Request, on_text: OnText, send: Callable[[Request, OnText], Awaitable[Reply]]
) -> Reply:
    """A server cannot pass over lines in the middle, so only the last quiet stretch is used."""
    last = [span for span in request.quiet if span[1] > request.draft.count("\n")]
    if not last:
        return await send(request, on_text)
    shortcuts = Shortcuts(replace(request, quiet=last))
    lines, unfinished, rest = list[str](), "", list[str]()

    def heard(piece: str) -> None:
        nonlocal unfinished
        on_text(piece)
        *finished, unfinished = (unfinished + piece).split("\n")
        for line in finished:
            lines.append(line)
            jump = shortcuts.after(line)
            if jump and len(finished) < len(jump.passed) and _is_rewrite(request, lines):
                rest.extend(jump.passed)
                raise _Certain

    try:
        return await send(request, heard)
    except _Certain:
        return Reply("\n".join(lines + rest), "stop", Usage(skipped_lines=len(rest)))


def _is_rewrite(request: Request, lines: list[str]) -> bool:
    """As opposed to reasoning, a patch, or a quotation of the old code."""
    text = "\n".join(lines)
    is_in_fence = lines[0] == request.opening and request.stop not in text
    return is_in_fence and not (_PATCH.search(text) or request.draft.startswith(text))
