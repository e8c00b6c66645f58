"""Reads what a test runner or a linter printed, to compare two runs test by test."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

_SECTION_LINES = 30
_MOST_EXPLAINED = 50


@dataclass
class Report:
    failures: dict[str, str] = field(default_factory=dict)
    """Each failing test's name, and what was said of it."""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    whole: bool = True
    """False if the runner stopped short, so that nothing is known of some tests."""
    seconds: dict[str, float] = field(default_factory=dict)
    """For each test that ran, if pytest's probe was there to tell."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed


@dataclass(frozen=True)
class _Format:
    """Patterns for one runner. Those that count add up a number in a group, or their matches."""

    end: str
    failure: str
    passed: str
    skipped: str
    cut_short: str = "(?!)"
    total: str = ""
    repeats: bool = False
    """Names each failure again in a summary."""


_FORMATS = (
    _Format(  # unittest
        end=r"^Ran \d+ tests? in ",
        failure=r"^(?:FAIL|ERROR): (\S+ \(.*)",
        passed="",
        skipped=r"(?:skipped|expected failures)=(\d{1,9})",
        cut_short=r"_FailedTest|^ERROR: setUp(?:Class|Module)",
        total=r"^Ran (\d{1,9}) tests? in ",
    ),
    _Format(  # pytest, where a script or an option kept the probe out
        end=r"^(?:=+ )?\d+ (?:passed|failed|error|skipped).* in [\d.]+s",
        failure=r"^(?:FAILED|ERROR) (\S+)",
        passed=r"(\d{1,9}) passed.* in [\d.]+s",
        skipped=r"(\d{1,9}) skipped.* in [\d.]+s",
        cut_short=r"^!+ (?:Interrupted|stopping after)",
    ),
    _Format(  # node --test, and other TAP
        end=r"^[#ℹ] tests +\d+",  # noqa: RUF001
        failure=r"^ *(?:not ok \d+ (?:- )?|✖ )(?!.*# TODO)(.+?)"
        r"(?: \([\d.]+ms\))?$",
        passed=r"^[#ℹ] pass +(\d{1,9})",  # noqa: RUF001
        skipped=r"^[#ℹ] (?:skipped|todo) +(\d{1,9})",  # noqa: RUF001
        cut_short=r"^ +exitCode: [1-9]",
    ),
    _Format(  # Jest
        end=r"^Tests: +\d",
        failure=r"^  ● (?!Console)(.+)",
        passed=r"^Tests: .*?(\d{1,9}) passed",
        skipped=r"^Tests: .*?(\d{1,9}) skipped",
        cut_short=r"Test suite failed to run",
        repeats=True,
    ),
    _Format(  # Vitest
        end=r"^ +Tests +\d",
        failure=r"^ FAIL +(.+ > .+)",
        passed=r"^ +Tests .*?(\d{1,9}) passed",
        skipped=r"^ +Tests .*?(\d{1,9}) skipped",
        cut_short=r"Failed Suites \d|Unhandled Errors",
    ),
    _Format(  # Mocha
        end=r"^  \d+ passing \(",
        failure=r"^  \d+\) ((?:.+\n {7,})*?.+):$",
        passed=r"^  (\d{1,9}) passing \(",
        skipped=r"^  (\d{1,9}) pending",
        cut_short=r'"(?:before|after) \w+" hook',
    ),
    _Format(  # go test
        end=r"^(?:ok  |FAIL)\t\S+[\t ]",
        failure=r"^ *--- FAIL: (\S+)",
        passed=r"^ *--- PASS: ",
        skipped=r"^ *--- SKIP: ",
        cut_short=r"\[(?:build|setup) failed\]|^panic: |^exit status [2-9]",
    ),
    _Format(  # cargo test, which stops at the first failing target unless told otherwise
        end=r"^test result: ",
        failure=r"^test (.+?)(?: \(line \d+\))? \.\.\. FAILED",
        passed=r"^test result: .*?(\d{1,9}) passed",
        skipped=r"^test result: .*?(\d{1,9}) ignored",
        cut_short=r"^error: test failed, to rerun(?![\s\S]*^error: \d+ targets? failed)",
    ),
)
_NUMBER = re.compile(r"\b\d+\b")
_FINDING = re.compile(
    r"^ *(?:vet: )?(\S+?\.\w+)(?::\d+(?::\d+)?:?|\(\d+,\d+\):) (?!note: )(.+)", re.M
)


def read_tests(output: str) -> Report | None:
    def count(pattern: str) -> int:
        found = re.findall(pattern, output, re.M)
        return sum(int(text) if text.isdecimal() else 1 for text in found)

    form = next((form for form in _FORMATS if re.search(form.end, output, re.M)), None)
    if not form:
        return None
    listing = output.partition("✖ failing tests")[0]
    found = [re.sub(r"\n +", " > ", name) for name in re.findall(form.failure, listing, re.M)]
    names = list(dict.fromkeys(found)) if form.repeats else _numbered(found)
    lines, skipped = output.splitlines(), count(form.skipped)
    failures = dict.fromkeys(names, "")
    failures |= {name: _sections(lines, name, form) for name in names[:_MOST_EXPLAINED]}
    tests = {name.partition(")")[0] for name in names}  # A test may fail once for each subtest.
    passed = count(form.total) - len(tests) - skipped if form.total else count(form.passed)
    whole = not re.search(form.cut_short, output, re.M)
    return Report(failures, passed, len(tests if form.total else names), skipped, whole)


def _numbered(names: list[str]) -> list[str]:
    """Tells namesakes apart, so that one more of them is a new failure."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique


