"""Writes a fault's regression test, in the project's own framework and where it keeps its tests."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from orbit_lsp.checks.frameworks import Framework, Module
from orbit_lsp.workers.proofs.claims import Claim
from orbit_lsp.workers.proofs.closeness import MOST_PLACES, margin_of, places_in
from orbit_lsp.workers.proofs.faults import Fault, Seen
from orbit_lsp.workers.proofs.literals import NUMBER
from orbit_lsp.workspace.text import indent, join_lines

_MOST_SESSIONS = 4
_WIDTH = 88
_TITLES = {
    "example": "matches its documented example",
    "promise": "keeps its documented promise",
    "type": "honours its declared types",
    "caller": "accepts what its caller passes",
    "input": "runs on an ordinary input",
}
_PYTHON_LIMIT = '''\
@contextlib.contextmanager
def time_limit(seconds=0.2):
    """Turns an endless loop into a failure."""

    def stop(*_):
        raise TimeoutError(f"timed out after {seconds} s")

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)'''
_PYTHON_ROUNDED = """\
def rounded(value, places):
    if isinstance(value, dict):
        return {key: rounded(item, places) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item, places) for item in value]
    return round(value, places) if isinstance(value, float) else value"""
_SCRIPT_ROUNDED = """\
const rounded = (value{}, places{}) =>
  JSON.parse(JSON.stringify(value), (_, v) => (typeof v === "number" ? +v.toFixed(places) : v));"""
_SCRIPT_LIMIT = """\
// Turns an endless loop into a failure.
const limited = (body{}) => () => vm.runInNewContext("body()", {{ body }}, {{ timeout: 250 }});"""


def regression_test(fault: Fault, framework: Framework, module: Module, path: str) -> str:
    """Its first test shows the fault. The others hold a fix to the remaining claims."""
    needs = {name: how for _, seen in fault.broken + fault.kept for name, how in seen.needs.items()}
    hangs = any(seen.is_hung for _, seen in fault.broken)
    if fault.subject.is_python:
        return join_lines(_python(fault, framework.name == "pytest", needs, hangs))
    return join_lines(_script(fault, framework, module, path, needs, hangs))


def title_of(claim: Claim) -> str:
    return _TITLES[claim.basis]


def _groups(fault: Fault) -> Iterator[tuple[str, list[Seen]]]:
    """Claims that need no setting up share a test."""
    first, *rest = fault.broken
    yield title_of(first[0]), [first, *(s for s in rest if not s[0].setup + first[0].setup)]
    if others := [s for s in rest * bool(first[0].setup) + fault.kept if not s[0].setup]:
        yield "does what else is documented", others
    sessions = [seen for seen in rest + fault.kept if seen[0].setup]
    for number, seen in enumerate(sessions[:_MOST_SESSIONS], 2):
        yield f"matches example {number}", [seen]


def _note(claim: Claim) -> str:
    said = f": {claim.source.text}" if claim.basis == "promise" else "."
    origin = {"caller": "As called in", "type": "As declared in", "input": "For"}
    return f"{origin.get(claim.basis, 'As documented in')} {claim.source.path}{said}"[: _WIDTH - 8]


def _python(fault: Fault, is_pytest: bool, needs: dict[str, str], hangs: bool) -> list[str]:
    stem, tests = snake_case(fault.subject.definition.symbol), list[str]()
    for title, group in _groups(fault):
        body = [
            line
            for claim, seen in group
            for code in (*claim.setup, _python_assertion(claim, seen.value, is_pytest))
            for line in code.split("\n")
        ]
        note = [f"# {_note(group[0][0])}"] * (not tests)
        head = f"def test_{stem}_{snake_case(title)}({'' if is_pytest else 'self'}):"
        test = [*["@time_limit()"] * hangs, head, *indent(note + body, "    ")]
        tests += ["", "", *test] if is_pytest else ["", *indent(test, "    ")]
    if not is_pytest:
        tests = ["", "", "class RegressionTest(unittest.TestCase):", *tests[1:]]
    standard = ["import contextlib", "import signal"] * hangs + ["import unittest"] * (
        not is_pytest
    )
    own, after = sorted({f"import {name}" for name, source in needs.items() if not source}), []
    for source in sorted(set(filter(None, needs.values()))):
        names = sorted(name for name in needs if needs[name] == source)
        if all(map(str.isidentifier, source.split("."))):
            own.append(f"from {source} import {', '.join(names)}")
        else:
            standard = sorted({*standard, "import importlib"})
            after += [f"{name} = importlib.import_module({source!r}).{name}" for name in names]
        # Otherwise pytest would take it for a test.
        after += [f"{name}.__test__ = False" for name in names if name.lower().startswith("test")]
    uses_pytest = ["import pytest"] * any("pytest." in line for line in tests)
    imports = "\n\n".join(
        "\n".join(group) for group in (standard, uses_pytest, own, after) if group
    )
    rounds = "rounded" not in needs and any("rounded(" in line for line in tests)
    return [imports, *["", "", _PYTHON_LIMIT] * hangs, *["", "", _PYTHON_ROUNDED] * rounds, *tests]


def _forgiving(claim: Claim, call: str, ordered: str) -> tuple[str, str]:
    """Both sides of a comparison, as loose as the documentation is. `ordered` sorts one."""
    sides = [call, claim.expected]
    if claim.outcome == "equals" and places_in(claim.expected) and not _is_fraction(claim):
        places = min(places_in(claim.expected), MOST_PLACES)
        sides = [f"rounded({side}, {places})" for side in sides]
    first, second = (ordered.format(side) if claim.is_unordered else side for side in sides)
    return first, second


def _is_fraction(claim: Claim) -> bool:
    return "." in claim.expected and bool(re.fullmatch(NUMBER, claim.expected))


def _python_assertion(claim: Claim, value: object, is_pytest: bool) -> str:
    call, expected = _forgiving(claim, claim.call, "sorted({}, key=repr)")
    if claim.outcome == "runs":
        return f"{call}  # It must not raise."
    if claim.outcome == "raises":
        return (
            f"with {'pytest.raises' if is_pytest else 'self.assertRaises'}({expected}):\n    {call}"
        )
    if claim.outcome == "is a":
        opening = "assert isinstance" if is_pytest else "self.assertIsInstance"
        return f"{opening}({call}, {expected})"
    if claim.outcome == "shows" and (value != json.loads(expected) or "\\n" in expected):
        call, expected = f"{call}.split()", f"{expected}.split()"
    margin = f"{margin_of(expected):.1g}" * _is_fraction(claim)
    if not is_pytest:
        near = f", delta={margin}" * bool(margin)
        return f"self.assert{'Almost' * bool(near)}Equal({call}, {expected}{near})"
    if margin:
        expected = f"pytest.approx({expected}{f', abs={margin}' * bool(places_in(expected))})"
    if re.search(
        r"[<>=!]=|[<>]| (in|is|and|or|if) |^not ", re.sub(r"\(.*\)", "", call, flags=re.S)
    ):
        call = f"({call})"
    is_same = expected == "None" or (expected in ("True", "False") and isinstance(value, bool))
    return f"assert {call} {'is' if is_same else '=='} {expected}"


def _script(
    fault: Fault,
    framework: Framework,
    module: Module,
    path: str,
    needs: dict[str, str],
    hangs: bool,
) -> list[str]:
    is_modern, has_expect = framework.imports(module), framework.name in ("jest", "vitest")

    def load(names: str, source: str) -> str:
        if is_modern:
            return f'import {names} from "{source}";'
        return f'const {names.removeprefix("* as ")} = require("{source}");'

    lines = [load("* as assert", "node:assert")] * (not has_expect)
    lines += [load("* as fs", "node:fs")] * (module.style == "script")
    lines += [load("{ test }", "node:test")] * (framework.name == "node")
    lines += [load("* as vm", "node:vm")] * (hangs or module.style == "script")
    lines += [load("{ expect, test }", "vitest")] * (framework.name == "vitest")
    named = ", ".join(sorted(name for name, how in needs.items() if how))
    source = framework.specifier(module, path)
    if module.style == "script":
        lines += ["", *_loading_script(source, named, is_modern)]
    else:
        lines += ["", *(load(name, source) for name, how in needs.items() if not how)]
        lines += [load(f"{{ {named} }}", source)] * bool(named)
    lines += ["", _SCRIPT_LIMIT.format(": () => void" * module.is_typed)] * hangs
    head_lines = len(lines)
    for number, (title, group) in enumerate(_groups(fault)):
        body = [
            line
            for claim, seen in group
            for code in (*claim.setup, _script_assertion(claim, seen.is_awaited, has_expect))
            for line in f"{code};".split("\n")
        ]
        note = [f"// {_note(group[0][0])}"] * (not number)
        opening = "async " * any("await " in line for line in body) + "() => {"
        name = json.dumps(f"{fault.subject.definition.symbol} {title}")
        head = f"{'it' if framework.name == 'mocha' else 'test'}({name}, {'limited(' * hangs}"
        lines += ["", head + opening, *indent(note + body, "  "), "}" + ")" * hangs + ");"]
    if "rounded" not in needs and any("rounded(" in line for line in lines[head_lines:]):
        types = (": unknown", ": number") if module.is_typed else ("", "")
        lines[head_lines:head_lines] = ["", _SCRIPT_ROUNDED.format(*types)]
    return lines if lines[0] else lines[1:]


def _loading_script(source: str, names: str, is_modern: bool) -> list[str]:
    file = f'new URL("{source}", import.meta.url).pathname' if is_modern else ""
    return [
        "// The file exports nothing, so it is run as a script.",
        f"""const filename = {file or f'require.resolve("{source}")'};""",
        f'const source = `${{fs.readFileSync(filename, "utf8")}}\\nreturn {{ {names} }};`;',
        f'const {{ {names} }} = vm.compileFunction(source, ["require"], {{ filename }})'
        f"({'' if is_modern else 'require'});",
    ]


def _script_assertion(claim: Claim, is_awaited: bool, has_expect: bool) -> str:
    call, expected = claim.call.removeprefix("await "), claim.expected
    if claim.outcome == "raises" and has_expect:
        if is_awaited:
            return f"await expect({call}).rejects.toThrow({expected})"
        return f"expect(() => {call}).toThrow({expected})"
    if claim.outcome == "raises":
        return (
            f"{'await assert.rejects' if is_awaited else 'assert.throws'}(() => {call}, {expected})"
        )
    call = "await " * is_awaited + call
    if claim.outcome == "runs":
        return call
    if claim.outcome == "is a":
        call, expected = f"typeof {call}", f'"{expected}"'
    elif _is_fraction(claim):
        distance = f"Math.abs({call} - {expected})"
        margin = f"{margin_of(expected):.1g}"
        if has_expect:
            return f"expect({distance}).toBeLessThan({margin})"
        return f"assert.ok({distance} < {margin})"
    else:
        call, expected = _forgiving(claim, call, "[...{}].sort()")
    if has_expect:
        return f"expect({call}).toEqual({expected})"
    return f"assert.deepStrictEqual({call}, {expected})"


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def place_for(fault: Fault, usual: str, number: int) -> str:
    """A file of its own beside `usual`, where the tests of the subject's file are or would be."""
    file, subject = PurePosixPath(usual), fault.subject
    source = PurePosixPath(subject.path)
    stem = source.parent.name if source.stem in ("__init__", "index") else source.stem
    parts = [snake_case(stem), snake_case(subject.definition.symbol), str(number) * (number > 1)]
    parts = list(dict.fromkeys(filter(None, parts if parts[0] != parts[1] else [*parts, "bug"])))
    if subject.is_python:
        return str(file.with_name(f"test_{'_'.join(parts)}.py"))
    kind = "spec" if ".spec." in file.name else "test"
    return str(file.with_name(f"{'-'.join(parts).replace('_', '-')}.{kind}{source.suffix}"))
