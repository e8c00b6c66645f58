"""Finds the functions to look at, reads what is claimed of them, and ranks them. Nothing is run."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from orbit_lsp.checks.frameworks import SCRIPTS
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.models.ledger import digest
from orbit_lsp.workers.proofs.claims import Claim, Line, Subject
from orbit_lsp.workers.proofs.literals import bare
from orbit_lsp.workers.proofs.promises import made_claims
from orbit_lsp.workers.proofs.reading import Directory, add, read_own
from orbit_lsp.workers.proofs.subjects import loose_prose, subjects_in
from orbit_lsp.workspace import git, python
from orbit_lsp.workspace.diff import hunks
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import Outline, outline
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.testing import is_test_file
from orbit_lsp.workspace.text import plain_lines, words

# What is no part of the product, unless the user names it.
_ASIDE = re.compile(
    r"(^|/)(docs?|examples?|bench\w*|dist|build|_?vendor\w*|migrations|\.\w+)/"
    r"|(^|/)(setup|noxfile|conf|manage|__main__)\.py$|\.(d|min|config|bench)\.\w+$"
)
_DOCUMENT = re.compile(
    r"(^|/)readme(\.(md|rst|txt))?$|^docs?/(?!.*(change|histor|migr|upgrad)).*\.(md|rst)$", re.I
)
_RECENT_COMMITS = 20
_LONGEST_LINE = 20_000


class Survey:
    def __init__(self, snapshot: Snapshot, targets: list[str]) -> None:
        self._snapshot = snapshot
        self._files: dict[str, Outline] = {}
        self._digests: dict[str, str] = {}
        code = [p for p in snapshot.files() if p.endswith((".py", *SCRIPTS))]
        self._tests = list(filter(is_test_file, code))
        self._sources = [p for p in code if not is_test_file(p) and not _ASIDE.search(p)]
        regions = [region for target in targets or ["."] for region in self._regions(target)]
        self.paths = list(dict.fromkeys(region.path for region in regions))
        self._by_path = {p: subjects_in(p, self.file(p)) for p in self.paths}
        self.subjects = list(
            dict.fromkeys(
                subject
                for region in regions
                for subject in self._by_path[region.path]
                if subject.definition.start < region.end and region.start < subject.definition.end
            )
        )

    def file(self, path: str) -> Outline:
        if path not in self._files:
            text = self._text(path)
            is_minified = max(map(len, text.split("\n"))) > _LONGEST_LINE
            self._files[path] = outline(path, "" if is_minified else text)
        return self._files[path]

    def read_claims(self, *, makes_inputs: bool) -> None:
        everyone = [subject for subjects in self._by_path.values() for subject in subjects]
        names = {subject.name for subject in everyone}
        near = [p for p in self._sources if p not in self._by_path and names & words(self._text(p))]
        directory = Directory(everyone + [s for p in near for s in subjects_in(p, self.file(p))])
        for subject in self.subjects:
            read_own(subject)
        for path in self.paths:
            directory.read_document(loose_prose(path, self.file(path)), python=path.endswith(".py"))
        for path in filter(_DOCUMENT.search, self._snapshot.files()):
            lines = [Line(path, *line) for line in enumerate(plain_lines(self._text(path)))]
            for is_python in {subject.is_python for subject in everyone}:
                directory.read_document(lines, python=is_python)
        for path in self.paths + near:
            directory.read_callers(path, self.file(path))
        for subject in self.subjects if makes_inputs else ():
            for claim in list(made_claims(subject)):
                add(subject, claim)

    def ranked(self, subjects: list[Subject], linted: Iterable[tuple[str, int]]) -> list[Subject]:
        """The likeliest to be at fault first. `linted` are the lines that linters point at."""
        marks: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for path, line in linted:
            marks[path][line] = 2
        root = self._snapshot.root
        log = "log", f"-{_RECENT_COMMITS}", "--no-show-signature", "--format=", "--name-only"
        recent = set(git.ask(root, *log, "--relative", "--no-renames").splitlines())
        edited = set(self._snapshot.unsaved)
        with contextlib.suppress(git.GitError):
            edited.update(git.uncommitted(root))
        for path in {subject.path for subject in subjects}:
            lines = self.file(path).lines
            for finding in python.findings(lines) if path.endswith(".py") else ():
                marks[path][finding.line] = 4 if finding.undefined else 2
            old = plain_lines(git.committed_text(root, path) or "") if path in edited else lines
            for hunk in hunks(old, lines):
                marks[path].update(dict.fromkeys(range(hunk.new_start, hunk.new_end + 1), 3))

        def suspicion(subject: Subject) -> int:
            rows = range(subject.definition.start, subject.definition.end)
            return (
                max(marks[subject.path][row] for row in rows)
                + (subject.path in recent)
                + 2 * (subject.name not in self._tested_words)
                + 2 * any(claim.is_stated for claim in subject.claims)
            )

        return sorted(subjects, key=suspicion, reverse=True)

    def digest(self, subject: Subject) -> str:
        """It changes with the subject's claims, its file, and the files that that imports."""
        if (path := subject.path) not in self._digests:
            imported = sorted({*self.file(path).imported_words, PurePosixPath(path).parent.name})
            others = [other for word in imported for other in self._by_stem.get(word, ())]
            self._digests[path] = digest([self._text(name) for name in (path, *others)])
        return digest([self._digests[path], subject.claims])

    def is_overruled(self, claim: Claim) -> bool:
        """Whether the project's tests make this very call, and expect something else of it."""
        call, expected = bare(claim.call), bare(claim.expected)
        if claim.setup or claim.outcome != "equals":
            return False
        found = re.findall(
            rf"{re.escape(call)}(?:={{2,3}}|,|\)\.to\w+\()(.{{0,400}})", self._test_text
        )
        return bool(found) and not any(after.startswith(expected) for after in found)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._sources:
            file = PurePosixPath(path)
            stem = file.parent.name if file.stem in ("__init__", "index") else file.stem
            found[re.split(r"\W", stem)[-1]].append(path)
        return found

    @cached_property
    def _tested_words(self) -> set[str]:
        return {word for path in self._tests for word in words(self._text(path))}

    @cached_property
    def _test_text(self) -> str:
        return "".join(bare(self._text(path)) for path in self._tests)

    def _regions(self, target: str) -> list[Region]:
        snapshot = self._snapshot
        if "\0" not in target and len(target) < 255 and (snapshot.root / target).is_dir():
            is_root = (snapshot.root / target).resolve() == snapshot.root
            folder = "" if is_root else f"{snapshot.resolve(target)}/"
            return [
                Region(path, 0, len(self.file(path).lines))
                for path in snapshot.files()
                if path.startswith(folder) and path.endswith((".py", *SCRIPTS))
                if not is_test_file(path) and not _ASIDE.search(path.removeprefix(folder))
            ]
        region = find_region(snapshot, target)
        if not region.path.endswith((".py", *SCRIPTS)):
            raise UsageError(
                f"A hunt reads Python, JavaScript and TypeScript, and not {region.path}. "
                "Name another file, or a folder."
            )
        return [region]

    def _text(self, path: str) -> str:
        with contextlib.suppress(OrbitError):
            return self._snapshot.read(path) or ""
        return ""
