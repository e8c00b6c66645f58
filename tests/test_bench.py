import json
import random
import shutil
import sys
import sysconfig
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from orbit_lsp.runs.bench import kinds
from orbit_lsp.runs.bench.chart import draw_chart
from orbit_lsp.runs.bench.ours import start_orbit
from orbit_lsp.runs.bench.ratios import COLD, PREWARMED, RESTED, spread_of
from orbit_lsp.runs.bench.rows import Row
from orbit_lsp.runs.bench.server import put_back
from orbit_lsp.runs.bench.shapes import is_solved
from orbit_lsp.runs.bench.sources import default_folders, functions_in
from orbit_lsp.runs.bench.summary import summarise
from orbit_lsp.runs.bench.tasks import Task, draw_tasks
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import around

STDLIB = Path(sysconfig.get_path("stdlib"))
CART = "import os\n\nclass Cart:\n    def total(self):\n        if self.free:\n            return 0\n        return 7\n"
TASK = Task(
    *("tuning", "python", "cart.py", CART, "total", 4, 3, 7, "literal", "named", "Change 7 to 14."),
    solutions=(CART.replace("7", "14"),),
)


@pytest.mark.skipif(not (shutil.which("go") and shutil.which("npm")), reason="needs Go and npm")
def test_a_full_draw_is_mixed_and_each_test_tells_right_from_wrong():
    tasks = draw_tasks(default_folders(), 63)
    assert len({(task.language, task.path) for task in tasks}) == 63
    assert set(Counter(task.language for task in tasks).values()) == {21}
    assert sum(task.lines >= 100 for task in tasks) >= 12
    assert sum(task.suits_whole_file for task in tasks) >= 12
    assert sum(task.place == "unsaid" for task in tasks) >= 63 / 5
    assert sum(task.kind == "rename" for task in tasks) <= 63 / 10
    held, tuning = tasks[2::3], [task for task in tasks if task.part == "tuning"]
    assert {task.part for task in held} == {"held"} and len(tuning) == 42
    assert len({task.kind for task in held} - {task.kind for task in tuning}) == 2
    for task in tasks:
        region = around(task.path, outline(task.path, task.text), task.line - 1)
        assert (region.start, region.end) == (task.start, task.end)
        assert task.is_done_in(task.solutions[-1]) and not task.is_done_in(task.text)


def test_a_part_is_the_same_whether_or_not_the_other_is_drawn():
    folders = {"python": STDLIB}
    assert draw_tasks(folders, 2, 5, "tuning") == draw_tasks(folders, 3, 5)[:2]


GUARDED = "import os\ndef f(x):\n    if x is None:\n        raise ValueError(ANYTHING)\n    return g('a', x)\n"
LOOP = "function f (x) {\n  if (x === 1) return 'a'\n  go(x)\n}\n"
GO = 'package p\n\nfunc f(n int) {\n\tn++\n\tg("a", n)\n}\n'


@pytest.mark.parametrize(
    ("path", "solution", "old", "new", "passes"),
    [
        ("a.py", GUARDED, "ANYTHING", "f'no {x}', 2", True),
        ("a.py", GUARDED, "g('a', x)", '(g(\n  "a",  # why\n  x,\n))', True),
        ("a.py", GUARDED, "f(x):\n", 'f(x):\n    """Says."""\n    import sys\n\n', True),
        ("a.py", GUARDED, "import os\n", "", False),
        ("a.py", GUARDED, "    return", "        return", False),
        ("a.py", GUARDED, "    return", "   return", False),
        ("a.py", GUARDED, "ValueError", "TypeError", False),
        ("a.py", GUARDED, "'a'", "'a '", False),
        ("a.py", GUARDED, "'a'", "b'a'", False),
        ("a.py", GUARDED, "g('a', x)", "g(('a', x))", False),
        ("a.py", GUARDED, "x)\n", "x)\n    print(x)\n", False),
        ("a.js", LOOP, "return 'a'", '{\n    return "a";\n  }', True),
        ("a.js", LOOP, "return 'a'\n  go(x)", "{ return 'a'\n  go(x) }", False),
        ("a.js", LOOP, "===", "==", False),
        ("a.js", LOOP, "go(x)\n}", "go(x)", False),
        ("a.go", GO, "func f", 'import "fmt"\n\n// f counts.\nfunc f', True),
        ("a.go", GO, "n++", "n += 1", False),
        ("a.go", GO, '"a"', '"b"', False),
    ],
)
def test_only_layout_comments_and_new_imports_may_differ(path, solution, old, new, passes):
    assert old in solution
    assert is_solved(path, solution.replace(old, new), (solution,)) is passes


def test_a_rename_is_offered_only_where_every_use_of_the_word_is_that_variable(project):
    body = "def f(a):\n    size = a.size\n    name = 1\n    count = 2\n    g(name=name)\n    return count + size\n"
    [function] = functions_in(project.write("a.py", body))
    edits = [kinds.rename(function, random.Random(seed)) for seed in range(10)]
    assert {edit.words["old"] for edit in edits} == {"count"}
    assert [body[start:end] for start, end, _ in edits[0].solutions[0]] == ["count", "count"]


METHOD = "def total(self):\n    if self.free:\n        return 0\n    return 14\n"


@pytest.mark.parametrize(
    "reply",
    [
        METHOD,
        f"\nimport os\n\n{METHOD}\nprint(total(cart))\n",
        "    def total(self):\n#\n        if self.free:\n            return 0\n        return 14\n",
        "class Cart:\n" + "".join(f"  {line}\n" for line in METHOD.splitlines()),
    ],
)
def test_the_peers_function_is_found_in_its_reply_and_indented(reply):
    assert put_back(TASK, reply).replace("    #\n", "") == CART.replace("7", "14")


