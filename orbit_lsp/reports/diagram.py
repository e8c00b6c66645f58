"""One page for a run: the way to the fault on the left, the change on the right."""

import re
from dataclasses import dataclass, replace

from orbit_lsp.reports import story
from orbit_lsp.reports.canvas import WIDTH, Canvas, columns_in, fitted_end, span, wrapped
from orbit_lsp.reports.facts import Facts, edits_of
from orbit_lsp.reports.listing import listing
from orbit_lsp.reports.prose import counted, plain, quoted

_PAPER, _PANEL, _CARD, _RULE = "#0d1220", "#151c2e", "#1d2740", "#2e3a58"
_INK, _SOFT, _BLUE = "#eef2fa", "#9aa8c4", "#7db4ff"
_RED, _GREEN, _AMBER = "#ff8585", "#62dd9b", "#ffcb6b"
_TINTS = {"-": (_RED, "#3a1f2c", "#74303c"), "+": (_GREEN, "#15352f", "#1f6647")}
_STATES = {"done": _GREEN, "failed": _RED, "blocked": _AMBER, "skipped": _SOFT}
_VERDICTS = {"passed": _GREEN, "failed": _RED}
_SIGNS = {_GREEN: "m-7 0 l5 5 l9 -10", _RED: "m-6 -6 l12 12 m0 -12 l-12 12"}

_MARGIN, _PAD, _TOP, _BOTTOM = 36, 18, 140, 608
_LEFT, _RIGHT = 480, 540
"""The width of the left panel, and where the right one starts."""
_ARROW, _ROW = 22, 25


@dataclass(frozen=True)
class _Card:
    name: str
    place: str
    detail: str
    colour: str = _RULE


def diagram(facts: Facts) -> str:
    canvas = Canvas(_PAPER)
    _heading(canvas, facts)
    _left(canvas, facts)
    _right(canvas, facts)
    _footer(canvas, facts)
    return canvas.svg()


def _heading(canvas: Canvas, facts: Facts) -> None:
    finding, room = facts.finding, WIDTH - 2 * _MARGIN
    if finding:
        colour = {"high": _RED, "medium": _AMBER, "low": _BLUE}[finding.severity]
        badge, about = f"{finding.severity} severity", f"{finding.kind} · {finding.id}"
    else:
        colour, badge, about = _BLUE, facts.kind, f"{facts.result.status} · {facts.result.id}"
    width = span(badge, 14) + 20
    canvas.box(_MARGIN, 24, width, 26, colour, radius=13)
    canvas.text(_MARGIN + 10, 42, badge.upper(), 14, _PAPER, room, bold=True)
    canvas.text(_MARGIN + width + 14, 42, about, 15, _SOFT, room - 300)
    canvas.text(WIDTH - _MARGIN - span("Orbit", 18), 43, "Orbit", 18, _BLUE, room, bold=True)
    title = plain(story.title(facts))
    size = 30 if span(title, 30) <= room else 24
    lines = wrapped(title, columns_in(room, size), 2)
    for number, line in enumerate(lines):
        y = (88 if len(lines) > 1 else 103) + 32 * number
        canvas.text(_MARGIN, y, line, size, _INK, room, bold=True)


def _panel(canvas: Canvas, x: int, top: int, width: int, bottom: int, name: str) -> None:
    canvas.box(x, top, width, bottom - top, _PANEL, radius=12)
    canvas.text(x + _PAD, top + 28, name.upper(), 14, _SOFT, width - 2 * _PAD, bold=True)


