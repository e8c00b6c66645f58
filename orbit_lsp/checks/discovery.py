"""Finds the project's own commands from the files at its top. Nothing is run to find them."""

import contextlib
import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orbit_lsp.core import system
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.settings import Settings
from orbit_lsp.workspace.snapshot import Snapshot, read_source
from orbit_lsp.workspace.text import join_lines, plain_lines

_SCRIPTS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts"
_SCRIPT_SETTINGS = ("package.json", ".mocharc*", "jest.config.*", "vite*.config.*")
_STOPS = re.compile(
    r"(\b(pytest|unittest|mocha|jest|vitest)|[\s-]test|^test)\b.*&&|--bail|failfast"
    r"|unittest\b.* -\w*f\b|(mocha|jest)\b.* -b\b",
    re.M,
)
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml")


@dataclass(frozen=True)
class Commands:
    tests: str | None = None
    linters: tuple[str, ...] = ()
    formatters: dict[str, str] = field(default_factory=dict)
    """By suffix. Each rewrites the file whose name is put after it."""

    @property
    def checks(self) -> list[str]:
        return [*filter(None, [self.tests]), *self.linters]


def find_commands(snapshot: Snapshot, settings: Settings, near: str = "") -> Commands:
    """In a project of several languages, the tests are those for the file `near`."""
    project = _Project(snapshot)
    suites: dict[str, Callable[[], str | None]] = {
        ".py": project.python_tests,
        _SCRIPTS: project.script_tests,
        ".go": lambda: project.given("go.mod", "go test ./..."),
        ".rs": lambda: project.given("Cargo.toml", "cargo test --no-fail-fast"),
        "": lambda: (
            "make test" if re.search(r"^test\s*:", project.text("Makefile"), re.M) else None
        ),
    }
    order = sorted(suites, key=lambda suffixes: Path(near).suffix not in suffixes.split())
    tests = settings.check or next(filter(None, (suites[key]() for key in order)), None)
    linters = project.linters() if settings.linters is None else settings.linters
    formatters = project.formatters() if settings.formatters is None else settings.formatters
    return Commands(tests or None, tuple(linters), formatters)


def stops_at_failure(snapshot: Snapshot, command: str) -> bool:
    """Whether a failing test may keep others from running, which no report would show."""
    project, text = _Project(snapshot), command
    if script := re.search(r"\b(?:npm|yarn|pnpm) (?:run )?([\w:-]+)", command):
        text += f"\n{project.script(script[1])}"
    if target := re.search(r"\bmake (?:-\S+ )*([\w-]+)", command):
        rule = re.search(rf"^{target[1]}\s*:(.*)((?:\r?\n\t.*)*)", project.text("Makefile"), re.M)
        steps = (
            [*rule[1].split(), *rule[2].replace("\\\n", "").strip().splitlines()] if rule else []
        )
        text += "\n" + " && ".join(steps)
    for name in re.findall(r"[\w./-]+\.sh\b", text):
        text += "\n" + " && ".join(project.text(name).strip().splitlines())
    settings = [file.name for pattern in _SCRIPT_SETTINGS for file in snapshot.root.glob(pattern)]
    bails = re.search(r"\bbail\W+(true|[1-9])", "".join(map(project.text, settings)))
    return bool(_STOPS.search(text) or (bails and re.search("mocha|jest|vitest", text)))


class _Project:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._root = snapshot.root
        self.text = cache(self._text)

    def _text(self, name: str) -> str:
        with contextlib.suppress(UsageError):
            return join_lines(plain_lines(read_source(self._root / name) or ""))
        return ""

    def _has(self, *patterns: str) -> bool:
        return any(next(self._root.glob(pattern), None) for pattern in patterns)

    def _configures(self, tool: str, *files: str) -> bool:
        pattern = rf"^\[(tool[.:])?{tool}\b|\bid: {tool}\b"
        return self._has(*files) or any(
            re.search(pattern, self.text(n), re.M) for n in _PYTHON_SETTINGS
        )

    def _installed(self, command: str) -> str | None:
        """`command`, with the project's own copy of its program if there is one."""
        program = command.split()[0]
        for folder in (*system.ENVIRONMENTS, "node_modules/.bin"):
            if shutil.which(self._root / folder / program):
                return f"{folder}/{command}"
        return command if shutil.which(program) else None

    def given(self, file: str, command: str) -> str | None:
        return self._installed(command) if self._has(file) else None

    def python_tests(self) -> str | None:
        tests = [
            p
            for p in self._snapshot.files()
            if re.search(r"(^|/)(test_\w*|\w+_test|tests?)\.py$", p)
        ]
        python = self._installed("python -m") or self._installed("python3 -m")
        if not tests or not python:
            return None
        is_unittest = not self._configures("pytest", "pytest.ini", "conftest.py") and all(
            re.search(r"\bunittest\b", text) and "pytest" not in text
            for text in map(self.text, tests[:20])
        )
        # As a module, pytest can import from the top folder. One from elsewhere than the
        # project's own environment would lack its dependencies.
        name = python.split()[0]
        program = str(self._root / name) if "/" in name else shutil.which(name)
        if shutil.which("pytest", path=Path(program or "").parent):
            return f"{python} pytest -q"
        if "/" not in python and shutil.which("pytest"):
            return "pytest -q"
        if not is_unittest:
            return None
        top = tests[0].partition("/")[0]
        packaged = top == tests[0] or self._has(f"{top}/__init__.py")
        return f"{python} unittest" + (
            "" if packaged or not top.isalnum() else f" discover -s {top}"
        )

    def script_tests(self) -> str | None:
        script = self.script("test")
        return self._installed("npm test") if script and "no test specified" not in script else None

    def script(self, name: str) -> str:
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(self.text("package.json"))["scripts"][name])
        return ""

    def linters(self) -> list[str]:
        mypy = re.search(r"^files\s*=", self.text("pyproject.toml") + self.text("mypy.ini"), re.M)
        used = {
            "ruff check --no-fix --output-format=concise": self._configures("ruff", "*ruff.toml"),
            "flake8": self._configures("flake8", ".flake8"),
            "mypy" if mypy else "mypy .": self._configures("mypy", "*mypy.ini"),
            "tsc --noEmit --pretty false": self._has("tsconfig.json"),
            "npm run --silent lint": self.script("lint"),
            "go vet ./...": self._has("go.mod"),
        }
        return list(filter(None, (self._installed(command) for command in used if used[command])))

    def formatters(self) -> dict[str, str]:
        ruff = self._configures(r"ruff[.-]format") or "[format]" in self.text("ruff.toml")
        ruff = ruff or "ruff format" in self.text("Makefile")
        prettier = self._has(".prettierrc*", "prettier.config.*")
        used = [
            (".py .pyi", "black -q", self._configures("black")),
            (".py .pyi", "ruff format -q --force-exclude", ruff),
            (_SCRIPTS, "prettier --write", prettier or '"prettier"' in self.text("package.json")),
            (".go", "gofmt -w", True),
            (".rs", "rustfmt --edition 2021", self._has("Cargo.toml")),
        ]
        return {
            suffix: found
            for suffixes, command, wanted in used
            if wanted and (found := self._installed(command))
            for suffix in suffixes.split()
        }
