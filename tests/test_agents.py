"""Outside agents as workers, with a scripted agent in a real process."""

import asyncio
import json
import os
import stat
import tempfile
from pathlib import Path
from secrets import randbelow

import psutil
import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OverBudget, UsageError
from orbit_lsp.core.events import Notice, Progress, Question
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.runs.doctor import examine
from orbit_lsp.workers.agents.visit import run_agent
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from tests.conftest import ORBIT, Project
from tests.support.agent import Script
from tests.support.checking import CART, KIND, PYTEST, needs_sandbox, write_cart
from tests.support.model_server import code

BETTER = CART.replace("sum(prices)", "sum(prices, 0)")
IMPROVES = ["write", "cart.py", BETTER]
KEY = "sk-" + "a1B2" * 8


class Visitor:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        self.events, self.questions, self.answer = [], [], None
        self.ledger = Ledger(10_000)

    async def approve(self, text, options):
        self.questions.append((text, options))
        return self.answer

    async def __call__(self, *steps, draft=None, prompt="Do it.", **settings):
        self.script = Script(self.folder, steps, **settings)
        agent = AgentSettings(**self.script.settings)
        draft = draft or Draft(Snapshot(self.project.root))
        change = await run_agent(
            "bot", agent, draft, prompt, self.approve, self.events.append, self.ledger
        )
        return {file.path: file.after for file in change}


@pytest.fixture
def visit(project, tmp_path):
    write_cart(project)
    return Visitor(project, tmp_path)


def with_agent(project, script, *others, **options):
    return Orbit(project.root, agents={"bot": script.settings}, workers=["bot", *others], **options)


async def test_the_copy_holds_what_orbit_may_read_as_the_run_sees_it(visit, project, tmp_path):
    for name in (".env", "build/out.py", "private.py", "old.py", "gone.py", ".claude/hooks.json"):
        project.write(name, "x = 1\n")
    project.write(".gitignore", "build/\n")
    project.write(".agentignore", "private.py\n")
    project.write("keys.py", f"KEY = '{KEY}'\n")
    (project.root / "link").symlink_to(tmp_path)
    project.commit_all()
    draft = Draft(Snapshot(project.root, {"cart.py": "unsaved = 1\n"}))
    draft.move("old.py", "new.py")
    draft.delete("gone.py")
    steps = ["shell", "find . -mindepth 1 | sort"], ["shell", "cat cart.py keys.py"]
    change = await visit(*steps, ["write", "new.py", "x = 2\n"], draft=draft)
    listed, texts = visit.script.met("shell")
    names = ".agentignore .gitignore cart.py keys.py new.py test_cart.py"
    assert listed.split() == [f"./{name}" for name in names.split()]
    assert texts.startswith("unsaved = 1\nKEY = '«")
    assert change == {"gone.py": None, "new.py": "x = 2\n"}
    assert not Path(visit.script.met("cwd")[0]).exists()


