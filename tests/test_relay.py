"""Handing work from one worker to the next, and budgets."""

import json
import threading

import pytest

from orbit_lsp import Orbit
from tests.support.checking import needs_sandbox
from tests.support.missions import (
    PYTHON,
    asked,
    hire,
    modules,
    plan,
    returning,
    serving,
    states,
    task,
)
from tests.support.model_server import Scripted, code

NAMES = "abcdef"


def refusal(status, message, **headers):
    return Scripted([], status=status, body={"error": {"message": message}}, headers=headers)


FAULTS = {
    "quota": refusal(429, "insufficient_quota"),
    "rate limit": refusal(429, "Slow down", **{"Retry-After": 120}),
    "overflow": refusal(400, "context_length_exceeded"),
    "crash": Scripted(["```python\ndef"], finish=None),
    "stall": Scripted(["```python\ndef"], hold=threading.Event()),
    "no access": refusal(401, "Bad key"),
    "bad output": Scripted(["```python\ndef (\n```"]),
    "failed checks": returning(2),
}


@pytest.fixture
def crew(project, home):
    modules(project, NAMES)
    servers = {"first": serving(returning(1)), "second": serving(returning(1))}
    hire(home, servers, stall_timeout=1.5)
    yield servers.values()
    for server in servers.values():
        server.stop()


def chain(checked=True):
    tasks = [task(n, checked, after=NAMES[:i][-1:] or ()) for i, n in enumerate(NAMES)]
    return plan(*tasks)


@needs_sandbox
@pytest.mark.parametrize("cause", FAULTS)
async def test_the_next_worker_finishes_a_mission_and_redoes_nothing(crew, orbit, cause):
    first, second = crew
    first.say(returning(1), returning(1), returning(1), FAULTS[cause])
    orbit.memory.add("Always keep functions short")
    result = await orbit.refactor(plan=chain())
    assert (result.verdict, set(states(result).values())) == ("passed", {"done"})
    assert [report.worker for report in result.tasks] == ["first"] * 3 + ["second"] * 3
    assert asked(second) == ["d", "e", "f"]
    decision = result.decisions[0]
    assert (decision.task, decision.cause, decision.successor) == ("d", cause, "second")
    is_about_one_task = cause in ("overflow", "bad output", "failed checks")
    assert ("f" in asked(first)) == is_about_one_task
    told = second.prompts[0]
    assert "Count from one" in told and "Finished already: edit c.py" in told
    assert "Always keep functions short" in told
    assert ("d is not one" in told) == (cause == "failed checks")


@pytest.mark.parametrize("method", ["edit", "explain", "ask", "fix", "sweep"])
async def test_every_kind_of_run_is_relayed_from_a_dead_server(crew, orbit, method):
    first, second = crew
    first.stop()
    if method in ("explain", "ask", "sweep"):
        second.say("Return zero at once.")
    run = {
        "edit": lambda: orbit.edit("a.py", "Return one"),
        "fix": lambda: orbit.fix("a.py", "It is zero"),
        "explain": lambda: orbit.explain("a.py"),
        "ask": lambda: orbit.ask("What is a?"),
        "sweep": lambda: orbit.refactor("Add docstrings to all functions"),
    }[method]()
    result = await run
    assert (result.error, [d.cause for d in result.decisions]) == (None, ["crash"])


@needs_sandbox
@pytest.mark.parametrize("method", ["edit", "plan"])
async def test_a_failed_whole_check_goes_to_the_next_worker_with_its_evidence(crew, orbit, method):
    first, second = crew
    first.say(returning(2))
    check = f'{PYTHON} -c \'import a; assert a.a() < 2, "too " + "big"\''
    if method == "edit":
        result = await orbit.edit("a.py", "Return one", check=check)
    else:
        result = await orbit.refactor(plan=plan(task("a", False)), check=check)
    assert (result.verdict, len(first.requests)) == ("passed", 3)
    assert "too big" in second.prompts[0]


async def test_a_worker_that_is_not_listed_gets_nothing(project, crew):
    first, second = crew
    first.say(FAULTS["quota"])
    async with Orbit(project.root, workers=["first"], base_url=second.url) as orbit:
        result = await orbit.refactor(plan=chain(False))
    assert ("quota is spent" in result.error, second.seen) == (True, [])


async def test_an_untrusted_workspace_names_no_worker(project, crew, orbit):
    first, second = crew
    project.write("orbit.toml", 'workers = ["second"]\nplanner = "second"\n')
    await orbit.edit("a.py", "Return one")
    assert (len(first.requests), second.seen) == (1, [])


async def test_a_model_named_for_one_run_goes_first(project, crew):
    first, second = crew
    async with Orbit(project.root, profile="second") as orbit:
        await orbit.edit("a.py", "Return one")
    assert (first.seen, len(second.requests)) == ([], 1)


async def test_an_unknown_worker_is_named(project, crew):
    result = json.loads(project.cli("edit", "a.py", "x", "--worker", "frist", "--json").stdout)
    assert (result["bad_input"], "Did you mean 'first'" in result["error"]) == (True, True)


