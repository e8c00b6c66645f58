"""What a walk-through may say, in order, and what to leave out first when time is short."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orbit_lsp.reports import story
from orbit_lsp.reports.facts import Edit, Facts
from orbit_lsp.reports.prose import code, counted, differing, series
from orbit_lsp.reports.speakable import speakable

FILLER = 20
"""The rank from which a passage is spoken only to reach the shortest length."""
_MOST_IN_A_LIST = 12
_SHORT_LINE = 40


@dataclass(frozen=True)
class Passage:
    text: str
    rank: int
    """Those of rank 0 are what a listener must hear."""


Ranked = Iterator[tuple[int, str]]


def script(facts: Facts) -> list[Passage]:
    return [Passage(speakable(sentence), rank) for rank, sentence in _ranked(facts)]


def _ranked(facts: Facts) -> Ranked:
    finding, result = facts.finding, facts.result
    if finding:
        outcome = "and has a fix for it" if finding.fixed else "but has no fix for it"
        yield 0, f"Orbit has proved a fault, {outcome}. Its severity is {finding.severity}."
    else:
        yield 0, f"This is a walk through a run of Orbit's {facts.kind} command."
    repeats_the_call = finding and finding.call in finding.basis
    yield from zip((0, 0, 0, FILLER if repeats_the_call else 1), story.cause(facts), strict=False)
    if names := list(dict.fromkeys(code(step.symbol) for step in facts.trace if step.symbol))[1:]:
        yield 3, f"The failing path goes on through {series(names)}."
    if result.tasks:
        yield 0, story.tasks(facts)
        yield from _from(2, (f"{task.state}: {task.title}." for task in result.tasks))
    if result.answer:
        yield 0, "Here is what the model answered."
        yield from _from(1, story.sentences(result.answer))
    if places := [f"line {p.line} of {code(p.path)}" for p in result.citations]:
        yield 2, f"The answer points to {series(places)}."
    if facts.change:
        yield 0, story.size(facts)
        yield from _from(1, map(_edit, facts.edits[:_MOST_IN_A_LIST]))
    yield from ((0, sentence) for sentence in story.evidence(facts))
    risks = list(story.risk(facts))
    yield from _from(1, [f"Now for the risk. {risk}" for risk in risks[:1]] + risks[1:])
    yield 2, _next_step(facts)
    yield from _from(FILLER, _background(facts))


def _from(rank: int, sentences: Iterable[str]) -> Ranked:
    """Each matters less than the one before."""
    return zip(range(rank, rank + _MOST_IN_A_LIST), sentences, strict=False)


def _edit(edit: Edit) -> str:
    where = f"line {edit.hunk.start + 1} of {code(edit.path)}"
    gone, come = (" ; ".join(line.strip() for line in side[:5]) for side in (edit.gone, edit.come))
    if not (gone.strip("; ") or come.strip("; ")):
        return f"At {where}, only blank lines change."
    if not (gone and come):
        return f"At {where}, it {'adds' if come else 'removes'}: {code(come or gone)}."
    if max(len(gone), len(come)) <= _SHORT_LINE and _sound_unlike(gone, come):
        return f"At {where}, the code was: {code(gone)}. It is now: {code(come)}."
    for context in (0, 2):  # In a long line, the difference would be lost or cut off.
        start, old_end, new_end = differing(gone, come, context)
        old, new = gone[start:old_end].strip(), come[start:new_end].strip()
        if old and new and _sound_unlike(old, new):
            return f"At {where}, the code {code(old)} is replaced by {code(new)}."
    return f"At {where}, the change is one to read rather than hear."


def _sound_unlike(old: str, new: str) -> bool:
    return speakable(code(old)) != speakable(code(new))


def _next_step(facts: Facts) -> str:
    if facts.result.applied:
        return "The change is applied, and Orbit can undo it."
    if not facts.change:
        return "There is nothing to apply."
    if facts.finding and not facts.finding.fixed:
        return "To go on, apply the test, and change the code until it passes."
    if facts.result.verdict == "failed":
        return "To go on, read what the check printed, which is in the written report."
    return "To take the change, look through the patch in this report, and then apply it."


def _background(facts: Facts) -> Iterator[str]:
    """For a run so small that there is time to spare."""
    if facts.evidence:
        yield f"Orbit kept the whole output of {counted(len(facts.evidence), 'command')}."
    if (metrics := facts.result.metrics).generated_tokens:
        yield (
            f"The model read {counted(metrics.prompt_tokens, 'token')} and wrote "
            f"{metrics.generated_tokens}. The run took {counted(round(metrics.seconds), 'second')}."
        )
    yield "The written report says all this in more detail, with names and code spelled exactly."
    yield "The diagram beside it shows the same run on one page, and suits a review or a slide."
    yield (
        "This walk-through was put together from the stored run. "
        "No model was asked to describe it, or to judge how it went."
    )
    yield "A run does not touch your files. They change only when you accept what it proposes."
    yield (
        "A verdict rests on what a named command did, and claims no more. "
        "Where no command could run, the report says so."
    )
    yield "To see this run again, or any other in the workspace, use the command orbit runs."
