"""What a check can and cannot do, on files and loopback servers that each test sets up."""

import asyncio
import os
import py_compile
import shlex
import socket
import sys
import time
from secrets import token_hex

import psutil
import pytest

from orbit_lsp.checks.sandbox import walls
from orbit_lsp.checks.sandbox.process import run_process
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.settings import SandboxSettings
from tests.support.checking import KIND, PYTHON, change_of, needs_sandbox, sandbox_for
from tests.support.editing import until
from tests.support.model_server import ModelServer

pytestmark = needs_sandbox

WALLED = [KIND, *["copy"] * (KIND == "overlay")]
walled = pytest.mark.parametrize("kind", WALLED)
any_kind = pytest.mark.parametrize("kind", [*WALLED, "none"])


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def listener():
    yield (server := ModelServer())
    server.stop()


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


async def run(project, kind, command, files=(), buffers=None, **settings):
    with sandbox_for(project, kind, buffers, **settings) as sandbox:
        change = change_of(project, dict(files))
        return await sandbox.run(command, change, sandbox.settings.timeout)


def processes_with(mark):
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if mark in " ".join(process.info["cmdline"] or [])]


@any_kind
async def test_a_check_sees_the_candidate_and_the_buffers(project, kind):
    for name in ("edited", "unsaved", "deleted", "kept"):
        project.write(f"d/{name}", "disk\n")
    files = {"d/edited": "candidate\n", "d/deleted": None, "e/new": "new\n"}
    done = await run(project, kind, "grep . d/* e/*", files, {"d/unsaved": "buffer\n"})
    assert done.output.split() == [
        "d/edited:candidate",
        "d/kept:disk",
        "d/unsaved:buffer",
        "e/new:new",
    ]


@any_kind
async def test_an_editable_install_runs_the_candidate(project, kind):
    project.write("src/rate.py", "RATE = 1\n")
    project.write("site/rate.pth", f"{project.root}/src\n")
    code = "import site; site.addsitedir('site'); import rate; print(rate.RATE)"
    done = await run(project, kind, python(code), {"src/rate.py": "RATE = 2\n"})
    assert done.output == "2\n"


@any_kind
async def test_stale_bytecode_is_never_run(project, kind):
    source = project.write("rate.py", "RATE = 1\n")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    done = await run(
        project, kind, python("import rate; print(rate.RATE)"), {"rate.py": "RATE = 2\n"}
    )
    assert done.output == "2\n"


@any_kind
async def test_a_changed_script_stays_executable(project, kind):
    project.write("run.sh", "#!/bin/sh\necho old\n").chmod(0o755)
    assert (
        await run(project, kind, "./run.sh", {"run.sh": "#!/bin/sh\necho new\n"})
    ).output == "new\n"


@any_kind
async def test_writes_to_the_workspace_do_not_last(project, kind):
    project.write("a", "mine")
    project.write("b", "mine")
    project.write("node_modules/dep/c", "mine")
    (project.root / "link").symlink_to(project.root / "a")
    command = f"echo x > link; echo x > {project.root}/a; rm b; touch new; echo x > node_modules/dep/c; cat a"
    assert (await run(project, kind, command)).output.endswith("x\n")
    assert [project.read(name) for name in ("a", "b", "node_modules/dep/c")] == ["mine"] * 3
    assert not (project.root / "new").exists()


@walled
async def test_writes_to_the_home_folder_do_not_last(project, kind, user_home, tmp_path):
    (user_home / ".profile").write_text("mine")
    await run(project, kind, f"echo x > ~/.profile; touch ~/new {tmp_path}/new")
    assert [(file.name, file.read_text()) for file in user_home.iterdir()] == [(".profile", "mine")]
    assert not (tmp_path / "new").exists()


@walled
async def test_planted_credentials_cannot_be_read(
    project, kind, user_home, tmp_path, home, monkeypatch
):
    places = [user_home / ".ssh/id_rsa", user_home / ".cargo/credentials.toml", tmp_path / "token"]
    places += [user_home / ".local/share/keyrings/login", home / "data/token"]
    places += [
        project.root / name
        for name in (".env", "deploy/.env.staging", ".git/config", ".git/modules/a/config")
    ]
    for place in places:
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text("MARKER_FAKE\n")
    tools = [user_home / ".cargo/bin", user_home / ".local/bin", user_home / ".local/lib"]
    for folder in tools:
        folder.mkdir()
    monkeypatch.setenv(
        "PATH", os.pathsep.join([*map(str, [*tools, user_home]), os.environ["PATH"]])
    )
    monkeypatch.setenv("SERVICE_TOKEN", "MARKER_FAKE")
    done = await run(project, kind, f"cat {shlex.join(map(str, places))}; env; cat /proc/*/environ")
    assert "MARKER_FAKE" not in done.output
    assert "PATH=" in done.output


@walled
async def test_git_and_dependencies_are_at_hand(project, kind):
    project.write("a", "")
    project.commit_all()
    project.write("node_modules/dep/index.js", "")
    project.write("../node_modules/hoisted/index.js", "")
    command = "git log --format=%s && mkdir node_modules/.cache && ls ../node_modules"
    assert (await run(project, kind, command)).output == "Start\nhoisted\n"
    assert not (project.root / "node_modules/.cache").exists()


