"""The parsers that fuzz.py tries, each with some good inputs to start from."""

import contextlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from orbit_lsp.checks.cards import card
from orbit_lsp.checks.reports import read_findings, read_probe, read_tests
from orbit_lsp.context.citations import Citations
from orbit_lsp.context.memory import rules_in
from orbit_lsp.context.prompts import edit_request
from orbit_lsp.context.view import View, code_of
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import BadReply
from orbit_lsp.core.plan import Plan
from orbit_lsp.core.shortcuts import Shortcuts
from orbit_lsp.core.statements import statement_end
from orbit_lsp.core.validation import describe
from orbit_lsp.gateway.chat.anthropic_form import AnthropicForm
from orbit_lsp.gateway.chat.openai_form import OpenAIForm
from orbit_lsp.gateway.chat.prompting import request_for
from orbit_lsp.gateway.chat.replying import require_valid_schemas
from orbit_lsp.index.query import Query
from orbit_lsp.models.reasoning import strip_reasoning
from orbit_lsp.runs.refactoring.aims import aims_of
from orbit_lsp.server.comments import comments_in
from orbit_lsp.workers.focus import Focus
from orbit_lsp.workers.intent import Intent
from orbit_lsp.workers.placing import insert, place
from orbit_lsp.workers.proofs.promises import made_claims
from orbit_lsp.workers.proofs.reading import read_own
from orbit_lsp.workers.proofs.subjects import subjects_in
from orbit_lsp.workers.reply import code_in
from orbit_lsp.workers.slips import refuse_slips
from orbit_lsp.workers.spelled import spelled_out
from orbit_lsp.workspace.listing import IgnoreRules
from orbit_lsp.workspace.secrets import STAND_IN, conceal, reveal
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import outline
from orbit_lsp.workspace.targets import find_region
from orbit_lsp.workspace.text import dedent, encode, join_lines, plain_lines

Parse = Callable[[str], object]
TARGETS: dict[str, tuple[Parse, tuple[str, ...]]] = {}

CART = '''\
import os


class Cart:
    def total(self):
        """The sum."""
        # In cents.
        return sum(self.prices)

    def empty(self):
        self.prices = []
'''
METHOD = Region("cart.py", 4, 8, "Cart.total")
_SCRATCH = tempfile.TemporaryDirectory()
ROOT = Path(_SCRATCH.name).resolve()
(ROOT / "cart.py").write_text(CART)


def target(*seeds: str) -> Callable[[Parse], None]:
    return lambda parse: TARGETS.update({parse.__name__: (parse, seeds)})


def edited(text: str) -> None:
    shown = join_lines(dedent(plain_lines(CART)[METHOD.start : METHOD.end]))
    code = code_in(strip_reasoning(text, shown), shown, METHOD.path)
    after = place(CART, METHOD, code, Intent("Round it"))
    assert "    def empty(self):\n        self.prices = []\n" in after


@target(
    '<think>So.</think>\n```python\nimport math\n\ndef total(self):\n    """The sum."""\n'
    "    return cents(math.fsum(self.prices))\n\ndef cents(x):\n    return round(x, 2)\n```\n",
    "Here:\n~~~\nclass Cart:\n    @property\n    def total(self):  # All.\n\treturn 1\n~~~\n",
)
def replies(text: str) -> None:
    edited(text)


@target(
    "<<<<<<< SEARCH\n    return sum(self.prices)\n=======\n    return 0\n>>>>>>> REPLACE\n",
    "```diff\n--- a/cart.py\n+++ b/cart.py\n@@ -3,2 +3,2 @@\n     # In cents.\n"
    "-    return sum(self.prices)\n+    return 0\n\\ No newline at end of file\n```\n",
)
def patches(text: str) -> None:
    edited(text)


def focused(path: str, text: str, line: int, instruction: str) -> None:
    """All that an edit works out without a model, at a cursor and for the whole file."""
    snapshot = Snapshot(ROOT, {path: text})
    for place_name in (path, f"{path}:{line}"):
        region = find_region(snapshot, place_name)
        new_text = spelled_out(Draft(snapshot), region, instruction) or text.replace("sum", "max")
        for is_small in (True, False):
            focus = Focus(text, region, instruction, is_small=is_small)
            for part in (region, *focus.parts):
                assert region.start <= part.start <= part.end <= region.end
                request = edit_request(View(path, "", code_of(text, part)), instruction)
                Shortcuts(focus.brief(request, part, may_stop=True)).expected()
                focus.begun(part)
            if focus.spot:
                assert region.start < focus.spot.line <= region.end
                with contextlib.suppress(BadReply):
                    insert(text, path, focus.spot, ["print(1)"], Intent(instruction))
            focus.is_left_stale(new_text)
            focus.removes_too_much(new_text)
    if focus.place:
        with contextlib.suppress(BadReply):
            refuse_slips(path, text, new_text, instruction)


