"""Renames, moves and new signatures, as the syntax trees settle them. No model takes part."""

import inspect
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from orbit_lsp import Orbit
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Plan, Task
from orbit_lsp.runs.refactoring.aims import aims_of
from orbit_lsp.workers.exact.codebase import Codebase
from orbit_lsp.workers.exact.source import Source, Splice
from orbit_lsp.workers.exact.steps import step_for
from orbit_lsp.workspace.snapshot import Snapshot


@pytest.fixture
def check(project, model, orbit):
    """In each file, `«old|new»` marks what the goal must change. Nothing else may."""

    async def run(goal, files, moved=None):
        def side(text, number):
            parts = text.replace("»", "«").split("«")
            return "".join(p.split("|")[number] if n % 2 else p for n, p in enumerate(parts))

        for name, text in files.items():
            if side(text, 0) or not text:
                project.write(name, side(text, 0))
        result = await orbit.refactor(goal)
        assert (result.error, model.requests) == (None, [])
        await orbit.apply(result)
        found = {name: project.read((moved or {}).get(name, name)) for name in files}
        assert found == {name: side(text, 1) for name, text in files.items()}
        return result

    return run


def left(result):
    return {f"{s.path}:{s.line}": s.reason for s in result.sites if s.state != "changed"}


async def test_a_function_is_followed_through_every_kind_of_import(check):
    n = "«load|fetch»"
    result = await check(
        "Rename load to fetch",
        {
            "pkg/__init__.py": f'from .io import {n}\n__all__ = ["{n}"]\n',
            "pkg/io.py": f'def {n}(x):\n    """Like `{n}`, under heavy load."""\n    return f"{{{n}}}"\n',
            "a.py": f"import pkg.io as m, json\nfrom pkg import {n} as get\nm.{n}(get)\njson.load(1)\n",
            "b.py": f"from pkg import *\n{n}(load=1)\ndef g(load, b={n}):\n    return [load for _ in b]\n",
            "c.py": f'import pkg\npatch("pkg.io.{n}")\ngetattr(pkg, "{n}")\nd = {{"load": 1}}\n',
            "d.py": f"try:\n    from fast import «load|load as fetch»\nexcept ImportError:\n    from pkg import {n}\n",
            "pyproject.toml": f'run = "pkg.io:{n}"\n',
            "CHANGES.md": "Added `load`.\n",
        },
    )
    assert left(result).keys() == {
        *("CHANGES.md:1", "a.py:4", "b.py:2", "b.py:3", "b.py:4", "c.py:4", "pkg/io.py:2")
    }


async def test_a_method_takes_its_overrides_and_leaves_its_namesakes(check):
    n = "«total|amount»"
    await check(
        "rename Cart.total to amount",
        {
            "cart.py": f"class Cart:\n    def {n}(self): ...\n    def pay(self): self.{n}()\n"
            "class Bill:\n    def total(self): ...\n    def pay(self): self.total()\n"
            "def make():\n    return Cart()\n",
            "use.py": f"from cart import *\nclass Big(Cart):\n    def {n}(self): super().{n}()\n"
            f"def f(a: 'Cart', b: Bill, my_cart, x):\n    a.{n}(); b.total(); make().{n}(); my_cart.{n}()\n",
        },
    )


async def test_a_name_goes_everywhere_but_into_data_and_other_peoples_calls(check):
    n = "«userId|user_id»"
    result = await check(
        "rename userId to user_id everywhere",
        {
            "a.py": f"import requests\nclass U:\n    def __init__(self, {n}):\n        self.{n} = {n}  # The {n}.\n"
            f'def f(u):\n    requests.get(userId=u.{n})\n    return U({n}=u["userId"])\n'
            "def g(userId, user_id): ...\n",
            "web.js": f"export function f({n}) {{ return {n} }}\n",
        },
    )
    assert [(s.line, s.state) for s in result.sites if s.state != "changed"] == [
        *((8, "failed"), (6, "skipped"), (7, "skipped"))
    ]


async def test_a_parameter_is_renamed_in_calls_overrides_and_its_docstring(check):
    n = "«n|count»"
    await check(
        "rename the parameter n of A.f to count",
        {
            "a.py": f'class A:\n    def f(self, {n}):\n        """:param {n}: It."""\n        return lambda n: n\n'
            f"class B(A):\n    def f(self, {n}): return {n}\ndef g(n): B().f({n}=n); g(n=1)\n"
        },
    )


