"""`orbit hunt`: ranks functions, holds each to what the project says of it, proves and repairs."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import islice

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.core import system
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Progress
from orbit_lsp.core.findings import Phase
from orbit_lsp.runs.hunting.ground import Ground
from orbit_lsp.runs.hunting.outcome import Gaps, answer_of, propose_fixes
from orbit_lsp.runs.hunting.proving import Proof, id_of, prove
from orbit_lsp.runs.hunting.repairing import Repair, surprise_at
from orbit_lsp.runs.hunting.survey import Survey
from orbit_lsp.runs.trial import Trial
from orbit_lsp.store.hunts import HuntStore, Visit
from orbit_lsp.store.runs import Record
from orbit_lsp.workers.proofs.claims import Claim, Subject
from orbit_lsp.workers.proofs.faults import Fault, fault_in, lacks_something
from orbit_lsp.workspace.snapshot import Draft

_BATCH = 40
_LINT_SECONDS = 20
_HANG_SECONDS = 3
_SEVERITIES = ("high", "medium", "low")


async def hunt(trial: Trial, paths: list[str], again: bool, budget: float | None) -> None:
    if system.IS_WINDOWS:
        raise UsageError("A hunt needs timers that Windows lacks. Run it under WSL.")
    survey = await asyncio.to_thread(Survey, trial.engine.snapshot, paths)
    with contextlib.closing(HuntStore(trial.engine.snapshot.root)) as store:
        await _Hunt(trial, survey, store, again, budget).run()


class _Hunt:
    def __init__(
        self, trial: Trial, survey: Survey, store: HuntStore, again: bool, budget: float | None
    ) -> None:
        self._trial, self._engine, self._result = trial, trial.engine, trial.record.result
        self._survey, self._store, self._again = survey, store, again
        self._budget = budget or trial.engine.settings.time_budget
        self._visits, self._dismissed = store.visits(), store.dismissed()
        self._grounds: dict[bool, Ground] = {}
        self._proofs: list[Proof] = []
        self._gaps = Gaps(unseen=len(survey.subjects))
        names = "detect", "reproduce", "repair"
        self._result.phases = [Phase(name=name) for name in names]
        self._detect, self._reproduce, self._repair = self._result.phases

    async def run(self) -> None:
        survey = self._survey
        for is_python, path in {p.endswith(".py"): p for p in reversed(survey.paths)}.items():
            self._grounds[is_python] = await Ground.open(self._trial, path)
        async with self._until(0.9):
            with self._timed(self._detect):
                suspects = await self._suspects()
            await self._examine_all(suspects)
            await self._repair_all()
        fixed = [proof for proof in self._proofs if proof.finding.fixed]
        async with self._until(0.99):
            await propose_fixes(self._trial, fixed)
        for ground in self._grounds.values():
            self._gaps.unloadable |= ground.caller.unloadable
        self._result.answer = answer_of(
            survey, self._result.findings, self._gaps, self._repair.taken > 0
        )

    async def _suspects(self) -> list[Subject]:
        """Those with a claim to check, but for those that an earlier hunt has settled."""
        survey, grounds = self._survey, self._grounds.values()
        self._engine.emit(Progress("Reading what the project says of its code"))
        is_sealed = all(ground.is_sealed for ground in grounds)
        await asyncio.to_thread(survey.read_claims, makes_inputs=is_sealed)
        self._detect.taken = len(survey.subjects)
        suspects = [s for s in survey.subjects if s.claims and not self._is_settled(s)]
        self._gaps.unseen = len(suspects)
        self._gaps.silent = sum(not subject.claims for subject in survey.subjects)
        linted: list[tuple[str, int]] = []
        for ground in islice(grounds, len(suspects) > _BATCH):  # Fewer are all run at once.
            for command in ground.commands.linters:
                self._engine.emit(Progress(f"Running {command}"))
                seconds = min(_LINT_SECONDS, self._budget / 20)
                run = await ground.runner.run(command, (), "lint", timeout=seconds, lints=True)
                linted += [(f.path, f.line) for f in frames_in(run.output, Draft(ground.snapshot))]
        return await asyncio.to_thread(survey.ranked, suspects, linted)

    def _is_settled(self, subject: Subject) -> bool:
        """An earlier finding that stands is shown again."""
        visit = self._visits.get(str(subject))
        if not visit or visit.digest != self._survey.digest(subject):
            return False
        if self._again and visit.hunt != self._result.id:
            return False
        if visit.finding and visit.finding not in self._dismissed:
            record = self._earlier(subject)
            if not record or not all(map(self._engine.snapshot.is_base_of, record.change)):
                return False
            self._add(Proof(self._grounds[subject.is_python], record))
        self._gaps.unchanged += visit.hunt != self._result.id
        return True

    def _earlier(self, subject: Subject) -> Record | None:
        store, visit = self._trial.history.store, self._visits.get(str(subject))
        return store.get(visit.run) if visit and store.holds(visit.run) else None

    async def _examine_all(self, suspects: list[Subject]) -> None:
        """Once there is something to repair, half of the budget is kept for that."""
        for start in range(0, len(suspects), _BATCH):
            if any(proof.fault for proof in self._proofs) and self._left(0.5) < 0:
                return
            batch, done = suspects[start : start + _BATCH], start / len(suspects)
            self._engine.emit(Progress(f"Calling {batch[0]} and {len(batch) - 1} more", done))
            with self._timed(self._detect):
                faults = await self._faults(batch)
            for fault in sorted(faults, key=lambda fault: _SEVERITIES.index(fault.severity)):
                with self._timed(self._reproduce):
                    await self._prove(fault)
            self._gaps.unseen -= len(batch)

    async def _faults(self, batch: list[Subject]) -> list[Fault]:
        faults = []
        for subjects in _by_suffix(batch):
            ground = self._grounds[subjects[0].is_python]
            calls = [call for s in subjects for call in ground.calls(s, s.claims, 0.3)]
            seen = iter(await ground.caller.observe(calls))
            for subject in subjects:
                observations = list(islice(seen, len(subject.claims)))
                fault = fault_in(subject, observations, partial(self._is_set_aside, subject))
                if fault and fault.kind == "hang":  # It may only be slow.
                    calls = ground.calls(subject, [fault.broken[0][0]], _HANG_SECONDS)
                    (again,) = await ground.caller.observe(calls)
                    fault = fault if again and again.is_hung else None
                if fault and fault.is_stale_page:
                    source = fault.broken[0][0].source
                    self._gaps.stale.append(f"{source.path}:{source.number + 1}")
                elif fault:
                    faults.append(fault)
                elif lack := next(filter(lacks_something, filter(None, observations)), None):
                    self._gaps.unloadable[str(subject)] = f"{lack.error}: {lack.text}"[:80]
                elif any(observations):
                    self._note(subject)
        self._detect.kept += len(faults)
        return faults

    def _is_set_aside(self, subject: Subject, claim: Claim) -> bool:
        return id_of(subject, claim) in self._dismissed or self._survey.is_overruled(claim)

    async def _prove(self, fault: Fault) -> None:
        subject = fault.subject
        self._engine.emit(Progress(f"Writing a test for {subject}"))
        self._reproduce.taken += 1
        taken = {finding.test for finding in self._result.findings}
        if proof := await prove(self._grounds[subject.is_python], fault, taken):
            self._reproduce.kept += 1
            earlier = self._visits.get(str(subject), Visit("", ""))
            self._store.note(str(subject), Visit("", "", proof.finding.id, earlier.run))
            self._store.cover(proof.finding.id, [id_of(subject, c) for c, _ in fault.broken])
            self._add(proof)
        else:
            self._gaps.unproven.append(str(subject))

    async def _repair_all(self) -> None:
        waiting = [proof for proof in self._proofs if proof.fault]
        seconds = self._engine.settings.hunt.repair_seconds
        if not seconds:
            return
        with self._timed(self._repair):
            try:
                for number, proof in enumerate(await self._in_order(waiting)):
                    # The most severe may take more than an even share.
                    share = self._left(0.85) / min(len(waiting) - number, 3)
                    await self._mend(proof, min(seconds, share), is_whole=share >= seconds)
            except OrbitError as error:
                self._engine.emit(Notice(f"The repairs stopped early. {error}"))

    async def _in_order(self, proofs: list[Proof]) -> list[Proof]:
        """The most severe first. Among equals, the code that most surprises the model."""
        severities = [proof.finding.severity for proof in proofs]
        keys = {}
        for proof in proofs:
            finding = proof.finding
            is_tied = severities.count(finding.severity) > 1
            surprise = await surprise_at(proof) / 40 if is_tied else 0
            keys[finding.id] = _SEVERITIES.index(finding.severity), -finding.confidence - surprise
        return sorted(proofs, key=lambda proof: keys[proof.finding.id])

    async def _mend(self, proof: Proof, seconds: float, *, is_whole: bool) -> None:
        assert proof.fault
        subject, finding = proof.fault.subject, proof.finding
        self._engine.emit(Progress(f"Repairing {subject}"))
        self._repair.taken += 1
        with proof.ground.judge_with(proof.test, finding.run) as judge:
            repair = Repair(proof, judge)
            try:
                if not await repair.reuse(self._known_patches(proof)):
                    await repair.search(seconds)
            finally:
                self._repair.kept += finding.fixed
                self._trial.history.update(proof.record)
                if finding.fixed:
                    self._note(subject, finding.id, finding.run)
        if is_whole:
            self._note(subject, finding.id, finding.run)
        if finding.is_doubtful:
            said = f"The fix of {subject} passes, but may only fit the tests. Read it with care."
            self._engine.emit(Notice(said))
        self._engine.emit(Progress(f"{'Fixed' if finding.fixed else 'No fix for'} {subject}"))

    def _known_patches(self, proof: Proof) -> list[Change]:
        """Its own from an earlier hunt, and those of other findings in the code that it uses."""
        assert proof.fault
        subject, earlier = proof.fault.subject, self._earlier(proof.fault.subject)
        known = [Proof(proof.ground, earlier)] if earlier and not self._again else []
        for other in self._proofs:
            is_near = any(file.path == subject.path for file in other.patch)
            if is_near or other.finding.symbol.rpartition(".")[2] in subject.code:
                known.append(other)
        return list(dict.fromkeys(other.patch for other in known if other.patch))[-4:]

    def _add(self, proof: Proof) -> None:
        self._proofs.append(proof)
        self._result.findings.append(proof.finding)
        self._result.findings.sort(key=lambda f: (_SEVERITIES.index(f.severity), -f.confidence))
        self._engine.emit(Progress(f"Proved: {proof.finding.title}"))

    def _note(self, subject: Subject, finding: str = "", run: str = "") -> None:
        visit = Visit(self._survey.digest(subject), self._result.id, finding, run)
        self._store.note(str(subject), visit)

    def _left(self, share: float) -> float:
        """The seconds until that share of the budget is spent."""
        return self._trial.started + share * self._budget - time.monotonic()

    @contextlib.asynccontextmanager
    async def _until(self, share: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._left(share) - 0.2):
                yield
        except TimeoutError:
            self._engine.emit(Notice("The budget ran out. The next hunt goes on from here."))

    @contextlib.contextmanager
    def _timed(self, phase: Phase) -> Iterator[None]:
        usage = self._engine.usage
        started, tokens = time.monotonic(), usage.prompt_tokens + usage.generated_tokens
        try:
            yield
        finally:
            phase.seconds = round(phase.seconds + time.monotonic() - started, 3)
            phase.tokens += usage.prompt_tokens + usage.generated_tokens - tokens


def _by_suffix(subjects: list[Subject]) -> list[list[Subject]]:
    """Those that one process can load."""
    groups: dict[str, list[Subject]] = {}
    for subject in subjects:
        groups.setdefault(subject.path.rpartition(".")[2], []).append(subject)
    return list(groups.values())
