"""Searches for the fix of a proven finding, and holds it to more than the new test."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from orbit_lsp.checks.calls import Observation
from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.formatting import formatted
from orbit_lsp.checks.judge import Judge
from orbit_lsp.checks.verdicts import card_of, counts_of
from orbit_lsp.core.change import Change, FileChange, Patch, Region
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.errors import Conflict, OrbitError
from orbit_lsp.core.events import Check
from orbit_lsp.runs.case import Case, NoCase, open_case
from orbit_lsp.runs.hunting.proving import Proof, fails_as_stated
from orbit_lsp.runs.problems import fix_instruction
from orbit_lsp.runs.searching import leads_of, tools_for
from orbit_lsp.workers.proofs.fitting import behaviour_charge, is_special_case, trial_claims
from orbit_lsp.workers.proofs.regression import regression_test
from orbit_lsp.workers.repair.lead import Lead
from orbit_lsp.workers.repair.search import Search
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.text import plain_lines

_REFUSED = Check(verdict="failed", summary="It only fits the examples.")
_TRIAL_SECONDS = 30
_PLAIN_SECONDS = 2
_LONGEST_READING = 1200
_MOST_SURPRISE = 12


class _OutOfRounds(Exception):
    pass


async def check_with(judge: Judge, commands: Sequence[str], patch: Change) -> Check:
    """The new tests, which the project's command may not run, and then the whole check."""
    said = []
    for command in commands:
        run = await judge.runner.run(command, patch, "fixed")
        passes = run.is_green and bool(run.report and run.report.passed)
        check = Check(
            verdict="passed" if passes else "failed",
            summary=f"`{command}` {'passed' if passes else 'failed'} ({counts_of(run)}).",
            command=command,
            passed=run.report.passed if run.report else None,
            failed=run.report.failed if run.report else None,
            failures=list(run.failures),
            card="" if passes else card_of(run, (), Draft(judge.snapshot, patch)),
            evidence=run.evidence,
        )
        if not passes:
            return check
        said.append(check.summary)
    said = said if len(said) == 1 else [f"The {len(said)} new test files passed."]
    if judge.commands.tests:
        check = await judge.weigh(patch)
    else:
        said.append("The project has no other tests.")
    rest = [check.summary] * bool(judge.commands.tests)
    return check.model_copy(update={"summary": " ".join(said + rest)})


async def surprise_at(proof: Proof) -> float:
    """How much likelier the model finds another token than the least likely in the function."""
    assert proof.fault
    engine, subject = proof.ground.trial.engine.fork(), proof.fault.subject
    code = conceal(subject.code)[:_LONGEST_READING]
    head = conceal(f"# {subject.prose[: _LONGEST_READING // 4]}\n")

    async def read() -> float:
        if not (brancher := await (await engine.session()).brancher()):
            return 0
        start = len(head) + code.find("\n") + 1
        tokens = await brancher.read(head + code, [(start, len(head + code))])
        engine.usage.prompt_tokens += estimate_tokens(head + code)
        odds = (fork.logprob - token.logprob for token in tokens for fork in token.forks)
        return min(max(odds, default=0), _MOST_SURPRISE)

    return await engine.relay(read, proof.finding.id)


