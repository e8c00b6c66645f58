"""Plans as graphs of contracts."""

import asyncio
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp import Orbit
from orbit_lsp.core.events import Stepped, TaskReport
from orbit_lsp.core.graph import draw, in_order
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.core.trust import set_trusted
from tests.support.checking import needs_sandbox
from tests.support.missions import (
    PYTHON,
    Crowd,
    asked,
    modules,
    plan,
    returning,
    shown,
    states,
    task,
)
from tests.support.model_server import Scripted, code

CREATE = '[[tasks]]\naction = "create"\ninstruction = "x"\ntarget = '


@pytest.fixture(autouse=True)
def four(project, model):
    modules(project, "abcd")
    model.say(returning(1))


def wrong_for(name):
    return lambda request: returning(2 if f"def {name}" in shown(request) else 1)(request)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('after = "b"', "wait for each other: a -> b -> a"),
        ('after = ["bb"]', "'bb', which is no task. Did you mean 'b'"),
        ('scope = ["../elsewhere"]', "outside the workspace"),
        ('scope = [".git/hooks"]', "version control"),
        ('check = [" "]', "tasks.1.check.1: it is empty"),
        ('scope = "lib/*.py"', "not patterns such as lib/*.py"),
        ('[[tasks]]\nid = "my task"\ntarget = "c.py"\ninstruction = "x"', "an id has up to 40"),
        ('[[tasks]]\ntarget = ""\ninstruction = "x"', "target: it is empty"),
        ('[[tasks]]\ntarget = "a.py::typo"\ninstruction = "x"', "defines no 'typo'"),
        (f'{CREATE}"e.py::e"', "one file, not e.py::e"),
        (f'{CREATE}"lib/"', "one file, not lib/"),
        (f'{CREATE}"a.py/e.py"', "a.py is a file"),
        ('[[tasks]]\nid = "b"\ntarget = "c.py"\ninstruction = "x"', "two tasks have the id 'b'"),
        ('[[tasks]]\naction = "rename"\ntarget = "c.py::c"\nto = "e"\nafter = "a"', "done first"),
    ],
)
async def test_a_faulty_graph_is_refused_before_any_work(model, orbit, keys, message):
    first = '[[tasks]]\nid = "a"\ntarget = "a.py"\ninstruction = "x"\n'
    second = '[[tasks]]\nid = "b"\ntarget = "b.py"\ninstruction = "x"\nafter = "a"\n'
    result = await orbit.refactor(plan=f"{first}{keys}\n{second}")
    assert (result.bad_input, model.requests) == (True, [])
    assert message in result.error


def test_a_plan_is_drawn_as_a_graph(project):
    tasks = task("d", after=["b", "c"]), task("a"), task("b", after="a"), task("c", after="a")
    drawn = project.cli("refactor", "--plan", "-", "--graph", stdin=plan(*tasks))
    assert drawn.stdout.splitlines() == [
        "○    a  edit a.py Return one",
        "├─○  b  edit b.py Return one",
        "○ │  c  edit c.py Return one",
        "└─○  d  edit d.py Return one",
    ]


@given(st.lists(st.sets(st.integers(0, 30), max_size=3), min_size=1, max_size=20), st.randoms())
def test_any_graph_is_ordered_and_drawn_whole(edges, random):
    after = {str(n): [str(e % n) for e in earlier if n] for n, earlier in enumerate(edges)}
    after = dict(random.sample(list(after.items()), len(after)))
    order = in_order(after)
    assert all(order.index(e) < order.index(name) for name in after for e in after[name])
    rows = draw([TaskReport(id=n, title="x", after=a) for n, a in after.items()]).splitlines()
    assert [(row.count("○"), row.split()[-2]) for row in rows] == [(1, name) for name in order]
    assert "│" not in rows[-1]


def test_a_plan_keeps_its_contracts_through_editing():
    tasks = [task("a", done=['It says "1"'], scope=["lib"]), task("b", after="a")]
    assert Plan.from_toml(plan(*tasks)).tasks == tasks


