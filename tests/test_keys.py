"""Stored keys. No test here reaches the user's own keyring."""

import json
import os
import pty
import subprocess
import sys

import keyring
import pytest
from keyring.backend import KeyringBackend

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import (
    forget_key,
    key_file,
    key_named,
    store_key,
    stored_keys,
    without_keys,
)
from tests.conftest import ORBIT
from tests.support.leaks import files_holding
from tests.support.model_server import Scripted

KEY = "plainlookingkey"


class Vault(KeyringBackend):
    priority = 0

    def __init__(self):
        self.held, self.is_locked = {}, False

    def get_password(self, service, name):
        return self._opened().get((service, name))

    def set_password(self, service, name, value):
        self._opened()[service, name] = value

    def delete_password(self, service, name):
        del self._opened()[service, name]

    def _opened(self):
        if self.is_locked:
            raise keyring.errors.KeyringLocked
        return self.held


@pytest.fixture
def vault():
    before = keyring.get_keyring()
    keyring.set_keyring(vault := Vault())
    yield vault
    keyring.set_keyring(before)


def test_the_keyring_holds_a_key_and_the_environment_wins(vault, home, monkeypatch):
    assert store_key("SOME_KEY", "old") == "keyring" and key_named("SOME_KEY") == "old"
    store_key("SOME_KEY", KEY)
    assert key_named("SOME_KEY") == KEY and not files_holding(KEY, home)
    monkeypatch.setenv("SOME_KEY", "other")
    assert key_named("SOME_KEY") == "other"
    assert [forget_key("SOME_KEY"), forget_key("SOME_KEY"), vault.held] == [True, False, {}]


def test_a_variable_loses_its_line_end(monkeypatch):
    monkeypatch.setenv("SOME_KEY", f"{KEY}\r")
    assert key_named("SOME_KEY") == KEY


def test_a_key_that_holds_another_is_hidden_whole():
    keys = {"ID": KEY, "PAIR": f"{KEY}:secret", "DEBUG": "1"}
    assert without_keys(f"{KEY}:secret, {KEY}, 1", keys) == "[PAIR], [ID], 1"


def test_a_locked_keyring_is_no_reason_to_use_a_file(vault, home):
    store_key("SOME_KEY", "old")
    vault.is_locked = True
    for use in (key_named, forget_key, lambda name: store_key(name, KEY)):
        with pytest.raises(UsageError, match="Unlock it"):
            use("SOME_KEY")
    assert stored_keys() == {"SOME_KEY": "keyring"} and not files_holding(KEY, home)


def test_a_key_that_was_never_stored_loads_no_keyring(vault):
    store_key("OTHER_KEY", KEY)
    code = (
        "import sys; from orbit_lsp.core.settings import Settings;"
        "print(Settings().api_key, 'keyring' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"None False\n"


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_keyring_a_private_file_holds_it(project, monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}.Keyring")
    done = project.cli("keys", "set", stdin=f"{KEY}\n")
    assert "No keyring works here" in done.stdout and KEY not in done.stdout + done.stderr
    assert (key_named("ORBIT_API_KEY"), key_file().stat().st_mode & 0o777) == (KEY, 0o600)
    listed = json.loads(project.cli("keys", "--json").stdout)
    assert listed == {"keys": [{"name": "ORBIT_API_KEY", "stored": "file", "overridden": False}]}
    assert [project.cli("keys", "forget").returncode for _ in range(2)] == [0, 2]
    assert KEY not in key_file().read_text()


def test_a_typed_key_is_not_echoed(project):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([ORBIT, "keys", "set"], start_new_session=True, **streams):
        shown = os.read(ours, 4096)
        os.write(ours, f"{KEY}\n".encode())
    shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(b"ORBIT_API_KEY: ") and KEY.encode() not in shown
    assert key_named("ORBIT_API_KEY") == KEY


@pytest.mark.parametrize(
    ("name", "typed"), [("SOME_KEY", ""), ("SOME_KEY", f"{KEY}\n{KEY}"), (f"sk-{KEY}", KEY)]
)
def test_bad_input_is_refused_without_being_repeated(project, name, typed):
    done = project.cli("keys", "set", name, stdin=typed)
    assert (done.returncode, stored_keys()) == (2, {}) and KEY not in done.stdout + done.stderr


def test_a_damaged_file_is_not_written_over():
    key_file().write_text('{"SOME_KEY": "half')
    with pytest.raises(UsageError, match="damaged"):
        store_key("OTHER_KEY", KEY)
    assert "half" in key_file().read_text()


@pytest.mark.parametrize(("status", "is_stored"), [(401, True), (500, False)])
def test_a_key_used_in_a_failing_run_is_kept_nowhere(
    project, model, home, monkeypatch, status, is_stored
):
    store_key("ORBIT_API_KEY", KEY) if is_stored else monkeypatch.setenv("ORBIT_API_KEY", KEY)
    project.write("a.py", "def f():\n    return 1\n")
    model.say(Scripted([], status=status, body={"error": {"message": f"Bad key {KEY}"}}))
    done = project.cli("edit", "a.py:1", "Return 2", "--no-check", "--json")
    assert model.seen[-1][1]["Authorization"] == f"Bearer {KEY}"
    assert "Bad key [key]" in json.loads(done.stdout)["error"]
    assert KEY not in done.stdout + done.stderr
    assert files_holding("Bad key [key]", home)
    assert files_holding(KEY, home, project.root) == [key_file().name] * is_stored