class Repair:
    """A round ends when a patch that passes the new test fails the whole check."""

    def __init__(self, proof: Proof, judge: Judge) -> None:
        assert proof.fault
        self._proof, self._fault, self._judge = proof, proof.fault, judge
        self._engine = engine = proof.ground.trial.engine.fork(())
        engine.snapshot, engine.draft = judge.snapshot, Draft(judge.snapshot)
        self._rounds = engine.settings.rounds
        self._test = proof.test
        self._calls = proof.ground.calls(self._fault.subject, trial_claims(self._fault), 0.3)
        self._before: list[Observation | None] | None = None

    async def reuse(self, patches: Sequence[Change]) -> bool:
        """One cause may show in several functions, and an earlier hunt's patch may still do."""
        for patch in patches:
            with contextlib.suppress(Conflict):
                patch = self._judge.snapshot.rebase(patch)
                if patch and (await self._weigh(patch)).verdict != "failed":
                    return True
        return False

    async def search(self, seconds: float) -> None:
        async with contextlib.AsyncExitStack() as stack:
            with contextlib.suppress(NoCase):
                case = await self._open(stack)
                try:
                    await self._engine.relay(
                        lambda: self._search(case, seconds), self._proof.finding.id
                    )
                except OrbitError as error:
                    if error.cause != "failed checks":
                        raise

    async def _open(self, stack: contextlib.AsyncExitStack) -> Case:
        """Where pytest runs the new test with the rest, the rest guard the search."""
        judge, proof = self._judge, self._proof
        suite, timeout = judge.commands.tests or "", self._engine.settings.sandbox.timeout
        if proof.ground.framework.name == "pytest" and "pytest" in suite:
            before = await judge.baseline(suite, timeout)
            if (
                before.report
                and before.report.whole
                and before.failures.keys() >= {*proof.failures}
            ):
                return await open_case(self._engine, judge, None, None, stack, proof.failures)
        alone = await self._in_plain_node(stack) or judge.for_commands(Commands(proof.command))
        with contextlib.suppress(NoCase):
            return await open_case(self._engine, alone, None, None, stack)
        # The failure names no code, as when a loop is cut short.
        return await open_case(self._engine, alone, proof.record.region, None, stack)

    async def _in_plain_node(self, stack: contextlib.AsyncExitStack) -> Judge | None:
        """Vitest and Jest take seconds to start, so Node screens if it shows the same fault."""
        ground, finding = self._proof.ground, self._proof.finding
        if ground.framework.name not in ("vitest", "jest"):
            return None
        plain = replace(ground.framework, name="node", runner="node", ending=".ts")
        module = ground.module(finding.path)
        text = regression_test(self._fault, plain, module, finding.test)
        test = (FileChange(finding.test, None, text),)
        judge = stack.enter_context(ground.judge_with(test, finding.run, plain))
        command = plain.command(module, finding.test)
        if fails_as_stated(self._fault, await judge.baseline(command, _PLAIN_SECONDS)):
            return judge.for_commands(Commands(command))
        return None

    async def _search(self, case: Case, seconds: float) -> None:
        self._rounds = self._engine.settings.rounds
        tools = await tools_for(self._engine, case, self._try, self._instruction)
        leads = await asyncio.to_thread(leads_of, replace(case, card=self._problem))
        seconds += 2 * case.screen.whole_seconds
        search = Search(leads, replace(tools, doubt=self._doubt), seconds)
        with contextlib.suppress(_OutOfRounds):
            await search.run()
        if not self._proof.finding.fixed:
            raise OrbitError(
                f"No fix was found among {search.tried:,} candidates.", "failed checks"
            )
        self._proof.finding.is_doubtful = search.is_doubtful

    @property
    def _problem(self) -> str:
        finding = self._proof.finding
        return f"{finding.call} should give {finding.expected}\nbut gives {finding.observed}"

    async def _instruction(self, region: Region) -> str:
        text = self._engine.snapshot.read(region.path) or ""
        return await asyncio.to_thread(fix_instruction, text, region, self._problem, ())

    async def _doubt(self, _: Lead, patch: Patch) -> float:
        if not self._calls or not self._proof.ground.is_sealed:
            return 0
        observe = self._proof.ground.new_caller().observe
        self._before = self._before or await observe(self._calls, (), _TRIAL_SECONDS)
        after = await observe(self._calls, self._engine.snapshot.patched(patch), _TRIAL_SECONDS)
        return behaviour_charge(self._before, after)

    async def _try(self, patch: Patch, _: list[str]) -> Check:
        lines = plain_lines(self._engine.snapshot.read(patch.path) or "")
        if is_special_case(self._fault, lines[patch.start : patch.end], patch.lines):
            return _REFUSED
        check = await self._weigh(self._engine.snapshot.patched(patch))
        if check.verdict != "failed":
            return check.model_copy(update={"verdict": "passed"})
        self._rounds -= 1
        if not self._rounds:
            raise _OutOfRounds
        return check

    async def _weigh(self, patch: Change) -> Check:
        judge, proof, finding = self._judge, self._proof, self._proof.finding
        patch = await formatted(judge.runner.sandbox, judge.commands, patch) or patch
        check = await check_with(judge, [proof.command], patch)
        if check.verdict != "failed":
            finding.fixed = True
            if (file := patch[0]).path == finding.path:
                first = hunks(plain_lines(file.before or ""), plain_lines(file.after or ""))[0]
                finding.line = min(first.start + 1, len(plain_lines(file.before or "")))
            await asyncio.to_thread(proof.propose, patch + self._test, check)
        return check
