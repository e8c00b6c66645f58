"""Between Python's dotted names and the workspace's paths. A stem is a path without `.py`."""

import posixpath
import sys
from collections.abc import Collection
from pathlib import PurePosixPath

_ENDINGS = ("/__init__.py", ".py", "/__init__.pyi", ".pyi", ".pyw")
_USUAL_ROOTS = ("", "src", "lib")


def stem_of(path: str) -> str:
    ending = next((end for end in _ENDINGS if f"/{path}".endswith(end)), "")
    return f"/{path}".removesuffix(ending)[1:]


class Modules:
    def __init__(self, files: Collection[str]) -> None:
        paths = sorted((path for path in files if path.endswith(_ENDINGS)), reverse=True)
        self.files = {stem_of(path): path for path in paths}
        self.packages = {stem for stem, path in self.files.items() if "/__init__." in f"/{path}"}
        self._folders = {str(above) for path in paths for above in PurePosixPath(path).parents}
        tops = {self.root_of(stem) for stem in self.packages}
        self._roots = [*_USUAL_ROOTS, *sorted(tops, key=lambda top: (len(top), top))]

    def exists(self, stem: str) -> bool:
        return stem in self.files or stem in self._folders

    def find(self, dotted: str, importer: str) -> str | None:
        """The stem that an import names. None if it lies outside the workspace."""
        name = dotted.lstrip(".")
        if dots := len(dotted) - len(name):
            folder = PurePosixPath(importer).parts[:-dots]
            return "/".join([*folder, *filter(None, name.split("."))])
        above = ["/".join(folder.parts) for folder in PurePosixPath(importer).parents]
        near = [folder for folder in above if folder not in self.packages]
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        roots = near[:1] if is_standard else near + self._roots
        stems = [posixpath.join(root, *name.split(".")) for root in roots]
        folders = [] if is_standard else [stem for stem in stems if stem in self._folders]
        return next((stem for stem in stems if stem in self.files), next(iter(folders), None))

    def root_of(self, stem: str) -> str:
        """The folder from which a module's full name starts."""
        parts = stem.split("/")
        for length in range(1, len(parts) + 1):
            if "/".join(parts[:length]) in self.packages:
                return "/".join(parts[: length - 1])
        return parts[0] if parts[0] in _USUAL_ROOTS and len(parts) > 1 else ""

    def spell(self, stem: str, importer: str, *, relative: bool = False) -> str:
        """What `importer` calls a module. It is relative if asked for and possible."""
        here, parts = importer.split("/")[:-1], stem.split("/")
        shared = posixpath.commonpath(["/".join(here), stem])
        if relative and shared in self.packages:
            length = len(shared.split("/")) if shared else 0
            return "." * (len(here) - length + 1) + ".".join(filter(None, parts[length:]))
        if here == parts[:-1] and not self.packages & {
            "/".join(here[: n + 1]) for n in range(len(here))
        }:
            return parts[-1]
        return stem.removeprefix(self.root_of(stem)).strip("/").replace("/", ".")
