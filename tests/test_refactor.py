"""Plans: making them, editing them and carrying them out."""

import json
import re

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.plan import Plan, Task
from tests.support.model_server import code

OTHER = json.dumps({"kind": "other"})


@pytest.fixture(autouse=True)
def shop(project):
    project.write("tax.py", "def add_vat(x):\n    return x * 1.2\n")
    project.write("cart.py", "from tax import add_vat\n\n\ndef total(x):\n    return add_vat(x)\n")
    project.write("bill.py", "import tax\n\nDUE = tax.add_vat(\n    5,\n)\n")
    project.write("README.md", "Call add_vat.\n")


def substituting(old, new):
    """A model that makes one substitution in whatever code it is shown."""

    def reply(request):
        shown = re.findall(r"```python\n(.*?)```", request["messages"][-1]["content"], re.S)
        return code(re.sub(old, new, shown[-1]))

    return reply


def planning(*tasks):
    return json.dumps({"tasks": tasks})


def toml(*tasks):
    return Plan(tasks=[Task(**task) for task in tasks]).to_toml()


async def test_a_rename_visits_every_use(project, model, orbit):
    result = await orbit.refactor("Rename the function add_vat to with_vat everywhere")
    assert (result.files, result.notes) == (["README.md", "bill.py", "cart.py", "tax.py"], [])
    await orbit.apply(result)
    assert project.read("bill.py") == "import tax\n\nDUE = tax.with_vat(\n    5,\n)\n"
    assert project.read("cart.py").count("with_vat") == 2
    assert model.requests == []


async def test_a_word_is_replaced_within_its_region(project, orbit):
    task = {"action": "replace", "target": "cart.py::total", "word": "x", "to": "net"}
    await orbit.apply(await orbit.refactor(plan=toml(task)))
    assert project.read("cart.py").endswith("def total(net):\n    return add_vat(net)\n")
    assert "does not hold x" in (await orbit.refactor(plan=toml(task))).error


async def test_a_rename_respects_parameters_of_either_name(project, orbit):
    project.write(
        "b.py",
        text := "def load(): ...\ndef g(load):\n    return load\ndef h(read):\n    return load()\n",
    )
    assert "b.py:4 already uses read" in (await orbit.refactor("Rename load to read")).error
    await orbit.apply(await orbit.refactor("Rename load to fetch"))
    assert project.read("b.py") == text.replace("load()", "fetch()")


async def test_a_module_in_use_is_not_deleted_from_under_its_importers(project):
    async with Orbit(project.root, allow_delete=True) as orbit:
        result = await orbit.refactor(plan=toml({"action": "delete", "target": "tax.py"}))
    assert "bill.py:1 still imports tax" in result.error


async def test_a_link_is_not_taken_for_its_file_and_a_mode_comes_back(project):
    project.write("bin/run", "echo\n").chmod(0o755)
    (project.root / "link").symlink_to("bin/run")
    async with Orbit(project.root, allow_delete=True) as orbit:
        assert (
            "is a link"
            in (await orbit.refactor(plan=toml({"action": "delete", "target": "link"}))).error
        )
        await orbit.apply(
            await orbit.refactor(plan=toml({"action": "delete", "target": "bin/run"}))
        )
        assert not (project.root / "bin").exists()
        await orbit.undo()
    assert (project.root / "bin/run").stat().st_mode & 0o777 == 0o755


async def test_a_patch_with_a_move_applies_below_the_top_of_a_repository(project):
    project.write("sub/a.txt", "a\n")
    project.commit_all()
    async with Orbit(project.root / "sub") as orbit:
        result = await orbit.refactor(
            plan=toml({"action": "rename", "target": "a.txt", "to": "b.txt"})
        )
    project.git("-C", "sub", "apply", stdin=result.diff.encode())
    assert project.read("sub/b.txt") == "a\n"


async def test_an_edit_says_what_it_leaves_behind(model, orbit):
    model.say(substituting("add_vat", "with_vat"))
    result = await orbit.edit("tax.py::add_vat", "Rename add_vat to with_vat")
    assert (result.files, "cart.py:1 still imports add_vat" in result.notes[-1]) == (
        ["tax.py"],
        True,
    )


async def test_half_a_rename_is_not_offered(model, orbit):
    model.say(substituting("add_vat", "with_vat"))
    result = await orbit.refactor(plan=toml({"target": "tax.py", "instruction": "Rename it"}))
    assert (result.status, result.diff) == ("failed", None)
    assert "cart.py:1 still imports add_vat" in result.error


async def test_the_model_plans_among_places_that_exist(model, orbit):
    edit = {"action": "edit", "target": "tax.py::add_vat", "instruction": "Take a rate"}
    model.say(planning(edit | {"target": "invented.py"}), f"Here:\n```json\n{planning(edit)}\n```")
    goal = "Give add_vat a rate, and update its callers"
    plan = Plan.from_toml((await orbit.refactor(goal, plan_only=True)).answer)
    assert [task.target for task in plan.tasks] == ["tax.py::add_vat", "bill.py:3-5", "cart.py:4-5"]
    assert "tax.py::add_vat" in json.dumps(
        model.requests[0]["response_format"]["json_schema"]["schema"]
    )


