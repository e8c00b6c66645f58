"""Regions of files, and changes to files. Paths are relative to the workspace, with slashes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    """Lines `start` up to but not including `end`, from 0. An empty one is a place to insert."""

    path: str
    start: int
    end: int
    symbol: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.start == self.end

    def __str__(self) -> str:
        if self.symbol:
            return f"{self.path}::{self.symbol}"
        return f"{self.path}:{self.start + 1}" + ("" if self.is_empty else f"-{self.end}")


@dataclass(frozen=True)
class Excerpt:
    """A region that a model was shown, and a digest of its text at the time."""

    region: Region
    digest: str


@dataclass(frozen=True)
class Patch:
    """Lines `start` up to but not including `end` become `lines`, which have no endings."""

    path: str
    start: int
    end: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class FileChange:
    """One file before and after. None stands for a file that does not exist."""

    path: str
    before: str | None
    after: str | None
    moved_from: str | None = None
    mode: int | None = None
    """The permissions of a deleted file, for when it comes back."""

    @property
    def old_path(self) -> str:
        return self.moved_from or self.path

    @property
    def is_edit(self) -> bool:
        """The file stays where it is."""
        return not self.moved_from and None not in (self.before, self.after)

    def reversed(self) -> "FileChange":
        return FileChange(
            self.old_path, self.after, self.before, self.moved_from and self.path, self.mode
        )


Change = tuple[FileChange, ...]


@dataclass(frozen=True)
class Swap:
    """From line `start` of a file as it was, `old` becomes `new`. Both are whole lines."""

    start: int
    old: str
    new: str


@dataclass(frozen=True)
class Delta:
    """A file's change as it is stored: the lines that it changes, and digests of the rest."""

    path: str
    old_digest: str | None
    new_digest: str | None
    swaps: tuple[Swap, ...]
    fingerprint: str
    """A checksum of each line of the file as it was."""
    moved_from: str | None = None
    mode: int | None = None

    @property
    def old_path(self) -> str:
        return self.moved_from or self.path

    @property
    def is_edit(self) -> bool:
        return not self.moved_from and None not in (self.old_digest, self.new_digest)


Deltas = tuple[Delta, ...]


@dataclass(frozen=True)
class Proposal:
    """A change as a run holds it."""

    change: Deltas = ()
    diff: str | None = None
    guarded_diff: str | None = None
    """What is stored in the diff's place, if that shows a line with a key."""


@dataclass(frozen=True)
class OtherFiles:
    """The files that a change leaves alone, as they were when its check began."""

    at: int
    """In nanoseconds, as files are dated."""
    texts: dict[str, str]
    """A digest of the text of each that was open, or lately edited."""
    rest: str
    """One digest of the names, sizes and times of all the others."""
