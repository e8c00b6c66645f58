"""An editor with no plugin reaches everything through code actions, documents and messages."""

import time

import pynvim
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.server.comments import comments_in
from orbit_lsp.server.documents import path_of
from tests.conftest import ORBIT
from tests.support.editing import editor_on, span, until
from tests.support.model_server import code
from tests.support.neovim import needs_neovim

ONE, TWO = (f"def f():\n    return {n}\n" for n in (1, 2))
NEXT = "\n\ndef g():\n    pass\n"


@pytest.fixture
async def editor(project, model):
    project.write("a.py", ONE)
    model.say(code(TWO))
    async with editor_on(project, previews=False) as running:
        yield running


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        ("# orbit: do it", ()),
        ("    //Orbit:do it  ", ()),
        ("x = 1  -- orbit: do it", ("x = 1",)),
        ("/* orbit: do it */", ()),
        ("f(a, /* orbit: do it */ b) + 1;", ("f(a, b) + 1;",)),
        ("x: &'a str = \"it's\" // orbit: do it", ("x: &'a str = \"it's\"",)),
        ("<!-- orbit: do it -->", ()),
        ("  {/* orbit: do it */}", ()),
    ],
)
def test_comment_forms(line, rest):
    assert [(item.instruction, item.rest) for item in comments_in([line])] == [("do it", rest)]


@pytest.mark.parametrize(
    "line",
    [
        "orbit: 1",
        'x = "# orbit: no"',
        "# orbit:",
        "# in orbit: no",
        'x = "a # orbit: no"',
        "x = f'a # orbit: no'",
        "/* orbit: goes on",
    ],
)
def test_what_is_no_instruction(line):
    assert comments_in([line]) == []


@given(st.lists(st.text(" #/*orbit:x", max_size=12) | st.just("y # orbit: a"), max_size=6))
def test_comments_never_overlap(lines):
    found = comments_in(lines)
    edges = [edge for item in found for edge in (item.start, item.end)]
    assert edges == sorted(edges)
    assert all(lines[item.start].startswith(item.code) for item in found)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"# orbit: return 2\n{ONE}", 0),
        (f"# orbit: return\n# orbit: 2\n{ONE}", 2),
        ("def f():\n    # orbit: return 2\n    return 1\n", 1),
        ("def f():\n    return 1  # orbit: return 2\n", 1),
        (f"{ONE}    # orbit: return 2\n", 2),
        (f"# orbit: return 2\n{ONE}".replace("\n", "\r\n"), 0),
    ],
)
async def test_a_comment_is_an_instruction_and_goes_with_the_edit(editor, model, text, line):
    ending = "\r\n" if "\r" in text else "\n"
    uri = editor.open("a.py", text + NEXT.replace("\n", ending))
    await editor.choose(uri, span(line), "return 2")
    await until(lambda: editor.edits)
    assert editor.text("a.py") == (TWO + NEXT).replace("\n", ending)
    assert (len(editor.edits), len(editor.questions)) == (1, 1)
    assert ("orbit:" in model.prompts[0], "pass" in model.prompts[0]) == (False, False)
    await editor.command("status")
    await editor.choose(uri, span(0), "Undo")
    assert editor.text("a.py") == text + NEXT.replace("\n", ending)


async def test_a_comment_on_its_own_asks_for_new_code(editor, model):
    model.say(code("def g():\n    pass\n"))
    await editor.choose(editor.open("a.py", f"{ONE}\n\n# orbit: add g\n"), span(4), "add g")
    await until(lambda: editor.text("a.py") == ONE + NEXT)


async def test_a_comment_stays_if_its_edit_is_rejected(editor):
    editor.answer = lambda question: question.actions[1]
    uri = editor.open("a.py", text := f"# orbit: return 2\n{ONE}")
    started = await editor.choose(uri, span(0), "return 2")
    await until(lambda: editor.questions)
    run = await editor.command("show", id=started["id"])
    assert (run["rejected"], editor.text("a.py")) == (True, text)


async def test_a_proposal_waits_among_the_actions_if_no_answer_comes(editor):
    editor.answer = lambda _: None
    await editor.command("edit", uri=(uri := editor.open("a.py")), instruction="Return 2")
    await until(lambda: editor.client.messages)
    assert (editor.edits, "+    return 2" in editor.shown(".diff")) == ([], True)
    await editor.choose(uri, span(0), "Apply: Return 2")
    assert editor.text("a.py") == TWO
    assert "Apply: Return 2" not in await editor.titles(uri, span(0))