async def test_independent_tasks_fill_the_servers_slots(project, model, orbit):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 2}
    model.say(crowd := Crowd(2, returning(1)))
    result = await orbit.refactor(plan=plan(*(task(name, checked=False) for name in "abcd")))
    assert (len(result.files), set(states(result).values())) == (4, {"written"})
    assert frozenset("ab") in crowd.together


async def test_tasks_with_overlapping_scopes_never_meet(project, model):
    model.say(crowd := Crowd(2, returning(1)))
    tasks = [task(name, False, scope=["lib" if name in "ab" else "doc/x.md"]) for name in "abc"]
    async with Orbit(project.root, slots=4) as orbit:
        run = orbit.refactor(plan=plan(*tasks, task("d", False, scope=["doc"])))
        running, met = set(), set()
        async for event in run:
            if isinstance(event, Stepped):
                (running.add if event.task.state == "running" else running.discard)(event.task.id)
                met.add(frozenset(running))
    assert (len((await run).files), crowd.together[0]) == (4, frozenset("ac"))
    assert not any(pair <= group for group in met for pair in (set("ab"), set("cd")))


async def test_a_task_may_edit_the_file_that_an_earlier_one_makes(project, model, orbit):
    model.say(code("def e():\n    return 0\n"), returning(1))
    create = Task(action="create", target="e.py", instruction="Write e")
    await orbit.apply(await orbit.refactor(plan=plan(create, task("e", False, target="e.py::e"))))
    assert project.read("e.py") == "def e():\n    return 1\n"


async def test_a_model_takes_a_folder_by_choosing_places_within_it(project, model, orbit):
    project.write("lib/e.py", "def e():\n    return 0\n")
    places = [
        {"action": "edit", "target": "lib/e.py", "instruction": "Return one"},
        {"action": "create", "target": "f.py", "instruction": "Return one"},
    ]
    model.say(json.dumps({"tasks": places}), returning(1))
    result = await orbit.refactor(plan=plan(Task(target="lib", instruction="Mend lib/e.py, a.py")))
    assert (result.error, result.files) == (None, ["lib/e.py"])
    assert "a.py" not in json.dumps(model.requests[0]["response_format"])


async def test_a_folders_places_are_found_though_others_match_better(project, model, orbit):
    for number in range(12):
        project.write(f"m{number}.py", f"def price_total_{number}():\n    return 0\n")
    project.write("lib/e.py", "def e():\n    # The price.\n    return 0\n")
    place = {"action": "edit", "target": "lib/e.py::e", "instruction": "Return one"}
    model.say(json.dumps({"tasks": [place]}), returning(1))
    result = await orbit.refactor(plan=plan(Task(target="lib/", instruction="Mend price total")))
    assert result.files == ["lib/e.py"]


@needs_sandbox
async def test_evidence_decides_and_a_failure_blocks_only_what_needs_it(model, orbit):
    model.say(wrong_for("b"))
    tasks = task("a", done="it gives 1"), task("b"), task("c", after="b"), task("d", after="a")
    result = await orbit.refactor(plan=plan(*tasks))
    assert states(result) == {"a": "done", "b": "failed", "c": "blocked", "d": "done"}
    assert (result.files, result.verdict) == (["a.py", "d.py"], "passed")
    assert sorted(asked(model)) == ["a", "b", "b", "b", "d"]
    assert "It is done when: it gives 1" in model.prompts[0]
    assert "c blocked: it needs task b" in result.summary
    assert f"orbit runs resume {result.id}" in result.summary


@needs_sandbox
async def test_tasks_without_a_check_fall_together_and_leave_the_proven(model, orbit):
    model.say(lambda r: "No." if "def b" in shown(r) else returning(1)(r))
    tasks = task("a", False), task("b", False), task("c", after="a"), task("d")
    result = await orbit.refactor(plan=plan(*tasks))
    assert states(result) == {"a": "blocked", "b": "failed", "c": "blocked", "d": "done"}
    assert result.files == ["d.py"]


@needs_sandbox
async def test_a_task_that_undoes_another_fails_the_whole(model, orbit):
    model.say(
        lambda r: returning(
            1 if "Return one" in json.dumps(r["messages"]).split("Rewrite")[-1] else 5
        )(r)
    )
    spoiler = task("a", id="again", instruction="Return five", check=["true"])
    result = await orbit.refactor(plan=plan(task("a"), spoiler))
    assert (result.verdict, states(result)["a"]) == ("failed", "failed")
    assert "with the other tasks' work" in result.tasks[0].reason


