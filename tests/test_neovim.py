"""The plugin in real Neovim, driven by keys, with the real server and a scripted model."""

import json
import os
import shutil
import signal
import threading
import time

import pytest

from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.core.trust import is_trusted, set_trusted
from tests.conftest import QUIET_SETTINGS, Project
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.findings import FIXED, write_shop
from tests.support.model_server import Scripted, code
from tests.support.neovim import PLUGIN, needs_neovim, neovim_in

pytestmark = needs_neovim

ONE, TWO, THREE = (f"def f():\n    return 'é🚀', {n}\n" for n in (1, 2, 3))
PLAN = '{"tasks": [{"action": "edit", "target": "a.py::f", "instruction": "Change f"}]}'
GOOD, BAD = (
    code(f"def total(prices):\n    return {body}\n") for body in ("sum(prices, 0)", "max(prices)")
)


def spread(first, second, third):
    """Three values, so far apart that a change to each is a hunk."""
    gap = "".join(f"    step({n})\n" for n in range(8))
    return f"def f():\n    a = {first}\n{gap}    b = {second}\n{gap}    return a, b, {third}\n"


def held(model, *pieces):
    """A reply that pauses after its first piece, and the event that lets it go on."""
    model.say(Scripted(list(pieces), hold=(release := threading.Event())))
    return release


def follow_plan(vim, model, *tasks):
    """Asks for a plan, and replaces its text."""
    model.replies.insert(0, Scripted([PLAN]))
    vim.type(":Orbit refactor Change f<CR>")
    vim.shows("plan")
    vim.nvim.current.buffer[:] = Plan(goal="Tidy up", tasks=list(tasks)).to_toml().splitlines()
    vim.type("<CR>")


def server_of(vim):
    """The process id of the server, for a test that ends it."""
    vim.lua("vim.notify = function() end")  # Neovim's own report would wait for Enter.
    (server,) = vim.nvim.api.get_proc_children(vim.eval("getpid()"))
    return server


@pytest.fixture
def bare(project, model):
    """Neovim with no file open."""
    project.write("a.py", ONE)
    model.say(code(TWO))
    with neovim_in(project.root) as running:
        yield running


@pytest.fixture
def vim(bare):
    bare.open("a.py", 2)
    return bare


@pytest.fixture
def gate(project, tmp_path):
    """A trusted project whose check waits until `gate.touch()`."""
    write_cart(project)
    (folder := tmp_path / "gate").mkdir()
    check = f"until [ -e {folder}/open ]; do sleep 0.05; done; {PYTEST}"
    project.write("orbit.toml", f"check = {json.dumps(check)}\nsandbox.read = ['{folder}']\n")
    set_trusted(project.root, True)
    return folder / "open"


# Proposals


def test_refine_accept_and_undo(vim, model, project):
    model.say(code(TWO), code(THREE))
    vim.type(":Orbit edit Return 2<CR>")
    assert (vim.shows("after"), vim.view("before"), vim.eval("&diff")) == (TWO, ONE, 1)
    assert "<CR> accept all" in vim.screen
    vim.type("rMake it 3<CR>")
    vim.shows("after", THREE)
    vim.accept()
    assert (vim.here, project.read("a.py")) == (THREE, ONE)
    vim.press_and_hear(":Orbit undo<CR>", "Undid")
    assert (vim.here, vim.statusline) == (ONE, "")


def test_reject_leaves_the_users_windows_and_diff_as_they_were(vim, project):
    project.write("b.py", THREE)
    vim.command("vertical diffsplit b.py | wincmd p")
    state = "[winlayout(), winwidth(0), win_getid(), &diff, &diffopt, &scrollopt, tabpagenr('$')]"
    before = vim.eval(state)
    vim.type(":1,2Orbit edit Return 2<CR>")
    vim.shows("after", TWO)
    vim.press_and_hear("X", "Rejected")
    assert (vim.eval(state), vim.here, vim.statusline) == (before, ONE, "")