def _left(canvas: Canvas, facts: Facts) -> None:
    name, cards = _cards(facts)
    _panel(canvas, _MARGIN, _TOP, _LEFT, _BOTTOM, name)
    x, room, is_path = _MARGIN + _PAD, _LEFT - 2 * _PAD, bool(facts.trace)
    most = 3 if is_path else 4
    hidden = max(len(cards) - most, 0)
    cards = [cards[0], *cards[hidden + 1 :]] if is_path else cards[:most]
    y = _TOP + 44
    for number, card in enumerate(cards):
        y += _card(canvas, x, y, room, card, 2 if len(cards) < most else 1) + _ARROW
        if is_path:
            canvas.stroke(x + 30, y - _ARROW + 4, "v13 m-5 -5 l5 5 l5 -5", _RED)
        if hidden and number == (0 if is_path else most - 1):
            canvas.text(x + 48, y - 5, f"and {hidden} more", 14, _SOFT, room)
    if finding := facts.finding:
        height = (_BOTTOM - _PAD - y - 8) // 2
        _outcome(canvas, y, height, "-", "Observed", finding.observed)
        _outcome(canvas, y + height + 8, height, "+", "Expected", finding.expected)
    elif facts.failure:
        said = facts.failure.card.splitlines()[min(len(facts.trace), 4) :]
        _outcome(canvas, y, _BOTTOM - _PAD - y, "-", "Observed", "\n".join(said))


