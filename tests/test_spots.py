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
        ("After the loop, flush the store", 14),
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