@needs_sandbox
async def test_the_projects_check_ends_the_run_and_vouches_for_unchecked_tasks(model, orbit):
    whole = f"{PYTHON} -c 'import a, b; assert a.a() == b.b()'"
    text = plan(task("a"), task("b", False))
    assert states(await orbit.refactor(plan=text, check=whole)) == {"a": "done", "b": "done"}
    alone = await orbit.refactor(plan=text)
    assert (alone.verdict, states(alone)["b"]) == ("unchecked", "written")
    model.say(wrong_for("b"))
    assert (await orbit.refactor(plan=text, check=whole)).verdict == "failed"


@needs_sandbox
def test_a_repository_cannot_run_commands_through_a_plan(project, model):
    project.write("plan.toml", plan(task("a")))
    refused = project.cli("refactor", "--plan", "plan.toml")
    assert (refused.returncode, "orbit trust" in refused.stderr, model.requests) == (2, True, [])
    unchecked = project.cli("refactor", "--plan", "plan.toml", "--no-check")
    assert (unchecked.returncode, model.requests) == (2, [])  # It could be resumed with --check.
    set_trusted(project.root, True)
    assert (
        "✓  a  edit a.py Return one  [done by default]"
        in project.cli("refactor", "--plan", "plan.toml").stderr
    )


async def test_others_watch_and_instruct_through_the_store(project, model, orbit):
    hold = threading.Event()
    model.say(Scripted([code("def a():\n    return 1\n")], hold=hold), returning(1))
    run = orbit.refactor(plan=plan(task("a", False), task("b", False, after="a")))
    async with Orbit(project.root) as other:
        store = other.history.store
        while not store.holds(run.id) or states(store.get(run.id).result).get("a") != "running":
            await asyncio.sleep(0.02)
        await asyncio.to_thread(model.asked.wait)
        other.history.instruct(None, "Use no globals")
    hold.set()
    await run
    assert ["Use no globals" in prompt for prompt in model.prompts] == [False, True]


async def test_a_question_is_answered_from_another_process(project, orbit):
    async def review(text):
        return text if await run.desk.choose("Go on?", ["No", "Yes"]) == 1 else None

    run = orbit.refactor(plan=plan(task("a", False)), review=review)
    while not orbit.history.store.mailbox(run.id).questions():
        await asyncio.sleep(0.02)
    assert "2. Yes" in (await asyncio.to_thread(project.cli, "runs", "show")).stderr
    wrong = await asyncio.to_thread(project.cli, "runs", "answer", "-m", "3")
    assert (wrong.returncode, "from 1 to 2" in wrong.stderr) == (2, True)
    await asyncio.to_thread(project.cli, "runs", "answer", "-m", "2")
    assert (await run).files == ["a.py"]


async def test_a_plan_may_be_written_loosely(orbit):
    text = (
        '\ufeff[[tasks]]\nid = 7\nafter = [2]\ntarget = "./a.py"\ninstruction = "Return one"\n'
        '[[tasks]]\nafter = 3\ntarget = "b.py"\ninstruction = "x"\ndone = "caf\udce9"\n'
        '[[tasks]]\naction = "signature"\ntarget = "c.py::c"\nadd = "n"\nvalue = 0\nleave = "d.py"\n'
    )
    result = await orbit.refactor(plan=text.replace("\n", "\r\n"))
    assert (result.files, result.tasks[0].after) == (["a.py", "b.py", "c.py"], ["2"])
    assert "[[tasks]]" in (await orbit.refactor(plan='[tasks]\ntarget = "a.py"')).error


def exact(action, target, to):
    return Task(action=action, target=target, to=to)


