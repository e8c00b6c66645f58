"""`passed` lasts only while the files are as the check saw them."""

import os

import pytest

from orbit_lsp import Orbit
from orbit_lsp.runs.vouching import expire
from orbit_lsp.workspace import drift
from tests.support.checking import needs_sandbox
from tests.support.model_server import code

pytestmark = needs_sandbox


@pytest.fixture
def buffers():
    return {}


@pytest.fixture
async def orbit(project, model, buffers, monkeypatch):
    """`fresh.py` is known by its text, and `old.py` by its size and time."""
    monkeypatch.setattr(drift, "_KNOWN_BY_TEXT", 1)
    for name in ("a.py", "old.py"):
        os.utime(project.write(name, "x = 1\n"), (1, 1))
    project.write("fresh.py", "x = 1\n")
    model.say(code("x = 2\n"))
    async with Orbit(project.root, buffers=lambda: buffers) as api:
        yield api


async def checked(orbit):
    result = await orbit.edit("a.py", "Make it 2", check="cat a.py")
    assert result.verdict == "passed"
    return result


@pytest.mark.parametrize(
    ("name", "text", "blamed"),
    [
        ("fresh.py", "x = 3\n", "fresh.py"),
        ("old.py", "x = 3\n", "old.py"),
        ("new/conftest.py", "", "new/conftest.py"),
        ("old.py", None, "another file"),
    ],
)
async def test_a_change_to_another_file_ends_the_verdict(project, orbit, name, text, blamed):
    result = await checked(orbit)
    (project.root / name).unlink() if text is None else project.write(name, text)
    applied = await orbit.apply(result)
    assert (applied.verdict, project.read("a.py")) == ("unchecked", "x = 2\n")
    assert applied.check.summary == f"Not checked as it stands: {blamed} has changed meanwhile."


async def test_saving_the_same_text_and_litter_do_not(project, orbit, buffers):
    buffers["old.py"] = "x = 5\n"
    result = await checked(orbit)
    project.write("old.py", "x = 5\r\n")
    for name in ("fresh.py", "run.log", "change.diff", "out/.orbit-reports", "out/report.md"):
        project.write(name, "x = 1\n")
    assert (await orbit.apply(result)).verdict == "passed"


async def test_unsaved_text_counts(project, orbit, buffers):
    result = await checked(orbit)
    for text, verdict in (("x = 1\n", "passed"), ("x = 3\n", "unchecked")):
        buffers["old.py"] = text
        expire(record := orbit.history.find(result.id), orbit.snapshot())
        assert record.result.verdict == verdict


async def test_a_check_of_text_that_was_never_saved_says_nothing_of_the_disk(orbit, buffers):
    buffers["old.py"] = "x = 5\n"
    assert (await orbit.apply(await checked(orbit))).verdict == "unchecked"


async def test_a_verdict_that_comes_after_the_change_was_applied_is_held_to_the_same(
    project, orbit
):
    result = await checked(orbit)
    late = orbit.history.find(result.id)
    project.write("old.py", "x = 3\n")
    await orbit.apply(result)
    orbit.history.update(late)
    assert orbit.history.find(result.id).result.verdict == "unchecked"
