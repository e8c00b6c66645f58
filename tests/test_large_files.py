"""What makes a long file cheap must never change an answer, so each is compared with the slow way."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import BadReply
from orbit_lsp.index import search
from orbit_lsp.index.index import Index
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.placing import place
from orbit_lsp.workspace import abridging, python
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import dedent, indent, indentation, join_lines, plain_lines, words

REPOSITORY = Path(__file__).parents[1]
FILLER = "".join(f"def idle_{n}(x):\n    # Idle.\n    return x + {n}\n\n\n" for n in range(150))


def versions(name, count):
    """A file of this project, and random edits of it, of which many are faulty."""
    dice = random.Random(name)
    file = Outline(language_of(name), plain_lines((REPOSITORY / name).read_text("utf-8")))
    spans, known = file.statements + file.definitions, sorted(words(join_lines(file.lines)))
    for _ in range(count):
        lines, span, word = list(file.lines), dice.choice(spans), dice.choice(known)
        at, whole = dice.randrange(len(lines)), slice(span.start, span.end)
        strays = (f"del {word}", f"print({word})", "class Q:", '"""', "return", "@x", "// x", "/*")
        match dice.randrange(7):
            case 0:
                del lines[at]
            case 1:
                del lines[whole]
            case 2:
                del lines[whole]
                to = dice.choice(file.statements).start
                lines[to:to] = file.lines[whole]
            case 3:
                lines[at] = re.sub(r"\w+(?=[(.:]| =)", dice.choice([word, "é"]), lines[at], count=1)
            case 4:
                lines[whole] = dice.choice([dedent(lines[whole]), indent(lines[whole], "    ")])
            case 5:
                lines.insert(span.start, indentation(lines[span.start]) + dice.choice(strays))
            case 6:
                lines.insert(at, dice.choice(lines))
        yield file, lines


@pytest.mark.parametrize(
    "name",
    [
        "orbit_lsp/workspace/snapshot.py",
        "clients/vscode/src/answers.ts",
        "clients/neovim/lua/orbit/edits.lua",
    ],
)
def test_an_outline_made_from_another_is_like_a_new_one(name):
    for earlier, lines in versions(name, 120):
        made, new = (
            Outline(earlier.language, lines, earlier=earlier),
            Outline(earlier.language, lines),
        )
        assert (made.definitions, made.faults) == (new.definitions, new.faults)
        assert (made.statements, made.prose) == (new.statements, new.prose)


@pytest.mark.parametrize("name", ["orbit_lsp/workspace/diff.py", "orbit_lsp/core/change.py"])
def test_an_abridged_file_has_the_faults_of_the_whole(name):
    for before, lines in versions(name, 100):
        after = Outline(PYTHON, lines)
        error = python.syntax_error(lines)
        assert abridging.syntax_error(before, after) == error
        if not error:
            found = abridging.undefined_names(before, after)
            whole = python.names(lines).undefined - python.names(before.lines).undefined
            assert found.after - found.before == whole


@pytest.mark.parametrize(
    ("old", "new", "below", "lost"),
    [
        ("LIMIT = 1", "MOST = 1", "def f():\n    return LIMIT", {"LIMIT"}),
        ("x = 1", "y = 1", "z = x\nx = 2", {"x"}),
        ("x = 1", "x = 1\ndel x", "class A:\n    def f(self):\n        return x", {"x"}),
        ("from os import *", "import os", "def f():\n    return sep", {"sep"}),
        ("def g():\n    global x\n    x = 1", "def g():\n    pass", "y = lambda: x", {"x"}),
        ("x = 1", "x = LATE", "LATE = 2", {"LATE"}),
        ("def g():\n    pass", "def g():\n    yaml.f()", "if 1:\n    import yaml", set()),
        ("def g():\n    pass", "def g():\n    x()", "def h():\n    global x\n    x = 1", set()),
    ],
)
def test_names_are_followed_to_the_far_end_of_a_file(old, new, below, lost):
    texts = (f'"""Top."""\n{code}\n\n\n{FILLER}{below}\n' for code in (old, new))
    found = abridging.undefined_names(*(Outline(PYTHON, plain_lines(text)) for text in texts))
    assert found.after - found.before == lost


def test_python_reads_only_the_surroundings_of_an_edit(monkeypatch):
    sizes, parse = [], python.parse
    monkeypatch.setattr(python, "parse", lambda lines: sizes.append(len(lines)) or parse(lines))
    text = f"import os\n\n\n{FILLER}def f(x):\n    return x\n\n\n{FILLER.replace('idle', 'more')}"
    region, intent = Region("a.py", 753, 755, "f"), Intent("Round it up")
    new = place(text, region, ["def f(x):", "    return math.ceil(idle_3(x))"], intent)
    assert new == "import math\n" + text.replace("return x\n", "return math.ceil(idle_3(x))\n")
    with pytest.raises(BadReply, match="uses ceiling, which nothing defines"):
        place(text, region, ["def f(x):", "    return ceiling(x)"], intent)
    assert 0 < max(sizes) < 30


def test_comments_are_found_across_blocks_of_lines():
    file = Outline(PYTHON, plain_lines(FILLER + '"""\n' + "text\n" * 300 + '"""\n'))
    assert 1030 in file.prose
    assert file.prose == {*range(1, 750, 5), *range(750, 1052)}


def test_a_file_that_the_index_put_off_is_read_the_next_time(project):
    project.write("a.py", "def old(): ...\n")
    (index := Index(project.root)).refresh({})
    project.write("a.py", "def newer(): ...\n")
    index.refresh({}, apart_from="a.py")
    assert search.definitions(index, ["newer"]) == []
    index.refresh({})
    assert [hit.path for hit in search.definitions(index, ["newer"])] == ["a.py"]


def test_the_command_line_loads_no_engine_and_no_kind_of_run_beforehand():
    code = "import sys, orbit_lsp.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    kinds = {f"orbit_lsp.runs.{name}" for name in ("answering", "fixing", "hunting", "refactoring")}
    assert not loaded & {
        *kinds,
        "orbit_lsp.runs.engine",
        "jinja2",
        "tree_sitter",
        "httpx2",
        "yaml",
        "numpy",
        "mcp",
    }
