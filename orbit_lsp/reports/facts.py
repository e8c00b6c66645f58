"""What a stored run can show for itself, with keys concealed. No model has a say in a report."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orbit_lsp.checks.cards import card, frames_in
from orbit_lsp.checks.reports import read_tests
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.events import Result
from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.store.runs import Evidence, Record, RunStore
from orbit_lsp.workspace.diff import Hunk, hunks
from orbit_lsp.workspace.masking import Mask
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import plain_lines

MARK = "\ue000"
"""Stands on both sides of code in a sentence, and in none of the project's text."""

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_UNSHOWABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\ue000\ufffe\uffff]"
)
_CRASH = re.compile(r"Traceback|Error\b|panic")


@dataclass(frozen=True)
class Edit:
    """One run of changed lines."""

    path: str
    old: list[str]
    new: list[str]
    hunk: Hunk

    @property
    def gone(self) -> list[str]:
        return self.old[self.hunk.start : self.hunk.end]

    @property
    def come(self) -> list[str]:
        return self.new[self.hunk.new_start : self.hunk.new_end]

    @property
    def symbol(self) -> str:
        """The definition that it starts in, if any."""
        lines, line = (self.old, self.hunk.start) if self.gone else (self.new, self.hunk.new_start)
        return _symbol_at(self.path, "\n".join(lines), line)


@dataclass(frozen=True)
class Failure:
    """What a command printed before the change."""

    command: str
    output: str
    card: str
    trace: list[Step]


@dataclass(frozen=True)
class Facts:
    kind: str
    request: str
    result: Result
    change: Change
    evidence: list[Evidence]
    failure: Failure | None

    @property
    def finding(self) -> Finding | None:
        return self.result.findings[0] if self.kind == "finding" else None

    @cached_property
    def culprit(self) -> Step | None:
        """Where a finding's fix starts, which may be in code that the function only uses."""
        places = [
            Step(path=e.path, line=e.hunk.start + 1, symbol=e.symbol, code=gone.strip())
            for e in (self.edits[:2] if self.finding else ())
            for gone in e.gone[:1] or [""]
        ]
        return max(places, key=lambda place: bool(place.symbol), default=None)

    @property
    def trace(self) -> list[Step]:
        finding, culprit = self.finding, self.culprit
        if not (finding and finding.trace):
            return self.failure.trace if self.failure else []
        if finding.observed.startswith("raises ") or not (culprit and culprit.code):
            return finding.trace
        # A wrong result leaves no trace within its function, but the fix shows the line.
        return [*(s for s in finding.trace if s.symbol != culprit.symbol or not s.symbol), culprit]

    @property
    def patch(self) -> Change:
        """The change without a finding's test, and otherwise with its tests last."""
        if finding := self.finding:
            return tuple(file for file in self.change if file.path != finding.test)
        return tuple(sorted(self.change, key=lambda file: is_test_file(file.path)))

    @cached_property
    def edits(self) -> list[Edit]:
        return [edit for file in self.patch for edit in edits_of(file)]


def edits_of(file: FileChange) -> list[Edit]:
    old, new = plain_lines(file.before or ""), plain_lines(file.after or "")
    return [Edit(file.path, old, new, hunk) for hunk in hunks(old, new)]


def _symbol_at(path: str, text: str, line: int) -> str:
    """Of the innermost definition. Lines count from 0."""
    around = [d for d in outline(path, text).definitions if d.start <= line < d.end]
    return around[-1].symbol if around else ""


def gather(record: Record, store: RunStore, root: Path) -> Facts:
    evidence = store.evidence(record.result.id)
    change = (snapshot := Snapshot(root)).restore(record.change)
    failure = _failure(record, change, evidence, store, root)
    mask = _mask(record, change, failure, snapshot)
    # A plan that was not followed comes back as the answer, which its tasks tell better.
    result = record.result.model_dump(exclude={"answer"} if record.result.plan else None)

    def tidy(value: Any) -> Any:
        return _each_text(value, lambda text: _shortened(_showable(text, mask), root))

    return Facts(
        record.kind,
        tidy(record.request),
        Result(**tidy(result)),
        tuple(
            FileChange(**_each_text(vars(file), lambda text: _showable(text, mask)))
            for file in change
        ),
        [Evidence(**tidy(vars(item))) for item in evidence],
        failure
        and replace(
            Failure(**tidy(vars(failure))),
            trace=[Step(**tidy(step.model_dump())) for step in failure.trace],
        ),
    )


def _failure(
    record: Record, change: Change, evidence: list[Evidence], store: RunStore, root: Path
) -> Failure | None:
    step = {"finding": "proof", "fix": "before"}.get(record.kind)
    outputs = ((item.command, store.output(item)) for item in evidence if item.step == step)
    # A fix also runs a check that passes, whose warnings name places too.
    if not (failed := next((o for o in outputs if step == "proof" or _is_failure(o[1])), None)):
        return None
    # The code that failed is the project as it was, with a finding's test in it.
    tests = {finding.test for finding in record.result.findings}
    ran = {f.old_path: f.after if f.path in tests else f.before for f in change}
    draft = Draft(Snapshot(root, {path: text for path, text in ran.items() if text is not None}))
    (command, output), trace = failed, []
    for frame in frames_in(output, draft):
        text, place = draft.read(frame.path) or "", Step(path=frame.path, line=frame.line + 1)
        line = "".join(plain_lines(conceal(text))[frame.line :][:1]).strip()
        if frame.path in ran or (line and line in output):  # Another file may have changed since.
            place.symbol, place.code = _symbol_at(frame.path, text, frame.line), line
        trace.append(place)
    return Failure(command, output, card("", output, draft), trace) if trace or tests else None


def _is_failure(output: str) -> bool:
    report = read_tests(output)
    return bool(report.failed or not report.whole if report else _CRASH.search(output))


def _mask(record: Record, change: Change, failure: Failure | None, snapshot: Snapshot) -> Mask:
    named = [step.path for step in failure.trace] if failure else []
    for found in record.result.findings:
        named += [found.path, *(step.path for step in found.trace)]
    texts = [text for file in change for text in (file.before, file.after) if text]
    mask = Mask(snapshot)
    mask.follow("\n".join([*named, *texts]))
    for text in texts:
        mask.learn(text)
    return mask


def _showable(text: str, mask: Mask) -> str:
    return mask(_UNSHOWABLE.sub("\ufffd", _COLOUR.sub("", text)))


def _shortened(text: str, root: Path) -> str:
    """Only at the start of a path: a workspace in /app may well hold src/app/."""
    for folder, short in ((root, ""), (Path.home(), "~/")):
        if folder.name:
            text = re.sub(rf"(?<![\w./~-])(?:file://)?{re.escape(f'{folder}/')}", short, text)
    return text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
