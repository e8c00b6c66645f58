"""The presets' real programs, with an empty home and no network. Skipped where they are missing."""

import json
import os
import shutil
import subprocess

import pytest

from orbit_lsp.core.tables.agents import PRESETS
from tests.conftest import ORBIT
from tests.support.agent import Script


@pytest.mark.parametrize("name", PRESETS)
def test_a_real_agent_that_is_not_signed_in_is_relieved(name, project, home, tmp_path):
    if not all(map(shutil.which, ("bwrap", PRESETS[name].command[0]))):
        pytest.skip(f"{name} or bubblewrap is not installed")
    project.write("a.py", "x = 1\n")
    command = Script(tmp_path, [["write", "a.py", "x = 2\n"]]).settings["command"]
    (home / "config.toml").write_text(
        f"workers = ['{name}', 'next']\nagents.next.command = {json.dumps(command)}\n"
    )
    (nobody := tmp_path / "nobody").mkdir()
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    printed = subprocess.run(
        [*offline, ORBIT, "edit", "a.py", "Make it 2", "--json"],
        cwd=project.root,
        env={"HOME": str(nobody), "PATH": os.environ["PATH"], "ORBIT_HOME": str(home)},
        stdout=subprocess.PIPE,
    )
    result = json.loads(printed.stdout)
    [decision] = result["decisions"]
    assert (decision["cause"], decision["successor"]) == ("no access", "next")
    assert f"{name} said: " in decision["detail"]
    assert PRESETS[name].how_to_sign_in(name) in decision["detail"]
    assert "+x = 2" in result["diff"]