def row(contestant, task, seconds, prewarm=0.0, **more):
    facts = {"instruction": "", "part": "held", "language": "go", "kind": "typo", "place": "unsaid"}
    facts |= {"lines": 20, "file_lines": 300, "model": "m.gguf", "threads": 2, "commit": "abc"}
    times = {"seconds": seconds, "prewarm_seconds": prewarm, "is_right": True}
    return Row(contestant=contestant, task=task, cpu="Z80", **facts | times | more)


ROWS = [
    row("orbit", "a", 1, 3, metrics={"decode_seconds": 0.9}),
    row("orbit", "b", 4, 3, metrics={"decode_seconds": 3.9}, is_right=False),
    row("orbit", "unpaired", 5, 3, metrics={"decode_seconds": 4.9}),
    row("orbit-cold", "a", 4, metrics={"decode_seconds": 0}),
    row("function", "a", 8, 2),
    row("function", "b", 2, 2),
    row("aider", "a", 60, is_right=False, is_finished=False, error="Too slow."),
]


def test_a_cold_peer_waits_for_its_prewarm_too():
    assert [pair.ratio for pair in RESTED.pairs(ROWS)] == [10, 1]
    assert [pair.ratio for pair in COLD.pairs(ROWS)] == [2.5]
    spread = spread_of(PREWARMED.pairs(ROWS))
    assert (spread.least, spread.median, spread.most, spread.of_totals) == (0.5, 4.25, 8, 2)
    assert spread.geometric_mean == pytest.approx(2)
    assert (spread.ours_right, spread.peer_right) == (1, 2)


def test_the_summary_shows_losses_and_claims_nothing_from_an_unfinished_run():
    text = " ".join(summarise(ROWS).split())
    assert "| Both prewarmed | 1.5x | 2 | 4.25x | 2.00x |" in text
    assert "| Both prewarmed | 1.5x | 1 | 8.00x |" in text.partition("both got right")[2]
    assert "| Both cold |" not in text.partition("used the model")[2].partition("##")[0]
    assert "| Both prewarmed | b | 20 | 0.50x | 4.0 s, wrong | 2.0 s, right |" in text
    assert "| Orbit, prewarmed | 3 | 2 | 1 | 0 | 0 | 0 | 3.0% of all" in text
    assert "| Aider | 1 | 0 | 0 | 0 | 1 |" in text and "Aider, both cold" not in text
    labels = [node.text for node in ElementTree.fromstring(draw_chart(ROWS))]
    assert "5.5x" in labels and "right: Orbit 1, peer 2, of 2" in labels


async def test_orbit_has_not_read_the_code_before_a_cold_edit(tiny_model, tmp_path, home):
    text = CART.replace("return 0", f"return {' + '.join('x' * 40)}")
    task = replace(TASK, text=text, instruction="Make it kinder.")
    async with start_orbit(tiny_model, 1, tmp_path) as ours:
        warm, cold = await ours.edit_prewarmed(task), await ours.edit_cold(task)
    read = [one.metrics["prompt_tokens"] - one.metrics["cached_tokens"] for one in (warm, cold)]
    assert read[1] - read[0] > 160  # This model's tokens are characters.
    assert cold.outcome == "failed" and not cold.diff
    assert not list(home.rglob("*.sqlite*"))


def program(project, name, script):
    file = project.write(name, f"#!{sys.executable}\n{script}")
    file.chmod(0o755)
    return str(file)


@pytest.fixture
def bench(project, tiny_model):
    script = (Path(__file__).parent / "support" / "llama_server.py").read_text()
    server = program(project, "llama-server", script)
    usual = "--model", str(tiny_model), "--server", server, f"--code=python={STDLIB}", "-n", "2"
    return lambda *arguments: project.cli("bench", *usual, "--out", "rows.jsonl", *arguments)


def test_the_command_judges_its_peers_and_resumes(project, bench):
    second = draw_tasks({"python": STDLIB}, 2)[1]
    old, new = (
        word.strip("`.") for word in second.instruction.split() if word.strip("`.").isdigit()
    )
    old, new = sorted((old, new), key=int)
    done = bench("--only", "function", f"--server-options=--swap {old} {new}")
    assert "- llama-server: CPU : AVX2 FMA --swap" in done.stdout, done.stderr
    first_rows = project.read("rows.jsonl")

    aider = program(project, "aider", "import time; time.sleep(60)")
    more = "--aider", aider, "--aider-tasks", "1", "--aider-seconds", "0.2", "--whole-files", "1"
    done = bench("--only", "function", "file", "aider", *more, "--chart", "chart.svg", "--json")
    assert project.read("rows.jsonl").startswith(first_rows)
    rows = json.loads(done.stdout)["rows"]
    assert [(row["contestant"], row["is_right"], row["is_finished"]) for row in rows] == [
        ("function", False, True),
        ("function", True, True),
        ("file", False, True),
        ("aider", False, False),
    ]
    assert project.read("chart.svg").startswith("<svg")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--server", "absent"], "There is no program absent"),
        (["--server-options=--swap"], "did not start"),
        (["--code", "rust=."], "must be a language"),
        (["--code", "python=."], "too few functions"),
        (["--out", "llama-server"], "Line 1 of llama-server is no benchmark row"),
    ],
)
def test_a_bad_set_up_is_explained(bench, arguments, complaint):
    done = bench(*arguments)
    assert done.returncode == 2 and complaint in done.stderr
