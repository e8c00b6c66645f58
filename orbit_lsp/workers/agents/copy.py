"""An agent's private copy of the workspace, and what is taken back from it."""

import contextlib
import shutil
import stat
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import without_keys
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.workspace import git
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.listing import IGNORE_FILES, IgnoreRules, governs_orbit, holds_home, walk
from orbit_lsp.workspace.secrets import STAND_IN, conceal, reveal
from orbit_lsp.workspace.snapshot import Draft, read_source
from orbit_lsp.workspace.text import encode, plain_lines

MAX_FILES = 50_000
MAX_BYTES = 1 << 30

# Agents read these from a project, and run the hooks and servers that they name.
AGENT_SETTINGS = GitIgnoreSpec.from_lines(
    ".git .agents .claude .codex .gemini .qwen .goose .mcp.json .opencode opencode.json* "  # noqa: SIM905
    ".fast-agent fast-agent.y*ml fastagent.* bunfig.toml".split()
)
_LITTER = GitIgnoreSpec.from_lines([".*", "*~", "*.bak", "*.orig", "*.log", "*.pyc", "*.egg-info"])


class _Look(NamedTuple):
    """What tells that a file has changed, without reading it."""

    stamp: tuple[int, int] | None = None
    is_executable: bool = False


class _LeftOut(Exception):
    """Its text is the reason."""


class Copy:
    """Keys in the code are stand-ins here, as they are in a prompt."""

    def __init__(self, draft: Draft, folder: Path) -> None:
        self.folder = folder
        self._draft = draft
        self._root = draft.snapshot.root
        self._sources = self._listing()
        """For each file here, its name in the draft."""
        self._texts: dict[str, str] = {}
        folder.mkdir()
        for path, source in self._sources.items():
            self._lay(path, source)
        self._laid = {path: _look_at(folder / path) for path in self._sources}

    def _listing(self) -> dict[str, str]:
        root = self._root
        if holds_home(root):
            raise UsageError("An agent gets no copy of your home folder. Open the project's own.")
        files = {path: path for path in self._draft.snapshot.files()}
        files |= {file.old_path: file.path for file in self._draft.change}
        sizes = (file.stat().st_size for path in files if (file := root / path).is_file())
        if len(files) > MAX_FILES or sum(sizes) > MAX_BYTES:
            raise UsageError(
                f"An agent's copy holds up to {MAX_FILES:,} files and {MAX_BYTES >> 30} GB. "
                "Open a smaller folder, or add to .agentignore.",
                "overflow",
            )
        gone = {file.old_path for file in self._draft.change if file.after is None}
        trusted = is_trusted(root)
        return {
            path: source
            for source, path in files.items()
            if source not in gone and (trusted or not AGENT_SETTINGS.match_file(path.lower()))
        }

    def _lay(self, path: str, source: str) -> None:
        file, real = self.folder / path, self._root / source
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            # The snapshot keeps what it reads, so the user's later edits are not taken back.
            text = self._draft.read(source)
        except UsageError:
            if real.is_file() and not real.is_symlink():
                with contextlib.suppress(PermissionError):
                    shutil.copy2(real, file)
            return
        if text is not None:
            self._texts[path] = conceal(text)
            file.write_bytes(encode(self._texts[path]))
            if real.is_file():
                shutil.copymode(real, file)

    def place(self, name: str) -> str | None:
        """The path of a file in the copy, links followed. None for one outside."""
        try:
            return (self.folder / name).resolve().relative_to(self.folder).as_posix()
        except (OSError, ValueError, RuntimeError):
            return None

    def harvest(self, prompt: str, keys: Mapping[str, str]) -> tuple[Change, list[str]]:
        """The draft with the agent's work in it, and what it cannot take, with the reasons."""
        draft, left_out = Draft(self._draft.snapshot, self._draft.change), []
        for path in [*self._sources, *self._new_files(prompt)]:
            try:
                self._take(path, draft, keys, prompt)
            except _LeftOut as reason:
                left_out.append(f"{path} ({reason})")
            except UsageError:
                left_out.append(f"{path} (no text that Orbit may change)")
        return draft.change, left_out

    def _take(self, path: str, draft: Draft, keys: Mapping[str, str], prompt: str) -> None:
        if self.place(path) != path:
            raise _LeftOut("a link")
        was, now = self._laid.get(path, _Look()), _look_at(self.folder / path)
        if path in self._sources and path not in self._texts:
            if now != was:
                raise _LeftOut("binary, or too large")
            return
        if (text := read_source(self.folder / path)) != (given := self._texts.get(path)):
            unseen = {name: key for name, key in keys.items() if key not in (given or "")}
            if text and without_keys(text, unseen) != text:
                raise _LeftOut("it holds the agent's key")
            if governs_orbit(path) and PurePosixPath(path).name not in prompt:
                raise _LeftOut("it governs Orbit, and the task does not name it")
            self._store(path, text, draft)
        if now.stamp and now.is_executable != was.is_executable:
            raise _LeftOut(f"only its mode: use chmod {'+x' if now.is_executable else '-x'}")

    def _store(self, path: str, text: str | None, draft: Draft) -> None:
        source = self._sources.get(path)
        if text is None:
            draft.delete(source or path)
        elif source:
            before = draft.read(source) or ""
            text = self._revealed(text, before)
            draft.write(source, restyle(before, plain_lines(text)) if before else text)
        elif (
            any(path == other.moved_from for other in draft.change)
            or any(folder.is_file() for folder in (self._root / path).parents)
            or draft.snapshot.resolve(path) != path
            or draft.read(path) is not None
        ):
            raise _LeftOut("another file is in its place")
        else:
            draft.write(path, self._revealed(text, ""))

    def _revealed(self, text: str, before: str) -> str:
        """Code may have come from another file, with its keys."""
        text = reveal(text, before)
        for name in set(STAND_IN.findall(text)):
            if path := next((p for p, given in self._texts.items() if name in given), None):
                text = reveal(text, self._draft.read(self._sources[path]) or "")
        return text

    def _new_files(self, prompt: str) -> list[str]:
        """Less the ignored, and less whatever looks like litter and is not named in the task."""
        rules = [IgnoreRules(self._root, IGNORE_FILES), IgnoreRules(self.folder, (".gitignore",))]
        known = {folder for path in self._sources for folder in PurePosixPath(path).parents}

        def is_litter(path: PurePosixPath) -> bool:
            if str(path) in prompt:
                return False
            new = [part for part in (path, *path.parents) if part not in known]
            return AGENT_SETTINGS.match_file(path) or any(
                _LITTER.match_file(part.name) and part.name not in prompt for part in new
            )

        found = sorted(
            path
            for path in walk(self.folder)
            if path not in self._sources
            and not any(rule.ignore(path) for rule in rules)
            and not is_litter(PurePosixPath(path))
        )
        # Git has rules elsewhere too. They count unless they ignore the whole workspace.
        if found and git.listed_files(self._root):
            ask = partial(git.ask, self._root, "--no-literal-pathspecs", "check-ignore", "--")
            return [path for path in found if not ask(f"./{path}")]
        return found


def _look_at(file: Path) -> _Look:
    try:
        found = file.stat()
    except OSError:
        return _Look()
    return _Look((found.st_size, found.st_mtime_ns), bool(found.st_mode & stat.S_IXUSR))