async def test_a_plan_from_a_comment_is_edited_and_then_followed(editor):
    editor.answer = lambda question: question.actions["plan" in question.message]
    uri = editor.open("a.py", f"# orbit: rename f to g\n{ONE}")
    await editor.choose(uri, span(0), "Refactor")
    await until(lambda: editor.client.messages)
    plan = editor.client.shown_documents[0].uri
    editor.open(None, path_of(plan).read_text().replace('"g"', '"h"'), plan)
    await editor.choose(plan, span(0), "Follow the plan")
    await until(lambda: editor.text("a.py") == ONE.replace("f()", "h()"))


async def test_a_question_and_its_follow_up(editor, model):
    model.say("`f` returns one; see a.py:2 and a.py:9.", "Because.")
    uri = editor.open("a.py", f"# orbit: what is it?\n{ONE}")
    assert (await editor.titles(uri, span(0)))[0] == "Answer the comment about this code"
    await editor.choose(uri, span(0), "Answer the comment about")
    await until(lambda: editor.text("a.py") == ONE)
    assert ("/a.py:2\n" in editor.shown(".md"), "/a.py:9" in editor.shown(".md")) == (True, False)
    editor.type(uri, f"# orbit: why?\n{ONE}")
    await editor.choose(uri, span(0), "Follow up")
    await until(lambda: "Because." in editor.shown(".md"))
    assert model.prompts[-1].startswith(model.prompts[0])


async def test_search_and_status_open_as_pages(editor, project):
    uri = editor.open("a.py", f"{ONE}# orbit: f\n")
    await editor.choose(uri, span(2), "Search")
    assert (f"- f  {project.root}/a.py:1" in editor.shown(".md"), editor.text("a.py")) == (
        True,
        ONE,
    )
    await editor.command("edit", uri=uri, instruction="Return 2", wait=True)
    await editor.choose(uri, span(0), "Show the runs")
    assert "Model: scripted" in editor.shown(".md")
    assert "## Return 2" in editor.shown(".md")


@pytest.mark.parametrize("at", [span(1, 4, 1, 5), span(1, 12, 2, 0)])
async def test_the_cursor_of_helix_is_no_selection(project, model, at):
    model.say(code(TWO))
    async with editor_on(project, name="helix") as editor:
        uri = editor.open("a.py", ONE)
        await editor.command("edit", uri=uri, range=at, instruction="Return 2", wait=True)
    assert (ONE in model.prompts[0], "selected" in model.prompts[0]) == (True, False)


async def test_helix_is_never_trusted_to_preview(project, model):
    model.say(code(TWO))
    async with editor_on(project, name="helix", previews=True) as editor:
        editor.answer = lambda _: None
        await editor.command("edit", uri=editor.open("a.py", ONE), instruction="Return 2")
        await until(lambda: editor.client.messages)
        assert (editor.edits, "+    return 2" in editor.shown(".diff")) == ([], True)


@needs_neovim
@pytest.mark.timeout(90)
@pytest.mark.parametrize(("answer", "text"), [(1, TWO), (2, f"# orbit: return 2\n{ONE}")])
def test_in_stock_neovim(project, model, answer, text):
    file = project.write("a.py", f"# orbit: return 2\n{ONE}")
    model.say(code(TWO))
    nvim = pynvim.attach(
        "child", argv=["nvim", "--clean", "--embed", "--headless", "-n", str(file)]
    )
    try:
        nvim.exec_lua(
            """
            local program, root, answer = ...
            vim.ui.select = function(items, options, pick)
              local is_action = options.kind == "codeaction"
              Asked = not is_action
              pick(items[is_action and 1 or answer])
            end
            local id = vim.lsp.start({ name = "stock", cmd = { program, "lsp" }, root_dir = root })
            vim.wait(30000, function() return vim.lsp.get_client_by_id(id).initialized end)
            vim.lsp.buf.code_action()
            """,
            ORBIT,
            str(project.root),
            answer,
        )
        while not (nvim.exec_lua("return Asked") and "\n".join([*nvim.buffers[1], ""]) == text):
            time.sleep(0.05)
        assert [b for b in nvim.buffers if "+    return 2" in list(b)]
    finally:
        nvim.close()
