"""Input that once crashed or stalled a parser. benchmarks/fuzz.py looks for more."""

import pytest

from orbit_lsp.checks.cards import frames_in
from orbit_lsp.checks.reports import read_probe, read_tests
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.layering import load_settings
from orbit_lsp.core.plan import Plan
from orbit_lsp.workers.proofs.reading import read_own
from orbit_lsp.workers.proofs.subjects import subjects_in
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region


def test_a_path_of_thousands_of_folders(project):
    with pytest.raises(UsageError, match="folders deep"):
        find_region(Snapshot(project.root), "a/" * 3000 + "b.py")


def test_an_ignore_pattern_with_a_range_that_runs_backwards(project):
    project.write("a.py", "")
    project.write(".gitignore", "[z-a]\n")
    assert Snapshot(project.root).files() == [".gitignore", "a.py"]
    project.write(".orbitignore", "[z-a]\n")
    with pytest.raises(UsageError, match="pattern that cannot be read"):
        Snapshot(project.root).files()


@pytest.mark.parametrize("value", ["[" * 5000, "9" * 5000], ids=["deep", "long"])
def test_toml_that_python_cannot_hold(project, value):
    with pytest.raises(UsageError, match="not valid TOML"):
        Plan.from_toml(f"goal = {value}")
    project.write("orbit.toml", f"attempts = {value}")
    with pytest.raises(UsageError, match=r"orbit\.toml is"):
        load_settings(project.root)


@pytest.mark.parametrize("stray", [1, None, {"collected": 1}, {"collected": [], "whole": True}])
def test_a_stray_message_on_the_probes_socket(stray):
    passed, end = {"test": "a", "outcome": "passed", "seconds": []}, {"collected": 1, "whole": True}
    report = read_probe([stray, passed, end])
    assert (report.passed, report.whole) == (1, True)
    assert not read_probe([passed, stray]).whole


def test_a_huge_number_in_a_tests_output(project):
    project.write("a.py", "")
    output = f"a.py:{'1' * 20_000} passed\na.py:1: in f\n1 failed, 2 passed in 0.1s\n"
    assert read_tests(output).passed == 2
    assert [frame.line for frame in frames_in(output, Draft(Snapshot(project.root)))] == [0]


def test_an_example_after_many_blank_lines():
    gap = "\n" * 5000
    text = f'def twice(n):\n    """Doubles.{gap}    Input: n = 2\n    Output: 4\n    """\n'
    (subject,) = subjects_in("a.py", outline("a.py", text))
    read_own(subject)
    assert [(claim.call, claim.expected) for claim in subject.claims] == [("twice(2)", "4")]
