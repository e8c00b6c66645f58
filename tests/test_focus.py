"""How little of a region is asked for."""

import pytest

from orbit_lsp import Orbit
from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View, code_of
from orbit_lsp.core.errors import BadReply
from orbit_lsp.models.http.model import HttpModel
from orbit_lsp.workers.slips import refuse_slips
from tests.support.edits import SYNC, applied, focus_on
from tests.support.model_server import Scripted, code


@pytest.mark.parametrize(
    ("instruction", "lines"),
    [
        ("At the start, raise ValueError if `names` is empty.", [1]),
        ("At the top of `sync`, log the `store`", [1]),
        ("Add type hints.", [1]),
        ("Add a docstring", [1, 2, 3, 4, 5]),
        ("Log `done` before calling `summarise`.", [17]),
        ("Print the report just before the final return", [20]),
        ('The error should say "gave up".', [15]),
        ("Pass fresh=True in every call to fetch", [11, 18]),
        ("Skip empty names in the loop", [2, 10, 11, 12, 13]),
        ("Add a parameter `limit`, and use it instead of 60", [1, 14, 15]),
        ("Replace `notify` with `store`. Leave the rest alone.", [9]),
        ("Give `summarise` a `base`64 flag", [17]),
        ('The error should say "délai dépassé".', [15]),
    ],
)
def test_an_instruction_points_at_its_lines(instruction, lines):
    assert sorted(n + 1 for n in focus_on(instruction)[0].place.lines) == lines


@pytest.mark.parametrize(
    "instruction",
    [
        "Make it faster",
        "Make `sync` safe to call twice",
        "Simplify the handling of `payload`",
        "Extract the call to `fetch` into a helper",
        "Rename `payload` to `body` and harden it against bad input",
        "Change `tries` to 5, add logging",
        "Change `tries` to 5. Handle failures gracefully.",
        "Fix the payload bug",
        "Add a parameter that turns off the archive",
        "Update the comments",
        "Add a function that wraps `fetch`",
        "Change `tries` to 5 and keep every failure",
        "Setze `tries` auf 5 und fange Fehler ab",
        "把`tries`改成5并处理错误",
    ],
)
def test_one_request_with_no_place_opens_the_whole_region(instruction):
    focus, _ = focus_on(instruction)
    assert (focus.place, focus.parts) == (None, [])


def test_a_definition_that_is_named_is_open_to_its_end():
    text = f"{SYNC}\n\ndef other():\n    pass\n"
    focus, _ = focus_on("Make `sync` give None for no work", text, target="a.py")
    assert focus.place.lines == set(range(20))


@pytest.mark.parametrize(("label", "parts"), [("PRIVATE", 0), ("PUBLIC", 1)])
def test_no_part_is_cut_out_of_a_key(label, parts):
    written = [f"-----BEGIN {label} KEY-----", "Ab1" * 20, "Cd2" * 20, f"-----END {label} KEY-----"]
    lines = [f'    out.write("{text}")\n' for text in written]
    text = "".join(["def f(out):\n", *lines[:2], "    out.flush()\n", *lines[2:]])
    assert len(focus_on("Pass 1 in the call to flush", text)[0].parts) == parts


@pytest.mark.parametrize("instruction", ["Add a print", 'Set password = "zyxwvu987"'])
def test_a_complaint_quotes_no_key(instruction):
    with pytest.raises(BadReply) as fault:
        refuse_slips("a.py", 'password = "abcdefg12"\n', 'password = ""\n', instruction)
    assert "abcdefg12" not in str(fault.value) and "zyxwvu987" not in str(fault.value)


def test_a_capable_model_decides_where_a_new_parameter_is_used():
    assert focus_on("Add a timeout parameter")[0].place.lines == {0}
    assert focus_on("Add a timeout parameter", is_small=False)[0].place is None


@pytest.mark.parametrize(
    ("instruction", "quiet", "owed"),
    [
        ("At the start, log the names", [(2, 6), (6, 22)], 0),
        ("Raise ValueError if `names` is empty", [(2, 6), (6, 22)], 6),
        ("Make it faster", [(2, 6)], 0),
        ("Make it never give up", [(2, 4), (5, 6)], 0),
        ("Reword the docstring", [], 0),
        ("Fix the typos", [], 0),
        ("Corrige les fautes", [], 0),
    ],
)
def test_prose_and_all_after_the_place_are_quiet(instruction, quiet, owed):
    focus, region = focus_on(instruction)
    request = edit_request(View("a.py", "python", code_of(SYNC, region)), instruction)
    brief = focus.brief(request, region, may_stop=True)
    assert (brief.quiet, brief.owed) == (quiet, owed)


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ('raise TimeoutError("too slow")', "return None", True),
        ("started = clock()", "begun = clock()", True),
        ("payload = fetch(name, tries=3)", "payload = fetch(name)", False),
        ("    store.open()\n", "", False),
    ],
)
def test_an_edit_must_not_strand_a_name_or_a_docstring(old, new, is_stale):
    assert focus_on("Alter `clock`")[0].is_left_stale(SYNC.replace(old, new)) is is_stale


@pytest.fixture
def small(project, model, monkeypatch):
    monkeypatch.setattr(HttpModel, "is_small", True)
    project.write("a.py", SYNC)
    return model


async def test_a_small_model_rewrites_each_part_by_itself(project, orbit, small):
    small.say(
        code("import os\n\npayload = fetch(name, os.sep, tries=3)\nstore.put(name, payload)\n"),
        code("report = summarise(done)\narchive(fetch(report, os.sep))\nstore.close()\n"),
    )
    text = await applied(project, orbit, "Pass os.sep in every call to fetch")
    wanted = SYNC.replace("name, tries", "name, os.sep, tries").replace(
        "(report)", "(report, os.sep)"
    )
    assert text.split(None, 2) == ["import", "os", wanted]
    assert not any("def sync" in prompt for prompt in small.prompts)


