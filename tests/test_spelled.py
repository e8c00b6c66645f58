"""The edits that take no model."""

from pathlib import Path

import pytest

from orbit_lsp.workers.spelled import spelled_out
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.targets import find_region
from tests.support.edits import SYNC


def spelled(instruction, text=SYNC, path="a.py"):
    snapshot = Snapshot(Path("/nowhere"), {path: text})
    return spelled_out(Draft(snapshot), find_region(snapshot, f"{path}:1"), instruction)


@pytest.mark.parametrize(
    ("instruction", "old", "new"),
    [
        ("Rename the variable `payload` to `body`.", "payload", "body"),
        ("Change 60 to 90", "> 60", "> 90"),
        ("Please change 60 to 90", "> 60", "> 90"),
        ("Can you rename payload to body?", "payload", "body"),
        ("Remove `store.flush()`, please.", "    store.flush()\n", ""),
        ("Use `5` instead of `3`.", "tries=3", "tries=5"),
        ("Replace 'too slow' with 'gave up'", "too slow", "gave up"),
        ("Remove the call to `notify`.", '    notify("begun")\n', ""),
        ("Bump the timeout from 60 to 90", "> 60", "> 90"),
        ("Make it 90 rather than 60.", "> 60", "> 90"),
        ("`payload` should be called `body`", "payload", "body"),
        ('The error should say "gave up" instead.', "too slow", "gave up"),
        ("Don't call notify any more", '    notify("begun")\n', ""),
        ("Append 1 to the arguments of each summarise call", "(done)", "(done, 1)"),
        ("Add `log(report)` before the last return", "    return", "    log(report)\n    return"),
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
        ("Increase 60 by 30", SYNC),
        ("Change 90 to 60", SYNC),
        ('Change the error message to "late"', SYNC.replace("store.flush()", 'raise OSError("x")')),
        ('Change the error message to "late"', SYNC.replace('slow")', 'slow", started)')),
        ('Change the error to a warning that says "late"', SYNC),
        ("Pass 1 in every call to fetch", SYNC),
        ("Pass 1 as the last argument in every call to fetch", SYNC),
        ("Pass tries=5 in every call to fetch", SYNC),
        ("Pass name as the last argument in every call to summarise", SYNC),
        ("Fix the misspelled variable name", SYNC),
        ("Fix the misspelled variable name", "def f(items):\n    return items + item\n"),
        ("Add `log(report)` at the start", SYNC),
        ("Add `log(report)`", SYNC),
        ("Add `log(report)` before the loop", SYNC),
        ("Add `log(1)` at the end of the first line", SYNC),
        ("Add `await log(1)` at the start", SYNC),
        ("Increase 60 with 30", SYNC),
        ("Change the line 60 to 90", SYNC),
        ("Change '60' to 'x'", SYNC),
        ("Swap 60 with 3", SYNC),
        ("Rename done to uppercase", SYNC),
        ("Name the variable done differently", SYNC),
        ("Reword the error message 'too slow!'", SYNC),
        ("Change the error message to 'b'", "def f():\n    print('raise it')\n"),
        ("Change the error message to 'b'", "def f():\n    log.error('c')\n    raise E('a')\n"),
        ("Fix the misspelled variable name", "def f(last):\n    return go(last, list)\n"),
        ("Fix the misspelled variable name", "def f(interval):\n    go(interval)  # internal\n"),
        ("Fix the typo in the function name", SYNC.replace("name, payload)", "name, paylaod)")),
        ("Pass sync as the last argument in every call to fetch", SYNC),
        ("Pass 1 as the last argument in every call to go", "def f():\n    a.go()\n    b.go()\n"),
        ("Pass 1 as the last argument in every call to go", "def f():\n    go(a, 1)\n    go(b)\n"),
        ("Pass 1 as the last argument in every call to go", "def f():\n    go(a)\n    go (b)\n"),
        ("Remove the call to go", "def f():\n    stay()\n    # Leave.\n    go()\n"),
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


@pytest.mark.parametrize(
    ("instruction", "path", "text"),
    [
        ("Remove the call to go", "a.rs", "fn f() -> i32 {\n    stay();\n    go()\n}\n"),
        ("Fix the misspelled variable", "a.js", "function f(field) {\n  go(`filed ${field}`)\n}\n"),
        ("Fix the misspelled variable", "a.go", "func f(last T) {\n\tuse(last, list)\n}\n"),
        ("Rename n to type", "a.go", "func f() {\n\tn := 1\n\tuse(n)\n}\n"),
        ("Rename n to m", "a.go", "func f() {\n\tfor n = range a {\n\t\tuse(n)\n\t}\n}\n"),
    ],
)
def test_what_another_language_makes_doubtful_is_left_to_the_model(instruction, path, text):
    assert spelled(instruction, text, path) is None


def test_a_new_call_ends_as_its_neighbours_do():
    text = "int f() {\n  go();\n}\n"
    assert spelled("Add `log(1)` at the end", text, "a.c") == text.replace("}", "  log(1);\n}")


def test_no_call_is_removed_from_a_language_that_is_not_parsed():
    assert spelled("Remove the call to go", "a()\ngo()\n  .b()\n", "a.kt") is None


def test_a_swap_works_on_a_file_that_was_parsed_long_ago(monkeypatch):
    text = f"{SYNC}# Parsed once.\n"
    assert spelled("Change 60 to 90", text)
    monkeypatch.setattr("orbit_lsp.workspace.parsing.time.monotonic", lambda: float("inf"))
    assert spelled("Change 60 to 90", text) == text.replace("60", "90")


def test_a_local_rename_keeps_keys_and_members():
    text = "function f(o) {\n  const n = o.n\n  return { n, t: `${n}` }\n}\n"
    wanted = "function f(o) {\n  const size = o.n\n  return { n: size, t: `${size}` }\n}\n"
    assert spelled("Rename n to size", text, "a.js") == wanted
    assert (
        spelled("Remove the call to go", "function f() {\n  if (a)\n    go()\n  b()\n}\n", "a.js")
        is None
    )


def test_one_slip_of_the_fingers_is_mended_without_a_model():
    slipped = SYNC.replace("name, payload)", "name, paylaod)")
    assert spelled("One variable has a typo in its name. Correct it.", slipped) == SYNC


def test_an_argument_goes_last_in_nested_and_stacked_calls():
    text = "function f(a) {\n  g(g(), 'é')\n  g(\n    a,\n    2,\n  )\n}\n"
    wanted = "function f(a) {\n  g(g(true), 'é', true)\n  g(\n    a,\n    2,\n    true,\n  )\n}\n"
    assert spelled("Pass true as the last argument in every call to g", text, "a.js") == wanted


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("n := o.n\n\treturn n + 1", "size := o.n\n\treturn size + 1"),
        ("for n := range o {\n\t\tuse(n)\n\t}", "for size := range o {\n\t\tuse(size)\n\t}"),
        ("n := n + 1\n\treturn n", None),
        ("if o.ok {\n\t\tn := 1\n\t\tuse(n)\n\t}\n\treturn n", None),
        ("n := 1\n\treturn T{n: n}", None),
        ("n := size\n\treturn n", None),
    ],
)
def test_a_go_variable_is_renamed_only_within_its_scope(body, wanted):
    text = "package p\n\nfunc f(o O) int {{\n\t{}\n}}\n".format
    snapshot = Snapshot(Path("/nowhere"), {"a.go": text(body)})
    renamed = spelled_out(Draft(snapshot), find_region(snapshot, "a.go:3"), "Rename n to size")
    assert renamed == (wanted and text(wanted))
