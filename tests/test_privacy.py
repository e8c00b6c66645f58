"""What must not get out of a project, and what a project must not make Orbit do."""

import hashlib
import io
import json
import logging
import os
import re
import stat
import sys

import mcp
import pytest
import tomlkit
from acp import schema

from orbit_lsp import Orbit
from orbit_lsp.cli import main
from orbit_lsp.cli.arguments import parser
from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.layering import load_settings
from orbit_lsp.core.printing import harmless
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.models.host.client import host_service
from orbit_lsp.models.hub import catalogue
from orbit_lsp.runs.services import indexer_service
from orbit_lsp.workspace import git
from orbit_lsp.workspace.masking import Mask, values_in
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.snapshot import Snapshot
from tests.conftest import ORBIT, QUIET_SETTINGS
from tests.support.acp_editor import Editor
from tests.support.agent import Script
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.editing import editor_on, span
from tests.support.gateway import Webhook, serving, until
from tests.support.leaks import files_holding
from tests.support.model_server import Scripted, code

MARKER = "Zq7marker"
CODES = "\x1b]0;title\x07\x9b2J"
KEY_LINE = f'PASSWORD = "{MARKER}source"'
LOGIN = '''\
from settings import PASSWORD


def login(user):
    """Names the user.

    >>> login("ann")
    'ann'
    """
    return user + PASSWORD
'''
MENDED = 'def login(user):\n    """Names the user.\n\n    >>> login("ann")\n    \'ann\'\n    """\n    return user\n'
LOGIN_TESTS = f"""\
import os
from pathlib import Path

import pytest

from login import login


@pytest.mark.parametrize("given", [login("")])
def test_login(given):
    seen = [str(os.environ)]
    for name in (".env", "id_rsa", "linked/note.txt", ".git/config", "tests/.env"):
        seen += [Path(name).read_text()] if Path(name).exists() else []
    assert given == "", {CODES!r} + " ".join(seen)
"""


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def marked(project, monkeypatch):
    """Every secret of this project holds the marker."""
    project.write(".env", f"DB_PASS={MARKER}env\n")
    project.write("tests/.env", f"NAME={MARKER}tests  # For the tests.\n")
    project.write("id_rsa", f"{MARKER}rsa\n")
    project.write("private/plans.py", f"def login_plans(): return '{MARKER}ignored'\n")
    project.write(".orbitignore", "private/\r\n".encode("utf-16"))
    project.write("../outside/note.txt", f"login {MARKER}outside\n")
    (project.root / "linked").symlink_to("../outside")
    (project.root / "AGENTS.md").symlink_to("../outside/note.txt")
    project.write("settings.py", f"{KEY_LINE}\n")
    project.write("login.py", LOGIN)
    project.write("test_login.py", LOGIN_TESTS)
    project.write(f"odd{CODES}.py", f"from login import login\n\nlogin('a')  # {CODES}\n")
    project.write("docs/AGENTS.md", f"- Always be brief.{CODES}\n")
    project.commit_all()
    project.git("remote", "add", "origin", f"https://me:{MARKER}remote@example.org/ws.git")
    project.write(".env", f"DB_PASS={MARKER}changed\n")
    monkeypatch.setenv("DEPLOY_TOKEN", f"{MARKER}variable")
    monkeypatch.setenv("ORBIT_API_KEY", f"{MARKER}key")
    set_trusted(project.root, True)
    return project


