"""Commits a change and nothing else, through an index of its own."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace import git
from orbit_lsp.workspace.diff import merge, restyle
from orbit_lsp.workspace.git import GitError
from orbit_lsp.workspace.git_programs import commit_hooks
from orbit_lsp.workspace.text import decode, encode, plain_lines

_SEAL = "Orbit-Tree"
# Any commit would end one of these, and drop what it has staged from its result.
_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


def require_committable(root: Path) -> None:
    if not (folder := git.ask(root, "rev-parse", "--absolute-git-dir")):
        raise UsageError(f"{root} is not in a git repository. Leave out --commit.")
    for mark, name in _UNDER_WAY.items():
        if Path(folder, mark).exists():
            raise UsageError(f"A {name} is under way. Finish it first, or leave out --commit.")
    if git.ask(root, "ls-files", "--unmerged"):
        raise UsageError("Some files have conflicts. Resolve them first, or leave out --commit.")


def commit(root: Path, change: Change, message: str) -> None:
    """Commit `change` alone. Whatever else is staged or unstaged stays so.

    It is staged first. A kill in between leaves it so, and not its reverse.
    """
    from filelock import FileLock

    # A commit that another process made between reading HEAD and committing would be reverted.
    name = folders.short_hash(Path(git.run(root, "rev-parse", "--absolute-git-dir")))
    with FileLock(folders.cache() / f"commit-{name}.lock", mode=0o600):
        if hooks := commit_hooks(root):
            message = _past_hooks(root, change, message, hooks)
        with _index_with(root, change, head := _head_tree(root)) as index:
            if git.output(root, "write-tree", index=index).strip() == head:
                return
            paths = [path for file in change for path in (file.old_path, file.path)]
            as_it_was = "".join(_listed(root, path, None) for path in dict.fromkeys(paths))
            _update(root, entries := _entries(root, change, None), None)
            try:
                git.output(root, "commit", "--quiet", "--file=-", stdin=message, index=index)
            except GitError:
                gone = "".join(map(_removal, entries.split("\0")[:-1]))
                _update(root, gone + as_it_was, None)
                raise
    if "post-commit" in hooks:
        git.ask(root, "hook", "run", "post-commit")


def commit_aside(root: Path, change: Change, parent: str, message: str) -> str:
    """A commit of `change` on `parent`, on no branch. The checkout and index stay as they are."""
    with _index_with(root, change, parent) as index:
        tree = git.output(root, "write-tree", index=index).strip()
    has_author = all(git.ask(root, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    stand_in = () if has_author else ("-c", "user.name=Orbit", "-c", "user.email=orbit@localhost")
    sealed = f"{message}{_SEAL}: {tree}\n"
    return git.output(root, *stand_in, "commit-tree", tree, "-p", parent, stdin=sealed).strip()


def is_as_made(root: Path, commit: str) -> bool:
    """It came from `commit_aside`. To amend or rebase it keeps its message, but not its tree."""
    lines = git.ask(root, "cat-file", "commit", commit).splitlines()
    return bool(lines) and lines[0].replace("tree", f"{_SEAL}:") in lines


def _past_hooks(root: Path, change: Change, message: str, hooks: list[str]) -> str:
    """The message as the hooks leave it. Their index is thrown away, with all that they stage."""
    with _index_with(root, change, _head_tree(root)) as index:
        (file := index.with_name("COMMIT_EDITMSG")).write_bytes(encode(f"{message}\n"))
        for name, *given in (
            ["pre-commit"],
            ["prepare-commit-msg", str(file), "message"],
            ["commit-msg", str(file)],
        ):
            if name in hooks:
                command = "hook", "run", name, "--", *given
                try:
                    git.output(root, *command, index=index, extra={"GIT_EDITOR": ":"})
                except GitError as error:
                    raise GitError(f"the {name} hook failed. {error}".strip()) from None
        return decode(file.read_bytes())


def _head_tree(root: Path) -> str:
    """As `read-tree` takes it, also before the first commit."""
    has_commits = git.run(root, "rev-list", "-1", "--ignore-missing", "HEAD")
    return git.run(root, "rev-parse", "HEAD^{tree}") if has_commits else "--empty"


@contextlib.contextmanager
def _index_with(root: Path, change: Change, tree: str) -> Iterator[Path]:
    """An index of its own, which holds `tree` and `change`."""
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git.output(root, "read-tree", tree, index=index)
        _update(root, _entries(root, change, index), index)
        yield index


def _entries(root: Path, change: Change, index: Path | None) -> str:
    """Input for `update-index` that makes `change` in an index, and nothing more."""
    above, entries = git.prefix(root), []
    for file in change:
        content, mode = file.after, "100644"
        if any((root / folder / ".git").exists() for folder in Path(file.path).parents[:-1]):
            raise GitError(f"{file.path} lies in another repository")
        if file.moved_from and _listed(root, file.path, index):
            raise GitError(f"git already has a file {file.path}")
        if listed := _listed(root, file.old_path, index):
            mode = listed.split()[0]
            entries.append(_removal(listed.removesuffix("\0")))
            held = git.output(root, "cat-file", "--filters", f":./{file.old_path}", index=index)
            content = _made_in(held, file)
        elif file.before is not None and content is not None:
            raise GitError(f"{file.old_path} is not committed yet")
        if content is not None:
            hashing = "hash-object", "-w", "--stdin", f"--path={file.path}"
            blob = git.output(root, *hashing, stdin=content).strip()
            entries.append(f"{mode} {blob}\t{above}{file.path}\0")
    return "".join(entries)


def _made_in(held: str, file: FileChange) -> str | None:
    """What git holds of a file, with the change made in it."""
    before, after = file.before or "", file.after or ""
    if ("\r\n" in before) != ("\r\n" in held):  # As with `text=auto`, which only converts one way.
        before, after = (restyle(held, plain_lines(text)) for text in (before, after))
    merged = merge(before, after, held)
    if merged is None or (file.after is None and held != before):
        raise GitError(f"the change builds on uncommitted lines of {file.path}")
    return None if file.after is None else merged


def _listed(root: Path, path: str, index: Path | None) -> str:
    """A file's entry, in the form that `update-index` takes. Empty if it has none."""
    return git.output(root, "ls-files", "-z", "--stage", "--full-name", "--", path, index=index)


def _removal(entry: str) -> str:
    """An entry with the mode 0 takes its file out."""
    return f"0 {entry.partition(' ')[2]}\0"


def _update(root: Path, entries: str, index: Path | None) -> None:
    git.output(root, "update-index", "-z", "--index-info", stdin=entries, index=index)
