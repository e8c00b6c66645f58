"""Turns a unified diff that came from outside into new texts. git does the work, on copies."""

import contextlib
import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace.diff import restyle
from orbit_lsp.workspace.secrets import reveal
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.text import BOM, decode, encode, join_lines, plain_lines

_HAS_PREFIXES = re.compile(r'^(--- "?a/|\+\+\+ "?b/|diff --git "?a/)', re.M)
_FILE_HEADER = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@ )", re.M)
_PADDING = re.compile(r"^```.*\n|(?<=\n)\n(?=@@ |diff |--- .*\n\+\+\+ )", re.M)
_BAD_HUNK = re.compile(r"^@@(?! -\d+(,\d+)? \+\d+(,\d+)? @@).*", re.M)
_STYLE = re.compile(rf"\r(?=\n)|(?<=\n.){BOM}|^\\ No newline.*\n", re.M)


def patched_texts(snapshot: Snapshot, diff: str) -> dict[str, str | None]:
    """The text of each file that `diff` names, once it is applied. None is a file that goes."""
    diff = _tidied(diff)
    old = {path: snapshot.read(path) for path in _paths_in(snapshot, diff)}
    for text in old.values():
        diff = reveal(diff, text or "")
    with contextlib.suppress(UsageError):
        return _patched(old, diff)
    # Its writer may not have seen the line ends, the byte order mark or the lack of a last newline.
    plain = {path: text and join_lines(plain_lines(text)) for path, text in old.items()}
    return {
        path: restyle(before, plain_lines(text)) if (before := old[path]) and text else text
        for path, text in _patched(plain, _STYLE.sub("", diff)).items()
    }


def _tidied(diff: str) -> str:
    diff = _PADDING.sub("", diff + "\n").rstrip("\n") + "\n"
    if bad := _BAD_HUNK.search(diff):  # Git would pass over the whole hunk without a word.
        raise UsageError(
            f"The diff has a hunk without line numbers: {bad[0][:80]}. "
            "Start each one like `@@ -12,3 +12,4 @@`; the counts need not be right."
        )
    if re.search("^diff --git ", diff, re.M):
        return diff
    return _FILE_HEADER.sub("diff -u\n", diff)  # A recount must know where a file's hunks end.


def _paths_in(snapshot: Snapshot, diff: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        count = partial(_apply, Path(folder), diff, "--numstat", "-z")
        rows = (count() + count("-R")).split("\0")  # In reverse, a move shows its old name.
    paths = sorted({row.split("\t", 2)[2] for row in rows if row})
    for path in paths:
        if (real := snapshot.resolve(path)) != path:
            raise UsageError(f"The diff names {path}. Name it as {real}.")
    return paths


def _patched(texts: dict[str, str | None], diff: str) -> dict[str, str | None]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for path, text in texts.items():
            if text is not None:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(encode(text))
        _apply(folder, diff)
        if links := [path for path in texts if (folder / path).is_symlink()]:
            raise UsageError(f"The diff makes {links[0]} a link. Only files can be checked.")
        return {path: read_source(folder / path) for path in texts}


def _apply(folder: Path, diff: str, *options: str) -> str:
    """Models miscount lines and skimp on context, so neither is held against a diff."""
    strip = "-p1" if _HAS_PREFIXES.search(diff) else "-p0"
    command = ["git", "apply", strip, "--recount", "--unidiff-zero", "--whitespace=nowarn"]
    env = os.environ | {"GIT_DIR": os.devnull}  # No repository around the folder has a say.
    try:
        done = subprocess.run(
            [*command, *options], cwd=folder, env=env, input=encode(diff), capture_output=True
        )
    except FileNotFoundError:
        raise UsageError("A diff takes git. Install it, or give the whole files.") from None
    if done.returncode or b"recount" in done.stderr:
        said = " ".join(decode(done.stderr).replace("error: ", "").split())[:300]
        raise UsageError(
            f"The diff does not apply: {said}. Make it from the files as they are now."
        )
    return decode(done.stdout)