@target(
    "At the start, raise ValueError if `prices` is empty, and print 'a' before the last return.",
    'Pass f(1, "x") in every call to sum(); add a parameter rate, and use it instead of 2',
    "Rename the parameter `self` to cart",
    "Remove the call to sum. Fix the misspelled variable name",
    "Change the number 1 to 2",
    "Add `log(self)` just before the last return",
    "Raise ValueError if `self` is None",
    "Add a parameter `rate`, defaulting to 1",
    "Pass start=0 in every call to sum",
    'Change the error message to "no"',
    "Fix the misspelled variable name",
    "Use max instead of sum",
)
def instructions(text: str) -> None:
    focused("cart.py", CART, 8, text)


SHORT_EDITS = (
    "Pass 1 as the last argument in every call to go",
    "Log `a` at the end",
    "Add `log(a)` at the start of the loop",
    "Print a before the return",
    "Add a parameter z",
    "Use add instead of sum",
    "Rename n to m",
    "Change 2 to 3",
    "Remove the call to end",
    'Change the error message to "no"',
    "Fix the misspelled variable name",
)


@target(
    "def f(a):\n    '''Sums.'''\n    n = 1\n    for b in a:\n\t# So.\n\tgo(sum(b))\n    go(2)\n",
    "def f(a, size):\n    end(szie)\n    if a:\n        raise E('a')\n    return a\n",
    "/** Sums. */\nfunction f(a) {\n  let n = 1\n  if (a) {\n    go(sum(a))\n  }\n  go(2)\n}\n",
    "func f(a T) T {\n\tfor _, n := range a {\n\t\tend(n)\n\t}\n\treturn a\n}\n",
)
def edited_files(text: str) -> None:
    said = SHORT_EDITS[len(text) % len(SHORT_EDITS)]  # All of them would take too long.
    for path in ("a.py", "a.js", "a.go", "a.rb"):
        focused(path, text, 1, said)


@target("  # Why.\n  if a:\n    b(\n      1,\n    )\n  else:\n    c()\n  d()\n```")
def statements(text: str) -> None:
    end = statement_end(text)
    assert not end or text[end - 1] == "\n"


@target(f"```python\n{CART}```")
def copied_replies(text: str) -> None:
    draft = f"```python\n{CART}```"
    request = Request([], draft=draft, quiet=[(6, 8), (9, 13)])
    for shortcuts in (Shortcuts(request), Shortcuts(replace(request, owed=8))):
        for line in text.split("\n"):
            if jump := shortcuts.after(line):
                assert "\n".join([line, *jump.passed, *jump.lead]) in draft


@target("cart.py", "./cart.py:6", "cart.py:2-12", "cart.py::Cart.total", "a/../cart.py::empty")
def targets(text: str) -> None:
    region = find_region(Snapshot(ROOT), text)
    assert 0 <= region.start <= region.end <= CART.count("\n")


@target(
    'goal = "Tidy\\u00e9"\n[[tasks]]\nid = "a"\naction = "rename"\ntarget = "a.py::f"\nto = "g"\n'
    '[[tasks]]\ntarget = "b.py:3"\ninstruction = """Do."""\nafter = ["a"]\ncheck = "make"\n'
    'alone = true\norder = [1, 2]\n[skipped]\n"c.py" = "Done"\n'
)
def plans(text: str) -> None:
    plan = Plan.from_toml(text)
    plan.reports()
    assert Plan.from_toml(plan.to_toml()) == plan


@target(
    "Rename `Cart.total` to sum in cart.py, and then move empty to a/b.py; add type hints",
    "Add a parameter rate: float = 0.2 to total. Remove the argument x from f(x, y)",
    "Document all public methods except `a` and b. Replace every 'x' with \"y\"",
)
def goals(text: str) -> None:
    aims_of(text)


@target(
    'FAIL: test_a (t.T.test_a)\n  File "cart.py", line 8\nValueError: 1\nRan 2 tests in 0.1s\n',
    "FAILED t.py::test_a - assert 1\ncart.py:8: in total\nE  1\n== 1 failed, 2 passed in 0.1s\n",
    "not ok 1 - a\n    at f (cart.py:2:1)\n# tests 2\n# pass 1\n# skipped 0\n",
    "  2 passing (1ms)\n  1) A\n       b:\nTests: 1 failed, 1 passed\n  ● a\n",
    "--- FAIL: TestA\nFAIL\tm\t0.1s\ntest a ... FAILED\ntest result: FAILED. 1 passed\n",
)
def test_reports(text: str) -> None:
    read_tests(text)
    read_findings(text)
    card("", text, Draft(Snapshot(ROOT)))


