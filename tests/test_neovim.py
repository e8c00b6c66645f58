"""The plugin's own logic in real Neovim, with a scripted model."""

import threading

import pytest

from tests.conftest import ORBIT
from tests.support.model_server import Scripted, code
from tests.support.neovim import needs_neovim, neovim_in

pytestmark = needs_neovim

ONE, TWO, THREE = (f"def f():\n    return 'é🚀', {n}\n" for n in (1, 2, 3))


@pytest.fixture
def vim(project, model):
    project.write("a.py", ONE)
    model.say(code(TWO))
    with neovim_in(project.root) as running:
        running.open("a.py", 2)
        yield running


def test_refine_accept_and_undo(vim, model, project):
    model.say(code(TWO), code(THREE))
    vim.command("Orbit edit Return 2")
    first = vim.panel("diff")
    vim.command("Orbit refine Make it 3")
    vim.until(lambda: not first.valid)
    vim.accept()
    assert (vim.text("a.py"), project.read("a.py")) == (THREE, ONE)
    vim.command("Orbit undo")
    vim.until(lambda: vim.text("a.py") == ONE)


def test_a_code_action_fixes_a_diagnostic(vim, model):
    vim.lua("""
        local at = { line = 1, character = 4 }
        local found = { message = "Should be even", range = { start = at, ["end"] = at } }
        vim.lsp.buf.code_action({ context = { diagnostics = { found }, only = { "quickfix" } }, apply = true })
    """)
    vim.accept()
    assert (vim.text("a.py"), "Should be even" in model.prompts[0]) == (TWO, True)


def test_unsaved_text_in_a_buffer_with_no_filetype(vim, model, project):
    project.write("notes", "one\ntwo\n")
    vim.command("edit notes")
    vim.nvim.current.buffer.append(["unsaved"], 0)
    model.say(code("unsaved\none\ntwo\nthree\n", ""))
    vim.command("Orbit edit Count on")
    vim.accept()
    assert vim.text("notes") == "unsaved\none\ntwo\nthree\n"


def test_a_proposal_outlives_its_window_and_later_results(vim, model):
    model.say(code(TWO), "It returns.")
    vim.command("Orbit edit Return 2")
    vim.panel("diff")
    vim.command("only | Orbit explain")
    vim.said("waiting behind")
    vim.accept()
    assert (vim.text("a.py"), list(vim.panel("answer"))) == (TWO, ["It returns."])


def test_reject(vim):
    vim.command("1,2Orbit edit Return 2")
    diff = vim.panel("diff")
    assert "+    return 'é🚀', 2" in list(diff)
    vim.command("Orbit reject")
    assert (diff.valid, vim.text("a.py")) == (False, ONE)


def test_typing_during_the_review_is_kept(vim):
    vim.command("Orbit edit Return 2")
    vim.panel("diff")
    vim.nvim.current.buffer.append(["# Typed."], 0)
    vim.accept()
    assert vim.text("a.py") == f"# Typed.\n{TWO}"


def test_a_proposal_for_a_line_that_changed_is_withheld(vim):
    vim.command("Orbit edit Return 2")
    vim.panel("diff")
    vim.command("2substitute/1/3/")
    vim.command("Orbit accept")
    vim.said("changed in the same place")
    assert vim.text("a.py") == THREE


def test_a_new_file_has_exactly_its_text(vim, model):
    model.say(
        '{"tasks": [{"action": "create", "target": "lib/b.py", "instruction": "Define B"}]}',
        code("B = 1\n"),
    )
    vim.command("Orbit refactor Add a module")
    vim.panel("plan")
    vim.command("Orbit accept")
    vim.accept()
    assert vim.text("b.py") == "B = 1\n"


def test_cancel(vim, model):
    model.say(Scripted(["```\n"], hold=threading.Event()))
    vim.command("Orbit edit Return 2")
    model.asked.wait()
    vim.command("Orbit cancel")
    vim.said("cancelled")


def test_search_fills_the_quickfix_list(vim):
    vim.command("Orbit search f")
    assert [(item["lnum"], item["text"]) for item in vim.until(vim.nvim.funcs.getqflist)] == [
        (1, "f")
    ]


@pytest.mark.parametrize(("answer", "text"), [(1, TWO), (2, ONE)])
def test_without_the_plugin_the_diff_is_shown_and_a_no_is_noticed(project, model, answer, text):
    project.write("a.py", ONE)
    model.say(code(TWO))
    with neovim_in(project.root) as vim:
        vim.lua(
            """
            local program, answer = ...
            vim.lsp.enable("orbit", false)
            vim.cmd.edit("a.py")
            vim.fn.confirm = function() Asked = true return answer end
            local id = vim.lsp.start({ name = "stock", cmd = { program, "lsp" }, root_dir = vim.fn.getcwd() })
            local client = vim.lsp.get_client_by_id(id)
            vim.wait(30000, function() return client.initialized end)
            function Edit(wait)
              local argument = { uri = vim.uri_from_fname(client.root_dir .. "/a.py"), instruction = "Return 2", wait = wait }
              return client:request_sync("workspace/executeCommand", { command = "orbit.edit", arguments = { argument } }, 30000).result
            end
            """,
            ORBIT,
            answer,
        )
        vim.lua("Edit(false)")
        vim.until(lambda: vim.lua("return Asked"))
        assert [b for b in vim.nvim.buffers if "+    return 'é🚀', 2" in list(b)]
        assert vim.text("a.py") == text
        if text == ONE:
            assert vim.lua("return Edit(true).applied") is False
