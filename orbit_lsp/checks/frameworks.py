"""How a project runs one file of tests, and how such a file reaches the code."""

import contextlib
import posixpath
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Literal

from orbit_lsp.core import system
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.placement import python_module
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.testing import is_test_file

SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")

_PYTHON = re.compile(r"([^;&|]*?)(\S*\bpython[\d.]*(?=\s|$)|\S*\bpytest\b)")
_RUNNERS = {"vitest": "vitest run", "jest": "jest --runTestsByPath", "mocha": "mocha"}
_LOADERS = {"tsx": "--import tsx", "ts-node": "--require ts-node/register/transpile-only"}


@dataclass(frozen=True)
class Module:
    path: str
    style: Literal["python", "esm", "commonjs", "script"]
    name: str = ""
    """What Python imports it as."""

    @property
    def is_typed(self) -> bool:
        return self.path.endswith("ts")

    @property
    def top(self) -> str:
        """The folder that Python imports it from."""
        parts = PurePosixPath(self.path.removesuffix("/__init__.py")).parts
        return "/".join(parts[: -len(self.name.split("."))])


@dataclass(frozen=True)
class Framework:
    name: Literal["pytest", "unittest", "node", "vitest", "jest", "mocha"]
    runner: str
    """Runs the file of tests whose name is put after it."""
    python: str = ""
    is_esm: bool = False
    """Its `.js` files are modules."""
    ending: str = ".ts"
    """What an import calls a `.ts` file."""

    def command(self, module: Module, test: str) -> str:
        needs_path = module.style == "python" and module.top and "PYTHONPATH=" not in self.runner
        path = f"PYTHONPATH={shlex.quote(module.top)} " * bool(needs_path)
        return f"{path}{self.runner} {shlex.quote('./' * test.startswith('-') + test)}"

    def imports(self, module: Module) -> bool:
        """Whether a test of the module is written with `import`, and not `require`."""
        is_esm = self.is_esm and not module.path.endswith(".cjs")
        return module.style == "esm" or module.is_typed or is_esm or self.name == "vitest"

    def specifier(self, module: Module, test: str) -> str:
        relative = posixpath.relpath(module.path, posixpath.dirname(test) or ".")
        relative = re.sub(r"\.ts$", self.ending, relative)
        return relative if relative.startswith("../") else f"./{relative}"


def module_of(snapshot: Snapshot, path: str) -> Module:
    if path.endswith(".py"):
        return Module(path, "python", python_module(path, snapshot.files()))
    text = snapshot.read(path) or ""
    if re.search(r"^(?:export\b|import\b(?! *\())", text, re.M):
        return Module(path, "esm")
    return Module(path, "commonjs" if re.search(r"\bexports\b *[.=\[]", text) else "script")


def python_framework(snapshot: Snapshot, suite: str | None) -> Framework:
    """With the Python and the variables of the project's own command, if that shows them."""
    before, program = match.groups() if (match := _PYTHON.match(suite or "")) else ("", "")
    if program.endswith("pytest"):
        before = "" if before.endswith("-m ") else before
        beside = Path(shutil.which(snapshot.root / program if "/" in program else program) or "/x")
        own = beside.with_name("python")
        is_known = own.exists() and "run" not in before.split()
        is_first = str(own) == shutil.which("python")
        program = shlex.quote(str(own)) if is_known and not is_first else "python"
    program = program or _any_python(snapshot.root)
    python = before + program
    if "unittest" in (suite or "") or not (
        "pytest" in (suite or "") or _has_pytest(snapshot, program)
    ):
        return Framework("unittest", f"{python} -m unittest", python)
    plugins = "".join(re.findall(r" -p \S+", suite or ""))
    names = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    # A project's usual options may run other files, or ask for more coverage than one file gives.
    has_options = any("addopts" in _text(snapshot, name) for name in names)
    runner = f"{python} -m pytest -q{plugins}{' -o addopts=' * has_options}"
    return Framework("pytest", runner, python)


def _any_python(root: Path) -> str:
    own = [f"{folder}/python" for folder in system.ENVIRONMENTS]
    found = [name for name in own if shutil.which(root / name)]
    found += filter(shutil.which, ["python", "python3"])
    return found[0] if found else shlex.quote(sys.executable)


def _has_pytest(snapshot: Snapshot, program: str) -> bool:
    (name,) = shlex.split(program)
    found = shutil.which(snapshot.root / name if "/" in name else name)
    if found == sys.executable:
        return bool(find_spec("pytest"))
    return bool(found) and Path(found or "").with_name("pytest").exists()


def script_framework(snapshot: Snapshot, suite: str | None) -> Framework:
    package = _text(snapshot, "package.json")
    script = re.search(r'"test"\s*:\s*"((?:[^"\\]|\\.)*)"', package)
    command = f"{suite or ''} {script[1] if script else ''}"
    is_esm = bool(re.search(r'"type"\s*:\s*"module"', package))

    def installed(name: str) -> str | None:
        folders = (snapshot.root, *snapshot.root.parents)
        found = next((f for f in folders if (f / "node_modules" / name).exists()), None)
        return posixpath.relpath(found / "node_modules", snapshot.root) if found else None

    names: list[Literal["vitest", "jest", "mocha"]] = ["vitest", "jest", "mocha"]
    for name in sorted(names, key=lambda name: name not in command):
        is_used = name in command or (f'"{name}"' in package and "--test" not in command)
        if is_used and (folder := installed(name)):
            runner = f"{folder}/.bin/{_RUNNERS[name]}"
            if name == "jest":
                options = "NODE_OPTIONS=--experimental-vm-modules " * ("vm-modules" in command)
                runner = options + runner.replace(" ", " --coverage=false ")
            return Framework(name, runner, "", is_esm, _ending(snapshot, ""))
    loader = next((f" {flag}" for name, flag in _LOADERS.items() if installed(name)), "")
    return Framework("node", f"node{loader}", "", is_esm, _ending(snapshot, ".ts"))


def _ending(snapshot: Snapshot, otherwise: str) -> str:
    """As the project's own TypeScript writes it, and its tests above all."""
    files = sorted((p for p in snapshot.files() if p.endswith(".ts")), key=is_test_file)
    for path in files[::-1][:20]:
        if match := re.search(r"""from ['"]\.\.?/[^'"]*?(\.[jt]s)?['"]""", _text(snapshot, path)):
            return match[1] or ""
    return otherwise


def _text(snapshot: Snapshot, path: str) -> str:
    with contextlib.suppress(OrbitError):
        return snapshot.read(path) or ""
    return ""
