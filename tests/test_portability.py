"""The ways taken on Windows, as far as they can be walked on another system."""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import psutil
import pytest

import orbit_lsp
from orbit_lsp.core import sockets, system
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.service import Service, stop_all
from tests.conftest import ORBIT
from tests.support.checking import CART, weigh, write_cart
from tests.support.editing import until

ECHO_SERVICE = """
from orbit_lsp.core import service, system
system.IS_WINDOWS = True
class Echo:
    async def echo(self, params, send):
        send("heard")
        return params
service.Service("echo", "echo", []).serve(Echo, 60)
"""


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)


@pytest.fixture
def git_for_windows(tmp_path, monkeypatch):
    for name, program in (("cmd/git", shutil.which("git")), ("bin/sh.exe", "/bin/sh")):
        (link := tmp_path / "Git" / name).parent.mkdir(parents=True)
        link.symlink_to(program)
    monkeypatch.setenv("PATH", f"{tmp_path}/Git/cmd", prepend=os.pathsep)


async def test_a_service_starts_answers_and_stops_without_unix_sockets(windows):
    service, events = Service("echo", "echo", [sys.executable, "-c", ECHO_SERVICE]), []
    assert (await service.call("echo", {"a": 1}, events.append), events) == ({"a": 1}, ["heard"])
    assert [await stop_all(), await stop_all()] == [1, 0]


async def test_a_port_serves_nobody_who_lacks_the_password(windows, tmp_path):
    served = []

    async def connected(_, writer):
        served.append(writer)

    with contextlib.closing(await sockets.listen(tmp_path / "s", connected, 100)) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        with contextlib.closing(writer):
            writer.write(b"0" * 32)
            assert (await reader.read(), served) == (b"", [])


async def test_whoever_takes_over_a_port_is_not_taken_for_the_service(windows, tmp_path):
    async def other_program(reader, writer):
        writer.write(await reader.read(32))

    with contextlib.closing(await asyncio.start_server(other_program, "127.0.0.1")) as server:
        (tmp_path / "s").write_text(f"{server.sockets[0].getsockname()[1]} {'a' * 32} {'b' * 32}\n")
        with pytest.raises(ConnectionRefusedError):
            await sockets.connect(tmp_path / "s", 100)


async def test_a_check_runs_in_gits_shell_and_reports_over_a_port(
    project, windows, git_for_windows
):
    write_cart(project)
    check = await weigh(project, {"cart.py": CART.replace("sum", "max")}, kind="none")
    assert (check.verdict, check.failures) == ("failed", ["test_cart.py::test_total"])


def test_a_missing_shell_is_named(windows):
    with pytest.raises(UsageError, match="Git for Windows"):
        system.shell()


async def test_a_tree_of_processes_is_killed_without_a_group():
    top = psutil.Popen(["sh", "-c", "sh -c 'sleep 60; :' & sleep 60"])
    await until(lambda: len(top.children(recursive=True)) == 3)
    tree = top.children(recursive=True)
    system.kill_tree(top.pid)
    assert top.wait(30) == -9

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    await until(lambda: not any(map(is_alive, tree)))


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///C:/My%20Code/a.py", r"c:\My Code\a.py"),
        ("file:///c%3A/src/a.py", r"c:\src\a.py"),
        ("file://nas/share/a.py", r"\\nas\share\a.py"),
    ],
)
def test_an_editors_uri_becomes_a_windows_path(windows, uri, path):
    assert str(PureWindowsPath(str(system.path_of(uri)))) == path


def test_an_editors_command_keeps_its_folders(windows):
    assert system.split_command(r"C:\bin\code.exe --wait") == ["C:/bin/code.exe", "--wait"]


def test_piped_output_is_utf_8_whatever_the_code_page(project):
    project.write("価格.py", "")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    listed = subprocess.check_output([ORBIT, "index", "--tree"], cwd=project.root, env=env)
    assert listed.decode() == "価格.py\n"


def test_what_windows_lacks_is_used_only_where_it_has_a_stand_in():
    lacking = re.compile(
        r"os\.(get[eu]+id|killpg|nice|fork)\(|import (fcntl|termios|resource|readline|pwd)\b"
        r"|_unix_(server|connection)|start_new_session|add_signal_handler|CDLL\(None|SIGHUP"
    )
    package = Path(orbit_lsp.__file__).parent
    users = {file.name for file in package.rglob("*.py") if lacking.search(file.read_text())}
    # The probe forks only for a warm runner, which Windows goes without.
    assert users == {"system.py", "sockets.py", "keyboard.py", "orbit_probe.py"}
