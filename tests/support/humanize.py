"""The main job on humanize 4.9.0: what is asked for, and how to tell that it was done."""

import ast
import subprocess
import sys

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
