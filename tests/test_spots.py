"""Where a new statement goes, and how a small model is asked for just that."""

import pytest

from orbit_lsp.core.statements import statement_end
from orbit_lsp.models.http.model import HttpModel
from tests.support.edits import SYNC, applied, focus_on
from tests.support.model_server import code


@pytest.fixture
def small(project, model, monkeypatch):
    monkeypatch.setattr(HttpModel, "is_small", True)
    project.write("a.py", SYNC)
    return model


@pytest.mark.parametrize(
    ("instruction", "line"),
    [
        ("At the start, log the names", 6),
        ("Raise ValueError if `names` is empty", 6),
        ("Make sure `store` is not None; raise ValueError otherwise.", 6),
        ("Sort names before the loop", 10),
        ("On every iteration, first print the loop variable", 11),
        ("At the end of the loop, print the payload", 14),
        ("After the loop, lock the store", 14),
        ("Add a print of the loop variable to the loop", 11),
        ("Print the names prior to the loop", 10),
        ("After the loop, flush the store", None),
        ("Put the notification at the end", None),
        ("Don't print at the end", None),
        ("Never raise when store is None", None),
        ("Only print before returning if verbose", None),
        ("Print done outside the loop", None),
        ("Log the number of iterations", None),
        ("Print report at the start", None),
        ("Raise ValueError if names is empty or report is None", None),
        ("Add a log as the first statement after store.open()", None),
        ("Inside the if, print names at the start", None),
        ("Add a period at the end", None),
        ("Initialize done before the loop", None),
        ("Print a at the start as well as b at the end", None),
        ("Add a TODO at the top", None),
        ("After calling summarise, print the report", 18),
        ("Just before returning, print the report", 20),
        ("Log the payload in the loop", None),
        ("Raise ValueError if the report is empty", None),
        ("Log the name before calling fetch", None),
        ("Shorten the message at the start", None),
        ("Remove the call at the end", None),
        ("At the end, return done", None),
        ("Make sure the store is closed at the end", None),
        ("At the start, log the names, and close the store", None),
    ],
)
def test_a_new_statement_has_a_spot_only_if_there_is_no_doubt(instruction, line):
    spot = focus_on(instruction)[0].spot
    assert (spot and spot.line + 1) == line


@pytest.mark.parametrize(
    ("instruction", "path", "body"),
    [
        ("At the end, print a", "a.py", "while True:\n  if go(): return"),
        ("Before returning, print a", "a.py", "if a:\n  return\n go()"),
        ("Before the last return, print a", "a.py", "if a:\n  return\n if b: return"),
        ("Print a before the loop", "a.py", "loop = 1"),
        ("In g, print a at the start", "a.py", "def g():\n  go()"),
        ("Raise ValueError if a is None", "a.py", "if a is None:\n  return"),
        ("Before the last return, print a", "a.js", "a.map(x => {\n  return x\n })"),
        ("At the start, print a", "a.js", "[a] = go()"),
    ],
)
def test_no_spot_is_out_of_reach_or_in_another_statement(instruction, path, body):
    text = f"def f(a):\n {body}\n" if path == "a.py" else f"function f(a) {{\n {body}\n}}\n"
    assert focus_on(instruction, text, target=f"{path}:1")[0].spot is None


def test_the_end_of_a_loop_is_not_in_its_else():
    text = "def f(a):\n    for x in a:\n        go(x)\n    else:\n        stop()\n"
    assert focus_on("At the end of the loop, print x", text)[0].spot.line == 3


def test_a_key_does_not_begin_a_statement():
    key = "ghp_" + "a" * 36
    begun = focus_on(f"At the start, raise an error if {key} is None")[0].spot.begun
    assert begun.startswith("if ")
    assert key not in begun


@pytest.mark.parametrize(
    "instruction",
    [
        "Add validation for the names argument",
        "Add a limit parameter capping the names",
        "Add a timeout parameter for the 60",
        "Take the limit as a parameter",
        "Change summarise to return a dict",
        "Swap archive with notify",
    ],
)
def test_what_may_reach_other_lines_is_not_narrow(instruction):
    assert not focus_on(instruction)[0].is_narrow


@pytest.mark.parametrize(
    ("path", "heading", "begun"),
    [
        ("a.ts", "function f<T>(a: T)", "function f<T>(a: T, z"),
        ("a.ts", "function f<T extends (x: T) => void>(a: T)", None),
        ("a.c", "int f(void)", None),
    ],
)
def test_a_new_parameter_is_begun_only_in_the_function_s_own_list(path, heading, begun):
    focus, _ = focus_on("Add a parameter z", f"{heading} {{\n  go();\n}}\n", target=f"{path}:1")
    found = focus.begun(focus.parts[0])
    assert (found and found[0]) == begun


def test_no_parameter_is_begun_in_a_list_that_runs_past_its_heading():
    text = "func f(a\n\tT) T {\n\tfor _,a:= range a}''Sums.''\n)\n\t}\n\treturn \n}\n"
    focus, _ = focus_on("Add a parameter z", text, target="a.go:1")
    assert [focus.begun(part) for part in focus.parts] == [None]


def test_a_capable_model_finds_the_spot_itself():
    assert focus_on("At the start, log the names", is_small=False)[0].spot is None


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("  f(1)\n", "  g"),
        ("  # Why.\n  import os\n  f(\n    1,\n  )\n\n", "  # Next"),
        ("  if a:\n    b()\n  else:\n    c()\n", "  d()\n"),
        ("\tif a {\n\t\tb()\n\t}\n", "}\n"),
        ("  f()\n", "```"),
    ],
)
def test_a_statement_ends_where_the_next_line_of_its_depth_begins(first, rest):
    assert statement_end(first + rest) == len(first)
    assert all(statement_end(first[:length]) is None for length in range(len(first) + 1))


def going_on(*lines):
    """A reply that starts with the function's heading and the comment, as it is opened."""
    return code("".join(f"{line}\n" for line in ("def sync(store, names):", "    #", *lines)))


async def test_only_the_first_statement_of_a_reply_is_taken(project, orbit, small):
    guard = "    if names is None:", "        raise ValueError(os.sep)"
    small.say(going_on("    import os", *guard, "    return []"))
    text = await applied(project, orbit, "At the start, raise ValueError if names is None")
    wanted = SYNC.replace("    started =", "\n".join([*guard, "    started ="]))
    assert text.split(None, 2) == ["import", "os", wanted]
    assert "clock" not in small.prompts[0]


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        ("print(store)", "left out `names`"),
        ("print(names, count)", "uses count"),
        ("print(names, self.count)", "uses `count`"),
        ("print(names", "not valid syntax"),
    ],
)
async def test_a_wrong_statement_is_asked_for_again(project, orbit, small, slip, told):
    small.say(going_on(f"    {slip}"), going_on("    print(names)"))
    text = await applied(project, orbit, "At the start, print `names`")
    assert text == SYNC.replace("    started =", "    print(names)\n    started =")
    assert told in small.prompts[1]


async def test_after_two_wrong_statements_the_whole_region_is_asked_for(project, orbit, small):
    wanted = SYNC.replace("    started =", "    print(names)\n    started =")
    small.say(going_on("    pass"), going_on("    pass"), code(wanted))
    assert await applied(project, orbit, "At the start, print `names`") == wanted
