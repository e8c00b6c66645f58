"""An agent's process: what it may see, its log, and its end."""

import asyncio
import contextlib
import os
import re
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from pathlib import Path
from secrets import token_hex

from acp import default_environment

from orbit_lsp.checks.sandbox import tree, walls
from orbit_lsp.checks.sandbox.process import MARK, kill_strays
from orbit_lsp.core import folders, system
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import keys_named, without_keys
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.text import decode, encode

_BASIC = re.compile(r"LANG|LC_\w+|TZ|TMPDIR|XDG_(CONFIG|DATA|CACHE|STATE)_HOME")
_LOG_BYTES = 200_000
_KEY_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


class AgentProcess:
    def __init__(self, name: str, agent: AgentSettings) -> None:
        self.name = name
        self.settings = agent
        self.log = folders.cache() / f"agent-{''.join(filter(str.isalnum, name))}.log"
        self._command = [str(agent.program(name)), *agent.command[1:]]
        self._named = keys_named(agent.env)
        self.keys = {name: key for name, key in self._named.items() if _KEY_NAME.search(name)}
        """Of its variables, those that no file may hold. Others name a model, say."""
        self._process: asyncio.subprocess.Process | None = None
        self._stderr = bytearray()

    @contextlib.asynccontextmanager
    async def running(
        self, root: Path, copy: Path
    ) -> AsyncIterator[tuple[asyncio.StreamWriter, asyncio.StreamReader]]:
        # `python -m` and `npx` look first where they start. The session leads it to the copy.
        is_safe = self.settings.is_known or is_trusted(root)
        start = copy if is_safe else copy.with_name(f"{copy.name}-start")
        start.mkdir(exist_ok=True)
        wall = await asyncio.to_thread(_wall, root, copy, start) if self.settings.wall else []
        mark, basic = token_hex(8), {k: v for k, v in os.environ.items() if _BASIC.fullmatch(k)}
        own = {MARK: mark, "GIT_CEILING_DIRECTORIES": str(copy.parent)}
        starting = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                *wall,
                *self._command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=start,
                env=default_environment() | basic | self._named | own,
                **system.own_group(),
            )
        )
        try:
            self._process = process = await asyncio.shield(starting)
        except asyncio.CancelledError:  # asyncio would kill one process, and wait for the others.
            with contextlib.suppress(OSError):
                system.kill_group((await starting).pid)
            raise
        except OSError as error:
            said = f"{self.name} cannot start: {error.strerror}. Check its command."
            raise UsageError(said, "no access") from None
        assert process.stdin and process.stdout and process.stderr
        logging = asyncio.create_task(self._read(process.stderr))
        try:
            yield process.stdin, process.stdout
        finally:
            process.stdin.close()
            try:
                await asyncio.wait([logging], timeout=0.5)  # It may be saving a renewed sign-in.
            finally:
                system.kill_group(process.pid)
                kill_strays(mark)
                self.log.touch(mode=0o600)
                self.log.write_bytes(encode(self.stderr))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            logging.cancel()

    @property
    def has_exited(self) -> bool:
        return bool(self._process and self._process.returncode is not None)

    @property
    def stderr(self) -> str:
        return self.without_keys(decode(bytes(self._stderr)))

    def without_keys(self, text: str) -> str:
        return conceal(without_keys(text, self._named))

    async def _read(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(1 << 16):
            self._stderr += data
            if len(self._stderr) > _LOG_BYTES:  # Cut at a line's end, and so never inside a key.
                self._stderr = self._stderr[-_LOG_BYTES // 2 :].partition(b"\n")[2]


def _wall(root: Path, copy: Path, start: Path) -> list[str]:
    """The machine as it is, but with the copy over the workspace, and without Orbit's data."""
    if walls.find_kind(root) not in ("overlay", "copy"):
        return []
    line: list[object] = [walls.bwrap(), "--dev-bind", "/", "/"]
    line += ["--unshare-pid", "--proc", "/proc"]
    line += ["--die-with-parent", "--tmpfs", folders.data().resolve()]
    line += ["--bind", copy, root, "--bind", copy, copy]
    for name in tree.survey(root, []).installed:
        line += ["--ro-bind", root / name, root / name, "--ro-bind", root / name, copy / name]
    return [*map(str, line), "--chdir", str(start), "--"]