async def test_scripts_follow_their_scopes_and_modules(check):
    n = "«addVat|withVat»"
    await check(
        "rename the function addVat to withVat",
        {
            "tax.ts": f"export function {n}(x: number) {{ return x }}\n",
            "index.ts": f'export {{ {n}, {n} as vat }} from "./tax.js";\n',
            "a.tsx": f'import * as t from ".";\nimport {{ {n} }} from "@/tax";\nt.{n}({{ «addVat|addVat: withVat» }});\n'
            "function f(addVat) { return addVat }\n",
        },
    )


async def test_commonjs_and_methods(check):
    n = "«total|amount»"
    await check(
        "rename Cart.total to amount and rate to vatRate",
        {
            "cart.js": f"class Cart {{ {n}() {{}} pay() {{ this.{n}() }} }}\nconst «rate|vatRate» = 1\n"
            "module.exports = { Cart, «rate|vatRate» }\n",
            "a.js": f"const {{ Cart, «rate|vatRate» }} = require('./cart')\nconst o = {{ total: «rate|vatRate» }}\nnew Cart().{n}(o.total)\n",
        },
    )


async def test_replacing_a_name_with_a_new_one_is_a_rename(check):
    await check(
        "replace userId with user_id throughout pkg/",
        {"pkg/a.py": "def f(«userId|user_id»): ...\n", "b.py": "userId = 1\n"},
    )


async def test_an_exported_object_is_a_module(check):
    await check(
        "rename kState to kMode",
        {
            "keys.js": "const keys = { «kState|kMode»: 1 }\nmodule.exports = keys\n",
            "a.js": "const { «kState|kMode» } = require('./keys')\nthis[«kState|kMode»] = 1\n",
        },
    )


async def test_other_languages_go_by_their_definitions(check):
    n = "«TaxRule|VatRule»"
    await check(
        "rename the class TaxRule to VatRule",
        {
            "TaxRule.java": f"public class {n} {{ {n}() {{}} }}\n",
            "Main.java": f'class Main {{ {n} r = new {n}(); String s = "TaxRule"; }}\n',
        },
        {"TaxRule.java": "VatRule.java"},
    )
    n = "«Sum|Total»"
    await check(
        "rename Sum to Total",
        {
            "m/a.go": f"package m\nfunc {n}() int {{ return {n}() }}\nfunc f(Sum int) int {{ return Sum }}\n"
        },
    )


async def test_a_file_takes_its_importers_and_its_own_imports_along(check, project):
    await check(
        "move pkg/tax.py to pkg/money/vat.py",
        {
            "pkg/__init__.py": "",
            "pkg/base.py": "R = 1\n",
            "pkg/tax.py": "from «.|..»base import R\n",
            "pkg/a.py": "«|from .money import vat\n»from . import base«, tax|»\nfrom «.tax|.money.vat» import R\n«tax|vat».R\n",
            "b.py": 'import «pkg.tax|pkg.money.vat»\n«pkg.tax|pkg.money.vat».R\nNAME = "«pkg.tax|pkg.money.vat».R"\n',
            "c.py": "from «pkg import tax|pkg.money import vat as tax»\nvat = tax.R\n",
        },
        {"pkg/tax.py": "pkg/money/vat.py"},
    )
    subprocess.run([sys.executable, "-c", "import pkg.a, b, c"], cwd=project.root, check=True)


async def test_a_package_is_renamed(check):
    await check(
        "rename the package shop to store",
        {
            "src/shop/__init__.py": "from .a import x\n",
            "src/shop/a.py": "import «shop|store».b\nx = «shop|store».b\n",
            "src/shop/b.py": "",
            "tests/t.py": "from «shop|store».a import x\nimport «shop|store»\n«shop|store».x\n",
        },
        {f"src/shop/{name}.py": f"src/store/{name}.py" for name in ("__init__", "a", "b")},
    )


