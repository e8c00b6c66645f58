"""What a hunt reads out of documentation, and what it makes of a mismatch. Nothing is run."""

import pytest

from orbit_lsp.checks.calls import Observation
from orbit_lsp.checks.probe.orbit_types import stripped
from orbit_lsp.runs.hunting.survey import Survey
from orbit_lsp.workers.proofs.faults import fault_in
from orbit_lsp.workers.proofs.fitting import behaviour_charge, is_special_case
from orbit_lsp.workers.proofs.promises import made_claims
from orbit_lsp.workers.proofs.reading import read_own
from orbit_lsp.workers.proofs.subjects import subjects_in
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.syntax import outline


def python(doc, signature="pad(text, width=2)"):
    return _read("a.py", f'def {signature}:\n    """\n{doc}\n    """\n    return text\n')


def script(doc, signature="pad(text, width = 2)"):
    comment = "".join(f" * {line}\n" for line in doc.split("\n"))
    return _read("a.ts", f"/**\n{comment} */\nexport function {signature} {{\n  return text;\n}}\n")


def _read(path, text):
    (subject,) = subjects_in(path, outline(path, text))
    read_own(subject)
    return subject


def said(claims):
    return [(claim.call, claim.expected) for claim in claims]


@pytest.mark.parametrize(
    "doc",
    [
        ">>> pad('a', 3)\n'a  '",
        ">>> pad('a', 3) == 'a  '\nTrue",
        ">>> pad('a', 3)\n'a  '\nAnd so on.",
        "pad('a', 3) == 'a  '",
        "* pad('a', 3) => 'a  '  # two spaces",
        "pad('a', 3) ➞ 'a  '",
        "pad('a', 3) -> 'a  '",
        "pad('a', 3)   # returns 'a  '",
        "So `pad('a', 3)` should return `'a  '`.",
        "pad(text = 'a', width = 3) = 'a  '",
        "Input: text = 'a', width = 3\nOutput: 'a  '",
        "Input:\n  text : 'a'\n  width : 3\nOutput:\n  'a  '",
        "For text = 'a' and width = 3 the output should be 'a  '.",
        "```python\nassert pad('a', 3) == 'a  '\n```",
    ],
)
def test_each_form_of_a_python_example_is_read_once(doc):
    assert said(python(doc).claims) == [("pad('a', 3)", "'a  '")]


@pytest.mark.parametrize(
    "doc",
    [
        "@example\npad('a', 3); // => [1, true]",
        "@example\n_.pad('a', 3);\n// => [1,\n//   true]",
        "@example pad('a', 3) // [1, true]",
        "@example\n```ts\nimport { pad } from 'lib';\nexpect(pad('a', 3)).toEqual([1, true]);\n```",
        "@example\nconsole.log(pad('a', 3)); // Output: [1, true]",
        "@example\nassert.deepEqual(pad('a', 3), [1, true])",
        "pad('a', 3) returns (1, True)",
    ],
)
def test_each_form_of_a_script_example_is_read_once(doc):
    assert said(script(doc).claims) == [("pad('a', 3)", "[1, true]")]


@pytest.mark.parametrize(
    "doc",
    [
        ">>> pad('a')  # doctest: +SKIP\n'b'",
        ">>> pad('a')\n['a', ...]",
        "pad(n) => 3",
        "len(pad('a')) == 2",
        "pad('a') == 2 * 3",
        "pad('a') returns 1 if it can",
        "pad('a')  # 2 spaces",
        "pad('a')  # prints 'a'",
        "1 + pad('a') == 2",
    ],
)
def test_what_states_no_exact_result_is_no_claim(doc):
    assert python(doc).claims == []


def test_an_example_keeps_the_steps_that_may_bear_on_it():
    doc = ">>> pad('a')\n'a'\n>>> use('de')\n<Locale at 0x7f00000000>\n>>> log = []\n>>> pad(log)\n1\n>>> pad(log)\n2"
    assert python(doc).claims[-1].setup == ("use('de')", "log = []", "pad(log)")


