"""The main job on real parts: SmolLM2, a project from PyPI, Neovim, and the real embedder."""

import ast
import os
import subprocess
import sys
import tarfile

import pytest
from lsprotocol import types

from orbit_lsp import Orbit
from orbit_lsp.core.settings import set_trusted
from tests.conftest import ORBIT, Project
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.editing import editor_on, span
from tests.support.neovim import needs_neovim, neovim_in

pytestmark = [pytest.mark.model, pytest.mark.timeout(1500)]

I18N, NUMBER, INIT = (f"src/humanize/{name}.py" for name in ("i18n", "number", "__init__"))
EDIT = 'Return str(Path(__file__).with_name("locale")) in place of the os.path call'
DOCUMENTED = {
    I18N: "get_translation",
    "src/humanize/time.py": "_now",
    "tests/test_i18n.py": "test_i18n",
}
DOCUMENT = "Add a docstring to get_translation, _now and test_i18n"
RENAME = "Rename decimal_separator to decimal_mark"
TYPO = ("return _TRANSLATIONS[None]", "return TRANSLATIONS[None]")
DIAGNOSTIC = "Undefined name `TRANSLATIONS`"


@pytest.fixture(scope="session")
def downloads(request):
    """Kept from one test run to the next."""
    return request.config.cache.mkdir("downloads")


@pytest.fixture(scope="session")
def smollm(downloads):
    env = os.environ | {"ORBIT_HOME": str(downloads)}
    pulled = subprocess.check_output([ORBIT, "model", "pull", "smollm2-1.7b"], env=env, text=True)
    return pulled.splitlines()[-1]


@pytest.fixture
def humanize(downloads, tmp_path, smollm, monkeypatch):
    monkeypatch.setenv("ORBIT_MODEL", smollm)
    sdist = downloads / "humanize-4.9.0.tar.gz"
    if not sdist.exists():
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=humanize"]
        subprocess.run([*pip, "--dest", downloads, "humanize==4.9.0"], check=True)
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path.resolve() / "humanize-4.9.0")
    project.write(I18N, project.read(I18N).replace(*TYPO))
    metadata = (project.root / "PKG-INFO").read_bytes()
    project.write("src/humanize-4.9.0.dist-info/METADATA", metadata)
    project.commit_all()
    set_trusted(project.root, False)
    return project


def line_of(text, words):
    return next(number for number, line in enumerate(text.split("\n")) if words in line)


def assert_all_was_done(project, text_of):
    """Saves the buffers, and runs the result."""
    for name, function in DOCUMENTED.items():
        (found,) = [n for n in ast.parse(text_of(name)).body if getattr(n, "name", "") == function]
        assert ast.get_docstring(found)
    assert "pathlib" in text_of(I18N).partition("def ")[0]
    for name in (I18N, NUMBER, INIT):
        assert "decimal_separator" not in text_of(name)
        project.write(name, text_of(name))
    script = (
        "import os, humanize\n"
        "assert humanize.i18n.get_translation().gettext('a') == 'a'\n"
        "assert os.path.samefile(humanize.i18n._get_default_locale_path(), 'humanize/locale')\n"
        "assert (humanize.decimal_mark(), humanize.intcomma(1234.5)) == ('.', '1,234.5')\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=project.root / "src", check=True)


@needs_neovim
def test_the_main_job_in_neovim(humanize):
    with neovim_in(humanize.root, patience=300) as vim:
        vim.open(I18N, line_of(humanize.read(I18N), "def get_translation") + 1)
        vim.command("Orbit index")
        vim.said("indexed")

        vim.command("Orbit explain")
        vim.said("done")
        assert "translation" in " ".join(vim.panel("answer")).lower()

        found = {"lnum": line_of(vim.text(I18N), TYPO[1]), "col": 15, "message": DIAGNOSTIC}
        vim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { ... })", found)
        vim.command("Orbit fix")
        vim.accept()

        vim.command("/def _get_default_locale_path")
        vim.command(f"Orbit edit {EDIT}")
        vim.accept()

        for goal in (DOCUMENT, RENAME):
            vim.command(f"Orbit refactor {goal}")
            vim.panel("plan")
            vim.command("Orbit accept")
            vim.accept()
        assert humanize.git("status", "--short") == ""
        assert_all_was_done(humanize, vim.text)


async def test_the_main_job_over_the_wire(humanize):
    async with editor_on(humanize) as editor:
        uri = editor.open(I18N)

        async def run(command, at="", **argument):
            cursor = span(line_of(editor.text(I18N), at))
            result = await editor.command(command, uri=uri, range=cursor, wait=True, **argument)
            assert result["error"] is None
            return result

        assert (await editor.command("index"))["files"] > 70
        assert "translation" in (await run("explain", "def get_translation"))["answer"].lower()
        diagnostic = types.Diagnostic(span(line_of(editor.text(I18N), TYPO[1])), DIAGNOSTIC)
        await run("fix", TYPO[1], diagnostics=[diagnostic])
        edit = await run("edit", "def _get_default_locale_path", instruction=EDIT)
        assert edit["metrics"]["accepted"] > 0
        for goal in (DOCUMENT, RENAME):
            assert len((await run("refactor", instruction=goal))["files"]) == 3
        assert_all_was_done(humanize, editor.text)


@needs_neovim
@needs_sandbox
def test_a_fault_is_found_fixed_and_proven_in_neovim(humanize):
    right = humanize.read(NUMBER)
    humanize.write(NUMBER, right.replace("if not 0 <= value < 10:", "if not 0 <= value < 100:"))
    humanize.write(I18N, humanize.read(I18N).replace(*reversed(TYPO)))
    check = f"PYTHONPATH=src {PYTEST} tests/test_number.py"
    humanize.write("orbit.toml", f"check = {check!r}\nlinters = []\n")
    set_trusted(humanize.root, True)
    with neovim_in(humanize.root, patience=300) as vim:
        vim.open(INIT)
        vim.command("Orbit! fix")
        diff = vim.panel("diff")
        vim.until(lambda: "` passed (" in diff[0] and vim.lua("return #Said"))
        vim.accept()
        assert vim.text(NUMBER) == right


async def test_search_by_meaning(project):
    project.write("a.py", "def shrink(picture):\n    return picture.thumbnail()\n")
    project.write("b.py", "def send(letter):\n    return smtp.deliver(letter)\n")
    async with Orbit(project.root, embedding={"enabled": True}) as orbit:
        assert (await orbit.index())["embedded"] == 2
        best = [(await orbit.search(query))[0].symbol for query in ("resize image", "email")]
    assert best == ["shrink", "send"]