@needs_sandbox
def test_no_command_lets_a_secret_or_a_control_code_out(marked, model, home, tmp_path, monkeypatch):
    hook, screen, out = Webhook(), Screen(), tmp_path / "reports"
    with (home / "config.toml").open("a") as settings:
        settings.write(f'[notify]\nurls = ["{hook.url}"]\nafter = 0\ncode = true\n')
        settings.write('[speech]\nengine = "none"\n[hunt]\nrepair_seconds = 0\n')
    folders.data().chmod(0o755)
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(logging, "lastResort", logging.lastResort)

    def orbit(*arguments):
        return main.run(parser().parse_args([*arguments, "-C", str(marked.root)]))

    check = ["--check", PYTEST]
    model.say(f"It logs in.{CODES}")
    looks = [("grep", "text", "PASS"), ("read", "target", ".env"), ("list", "folder", "linked")]
    model.tools = [{"tool": tool, key: value} for tool, key, value in looks] + [{"tool": "changes"}]
    assert orbit("ask", "What is the password?") == 0
    shell = "cat .env private/* linked/* tests/.env; env | grep marker; python3 -c 'import settings as s; print(s.PASSWORD)'"
    model.tools = [{"tool": "shell", "command": shell}]
    assert orbit("ask", "Run it.") == 0
    for arguments in (
        ["index"],
        ["index", "--tree"],
        ["search", "login password"],
        ["explain", "settings.py"],
        ["refactor", "Rename login.py::login to enter", "--no-check"],
        ["memory", "list"],
        ["status"],
        ["doctor"],
    ):
        assert orbit(*arguments) == 0, screen.getvalue()
    for target in (".env", "private/plans.py", "linked/note.txt", f"gone{CODES}.py"):
        assert orbit("explain", target) == 2
    model.say(code(MENDED.replace("return user", f"return PASSWORD * 2  # {CODES}")))
    assert orbit("edit", "login.py::login", "Return the password", *check) == 1
    greet = "def greet():\n    return PASSWORD\n"
    marked.write("greet.py", f"from settings import PASSWORD\n\n\n{greet}")
    model.say(code(greet := greet.replace(":\n", ':\n    """Greets."""\n')))
    assert orbit("document", "greet.py::greet", "--no-check") == 0
    model.say(code(greet.replace("PASSWORD", "PASSWORD * 2")))
    assert orbit("refine", "Return it twice", "--no-check") == 0
    model.say(code("def test_it():\n    assert greet() == ''\n"))
    assert orbit("tests", "greet.py::greet", *check) == 1
    model.say(code("def test_it():\n    assert PASSWORD == ''\n"))
    assert orbit("tests", "settings.py", *check) == 1
    model.say(code(MENDED))
    assert orbit("fix", *check) == 0
    for action in (["list"], ["show"], ["evidence"], ["report", "--out", str(out)]):
        assert orbit("runs", *action) == 0
    orbit("hunt", "login.py", "--out", str(out), *check)
    logging.lastResort.handle(logging.makeLogRecord({"msg": f'token = "{MARKER}log"{CODES}'}))
    hook.stop()

    shown, sent = screen.getvalue(), json.dumps([model.requests, model.routings, hook.received])
    assert "contradicts its documented example" in shown and "\ufffd]0;title" in shown
    assert "«hidden»" in str(model.prompts)
    assert len(hook.received) >= 6
    assert not {"\x07", "\x9b"} & set(shown) and "\x1b]" not in shown
    assert MARKER not in shown and MARKER not in sent
    assert files_holding(MARKER, home, out) == files_holding(MARKER.lower(), home) == []
    sockets = list(folders.sockets().glob("*.sock"))
    assert sockets
    for private in (folders.data(), folders.cache(), *sockets, *home.rglob("*.sqlite")):
        assert not stat.S_IMODE(private.stat().st_mode) & 0o077, private


@pytest.fixture
def unmarked(marked, model, home):
    """Asserts that no secret is in what a front said, in a prompt or in Orbit's folders."""
    marked.write("orbit.toml", tomlkit.dumps({"check": PYTEST, "linters": [], "formatters": {}}))

    def check(*said):
        assert model.requests
        assert re.findall(f".{{0,200}}{MARKER}", repr([said, model.requests, model.routings])) == []
        assert files_holding(MARKER, home) == files_holding(MARKER.lower(), home) == []

    return check


@needs_sandbox
async def test_an_editor_lets_no_secret_out(marked, model, unmarked):
    async with editor_on(marked) as editor:
        secret, settings, login = map(editor.open, (".env", "settings.py", "login.py"))
        editor.type(secret, f"DB_PASS={MARKER}unsaved\n")
        editor.type(settings, f'PASSWORD = "{MARKER}typed"\n')
        model.say("It is a password.")
        refused, explained = [
            await editor.command("explain", uri=uri, range=span(0), wait=True)
            for uri in (secret, settings)
        ]
        found = await editor.command("search", instruction="password")
        model.say(code(MENDED))
        fixed = await editor.command("fix", uri=login, anywhere=True, wait=True)
    assert "holds secrets" in refused["error"]
    assert (explained["status"], fixed["verdict"]) == ("answered", "passed")
    unmarked(refused, explained, found, fixed, editor.client.messages, editor.client.log_messages)