async def test_a_script_keeps_the_manner_of_its_paths(check):
    await check(
        "move src/tax.ts to src/money/vat.ts",
        {
            "src/tax.ts": "import { r } from '«.|..»/lib';\n",
            "src/lib/index.ts": "export * from '../«tax|money/vat».js';\nimport('../«tax|money/vat»');\n",
        },
        {"src/tax.ts": "src/money/vat.ts"},
    )


async def test_a_definition_moves_with_what_it_needs(check, project):
    await check(
        "move parse_date to utils/dates.py and update all imports",
        {
            "app/__init__.py": 'from «.a|utils.dates» import parse_date\n__all__ = ["parse_date"]\n',
            "app/a.py": "«import re\n|»import os\n«|from utils.dates import parse_date\n»\n"
            "«_DAY = re.compile('d')\n\n\n# Lenient.\ndef parse_date(s):\n    return _DAY.match(s)\n\n\n|»"
            "def f():\n    return parse_date(os.sep)\n",
            "b.py": "«|from utils.dates import parse_date as p\n»from app.a import f«, parse_date as p|»\n",
            "c.py": "«from app import a|from utils import dates»\n\n«a|dates».parse_date('')\n",
            "utils/dates.py": "«|import re\n\n_DAY = re.compile('d')\n\n\n# Lenient.\ndef parse_date(s):\n    return _DAY.match(s)\n»",
        },
    )
    subprocess.run([sys.executable, "-c", "import b, c; b.f()"], cwd=project.root, check=True)


async def test_a_definition_moves_between_es_modules(check, project):
    await check(
        "move twice to lib/math.mjs",
        {
            "a.mjs": '«|import { twice } from "./lib/math.mjs";\n\n»«|export »const K = 2\n«export function twice(x) { return K * x }\n|»export const f = () => twice(1)\n',
            "b.mjs": "«|import { twice } from './lib/math.mjs'\n»import { f«, twice|» } from './a.mjs'\nf(twice(1))\n",
            "lib/math.mjs": '«|import { K } from "../a.mjs";\n\nexport function twice(x) { return K * x }\n»',
        },
    )
    if shutil.which("node"):
        subprocess.run(["node", "b.mjs"], cwd=project.root, check=True)


async def test_a_new_parameter_reaches_every_call(check):
    result = await check(
        "add a parameter rate to vat and update its callers to pass 0.2",
        {
            "tax.py": "def vat(x, «|rate, »digits=2):\n    return x\n",
            "a.py": "import tax\nfrom tax import vat as v\nv(v(1«|, 0.2»), «|0.2, »3)\n"
            "tax.vat(\n    x=1,\n«|    rate=0.2,\n»)\nmap(v, [])\nv(*args)\n",
        },
    )
    assert left(result).keys() == {"a.py:7", "a.py:8"}


async def test_a_constructor_is_called_by_many_names(check):
    await check(
        "remove the parameter old from Cart",
        {
            "a.py": "class Cart:\n    def __init__(self, «old, |»items): ...\n    @classmethod\n    def make(cls): return cls(«0, |»[])\n"
            "class Big(Cart): ...\nclass Own(Cart):\n    def __init__(self, a):\n        super().__init__(«a, |»[])\n"
            "        Cart.__init__(self, «old=1, |»items=[])\nBig(«1, |»[]); Own(1)\n"
        },
    )


async def test_a_script_has_no_keywords_to_fall_back_on(check):
    await check(
        "add an optional parameter c to f, and make callers pass true",
        {
            "a.js": "function f(a, b«|, c = undefined») {}\nf(1«|, undefined, true»)\nf(1, 2«|, true»)\n"
        },
    )


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("rename f to len", "a.py:2 already uses len"),
        ("rename A.m to n", "a.py:6 already uses n"),
        ("rename f to class", "keyword"),
        ("rename m to p", "a.py::A.m, a.py::C.m"),
        ("rename nothing to p", "Nothing in the workspace defines nothing"),
        ("move a.py to my-file.py", "Python cannot import"),
        ("move f to b.py", "would have to import f back"),
        ("add a parameter x to f", "already has a parameter x"),
        ("remove the parameter z from f", "has no parameter z"),
        ("swap x and y in f", "cannot follow one that has a default"),
    ],
)
async def test_what_would_break_is_refused(project, orbit, goal, message):
    project.write(
        "a.py",
        "def f(x, y=1):\n    return len(x)\nclass A:\n    def m(self): f(1)\nclass B(A):\n    def n(self): ...\n"
        "class C:\n    def m(self): ...\n",
    )
    project.write("b.py", "import a\nfrom a import A\n")
    result = await orbit.refactor(goal)
    assert (result.bad_input, message in result.error) == (True, True), result.error


