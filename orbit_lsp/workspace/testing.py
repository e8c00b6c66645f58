"""Tells a project's tests from the code that they judge."""

import re
from pathlib import PurePosixPath

from orbit_lsp.workspace.syntax import Outline, Span

# A library may well have a module named `testing`, or a `spec.py`.
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?|testdata|__snapshots__)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py|[^/]*[._-](tests?|spec)\.\w+|\w*[a-z]Tests?\.\w+)$"
)
_TEST_NAME = re.compile(r"(tests?|check)$|test[_A-Z]|Test[A-Z]")
_MARKED = re.compile(r"\s*(#\[(\w+::)?test\]|#\[cfg\(test\)\]|@Test\b)")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def names_file(command: str, path: str) -> bool:
    """Whether a command runs a file by name."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?![\w.])", command))


def judging_lines(
    path: str, file: Outline, is_the_check: bool, near: Span | None = None
) -> set[int]:
    """A test file's lines, or the tests and examples among code.

    In a script that is itself the check, all that stands outside the definitions judges them.
    With `near`, examples are looked for only there.
    """
    everything = set(range(len(file.lines)))
    if is_test_file(path):
        return everything
    found = everything if is_the_check else set()
    for item in file.definitions if is_the_check else ():
        found.difference_update(range(item.start, item.end))
    for item in file.definitions:
        marked = any(map(_MARKED.match, file.lines[item.start : item.start + 3]))
        if marked or (is_the_check and _TEST_NAME.match(item.name)):
            found.update(range(item.start, item.end))
    for span in file.long_strings(near):
        for number in range(span.start, span.end - 1):
            if file.lines[number].lstrip().startswith(">>>") or (
                number - 1 in found and number > span.start and file.lines[number].strip()
            ):
                found.add(number)
    return found
