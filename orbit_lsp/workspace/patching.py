"""Turns a unified diff that came from outside into new texts. git does the work, on copies."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.text import decode, encode

_HAS_PREFIXES = re.compile(r'^(--- "?a/|\+\+\+ "?b/|diff --git "?a/)', re.M)
_FILE_HEADER = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@ )", re.M)


def patched_texts(snapshot: Snapshot, diff: str) -> dict[str, str | None]:
    """The text of each file that `diff` names, once it is applied. None is a file that goes."""
    diff = diff.rstrip("\n") + "\n"
    if not re.search("^diff --git ", diff, re.M):
        diff = _FILE_HEADER.sub("diff -u\n", diff)  # A recount must know where a file's hunks end.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        # In reverse, a move shows its old name.
        counts = _apply(folder, diff, "--numstat", "-z") + _apply(
            folder, diff, "--numstat", "-z", "-R"
        )
        paths = sorted({row.split("\t", 2)[2] for row in counts.split("\0") if row})
        for path in paths:
            if (real := snapshot.resolve(path)) != path:
                raise UsageError(f"The diff names {path}. Name it as {real}.")
            if (text := snapshot.read(path)) is not None:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(encode(text))
        _apply(folder, diff)
        if links := [path for path in paths if (folder / path).is_symlink()]:
            raise UsageError(f"The diff makes {links[0]} a link. Only files can be checked.")
        return {path: read_source(folder / path) for path in paths}


def _apply(folder: Path, diff: str, *options: str) -> str:
    """Models miscount lines and skimp on context, so neither is held against a diff."""
    strip = "-p1" if _HAS_PREFIXES.search(diff) else "-p0"
    command = ["git", "apply", strip, "--recount", "--unidiff-zero", "--whitespace=nowarn"]
    env = os.environ | {"GIT_DIR": os.devnull}  # No repository around the folder has a say.
    done = subprocess.run(
        [*command, *options], cwd=folder, env=env, input=encode(diff), capture_output=True
    )
    if done.returncode or b"recount" in done.stderr:
        said = " ".join(decode(done.stderr).replace("error: ", "").split())[:300]
        raise UsageError(
            f"The diff does not apply: {said}. Make it from the files as they are now."
        )
    return decode(done.stdout)