@pytest.mark.parametrize(
    ("steps", "target", "path", "text"),
    [
        ([exact("rename", "a.py", "z.py")], "a.py", "z.py", "def a"),
        ([exact("rename", "a.py", "z.py")], "z.py::a", "z.py", "def a"),
        (
            [exact("rename", "a.py", "y.py"), exact("rename", "y.py", "z.py")],
            "z.py",
            "z.py",
            "def a",
        ),
        ([exact("rename", "lib", "pkg")], "pkg/e.py:1-2", "pkg/e.py", "def e"),
        ([exact("rename", "a.py::a", "one")], "a.py::one", "a.py", "def one"),
        (
            [exact("move", "a.py::a", "b.py")],
            "a.py::a",
            "b.py",
            "def b():\n    return 0\n\n\ndef a",
        ),
        ([exact("move", "a.py::a", "z.py")], "a.py:2", "z.py", "def a"),
        ([exact("move", "a.py::a", "z.py")], "z.py::a", "z.py", "def a"),
    ],
)
async def test_an_edit_finds_code_by_its_old_name_or_its_new(
    project, orbit, steps, target, path, text
):
    project.write("lib/e.py", "def e():\n    return 0\n")
    result = await orbit.refactor(plan=plan(task("a", False, target=target), *steps))
    assert result.error is None
    await orbit.apply(result)
    assert project.read(path) == f"{text}():\n    return 1\n"


async def test_lines_that_have_moved_away_are_not_written_anew(model, orbit):
    tasks = exact("move", "a.py::a", "b.py"), task("a", False, target="a.py:1-2")
    result = await orbit.refactor(plan=plan(*tasks))
    assert ("took away a.py:1-2" in result.error, model.requests) == (True, [])
    assert "Nothing is proposed." in result.summary


async def test_a_task_may_work_on_a_definition_that_an_earlier_one_adds(project, model, orbit):
    added = code("def a():\n    return 0\n\n\ndef helper():\n    return 0\n")
    model.say(added, returning(1), "Return one at once.")
    tasks = (
        Task(target="a.py", instruction="Add helper"),
        task("a", False, target="a.py::helper"),
        Task(action="document", target="a.py::helper"),
    )
    await orbit.apply(await orbit.refactor(plan=plan(*tasks)))
    assert project.read("a.py").endswith('"""Return one at once."""\n    return 1\n')


@needs_sandbox
@pytest.mark.parametrize(
    "other", [exact("rename", "b.py::b", "two"), Task(action="document", target="b.py::b")]
)
async def test_a_checked_task_that_fails_takes_nothing_with_it(model, orbit, other):
    model.say(lambda r: returning(2)(r) if "def a" in json.dumps(r) else "Return zero at once.")
    result = await orbit.refactor(plan=plan(task("a"), other))
    assert (result.files, states(result)) == (["b.py"], {"a": "failed", "2": "written"})


@needs_sandbox
async def test_work_that_never_reached_the_proposal_is_not_called_done(model, orbit):
    hanging = Scripted(["Return"], hold=threading.Event())
    model.say(returning(1), "Return zero at once.", hanging)
    sites = [Task(action="document", target=f"{name}.py::{name}") for name in "bc"]
    run = orbit.refactor(plan=plan(task("a"), *sites))
    async for event in run:
        if isinstance(event, Stepped) and (event.task.id, event.task.state) == ("3", "running"):
            run.cancel()
    result = await run
    assert (result.files, list(states(result).values())) == (["a.py"], ["done", *["waiting"] * 2])


@needs_sandbox
def test_an_applied_part_of_a_plan_says_how_to_go_on(project, model):
    model.say(wrong_for("b"))
    text = plan(task("a"), task("b"))
    said = project.cli("refactor", "--plan", "-", "--apply", stdin=text).stderr
    assert ("to try the rest, undo it" in said, "keeps what is finished" in said) == (True, False)
    assert project.cli("runs", "undo").returncode == 0
    model.requests.clear()
    assert (project.cli("runs", "resume").returncode, model.requests) == (0, [])


async def test_a_long_plan_on_one_file_keeps_every_tasks_work(project, orbit):
    project.write("e.txt", "".join(f"old{n}\n" for n in range(150)))
    tasks = [Task(action="replace", target="e.txt", word=f"old{n}", to="new") for n in range(150)]
    await orbit.apply(await orbit.refactor(plan=plan(*tasks)))
    assert project.read("e.txt") == "new\n" * 150