F = "def f(): return 1\n"
PACKAGE = {"a/__init__.py": "", "a/x.py": ""}


@pytest.mark.parametrize(
    ("goal", "files", "message"),
    [
        ("rename f to delete", {"a.js": "function f() {}\n"}, "keyword"),
        ("rename f to $g", {"a.py": F}, "would no longer parse"),
        ("rename f to größe", {"a.py": b"def f(): ...  # \xe9\n"}, "not in UTF-8"),
        ("rename f to len", {"a.py": F, "b.py": "from a import *\nlen([])\n"}, "b.py:2 already"),
        ("rename a.py to json.py", {"a.py": F}, "Python's own module"),
        ("rename a.py to class.py", {"a.py": F, "b.py": "import a\n"}, "cannot import"),
        (
            "rename the package a to b",
            PACKAGE | {"c.py": "import a.x\nb = a.x\n"},
            "c.py:2 already",
        ),
        ("move f to b.py", {"a.py": F, "c.py": "import a\nb = a.f()\n"}, "c.py:2 already"),
        ("move f to b.py", {"a.py": F, "b.py": "from x import f\n"}, "uses another f"),
        ("move f to b.py", {"a.py": "def f(): max()\n", "b.py": "max = 1\n"}, "has another"),
        (
            "move f to b.py",
            {"a.py": "from x import j\ndef f(): j\n", "b.py": "from y import j\n"},
            "has another",
        ),
        (
            "move f to b.py",
            {
                "a.py": "from c import h\ndef f(): h\n",
                "c.py": "from b import K\nh = K\n",
                "b.py": "K = 1\n",
            },
            "b.py -> c.py",
        ),
        ("move f to b.py", {"a.py": b"def f(): '\xe9'\n"}, "in UTF-8 first"),
        ("move X to b.py", {"a.py": "X, Y = 1, 2\n"}, "also defines Y"),
        ("move X to b.py", {"a.py": "X = 1; Y = 2\n"}, "two statements"),
        ("move f to b.mjs", {"a.mjs": "let n\nexport const f = () => ++n\n"}, "sets n"),
        ("move T to b.mjs", {"a.mjs": "const K = 2\nexport const T = K\nT\n"}, "Move K first"),
        (
            "add a parameter x to f, passing K",
            {"a.js": "const K = 1\nexports.f = () => 1\n", "b.js": "require('./a').f()\n"},
            "K is not defined at b.js:1",
        ),
        (
            "swap a and b in A.f",
            {"a.py": "class A:\n def f(s, a, b): ...\nclass B(A):\n def f(s, x, y): ...\n"},
            "a.py:4 has x",
        ),
        ("rename f to g except where it is hard", {"a.py": F}, "name files or folders"),
    ],
)
async def test_what_would_change_a_meaning_is_refused(project, orbit, goal, files, message):
    for name, text in files.items():
        project.write(name, text)
    result = await orbit.refactor(goal)
    assert (result.bad_input, message in (result.error or "")) == (True, True), result.error


