"""From a model's reply to a file's new text: `check(before, target, instruction, reply, after)`."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbit_lsp.core.chat import Reply
from orbit_lsp.core.errors import BadReply
from orbit_lsp.models.reasoning import AnswerStream, strip_reasoning
from orbit_lsp.workers.asking import accept
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines
from tests.support.model_server import code

CART = '''\
"""A cart."""

import os


class Cart:
    def total(self):
        """The sum."""
        # In cents.
        return sum(self.prices)

    def empty(self):
        self.prices = []
'''
ABC = "def a():\n    return 1\n\n\ndef b():\n    return 2\n\n\ndef c():\n    return 3\n"


def edited(before, target, instruction, reply):
    path = target.partition(":")[0]
    region = find_region(Snapshot(Path("/nowhere"), {path: before}), target)
    shown = join_lines(dedent(plain_lines(before)[region.start : region.end]))
    return accept(Reply(strip_reasoning(reply, shown), "stop"), before, region, instruction)


def check(before, target, instruction, reply, after):
    assert edited(before, target, instruction, reply) == after


def refuse(before, target, instruction, reply, reason):
    with pytest.raises(BadReply, match=reason):
        edited(before, target, instruction, reply)


@pytest.mark.parametrize(
    "before",
    [
        "a = 1\r\nb = 2\r\n",
        "a = 1\nb = 2\n",
        "a = 1\r\nb = 2\nc = 4\r\n",
        "a = 1\rb = 2\r",
        "a = 1\nb = 2",
    ],
)
def test_line_endings(before):
    reply = code(join_lines(plain_lines(before)).replace("2", "3"))
    check(before, "a.py", "Make b 3", reply, before.replace("2", "3"))


@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_bom(mark):
    check(f"{mark}LIMIT = 5\n", "a.py", "Make it 9", code("LIMIT = 9\n"), f"{mark}LIMIT = 9\n")


@pytest.mark.parametrize("hidden", ["caf\udce9", "ghp_" + "a1" * 18])
def test_what_was_hidden_from_the_model_comes_back(hidden):
    before = f"x = f('{hidden}', 1)\n"
    assert hidden not in conceal(before)
    check(
        before,
        "a.py",
        "Pass 2",
        code(conceal(before).replace("1)", "2)")),
        before.replace("1)", "2)"),
    )


GUIDE = "# Use\n```sh\nrun it\n```\nThe end.\n"


@pytest.mark.parametrize(
    "wrap", ["```\n{}```", "````md\n{}````", "````md\n{}```", "Sure:\n```md\n{}```\nDone.", "{}"]
)
def test_nested_fence_and_delimiter_ignored(wrap):
    after = GUIDE.replace("Use", "Usage")
    check(GUIDE, "GUIDE.md", "Rename the heading", wrap.format(after), after)


def test_an_inner_fence_is_not_taken_for_the_end():
    refuse(GUIDE, "GUIDE.md", "Rename it", "```\n# Usage\n```sh\nrun it\n```", "ended inside")


@pytest.mark.parametrize("reply", ["I cannot help with that.", "", "```python\ndef a():\n"])
def test_a_reply_with_no_usable_code(reply):
    refuse(ABC, "a.py::a", "Return 5", reply, "code block")


@pytest.mark.parametrize(
    "elision",
    ["# ... earlier functions as before ...", "# rest of the code", "...", "# existing code"],
)
def test_lazy_placeholder(elision):
    refuse(ABC, "a.py", "Add d", code(f"{elision}\ndef d():\n    return 4\n"), "placeholder")


def test_an_ordinary_comment_is_no_placeholder():
    new = "def a():\n    # Skip the rest of the line.\n    return 1\n"
    check(ABC, "a.py::a", "Add a comment", code(new), new + ABC[ABC.index("\n\ndef b") :])


@pytest.mark.parametrize("instruction", ["Fix b", "Simplify b", "Make b return 5"])
def test_fragment_as_whole_file(instruction):
    check(ABC, "a.py", instruction, code("def b():\n    return 5\n"), ABC.replace("2", "5"))


def test_a_definition_goes_only_when_asked():
    without_c = ABC[: ABC.index("\n\ndef c")]
    check(ABC, "a.py", "Remove c", code(without_c), without_c)
    refuse(ABC, "a.py", "Remove b", code(without_c), "dropped c")
    refuse(ABC, "a.py", "Add d", code("def d():\n    return 4\n"), "dropped a")


def test_dropped_statements():
    before = "def f(x):\n    check(x)\n    log(x)\n    return x\n"
    short = "def f(x: int):\n    check(x)\n    return x\n"
    refuse(before, "a.py::f", "Add type hints", code(short), "dropped code .* 'log")
    check(before, "a.py::f", "Add hints and remove the log call", code(short), short)


@pytest.mark.parametrize(
    ("target", "before", "broken"),
    [
        ("a.py", "def f():\n    return 1\n", "def f():\nreturn 2\n"),
        ("a.js", "function f() {\n  return 1;\n}\n", "function f() {\n  return (2;\n}\n"),
        ("a.json", '{"a": 1}\n', '{"a": 2,}\n'),
    ],
)
def test_code_that_no_longer_parses(target, before, broken):
    refuse(before, target, "Return 2", code(broken), "not valid syntax")


@pytest.mark.parametrize(
    "reply",
    [
        "<think>maybe x = 0</think>x = 2\n",
        "maybe x = 0</think>\nx = 2\n",
        "<think>\n```python\nx = 0\n```\n</think>\n\n```python\nx = 2\n```",
    ],
)
def test_think_leak(reply):
    check("x = 1\n", "a.py", "Make it 2", reply, "x = 2\n")


@pytest.mark.parametrize("wrap", ["```python\n{}```", "{}", "<think>Hm.</think>\n```python\n{}```"])
def test_a_think_tag_of_the_source_stays(wrap):
    before = 'tags = ("<think>", "</think>")\nn = 1\n'
    after = before.replace("1", "2")
    check(before, "a.py", "Make n 2", wrap.format(after), after)


@given(st.lists(st.integers(0, 40), max_size=6))
def test_reasoning_is_held_back_however_the_stream_is_split(cuts):
    text, shown = "<think>maybe x = 0</think>\nIt adds <b>.", []
    stream = AnswerStream("", shown.append)
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        stream(text[start:end])
    assert "".join(shown) == "It adds <b>."


SIDES = "def left():\n    return 0\n\ndef right():\n    return 0\n"


def block(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


def test_ambiguous_match():
    reply = block("    return 0", "    return 1")
    check(SIDES, "a.py::right", "Return 1", reply, SIDES[:-2] + "1\n")
    refuse(SIDES, "a.py", "Return 1 from right", reply, "more than one place")


def test_failed_match_destroys_file():
    reply = block("x = 1", "x = 5") + block("z = 3", "z = 4")
    refuse("x = 1\ny = 2\n", "a.py", "Change both", reply, "hunk 2: 'z = 3'")


def test_a_unified_diff():
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n"
    check("x = 1\ny = 2\n", "a.py", "Make y 3", code(diff, "diff"), "x = 1\ny = 3\n")
    refuse("x = 1\ny = 2\n", "a.py", "Make y 3", code(diff + "+z = 4\n", "diff"), "diff")


@pytest.mark.parametrize(
    "reply",
    [
        "import math\n\ndef total(self):\n    return math.fsum(self.prices)\n",
        "def total(self):\n    return math.fsum(self.prices)\n",
        "import os, math, sys\n    def total(self):\n        return math.fsum(self.prices)\n",
        "import math\nclass Cart:\n  def total(self):\n      return math.fsum(self.prices)\n  def empty(self): ...\n",
        "def total(self):\n    return math.fsum(self.prices)\n\nprint(Cart().total())\n",
    ],
    ids=["given", "forgotten", "surplus", "in its class", "with an example"],
)
def test_a_method_gets_its_import_and_keeps_its_comments(reply):
    after = CART.replace("import os", "import math\nimport os").replace(
        "sum(self", "math.fsum(self"
    )
    check(CART, "a.py::total", "Use math.fsum", code(reply), after)


def test_a_helper_of_a_method_goes_above_the_class():
    reply = "def cents(x):\n    return x * 100\n\ndef empty(self):\n    self.prices = [cents(0)]\n"
    after = CART.replace("class", "def cents(x):\n    return x * 100\n\n\nclass")
    check(CART, "a.py::empty", "Start with 0 cents", code(reply), after.replace("[]", "[cents(0)]"))


def test_a_name_that_nothing_defines():
    refuse(ABC, "a.py::a", "Return more", code("def a():\n    return count\n"), "uses count")


def test_a_rename_changes_nothing_else_and_leaves_no_use_behind():
    before = "def f(n):\n    # Twice.\n    return n * 2 + g.n\n\n\ng = 0\n"
    sloppy = code("def f(count):\n    return count*3 + g.n\n")
    after = before.replace("(n)", "(count)").replace("n *", "count *")
    check(before, "a.py::f", "Rename n to count", sloppy, after)
    refuse(
        before,
        "a.py::f",
        "Rename n to count",
        code("def f(count):\n    return n * 2 + g.n\n"),
        "uses n",
    )


def test_documenting_changes_no_code():
    reply = code('def now():\n    """The time."""\n    return now()\n')
    after = 'def now() -> int:\n    """The time."""\n    return clock()\n'
    check("def now() -> int:\n    return clock()\n", "a.py::now", "Add a docstring", reply, after)


@pytest.mark.parametrize("handler", ["except NameError", "except (OSError, NameError)", "except"])
def test_an_import_is_added_though_its_lack_would_be_caught(handler):
    before = f"def f():\n    try:\n        return 1\n    {handler}:\n        return 0\n"
    new = before.replace("1", "Path()")
    check(before, "a.py::f", "Return a path", code(new), f"from pathlib import Path\n\n\n{new}")


def test_a_neighbour_is_not_rewritten():
    reply = code("def a():\n    return 9\n\ndef b():\n    return 8\n")
    refuse(ABC, "a.py::a", "Return 9", reply, "rewrote b")


@pytest.mark.parametrize(
    ("target", "before", "reply", "after"),
    [
        (
            "a.py::f",
            '#!/bin/python\n"""Doc."""\ndef f(p):\n    return p\n',
            "def f(p):\n    return Path(p)\n",
            '#!/bin/python\n"""Doc."""\n\nfrom pathlib import Path\n\n\ndef f(p):\n    return Path(p)\n',
        ),
        (
            "a.js::f",
            "import { a } from 'x';\n\nexport const f = () => a;\n",
            "import { a, b } from 'x';\nexport const f = () => a + b;\n",
            "import { a } from 'x';\nimport { b } from 'x';\n\nexport const f = () => a + b;\n",
        ),
        (
            "a.go::F",
            'package a\n\nimport "os"\n\nfunc F() {\n\tos.Exit(1)\n}\n',
            'package a\n\nimport (\n  "fmt"\n  "os"\n)\n\nfunc F() {\n    fmt.Print()\n    os.Exit(1)\n}\n',
            'package a\n\nimport "os"\nimport "fmt"\n\nfunc F() {\n\tfmt.Print()\n\tos.Exit(1)\n}\n',
        ),
        (
            "A.java::f",
            "package a;\n\nclass A {\n  Object f() {\n    return null;\n  }\n}\n",
            "import java.util.List;\nObject f() {\n  return List.of();\n}\n",
            "package a;\n\nimport java.util.List;\n\nclass A {\n  Object f() {\n    return List.of();\n  }\n}\n",
        ),
        (
            "a.c::f",
            "#include <stdio.h>\n\nint f(int x) {\n  return x;\n}\n",
            "#include <stdio.h>\n#include <stdlib.h>\nint f(int x) {\n  return abs(x);\n}\n",
            "#include <stdio.h>\n#include <stdlib.h>\n\nint f(int x) {\n  return abs(x);\n}\n",
        ),
    ],
    ids=["python", "javascript", "go", "java", "c"],
)
def test_imports_go_to_their_place(target, before, reply, after):
    check(before, target, "Change it", code(reply, ""), after)


def test_new_code_at_an_empty_cursor():
    new = "def size(self):\n    return len(self.prices)\n"
    after = CART.replace(
        "    def empty", "    def size(self):\n        return len(self.prices)\n\n    def empty"
    )
    check(CART, "a.py:11", "Add size", code(new), after)
    check(
        ABC,
        "a.py:11",
        "Add d",
        code("def d():\n    return 4\n"),
        f"{ABC}\n\ndef d():\n    return 4\n",
    )


def test_trailing_spaces_of_untouched_lines_stay():
    before = "def f():  \n    x = 1\t\n    \n    return x\n"
    check(
        before,
        "a.py::f",
        "Negate it",
        code("def f():\n    x = 1\n    return -x\n"),
        before.replace("n x", "n -x"),
    )


def test_prose_around_the_code_and_a_second_block():
    reply = (
        "Old:\n```python\nx = 1\n```\nNew:\n```python\nx = 2\n```\nRun:\n```sh\npython a.py\n```"
    )
    check("x = 1\n", "a.py", "Make it 2", reply, "x = 2\n")


METHODS = "class A {\n  f() {\n    return 1;\n  }\n\n  g() {\n    return 2;\n  }\n}\n"
LIMIT = "LIMIT = 5\n\n\ndef f(x):\n    send(x)\n    b = 1\n    return b\n"


@pytest.mark.parametrize(
    ("before", "target", "reply", "old", "new"),
    [
        (METHODS, "a.js::f", METHODS.replace("1", "5"), "1", "5"),
        (METHODS, "a.js::f", "f() {\n  return 5;\n}\n\ng() {\n  return 2;\n}\n", "1", "5"),
        (METHODS, "a.js::f", "f() {\n  return `a\nb`;\n}\n", "1", "`a\nb`"),
        (
            METHODS,
            "a.js::f",
            "class A {\n  n = 1;\n  f() {\n    return 1;\n  }\n}\n",
            "  f",
            "  n = 1;\n  f",
        ),
        (LIMIT, "a.py::f", LIMIT.replace("1", "LIMIT"), "1", "LIMIT"),
        (LIMIT, "a.py:6-6", "send(x)\nb = 2\nreturn b\n", "1", "2"),
        (LIMIT, "a.py:6-6", LIMIT[12:].replace("1", "2"), "1", "2"),
        (
            LIMIT,
            "a.py::f",
            LIMIT[12:] + "\nf.calls = 0\nprint(f(1))\n",
            "n b\n",
            "n b\n\nf.calls = 0\n",
        ),
        ("a:\n  b: 1\n  c: 2\n", "a.yml:2-3", "  b: 1\n  c: 2\nd: 4\n", "2\n", "2\nd: 4\n"),
        (
            "def f(x):\n    if x:\n        a = 1\n    return 2\n",
            "a.py:3-4",
            "a = 5\nreturn 2\n",
            "1",
            "5",
        ),
        (
            'import "math/rand"\nfunc F() {}\n',
            "a.go::F",
            'import "math"\nfunc F() {}\n',
            "func",
            'import "math"\nfunc',
        ),
        (
            "import R from 'r';\nf();\n",
            "a.js:2",
            "import R, { x } from 'r';\nf();\n",
            "f()",
            "import { x } from 'r';\nf()",
        ),
        (
            "const f = () => 1;\n",
            "a.js::f",
            "const f = memo(() => 1);\n",
            "() => 1",
            "memo(() => 1)",
        ),
        ("f(\n  a\n);\n", "a.js", "f(\n  [...a, 1]\n);\n", "  a", "  [...a, 1]"),
        ("all:\n\tcc a.c\n", "Makefile", "all:\n\tgcc a.c\n```\nRun:\n```sh\nmake\n", "cc", "gcc"),
        (
            "def f():\n    return 1\n",
            "a.py",
            "def g():\n    return 1\n```\n```\ndef f():\n    return g()\n",
            "def f():\n    return 1",
            "def g():\n    return 1\n\n\ndef f():\n    return g()",
        ),
    ],
    ids=[
        *("class echoed", "neighbour echoed", "long string", "new member", "constant echoed"),
        *("lines echoed", "function echoed", "assignment kept", "ends further left", "flattened"),
        *("similar import", "default import", "wrapped function", "spread", "second block"),
        "helper apart",
    ],
)
def test_replies_that_need_care(before, target, reply, old, new):
    check(before, target, "Change it", code(reply, ""), before.replace(old, new))


@pytest.mark.parametrize(
    ("before", "target", "instruction", "reply", "reason"),
    [
        (LIMIT, "a.py::f", "Find the bug and fix it.", "def f(x):\n    return x\n", "dropped code"),
        ("X = 1\nY = 2\nZ = 3\n", "a.py", "Make Y 5", "Y = 5\n", "dropped code"),
        (ABC, "a.py::a", "Return 5", "def a():\n    return 1\ndef a():\n    return 5\n", "twice"),
        ("X = 1\n", "a.py", "Make it 5", "", "empty"),
        (
            METHODS,
            "a.js::f",
            "Rename f to h",
            "h() {\n  // ... rest of the code\n}\n",
            "placeholder",
        ),
        (
            "import datetime\nx = 1\n",
            "a.py:2",
            "Now",
            "from datetime import datetime\nx = datetime.now()\n",
            "clashes",
        ),
        ("b: 2\n", "a.yml", "Make it 3", "b: [3\n", "not valid syntax"),
    ],
)
def test_replies_that_would_do_harm(before, target, instruction, reply, reason):
    refuse(before, target, instruction, code(reply, ""), reason)


def test_a_loop_may_become_one_call():
    before = "def f(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total\n"
    after = "def f(xs):\n    return sum(xs)\n"
    check(before, "a.py::f", "Use sum", code(after), after)


def test_a_request_about_comments_may_change_code():
    after = "def f(x):\n    # Strip the mark.\n    return x.strip('#')\n"
    check("def f(x):\n    return x\n", "a.py::f", "Add support for comments", code(after), after)


SCRAPS = [
    "```",
    "```python",
    "def a():",
    "    return 1",
    "class Cart:",
    "import os",
    "",
    "</think>",
    "@@ -1 +1 @@",
    "+x",
    "(",
    "\t#",
]


@given(
    st.lists(st.sampled_from(SCRAPS), max_size=10), st.sampled_from(["::total", ":11", ":3", ""])
)
def test_any_reply_is_refused_or_leaves_valid_code_with_its_other_definitions(scraps, place):
    try:
        after = edited(CART, f"a.py{place}", "Change it", join_lines(["```python", *scraps, "```"]))
    except BadReply:
        return
    compile(after, "a.py", "exec")
    assert "    def empty(self):\n        self.prices = []\n" in after