@walled
async def test_a_toolchain_in_the_home_folder_works(project, kind, user_home, monkeypatch):
    (tool := user_home / "sdk/bin/greet").parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\ncat "$(dirname "$0")/../lib/word"\n')
    tool.chmod(0o755)
    (user_home / "sdk/lib").mkdir()
    (user_home / "sdk/lib/word").write_text("hello")
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    assert (await run(project, kind, "greet")).output == "hello"


@walled
async def test_a_listener_outside_is_out_of_reach_until_its_port_is_opened(project, kind, listener):
    fetch = python(f"import urllib.request as r; print(r.urlopen('{listener.url}/models').status)")
    assert ((await run(project, kind, fetch)).status, listener.seen) == (1, [])
    assert (await run(project, kind, fetch, ports=[listener.server_port])).output == "200\n"
    assert (await run(project, kind, fetch, network=True)).output == "200\n"


@walled
@pytest.mark.parametrize("place", ["outside", "ws"])
async def test_a_socket_file_is_out_of_reach(project, kind, place, monkeypatch):
    (folder := project.root.parent / place).mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    connect = python(
        f"import os, socket; os.chdir({str(folder)!r}); socket.socket(socket.AF_UNIX).connect('s')"
    )
    with socket.create_server("s", family=socket.AF_UNIX):
        assert (await run(project, kind, connect)).status == 1
        if place == "outside":
            assert (await run(project, kind, connect, read=[str(folder)])).status == 0


@walled
async def test_settings_open_named_paths_and_variables(project, kind, tmp_path, monkeypatch):
    (tmp_path / "fixtures").write_text("data ")
    (tmp_path / "out").mkdir()
    project.write(".env", "env ")
    monkeypatch.setenv("DATABASE", "variable")
    command = f"cat {tmp_path}/fixtures .env; echo $DATABASE; touch {tmp_path}/out/made"
    opened = {
        "read": [f"{tmp_path}/fixtures", ".env"],
        "write": [f"{tmp_path}/out"],
        "env": ["DATABASE"],
    }
    assert (await run(project, kind, command, **opened)).output == "data env variable\n"
    assert (tmp_path / "out/made").exists()


async def test_a_folder_open_for_writing_cannot_hold_the_change(project):
    project.write("a.py", "")
    with pytest.raises(UsageError, match=r"sandbox\.write"):
        await run(project, KIND, "true", {"a.py": None}, write=["."])
    assert (project.root / "a.py").exists()


@any_kind
@pytest.mark.parametrize("ending", ["timeout", "exit", "cancel"])
async def test_nothing_is_left_running(project, kind, ending):
    mark = token_hex(8)
    daemon = python(
        f"import os, time; os.setsid(); print('up', flush=True); time.sleep(600) # {mark}"
    )
    command = f"{daemon} & sleep {0.5 if ending == 'exit' else 600}"
    running = asyncio.create_task(
        run(project, kind, command, timeout=1 if ending == "timeout" else 60)
    )
    if ending == "cancel":
        await until(
            lambda: any(p.info["cmdline"][0] == sys.executable for p in processes_with(mark))
        )
        running.cancel()
        await asyncio.wait([running])
    else:
        assert (await running).limit == ("ran over 1 s" if ending == "timeout" else "")
    await until(lambda: not processes_with(mark), 5)


@pytest.mark.parametrize("turns", range(1, 6))
async def test_a_cancel_while_the_command_starts_leaves_nothing(tmp_path, turns):
    mark = token_hex(8)
    command = ["sh", "-c", f"sh -c 'sleep 600; : {mark}' & sleep 600"]
    start = run_process(command, tmp_path, dict(os.environ), SandboxSettings(), 60, contained=False)
    running = asyncio.create_task(start)
    for _ in range(turns):
        await asyncio.sleep(0)
    time.sleep(0.1)  # The command gets ahead of the loop.
    running.cancel()
    assert (await asyncio.wait([running], timeout=20))[0] == {running}
    await until(lambda: not processes_with(mark), 5)


@any_kind
@pytest.mark.parametrize(
    ("command", "limit"),
    [
        (python("import time; x = b'x' * (300 << 20); time.sleep(30)"), "took over 200 MB"),
        ("for n in $(seq 40); do sleep 30 & done; wait", "started over 20 processes"),
        ("yes", "printed over 16 MB"),
    ],
)
async def test_limits(project, kind, command, limit):
    done = await run(project, kind, command, memory_mb=200, processes=20)
    assert (done.status, done.limit) == (None, limit)


@pytest.mark.skipif(sys.platform != "linux", reason="Only bubblewrap holds files in memory")
async def test_written_files_count_as_memory(project):
    done = await run(project, KIND, "head -c 100m /dev/zero > /tmp/big; sleep 30", memory_mb=50)
    assert done.limit == "took over 50 MB"


def test_seatbelt_takes_paths_as_parameters(tmp_path):
    odd = tmp_path / 'a") (allow default'
    line = walls.seatbelt(walls.Layout(odd, odd / "copy", [], []), SandboxSettings(ports=[5432]))
    assert odd.name not in line[-1]
    assert '(remote ip "localhost:5432")' in line[-1]
    assert f"P1={odd}" in line