def test_hunks_are_chosen_one_by_one_and_undone_in_one_step(vim, model, project):
    project.write("b.py", spread(1, 1, 1))
    model.say(code(spread(2, 2, 2)))
    vim.open("b.py")
    vim.type("Go# Mine.<Esc>gg:Orbit edit Use 2<CR>")
    vim.shows("proposal", "b.py ○○○")
    vim.type("yy")
    assert "apply 2 of 3" in vim.view("proposal")
    vim.type("un")
    assert ("b.py ✓✗○" in vim.view("proposal"), "= 2" in vim.text("b.py")) == (True, False)
    vim.press_and_hear("y", "Applied 2 of 3 hunks")
    assert vim.here == spread(2, 1, 2) + "# Mine.\n"
    vim.type("u")
    assert vim.here == spread(1, 1, 1) + "# Mine.\n"


def test_typing_on_both_sides_of_an_edit_keeps_its_own_undo_steps(vim):
    vim.type(":Orbit edit Return 2<CR>")
    vim.shows("proposal")
    vim.press_and_hear("<CR>ggO# Before", "Applied")
    vim.type(", after<Esc>")
    texts = [vim.here]
    for _ in range(3):
        vim.type("u")
        texts.append(vim.here)
    assert texts == [f"# Before, after\n{TWO}", f"# Before\n{TWO}", f"# Before\n{ONE}", ONE]


def test_typing_while_the_model_works_loses_no_key_and_no_focus(vim, model):
    release = held(model, "```python\n", f"{TWO}```")
    vim.type(":Orbit edit Return 2<CR>ggO# Typed")
    vim.until(lambda: model.asked.is_set() and " s│" in vim.screen)
    assert vim.statusline.startswith("Orbit: ")
    release.set()
    vim.until(lambda: "A proposal waits" in vim.screen)
    vim.type(" on, yes.")
    assert (vim.mode, vim.here, vim.view("proposal")) == ("i", f"# Typed on, yes.\n{ONE}", None)
    vim.type("<Esc>:Orbit review<CR>")
    vim.accept()
    assert vim.here == f"# Typed on, yes.\n{TWO}"


def test_a_proposal_for_a_line_that_changed_is_withheld_but_kept(vim):
    vim.type(":Orbit edit Return 2<CR>")
    vim.shows("proposal")
    vim.press_and_hear("q:2s/1/3/<CR>:Orbit accept<CR>", "changed in the same place")
    assert vim.here == THREE
    vim.press_and_hear("u:Orbit accept<CR>", "Applied")
    assert vim.here == TWO


def test_proposals_queue_and_outlive_their_windows(vim, model, project):
    project.write("b.py", ONE)
    model.say(code(TWO), code(THREE))
    vim.type(":Orbit edit Return 2<CR>")
    vim.shows("proposal")
    vim.type(":quit<CR>")
    vim.until(lambda: "A proposal waits" in vim.statusline)
    vim.type(":edit b.py<CR>:Orbit edit Return 3<CR>j")
    vim.until(lambda: "2 results wait" in vim.statusline)
    vim.type(":Orbit review<CR>")
    assert vim.view("after") == TWO
    vim.type(":Orbit review<CR>")
    assert vim.view("after") == THREE
    vim.accept()
    vim.press_and_hear(":Orbit accept<CR>", "Applied")
    assert (vim.text("a.py"), vim.text("b.py"), vim.eval("tabpagenr('$')")) == (TWO, THREE, 1)


def test_cancel(vim, model):
    held(model, "```\n")
    vim.type(":Orbit edit Return 2<CR>")
    vim.until(model.asked.is_set)
    vim.press_and_hear(":Orbit cancel<CR>", "Cancelled")
    assert (vim.statusline, vim.view("proposal")) == ("", None)


def test_a_server_that_dies_is_reported_and_replaced(vim, model):
    held(model, "```\n")
    vim.type(":Orbit edit Return 2<CR>")
    vim.until(lambda: model.asked.is_set() and vim.statusline)
    os.kill(server_of(vim), signal.SIGKILL)
    vim.said("The server stopped")
    model.say(code(TWO))
    vim.type(":Orbit edit Return 2<CR>")
    vim.accept()
    assert vim.here == TWO