@pytest.mark.parametrize(
    ("goal", "files"),
    [
        (
            "rename userId to uid everywhere",
            {"a.js": "const f = («userId|uid») => send({ «userId|userId: uid» }).userId\n"},
        ),
        (
            "rename userId to uid everywhere",
            {
                "a.py": "def k(**w): w['userId']\ndef f(«userId|uid»): T.format(userId=k(userId=1))\n"
            },
        ),
        (
            "rename P.x to y",
            {
                "a.py": "from dataclasses import replace\nclass P:\n    «x|y»: int\nreplace(P(), «x|y»=1)\n"
            },
        ),
        (
            "rename Box.size to width",
            {
                "a.ts": "class Box {\n  constructor(private «size|width»: number) {}\n  f() { return this.«size|width» }\n}\n"
            },
        ),
        ("rename getHTTPCode to snake_case", {"a.py": "def «getHTTPCode|get_http_code»(): ...\n"}),
        (
            "rename a_b to c everywhere except in tests",
            {"a.py": "«a_b|c» = 1\n", "tests/test_a.py": "a_b = 1\n"},
        ),
        (
            "move doIt to its own file",
            {"a.py": "'''A.'''\n«def doIt(): ...\n|»x = 1\n", "do_it.py": "«|def doIt(): ...\n»"},
        ),
        (
            "move f to b.py",
            {
                "a.py": "import re\n«def f(): re\n|»",
                "b.py": "import re\n«|\n\ndef f(): re\n»",
                "c.py": "from a import re\n",
            },
        ),
        (
            "add a parameter x to f before b, passing max(1, 2) + 1",
            {"a.py": "def f(a, «|x, »b): ...\nf(1, «|max(1, 2) + 1, »2)\n"},
        ),
        (
            "swap a and b in f",
            {"a.py": "class A:\n    def f(s, «a, b|b, a»): type(s).f(s, «1, 2|2, 1»)\n"},
        ),
    ],
)
async def test_only_what_is_meant_changes(check, goal, files):
    await check(goal, files)


async def test_a_librarys_member_is_not_taken_for_ours(project, orbit):
    project.write(
        "a.py", "import web\nclass Job:\n    status_code = 1\nr = web.get('')\nr.status_code\n"
    )
    project.write("A.java", "class A { String getName() { return file.getName(); } }\n")
    result = await orbit.refactor("rename status_code to code and getName to title")
    assert left(result).keys() == {"a.py:5", "A.java:1"}


async def test_a_module_is_followed_under_any_name(check):
    await check(
        "rename a.py to b.py and c.js to d.js",
        {
            "a.py": "",
            "c.js": "",
            "m.py": "import «a|b as a»\nb = a\nimport_module('«a|b»')\n",
            "m.js": "require(`./«c|d»`)\n",
        },
        {"a.py": "b.py", "c.js": "d.js"},
    )


async def test_what_a_folder_leaves_behind_is_listed(project, check):
    project.write(".gitignore", "_version.py\n")
    for name in ("logo.png", ".env", "_version.py"):
        project.write(f"a/{name}", b"\0")
    result = await check(
        "rename the package a to b",
        {"a/__init__.py": "", "m.py": "from «a|b»._version import v\n"},
        {"a/__init__.py": "b/__init__.py"},
    )
    failed = {site.path for site in result.sites if site.state == "failed"}
    assert failed == {"a/logo.png", "a/.env", "a/_version.py"}


@pytest.mark.parametrize(
    ("goal", "name", "text", "reason"),
    [
        ("swap a and b in f", "a.js", "function f(a, b) {}\nf`x`\n", "no list of arguments"),
        ("swap a and b in f", "a.py", "@d\ndef f(c, a, b): ...\nf(1, 2)\n", "too few arguments"),
        ("remove the parameter a from f", "a.py", "def f(a): ...\nf(g())\n", "no longer runs g()"),
        ("move f to x/b.py", "a.py", "def f(): __file__\n", "another folder"),
        ("move R to b.py", "a.py", "R = {}\nR[1] = 1\n", "only if a.py is loaded"),
    ],
)
async def test_what_cannot_follow_is_told(project, orbit, goal, name, text, reason):
    project.write(name, text)
    assert any(reason in site.reason for site in (await orbit.refactor(goal)).sites)


async def test_a_variable_is_not_passed_before_it_is_set(project, model, orbit):
    project.write("a.js", "function vat(x) {}\nconst a = vat(1)\nconst rate = 2\nvat(2)\n")
    model.say("rate = 0")
    await orbit.apply(await orbit.refactor("add a parameter rate to vat"))
    assert project.read("a.js").endswith("vat(1, 0)\nconst rate = 2\nvat(2, rate)\n")


async def test_many_namesakes_take_little_time(project, orbit):
    project.write("a.py", "def value(): ...\n")
    project.write("b.py", "".join(f"def f{n}(value): ...\n" for n in range(1500)))
    started = time.process_time()
    assert (await orbit.refactor("rename the function value to amount")).files == ["a.py"]
    assert time.process_time() - started < 15