def _outcome(canvas: Canvas, y: int, height: int, mark: str, label: str, value: str) -> None:
    (colour, tint, _), x, width = _TINTS[mark], _MARGIN + _PAD, _LEFT - 2 * _PAD
    room = width - 120
    lines = wrapped(value, columns_in(room, 16), (height - 10) // 22)
    top = y + (height - 22 * len(lines)) // 2 + 16
    canvas.box(x, y, width, height, tint)
    canvas.text(x + 14, top, label, 16, colour, room, bold=True)
    canvas.paragraph(x + 108, top, "\n".join(lines), 16, _INK, room, len(lines))


def _path(facts: Facts) -> list[_Card]:
    finding = facts.finding
    cards = [_Card(s.symbol or s.path, f"{s.path}:{s.line}", s.code) for s in facts.trace]
    if finding and facts.trace[0].path == finding.test:
        cards[0] = _Card("The new test", cards[0].place, finding.call)
    return [*cards[:-1], replace(cards[-1], colour=_RED)]


def _cards(facts: Facts) -> tuple[str, list[_Card]]:
    result = facts.result
    if facts.trace:
        return "The failing path", _path(facts)
    if result.tasks:
        return "The tasks", [
            _Card(
                task.title,
                ", ".join(filter(None, [task.state, task.worker])),
                plain(quoted(task.reason)) or ", ".join(task.scope),
                _STATES.get(task.state, _RULE),
            )
            # Few fit on the page, and those that went wrong must be among them.
            for task in sorted(result.tasks, key=lambda t: t.state not in ("failed", "blocked"))
        ]
    if not facts.change:
        places = [_Card(p.text, f"{p.path}:{p.line}", "") for p in result.citations]
        if result.answer:
            return "The sources", places or [_Card("No place is cited", "", "")]
        return "The files", [_Card("No file changes", "", "")]
    cards = []
    for file in facts.patch:
        edits = [edit for edit in facts.edits if edit.path == file.path]
        sizes = f"+{sum(len(e.come) for e in edits)} -{sum(len(e.gone) for e in edits)} lines"
        moved = f", from {file.moved_from}" * bool(file.moved_from)
        cards.append(_Card(file.path.rpartition("/")[2], file.path, sizes + moved))
    return "The files", cards


def _card(canvas: Canvas, x: int, y: int, width: int, card: _Card, lines: int) -> int:
    """Returns its height."""
    room, detail = width - 28, " ".join(card.detail.split())
    lines = lines if span(detail, 14) > room else 1
    canvas.box(x, y, width, height := 52 + 20 * lines, _CARD, card.colour)
    x += 14
    canvas.text(x, y + 23, card.name, 17, _INK, room, bold=True)
    canvas.text(x, y + 42, fitted_end(card.place, columns_in(room, 14)), 14, _BLUE, room)
    canvas.paragraph(x, y + 62, detail, 14, _SOFT, room, lines)
    return height


def _right(canvas: Canvas, facts: Facts) -> None:
    finding, result, width = facts.finding, facts.result, WIDTH - _MARGIN - _RIGHT
    x, room, bottom = _RIGHT + _PAD, width - 2 * _PAD, _BOTTOM
    if finding:
        bottom, at = _BOTTOM - 112, finding.basis_at
        _panel(canvas, _RIGHT, bottom + 14, width, _BOTTOM, "The project says")
        place = fitted_end(f"{at.path}:{at.line}", 56)
        canvas.text(x + room - span(place, 14), bottom + 42, place, 14, _BLUE, room)
        canvas.paragraph(x, bottom + 70, finding.basis, 16, _INK, room, 2)
    if not facts.change:
        _panel(canvas, _RIGHT, _TOP, width, bottom, "The answer" if result.answer else "No change")
        said = result.answer or result.error or result.summary or story.size(facts)
        said = re.sub(r"(?m)^```.*", "", said)
        canvas.paragraph(x, _TOP + 62, said, 17, _INK, room, 17)
        return
    is_test = finding and not facts.patch
    _panel(canvas, _RIGHT, _TOP, width, bottom, "The test" if is_test else "The change")
    edits = facts.edits or [edit for file in facts.change for edit in edits_of(file)]
    left, size, y = x + 66, 16, _TOP + 42
    columns = columns_in(x + room - left, size)
    for row in listing(edits, (bottom - y - 8) // _ROW, columns):
        colour, tint, strong = _TINTS.get(row.mark, (_SOFT, "none", "none"))
        canvas.box(_RIGHT, y, width, _ROW, tint, radius=0)
        if row.mark == "file":
            canvas.text(x, y + 17, fitted_end(row.text, columns), 15, _BLUE, room, bold=True)
        else:
            start, end = (min(span(row.text[:n], size), x + room - left) for n in row.stress)
            canvas.box(left + start, y + 2, end - start, _ROW - 4, strong, radius=3)
            canvas.text(x - 8, y + 17, f"{row.number or '':>5}", 13, _SOFT, 60)
            canvas.text(x + 48, y + 18, row.mark * (row.mark in _TINTS), size, colour, 20, True)
            ink = _INK if row.mark in _TINTS else _SOFT
            canvas.text(left, y + 18, row.text, size, ink, x + room - left)
        y += _ROW


def _footer(canvas: Canvas, facts: Facts) -> None:
    finding, result, x = facts.finding, facts.result, _MARGIN
    if finding or facts.failure:
        what = "The new test fails." if finding else "The check fails."
        _verdict(canvas, x, _LEFT, _RED, "Before", what)
        x = _RIGHT
    if finding and not finding.fixed:
        colour, name, said = _AMBER, story.NO_FIX, story.without_a_fix(facts)
    else:
        colour = _VERDICTS.get(result.verdict or "", _AMBER)
        name = "After" if x == _RIGHT else (result.verdict or "not tested").capitalize()
        said = plain(list(story.evidence(facts))[-1])
        if result.verdict == "passed" and (lacking := story.unfinished(facts)):
            colour, name = _AMBER, f"Passed, but without {counted(lacking, 'task')}"
    _verdict(canvas, x, WIDTH - _MARGIN - x, colour, name, said)


def _verdict(canvas: Canvas, x: int, width: int, colour: str, name: str, said: str) -> None:
    y = _BOTTOM + 16
    canvas.box(x, y, width, 68, _PANEL, radius=12)
    canvas.box(x + _PAD, y + 18, 32, 32, colour, radius=16)
    canvas.stroke(x + _PAD + 16, y + 34, _SIGNS.get(colour, "m0 -8 v9 m0 6 v1"), _PAPER)
    canvas.text(x + 66, y + 29, name, 17, colour, width - 84, bold=True)
    canvas.text(x + 66, y + 52, said, 15, _INK, width - 84)
