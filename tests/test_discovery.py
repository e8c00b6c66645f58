"""Finding a project's own commands."""

import pytest

from orbit_lsp.checks.discovery import find_commands
from orbit_lsp.core.settings import Settings
from orbit_lsp.workspace.snapshot import Snapshot

PYTEST = {"tests/test_a.py": "def test_a(): pass"}
UNITTEST = {"tests/test_a.py": "import unittest"}
NPM = {"package.json": '\ufeff{"scripts": {"test": "jest"}}'}


@pytest.fixture
def find(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def find(files, programs, near="", **settings):
        for name, text in files.items():
            project.write(name, text)
        for program in programs.split():
            project.write(program if "/" in program else tmp_path / "bin" / program, "").chmod(
                0o755
            )
        return find_commands(Snapshot(project.root), Settings(**settings), near)

    return find


@pytest.mark.parametrize(
    ("files", "programs", "command"),
    [
        (PYTEST, "python pytest", "python -m pytest -q"),
        (
            PYTEST,
            "python pytest .venv/bin/python .venv/bin/pytest",
            ".venv/bin/python -m pytest -q",
        ),
        (PYTEST, "python", None),
        (UNITTEST, "python3", "python3 -m unittest discover -s tests"),
        (UNITTEST | {"tests/__init__.py": ""}, "python", "python -m unittest"),
        (NPM, "npm", "npm test"),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, "npm", None),
        ({"package.json": "{"}, "npm", None),
        ({"go.mod": ""}, "go", "go test ./..."),
        ({"Cargo.toml": ""}, "cargo", "cargo test --no-fail-fast"),
        ({"Makefile": "all:\r\ntest: all\r\n"}, "", "make test"),
        ({"a.py": ""}, "python pytest", None),
    ],
)
def test_the_test_command(find, files, programs, command):
    assert find(files, programs).tests == command


def test_the_changed_file_chooses_among_suites(find):
    assert find(PYTEST | NPM, "python pytest npm", "web/a.ts").tests == "npm test"


def test_linters_and_formatters_must_be_configured_and_installed(find):
    found = find(
        {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n[tool.black]\n"}, "ruff black flake8"
    )
    assert found.linters == ("ruff check --no-fix --output-format=concise",)
    assert found.formatters == {".py": "black -q", ".pyi": "black -q"}


def test_settings_win(find):
    found = find(NPM | {"ruff.toml": ""}, "npm ruff", check="just test", linters=[])
    assert found.checks == ["just test"]