async def test_a_call_that_a_part_missed_sends_the_whole_region(project, orbit, small):
    wanted = SYNC.replace("name, tries", "name, 1, tries").replace("(report)", "(report, 1)")
    same = code("payload = fetch(name, tries=3)\nstore.put(name, payload)\n")
    small.say(same, same, code(wanted))
    assert await applied(project, orbit, "Pass 1 in every call to fetch") == wanted
    assert "def sync" in small.prompts[2]


@pytest.mark.parametrize(
    ("instruction", "slip", "right", "told"),
    [
        (
            "Pass started to summarise",
            "summarise(started)",
            "summarise(done, started)",
            "took out `done`",
        ),
        (
            "Pass started to summarise",
            "summarise(done, 1)",
            "summarise(done, started)",
            "add `started`",
        ),
        ('Call summarise with "all"', 'summarise(done, "All")', 'summarise(done, "all")', "`all`"),
    ],
)
async def test_a_slip_in_a_part_is_asked_for_again(
    project, orbit, small, instruction, slip, right, told
):
    small.say(code(f"report = {slip}\n"), code(f"report = {right}\n"))
    assert await applied(project, orbit, instruction) == SYNC.replace("summarise(done)", right)
    assert told in small.prompts[1] and "store" not in small.prompts[1]


@pytest.mark.parametrize(
    ("new", "told"),
    [("if a is None:", "opposite"), ("if a is not None and b:", "more than the operators")],
)
def test_a_swap_of_operators_keeps_the_meaning(new, told):
    instruction = "Replace == and != with is and is not for None"
    refuse_slips("a.py", "if a != None:\n    f()\n", "if a is not None:\n    f()\n", instruction)
    with pytest.raises(BadReply, match=told):
        refuse_slips("a.py", "if a != None:\n    f()\n", f"{new}\n    f()\n", instruction)


@pytest.mark.parametrize(
    ("instruction", "parts"),
    [
        ("Add a parameter `limit` that defaults to 5", [(1, 1)]),
        ("Replace clock with time.monotonic", [(6, 6), (14, 14)]),
        ("Raise RuntimeError instead of TimeoutError", [(15, 15)]),
        ("Call fetch with fresh=True", [(11, 11), (18, 18)]),
        ("Replace `done` with a set", None),
        ("Use a set instead of a list", None),
    ],
)
def test_some_changes_need_no_look_beyond_their_line(instruction, parts):
    focus, _ = focus_on(instruction)
    assert ([(p.start + 1, p.end) for p in focus.parts] if focus.is_narrow else None) == parts


@pytest.mark.parametrize("rest", ["):", ",\n) -> Optional[Report]:"])
async def test_a_heading_gains_its_new_parameter_and_no_more(project, orbit, small, rest):
    instruction, heading = "Add a last parameter `limit`, 5 by default", "def sync(store, names"
    focus, _ = focus_on(instruction)
    assert focus.begun(focus.parts[0]) == (f"{heading}, limit", "):\n")
    small.say(code(f"{heading}, limit=int(5){rest}\n"))
    assert await applied(project, orbit, instruction) == SYNC.replace(
        heading, f"{heading}, limit=int(5)"
    )


async def test_a_removal_may_not_take_a_parts_other_lines(project, orbit, small):
    wanted = SYNC.replace("    archive(fetch(report))\n", "")
    small.say(code("report = summarise(done)\n"), code(wanted))
    assert await applied(project, orbit, "Get rid of `archive`") == wanted


async def test_an_import_that_goes_in_below_displaces_no_part(project, orbit, small):
    project.write("a.py", f"{SYNC}\n\nimport sys\n")
    wanted = SYNC.replace("name, tries", "name, os.sep, tries").replace(
        "(report)", "(report, os.sep)"
    )
    small.say(
        code("import os\n\npayload = fetch(name, os.sep, tries=3)\nstore.put(name, payload)\n"),
        code(f"import os\n\n{wanted}"),
    )
    text = await applied(project, orbit, "Pass os.sep in every call to fetch")
    assert text == f"{wanted}\n\nimport os\nimport sys\n"
    assert len(small.prompts) == 2 and "def sync" in small.prompts[1]


async def test_a_single_attempt_is_heard_to_its_end(project, model):
    project.write("a.py", SYNC)
    wanted = SYNC.replace("names):", "names: list):").replace("done = []", "done: list = []")
    model.say(Scripted(code(wanted).splitlines(keepends=True)))
    async with Orbit(project.root, attempts=1) as orbit:
        assert await applied(project, orbit, "Add type hints") == wanted


async def test_a_docstring_that_a_part_made_false_is_mended(project, orbit, small):
    wanted = SYNC.replace("TimeoutError", "RuntimeError")
    small.say(code('raise RuntimeError("too slow")\n'), code(wanted))
    assert await applied(project, orbit, 'Report "too slow" as a RuntimeError') == wanted


@pytest.mark.parametrize("is_whole", [True, False])
async def test_a_capable_model_sees_everything_and_may_reply_with_either(
    project, model, orbit, is_whole
):
    project.write("a.py", SYNC)
    wanted = SYNC.replace("summarise(done)", "summarise(done, 1)")
    wanted = wanted.replace("done = []", "done = [0]") if is_whole else wanted
    part = "store.flush()\nreport = summarise(done, 1)\narchive(fetch(report))\n"
    model.say(code(wanted if is_whole else part))
    assert await applied(project, orbit, "Give `summarise` a start of 1") == wanted
    assert SYNC in model.prompts[0] and model.prompts[0].count("store.flush()") == 2
