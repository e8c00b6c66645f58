"""Questions: tools, cards, citations and conversations, with a scripted model."""

import itertools
import json
import typing

import pytest

from orbit_lsp import Orbit
from orbit_lsp.context.citations import Citations
from orbit_lsp.context.tools.narrowing import narrowed
from orbit_lsp.context.tools.tool import Tool
from orbit_lsp.core.change import Region
from orbit_lsp.core.events import Text
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.workspace.snapshot import Snapshot
from tests.support.checking import KIND, needs_sandbox
from tests.support.mcp_server import LIBRARY
from tests.support.model_server import Scripted

TAX = "RATE = 0.2\n\n\ndef with_vat(price):\n    return price * (1 + RATE)\n"
QUESTION = "How is VAT added to a price?"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture(autouse=True)
def shop(project):
    project.write("shop/tax.py", TAX)
    project.write("shop/cart.py", "def count(items):\n    return len(items)\n")


@pytest.mark.parametrize(
    ("said", "checked"),
    [
        ("See tax.py:5.", "See shop/tax.py:5."),
        ("See shop/tax.py:500-510.", "See shop/tax.py:4."),
        ("See shop/cart.py:2, shop/cart.py:3.", "See shop/cart.py:2, shop/cart.py."),
        ("See `vat.py:3`.", "See `vat.py`."),
        ("See ../ws2/a.py:1 and .env.py:1", "See ../ws2/a.py and .env.py"),
        ("`rows[self.offset:10]`, {a.b:10.2f}", "`rows[self.offset:10]`, {a.b:10.2f}"),
        ("```\nFile vat.py:3\n```", "```\nFile vat.py:3\n```"),
        ("See shop/tax.py:1.", "See shop/tax.py:1."),
        ("At example.com:80 and http://a.b:1/x", "At example.com:80 and http://a.b:1/x"),
    ],
)
def test_a_citation_is_made_true(project, said, checked):
    assert Citations(Snapshot(project.root), [Region("shop/tax.py", 3, 5)]).checked(said) == checked


@pytest.mark.parametrize("path", ["app/[id]/+page.tsx", "my file.py", "Makefile", "tax.py"])
def test_a_file_that_was_shown_is_cited_by_its_own_name(project, path):
    project.write(path, "1\n2\n")
    citations = Citations(Snapshot(project.root), [Region(p, 0, 1) for p in ("shop/tax.py", path)])
    assert citations.checked(f"({path}:2, {path}:99)") == f"({path}:2, {path}:1)"


async def test_an_answer_gets_its_sources_and_keeps_its_evidence(orbit, model):
    model.say(Scripted(["By `with_", "vat`, in vat.p", "y:9 alone.", '\n{"tool": "none"}']))
    run = orbit.ask(QUESTION)
    streamed = "".join([event.text async for event in run if isinstance(event, Text)])
    result = await run
    assert streamed == result.answer == "By `with_vat`, in vat.py alone.\n\nSources: shop/tax.py:4"
    assert [(p.text, p.line) for p in result.citations] == [("shop/tax.py:4", 4), ("with_vat", 4)]
    _, output = orbit.history.output(orbit.history.find(result.id), "")
    assert ("return price *" in output, "return price *" in model.prompts[0]) == (True, True)


async def test_a_conversation_only_grows_and_a_recap_needs_no_tool(orbit, model):
    model.say('{"tool": "none"}', "By a rate.", "As I said.")
    recap = await orbit.ask("Say that again.", await orbit.ask(QUESTION))
    sent = sorted((r["messages"] for r in model.routings + model.requests), key=len)
    for shorter, longer in itertools.pairwise(sent):
        assert longer[: len(shorter)] == shorter
    assert (recap.answer, recap.tools) == ("As I said.", [])


async def test_a_file_that_changed_is_read_again(orbit, model, project):
    model.say("See shop/tax.py:4.")
    first = await orbit.ask(QUESTION)
    project.write("shop/tax.py", "# New.\n" + TAX.replace("(1 + RATE)", "1.25"))
    second = await orbit.ask("And now?", first)
    assert "read shop/tax.py::with_vat" in second.tools
    assert "price * 1.25" in model.prompts[1].removeprefix(model.prompts[0])


