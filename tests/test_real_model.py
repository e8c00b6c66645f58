"""The main job on real parts: SmolLM2, a project from PyPI, and the real embedder."""

import pytest
from lsprotocol import types

from orbit_lsp import Orbit
from tests.support.editing import editor_on, span
from tests.support.humanize import (
    DIAGNOSTIC,
    DOCUMENT,
    EDIT,
    I18N,
    NUMBER,
    RENAME,
    TYPO,
    assert_all_was_done,
    line_of,
)

pytestmark = [pytest.mark.model, pytest.mark.timeout(1500)]


async def test_the_main_job_over_the_wire(humanize):
    async with editor_on(humanize) as editor:
        uri = editor.open(I18N)

        async def run(command, at="", **argument):
            cursor = span(line_of(editor.text(I18N), at))
            result = await editor.command(command, uri=uri, range=cursor, wait=True, **argument)
            assert result["error"] is None
            return result

        assert (await editor.command("index"))["files"] > 40
        assert "translation" in (await run("explain", "def get_translation"))["answer"].lower()
        diagnostic = types.Diagnostic(span(line_of(editor.text(I18N), TYPO[1])), DIAGNOSTIC)
        await run("fix", TYPO[1], diagnostics=[diagnostic])
        edit = await run("edit", "def _get_default_locale_path", instruction=EDIT)
        assert edit["metrics"]["accepted"] > 0
        for goal in (DOCUMENT, RENAME):
            assert len((await run("refactor", instruction=goal))["files"]) == 3
        assert_all_was_done(humanize, editor.text)


async def test_search_by_meaning(project):
    project.write("a.py", "def shrink(picture):\n    return picture.thumbnail()\n")
    project.write("b.py", "def send(letter):\n    return smtp.deliver(letter)\n")
    async with Orbit(project.root, embedding={"enabled": True}) as orbit:
        assert (await orbit.index())["embedded"] == 2
        best = [(await orbit.search(query))[0].symbol for query in ("resize image", "email")]
    assert best == ["shrink", "send"]


async def test_a_question_is_answered_from_the_right_file_and_followed_up(humanize):
    async with Orbit(humanize.root) as orbit:
        first = await orbit.ask("What does intcomma do with a negative number?")
        recap = await orbit.ask("Sum that up in one sentence.", first)
    assert (NUMBER in {place.path for place in first.citations}, recap.tools) == (True, [])
    assert recap.metrics.cached_tokens >= 0.9 * first.metrics.prompt_tokens


async def test_a_refinement_changes_the_next_edit(project, smollm):
    project.write(
        "a.py",
        "def mean(xs):\n    return sum(xs) / len(xs)\n\n\ndef first(xs):\n    return xs[0]\n",
    )
    async with Orbit(project.root, model=smollm) as orbit:
        before = await orbit.edit("a.py::first", guard := "Handle an empty list")
        await orbit.refine("Raise LookupError there", await orbit.edit("a.py::mean", guard))
        after = await orbit.edit("a.py::first", guard)
    assert ["LookupError" in result.diff for result in (before, after)] == [False, True]


async def test_a_word_is_completed_from_its_middle(project, smollm):
    project.write("a.py", 'def add(a, b):\n    """The sum."""\n    ret\n')
    async with Orbit(project.root, model=smollm) as orbit:
        assert (await orbit.complete("a.py", 3, 7)).text == "urn a + b"
