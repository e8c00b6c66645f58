"""Keeps what this release stores, for later ones to open: `python -m tests.stored.make`.

Run it for each release that changes a format. The file of an earlier release is never made again.
"""

import asyncio
import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from orbit_lsp import Orbit
from orbit_lsp.core import VERSION, folders
from orbit_lsp.core.change import FileChange
from orbit_lsp.core.keys import store_key
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.runs.hunting.dismissing import dismiss
from orbit_lsp.store.passes import open_passes
from orbit_lsp.workspace.journal import Intent, Journal
from orbit_lsp.workspace.text import decode, encode
from tests.conftest import QUIET_SETTINGS, Project
from tests.support.missions import modules, plan, returning, task
from tests.support.model_server import ModelServer, Scripted, code
from tests.support.proposals import propose

SETTINGS = f"""\
rounds = 2
{QUIET_SETTINGS}
[profiles.team]
base_url = "http://127.0.0.1:1/v1"
model = "coder"
api_key_env = "TEAM_KEY"

[sandbox]
timeout = 60

[hunt]
repair_seconds = 0
"""
# Without it, a plugin of this environment prints a warning with its own path.
PYTEST_SETTINGS = "[pytest]\nasyncio_default_fixture_loop_scope = function\n"
FAULTY = 'def {0}(n):\n    """{0}(3) == 6, and {0}(5) == 10"""\n    return n + 2\n'


def stand_ins(home, root):
    """What differs from one machine to the next."""
    return {"@HOME@": str(home), "@ROOT@": str(root), "@WORKSPACE@": folders.short_hash(root)}


async def use(project, model):
    modules(project, "abcde")
    project.write("twice.py", FAULTY.format("double") + "\n\n" + FAULTY.format("twice"))
    project.write("pytest.ini", PYTEST_SETTINGS)
    set_trusted(project.root, True)
    store_key("TEAM_KEY", "not-a-real-key")
    with open_passes() as passes:
        passes.note_board(project.root, 7000)
    async with Orbit(project.root) as orbit:
        orbit.memory.add("Prefer early returns.")
        model.say(code("def a():\n    return 1\n"), code("def b():\n    return 1\n"))
        await orbit.apply(await orbit.edit("a.py::a", "Applied", check=False))
        model.say(returning(1), Scripted([], status=402, body={}))
        await orbit.refactor(plan=plan(task("c", False), task("d", False)), check=False)
        model.say("A cat.")
        picture = project.write("../cat.png", b"\x89PNG\r\n\x1a\n" + bytes(20))
        await orbit.ask("What is this?", images=[picture])
        findings = (await orbit.hunt(["twice.py"])).findings
        dismiss(project.root, next(found.id for found in findings if found.symbol == "twice"))
        model.say(code("def b():\n    return 1\n"))
        await orbit.edit("b.py::b", "Checked", check="cat b.py")
        cut = FileChange("e.py", project.read("e.py"), "half = 1\n")
        run = propose(orbit.history, cut, request="Cut short")
        with Journal(project.root).writing(Intent(run, False, (cut,))):
            shutil.copytree(
                project.root.parent,
                project.root.parent.with_name("copy"),
                ignore=shutil.ignore_patterns("cache"),
            )
    await stop_all()


def dump(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        return [*connection.iterdump(), f"PRAGMA user_version = {version};"]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        top, model = Path(scratch, "used").resolve(), ModelServer()
        os.environ |= {
            "ORBIT_HOME": str(top / "home"),
            "ORBIT_BASE_URL": model.url,
            "ORBIT_MODEL": "scripted",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        folders.config_file().write_text(SETTINGS, "utf-8")
        asyncio.run(use(Project(top / "ws"), model))
        copy, kept = top.with_name("copy"), {}
        for file in sorted(
            [copy / "home/config.toml", *copy.glob("home/data/**/*"), *copy.glob("ws/*")]
        ):
            name = file.relative_to(copy).as_posix()
            if file.suffix == ".sqlite":
                kept[name] = dump(file)
            elif file.is_file() and not name.endswith(("-wal", "-shm")):
                kept[name] = decode(file.read_bytes())
        text = json.dumps(kept, indent=1)
        for name, value in stand_ins(top / "home", top / "ws").items():
            text = text.replace(value, name)
        Path(__file__).with_name(f"{VERSION}.json").write_text(text + "\n", "utf-8")


def restore(release, home, root):
    text = release.read_text("utf-8")
    for name, value in stand_ins(home, root).items():
        text = text.replace(name, value)
    for name, content in json.loads(text).items():
        top, _, rest = name.partition("/")
        (file := {"home": home, "ws": root}[top] / rest).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".sqlite":
            with contextlib.closing(sqlite3.connect(file)) as connection:
                connection.executescript("\n".join(["PRAGMA journal_mode = WAL;", *content]))
        else:
            file.write_bytes(encode(content))


if __name__ == "__main__":
    main()