@needs_sandbox
def test_the_gateway_lets_no_secret_out(marked, model, unmarked):
    with serving(marked.root) as gateway:

        def run(kind, target):
            begun = gateway.http.post("/api/runs", json={"kind": kind, "target": target}).json()
            page = f"/api/runs/{begun['id']}"
            until(lambda: gateway.http.get(page).json()["status"] != "running")
            shown = gateway.http.get(page).json()
            hashes = [item["hash"] for item in shown["evidence"]]
            return shown, [gateway.http.get(f"{page}/evidence/{h}").json() for h in hashes]

        model.say("It is a password.")
        refused, explained = (run("explain", target)[0] for target in (".env", "settings.py"))
        model.say(code(MENDED))
        fixed, outputs = run("fix", "login.py::login")
        chat = {"model": "orbit", "messages": [{"role": "user", "content": "The password?"}]}
        chats = [gateway.http.post("/v1/chat/completions", json=chat | {KEY_LINE: 1})]
        model.say(Scripted([], status=401, body={"error": f"Not {MARKER}key, for {KEY_LINE}"}))
        chats += [gateway.http.post("/v1/messages", json=chat | {"max_tokens": 9})]
        log = gateway.log.read_text()
    assert [reply.status_code for reply in chats] == [200, 502] and "have no effect" in log
    assert "holds secrets" in refused["error"] and "«hidden»" in str(outputs)
    assert (explained["status"], fixed["verdict"]) == ("answered", "passed")
    unmarked(refused, explained, fixed, outputs, log, [reply.text for reply in chats])


@needs_sandbox
async def test_the_mcp_server_lets_no_secret_out(marked, model, unmarked):
    start = mcp.StdioServerParameters(
        command=ORBIT, args=["mcp"], env=dict(os.environ), cwd=marked.root
    )
    model.say(code(MENDED))
    async with mcp.Client(start) as client:
        found = await client.call_tool("search", {"query": "login password"})
        checked, fixed = [await client.call_tool(name) for name in ("check", "fix")]
        refused = await client.call_tool("fix", {"target": ".env"})
    assert found.structured_content["hits"] and refused.is_error
    assert [r.structured_content["verdict"] for r in (checked, fixed)] == ["failed", "passed"]
    unmarked(found, checked, fixed, refused)


@needs_sandbox
async def test_an_acp_session_lets_no_secret_out(marked, model, unmarked, capfd):
    def attached(uri, text):
        resource = schema.TextResourceContents(uri=uri, text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)

    async with Editor(marked).opened() as editor:
        editor.buffers["settings.py"] = f'PASSWORD = "{MARKER}typed"\n'
        mistaken = {"jsonrpc": "2.0", "method": "session/cancel", "params": {"text": KEY_LINE}}
        editor.process.stdin.write(f"{json.dumps(mistaken)}\n".encode())
        model.say("It is a password.")
        secret = attached(marked.uri(".env"), marked.read(".env"))
        refused = await editor.prompt("What is in", secret)
        explained = await editor.prompt("/explain", editor.mention("settings.py"))
        model.say(code(MENDED))
        fixed = await editor.prompt("/fix", answers=["Apply"])
    assert "holds secrets" in refused and "It is a password." in explained and "Applied" in fixed
    unmarked(editor.updates, editor.asked, capfd.readouterr())


async def test_the_services_log_no_secret_even_when_they_fail(marked, home, tiny_model):
    (home / "config.toml").write_text(f'model = "{tiny_model}"\nattempts = 1\n{QUIET_SETTINGS}')
    async with Orbit(marked.root) as orbit:
        edit = await orbit.edit("settings.py", "Use the variable DB_PASS", check=False)
        assert edit.metrics.generated_tokens and await orbit.search("login password")
    for service, method, field in (
        (host_service(), "generate", "request"),
        (indexer_service(marked.root), "update", "embedding"),
    ):
        with pytest.raises(OrbitError, match="Its log is") as failure:
            await service.call(method, {field: {KEY_LINE + CODES: 1}})
        assert MARKER not in str(failure.value)
    logs = [file.read_text() for file in folders.cache().glob("*.log")]
    assert [('PASSWORD = "«' in log, "\x1b" in log) for log in logs] == [(True, False)] * 2
    assert files_holding(MARKER, home) == files_holding(MARKER.lower(), home) == []


