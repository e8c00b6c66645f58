"""How little of a region is asked for, and the edits that take no model."""

from pathlib import Path

import pytest

from orbit_lsp import Orbit
from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View, code_of
from orbit_lsp.core.errors import BadReply
from orbit_lsp.models.http.model import HttpModel
from orbit_lsp.workers.focus import Focus
from orbit_lsp.workers.slips import refuse_slips
from orbit_lsp.workers.spelled import spelled_out
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region
from tests.support.model_server import Scripted, code

SYNC = '''\
def sync(store, names):
    """Copies each name to the store.

    It gives up with a TimeoutError.
    """
    started = clock()
    done = []
    store.open()
    notify("begun")
    for name in names:
        payload = fetch(name, tries=3)
        store.put(name, payload)
        done.append(name)
    if clock() - started > 60:
        raise TimeoutError("too slow")
    store.flush()
    report = summarise(done)
    archive(fetch(report))
    store.close()
    return report
'''


def focus_on(instruction, text=SYNC, is_small=True, target="a.py:1"):
    region = find_region(Snapshot(Path("/nowhere"), {"a.py": text}), target)
    return Focus(text, region, instruction, is_small=is_small), region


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


async def applied(project, orbit, instruction):
    result = await orbit.edit("a.py:1", instruction, check=False)
    assert result.error is None
    await orbit.apply(result)
    return project.read("a.py")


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
    ("slip", "told"),
    [
        ('store.close()\nreturn print("done")\n', "took out `report`"),
        ('store.close()\nprint("Done")\nreturn report\n', 'the exact text "done"'),
    ],
)
async def test_a_slip_in_a_part_is_asked_for_again(project, orbit, small, slip, told):
    project.write("a.py", text := SYNC.replace("done", "sent"))
    small.say(code(slip), code('store.close()\nprint("done")\nreturn report\n'))
    edited = await applied(project, orbit, 'Print "done" before the last return')
    assert edited == text.replace("    return", '    print("done")\n    return')
    assert told in small.prompts[1]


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


def spelled(instruction, text=SYNC, path="a.py"):
    snapshot = Snapshot(Path("/nowhere"), {path: text})
    return spelled_out(Draft(snapshot), find_region(snapshot, f"{path}:1"), instruction)


@pytest.mark.parametrize(
    ("instruction", "old", "new"),
    [
        ("Rename the variable `payload` to `body`.", "payload", "body"),
        ("Change 60 to 90", "> 60", "> 90"),
        ("Use `5` instead of `3`.", "tries=3", "tries=5"),
        ("Replace 'too slow' with 'gave up'", "too slow", "gave up"),
        ("Remove the call to `notify`.", '    notify("begun")\n', ""),
        ("Delete the line that calls store.flush()", "    store.flush()\n", ""),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_is_spelled_out_takes_no_model(instruction, old, new, ending):
    wanted = SYNC.replace(old, new).replace("\n", ending)
    assert spelled(instruction, SYNC.replace("\n", ending)) == wanted


@pytest.mark.parametrize(
    ("instruction", "text"),
    [
        ("Rename `payload` to `done`", SYNC),
        ("Rename `sync` to `copy`", SYNC),
        ("Rename `fetch` to `get`", SYNC),
        ("Change 60 to 90 on Sundays", SYNC),
        ("Change 60 to 90", SYNC.replace("each name", "60 names")),
        ("Change 60 to 90", SYNC.replace("60", "60.5")),
        ("Change 'slow' to 'late'", SYNC),
        ("Remove the call to fetch", SYNC),
        ("Remove the call to summarise", SYNC),
        ("Remove the call to go", "def f():\n    a = 1\n    go(a).then(b)\n"),
        ("Remove the call to go", "def f():\n    if a:\n        go()\n    stay()\n"),
    ],
)
def test_anything_to_judge_is_left_to_the_model(instruction, text):
    assert spelled(instruction, text) is None


@pytest.mark.parametrize(
    ("instruction", "is_local"),
    [
        ("Rename the parameter size to n", True),
        ("Call the local `size` `n` instead.", True),
        ("Rename size to n", False),
        ("Rename self.size to self.n", False),
        ("Rename the attribute size to n", False),
        ("Rename the variable size to n and update the help text", False),
    ],
)
def test_a_local_is_not_renamed_in_the_place_of_a_namesake(instruction, is_local):
    wanted = "def size(self, n):\n    self.size = n\n" if is_local else None
    assert spelled(instruction, "def size(self, size):\n    self.size = size\n") == wanted


def test_no_call_is_removed_from_a_language_that_is_not_parsed():
    assert spelled("Remove the call to go", "a()\ngo()\n  .b()\n", "a.kt") is None


def test_a_swap_works_on_a_file_that_was_parsed_long_ago(monkeypatch):
    text = f"{SYNC}# Parsed once.\n"
    assert spelled("Change 60 to 90", text)
    monkeypatch.setattr("orbit_lsp.workspace.syntax.time.monotonic", lambda: float("inf"))
    assert spelled("Change 60 to 90", text) == text.replace("60", "90")


def test_a_local_rename_keeps_keys_and_members():
    text = "function f(o) {\n  const n = o.n\n  return { n, t: `${n}` }\n}\n"
    wanted = "function f(o) {\n  const size = o.n\n  return { n: size, t: `${size}` }\n}\n"
    assert spelled("Rename n to size", text, "a.js") == wanted
    assert (
        spelled("Remove the call to go", "function f() {\n  if (a)\n    go()\n  b()\n}\n", "a.js")
        is None
    )
