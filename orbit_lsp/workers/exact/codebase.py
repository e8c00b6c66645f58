"""The workspace as a series of exact steps leaves it, with each file under its present name."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Site, SiteState
from orbit_lsp.workers.exact.source import Node, Source, Splice
from orbit_lsp.workers.imports import add_imports
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, Draft, Snapshot
from orbit_lsp.workspace.text import encode, words

BLANK = "\0"
"""In a splice, the place of an argument that the model is to write. No source file has one."""


@dataclass(frozen=True)
class Question:
    """What syntax cannot tell. The answers in `yes` mean that the site is to change."""

    text: str
    topic: object
    """Questions on one topic have one answer."""
    yes: tuple[str, ...]
    no: tuple[str, ...]


@dataclass
class Finding:
    """One site of a step, and what is to be done there if its state is `changed`."""

    source: Source
    offset: int
    state: SiteState
    reason: str
    splices: list[Splice] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    """Statements that the file then needs."""
    is_guess: bool = False
    """A check that fails on this line overrules the state."""
    question: Question | None = None

    @property
    def line(self) -> int:
        return self.source.line_at(self.offset)

    @property
    def site(self) -> Site:
        return Site(path=self.source.path, line=self.line + 1, state=self.state, reason=self.reason)


def changed(node: Node, reason: str, *splices: Splice, imports: Iterable[str] = ()) -> Finding:
    return Finding(node.source, node.start, "changed", reason, list(splices), list(imports))


def left(node: Node, reason: str, state: SiteState = "skipped") -> Finding:
    return Finding(node.source, node.start, state, reason)


def edited(findings: Iterable[Finding]) -> dict[str, str]:
    """The new text of each file in which a finding changes something."""
    by_file: dict[Source, list[Finding]] = {}
    for finding in findings:
        if finding.state == "changed" and (finding.splices or finding.imports):
            by_file.setdefault(finding.source, []).append(finding)
    texts = {}
    for source, own in by_file.items():
        text = source.spliced(splice for item in own for splice in item.splices)
        if imports := list(dict.fromkeys(line for item in own for line in item.imports)):
            file = Source(source.path, text).outline
            text = restyle(text, add_imports(file, imports, words(" ".join(imports))))
        texts[source.path] = text
    return texts


@dataclass
class Step:
    findings: list[Finding]
    moves: dict[str, str] = field(default_factory=dict)
    created: list[str] = field(default_factory=list)


class Codebase:
    def __init__(self, snapshot: Snapshot, change: Change = (), only: Iterable[str] = ()) -> None:
        """A file that `change` moves keeps its old name here. `only` hides all other files."""
        self.snapshot = snapshot
        self.draft = Draft(snapshot, change)
        self.files = {path: path for path in only or snapshot.files()}
        """Each file's name now, with the name that the draft knows it by."""
        self.unread: dict[str, str] = {}
        """The source files that mention a word but could not be read, each with the reason."""
        self._sources: dict[str, Source] = {}

    def source(self, path: str) -> Source:
        """Empty for a file that does not exist."""
        if path not in self._sources:
            self._sources[path] = Source(path, self.draft.read(self.files.get(path, path)) or "")
        return self._sources[path]

    def mentioning(self, word: str) -> Iterator[Source]:
        """Every file is looked into, so that an index's limits cannot hide a site."""
        needle = encode(word)
        for path in list(self.files):
            if path in self._sources or path in self.snapshot.buffers or self._holds(path, needle):
                try:
                    source = self.source(path)
                except UsageError as error:
                    self.unread |= {path: str(error)} if language_of(path) else {}
                    continue
                if needle in source.data and source.offsets(word):
                    yield source

    def take(self, step: Step) -> None:
        """Raises UsageError if the step would break a file's syntax."""
        for path in step.created:
            self._write(path, "")
        for path, text in edited(step.findings).items():
            before = self.source(path)
            self._write(path, text)
            faults = [] if BLANK in text else self.source(path).outline.faults
            if faults and not before.outline.faults:
                line = self.source(path).lines[faults[0] : faults[0] + 1]
                raise UsageError(f"{path} would no longer parse: {''.join(line).strip()[:80]}")
        for old, new in step.moves.items():
            self.files[new] = self.files.pop(old, old)
            self.draft.move(self.files[new], new)
            self._sources.pop(old, None)
            self._sources.pop(new, None)

    def _write(self, path: str, text: str) -> None:
        self.draft.write(self.files.setdefault(path, path), text)
        self._sources[path] = Source(path, text)

    def _holds(self, path: str, needle: bytes) -> bool:
        if self.files[path] != path:
            return True
        with contextlib.suppress(OSError), (self.snapshot.root / path).open("rb") as file:
            return needle in file.read(-1 if language_of(path) else MAX_FILE_BYTES)
        return True  # Reading it in earnest gives the reason.