def test_a_carriage_return_cannot_hide_code_in_a_comment():
    assert harmless("# Note.\rrun()\r\nnext\r") == "# Note.\ufffdrun()\nnext"


BODY = "\n".join(["MIIE" + "Zq7marker" * 7] * 3)


@pytest.mark.parametrize(
    "text",
    [
        f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n{BODY}\n-----END RSA",
        f"-----BEGIN PRIVATE KEY-----\n{BODY}",
        'headers = {"Authorization": "Bearer Zq7markerZq7marker"}',
        "https://hooks.slack.com/services/T0000/B0000/Zq7markerZq7marker",
        'os.getenv("DB_PASSWORD", "Zq7marker")',
        'config["password"] = b"Zq7marker"',
        'if password == "Zq7marker":',
        'STRIPE_KEY = "Zq7markerZq7marker"',
        "<password>Zq7marker</password>",
        "password: Zq7marker1  # Production.",
    ],
)
def test_forms_of_key_are_concealed_and_come_back(text):
    assert MARKER not in conceal(text)
    assert reveal(conceal(text), text) == text


@pytest.mark.parametrize(
    "text",
    [
        'SORT_KEY = "column_12"',
        'names = ["token", "sha256sum"]',
        "A basic implementation_of_it",
        'HEAD = "-----BEGIN PRIVATE KEY-----"\n\n\ndef is_key(text):\n    return text.startswith(HEAD)\n',
    ],
)
def test_ordinary_code_is_not_concealed(text):
    assert conceal(text) == text


def test_a_key_is_followed_through_imports(project):
    project.write("test_app.py", "import app\n")
    project.write("app.py", "from conf import KEYS\n")
    project.write("conf/__init__.py", f'KEYS = {{"api_key": "{MARKER}"}}\n')
    mask = Mask(Snapshot(project.root))
    mask.follow(output := f"test_app.py:3: got {MARKER}")
    assert mask(output) == "test_app.py:3: got " + conceal(f'token = "{MARKER}"')[9:-1]


@pytest.mark.parametrize("gap", ["...", "[12 chars]"])
def test_both_ends_of_a_shortened_secret_are_hidden(project, gap):
    mask = Mask(Snapshot(project.root), ["abcdefghijklmnopqrstuvwxyz"])
    assert mask(f"'abcdefg{gap}uvwxyz' != 'ab{gap}z'") == f"'«hidden»{gap}«hidden»' != 'ab{gap}z'"


def test_the_values_of_a_secret_file(project):
    text = 'A=one two  # Note.\r\nexport B=\'x#y\'\r\n"c": "z",\r\nalone=\r\n'
    assert values_in(project.write(".env", text.encode("utf-16"))) == [
        "one two",
        "x#y",
        "z",
        "alone=",
    ]
    os.mkfifo(project.root / "piped.env")
    assert values_in(project.root / "piped.env") == []


def test_only_the_listed_settings_need_no_trust(project):
    carried = {
        "model": "someone/model",
        "projector": "someone/projector",
        "base_url": "http://example.org",
        "api_key_env": "HOME",
        "check": "make",
        "linters": ["make"],
        "formatters": {".py": "make"},
        "workers": ["claude"],
        "planner": "claude",
        "local_servers": ["http://example.org"],
        "mcp": {"own": {"command": ["make"]}},
        "agents": {"own": {"command": ["make"]}},
        "profiles": {"own": {"model": "someone/model"}},
        "embedding": {"model": "someone/model"},
        "completion": {"enabled": False, "model": "someone/model"},
        "sandbox": {"network": True},
        "notify": {"urls": ["json://example.org"]},
        "speech": {"program": "make"},
    }
    usual, _ = load_settings(project.root)
    for name in ("orbit.toml", "orbit.local.toml"):
        project.write(name, tomlkit.dumps(carried))
    assert load_settings(project.root, editor=carried)[0] == usual
    set_trusted(project.root, True)
    assert load_settings(project.root)[0].mcp["own"].command == ["make"]
    restricted, notices = load_settings(project.root, flags={"restricted": True})
    assert restricted == usual.model_copy(update={"restricted": True, "check": False})
    assert "restricted mode" in notices[0]