async def test_a_full_conversation_starts_anew_from_its_last_answer(project, model):
    model.say("Long. " * 1500, "Short.")
    async with Orbit(project.root, context_size=3000) as orbit:
        second = await orbit.ask("More?", await orbit.ask(QUESTION))
    assert ("is full" in second.notes[0], len(model.prompts[1]) < 4000) == (True, True)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        ({"tool": "grep", "text": "RATE"}, "shop/tax.py:5: return price"),
        ({"tool": "read", "target": "cart.py::count"}, "return len(items)"),
        ({"tool": "list", "folder": "."}, "shop/ (2 files)"),
        ({"tool": "changes"}, "+RATE = 0.3"),
        ({"tool": "system"}, "CPU cores"),
        ({"tool": "grep", "text": "MARKER"}, "0 lines hold"),
        ({"tool": "read", "target": ".env"}, "holds secrets"),
        ({"tool": "read", "target": "../outside.txt"}, "outside the workspace"),
        ({"tool": "list", "folder": ".."}, "outside the workspace"),
    ],
)
async def test_each_tool_and_what_it_may_not_see(orbit, model, project, call, shown):
    project.write("../outside.txt", "MARKER_1")
    project.write("keys.py", 'password = "MARKER_2-secret"\n')
    project.write(".env", "A=MARKER_3")
    project.commit_all()
    for name, text in {"shop/tax.py": TAX.replace("0.2", "0.3"), ".env": "A=MARKER_4"}.items():
        project.write(name, text)
    project.write("keys.py", 'password = "MARKER_5-secret"\n')
    model.tools = [call]
    model.say("So.")
    await orbit.ask("Well?")
    assert (shown in model.prompts[0], "MARKER_" in model.prompts[0]) == (True, False)


async def test_looking_at_changes_runs_none_of_the_repositorys_programs(orbit, model, project):
    project.commit_all()
    project.write(".gitattributes", "*.py filter=own\n")
    project.git("config", "filter.own.clean", f"touch {project.root}/ran; cat")
    project.write("shop/tax.py", TAX.replace("0.2", "0.3"))
    model.tools = [{"tool": "changes"}]
    model.say("So.")
    await orbit.ask("What changed?")
    assert ("+RATE = 0.3" in model.prompts[0], (project.root / "ran").exists()) == (True, False)


@needs_sandbox
@pytest.mark.parametrize("trusted", [False, True])
async def test_a_command_needs_trust_and_changes_nothing(orbit, model, project, trusted):
    set_trusted(project.root, trusted)
    model.tools = [{"tool": "shell", "command": "rm shop/tax.py; seq 100000; echo $((6 * 7))x"}]
    model.say("So.")
    await orbit.ask("Run it.")
    assert ("42x" in model.prompts[0], project.read("shop/tax.py")) == (trusted, TAX)
    assert len(model.prompts[0]) < 12_000


@needs_sandbox
@pytest.mark.parametrize("kind", sorted({KIND, "copy"}))
async def test_a_command_sees_only_what_orbit_may_read(orbit, model, project, kind, monkeypatch):
    monkeypatch.setattr("orbit_lsp.context.tools.shell.find_kind", lambda _: kind)
    files = {".orbitignore": "private/", ".gitignore": "local.py", ".env": "MARKER_1"}
    for name, text in (files | {"private/a": "MARKER_2", "shop/local.py": "MARKER_3"}).items():
        project.write(name, text)
    project.commit_all()
    set_trusted(project.root, True)
    model.tools = [{"tool": "shell", "command": "git show HEAD:.env; cat .env */*"}]
    model.say("So.")
    await orbit.ask("Run it.")
    assert ("RATE = 0.2" in model.prompts[0], "MARKER" in model.prompts[0]) == (True, False)


async def test_a_change_under_many_matches_costs_few_tokens(orbit, model, project):
    project.write("many.py", text := "".join(f"x{n} = RATE\n" for n in range(120)))
    model.tools = [{"tool": "grep", "text": "RATE"}]
    model.say("So.")
    first = await orbit.ask("Who uses RATE?")
    project.write("many.py", f"# New.\n{text}")
    await orbit.ask("And now?", first)
    assert len(model.prompts[1]) - len(model.prompts[0]) < 2000
    assert "many.py has changed" in model.prompts[1]


