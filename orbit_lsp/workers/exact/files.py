"""Moves a file or a folder, and takes along all that refers to it."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step, changed
from orbit_lsp.workers.exact.prose import own_folder, respelt
from orbit_lsp.workers.exact.python_files import follow_python
from orbit_lsp.workers.exact.script_resolver import ScriptResolver
from orbit_lsp.workers.exact.source import Node, Source
from orbit_lsp.workspace.languages import PYTHON, language_of

_LITTER = ("__pycache__", ".DS_Store")


def move_files(code: Codebase, old: str, new: str) -> Step:
    moves = {
        path: new + path.removeprefix(old)
        for path in code.files
        if f"{path}/".startswith(f"{old}/")
    }
    moves = moves or {old: new}  # A file that git ignores is not listed.
    for path in moves.values():
        if path in code.files or code.snapshot.read(code.snapshot.resolve(path)) is not None:
            raise UsageError(f"The plan would overwrite {path}. Edit it, or use another name.")
    staying = _staying(code, old, moves) if old not in moves else []
    moves = {path: to for path, to in moves.items() if path not in staying}
    is_python = all(PYTHON in map(language_of, side) for side in (moves, moves.values()))
    step = follow_python(code, old, new, moves) if is_python else Step([])
    step.moves = moves
    step.findings += [
        Finding(code.source(path), 0, "changed", f"moved to {to}")
        for path, to in moves.items()
        if language_of(path) or path == old
    ]
    step.findings += [
        Finding(Source(path, ""), 0, "failed", "is ignored, secret or not text: move it by hand")
        for path in staying
    ]
    step.findings += _in_paths(code, old, moves)
    for path in moves:
        if language_of(path) and posixpath.dirname(old) != posixpath.dirname(new):
            step.findings += own_folder(code.source(path), range(len(code.source(path).data)))
    lines = {(finding.source, finding.line) for finding in step.findings if finding.splices}
    for source in code.mentioning(old) if re.search("[./]", old) else ():
        step.findings += [f for f in respelt(source, old, new) if (source, f.line) not in lines]
    step.findings += _left_over(code, old, step.findings)
    return step


def _staying(code: Codebase, folder: str, moves: dict[str, str]) -> list[str]:
    """What a folder holds that Orbit cannot move. Of what is not listed, only names are read."""
    found = []
    for path in moves:
        try:
            code.source(path)
        except UsageError:
            found.append(path)
    known = set(code.files.values())
    holding = {str(above) for path in known for above in PurePosixPath(path).parents}
    for above, folders, files in os.walk(code.snapshot.root / folder):
        here = Path(above).relative_to(code.snapshot.root).as_posix()
        paths = (f"{here}/{name}" for name in sorted(files + folders) if name not in _LITTER)
        found += [path for path in paths if path not in known and path not in holding]
        folders[:] = [name for name in folders if f"{here}/{name}" in holding]
    return found


def specifier(path: str, importer: str, like: str) -> str:
    """What a script calls a file, with or without an ending as `like` is."""
    relative = posixpath.relpath(path, posixpath.dirname(importer) or ".")
    stem, ending = posixpath.splitext(relative)
    written = re.search(r"\.([cm]?[jt]sx?|json)$", like)
    if ending not in (".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs", ".mts", ".cts"):
        stem += ending
    elif written:  # TypeScript names its files by what they compile to.
        stem += (
            ending.replace("ts", "js").removesuffix("x")
            if "js" in written[0] and "ts" in ending
            else ending
        )
    elif posixpath.basename(like) != "index":
        stem = f"./{stem}".removesuffix("/index").removeprefix("./")
    return stem if re.match(r"\.\.?(/|$)", stem) else f"./{stem}"


def relative_strings(source: Source) -> Iterator[Node]:
    for match in re.finditer(rb"""["'`]\.\.?["'`/]""", source.data):
        node = source.node_at(match.start())
        if node and node.kind in ("string", "string_literal", "template_string"):
            yield node


def _in_paths(code: Codebase, old: str, moves: dict[str, str]) -> Iterator[Finding]:
    """The relative paths of scripts. One that leads to an index file may name no word of it."""
    resolver = ScriptResolver(code)
    stem = PurePosixPath(old).stem
    words = ("import", "require", "export") if stem == "index" else (stem,)
    naming = [source for word in words for source in code.mentioning(word)]
    moved = [code.source(path) for path in moves if language_of(path)]
    for source in filter(resolver.reads, dict.fromkeys(naming + moved)):
        here = moves.get(source.path, source.path)
        for string in relative_strings(source):
            written = string.text[1:-1]
            if (path := resolver.file_named(written, source.path)) and {
                path,
                source.path,
            } & moves.keys():
                new = specifier(moves.get(path, path), here, written)
                if new != written.rstrip("/"):
                    yield changed(
                        string, "imports from the new place", string.children[0].becomes(new)
                    )


def _left_over(code: Codebase, old: str, findings: list[Finding]) -> list[Finding]:
    """Lines that look as if they named the file, and that nothing has accounted for."""
    file, seen = PurePosixPath(old), {(finding.source, finding.line) for finding in findings}
    stem, found = re.escape(file.stem), []
    quoted = rf"""["'<`/]{stem}(\.\w+)*["'>`]|\b(import|require|include|use|mod)\b.*\b{stem}\b"""
    for source in code.mentioning(file.stem):
        for offset in source.offsets(file.stem):
            line = source.line_at(offset)
            text = source.lines[line]
            if (source, line) not in seen and (
                (file.name in text and file.suffix) or re.search(quoted, text)
            ):
                seen.add((source, line))
                found.append(Finding(source, offset, "skipped", f"may or may not mean {old}"))
    return found
