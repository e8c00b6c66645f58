"""One run's sandbox. Each command gets the workspace afresh, and all that it writes is dropped."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import psutil

from orbit_lsp.checks.sandbox import access, tree, walls
from orbit_lsp.checks.sandbox.ports import relayed
from orbit_lsp.checks.sandbox.process import Exit, run_process
from orbit_lsp.core import system
from orbit_lsp.core.change import Change
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.settings import SandboxSettings
from orbit_lsp.core.stopwatch import Stopwatch
from orbit_lsp.workspace.snapshot import Snapshot

_MOST_AT_ONCE = 4


class Sandbox:
    def __init__(
        self, snapshot: Snapshot, settings: SandboxSettings, kind: walls.Kind, *, bare: bool = False
    ) -> None:
        """A `bare` one holds only the files that Orbit may read, and installed dependencies."""
        self._is_bare = bare
        self.snapshot = snapshot
        self.settings = settings
        self.kind = kind
        self._root = snapshot.root
        self._scratch = scratch_folder()
        self._go_cache = self._new_folder()
        self.shared = self._new_folder()
        """Every command can read this folder, and reach the sockets in it."""
        self._toolchains: dict[str, list[Path]] = {}
        self._contained = kind in ("overlay", "copy")
        # Commands that share a service or a folder would spoil each other's results.
        apart = self._contained and not (settings.ports or settings.network or settings.write)
        self.width = min(os.cpu_count() or 1, _MOST_AT_ONCE) if apart else 1
        """How many commands may run side by side."""
        self.running = Stopwatch()

    def close(self) -> None:
        self._scratch.cleanup()

    @cached_property
    def survey(self) -> tree.Survey:
        named = [*self.settings.read, *self.settings.write]
        found = tree.survey(self._root, access.opened(self._root, named))
        if self._is_bare:
            found.hidden = tree.all_but(self._root, self.snapshot.files(), found.installed)
        return found

    async def run(
        self, command: str, change: Change, timeout: float, env: Mapping[str, str] | None = None
    ) -> Exit:
        folder = self._new_folder()
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self.running)
            stack.push_async_callback(asyncio.to_thread, shutil.rmtree, folder, True)
            layout, first = await asyncio.to_thread(self._lay_out, folder, command, change)
            variables = access.environment(self.settings) | dict(env or {})
            variables["ORBIT_ROOT"] = str(self._root if self._contained else layout.files)
            if re.match(r"(npm|yarn|pnpm)\b", command):
                variables["CI"] = "true"  # Some runners would otherwise wait for changes.
            if not self._contained:
                command = command.replace(
                    f"{self._root.as_posix()}/", f"{layout.files.as_posix()}/"
                )
                variables |= _pointed_at_copy(variables, layout)
            elif self.settings.ports and not self.settings.network:
                relay = relayed(self.settings.ports, self.shared / f"{folder.name}.ports")
                first.append(await stack.enter_async_context(relay))
            script = "".join(f"{step} || exit 126\n" for step in first) + command
            done = await run_process(
                [*self._wall(layout), system.shell(), "-c", script],
                layout.files,
                variables,
                self.settings,
                timeout,
                contained=self._contained,
            )
        return replace(done, output=done.output.replace(str(layout.files), str(self._root)))

    def _wall(self, layout: walls.Layout) -> list[str]:
        if self._contained:
            return walls.bubblewrap(self.kind, layout, self.settings)
        return walls.seatbelt(layout, self.settings) if self.kind == "seatbelt" else []

    def _lay_out(
        self, folder: Path, command: str, change: Change
    ) -> tuple[walls.Layout, list[str]]:
        """Where everything is, and the shell commands that finish the job from inside."""
        files, survey = folder / self._root.name, self.survey
        if self.kind == "overlay":
            files.mkdir()
        else:
            tree.copy(self._root, files, [*survey.hidden, *survey.installed])
        contents = tree.contents(self.snapshot, change)
        gone = tree.lay(self._root, contents, files) + survey.hidden
        writable = access.opened(self._root, self.settings.write)
        for path in {*contents, *gone}:
            if any(map((self._root / path).is_relative_to, writable)):
                raise UsageError(
                    f"{path} lies in a folder that sandbox.write opens, where a check would see "
                    "your file and not the change. Open a narrower folder."
                )
        borrowed = {} if self.kind == "overlay" else self._borrowed
        if not self._contained:
            writable.append(folder)
            for name, source in borrowed.items():
                system.link_folder(files / name, source)
        readable = [
            self.shared,
            *self._tools(command),
            *access.opened(self._root, self.settings.read),
        ]
        layout = walls.Layout(self._root, files, readable, writable, borrowed, self._go_cache)
        gone = [path for path in gone if not any(path.startswith(f"{name}/") for name in borrowed)]
        return layout, [shlex.join(["rm", "-rf" if self._is_bare else "-f", "--", *gone])] * bool(
            gone
        )

    def _tools(self, command: str) -> list[Path]:
        if command not in self._toolchains:
            needed = f"{command} {sys.executable}" if self.settings.ports else command
            environments = [self._root / name for name in self.survey.installed]
            self._toolchains[command] = access.toolchains(self._root, needed, environments)
        return self._toolchains[command]

    @cached_property
    def _borrowed(self) -> dict[str, Path]:
        """The large folders beside a copy. Those that may be written to are copied, but once."""
        found = {name: self._root / name for name in self.survey.installed}
        for name in found:
            if self.kind == "none" or name.endswith("node_modules"):
                found[name] = self._new_folder() / Path(name).name
                shutil.copytree(self._root / name, found[name], symlinks=True)
        if self._contained and (self._root / ".git").is_dir() and not self._is_bare:
            (empty := self._new_folder() / "empty").touch()
            found[".git"] = self._root / ".git"
            found |= {path: empty for path in self.survey.hidden if path.startswith(".git/")}
        return found

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self._scratch.name)).resolve()


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Also clears away those of processes that were killed."""
    for old in Path(tempfile.gettempdir()).glob(f"orbit.{system.user_id()}.*.*"):
        if (owner := old.name.split(".")[2]).isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(old, ignore_errors=True)
    prefix = f"orbit.{system.user_id()}.{os.getpid()}."
    return tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)


def _pointed_at_copy(variables: dict[str, str], layout: walls.Layout) -> dict[str, str]:
    """The copy has a path of its own, so it must come before an editable install."""
    own = [str(folder) for folder in (layout.files / "src", layout.files) if folder.is_dir()]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [*own, variables.get("PYTHONPATH")])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TMPDIR": str(layout.files.parent),
        "GOCACHE": str(layout.go_cache),
    }