@pytest.mark.parametrize("allowed", [[], ["look_up"]])
async def test_an_mcp_tool_needs_the_users_word(project, model, allowed):
    model.tools = [{"tool": "library.look_up", "arguments": {"topic": "life"}}]
    model.say("So.")
    servers = {
        "library": {"command": LIBRARY, "allow": allowed, "timeout": 60},
        "dead": {"command": ["false"]},
    }
    async with Orbit(project.root, mcp=servers) as orbit:
        result = await orbit.ask("What is life?")
    assert ("life is 42" in model.prompts[0], "dead failed" in result.notes[0]) == (
        bool(allowed),
        True,
    )


async def test_a_model_that_cannot_choose_still_gets_a_search(orbit, model):
    model.tools = ["I think", "not"]
    model.say("So.")
    assert (await orbit.ask(QUESTION)).tools == [f"search {QUESTION}"]


@pytest.mark.parametrize(
    ("question", "offered"),
    [
        ("Where is a list of prices rounded?", ["search"]),
        ("How is the price changed?", ["search"]),
        ("How do I change the tax rate?", ["search"]),
        ("How is the diff of today's orders computed?", ["search"]),
        ("Sum that up in one sentence.", ["none"]),
        ("Recap our conversation so far.", ["none"]),
        ("Does it work with `round_half_up`?", ["search"]),
        ("Which files have I changed?", ["changes"]),
        ("How much RAM is there?", ["system"]),
        ("What does tax.py do?", ["read", "shop/tax.py"]),
        ("Which files are in shop?", ["list", "shop"]),
        ("Who calls that?", ["grep", "with_vat"]),
        ("Are there any TODOs?", ["grep", "TODO"]),
    ],
)
def test_a_small_model_is_offered_what_a_question_hints_at(question, offered):
    tools = [Tool(name, "", None) for name in ("none", "search", "changes", "system", "web.find")]
    tools += [Tool(name, "", None, {"it": str}) for name in ("grep", "read", "list")]
    (tool,) = narrowed(tools, question, TAX, ["with_vat"], ["shop/tax.py"])
    assert [tool.name, *typing.get_args(tool.fields.get("it"))] == offered


async def test_an_image_reaches_a_server_and_stays_in_the_conversation(orbit, model, project):
    model.say("A cat.")
    first = await orbit.ask("What is this?", images=[picture := project.write("cat.png", PNG)])
    picture.unlink()
    await orbit.ask("Sure?", first)
    assert "data:image/png;base64,iVBOR" in json.dumps(model.requests[-1])


async def test_images_are_refused_clearly(project, model, tiny_model, monkeypatch):
    picture, text = project.write("a.png", PNG), project.write("b.png", "text")
    model.say(Scripted([], status=500, body={"error": {"message": "image input is not supported"}}))
    async with Orbit(project.root) as orbit:
        assert "no PNG" in (await orbit.ask("What?", images=[text])).error
        assert "vision model" in (await orbit.ask("What?", images=[picture])).error
    monkeypatch.delenv("ORBIT_BASE_URL")
    async with Orbit(project.root, model=str(tiny_model)) as orbit:
        result = await orbit.ask("What?", images=[picture])
    assert ("takes no images" in result.error, result.bad_input) == (True, True)


def test_the_chat(project, model):
    model.say("One.", "Two.", "Three.", "Four.")
    assert project.cli("ask", "--continue", "And?").returncode == 2
    assert json.loads(project.cli("ask", QUESTION, "--json").stdout)["status"] == "answered"
    done = project.cli("ask", stdin="/continue\nWhy?\n/status\n/reset\nWho?\n/what\n")
    assert ["One." in prompt for prompt in model.prompts] == [False, True, False]
    assert ("Model " in done.stdout, "/reset starts anew" in done.stderr) == (True, True)
    project.cli("ask", "--continue", "And?")
    assert "Three." in model.prompts[-1]
