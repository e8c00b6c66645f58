"""Prompts that the model has read, kept on disk for the next host.

Each is a zip file, for the sake of its checksums: llama.cpp would take a damaged state as it is,
and answer nonsense. The files of all models share one folder and one budget.
"""

import contextlib
import hashlib
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from orbit_lsp.models.host.client import prompts_folder
from orbit_lsp.models.host.llama import PIECE, Llama, State

_MOST_FILES = 48
# A slow SSD, checksum included.
_BYTES_A_SECOND = 300e6
# zipfile has no one error for a damaged file.
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)


@dataclass(eq=False)
class Saved:
    """A copy of the model's state."""

    tokens: list[int]
    prompt_length: int
    checkpoints: dict[int, State]
    state: State
    token_seconds: float
    """What each token took to read."""

    @property
    def size(self) -> int:
        return self.state.size + sum(state.size for state in self.checkpoints.values())


class Label(BaseModel):
    """What is known of a saved prompt without loading it."""

    tokens: list[int]
    prompt_length: int
    checkpoints: list[int]
    token_seconds: float
    size: int

    def saving(self, tokens: int) -> float:
        """The seconds that loading it saves, if that spares reading so many tokens."""
        return tokens * self.token_seconds - self.size / _BYTES_A_SECOND


class Shelf:
    def __init__(self, llama: Llama, key: str, budget: int) -> None:
        """`key` tells apart all that makes one model's state useless to another."""
        self._llama, self._key, self._budget = llama, key, budget
        self._folder = prompts_folder()
        self.labels: dict[Path, Label] = {}
        for file in self._folder.glob(f"{key}-*.zip") if budget else ():
            with contextlib.suppress(*_DAMAGE), zipfile.ZipFile(file) as archive:
                label = Label.model_validate_json(archive.read("label"))
                if label.size <= budget:  # The budget may have been lowered since.
                    self.labels[file] = label

    def take(self, file: Path) -> Saved | None:
        """None if the file is damaged or gone."""
        label = self.labels[file]
        try:
            with zipfile.ZipFile(file) as archive:
                checkpoints = {at: self._read(archive, str(at)) for at in label.checkpoints}
                state = self._read(archive, "state")
            file.touch()
        except _DAMAGE:
            self.remove(file)
            return None
        return Saved(label.tokens, label.prompt_length, checkpoints, state, label.token_seconds)

    def stock(self, prompts: list[Saved]) -> None:
        """Write the last of these that fit, and drop the longest unused to make room."""
        room, fitting = self._budget, []
        for saved in reversed(prompts):
            label = Label(
                tokens=saved.tokens,
                prompt_length=saved.prompt_length,
                checkpoints=list(saved.checkpoints),
                token_seconds=saved.token_seconds,
                size=saved.size,
            )
            has_pictures = min(saved.tokens) < 0  # They are known only by their files' names.
            if saved.size <= room and label.saving(len(saved.tokens)) > 0 and not has_pictures:
                room -= saved.size
                fitting.append((saved, label))
        with contextlib.suppress(OSError):
            try:
                for saved, label in reversed(fitting):
                    self._put(saved, label)
            finally:
                self._trim()

    def remove(self, file: Path) -> None:
        self.labels.pop(file, None)
        with contextlib.suppress(OSError):
            file.unlink()

    def _put(self, saved: Saved, label: Label) -> None:
        name = hashlib.sha256(repr(saved.tokens).encode()).hexdigest()[:16]
        file = self._folder / f"{self._key}-{name}.zip"
        if file in self.labels and file.exists():
            file.touch()
            return
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if shutil.disk_usage(self._folder).free < 4 * saved.size:
            return
        partial = file.with_suffix(".part")
        try:
            partial.touch(0o600)
            with zipfile.ZipFile(partial, "w") as archive:
                archive.writestr("label", label.model_dump_json())
                for part, state in [("state", saved.state), *saved.checkpoints.items()]:
                    self._write(archive, str(part), state)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        self.labels[file] = label

    def _trim(self) -> None:
        files = sorted(self._folder.iterdir(), key=lambda file: -file.stat().st_mtime_ns)
        total = 0
        for count, file in enumerate(files, 1):
            total += file.stat().st_size
            if total > self._budget or count > _MOST_FILES:
                self.remove(file)

    def _write(self, archive: zipfile.ZipFile, name: str, state: State) -> None:
        with archive.open(name, "w", force_zip64=True) as member:
            for start in range(0, state.size, PIECE):
                self._llama.raise_if_interrupted()
                member.write(state[start : start + PIECE].data)

    def _read(self, archive: zipfile.ZipFile, name: str) -> State:
        state = np.empty(min(archive.getinfo(name).file_size, self._budget), np.uint8)
        with archive.open(name) as member:
            for start in range(0, state.size, PIECE):
                self._llama.raise_if_interrupted()
                state[start : start + PIECE] = np.frombuffer(member.read(PIECE), np.uint8)
        return state