def test_a_proposal_outlives_a_server_that_dies_while_applying_it(vim):
    vim.type(":Orbit edit Return 2<CR>")
    vim.shows("proposal")
    vim.until(lambda: not vim.statusline)
    os.kill(server := server_of(vim), signal.SIGSTOP)
    vim.type("<CR>")
    vim.until(lambda: vim.view("proposal") is None)
    os.kill(server, signal.SIGKILL)
    vim.until(lambda: "A proposal waits" in vim.statusline)
    vim.press_and_hear(":Orbit accept<CR>", "Applied")
    assert vim.here == TWO


def test_a_question_goes_with_its_server(vim, project):
    write_cart(project)
    project.write("pytest.ini", "")
    vim.type(":Orbit edit Return 2<CR>k")
    vim.until(lambda: "A question waits" in vim.statusline)
    os.kill(server_of(vim), signal.SIGKILL)
    vim.said("The server stopped")
    vim.until(lambda: "question" not in vim.statusline)


# Verdicts


@needs_sandbox
def test_the_verdict_arrives_in_the_open_view_and_its_evidence_is_kept(gate, vim, model):
    model.say(BAD, GOOD)
    vim.open("cart.py")
    vim.type(":Orbit edit Use another way<CR>")
    vim.shows("proposal", "Still being checked")
    assert "max(prices)" in vim.view("after")
    gate.touch()
    assert "✓" in vim.shows("proposal", "(2 passed)")
    assert "sum(prices, 0)" in vim.view("after")
    vim.said("A newer proposal")
    time.sleep(1)  # A quicker yes would count as one to the old proposal.
    assert "passed" in vim.press_and_hear("<CR>", "Applied")
    vim.type(":Orbit runs<CR>")
    vim.shows("runs", "applied   passed")
    vim.type("oG<CR>")
    assert "2 passed" in vim.shows("evidence")


@needs_sandbox
def test_a_proposal_taken_by_file_no_longer_claims_to_be_tested(gate, vim, model):
    gate.touch()
    model.say(code(TWO), GOOD)
    tasks = [Task(target=target, instruction="Change it") for target in ("a.py", "cart.py::total")]
    follow_plan(vim, model, *tasks)
    vim.shows("proposal", "(2 passed)")
    said = vim.press_and_hear("NY", "Applied 1 of 2 hunks to cart.py")
    assert "Not checked" in said
    assert (vim.text("a.py"), "sum(prices, 0)" in vim.text("cart.py")) == (ONE, True)
    vim.type(":Orbit runs<CR>")
    vim.shows("runs", "applied   unchecked")


@needs_sandbox
def test_a_failed_proposal_needs_a_confirmation(gate, vim, model):
    gate.touch()
    model.say(BAD)
    vim.setup(settings={"rounds": 1})
    vim.open("cart.py")
    vim.type(":Orbit edit Use another way<CR>")
    assert "test_total" in vim.shows("proposal", "✗")
    vim.until(lambda: "assert 2 == 3" in vim.screen)
    vim.type("<CR>")
    vim.prompted()
    vim.type("n")
    assert (vim.text("cart.py"), bool(vim.view("proposal"))) == (CART, True)
    vim.type("<CR>")
    vim.prompted()
    vim.press_and_hear("y", "Applied")
    assert ("max(prices)" in vim.here, len(vim.messages)) == (True, 1)


@needs_sandbox
def test_a_check_ends_with_its_server(gate, vim, model):
    model.say(GOOD)
    vim.open("cart.py")
    vim.type(":Orbit edit Use another way<CR>")
    vim.shows("proposal", "Still being checked")
    os.kill(server_of(vim), signal.SIGKILL)
    vim.shows("proposal", "Not checked")
    gate.touch()


