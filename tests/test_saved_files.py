"""A file gives the same result however an editor saved it, or else a message that says why not."""

import unicodedata

import pytest

from orbit_lsp import Orbit
from orbit_lsp.checks.discovery import find_commands
from orbit_lsp.checks.warm import live_patch
from orbit_lsp.cli.arguments import parser
from orbit_lsp.cli.plans import planning
from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.context.memory import rules_in
from orbit_lsp.core.change import Patch
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.layering import load_settings
from orbit_lsp.core.plan import Plan
from orbit_lsp.core.settings import Settings
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.text import decode, encode, join_lines, plain_lines
from tests.support.checking import PYTEST, PYTHON, needs_sandbox
from tests.support.model_server import code

WAYS = {
    "clean": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.removesuffix("\n").encode(),
    "all four": lambda text: (
        text[:-1].replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "Latin-1": lambda text: text.encode("latin-1"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}
IN_UTF8 = list(WAYS)[:6]
AS_SOURCE = [*IN_UTF8, "Latin-1"]
MENU = "def price(cups):\n    # At the café.\n    if cups:\n        return cups * 2\n    return 0\n"
BILL = "from menu import price\n\n\ndef bill():\n    return price(2)  # Crème.\n"


def echo(saved, old, new):
    """What a model replies that was shown this file, and changes one thing."""
    return code(conceal(join_lines(plain_lines(decode(saved)))).replace(old, new))


@pytest.mark.parametrize("way", AS_SOURCE)
async def test_an_edit_and_a_rename_leave_a_file_as_it_was_saved(project, model, orbit, way):
    save = WAYS[way]
    menu, bill = project.write("menu.py", save(MENU)), project.write("bill.py", save(BILL))
    model.say(echo(save(MENU), "* 2", "* 3"))
    edit = await orbit.edit("menu.py::price", "Charge 3", check=False)
    project.git("apply", "--check", stdin=encode(orbit.history.find(edit.id).result.diff))
    await orbit.apply(edit)
    await orbit.apply(await orbit.refactor("Rename menu.py::price to cost", check=False))
    assert menu.read_bytes() == save(MENU.replace("* 2", "* 3").replace("price", "cost"))
    assert bill.read_bytes() == save(BILL.replace("price", "cost"))
    await orbit.undo()
    await orbit.undo(edit)
    assert (menu.read_bytes(), bill.read_bytes()) == (save(MENU), save(BILL))
    assert not set("\r\ufeff") & set(model.prompts[0])


async def test_a_reply_in_spaces_is_indented_with_the_tabs_of_its_file(project, model, orbit):
    menu = project.write("menu.py", WAYS["tabs"](MENU))
    model.say(code(after := MENU.replace("* 2\n", "* 3\n    print(cups)\n")))
    await orbit.apply(await orbit.edit("menu.py::price", "Charge 3, and print", check=False))
    assert menu.read_bytes() == WAYS["tabs"](after)


@pytest.mark.parametrize("head", [b"# Caf\xe9.\n", b"# -*- coding: latin-1 -*-\n"])
async def test_an_edit_does_not_mix_two_encodings(project, model, orbit, head):
    file = project.write("a.py", head + b'name = "tea"\n')
    model.say(code('name = "thé"\n'))
    assert "not in UTF-8" in (await orbit.edit("a.py:2-2", "Say it in French", check=False)).error
    model.say(code('name = "thé"\n'), code('name = "th\\xe9"\n'))
    await orbit.apply(await orbit.edit("a.py:2-2", "Say it in French", check=False))
    assert file.read_bytes() == head + b'name = "th\\xe9"\n'


async def test_a_source_file_in_utf16_is_refused_by_name(project, model, orbit):
    project.write("menu.py", WAYS["UTF-16"](MENU))
    result = await orbit.edit("menu.py", "Charge 3")
    assert ("UTF-16" in result.error, result.bad_input, model.requests) == (True, True, [])


@pytest.mark.parametrize(
    "name", ["my menu.py", "-menu.py", "menü 🚀.py", "a[1]*$(b) 'c'.py", "10:30.py", "%41#?.py"]
)
async def test_an_odd_name_is_edited_and_committed(project, model, orbit, name):
    project.write(name, MENU)
    project.commit_all()
    model.say(code(after := MENU.replace("* 2", "* 3")))
    result = await orbit.edit(f"{name}::price", "Charge 3", check=False)
    project.git("apply", "--check", stdin=result.diff.encode())
    await orbit.apply(result, commit=True)
    assert (project.read(name), project.git("status", "--short")) == (after, "")
    assert orbit.snapshot().files() == [name]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("name", [".orbitignore", ".gitignore"])
def test_ignore_files(project, way, in_git, name):
    if in_git:
        project.git("init", "-q")
    # Git matches bytes, and what it lists is for git to say.
    folder = "cafe" if in_git and name == ".gitignore" else "café"
    project.write(name, WAYS[way](f"{folder}/\n# Logs.\n*.log\n"))
    for path in ("a.py", "b.log", f"{folder}/c.py", unicodedata.normalize("NFD", f"{folder}/d.py")):
        project.write(path, "")
    assert Snapshot(project.root).files() == [name, "a.py"]


@pytest.mark.parametrize("way", WAYS)
def test_rules(project, way):
    project.write("AGENTS.md", WAYS[way]("- Write café\n    in full.\n- Be brief.\n"))
    assert rules_in(Snapshot(project.root), "AGENTS.md") == ["Write café in full.", "Be brief."]


@pytest.mark.parametrize("way", WAYS)
async def test_plans(project, orbit, way):
    text = '[[tasks]]\n    target = "café.py"\ninstruction = """One,\ntwo."""\n'
    file = project.write("plan.toml", WAYS[way](text))
    arguments = parser().parse_args(["refactor", "--plan", str(file)])
    (task,) = Plan.from_toml(planning(orbit, arguments, Terminal(False))["plan"]).tasks
    assert (task.target, task.instruction) == ("café.py", "One,\ntwo.")


@pytest.mark.parametrize("way", WAYS)
def test_settings(project, way):
    project.write("orbit.toml", WAYS[way]("# Café.\n    attempts = 7\n"))
    if way in IN_UTF8:
        assert load_settings(project.root)[0].attempts == 7
    else:
        with pytest.raises(UsageError, match=r"orbit\.toml is not in UTF-8"):
            load_settings(project.root)


@pytest.mark.parametrize("way", AS_SOURCE)
def test_the_projects_commands_are_found(project, way):
    project.write("Makefile", WAYS[way]("test:\n    echo café\n"))
    assert find_commands(Snapshot(project.root), Settings()).tests == "make test"


def test_a_warm_runner_can_compile_a_function_in_latin1():
    file = outline("menu.py", decode(WAYS["Latin-1"](MENU)))
    job = live_patch(file, Patch("menu.py", 4, 5, ("    return 1",)))
    assert (job["old"], job["new"]) == (MENU, MENU.replace("return 0", "return 1"))


@needs_sandbox
@pytest.mark.parametrize("way", ["all four", "Latin-1"])
async def test_a_repair(project, model, way):
    menu = f"# coding: {'latin-1' if way == 'Latin-1' else 'utf-8'}\n{MENU}"
    file = project.write("my menu/menu.py", WAYS[way](menu.replace("* 2", "+ 2")))
    test = "from menu import price\n\n\ndef test_price():\n    assert price(5) == 10\n"
    project.write("my menu/test_menu.py", WAYS[way](test))
    model.say("I cannot.")
    async with Orbit(project.root, answers_first=False) as orbit:
        await orbit.apply(await orbit.fix(check=PYTEST))
    assert file.read_bytes() == WAYS[way](menu)


@needs_sandbox
@pytest.mark.parametrize("saved", [True, False])
async def test_a_checked_fix_sees_the_latest_text(project, model, saved):
    project.write("rate.py", "RATE = 1\n")
    project.write("tax.py", "from rate import RATE\n\n\ndef tax(n):\n    return n\n")
    model.say(code("def tax(n):\n    return n * RATE\n"))
    buffers, check = {}, f"{PYTHON} -c 'from tax import tax; assert tax(5) == 10'"
    async with Orbit(project.root, buffers=lambda: buffers, rounds=1) as orbit:
        await orbit.index()
        project.write("rate.py", "RATE = 2\n") if saved else buffers.update(
            {"rate.py": "RATE = 2\n"}
        )
        assert (await orbit.fix("tax.py::tax", "Use the rate", check=check)).verdict == "passed"
