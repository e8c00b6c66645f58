"""The packaged extension in real VS Code, with SmolLM2 and a project from PyPI."""

import re

import pytest
from playwright.sync_api import expect

from orbit_lsp.core.trust import set_trusted
from tests.support.checking import PYTEST, needs_sandbox
from tests.support.humanize import EDIT, I18N, TYPO, line_of
from tests.support.vscode import needs_vscode, vscode_on

pytestmark = [pytest.mark.model, pytest.mark.timeout(1500), needs_vscode, needs_sandbox]


def test_an_edit_is_written_tested_accepted_and_undone(humanize):
    humanize.write(I18N, before := humanize.read(I18N).replace(*reversed(TYPO)))
    check = f"PYTHONPATH=src {PYTEST} tests/test_number.py"
    humanize.write("orbit.toml", f"check = {check!r}\nlinters = []\n")
    set_trusted(humanize.root, True)
    with vscode_on(humanize.root, patience=300) as vs:
        expect(vs.status).to_contain_text("SmolLM2")
        vs.open(humanize.root / I18N, line_of(before, "def _get_default_locale_path"))
        vs.light_bulb("Edit…")
        vs.enter("Edit", EDIT)
        expect(vs.verdict).to_contain_text(re.compile(r"passed \(\d+ passed\)"))
        vs.decide("Apply")
        vs.listed(EDIT, "Applied", "passed")
        assert 'Path(__file__).with_name("locale")' in vs.text("i18n.py")
        assert "pathlib" in vs.text("i18n.py").partition("def ")[0]
        expect(vs.status).to_contain_text("tok/s")

        vs.press_in_row(EDIT, "Undo the Change")
        vs.until(lambda: vs.text("i18n.py") == before)