@pytest.mark.parametrize(
    ("goal", "found"),
    [
        ("add docstrings to all functions and don't touch tests/", "a.js:1 pkg/a.py:1 pkg/a.py:2"),
        ("document all Python functions but leave the tests alone", "pkg/a.py:1 pkg/a.py:2"),
        ("document all non-test functions", "a.js:1 pkg/a.py:1 pkg/a.py:2"),
        ("document all non-private functions in pkg", "pkg/a.py:1"),
        ("add JSDoc to all functions", "a.js:1"),
        ("add type hints to all functions in pgk", "There is no pgk"),
        ("replace print with logging everywhere except a.js", "Only the files"),
    ],
)
async def test_a_sweep_keeps_to_its_scope(project, orbit, goal, found):
    project.write("pkg/a.py", "def f(): ...\ndef _g(): ...\n")
    project.write("a.js", "function h() { print() }\n")
    project.write("tests/test_a.py", "def test_f(): ...\n")
    result = await orbit.refactor(goal, plan_only=True)
    places = " ".join(f"{site.path}:{site.line}" for site in result.sites)
    assert places == found or found in (result.error or ""), (places, result.error)


async def test_a_docstring_suits_the_files_encoding(project, model, orbit):
    project.write("a.py", b"# coding: latin-1\ndef f():\n    return '\xe9'\n")
    model.say("Gives a letter — one.", "Gives a letter.")
    assert '+    """Gives a letter."""' in (await orbit.refactor("document f")).diff


async def test_unsaved_buffers_count_and_no_code_runs(project):
    project.write("a.py", "open('ran', 'w')\ndef old_name(): ...\n")
    async with Orbit(project.root, buffers=lambda: {"b.py": "from a import old_name\n"}) as orbit:
        result = await orbit.refactor("rename old_name to new_name")
    assert (result.files, (project.root / "ran").exists()) == (["a.py", "b.py"], False)


async def test_a_plan_lists_the_sites_and_can_spare_one(project, orbit):
    project.write("a.py", "def old_name(): ...\nold_name()\n# old_name\n")
    plan = (await orbit.refactor("rename old_name to new_name", plan_only=True)).plan
    assert "#   planned a.py:1,2 renamed\n" in plan
    await orbit.apply(await orbit.refactor(plan=f'{plan}leave = ["a.py:3"]\n'))
    assert project.read("a.py") == "def new_name(): ...\nnew_name()\n# old_name\n"


@pytest.mark.parametrize(
    ("goal", "said"),
    [
        ("Please rename the `get_x()` helper to `x` across the code base.", "rename get_x to x"),
        ("rename a to b, and move c into the new module pkg.d", "rename a to b; move c to pkg.d"),
        ("Move the class Cart from shop.py to cart.py and fix the imports", "move Cart to cart.py"),
        ("give send a timeout parameter, defaulting to 5", "signature send with timeout=5"),
        ("add a parameter n of type int (default 0) to f", "signature f with n: int = 0"),
        ("change f to take a keyword-only argument n, and pass it on", "signature f with *, n"),
        ("drop the unused verbose flag from run", "signature run without verbose"),
        ("add type hints and docstrings to a.py", "annotate; document"),
        ("remove the type hints from a.py", "other"),
        ("replace print with logging everywhere", "change each print to logging"),
        ("move a, b and c from x.py to y.py", "move a to y.py; move b to y.py; move c to y.py"),
        ("rename a to b everywhere and speed it up", "other"),
        ("move all functions of a.py to b.py", "other"),
        ("rename f so that it reads well, and add tests", "other"),
        ("rename the parameter name of f to title", "rename name to title"),
        ("rename the parameter a of f to b", "rename a to b"),
        ("rename all uses of a to b", "rename a to b"),
        ("Can you rename a->b (including tests), please?", "rename a to b"),
        ("in x.py, rename a to b", "rename a to b"),
        ("move f to the top", "other"),
        ("add a parameter x to f and pass it to g", "signature f with x; other"),
        ("add docstrings to all functions that have no type hints", "document"),
        ("add type hints to a.py but don't add docstrings", "annotate"),
    ],
)
def test_wordings(goal, said):
    assert "; ".join(map(str, aims_of(goal))) == said


