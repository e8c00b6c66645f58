"""Where a project keeps the tests for a file, and how other code imports that file."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.testing import is_test_file

_AFFIXES = re.compile(r"^tests?[_-]|([._-](tests?|spec)|Tests?)$")
_NAMES = {"python": "test_{}", "go": "{}_test", "ruby": "{}_test", "lua": "{}_spec"}


def file_of_tests(path: str, files: Sequence[str]) -> str:
    """The file that tests `path` already, or a new one where the project's other tests are."""
    source, language = PurePosixPath(path), language_of(path)
    name = language.name if language else ""
    if name == "rust":
        return path
    is_script = name in ("javascript", "typescript", "tsx")
    stem = source.parent.name if source.stem == "__init__" else source.stem
    tests = [
        file
        for file in map(PurePosixPath, filter(is_test_file, files))
        if file.suffix == source.suffix and (name != "go" or file.parent == source.parent)
        # Only some runners take every file in a folder of tests. For the others, this is a helper.
        if is_script or is_test_file(file.name)
    ]
    if same := [file for file in tests if _subject(file) == stem.strip("_")]:
        return str(max(same, key=lambda file: len(set(file.parts) & set(source.parts))))
    new = _NAMES.get(name, "{}.test" if is_script else "{}Test").format(stem.strip("_"))
    folder = _usual_folder(tests) or (
        "tests" if name == "python" and source.parent.name else str(source.parent)
    )
    if name in ("go", "java"):
        folder = str(source.parent).replace("src/main/", "src/test/")
    return str(PurePosixPath(folder, new + source.suffix))


def _subject(file: PurePosixPath) -> str:
    return _AFFIXES.sub("", file.stem).strip("_")


def _usual_folder(tests: list[PurePosixPath]) -> str:
    """Nothing if the tests stand beside the code."""
    folders = Counter(str(file.parent) for file in tests)
    return next((name for name, _ in folders.most_common(1) if is_test_file(f"{name}/")), "")


def python_module(path: str, files: Collection[str]) -> str:
    """The dotted name under which a file is imported."""
    file = PurePosixPath(path)
    packages = [folder for folder in file.parents[:-1] if f"{folder}/__init__.py" in files]
    top = packages[-1].parent if packages else PurePosixPath("src" if path[:4] == "src/" else "")
    return ".".join(file.relative_to(top).with_suffix("").parts).removesuffix(".__init__")


def script_module(path: str, importer: str) -> str:
    """What `importer` calls a JavaScript or TypeScript file."""
    relative = posixpath.relpath(path, posixpath.dirname(importer) or ".")
    relative = re.sub(r"\.tsx?$", "", relative)
    return relative if relative.startswith("../") else f"./{relative}"
