"""A report says what the run's evidence shows, all that matters of it, and nothing else."""

import sys

import pytest

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.events import Check, Result
from orbit_lsp.core.findings import Step
from orbit_lsp.reports import markdown
from orbit_lsp.reports.diagram import diagram
from orbit_lsp.reports.facts import gather
from orbit_lsp.reports.script import script
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.deltas import proposal_of
from tests.support import missions
from tests.support.checking import needs_sandbox
from tests.support.findings import FIXED, PASSED, SHIPPING, finding, store_hunt, write_shop

TWO = "def a():\n    return 1\ndef b():\n    return 2\n"


@pytest.fixture
def told(orbit):
    def tell(run):
        """The text, the diagram and the narration, one after another."""
        record = orbit.history.find(run.id) if isinstance(run, Result) else run
        facts = gather(record, orbit.history.store, orbit.root)
        return "\n".join([markdown.page(facts), diagram(facts), *(p.text for p in script(facts))])

    return tell


def edit(before=SHIPPING, after=FIXED, check=PASSED, kind="edit"):
    record = Record(kind, "Mend it", Result(id="run", status="completed"))
    record.propose(proposal_of((FileChange("shop.py", before, after),)), check)
    return record


@needs_sandbox
async def test_a_mission_that_fell_short_is_not_shown_as_a_success(project, model, orbit, told):
    missions.modules(project, "abcde")
    model.say(lambda request: missions.returning(1 + ("def e" in missions.shown(request)))(request))
    plan = missions.plan(*map(missions.task, "abcde"))
    said = told(await orbit.refactor("", plan=plan, check=f"{sys.executable} -B -c pass"))
    assert "It lacks 1 task." in said and "Passed, but without 1 task" in said
    assert ">failed, default<" in said


async def test_a_plan_or_a_failure_is_no_answer(project, model, orbit, told):
    missions.modules(project, "a")
    plan = missions.plan(missions.task("a"))
    planned = told(await orbit.refactor("", plan=plan, plan_only=True, check=False))
    failed = told(Record("edit", "Mend it", Result(id="x", status="failed", error="No model.")))
    assert "1 waiting" in planned and "No model." in failed and "no change to test" in failed
    assert "answer" not in (planned + failed).replace("answered · ", "").lower()


def test_an_answer_is_quoted_whole(told):
    text = "\n".join(["word " * 99 + "last.", *["line"] * 99, "The end."])
    page = told(Record("ask", "Why?", Result(id="x", status="answered", answer=text)))
    assert "last." in (page := page.partition("## Evidence")[0]) and "The end." in page


@pytest.mark.parametrize(
    ("verdict", "passed", "said"),
    [
        ("failed", 0, "The project's check fails.\n"),  # As from a linter.
        ("passed", 3, "No test newly fails: 3 tests passed and 2 failed."),
    ],
)
def test_counts_are_told_as_what_they_are(told, verdict, passed, said):
    assert said in told(edit(check=Check(verdict=verdict, summary="", passed=passed, failed=2)))


def test_the_new_test_is_not_passed_off_as_the_projects_check(project, told):
    (record := finding()).result.check = PASSED.model_copy(update={"command": "pytest -q"})
    store_hunt(project, record)
    assert "has no other tests" in told(record) and "project's check" not in told(record)


def test_a_test_that_the_project_has_is_not_said_to_be_in_a_patch(told):
    (record := finding(after=None)).change = ()
    assert "holds only the test" not in told(record)


def test_each_definition_that_goes_is_named_and_none_that_stays(told):
    assert "The signature of `b` changes or goes" in told(edit(TWO, "def a():\n    return 3\n"))
    assert "difference" not in told(edit(TWO, f"{TWO}def c():\n    return 3\n"))


def test_the_fault_is_where_the_fix_is(told, project):
    before = f"{SHIPPING}\n\ndef limit():\n    return 51\n"
    project.write("shop.py", before)
    said = told(finding(before=before, after=before.replace("51", "50"), line=11))
    assert "The fault is in `limit`, at line 11" in said
    assert "`shop.py:7` in `shipping`\n- `shop.py:11` in `limit`: `return 51`" in said


def test_a_warning_is_no_failure_and_a_changed_file_is_not_quoted(project, orbit, told):
    write_shop(project)
    keep, record = orbit.history.store.keep, edit(kind="fix")
    keep("run", "before", "pytest", "shop.py:7: DeprecationWarning: old\n1 passed in 0.01s\n")
    assert "failed before" not in told(record)
    keep("run", "before", "python", 'Traceback:\n  File "test_shop.py", line 5\n    gone()\n')
    assert "- `test_shop.py:5`\n" in told(record)


def test_paths_and_code_that_resemble_the_workspaces_folder_stay_whole(project, told):
    path, route = f"src{project.root}/shop.py", f'"{project.root}/login"'
    said = told(finding(path=path, after=f"{FIXED}ROUTE = {route}\n"))
    assert f"line 7 of `{path}`" in said and f"+ROUTE = {route}" in said


def test_a_byte_of_another_encoding_is_not_shown_as_a_key(told):
    assert "# caf\ufffd" in told(edit(after=f"{FIXED}# caf\udce9\n"))


def test_a_key_is_concealed_though_no_patch_holds_it(project, told):
    project.write("shop.py", f'import config\n{SHIPPING}token = "first1first1"\n')
    project.write("config.py", 'PASSWORD = "second2second2"\n')
    record = finding(after=None, observed="'first1first1'", trace=[Step(path="shop.py", line=8)])
    store_hunt(project, record, output="E   assert 'second2second2' == 0\n")
    assert "first1" not in (said := told(record)) and "second2" not in said


async def test_nothing_of_an_earlier_report_stays_beside_a_later_one(project, orbit, tmp_path):
    (record := edit()).result.diff = "a patch\n"
    orbit.history.store.save(record)
    await orbit.report("run", out := tmp_path / "out")
    orbit.history.store.save(Record("edit", "Mend it", Result(id="run", status="failed")))
    (mine := out / "edit-run/walkthrough.txt").write_text("mine")
    written = (await orbit.report("run", out)).reports
    assert sorted(map(str, mine.parent.iterdir())) == sorted([*written, str(mine)])