@needs_sandbox
def test_a_verdict_is_shown_only_for_the_text_that_was_checked(gate, vim, model, project):
    gate.touch()
    model.say(code(spread(2, 2, 2)))
    vim.open(project.write("b.py", spread(1, 1, 1)))
    vim.type(":Orbit edit Use 2<CR>")
    vim.shows("proposal", "(2 passed)")
    vim.type("n")
    assert vim.view("proposal").splitlines()[1] == "Not checked: only a part is chosen."
    vim.type("u")
    assert "(2 passed)" in vim.view("proposal")
    vim.type("qGo# Mine.<Esc>:Orbit review<CR>")
    vim.shows("proposal", "Not checked as it stands: b.py has changed meanwhile.")


@needs_sandbox
@pytest.mark.parametrize("where", ["on show", "closed"])
def test_a_yes_is_not_taken_for_a_proposal_that_replaced_the_one_seen(gate, vim, model, where):
    model.say(BAD, GOOD)
    vim.open("cart.py")
    vim.type(":Orbit edit Use another way<CR>")
    vim.shows("proposal", "Still being checked")
    if where == "on show":
        enter = "function(text) return text:find('A newer') and vim.api.nvim_input('<CR>') end"
        vim.lua(f"require('orbit').setup({{ notify = {enter} }})")
        gate.touch()
    else:
        vim.type("q")
        gate.touch()
        verdict = "return require('orbit.inbox').current().run.verdict"
        vim.until(lambda: vim.lua(verdict) == "passed")
        vim.type(":Orbit accept<CR>")
    assert vim.said("pplied").startswith("Not applied")
    assert ("sum(prices, 0)" in vim.shows("after"), vim.text("cart.py")) == (True, CART)


def test_a_question_waits_for_a_user_who_is_typing(vim, model, project):
    write_cart(project)
    project.write("pytest.ini", "")
    vim.type(":Orbit edit Return 2<CR>ggO# 1")
    vim.until(lambda: "A question waits" in vim.statusline)
    vim.type("1<Esc>")
    assert vim.here == f"# 11\n{ONE}"
    vim.type(":Orbit review<CR>")
    vim.prompted()
    vim.type("2<CR>")
    assert "orbit trust" in vim.shows("proposal")
    assert not is_trusted(project.root)


# Plans and files


def test_a_plan_is_edited_and_comes_back_if_it_is_not_valid(vim, model):
    model.say(PLAN, code(THREE))
    vim.type(":Orbit refactor Change f<CR>")
    vim.shows("plan")
    assert 'target = "a.py::f"' in vim.screen
    vim.press_and_hear(':/^instruction/s/Change f"/Return 3/<CR><CR>', "not valid TOML")
    vim.type(":Orbit review<CR>:edit a.py<CR>")
    vim.until(lambda: "A plan waits" in vim.statusline)
    vim.type(':Orbit review<CR>:%s/Return 3/&"/<CR><CR>')
    vim.accept()
    assert (vim.here, "Return 3" in model.prompts[-1], vim.statusline) == (THREE, True, "")


def test_files_are_created_moved_and_deleted_and_all_comes_back(vim, model, project):
    project.write("old 100% #.txt", "Notes\n")
    project.write("gone.txt", "Gone\n")
    vim.setup(settings={"allow_delete": True})
    model.say(code("B = 1\n"))
    follow_plan(
        vim,
        model,
        Task(action="create", target="lib/b.py", instruction="Define B"),
        Task(action="rename", target="old 100% #.txt", to="new|name.txt"),
        Task(action="delete", target="gone.txt"),
    )
    header = vim.shows("proposal")
    notes = ("lib/b.py (new)", "gone.txt (deleted)", "new|name.txt (moved from old 100% #.txt)")
    assert all(note in header for note in notes)
    sides = set()
    for _ in notes:
        sides.add((vim.view("before"), vim.view("after")))
        vim.type("]f")
    assert sides == {("\n", "B = 1\n"), ("Gone\n", "\n"), ("Notes\n", "Notes\n")}
    vim.accept()
    vim.command("silent wall")
    assert (project.read("lib/b.py"), project.read("new|name.txt")) == ("B = 1\n", "Notes\n")
    assert not (project.root / "gone.txt").exists()
    vim.press_and_hear(":Orbit undo<CR>", "Undid")
    vim.command("silent wall")
    files = {file.name: file.read_text() for file in project.root.rglob("*") if file.is_file()}
    assert files == {"a.py": ONE, "gone.txt": "Gone\n", "old 100% #.txt": "Notes\n"}


