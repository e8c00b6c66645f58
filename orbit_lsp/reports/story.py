"""The sentences of a report. The text and the narration are both made of them."""

import re
from collections import Counter
from collections.abc import Iterator

from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.reports.facts import Facts
from orbit_lsp.reports.prose import code, counted, quoted, series
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.testing import is_test_file

NO_FIX = "No fix was found."
_MOST_OUTLINED = 200


def title(facts: Facts) -> str:
    return quoted(facts.finding.title if facts.finding else facts.request or facts.kind)


def cause(facts: Facts) -> Iterator[str]:
    if finding := facts.finding:
        place = facts.culprit or finding
        yield f"The fault is {f'in {code(place.symbol)}, ' * bool(place.symbol)}at {at(place)}."
        should, does = _outcome(finding.expected, ""), _outcome(finding.observed, "s")
        yield f"The call {code(finding.call)} should {should}, but it {does}."
        yield f"That expectation rests on {at(finding.basis_at)}."
        basis = finding.basis.replace("\n", " → " if finding.basis.startswith(">>>") else " ")
        yield f"There, the project says {code(basis)}."
        return
    yield "The request was: " + re.sub(r"(?<![.?!])$", ".", title(facts))
    if facts.failure:
        yield f"The check failed before the change, at {at(facts.trace[-1])}."
    if facts.result.error:
        yield f"The run did not succeed: {quoted(facts.result.error)}"
    elif facts.result.status == "cancelled":
        yield "The run was cancelled before its end."


def size(facts: Facts) -> str:
    if not facts.patch:
        return f"{NO_FIX} {without_a_fix(facts)}" if facts.finding else "No file changes."
    come, gone = (sum(len(getattr(e, side)) for e in facts.edits) for side in ("come", "gone"))
    if come == gone and all(len(edit.come) == len(edit.gone) for edit in facts.edits):
        what = f"changes {counted(come, 'line')}"
    else:
        what = f"adds {counted(come, 'line')} and removes {gone or 'none'}"
    names = [code(file.path) for file in facts.patch]
    where = series(names) if len(names) < 3 else counted(len(names), "file")
    return f"The {'fix' if facts.finding else 'patch'} {what}, in {where}."


def without_a_fix(facts: Facts) -> str:
    return "The patch holds only the test." if facts.change else "The project has the test already."


def unfinished(facts: Facts) -> int:
    """How many of a plan's tasks the change lacks."""
    return sum(task.state not in ("done", "written", "skipped") for task in facts.result.tasks)


def tasks(facts: Facts) -> str:
    states = Counter(task.state for task in facts.result.tasks)
    counts = [f"{number} {state}" for state, number in states.most_common()]
    return f"The plan has {counted(states.total(), 'task')}: {series(counts, 7)}."


def evidence(facts: Facts) -> Iterator[str]:
    finding, check = facts.finding, facts.result.check
    if finding:
        yield f"A new test, in {code(finding.test)}, fails on the code as it was."
        if not finding.fixed:
            return
        yield "With the fix, that test passes."
    if not facts.change:  # A check may have run all the same, on attempts that came to nothing.
        yield "An answer is not tested." if facts.result.answer else "There is no change to test."
    elif not check:
        yield "No check was run."
    elif check.verdict == "unchecked":
        yield f"The project's check gave no verdict. {quoted(check.summary)}"
    elif finding and facts.failure and check.command == facts.failure.command:
        yield "The project has no other tests."
    else:
        said = f"The project's check {'passes' if check.verdict == 'passed' else 'fails'}"
        said = "No test newly fails" if check.verdict == "passed" and check.failed else said
        # With none passed, the counts may be a linter's.
        counts = (
            f": {counted(check.passed or 0, 'test')} passed and {check.failed or 'none'} failed"
        )
        yield f"{said}{counts * bool(check.passed)}."


def risk(facts: Facts) -> Iterator[str]:
    finding, check = facts.finding, facts.result.check
    if not facts.change:
        yield "Nothing in the project changes."
        if facts.result.answer:
            yield "A model wrote the answer, and it may be wrong. Read the code that it names."
        return
    if finding and not finding.fixed:
        yield "The test fails until the fault is fixed, so merging it alone breaks the suite."
    elif facts.result.verdict == "failed":
        yield "The change fails its check, so do not apply it as it is."
    elif facts.result.verdict != "passed":
        yield "Nothing shows that the change is right, so read all of it before you apply it."
    if lacking := unfinished(facts):
        yield f"The patch is only part of the plan. It lacks {counted(lacking, 'task')}."
    if finding and finding.is_doubtful:
        yield "The fix may only fit the tests, so read it with care."
    if check and check.old_failures:
        names = series(list(map(code, check.old_failures)))
        yield f"{counted(len(check.old_failures), 'test')} failed before too: {names}."
    yield from _reach(facts)
    if finding:
        yield "If the expectation is what is wrong, correct that instead."
    elif tests := [code(f.path) for f in facts.change if f.before and is_test_file(f.path)]:
        yield f"It edits existing tests, in {series(tests)}."
    if facts.result.verdict == "passed":
        yield "A passing check says nothing of inputs that no test tries."


def at(place: Step | Finding) -> str:
    return f"line {place.line} of {code(place.path)}"


def sentences(text: str) -> list[str]:
    """The prose of a Markdown text."""
    prose = re.sub(r"```.*?(```|\Z)|^[ \t]*([-*#>]+|\d+\.) ", "", text, flags=re.S | re.M)
    return [quoted(part) for part in re.split(r"(?<=[.!?])\s+|\n", prose) if part.strip()]


def _outcome(said: str, ending: str) -> str:
    """A value, or one of the hunt's phrases for what is no value."""
    if said.startswith("raises "):
        return f"raise{ending} {code(said.removeprefix('raises '))}"
    if said.startswith("a value of type "):
        return f"give a value of type {code(said.removeprefix('a value of type '))}"
    phrases = {"no error": "run without an error", "does not return": "never returns"}
    return phrases.get(said) or f"give{ending} {code(said)}"


def _reach(facts: Facts) -> Iterator[str]:
    """Which definitions change, and whether their callers must."""
    files = [file for file in facts.patch if file.before]
    known, resigned = set(), []
    for file in files[:_MOST_OUTLINED]:
        old, new = (outline(file.path, t or "").definitions for t in (file.before, file.after))
        kept = {(item.symbol, item.signature) for item in new}
        known |= {(file.path, item.symbol) for item in old}
        resigned += [item.symbol for item in old if (item.symbol, item.signature) not in kept]
    touched = [e.symbol for e in facts.edits[:_MOST_OUTLINED] if (e.path, e.symbol) in known]
    if resigned:
        yield f"The signature of {_named(resigned)} changes or goes."
    elif touched and len(files) <= _MOST_OUTLINED:
        yield "No signature changes."
    if touched:
        yield f"Code that uses {_named(touched)} may see a difference."
    if gone := [code(f.old_path) for f in facts.patch if f.after is None or f.moved_from]:
        yield f"It moves or deletes {series(gone)}."


def _named(symbols: list[str]) -> str:
    return series(list(map(code, dict.fromkeys(symbols))))
