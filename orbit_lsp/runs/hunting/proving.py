"""Turns a fault into a finding: a test that fails every time, and for the stated reason."""

import asyncio
import re
from dataclasses import dataclass
from itertools import count

from orbit_lsp.checks.formatting import formatted
from orbit_lsp.checks.runner import Outcome
from orbit_lsp.checks.verdicts import card_of, counts_of
from orbit_lsp.context.tools.cards import excerpt
from orbit_lsp.core.change import Change, FileChange, Region
from orbit_lsp.core.events import Check, Result
from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.core.printing import printable
from orbit_lsp.models.ledger import digest
from orbit_lsp.runs.hunting.ground import Ground
from orbit_lsp.store.runs import Record
from orbit_lsp.workers.proofs.claims import Claim, Subject
from orbit_lsp.workers.proofs.faults import Fault
from orbit_lsp.workers.proofs.regression import place_for, regression_test, title_of
from orbit_lsp.workspace import git
from orbit_lsp.workspace.deltas import proposal_of
from orbit_lsp.workspace.masking import Mask
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import plain_lines, words

_RUNS = 2
_LONGEST = 300


@dataclass(eq=False)
class Proof:
    """A finding, with its own stored run."""

    ground: Ground
    record: Record
    fault: Fault | None = None
    """None if an earlier hunt finished the work."""
    failures: tuple[str, ...] = ()

    @property
    def finding(self) -> Finding:
        return self.record.result.findings[0]

    @property
    def change(self) -> Change:
        return self.ground.snapshot.restore(self.record.change)

    @property
    def test(self) -> Change:
        return tuple(file for file in self.change if file.path == self.finding.test)

    @property
    def patch(self) -> Change:
        return tuple(file for file in self.change if file.path != self.finding.test)

    @property
    def command(self) -> str:
        ground = self.ground
        return ground.framework.command(ground.module(self.finding.path), self.finding.test)

    def propose(self, change: Change, check: Check) -> None:
        root, trial = self.ground.snapshot.root, self.ground.trial
        self.record.others = trial.sighting.apart_from(change) if trial.sighting else None
        self.record.propose(proposal_of(change, lambda: git.prefix(root)), check)
        trial.history.update(self.record)


def id_of(subject: Subject, claim: Claim) -> str:
    """All the inputs that Orbit made for a function count as one claim."""
    is_made = claim.basis in ("type", "input")
    return digest([str(subject), *(() if is_made else (claim.setup, claim.call))])[:8]


async def prove(ground: Ground, fault: Fault, taken: set[str]) -> Proof | None:
    """`taken` are the files of other findings' tests."""
    hunt = ground.trial.record.result.id
    path, test = await _written(ground, fault, taken)
    run_id = digest([hunt, id_of(fault.subject, fault.broken[0][0])])[:8]
    command = ground.framework.command(ground.module(fault.subject.path), path)
    runs = await asyncio.gather(*(ground.runner.run(command, test, "try") for _ in range(_RUNS)))
    if not all(fails_as_stated(fault, run) for run in runs):
        return None
    ground.trial.history.store.keep(run_id, "proof", command, runs[0].output)
    draft = Draft(ground.snapshot, test)
    finding = _finding(fault, draft, path, run_id, ground.runner.mask)
    result = Result(id=run_id, status="completed", findings=[finding])
    item = fault.subject.definition
    region = Region(finding.path, item.start, item.end, item.symbol)
    record = Record("finding", finding.title, result, region=region, parent=hunt)
    record.shown = [excerpt(ground.snapshot, region)]
    proof = Proof(ground, record, fault, tuple(runs[0].failures))
    check = Check(
        verdict="failed",
        summary=f"`{command}` fails on today's code ({counts_of(runs[0])}), and no fix was found.",
        command=command,
        failures=list(proof.failures),
        card=card_of(runs[0], (), draft),
        evidence=runs[0].evidence,
    )
    await asyncio.to_thread(proof.propose, test, check)
    return proof


async def _written(ground: Ground, fault: Fault, taken: set[str]) -> tuple[str, Change]:
    """The change is empty if the user has taken this very test already."""
    module = ground.module(fault.subject.path)
    for number in count(1):
        if (path := place_for(fault, ground.usual_test(module.path), number)) not in taken:
            text = regression_test(fault, ground.framework, module, path)
            (file,) = await formatted(
                ground.sandbox, ground.commands, (FileChange(path, None, text),)
            )
            if (old := ground.snapshot.read(path)) in (None, file.after):
                return path, () if old else (file,)
    raise AssertionError("some name is free")


def fails_as_stated(fault: Fault, run: Outcome) -> bool:
    claim, seen = fault.broken[0]
    reason = "timed out" if seen.is_hung else seen.error or r"assert|expect|DID NOT RAISE|approx"
    wanted = words(title_of(claim))
    return any(
        wanted <= words(name.replace("_", " ")) and re.search(reason, text, re.I)
        for name, text in run.failures.items()
    )


def _finding(fault: Fault, draft: Draft, test: str, run_id: str, mask: Mask) -> Finding:
    subject, (claim, seen) = fault.subject, fault.broken[0]
    symbol = subject.definition.symbol

    def step(path: str, line: int, name: str) -> Step:
        code = "".join(plain_lines(draft.read(path) or "")[line - 1 : line])
        return Step(path=path, line=line, symbol=name, code=_shown(code.strip()))

    rows = enumerate(plain_lines(draft.read(test) or ""), 1)
    start = next((n for n, row in rows if claim.call.partition("\n")[0] in row), 1)
    files = draft.snapshot.files()
    frames = [step(*frame) for frame in seen.frames if frame[0] in files and not seen.is_hung]
    frames = frames or [step(subject.path, subject.definition.body, symbol)]
    inside = range(subject.definition.start + 1, subject.definition.end + 1)
    own = [frame.line for frame in frames if frame.path == subject.path and frame.line in inside]
    expected = {"runs": "no error", "is a": f"a value of type {subject.returns}"}
    expected["raises"] = f"raises {claim.expected}"
    observed = f"raises {seen.error}: {seen.text}" if seen.error else seen.text
    titles = {
        "crash": f"{symbol} raises {seen.error} on a valid input",
        "hang": f"{symbol} never returns on a documented input",
        "missing error": f"{symbol} does not raise the {claim.expected} that it promises",
        "wrong type": f"{symbol} does not return its declared type",
        "wrong result": f"{symbol} contradicts its documented {claim.basis}",
    }
    return Finding(
        id=id_of(fault.subject, fault.broken[0][0]),
        kind=fault.kind,
        severity=fault.severity,
        confidence=fault.confidence,
        path=subject.path,
        line=own[-1] if own else subject.definition.body,
        symbol=symbol,
        title=titles[fault.kind],
        basis=_shown(claim.source.text),
        basis_at=step(claim.source.path, claim.source.number + 1, ""),
        call=_shown("; ".join([*claim.setup[-3:], claim.call])),
        expected=_shown(expected.get(claim.outcome, claim.expected)),
        observed="does not return" if seen.is_hung else _shown(mask(observed)),
        trace=[step(test, start, ""), *frames],
        test=test,
        fixed=False,
        run=run_id,
    )


def _shown(text: str) -> str:
    text = printable(conceal(text))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