@pytest.mark.parametrize("name", ["~ $HOME [1] é+@%20.py", "+q|#.py"])
def test_a_file_with_an_odd_name_keeps_its_line_ends(bare, project, name):
    project.write(name, ONE.replace("\n", "\r\n"))
    bare.open(project.root / name, 2)
    bare.type(":Orbit edit Return 2<CR>")
    bare.accept()
    bare.command("silent write")
    assert project.read(name) == TWO.replace("\n", "\r\n")


def test_a_hidden_buffer_that_the_disk_has_left_behind_is_read_again(vim, model, project):
    project.write("notes", "one\ntwo\n")
    vim.eval("bufload(bufadd('notes'))")
    os.utime(project.write("notes", "zero\none\ntwo\n"), (1, 1))
    model.say(code("zero\none\n2\n", ""))
    follow_plan(vim, model, Task(target="notes", instruction="Use a digit"))
    vim.accept()
    assert vim.text("notes") == "zero\none\n2\n"


def test_a_project_is_the_nearest_marked_folder(bare, project):
    project.write("orbit.toml", "")
    project.write("vendor/lib/.git/HEAD", "")
    bare.open(project.write("vendor/lib/c.py", ONE))
    assert bare.lua("return require('orbit.roots').current()") == str(project.root / "vendor/lib")


def test_unsaved_text_in_a_buffer_with_no_filetype(bare, model, project):
    project.write("notes", "one\ntwo\n")
    model.say(code("unsaved\none\ntwo\nthree\n", ""))
    bare.type(":edit notes<CR>Ounsaved<Esc>:Orbit edit Count on<CR>")
    bare.accept()
    assert bare.here == "unsaved\none\ntwo\nthree\n"


def test_a_buffer_with_no_name(bare):
    bare.command("set filetype=python")
    bare.nvim.current.buffer[:] = ONE.splitlines()
    bare.type(":Orbit edit Return 2<CR>")
    bare.shows("proposal")
    bare.press_and_hear("qggO# Typed.<Esc>:Orbit accept<CR>", "Applied")
    assert (bare.here, bare.eval("bufname()")) == (f"# Typed.\n{TWO}", "")
    bare.press_and_hear(":Orbit undo<CR>", "Undid")
    assert bare.here == f"# Typed.\n{ONE}"


def test_one_server_edits_and_searches_several_roots(vim, project, tmp_path):
    project.write("orbit.toml", "")
    other = Project(tmp_path.resolve() / "other")
    file = other.write("c.py", f"\n\n{ONE}")
    other.commit_all()
    vim.open(file, 3)
    vim.type(":Orbit edit Return 2<CR>")
    vim.accept()
    assert (vim.here, vim.lua("return #vim.lsp.get_clients()")) == (f"\n\n{TWO}", 1)
    vim.type(":Orbit search f<CR>")
    vim.until(lambda: vim.eval("&buftype") == "quickfix")
    found = vim.eval("map(getqflist(), {_, hit -> [bufname(hit.bufnr), hit.lnum, hit.text]})")
    assert sorted(found) == [[str(file), 3, "f"], ["a.py", 1, "f"]]


# Answers and runs


def test_an_answer_streams_links_and_takes_a_follow_up(vim, model, project):
    project.write("b.py", "\n\ndef g():\n    pass\n")
    release = held(model, "It returns a", " pair, unlike b.py:3.\n\nvim: set tabstop=3:")
    vim.type(":Orbit explain Why 100%{&ts}?<CR>")
    assert "pair" not in vim.shows("answer", "It returns")
    release.set()
    vim.until(lambda: "▍" not in vim.view("answer"))
    vim.command("doautocmd BufEnter")
    assert (vim.eval("&tabstop") != 3, "# Why 100%{&ts}?" in vim.here) == (True, True)
    vim.type("gg<Tab><Tab><CR>")
    assert vim.eval("[bufname(), line('.')]") == ["b.py", 3]
    model.say("Because it must.")
    vim.type(":Orbit answer<CR>aAnd why a pair?<CR>")
    assert "It returns" in vim.shows("answer", "Because it must.")
    assert "It returns a pair" in model.prompts[-1]
    vim.type("gg<Tab><CR>")
    assert vim.eval("[bufname(), line('.')]") == ["a.py", 1]