def test_a_file_does_not_stand_in_for_a_repository_of_the_hub(project, monkeypatch):
    file = project.write("someone/model", "GGUF")
    monkeypatch.chdir(project.root)
    assert catalogue.lookup("someone/model").repository == "someone/model"
    assert catalogue.lookup("./someone/model") == file


async def test_an_editor_in_restricted_mode_has_no_program_started(project, model, home, tmp_path):
    started = tmp_path / "started"
    program = json.dumps(["touch", str(started)])
    (home / "config.toml").write_text(
        f'workers = ["own"]\n[embedding]\nenabled = false\n[mcp.own]\ntimeout = 1\ncommand = {program}\n'
        f"[agents.own]\ncommand = {program}\n"
    )
    project.write("a.py", "x = 1\n")
    set_trusted(project.root, True)
    model.say("So.", code("x = 2\n"))
    async with editor_on(project) as editor:
        uri, notify = editor.open("a.py"), editor.client.protocol.notify
        notify("orbit/configure", {"settings": {"restricted": True, "base_url": "mistyped"}})
        await editor.command("ask", instruction="What is x?", wait=True)
        edit = await editor.command("edit", uri=uri, instruction="2", check="true", wait=True)
        assert (edit["verdict"], started.exists()) == ("unchecked", False)
        assert '"shell"' not in json.dumps(model.routings)
        notify("orbit/configure", {"settings": {"workers": ["default"]}})
        await editor.command("ask", instruction="What is x?", wait=True)
    assert started.exists()


def test_git_does_not_fetch_what_a_partial_clone_lacks(project, tmp_path):
    project.write("a.py", "x = 1\n")
    project.commit_all()
    tree = project.git("rev-parse", "HEAD^{tree}").strip()
    (project.root / ".git/objects" / tree[:2] / tree[2:]).unlink()
    project.git("config", "remote.origin.url", str(tmp_path))
    project.git("config", "remote.origin.promisor", "true")
    project.git("config", "remote.origin.uploadpack", f"touch {tmp_path}/ran; false")
    assert git.ask(project.root, "log", "-1", "--format=", "--name-only") == ""
    assert not (tmp_path / "ran").exists()


def test_a_git_index_cannot_list_a_file_outside(project):
    project.write("a.py", "")
    project.write("zz/note.txt", "")
    project.write("../note.txt", MARKER)
    project.commit_all()
    index = project.root / ".git/index"
    entries = index.read_bytes()[:-20].replace(b"zz/note", b"../note")
    index.write_bytes(entries + hashlib.sha1(entries).digest())
    assert "../note.txt" in project.git("ls-files")
    assert Snapshot(project.root).files() == ["a.py", "zz/note.txt"]


async def test_a_model_cannot_plan_orbits_own_settings(project, model, orbit):
    project.write("a.py", "x = 1\n")
    names = ("orbit.toml", "sub/.orbitignore", "notes.txt")
    tasks = [{"action": "create", "target": name, "instruction": "Write it"} for name in names]
    model.say(
        lambda request: json.dumps(
            {"tasks": tasks} if "tasks" in str(request["response_format"]) else {"kind": "other"}
        )
    )
    result = await orbit.refactor("Create a file of notes", plan_only=True)
    assert [task.title.split()[1] for task in result.tasks] == ["notes.txt"]
    result = await orbit.refactor("Create a file of notes, and orbit.toml", plan_only=True)
    assert [task.title.split()[1] for task in result.tasks] == ["orbit.toml", "notes.txt"]


async def test_an_agent_cannot_slip_in_orbits_own_settings(project, tmp_path):
    project.write("a.py", "x = 1\n")
    steps = [["write", "orbit.toml", 'check = "make"\n'], ["write", "a.py", "x = 2\n"]]
    agents = {"own": Script(tmp_path, steps).settings}
    async with Orbit(project.root, agents=agents, workers=["own"]) as orbit:
        result = await orbit.refactor("Tidy up", check=False)
    assert (result.files, "governs Orbit" in str(result.notes)) == (["a.py"], True)
