"""Has tests written for a region, in the file where the project would keep them."""

import asyncio
import re

from orbit_lsp.checks.judge import Judge, doubted
from orbit_lsp.context.view import View
from orbit_lsp.core.change import Change, Region
from orbit_lsp.core.errors import BadReply, UsageError
from orbit_lsp.core.events import Check, Notice
from orbit_lsp.runs.trial import Trial
from orbit_lsp.workers.imports import add_imports
from orbit_lsp.workers.rewriter import Retry
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.placement import file_of_tests, python_module, script_module
from orbit_lsp.workspace.snapshot import Draft
from orbit_lsp.workspace.syntax import Definition, Outline, outline
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import dedent, plain_lines, trimmed, whole_word, words

_EXAMPLE_LINES = 12
_ASSERTION = re.compile(r"assert|expect|raises|should|\bt\.(Error|Fatal|Fail)", re.I)


async def write_tests(trial: Trial, subject: Region, wish: str) -> None:
    if not language_of(subject.path) or is_test_file(subject.path):
        raise UsageError(f"{subject.path} is no code to test. Choose a function or a class.")
    files = await asyncio.to_thread(trial.engine.snapshot.files)
    writer = _Writer(trial, subject, files, wish)
    await trial.rounds(writer.attempt, writer.path, _weigh, salvage=writer.passing_part)
    if writer.dropped and trial.record.result.verdict != "failed":
        trial.engine.emit(
            Notice(
                f"Left out, as they fail: {', '.join(writer.dropped)}. Either they are wrong, or "
                f"{subject} is. The run's evidence has their output."
            )
        )


async def _weigh(judge: Judge, change: Change) -> Check:
    """A check that passes says nothing of tests that it did not run."""
    check = await judge.weigh(change)
    if check.verdict != "passed" or not check.command:
        return check
    before = await judge.known(check.command)
    if before and before.report and (check.passed or 0) <= before.report.passed:
        return doubted(check, "it does not run the new tests")
    return check if check.passed else doubted(check, "it does not say which tests ran")


class _Writer:
    def __init__(self, trial: Trial, subject: Region, files: list[str], wish: str) -> None:
        self._engine = engine = trial.engine
        self._subject = subject
        self._files = files
        self._wish = wish
        self.path = engine.snapshot.resolve(file_of_tests(subject.path, files))
        self.dropped: list[str] = []
        self._old = outline(self.path, engine.snapshot.read(self.path) or "")
        self._is_unittest = any("TestCase" in item.signature for item in self._old.definitions)
        self._obvious = f"test_{(subject.symbol or '').rpartition('.')[2]}"
        self._source = outline(subject.path, engine.snapshot.read(subject.path) or "")

    async def attempt(self, retry: Retry) -> Region:
        engine, subject = self._engine, self._subject
        self.dropped = []
        self._import_the_subject()
        end = len(plain_lines(engine.draft.read(self.path) or ""))
        place = Region(self.path, end, end)
        view = await engine.view(place)
        code = dedent(self._source.lines[subject.start : subject.end])
        view.signatures, view.related = [], [*self._example(), (str(subject), "\n".join(code))]
        view.lead = "def test" if self._old.language is PYTHON and not self._is_unittest else ""
        region = await self._write(view, place, retry)
        text = engine.draft.read(self.path) or ""
        file, names = outline(self.path, text), self._names()
        # Tests of a copy would pass whatever became of the code itself.
        new = [d for d in file.definitions if d.start >= region.start]
        engine.draft.write(self.path, _without(text, file, [d for d in new if d.symbol in names]))
        added = plain_lines(engine.draft.read(self.path) or "")[region.start :]
        if not _ASSERTION.search("\n".join(added)):
            raise BadReply("The model's tests assert nothing. Say what to test, and ask again.")
        return Region(self.path, region.start, region.start + len(added))

    def passing_part(self, check: Check) -> Change:
        """The new tests without those that fail, if some remain."""
        text = self._engine.draft.read(self.path) or ""
        file, failing = outline(self.path, text), words(" ".join(check.failures))
        new = [test for test in _tests(file) if test.name not in self._old.by_name]
        wrong = [test for test in new if test.name in failing]
        if not 0 < len(wrong) < len(new):
            return ()
        self.dropped = [test.name for test in wrong]
        draft = Draft(self._engine.snapshot, self._engine.draft.change)
        draft.write(self.path, _without(text, file, wrong))
        return draft.change

    def _names(self) -> list[str]:
        """The top-level definitions that the region lies in or holds."""
        start, end = self._subject.start, self._subject.end
        symbols = (d.symbol for d in self._source.definitions if d.start < end and start < d.end)
        return list(dict.fromkeys(symbol.partition(".")[0] for symbol in symbols))

    def _import_the_subject(self) -> None:
        """Orbit knows the right import, and a model would only guess at it."""
        lines = self._old.lines
        if self._old.language is PYTHON and (names := self._names()):
            module = python_module(self._subject.path, set(self._files))
            statement = f"from {module} import {', '.join(names)}"
            lines = add_imports(self._old, [statement], set(names))
        elif not lines and self.path.endswith(".go"):
            lines = [line for line in self._source.lines if line.startswith("package ")][:1]
            lines += ["", 'import "testing"']
        text = self._engine.snapshot.read(self.path) or ""
        self._engine.draft.write(self.path, restyle(text, lines if text else trimmed(lines)))

    async def _write(self, view: View, place: Region, retry: Retry) -> Region:
        """A model takes the obvious name even if a test has it, so that one is set aside."""
        engine, name = self._engine, self._obvious
        aside = f"{name}_set_aside"
        renames = [(name, f"{name}_more"), (aside, name)] if name in self._old.by_name else []
        if renames:
            self._rename(name, aside)
        region = await engine.rewrite_in(view, place, self._instruction(), engine.emit, retry)
        for old, new in renames:
            self._rename(old, new)
        return region

    def _rename(self, old: str, new: str) -> None:
        draft = self._engine.draft
        draft.write(self.path, whole_word(old).sub(new, draft.read(self.path) or ""))

    def _example(self) -> list[tuple[str, str]]:
        short = [
            t
            for t in _tests(self._old)
            if t.end - t.start <= _EXAMPLE_LINES and t.name != self._obvious
        ]
        return [("an existing test", self._old.text_of(test)) for test in short[-1:]]

    def _instruction(self) -> str:
        subject, language = self._subject, self._old.language
        how = ""
        if language is PYTHON:
            how = (
                " in a new unittest.TestCase class" if self._is_unittest else " as pytest functions"
            )
        elif language and language.name == "rust":
            how = " in a new #[cfg(test)] module"
        elif language and language.name in ("javascript", "typescript", "tsx"):
            how = f", importing it from {script_module(subject.path, self.path)!r}"
        name = subject.symbol or ", ".join(self._names()) or subject.path
        return f"Write three short tests of `{name}`{how}. Do not repeat its code. {self._wish}"


def _without(text: str, file: Outline, definitions: list[Definition]) -> str:
    lines = list(file.lines)
    for item in reversed(definitions):
        lines[item.start :] = trimmed(lines[item.end :])
    return restyle(text, trimmed(lines)) if definitions else text


def _tests(file: Outline) -> list[Definition]:
    return [d for d in file.definitions if d.is_function and d.name.lower().startswith("test")]