def test_the_list_of_runs_shows_undoes_and_cancels(vim, model):
    model.say("It is in a.py.", code(TWO))
    vim.type(":Orbit ask Where is f?<CR>")
    vim.until(lambda: "▍" not in vim.shows("answer", "It is in a.py."))
    vim.type("q:Orbit edit Return 2<CR>")
    vim.accept()
    held(model, "```\n")
    vim.type(":Orbit edit Return 3<CR>:Orbit runs<CR>")
    vim.shows("runs", "running")
    vim.type("ggs")
    vim.shows("runs", "cancelled")
    vim.type("j<CR>")
    assert "Applied: Return 2" in vim.shows("proposal")
    vim.press_and_hear("qu", "Undid")
    assert (vim.text("a.py"), vim.statusline) == (ONE, "")
    vim.type("G<CR>")
    assert "# Where is f?" in vim.shows("answer", "It is in a.py.")


# Ways in


def test_other_servers_diagnostics_reach_a_fix_by_command_and_by_menu(vim, model):
    found = {"lnum": 1, "col": 4, "message": "Should be even"}
    vim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { ... })", found)
    vim.type(":Orbit fix<CR>")
    vim.shows("proposal")
    vim.press_and_hear("X", "Rejected")
    vim.type("gra")
    vim.prompted()
    vim.type("1<CR>")
    vim.accept()
    assert (vim.here, ["Should be even" in p for p in model.prompts]) == (TWO, [True, True])


def test_a_question_in_a_comment_is_answered_in_the_window(vim, model):
    model.say("In a.py.")
    vim.type("O# orbit: where is f?<Esc>gra")
    vim.prompted()
    vim.type("2<CR>")
    assert "# where is f?" in vim.shows("answer", "In a.py.")


def test_mappings_take_the_selection_and_none_is_bound_by_default(vim, model):
    bound = [m["lhs"] for mode in "nxi" for m in vim.nvim.api.get_keymap(mode) if "rbit" in str(m)]
    assert {lhs.partition("(")[0] for lhs in bound} == {"<Plug>"}
    vim.command("map ge <Plug>(orbit-edit)")
    vim.type("$v")
    vim.type("geMake it even<CR>")
    vim.accept()
    assert (vim.here, "The selected text is `1`" in model.prompts[0]) == (TWO, True)
    completions = "getcompletion(\"'<,'>Orbit! re\", 'cmdline')"
    assert vim.eval(completions) == ["refactor", "refine", "reject", "resume", "review"]
    assert vim.eval("getcompletion('Orbit edit Drop ret', 'cmdline')") == ["return"]


def test_document_and_tests(vim, model, project):
    model.say(code(ONE.replace(":\n", ':\n    """Returns a pair."""\n')))
    vim.type(":Orbit document<CR>")
    vim.accept()
    assert '"""Returns a pair."""' in vim.here
    model.say(code("def test_f():\n    assert f()[1] == 1\n"))
    vim.type(":Orbit tests<CR>")
    vim.accept()
    assert "def test_f" in vim.text("test_a.py")


def test_settings_reach_a_running_server(vim, monkeypatch):
    assert "scripted" in vim.press_and_hear(":Orbit status<CR>", "The model is")
    vim.setup(settings={"model": "another"}, auto_open=False)
    assert "another" in vim.press_and_hear(":Orbit status<CR>", "The model is")
    vim.type(":Orbit edit Return 2<CR>")
    vim.until(lambda: "A proposal waits" in vim.statusline)
    assert vim.view("proposal") is None