async def test_invalid_json_gets_one_repair(model, orbit):
    model.say("{not json")
    result = await orbit.refactor("Tidy add_vat")
    assert ("invalid JSON twice" in result.error, len(model.requests)) == (True, 2)


async def test_the_model_cannot_plan_what_is_not_allowed(model, orbit):
    model.say(
        OTHER,
        planning(
            {"action": "delete", "target": "tax.py"},
            {"action": "create", "target": "a/../../out.py", "instruction": "Anything"},
            {"action": "create", "target": "cart.py", "instruction": "Anything"},
            {"action": "edit", "target": "tax.py::add_vat", "instruction": "Tidy it"},
        ),
    )
    result = await orbit.refactor("Tidy add_vat into a new file, and delete tax.py", plan_only=True)
    assert (len(Plan.from_toml(result.plan).tasks), "".join(result.notes).count("left out")) == (
        1,
        3,
    )


async def test_files_are_offered_for_moving_only_if_the_goal_says_so(model, orbit):
    model.say(OTHER, planning({"action": "rename", "target": "tax.py", "to": "vat.py"}))
    assert "invalid JSON" in (await orbit.refactor("Move add_vat out of tax.py")).error


async def test_the_model_follows_a_moved_file_in_other_languages(project, model, orbit):
    project.write("rates.lua", "return {}\n")
    project.write("main.lua", 'local r = require("rates")\n')
    model.say(code('local r = require("prices")\n', "lua"))
    await orbit.apply(await orbit.refactor("Move rates.lua to prices.lua"))
    assert (project.read("main.lua"), project.read("prices.lua")) == (
        'local r = require("prices")\n',
        "return {}\n",
    )


async def test_the_plan_that_the_user_leaves_is_the_one_followed(model, orbit):
    async def review(plan):
        return toml({"target": "tax.py", "instruction": "Use 1.3"}) if "bill.py" in plan else None

    model.say(substituting("1.2", "1.3"))
    assert (await orbit.refactor("Rename add_vat to vat", review=review)).files == ["tax.py"]
    assert (await orbit.refactor("Rename total to sum_up", review=review)).status == "cancelled"


async def test_later_tasks_follow_lines_that_earlier_ones_moved(project, model, orbit):
    project.write("a.py", "a = 1\nb = 2\nc = 3\n")
    model.say(code("a = 1\nextra = 0\n"), substituting("3", "4"))
    plan = toml(
        {"target": "a.py:1-1", "instruction": "Add one"},
        {"target": "a.py:3-3", "instruction": "Make it 4"},
    )
    await orbit.apply(await orbit.refactor(plan=plan.replace("\n", "\r\n")))
    assert project.read("a.py") == "a = 1\nextra = 0\nb = 2\nc = 4\n"


async def test_creates_renames_and_deletes_apply_and_undo(project, model):
    plan = toml(
        {"action": "create", "target": "lib/rates.py", "instruction": "Define RATE"},
        {"action": "rename", "target": "README.md", "to": "docs/index.md"},
        {"action": "delete", "target": "bill.py"},
    )
    model.say(code("RATE = 0.2\n"))
    project.commit_all()
    async with Orbit(project.root) as orbit:
        assert "--allow-delete" in (await orbit.refactor(plan=plan)).error
    async with Orbit(project.root, allow_delete=True) as orbit:
        result = await orbit.refactor(plan=plan)
        project.git("apply", "--check", stdin=result.diff.encode())
        await orbit.apply(result, commit=True)
        assert project.git("ls-files").split() == [
            "cart.py",
            "docs/index.md",
            "lib/rates.py",
            "tax.py",
        ]
        assert (project.git("status", "--short"), project.read("lib/rates.py")) == (
            "",
            "RATE = 0.2\n",
        )
        await orbit.undo()
    project.git("add", "-A")
    assert project.git("diff", "--cached", "HEAD~") == ""


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("[[tasks]\n", "not valid TOML"),
        ('[[tasks]]\ntarget = "tax.py"\ninstrution = "x"', "Did you mean 'instruction'"),
        ('[[tasks]]\ntarget = "tax.py"', "edit needs an instruction"),
        (
            '[[tasks]]\naction = "rename"\ntarget = "tax.py"\nto = "cart.py"',
            "would overwrite cart.py",
        ),
        ('[[tasks]]\naction = "delete"\ntarget = "tax.py::add_vat"', "whole file"),
        ("", "no tasks"),
    ],
)
async def test_a_bad_plan_is_refused_before_the_model_is_asked(model, orbit, plan, message):
    result = await orbit.refactor(plan=plan)
    assert (result.bad_input, message in result.error, model.requests) == (True, True, [])