def _sections(lines: list[str], name: str, form: _Format) -> str:
    """What follows each mention of a test, up to the next test."""
    boundary = re.compile(rf"{form.failure}|{form.end}|^=== RUN|^---- |^ *(?:# Subtest|ok \d)")
    mention = re.compile(rf"{re.escape(name.rpartition(' > ')[2])}(?![\w/])")
    kept, left = [], 0
    for line in lines:
        if mention.search(line):
            left = _SECTION_LINES
        elif left and boundary.search(line):
            left = 0
        if left:
            kept.append(line)
            left -= 1
    return "\n".join(kept)


def read_findings(output: str) -> Report | None:
    """A linter's findings, named without their numbers, since an edit changes those."""
    found = list(_FINDING.finditer(output))
    names = _numbered([f"{match[1]}: {_NUMBER.sub('N', match[2])}" for match in found])
    failures = {name: match[0] for name, match in zip(names, found, strict=True)}
    return Report(failures, failed=len(failures)) if failures else None


def read_probe(messages: list[Any]) -> Report | None:
    """From the messages of pytest's probe. A test that began and never ended has failed.

    The project's code could write anything to the probe's socket, and the rest is passed over.
    """
    if not messages:
        return None
    report, outcomes, ends = Report(), {}, []
    for message in messages:
        match message:
            case {"test": str(test), "outcome": str(outcome)} if test not in report.failures:
                outcomes[test] = outcome
                if outcome == "failed":
                    report.failures[test] = str(message.get("text"))
                if outcome != "skipped":
                    seconds = message.get("seconds")
                    report.seconds[test] = seconds if isinstance(seconds, float) else 0.0
                else:
                    report.seconds.pop(test, None)
            case {"collected": int(), "whole": _}:
                ends.append(message)
    unfinished = [test for test, outcome in outcomes.items() if outcome == "started"]
    report.failures |= dict.fromkeys(unfinished, "E The test did not finish.")
    counts = Counter(outcomes.values())
    report.passed, report.skipped = counts["passed"], counts["skipped"]
    report.failed = len(report.failures)
    report.whole = (
        messages[-1] in ends
        and all(end["whole"] for end in ends)
        and max(end["collected"] for end in ends) <= len(outcomes)
        and not unfinished
    )
    return report
