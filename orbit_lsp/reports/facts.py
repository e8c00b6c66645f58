"""What a stored run can show for itself, with keys concealed. No model has a say in a report."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orbit_lsp.checks.cards import card, frames_in
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.events import Result
from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.store.runs import Evidence, Record, RunStore
from orbit_lsp.workspace.diff import Hunk, hunks
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import Definition, outline
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import plain_lines

MARK = "\ue000"
"""Stands on both sides of code in a sentence, and in none of the project's text."""

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_UNSHOWABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\ue000\ufffe\uffff]"
)
_SHORTEST_KEY = 8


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

    @property
    def trace(self) -> list[Step]:
        proven = self.finding.trace if self.finding else []
        return proven or (self.failure.trace if self.failure else [])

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


def definition_at(path: str, text: str | None, line: int) -> Definition | None:
    """The innermost one. Lines count from 0."""
    around = [d for d in outline(path, text or "").definitions if d.start <= line < d.end]
    return around[-1] if around else None


def gather(record: Record, store: RunStore, root: Path) -> Facts:
    evidence, tidy = store.evidence(record.result.id), _tidier(record.change, root)
    failure = _failure(record, evidence, store, root)
    return Facts(
        record.kind,
        tidy(record.request),
        Result(**tidy(record.result.model_dump())),
        tuple(FileChange(**tidy(vars(file))) for file in record.change),
        [Evidence(**tidy(vars(item))) for item in evidence],
        failure
        and replace(
            Failure(**tidy(vars(failure))),
            trace=[Step(**tidy(step.model_dump())) for step in failure.trace],
        ),
    )


def _failure(
    record: Record, evidence: list[Evidence], store: RunStore, root: Path
) -> Failure | None:
    step = {"finding": "proof", "fix": "before"}.get(record.kind)
    if not (item := next((item for item in evidence if item.step == step), None)):
        return None
    # The code that failed is the project as it was, with a finding's test in it.
    tests = {finding.test for finding in record.result.findings}
    ran = {f.old_path: f.after if f.path in tests else f.before for f in record.change}
    draft = Draft(Snapshot(root, {path: text for path, text in ran.items() if text is not None}))
    output, trace = store.output(item), []
    for frame in frames_in(output, draft):
        text = draft.read(frame.path) or ""
        line = "".join(plain_lines(conceal(text))[frame.line :][:1]).strip()
        around = definition_at(frame.path, text, frame.line)
        symbol = around.symbol if around else ""
        trace.append(Step(path=frame.path, line=frame.line + 1, symbol=symbol, code=line))
    if not (trace or tests):  # A fix also runs a check that passes.
        return None
    return Failure(item.command, output, card("", output, draft), trace)


def _tidier(change: Change, root: Path) -> Callable[[Any], Any]:
    """A key is known by its place in the code, and may then turn up bare in a test's output."""
    keys: dict[str, str] = {}
    for file in change:
        conceal(f"{file.before}\n{file.after}", keys)
    swaps = {key: name for name, key in keys.items() if len(key) >= _SHORTEST_KEY}
    swaps |= {f"file://{root}/": "", f"{root}/": "", f"{Path.home()}/": "~/"}

    def tidy(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: tidy(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(tidy, value))
        if not isinstance(value, str):
            return value
        text = conceal(_COLOUR.sub("", value))
        for old, new in swaps.items():
            text = text.replace(old, new) if old != "//" else text
        return _UNSHOWABLE.sub("\ufffd", text)

    return tidy