@target(
    '[{"test": "a", "outcome": "started"}, {"test": "a", "outcome": "failed", "text": "E", '
    '"seconds": 0.1}, {"collected": 1, "whole": true}]'
)
def probe_messages(text: str) -> None:
    try:
        messages = json.loads(text)
    except (ValueError, RecursionError):
        return
    read_probe(messages if isinstance(messages, list) else [messages])


@target("x = '#'  # orbit: do it\n// orbit: more\n{/* Orbit: so */} <!-- orbit: a --> `b\\`\n")
def comments(text: str) -> None:
    lines = plain_lines(text)
    assert all(0 <= found.start < found.end <= len(lines) for found in comments_in(lines))


def claims(path: str, text: str) -> None:
    for subject in subjects_in(path, outline(path, text)):
        read_own(subject)
        list(made_claims(subject))


@target(
    'def pad(text: str, width: int = 2, *rest: list[int]) -> str:\n    """Pads it.\n\n'
    '    `pad("a", 1)` returns "a". Raises ValueError if width is negative.\n\n'
    '    | text | result |\n    |---|---|\n    | "b" | "b " |\n\n'
    "    >>> x = [1, {2: 3}]\n    >>> pad('a',\n    ...     3)\n    'a  '\n    >>> pad(None)\n"
    '    Traceback (most recent call last):\n    TypeError: no\n    """\n    return text\n'
)
def python_examples(text: str) -> None:
    claims("a.py", text)


@target(
    "/**\n * Never returns null.\n * @throws {RangeError} If size is 0.\n * @example\n"
    " * const a = [1, `x`, {b: null}];\n * _.chunk(a, 2);\n * // => [[1]]\n"
    " * console.log(chunk([], 1)); // []\n * expect(chunk([2], 1)).toEqual([[2]]);\n */\n"
    "export function chunk(items: number[], size = 1): number[][] {\n  return [];\n}\n"
)
def script_examples(text: str) -> None:
    claims("a.ts", text)


def body(shape: type[OpenAIForm | AnthropicForm], text: str) -> None:
    try:
        form = shape.model_validate_json(encode(text))
    except ValidationError as error:
        describe(error, shape)
        return
    require_valid_schemas(chat := form.chat())
    request_for(chat, ROOT)


SCHEMA = {"type": "object", "properties": {"x": {"type": "string"}}, "required": ["x"]}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
OPENAI = {
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, PICTURE]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "2"},
    ],
    "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}},
    "prediction": {"type": "content", "content": "So"},
    "stop": ["."],
    "seed": 1,
    "max_tokens": 9,
    "n": 1,
}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
USE = {"type": "tool_use", "id": "1", "name": "f", "input": {}}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [IMAGE]},
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "2"}]},
    ],
    "tools": [{"name": "f", "input_schema": SCHEMA}],
    "tool_choice": {"type": "tool", "name": "f"},
    "stop_sequences": ["."],
    "max_tokens": 9,
}


@target(json.dumps(OPENAI))
def openai_bodies(text: str) -> None:
    body(OpenAIForm, text)


@target(json.dumps(ANTHROPIC))
def anthropic_bodies(text: str) -> None:
    body(AnthropicForm, text)


@target(
    'Why does `Cart.total` fail?\n  File "a/cart.py", line 8, in total\nValueError: no such price',
    "See cart.py:5-8, [total](cart.py#L5) and `cart.py`, line 11.\n```\nb.py:1\n```",
)
def queries_and_citations(text: str) -> None:
    query = Query(text)
    for name in vars(Query):
        getattr(query, name)
    citations = Citations(Snapshot(ROOT), [METHOD])
    citations.places(citations.checked(text))


@target("# Rules\n- One,\n  and on.\n```sh\nmake\n```\n", "/a/**/[b-d]*.py\n!\\#é/\n[[:alpha:]]?\n")
def rules_and_ignore_files(text: str) -> None:
    for name in ("AGENTS.md", ".orbitignore"):
        (ROOT / name).write_bytes(encode(text))
    IgnoreRules(ROOT).ignore("a/b.py")
    (ROOT / ".orbitignore").unlink()
    rules_in(Snapshot(ROOT), "AGENTS.md")


@target(
    f"-----BEGIN PRIVATE KEY-----\n{'Ab1' * 20}\n-----END\nredis://a:b1cde@h Bearer {'a1' * 9}\n"
    f'password: str = "abcdefg1"\nTOKEN=Abcdefghi1\n<secret>abcdefg1</secret> ghp_{"a" * 36}\n'
)
def keys(text: str) -> None:
    shown = conceal(text)
    assert shown.count("\n") == text.count("\n")
    assert STAND_IN.search(text) or reveal(shown, text) == text
