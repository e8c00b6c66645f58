"""Which files count, and what targets mean."""

from pathlib import Path

import pytest

from orbit_lsp.core.errors import UsageError
from orbit_lsp.workspace import parsing
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region


@pytest.mark.parametrize("in_git", [True, False])
def test_files_are_those_git_sees_less_ours_and_secrets(project, in_git):
    for name in ("a.py", "out/b.py", "sub/c.log", "sub/keep.log", "sub/private/d.py", "docs/e.md"):
        project.write(name, "x\n")
    for name in (".env", "sub/id_rsa", "config/secrets.yaml", "secrets.py"):
        project.write(name, "x\n")
    project.write(".gitignore", "out/\n*.log\n")
    project.write("sub/.gitignore", "!keep.log\n")
    project.write("sub/.orbitignore", "\ufeffprivate/\r\n")
    project.write(".agentignore", "*.md\n")
    if in_git:
        project.commit_all()
    files = Snapshot(project.root, {"new.py": "", ".env.new": ""}).files()
    assert [f for f in files if not f.endswith("ignore")] == [
        "a.py",
        "new.py",
        "secrets.py",
        "sub/keep.log",
    ]


def test_a_repository_cannot_have_git_run_its_program(project):
    project.write("a.py", "x\n")
    project.commit_all()
    project.git("config", "core.fsmonitor", "touch ran; false")
    assert Snapshot(project.root).files() == ["a.py"]
    assert not (project.root / "ran").exists()


SAMPLES = {
    "a.py": ("class A:\n    @cache\n    def f(self):\n        pass\n", "A.f", 1, 4),
    "a.js": ("// Doc.\nexport const f = () => {\n  let n = 1;\n};\n", "f", 0, 4),
    "a.ts": ("class A {\n  f(): void {\n  }\n}\ninterface B {}\n", "A.f", 1, 3),
    "a.tsx": ("function F() {\n  return <a/>;\n}\n", "F", 0, 3),
    "a.go": ("package a\n\nfunc (a *A) F() {\n}\n", "A.F", 2, 4),
    "a.rs": ("impl<T> A<T> {\n    #[inline]\n    fn f() {\n    }\n}\n", "A.f", 1, 4),
    "A.java": ("class A {\n  void f() {\n  }\n}\n", "A.f", 1, 3),
    "a.c": ("struct s *g;\nstatic char *f(void)\n{\n}\n", "f", 1, 4),
    "a.cpp": ("template <class T>\nT &A::f() {\n}\n", "A.f", 0, 3),
    "a.cs": ("namespace N;\nclass A {\n  void F() {\n  }\n}\n", "A.F", 2, 4),
    "a.rb": ("module A\n  def f\n  end\nend\n", "A.f", 1, 3),
    "a.php": ("<?php\nclass A {\n  function f() {\n  }\n}\n", "A.f", 2, 4),
    "a.lua": ("local M = {}\nfunction M:f()\nend\nM.g = function() end\n", "M.f", 1, 3),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_in_each_language(path):
    text, symbol, start, end = SAMPLES[path]
    snapshot = Snapshot(Path("/nowhere"), {path: text})
    for target in (f"{path}::{symbol}", f"{path}:{end}"):
        region = find_region(snapshot, target)
        assert (region.symbol, region.start, region.end) == (symbol, start, end)


def test_a_parse_past_its_deadline_gives_no_definitions(monkeypatch):
    monkeypatch.setattr(parsing, "PARSE_SECONDS", 0)
    assert outline("late.py", "def f(): pass\n").definitions == []


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("cart.pi", "Did you mean 'cart.py'"),
        ("cart.py::totl", "Did you mean 'A.total'|Did you mean 'B.total'"),
        ("cart.py::total", r"more than once.*cart.py:2 \(A.total\)"),
        ("cart.py:40", "lines 1 to 4"),
        ("cart.py:3-2", "out of range"),
        ("../other.py", "outside the workspace"),
        (".env", "secrets"),
        (".git/config", "version control"),
        ("logo.png", "binary"),
        ("big.py", "over the limit"),
        (".", "not a file"),
    ],
)
def test_bad_targets_name_their_cause(project, target, message):
    project.write("cart.py", "class A:\n  def total(): pass\nclass B:\n  def total(): pass\n")
    project.write("logo.png", b"\x89PNG\0")
    project.write("big.py", "x = 1\n" * 400_000)
    with pytest.raises(UsageError, match=message):
        find_region(Snapshot(project.root), target)


def test_a_bad_line_in_gitignore_is_passed_over(project):
    for name, text in {".gitignore": "build\\\nb.py\n", "a.py": "", "b.py": ""}.items():
        project.write(name, text)
    assert Snapshot(project.root).files() == [".gitignore", "a.py"]