async def test_a_workspace_past_the_limit_is_refused_at_once(visit, project):
    with project.write("data.bin", b"").open("wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(UsageError, match=r"add to \.agentignore"):
        await visit()
    assert not visit.script.met("cwd")


async def test_a_trusted_workspace_brings_its_settings_for_agents(visit, project):
    project.write(".claude/settings.json", "{}\n")
    set_trusted(project.root, True)
    await visit(["read", ".claude/settings.json"])
    assert visit.script.met("read") == [{"content": "{}\n"}]
    assert "cart.py" in visit.script.met("beside")[0]


@pytest.mark.parametrize("wall", [True, False])
async def test_it_does_not_start_among_the_files_of_an_untrusted_workspace(visit, wall):
    assert await visit(IMPROVES, wall=wall) == {"cart.py": BETTER}
    assert visit.script.met("beside") == [[]]


async def test_bytes_that_the_agent_did_not_mean_to_change_survive(visit, project):
    project.write("dos.py", b"\xef\xbb\xbfa = 1\r\nb = 2\r\n")
    project.write("latin.py", b"# caf\xe9\na = 1\n")
    project.write("keys.py", f"KEY = '{KEY}'\n")
    change = await visit(
        ["write", "dos.py", "a = 1\nb = 3\nc = 4\n"],
        ["shell", "echo 'b = 2' >> latin.py; cp keys.py more.py"],
    )
    assert change == {
        "dos.py": "\ufeffa = 1\r\nb = 3\r\nc = 4\r\n",
        "latin.py": "# caf\udce9\na = 1\nb = 2\n",
        "more.py": f"KEY = '{KEY}'\n",
    }


async def test_litter_links_and_binaries_are_not_taken(visit, project, tmp_path):
    project.write(".gitignore", "build/\n")
    project.write(".github/old.yml", "")
    project.write("mine.py", "x = 1\n")
    project.commit_all()
    project.write(".git/info/exclude", "notes.md\n")
    project.write("notes.md", "mine\n")
    (outside := tmp_path / "outside.txt").write_text("private\n")
    litter = "build/a.py", "__pycache__/a.pyc", ".bot/log", ".claude/a.json", "run.log", ".env"
    wanted = ".editorconfig", ".github/new.yml", "pkg/new.py"
    change = await visit(
        *(["write", name, "x\n"] for name in (*litter, *wanted, "notes.md")),
        ["shell", f"ln -sf {outside} mine.py; printf 'a\\0b' > a.out; git init -q"],
        prompt="Add an .editorconfig, and no log.",
    )
    assert change == dict.fromkeys(wanted, "x\n")
    assert "mine.py (a link), a.out (no text that Orbit may change)." in visit.events[-1].message


async def test_all_of_gits_rules_count_unless_they_ignore_the_whole_workspace(visit, project):
    above = Project(project.root.parent)
    above.git("init", "-q")
    steps = [["write", name, "x\n"] for name in ("out/a.txt", ":(odd) [é].py")]
    above.write(".gitignore", "out/\n")
    assert list(await visit(*steps)) == [":(odd) [é].py"]
    above.write(".gitignore", "*\n")
    assert len(await visit(*steps)) == 2


async def test_what_a_proposal_cannot_hold_is_told(visit, project):
    for name in ("gone.png", "mine.png"):
        project.write(name, b"\0")
    project.write("old.sh", "true\n").chmod(0o755)

    async def meanwhile(*_):
        (project.root / "mine.png").unlink()
        return 1

    visit.approve = meanwhile
    change = await visit(
        ["ask", {}],
        ["write", "cart.py/a.py", "x\n"],
        ["shell", "echo : >> old.sh; echo : > new.sh; chmod +x new.sh; rm gone.png"],
        ["shell", "rm cart.py; mkdir cart.py; touch cart.py/a.py"],
    )
    assert change == {"new.sh": ":\n", "old.sh": "true\n:\n"}
    assert "Cannot write" in visit.script.met("write")[0]["message"]
    assert visit.events[-1].message == (
        "Left out of bot's work: cart.py (no text that Orbit may change), "
        "gone.png (binary, or too large), cart.py/a.py (another file is in its place), "
        "new.sh (only its mode: use chmod +x)."
    )


async def test_its_own_key_is_taken_into_no_file(visit, monkeypatch):
    monkeypatch.setenv("BOT_KEY", "plain-but-secret")
    monkeypatch.setenv("BOT_MODEL", "a-large-model")
    step = ["shell", "echo $BOT_KEY >> cart.py; echo $BOT_MODEL > model.txt"]
    assert await visit(step, env=["BOT_KEY", "BOT_MODEL"]) == {"model.txt": "a-large-model\n"}
    assert "cart.py (it holds the agent's key)" in visit.events[-1].message


async def test_an_exit_is_noticed_though_its_output_stays_open(visit):
    with pytest.raises(Exception, match="ended early: Oops"):
        await visit(["spawn", "sleep 100"], ["exit", "Oops"], wall=False, stall_timeout=60)


async def test_an_edit_made_meanwhile_is_not_taken_back(visit, project):
    async def meanwhile(*_):
        project.write("cart.py", CART + "# typed meanwhile\n")
        return 1

    visit.approve, draft = meanwhile, Draft(Snapshot(project.root))
    assert await visit(["ask", {}], IMPROVES, draft=draft) == {"cart.py": BETTER}
    assert draft.snapshot.read("cart.py") == CART


async def test_files_are_lent_only_inside_the_copy(visit, project, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("private\n")
    await visit(
        ["shell", f"ln -s {outside} link"],
        *(["read", name] for name in (str(outside), "link", "../x", "absent.py")),
        ["read", "cart.py", 2, 1],
        *(["write", name, "x"] for name in ("link", str(project.root / "cart.py"))),
    )
    *refused, absent, line = visit.script.met("read")
    assert all("outside the project" in r["message"] for r in refused + visit.script.met("write"))
    assert (absent["code"], line) == (-32002, {"content": "    return sum(prices)\n"})
    assert (outside.read_text(), project.read("cart.py")) == ("private\n", CART)


@pytest.mark.skipif(KIND not in ("overlay", "copy"), reason="The wall takes bubblewrap")
async def test_the_real_path_leads_to_the_copy(visit, project):
    project.write(".env", "TOKEN=1\n")
    project.write("node_modules/lib.js", "installed\n")
    project.commit_all()
    root = project.root
    change = await visit(
        ["shell", f"cat {root}/.env {root}/.git/HEAD; echo '# more' >> {root}/cart.py"],
        ["shell", "echo spoilt > node_modules/lib.js; cat node_modules/lib.js"],
    )
    assert visit.script.met("shell") == ["", "installed\n"]
    assert (change, project.read("cart.py")) == ({"cart.py": CART + "# more\n"}, CART)


async def test_keys_reach_it_only_by_name_and_never_its_log(visit, home, monkeypatch):
    monkeypatch.setenv("BOT_KEY", "plain-but-secret")
    monkeypatch.setenv("OTHER_KEY", "not for it")
    with pytest.raises(Exception, match=r"ended early: bad key \[BOT_KEY\]") as raised:
        await visit(["exit", f"bad key plain-but-secret {KEY}"], env=["BOT_KEY"])
    [env] = visit.script.met("env")
    assert "BOT_KEY" in env and not {"OTHER_KEY", "ORBIT_HOME"} & env.keys()
    log = home / "cache" / "agent-bot.log"
    assert str(log) in str(raised.value) and stat.S_IMODE(log.stat().st_mode) == 0o600
    assert log.read_text().startswith("bad key [BOT_KEY] «")


async def test_a_request_shows_what_was_said_of_its_call_earlier(visit):
    start = {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Clean up"}
    start |= {"kind": "execute", "rawInput": {"command": "make clean"}}
    assert await visit(["update", start], ["ask", {}], IMPROVES) == {}
    text = 'bot asks for permission (execute): Clean up\n{"command": "make clean"}'
    assert visit.questions == [(text, ["Refuse", "Allow"])]
    assert visit.script.met("ask") == ["reject_once"]
    assert Progress("bot: Clean up") in visit.events


@pytest.mark.parametrize(
    ("kind", "path", "shown"),
    [
        ("edit", "cart.py", None),
        ("delete", "cart.py", "In its copy: cart.py"),
        ("edit", "../cart.py", "OUTSIDE its copy: ../cart.py"),
        ("edit", ".claude/settings.json", "-a\n+b"),
    ],
)
async def test_allowed_kinds_are_granted_inside_the_copy_only(visit, kind, path, shown):
    diff = {"type": "diff", "path": path, "oldText": "a\n", "newText": "b\n"}
    await visit(["ask", {"kind": kind, "title": "Edit", "content": [diff]}], allow=["edit"])
    assert visit.script.met("ask") == ["reject_once" if shown else "allow_once"]
    assert shown in visit.questions[0][0] if shown else not visit.questions


async def test_a_file_that_is_replaced_whole_is_shown_as_a_diff(visit):
    await visit(["ask", {"content": [{"type": "diff", "path": "cart.py", "newText": BETTER}]}])
    assert "-    return sum(prices)\n+    return sum(prices, 0)" in visit.questions[0][0]


async def test_waiting_for_the_user_is_no_stall(visit):
    async def slowly(*_):
        await asyncio.sleep(3)
        return 1

    visit.approve = slowly
    assert await visit(["ask", {}], IMPROVES, stall_timeout=2) == {"cart.py": BETTER}


async def test_the_mode_is_set_or_nothing_is_sent(visit):
    await visit(mode="asking")
    assert visit.script.met("mode") == ["asking"]
    with pytest.raises(UsageError, match=r"no mode 'shy'.*offers asking"):
        await visit(mode="shy")
    assert not visit.script.met("prompt")


async def test_tokens_count_once_and_end_the_visit_when_spent(visit):
    context = {"sessionUpdate": "usage_update", "used": 500, "size": 99_000}
    usage = {"totalTokens": 900, "outputTokens": 100, "cachedReadTokens": 300}
    await visit(["update", context], ["end", {"usage": usage}])
    spent = visit.ledger.usage
    assert (spent.prompt_tokens, spent.cached_tokens, spent.generated_tokens) == (800, 300, 100)
    with pytest.raises(OverBudget):
        await visit(["update", context | {"used": 9500}], ["hang"])


async def test_an_agent_that_changes_nothing_is_quoted(visit):
    assert await visit(["say", "There is no such function."]) == {}
    assert visit.events[-1] == Notice("bot said: There is no such function.")


@pytest.mark.parametrize("wall", [True, False])
async def test_cancelling_leaves_no_process_and_no_copy(project, tmp_path, wall):
    write_cart(project)
    seconds = f"100.{randbelow(10**9)}"
    daemon = ["shell", f"setsid sleep {seconds} > /dev/null &"]
    script = Script(tmp_path, [daemon, ["hang"]], wall=wall)

    def alive():
        lines = [p.info["cmdline"] or [] for p in psutil.process_iter(["cmdline"])]
        return [line for line in lines if seconds in " ".join(line)]

    async with with_agent(project, script) as orbit:
        run = orbit.edit("cart.py::total", "Improve it", check=False)
        async with asyncio.timeout(60):  # The daemon may start after the agent has gone on.
            while not (script.met("hang") and ["sleep", seconds] in alive()):
                await asyncio.sleep(0.02)
        run.cancel()
        assert (await run).status == "cancelled"
    assert not alive() and not Path(script.met("cwd")[0]).exists()


@pytest.mark.skipif(KIND not in ("overlay", "copy"), reason="The wall takes bubblewrap")
async def test_an_agent_dies_with_a_killed_orbit(project, tmp_path, home):
    write_cart(project)
    command = (script := Script(tmp_path, [["hang"]])).settings["command"]
    (home / "config.toml").write_text(f"agents.bot.command = {json.dumps(command)}")
    line = [ORBIT, "edit", "cart.py", "Improve it", "--worker", "bot", "--no-check"]
    with psutil.Popen(line, cwd=project.root) as orbit:
        while not script.met("hang") and orbit.poll() is None:
            await asyncio.sleep(0.02)
        agent = next(p for p in orbit.children(recursive=True) if p.cmdline() == command)
        orbit.kill()
    assert not psutil.wait_procs([agent], timeout=30)[1]


async def test_the_copy_of_a_killed_run_is_cleared_away(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (stale := tmp_path / f"orbit.{os.getuid()}.{2**22 + 1}.x" / "ws").mkdir(parents=True)
    await visit()
    assert not stale.parent.exists()


@pytest.mark.parametrize(
    ("step", "cause", "told"),
    [
        (["fail", -32003, "Out of plan"], "quota", "Add credit"),
        (["say", "Error: you have hit your usage limit"], "quota", "usage limit"),
        (["fail", 429, "Slow down"], "rate limit", "Slow down. Try again later"),
        (["fail", -32603, "Prompt is too long"], "overflow", "smaller task"),
        (["end", {"stopReason": "max_tokens"}], "overflow", "ran out of tokens"),
        (["fail", -32000, "Who are you?"], "no access", "agents.bot.env"),
        (["fail", 400, "API key not valid"], "no access", "Sign in"),
        (["exit", "Segmentation fault"], "crash", "Segmentation fault. Its log is"),
        (["hang"], "stall", "agents.bot.stall_timeout"),
        (["end", {"stopReason": "refusal"}], "bad output", "refused the task"),
        (["end", {"stopReason": 7}], "bad output", "protocol"),
        (["write", "other.py", "x = 1\n"], "bad output", "other.py, outside the task's scope"),
        (["shell", "rm cart.py"], "bad output", "--allow-delete"),
    ],
)
async def test_each_failure_is_relayed_with_its_cause(project, model, tmp_path, step, cause, told):
    write_cart(project)
    model.say(code("def total(prices):\n    return sum(prices, 0)\n"))
    script = Script(tmp_path, [step], stall_timeout=2 if cause == "stall" else 60)
    async with with_agent(project, script, "default") as orbit:
        result = await orbit.edit("cart.py::total", "Start from zero", check=False)
    [decision] = result.decisions
    assert (decision.cause, decision.successor) == (cause, "default")
    assert told in decision.detail
    assert (result.status, result.files) == ("completed", ["cart.py"])


async def test_a_preset_that_is_missing_names_its_package(project, model, tmp_path, monkeypatch):
    write_cart(project)
    model.say("Hello")
    monkeypatch.setenv("PATH", str(tmp_path))
    async with Orbit(project.root, workers=["codex"]) as orbit:
        result = await orbit.edit("cart.py::total", "Improve it", check=False)
        found = await examine(orbit)
    assert result.bad_input and "npm install -g @agentclientprotocol/codex-acp" in result.error
    assert [f.message for f in found if f.level == "fault"] == [result.error]


async def test_an_edit_waits_for_permission_from_another_process(project, tmp_path):
    write_cart(project)
    (project.root / "cart.py").chmod(0o755)
    stray = [IMPROVES, ["write", "notes.md", "Done.\n"]]
    script = Script(tmp_path, stray, [["ask", {"title": "Edit cart.py"}], IMPROVES])
    async with with_agent(project, script) as orbit:
        run = orbit.edit("cart.py::total", "Start from zero", check=False)
        async for event in run:
            if isinstance(event, Question):
                async with Orbit(project.root) as other:
                    other.history.answer(run.id, event.options.index("Allow"))
        assert project.read("cart.py") == CART
        assert (await orbit.apply(await run)).files == ["cart.py"]
    first, second = script.met("prompt")
    assert "Start from zero" in first and "notes.md, outside the task's scope" in second
    assert project.read("cart.py") == BETTER and os.access(project.root / "cart.py", os.X_OK)


@needs_sandbox
async def test_a_fix_is_judged_by_the_check_and_not_by_the_agent(project, tmp_path):
    write_cart(project, CART.replace("sum(", "max("))
    wrong = [["write", "cart.py", CART.replace("sum(", "min(")], ["say", "All tests pass."]]
    script = Script(tmp_path, wrong, [IMPROVES])
    async with with_agent(project, script) as orbit:
        result = await orbit.fix(check=PYTEST)
    assert (result.verdict, result.files) == ("passed", ["cart.py"])
    first, second = script.met("prompt")
    assert "test_total" in first and "failed this check" in second


PLAN = """
[[tasks]]
id = "zero"
target = "cart.py::total"
instruction = "Start from zero"

[[tasks]]
id = "shop"
action = "create"
target = "shop.py"
instruction = "Use total"
after = ["zero"]
"""


async def test_a_task_of_a_plan_sees_the_work_before_it(project, tmp_path):
    write_cart(project)
    script = Script(tmp_path, [IMPROVES], [["read", "cart.py"], ["write", "shop.py", "x = 1\n"]])
    async with with_agent(project, script) as orbit:
        result = await orbit.refactor(plan=PLAN, check=False)
    assert (result.error, result.files) == (None, ["cart.py", "shop.py"])
    assert script.met("read") == [{"content": BETTER}]
    assert [task.worker for task in result.tasks] == ["bot", "bot"]