def taken(root, files, task):
    code = Codebase(Snapshot(root, files))
    code.take(step := step_for(code, task))
    return code.draft.read("a.py"), step


@given(
    st.sampled_from(["", "\ufeff"]),
    st.lists(st.sampled_from(["\n", "\r\n"]), min_size=3, max_size=3),
    st.sampled_from(["", "é", "\udce9", "😀", "\x0c"]),
    st.booleans(),
)
def test_a_rename_changes_no_other_byte(tmp_path_factory, mark, ends, odd, is_ended):
    lines = ["def old(): ...", f"x = '{odd}'; old()  # {odd}", "y = old"]
    text = mark + "".join(map(str.__add__, lines, [*ends[:2], ends[2] * is_ended]))
    new = "larger" if odd == "\udce9" else "größer"
    task = Task(action="rename", target="a.py::old", to=new)
    root = tmp_path_factory.getbasetemp() / "nowhere"
    root.mkdir(exist_ok=True)
    assert taken(root, {"a.py": text}, task)[0] == text.replace("old", new)


@given(st.data())
def test_a_call_binds_what_it_bound_before(tmp_path_factory, data):
    names = ["a", "b", "c"]
    required = data.draw(st.integers(0, 3))
    listed = [name if n < required else f"{name}='{name}'" for n, name in enumerate(names)]
    tail = data.draw(st.sampled_from([[], ["*rest"], ["*", "k=0"], ["*rest", "**more"]]))
    unnamed = data.draw(st.integers(0, 4 if "*rest" in tail else 3))
    named = [
        n
        for at, n in enumerate(names)
        if at >= unnamed and (at < required or data.draw(st.booleans()))
    ]
    arguments = [*map(str, range(unnamed)), *(f"{name}={name!r} * 2" for name in named)]
    text = f"def f({', '.join(listed + tail)}):\n    return locals()\nfound = f({', '.join(arguments)})\n"
    change = data.draw(
        st.sampled_from(
            [{"add": "z", "value": "9"}, {"add": "z=8", "value": "9"}, {"add": "z=9"}]
            + [{"add": "*, z", "value": "9"}]
            + [{"add": "z", "value": "9", "order": ("z",)}]
            + [{"remove": name} for name in names]
            + [{"order": order} for order in (("b",), ("c", "b"), ("a", "c"))]
        )
    )
    root = tmp_path_factory.getbasetemp() / "nowhere"
    root.mkdir(exist_ok=True)
    try:
        new_text, step = taken(
            root, {"a.py": text}, Task(action="signature", target="a.py::f", **change)
        )
    except UsageError:
        assume(False)
    before, after = {}, {}
    exec(text, before)
    exec(new_text, after)
    before["found"].pop(change.get("remove"), None)
    assert after["found"] == before["found"] | ({"z": 9} if "add" in change else {})
    order = change.get("order", ())
    assert tuple(inspect.signature(after["f"]).parameters)[: len(order)] == order
    assert all(finding.state != "failed" for finding in step.findings)


@given(st.text("ab\n", min_size=1), st.lists(st.integers(0, 30), max_size=8))
def test_splices_apply_in_any_order(text, cuts):
    source = Source("a.txt", text + "\n")
    edges = sorted({cut for cut in cuts if cut <= len(text)})
    splices = [
        Splice(a, b, ("<", range(a, b), ">")) for a, b in zip(edges[::2], edges[1::2], strict=False)
    ]
    new = source.spliced(splices[::-1])
    assert (new.replace("<", "").replace(">", ""), new.count("<")) == (source.text, len(splices))


@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip))
def test_a_plan_comes_back_as_it_was_written(text):
    plan = Plan(
        goal=text, tasks=[Task(target=text, instruction=text, alone=True)], skipped={text: text}
    )
    assert Plan.from_toml(plan.to_toml()) == plan


async def test_an_interface_member_is_renamed_only_in_literals_that_fit_it(check):
    n = "«label|title»"
    code = (
        f"interface Item {{ {n}: string; price: number }}\n"
        f"const item: Item = {{ {n}: 'a', price: 1 }};\n"
        "const axis = { label: 'x', ticks: 5 };\n"
    )
    assert list(left(await check("Rename Item.label to title", {"a.ts": code}))) == ["a.ts:3"]
