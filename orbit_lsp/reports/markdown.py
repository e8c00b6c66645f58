"""The text of a pull request. Nothing from the project can become a link, a mention or markup."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from orbit_lsp.core.printing import clipped
from orbit_lsp.reports import story
from orbit_lsp.reports.facts import Facts
from orbit_lsp.reports.prose import code, pieces, plain, quoted
from orbit_lsp.workspace.diff import unified_diff

# GitHub takes 65,536 characters. These keep each part to a share of that.
_MOST_LINES, _WIDTH, _MOST_ROWS, _LONGEST_PIECE = 60, 200, 20, 300
_LONGEST_TEXT, _LONGEST_TITLE = 60_000, 120
# GitHub finds these even behind a backslash, though not in code.
_LIVE = re.compile(r"(\S*(?:@|#\d|://|www\.|\bGH-\d)\S*)", re.I)
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#]")


def page(facts: Facts) -> str:
    return f"# {inline(story.title(facts))}\n\n{body(facts)}"


def headline(sentence: str) -> str:
    """For a commit or a pull request, where it must neither close an issue nor call a user."""
    said = re.sub(r"(?i)(@|#|\bGH-|/issues/)(?=\w)", r"\1 ", plain(sentence))
    return clipped(said, _LONGEST_TITLE)


def body(facts: Facts, *more_risks: str) -> str:
    sections = {
        "Cause" if facts.finding or facts.failure else "Request": _cause(facts),
        "Answer": _answer(facts.result.answer or ""),
        "Sources": [_list(code(f"{p.path}:{p.line}") for p in facts.result.citations)],
        "Tasks": _tasks(facts),
        "Change": _change(facts),
        "Evidence": _evidence(facts),
        "Risk": [_list([*more_risks, *story.risk(facts)])],
    }
    texts = {name: "\n\n".join(filter(None, parts)) for name, parts in sections.items()}
    whole = "".join(f"## {name}\n\n{text}\n\n" for name, text in texts.items() if text)
    source = f"finding {facts.finding.id}" if facts.finding else f"run {facts.result.id}"
    # Within a line, the cut might leave code open, and bring what is in it to life.
    whole = whole[:_LONGEST_TEXT].rpartition("\n")[0]
    return f"{whole}\nWritten by Orbit from the evidence of {source}.\n"


def inline(sentence: str) -> str:
    written = []
    for text, is_code in pieces(sentence):
        text = clipped(text, _LONGEST_PIECE)
        for number, part in enumerate([text] if is_code else _LIVE.split(text)):
            written.append(_span(part) if is_code or number % 2 else _MARKUP.sub(r"\\\g<0>", part))
    # Two spans that touch would read as one longer run of backticks.
    parts = list(filter(None, written))
    return "".join(
        " " * (before.endswith("`") and part.startswith("`")) + part
        for before, part in zip(["", *parts], parts, strict=False)
    )


def _excerpt(text: str, label: str, *, keeps_end: bool = False) -> str:
    lines = [clipped(line, _WIDTH) for line in text.strip("\n").splitlines()]
    if (extra := len(lines) - _MOST_LINES) > 0:
        gap = f"… {extra} more lines"
        lines = [gap, *lines[extra:]] if keeps_end else [*lines[:_MOST_LINES], gap]
    return _fence(lines, label)


def _fence(lines: list[str], label: str) -> str:
    shown = "\n".join(lines)
    fence = _ticks(shown).ljust(3, "`")
    return f"{fence}{label}\n{shown}\n{fence}"


def _answer(text: str) -> Iterator[str]:
    """All of it. A paragraph comes as one line, which a fence would not wrap."""
    lines = [textwrap.fill(line, _WIDTH // 2) for line in text.strip("\n").splitlines()]
    if lines:
        yield _fence(lines, "text")


def _cause(facts: Facts) -> Iterator[str]:
    yield inline(" ".join(story.cause(facts)))
    if finding := facts.finding:
        yield inline(
            f"Kind: {finding.kind}. Severity: {finding.severity}. "
            f"Confidence: {finding.confidence:.0%}."
        )
    if facts.trace:
        yield "The failing path:"
        yield _list(
            code(f"{step.path}:{step.line}")
            + f" in {code(step.symbol)}" * bool(step.symbol)
            + f": {code(step.code)}" * bool(step.code)
            for step in facts.trace
        )


def _tasks(facts: Facts) -> Iterator[str]:
    if facts.result.tasks:
        yield inline(story.tasks(facts))
        yield _list(
            f"{task.state.capitalize()}: {quoted(task.title)}"
            + f", by {code(task.worker)}" * bool(task.worker)
            + f". {quoted(task.reason or ''.join(c.summary for c in task.checks[-1:]))}".rstrip()
            for task in facts.result.tasks
        )
        yield _list(f"Handover: {quoted(str(item))}" for item in facts.result.decisions)


def _change(facts: Facts) -> Iterator[str]:
    if facts.change:
        yield inline(story.size(facts))
    if facts.patch:
        yield _excerpt(unified_diff(facts.patch), "diff")


def _evidence(facts: Facts) -> Iterator[str]:
    yield inline(" ".join(story.evidence(facts)))
    if failure := facts.failure:
        yield inline(f"Before the change, {code(failure.command)} printed:")
        yield _excerpt(failure.output, "text", keeps_end=True)
    check, finding = facts.result.check, facts.finding
    if check and check.verdict != "unchecked" and (not finding or finding.fixed):
        yield inline(f"After it: {quoted(check.summary)}")
        yield check.card and _excerpt(check.card, "text")
    verdicts = {
        check and check.evidence,
        *(c.evidence for t in facts.result.tasks for c in t.checks),
    }
    cited = [e for e in facts.evidence if e.hash in verdicts or e.step == "proof"]
    if cited:
        how = code(f"orbit runs evidence {facts.result.id} --hash HASH")
        yield inline(f"Where Orbit ran, {how} prints each command's whole output:")
        yield _list(
            f"{code(item.hash[:12])} {item.step}: {code(item.command)}"
            for item in dict.fromkeys(cited)
        )


def _list(items: Iterable[str]) -> str:
    rows = list(items)
    rows[_MOST_ROWS:] = [f"And {len(rows) - _MOST_ROWS} more."] * (len(rows) > _MOST_ROWS)
    return "\n".join(f"- {inline(row)}" for row in rows)


def _span(text: str) -> str:
    ticks, gap = _ticks(text), " " * ("`" in text)
    return f"{ticks}{gap}{text}{gap}{ticks}"


def _ticks(text: str) -> str:
    return max(re.findall("`+", text), default="") + "`"