@pytest.mark.parametrize(
    ("doc", "promised"),
    [
        ("Return None if the list is empty.", [("pad([], 4)", "None")]),
        ("Raises:\n    ValueError: If width is negative.", [("pad([1], -1)", "ValueError")]),
        (":raises KeyError: when width is less than 3", [("pad([1], 2)", "KeyError")]),
        ("If width is zero, returns an empty list.", [("pad([1], 0)", "[]")]),
        ("It does not modify the original.", [("items", "[1]")]),
        ("Return None if the list is empty and strict is set.", []),
    ],
)
def test_a_promise_counts_only_as_a_whole_sentence(doc, promised):
    subject = python(doc, "pad(items, width)")
    subject.claims = python("pad([1], 4) == 1", "pad(items, width)").claims
    assert said(c for c in made_claims(subject) if c.basis == "promise") == promised


def mismatch(doc, value, expected, **more):
    subject = python(doc)
    seen = Observation(value=value, expected=expected, **{"text": repr(value)} | more)
    return fault_in(subject, [seen], lambda _: False)


@pytest.mark.parametrize(
    ("doc", "value", "expected", "more"),
    [
        ("pad(1) == 0.33", 1 / 3, 0.33, {}),
        ("pad(1) == 3", [1, 3], 3, {}),
        ("In any order.\npad(1) == [1, 2]", [2, 1], [1, 2], {}),
        ("pad(1) == 3", 4, 3, {"is_unsteady": True}),
        (">>> pad(1)\n3", None, 3, {"prints": True}),
        ("pad(1) == 3", None, None, {"error": "ModuleNotFoundError", "frames": [("a.py", 5, "")]}),
        ("pad(1) == 3", None, None, {"error": "TypeError"}),
        (
            "pad(1) == 3",
            None,
            None,
            {
                "error": "ReferenceError",
                "text": "Iterator is not defined",
                "frames": [("a.py", 5, "")],
            },
        ),
    ],
)
def test_loose_documentation_is_no_fault(doc, value, expected, more):
    assert not mismatch(doc, value, expected, **more)
    assert mismatch("pad(1) == 3", 4, 3).kind == "wrong result"


def test_not_a_number_is_a_wrong_result():
    assert mismatch("pad(1) == 3", {"number": "NaN"}, 3).kind == "wrong result"


def test_a_patch_may_not_single_out_an_example():
    fault, old = mismatch("pad(17) == [1, 2, 3]", [1], [1, 2, 3]), ["return text"]
    assert is_special_case(fault, old, ["if text == 17:", "    text += 1", *old])
    assert is_special_case(fault, old, ["return [1, 2, 3]"])
    assert not is_special_case(fault, old, ["return text[:3]"])


def test_losing_an_answer_costs_more_than_changing_one():
    old = [Observation(text="1"), Observation(text="2")]
    changed, lost = [old[0], Observation(text="3")], [old[0], Observation(error="IndexError")]
    assert (
        0
        == behaviour_charge(old, old)
        < behaviour_charge(old, changed)
        < behaviour_charge(old, lost)
    )


def test_edited_linted_and_untested_code_is_looked_at_first(project):
    source = "".join(f"def {name}(n):\n    return n\n\n\n" for name in ("calm", "bare", "fresh"))
    project.write("a.py", f"{source}def typo(n):\n    return m\n")
    project.write("test_a.py", "from a import calm, fresh, typo\n")
    project.commit_all()
    project.write(
        "a.py", project.read("a.py").replace("fresh(n):\n    return n", "fresh(n):\n    return -n")
    )
    survey = Survey(Snapshot(project.root), [])
    assert [s.name for s in survey.ranked(survey.subjects, [])] == ["typo", "fresh", "bare", "calm"]


def test_types_come_out_of_typescript_line_for_line():
    source = (
        b'import { type A, B, c } from "./x";\nexport interface P {\n  a: A;\n}\n'
        b"export const f = <T>(p?: B, n: number = 1): T => c(p!) as T;\n"
    )
    assert stripped(source).split(b"\n") == [
        b'import {   c } from "./x";',
        *[b""] * 3,
        b"export const f = (p, n = 1) => c(p);",
        b"",
    ]