def test_a_model_is_chosen_and_used(project, model, home, monkeypatch):
    monkeypatch.delenv("ORBIT_BASE_URL")
    monkeypatch.delenv("ORBIT_MODEL")
    (home / "config.toml").write_text(QUIET_SETTINGS.replace("[]", f'["{model.root}"]'))
    model.be_ollama("large", "little")
    model.say(code(TWO))
    project.write("a.py", ONE)
    with neovim_in(project.root) as vim:
        vim.open("a.py", 2)
        vim.type(":Orbit edit Return 2<CR>")
        vim.prompted()
        vim.type("1<CR>")
        vim.accept()
        vim.type(":Orbit model<CR>")
        vim.prompted()
        vim.press_and_hear("2<CR>", "The model is little")
        assert (vim.here, [request["model"] for request in model.requests]) == (TWO, ["large"])
    assert 'model = "little"' in (home / "config.toml").read_text()


def test_inline_completion(vim, model):
    if not vim.eval("has('nvim-0.12')"):
        pytest.skip("Inline completion needs Neovim 0.12")
    vim.setup(settings={"completion": {"enabled": True}})
    vim.command("imap <C-l> <Plug>(orbit-complete)")
    model.say("len(f())")
    vim.type("Go<Esc>isize = ")
    vim.until(lambda: "size = len(f())" in vim.screen)
    assert vim.here == f"{ONE}size = \n"
    vim.type("le<C-l>")
    vim.until(lambda: vim.here == f"{ONE}size = len(f())\n")
    vim.setup(completion=False)
    enabled = "{ bufnr = 0, client_id = vim.lsp.get_clients()[1].id }"
    assert not vim.lua(f"return vim.lsp.inline_completion.is_enabled({enabled})")


def test_health_and_a_missing_server(vim):
    vim.command("silent checkhealth orbit")
    vim.until(lambda: "The server answers" in vim.here)
    assert ("The server is running" in vim.here, "ERROR" in vim.here) == (True, False)
    vim.command("bwipeout")
    vim.setup(cmd=["no-such-orbit", "lsp"])
    vim.press_and_hear(":Orbit status<CR>", "Cannot run `no-such-orbit`")
    vim.command("silent checkhealth orbit")
    vim.until(lambda: "ERROR Cannot run `no-such-orbit`" in vim.here)


def test_help_covers_every_subcommand_and_its_tags_are_current(bare, tmp_path):
    for name in bare.eval("getcompletion('Orbit ', 'cmdline')"):
        bare.command(f"help :Orbit-{name}")
        assert f"*:Orbit-{name}*" in bare.nvim.current.line
    copy = shutil.copytree(PLUGIN / "doc", tmp_path / "doc")
    bare.command(f"helptags {copy}")
    assert (copy / "tags").read_text() == (PLUGIN / "doc" / "tags").read_text()


@needs_sandbox
def test_a_hunt_leaves_a_diagnostic_whose_action_opens_the_fix(bare, project, model):
    write_shop(project, model)
    set_trusted(project.root, True)
    bare.setup(settings={"check": PYTEST, "linters": []})
    bare.open("shop.py", 7)
    bare.type(":Orbit hunt<CR>")
    lines = "return vim.tbl_map(function(item) return item.lnum end, vim.diagnostic.get())"
    bare.until(lambda: bare.lua(lines) == [6])
    assert bare.view("proposal") is None and not bare.statusline
    bare.type("gra")
    bare.prompted()
    bare.type("1<CR>")
    bare.accept()
    assert bare.text("shop.py") == FIXED
    assert "shipping(50) == 0" in bare.text("test_shop_shipping.py")
    bare.until(lambda: not bare.lua(lines))


def test_a_run_that_stopped_short_is_resumed(vim, model):
    model.say(Scripted([], status=402, body={"error": "No credit"}))
    vim.press_and_hear(":Orbit edit Return 2<CR>", "No credit")
    model.say(code(TWO))
    vim.type(":Orbit resume<CR>")
    vim.accept()
    assert vim.text("a.py") == TWO
