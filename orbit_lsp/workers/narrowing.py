"""Finds the statements that can each be changed with no look at any other line."""

from orbit_lsp.workers.clauses import ADDS_PARAMETER, LOOP, RESHAPES, SEVERAL, Clause
from orbit_lsp.workers.locating import SHORT_BLOCK, Locator, Place
from orbit_lsp.workspace.text import indentation, words

# As in "change fetch to be lazy", which names nothing to take its place.
_DESCRIBES = r"^\w+ .*\b(to|into) [a-z]+ (?!everywhere|throughout|instead|here|in\b|for\b)\S"


def narrow_place(locator: Locator) -> Place | None:
    """For a new parameter or argument, and for one thing in the place of another."""
    if len(locator.requests) != 1 or not (lines := _lines(locator, locator.requests[0])):
        return None
    clause = locator.requests[0]
    return Place(
        lines,
        end=max(lines) + 1,
        owed=0,
        is_one_request=True,
        is_repeated=True,
        is_certain=bool(clause.callee) and clause.says(SEVERAL),
        is_narrow=True,
    )


def _lines(locator: Locator, clause: Clause) -> set[int]:
    if clause.inserts or locator.intent.removes or clause.says(RESHAPES, LOOP):
        return set()
    if clause.says(ADDS_PARAMETER) and not clause.callee:
        return _heading(locator, clause)
    lines = locator.calls([clause.callee]) if clause.callee else _ousted(locator, clause)
    heads = [_statement_or_heading(locator, n) for n in lines]
    return set().union(*heads) if all(heads) else set()


def _heading(locator: Locator, clause: Clause) -> set[int]:
    if not locator.function or clause.says(r"\bcalls?\b|\bpass"):
        return set()
    lines = locator.find(clause, has_more=False)
    return lines if all(n < locator.function.body for n in lines) else set()


def _ousted(locator: Locator, clause: Clause) -> set[int]:
    """The lines that hold what is to be replaced."""
    other = clause.part(r"^swap \S+ with \S+$").part(r"\S+$").spelled_out
    if clause.says(_DESCRIBES) or locator.holding([other], locator.code):
        return set()  # Two things that are both here are to change places.
    found = [locator.holding([name], locator.code) for name in clause.ousted]
    is_named = all(found) or (any(found) and not words(" ".join(clause.ousted)))
    lines = set().union(*found) if is_named else set()
    if len(lines) > 1 and any(map(locator.is_bound, clause.ousted)):
        return set()  # A variable's uses hang together.
    scope = clause.part(r"(?<=\bfor )\S+").spelled_out.rstrip(",")
    return locator.holding([scope], sorted(lines)) or lines


def _statement_or_heading(locator: Locator, line: int) -> set[int]:
    """Empty if that is a long one."""
    file, region = locator.file, locator.region
    span = file.statement_at(line, len(indentation(file.lines[line])))
    lines = range(span.start, span.end)
    inner = (file.statement_at(n, len(indentation(file.lines[n]))) for n in lines[1:])
    end = next((s.start for s in inner if s.start > span.start), span.end)
    head = [n for n in range(span.start, end) if file.lines[n].strip()]
    if line not in head:  # Such as an `else if`.
        return {line} if file.lines[line].endswith((":", "{")) else set()
    is_inside = region.start <= span.start and end <= region.end
    return set(head) if is_inside and len(head) <= SHORT_BLOCK else set()
