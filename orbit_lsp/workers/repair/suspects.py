"""Finds where a fault may lie, from coverage, from frames, and from the names that a test uses."""

import contextlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.checks.coverage import Coverage, Lines
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.index.client import IndexClient
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import Definition, Outline, Span, outline
from orbit_lsp.workspace.testing import is_test_file, judging_lines, names_file
from orbit_lsp.workspace.text import words

_MOST_SUSPECTS = 60
_MOST_FAILURES = 12
# A long function is searched in parts of this many lines.
_PART = 50
_HOPS = 3

Place = tuple[str, int]


@dataclass
class Suspect:
    path: str
    unit: Span
    """The function or statement that holds the lines."""
    lines: dict[int, float]
    """The chance that the fault is on each. Over all suspects, they add up to 1."""
    tests: list[str] = field(default_factory=list)
    """The failing tests that reach it."""
    guards: list[str] = field(default_factory=list)
    """The passing tests that do."""

    @property
    def chance(self) -> float:
        return sum(self.lines.values())

    @property
    def region(self) -> Region:
        symbol = self.unit.symbol if isinstance(self.unit, Definition) else None
        return Region(self.path, self.unit.start, self.unit.end, symbol)

    def __str__(self) -> str:
        return str(self.region)


class Locator:
    def __init__(self, snapshot: Snapshot, command: str, failures: dict[str, str]) -> None:
        """`failures` has what was said of each failing test, or of the whole check under ""."""
        self._snapshot = snapshot
        self._command = command
        self._failures = dict(list(failures.items())[:_MOST_FAILURES])
        self._frames = {
            test: frames_in(text, Draft(snapshot)) for test, text in self._failures.items()
        }
        self._files: dict[str, tuple[Outline, set[int]]] = {}

    def file(self, path: str) -> tuple[Outline, set[int]]:
        """A file, and its lines that judge the rest. One that Orbit may not read is empty."""
        if path not in self._files:
            text = ""
            with contextlib.suppress(OrbitError):
                text = self._snapshot.read(path) or ""
            file = outline(path, text)
            self._files[path] = file, judging_lines(path, file, names_file(self._command, path))
        return self._files[path]

    def is_covered(self, coverage: Coverage) -> bool:
        """Whether the failing tests were seen to run anything but themselves."""
        places = (place for lines in coverage.failing.values() for place in _places(lines))
        return any(
            line not in self.file(path)[1] and self.file(path)[0].lines for path, line in places
        )

    async def reach_by_names(self, index: IndexClient) -> dict[str, dict[Place, float]]:
        """Without coverage: what each failing test calls, then what that calls, and so on."""
        reach: dict[str, dict[Place, float]] = {}
        for test in self._failures:
            reach[test] = {}
            seen: set[str] = set()
            names = words(self._test_source(test))
            for frame in self._frames[test]:
                names.update(item.name for item in self.file(frame.path)[0].enclosing(frame.line))
            for hop in range(_HOPS):
                hits = await index.definitions(sorted(names - seen)[:200])
                seen |= names
                for hit in hits[:_MOST_SUSPECTS]:
                    file, _ = self.file(hit.path)
                    names |= words(file.text_of(Span(hit.start - 1, hit.end)))
                    for line in range(hit.start - 1, hit.end):
                        reach[test].setdefault((hit.path, line), 0.4**hop)
        return reach

    def rank(
        self, coverage: Coverage, by_names: dict[str, dict[Place, float]], target: Region | None
    ) -> list[Suspect]:
        """The likeliest first. With a target, only what lies in it."""
        reach = by_names or {
            test: dict.fromkeys(_places(lines), 1.0) for test, lines in coverage.failing.items()
        }
        for test, frames in self._frames.items():
            if test in reach or not reach:
                reach.setdefault(test, {}).update({(f.path, f.line): 1.0 for f in frames})
        passing = Counter(place for lines in coverage.passing.values() for place in _places(lines))
        failing: defaultdict[Place, float] = defaultdict(float)
        for places in reach.values():
            for place, share in places.items():
                failing[place] += share
        # A faulty line is run by every failing test, and by few passing ones.
        weights = {
            place: (count / len(reach)) ** 3 * (count / (count + passing[place] + 1)) ** 0.6
            for place, count in failing.items()
        }
        self._add_neighbours(weights)
        if target:
            inside = [(target.path, line) for line in range(target.start, target.end)]
            floor = max((weights.get(place, 0) for place in inside), default=0) / 10 or 1
            weights = {place: weights.get(place, 0) + floor for place in inside}
        suspects = self._grouped(weights, target)
        for suspect in suspects:
            span = {(suspect.path, line) for line in range(suspect.unit.start, suspect.unit.end)}
            suspect.tests = [test for test in reach if not span.isdisjoint(reach[test])]
            suspect.guards = [
                test
                for test, ran in coverage.passing.items()
                if not ran.get(suspect.path, set()).isdisjoint(suspect.lines)
            ]
        return suspects

    def _add_neighbours(self, weights: dict[Place, float]) -> None:
        """Lines that ran at import but bear on what ran: signatures, and the constants in use."""
        used: dict[str, dict[str, float]] = {}
        for (path, line), weight in list(weights.items()):
            file, judging = self.file(path)
            if line in judging or not 0 <= line < len(file.lines):
                continue
            names = used.setdefault(path, {})
            for name in words(file.lines[line]):
                names[name] = max(names.get(name, 0), weight)
            for item in file.enclosing(line)[-1:]:
                for head in range(item.start, item.body) if item.is_function else ():
                    if re.search("=(?!>)", file.lines[head]):
                        weights.setdefault((path, head), weight / 3)
        for path, names in used.items():
            file, _ = self.file(path)
            for span in file.statements:
                bound = re.match(
                    r"(?:[a-z]+ )*(\w+)(?::[^=]+)? *=(?!.*(?:=>|function|require))",
                    file.lines[span.start],
                )
                for line in range(span.start, span.end) if bound and bound[1] in names else ():
                    assert bound
                    weights.setdefault((path, line), names[bound[1]] / 3 / (span.end - span.start))

    def _grouped(self, weights: dict[Place, float], target: Region | None) -> list[Suspect]:
        parts: dict[tuple[str, int, int], Suspect] = {}
        for (path, line), weight in sorted(weights.items()):
            file, judging = self.file(path)
            allowed = line not in judging or (target and is_test_file(path))
            if (
                allowed
                and 0 <= line < len(file.lines)
                and line not in file.prose
                and words(file.lines[line])
            ):
                unit = _unit_at(file, line)
                key = (
                    path,
                    unit.start,
                    (line - unit.start) // _PART if unit.end - unit.start > 1.5 * _PART else 0,
                )
                parts.setdefault(key, Suspect(path, unit, {})).lines[line] = weight
        mentioned = words(
            " ".join(
                self._test_source(test) + test.replace("test_", " ") for test in self._failures
            )
        )
        for suspect in parts.values():
            # A long function has more lines to be wrong, but less than its length would say.
            factor = self._evidence(suspect, mentioned) / len(suspect.lines) ** 0.3
            suspect.lines = {line: weight * factor for line, weight in suspect.lines.items()}
        best = sorted(parts.values(), key=lambda suspect: -suspect.chance)[:_MOST_SUSPECTS]
        total = sum(suspect.chance for suspect in best)
        for suspect in best:
            suspect.lines = {line: weight / total for line, weight in suspect.lines.items()}
        return best

    def _evidence(self, suspect: Suspect, mentioned: set[str]) -> float:
        """How much the failures point at a suspect. The line that raised also gains by itself."""
        factor, raised = 1.0, set()
        for frames in self._frames.values():
            own = [frame for frame in frames if frame.line not in self.file(frame.path)[1]]
            for depth, frame in enumerate(reversed(own)):
                if frame.path == suspect.path and frame.line in suspect.lines:
                    factor = max(factor, 1 + 3 / (1 + depth))
                    raised.update([frame.line] * (depth == 0))
        for line in raised:
            suspect.lines[line] *= 4
        if isinstance(suspect.unit, Definition):
            owner, _, name = suspect.unit.symbol.rpartition(".")
            factor *= (3 if name in mentioned and not name.startswith("__") else 1) * (
                1.5 if owner in mentioned else 1
            )
        return factor

    def _test_source(self, test: str) -> str:
        """The failing test's own code, or else the test files that the failure or command names."""
        frames = [frame for frame in self._frames[test] if frame.line in self.file(frame.path)[1]]
        for frame in frames[:1]:
            file, _ = self.file(frame.path)
            return file.text_of(
                next(reversed(file.enclosing(frame.line)), None)
                or Span(max(0, frame.line - 8), frame.line + 3)
            )
        named = [path for path in self._snapshot.files() if names_file(self._command, path)]
        return "\n".join(
            [
                self._failures[test][-2000:],
                *(line for path in named for line in self.file(path)[0].lines[:200]),
            ]
        )


def _places(lines: Lines) -> list[Place]:
    return [(path, line) for path in lines for line in lines[path]]


def _unit_at(file: Outline, line: int) -> Span:
    function = next((item for item in file.enclosing(line) if item.is_function), None)
    if function:
        return function
    if file.enclosing(line):
        return file.statement_at(line, len(file.lines[line]) - len(file.lines[line].lstrip()))
    around = (span for span in file.statements if span.start <= line < span.end)
    return next(around, Span(max(0, line - 10), min(len(file.lines), line + 10)))
