"""The main job in real Neovim, with SmolLM2 and a project from PyPI."""

import pytest

from orbit_lsp.core.trust import set_trusted
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.humanize import (
    DIAGNOSTIC,
    DOCUMENT,
    EDIT,
    I18N,
    INIT,
    NUMBER,
    RENAME,
    TYPO,
    assert_all_was_done,
    line_of,
)
from tests.support.neovim import needs_neovim, neovim_in

pytestmark = [pytest.mark.model, pytest.mark.timeout(1500), needs_neovim]


def test_the_main_job_in_neovim(humanize):
    with neovim_in(humanize.root, patience=300) as vim:
        vim.open(I18N, line_of(humanize.read(I18N), "def get_translation") + 1)
        vim.press_and_hear(":Orbit index<CR>", "Indexed")

        vim.type(":Orbit explain<CR>")
        vim.until(lambda: "▍" not in vim.shows("answer"))
        assert "translation" in vim.here.split("\n\n", 1)[1].lower()
        vim.type("q")

        found = {"lnum": line_of(vim.text(I18N), TYPO[1]), "col": 15, "message": DIAGNOSTIC}
        vim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { ... })", found)
        vim.type(":Orbit fix<CR>")
        vim.accept()

        vim.type(f"/def _get_default_locale_path<CR>:Orbit edit {EDIT}<CR>")
        vim.accept()

        for goal in (DOCUMENT, RENAME):
            vim.type(f":Orbit refactor {goal}<CR>")
            vim.shows("plan")
            vim.type("<CR>")
            vim.accept()
        assert humanize.git("status", "--short") == ""
        assert_all_was_done(humanize, vim.text)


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
        vim.type(":Orbit! fix<CR>")
        vim.shows("proposal", "` passed (")
        vim.until(lambda: not vim.statusline)
        vim.accept()
        assert vim.text(NUMBER) == right