async def test_planning_can_have_its_own_model(project, crew):
    first, second = crew
    edit = {"action": "edit", "target": "a.py", "instruction": "Return one"}
    second.say(json.dumps({"kind": "other"}), json.dumps({"tasks": [edit]}))
    async with Orbit(project.root, planner="second") as orbit:
        assert (await orbit.refactor("Tidy a.py")).files == ["a.py"]
    assert (asked(first), all("response_format" in r for r in second.requests)) == (["a"], True)


async def test_the_last_worker_sits_out_a_rate_limit(project, crew):
    first, _ = crew
    first.say(refusal(429, "Slow down", **{"Retry-After": 1}), returning(1))
    async with Orbit(project.root, workers=["first"]) as orbit:
        result = await orbit.refactor(plan=plan(task("a", False)))
    assert (result.files, result.decisions[0].successor) == (["a.py"], "first")


async def test_the_token_budget_is_hard_and_a_resumed_run_can_have_more(project, crew):
    first, second = crew
    async with Orbit(project.root, token_budget=600) as orbit:
        result = await orbit.refactor(plan=chain(False))
    spent = result.metrics.prompt_tokens + result.metrics.generated_tokens
    assert ("600 tokens ran out" in result.error, 0 < spent <= 600, second.seen) == (True, True, [])
    assert all(request["max_tokens"] < 600 for request in first.requests)
    done = json.loads(project.cli("runs", "resume", "--tokens", "9000", "--json").stdout)
    assert (len(done["files"]), asked(first)) == (6, list(NAMES))
    assert done["metrics"]["generated_tokens"] == 6 * 7


@pytest.mark.parametrize(
    "counts",
    [
        {"timings": {"draft_n": 9, "draft_n_accepted": 4}},
        {
            "metrics": {
                "speculative_decoding": {"num_draft_tokens": 9, "num_accepted_draft_tokens": 4}
            }
        },
    ],
)
async def test_status_shows_the_workers_and_a_servers_own_drafts(project, crew, orbit, counts):
    first, second = crew
    choice = {"message": {"content": code("def a():\n    return 1\n")}, "finish_reason": "stop"}
    first.say(Scripted([], body={"choices": [choice], "usage": {"prompt_tokens": 5}} | counts))
    await orbit.edit("a.py", "Return one")
    status = project.cli("status").stdout
    assert (
        "4 of 9 drafted tokens accepted" in status and f"second: scripted at {second.url}" in status
    )


async def test_the_time_budget_ends_a_run(project, crew):
    first, _ = crew
    first.say(Scripted([code("def a():\n    return 1\n")], hold=threading.Event()))
    async with Orbit(project.root, workers=["first"], time_budget=0.5) as orbit:
        assert "0.5 s ran out" in (await orbit.edit("a.py", "Return one")).error


async def test_workers_named_for_one_run_also_replace_the_planner(project, home, crew):
    first, second = crew
    (home / "config.toml").write_text('planner = "second"\n' + (home / "config.toml").read_text())
    edit = {"action": "edit", "target": "a.py", "instruction": "Return one"}
    first.say(json.dumps({"kind": "other"}), json.dumps({"tasks": [edit]}), returning(1))
    async with Orbit(project.root, workers=["first"]) as orbit:
        assert ((await orbit.refactor("Tidy a.py")).files, second.seen) == (["a.py"], [])


async def test_a_profile_called_default_does_not_stand_in_for_the_chosen_one(project, home, crew):
    first, second = crew
    with (home / "config.toml").open("a") as config:
        config.write(f'[profiles.default]\nbase_url = "{first.url}"\n')
    async with Orbit(project.root, profile="second") as orbit:
        await orbit.edit("a.py", "Return one")
    assert (first.seen, len(second.requests)) == ([], 1)


async def test_an_outage_that_hits_every_slot_counts_once(project, model):
    modules(project, NAMES)
    events = [{"choices": []}, {"error": {"message": "Out of memory", "code": 500}}]
    outage = Scripted([], events=events, hold=threading.Barrier(3))
    model.say(outage, outage, outage, returning(1))
    tasks = [task(name, False, alone=True, done="x") for name in "abc"]
    later = [task(name, False, alone=True, scope=["a.py", "b.py", "c.py"]) for name in "de"]
    async with Orbit(project.root, slots=3, retries=0) as orbit:
        result = await orbit.refactor(plan=plan(*tasks, *later))
    assert (result.files, states(result)["a"]) == (["d.py", "e.py"], "failed")


async def test_calls_in_flight_do_not_use_up_the_budget(project, model):
    modules(project, NAMES)
    model.say(returning(1))
    text = plan(*(task(name, False) for name in NAMES))
    async with Orbit(project.root) as orbit:
        metrics = (await orbit.refactor(plan=text)).metrics
    budget = metrics.prompt_tokens + metrics.generated_tokens + 200
    async with Orbit(project.root, slots=6, token_budget=budget) as orbit:
        assert len((await orbit.refactor(plan=text)).files) == 6


async def test_replies_that_never_end_count_against_the_budget(crew, orbit):
    first, second = crew
    first.say(Scripted(["word " * 400], hold=threading.Event()))
    second.say(FAULTS["quota"])
    once = (await orbit.edit("a.py", "Return one")).metrics.generated_tokens
    assert (await orbit.resume()).metrics.generated_tokens == 2 * once >= 800
