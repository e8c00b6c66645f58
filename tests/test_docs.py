"""The manual keeps up with the code."""

import argparse
import re
import shlex
import tomllib

import pytest
from pydantic import BaseModel

from docs import generate
from orbit_lsp.cli.arguments import parser
from orbit_lsp.core.layering import checked
from orbit_lsp.core.plan import Plan

ROOT = generate.DOCS.parent
_PLACES = ("README.md", "docs/*.md", "clients/*/README.md", "examples/*/README.md")
PAGES = sorted(page for place in _PLACES for page in ROOT.glob(place))
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def test_the_reference_is_as_the_code_would_write_it():
    for path, text in generate.pages().items():
        assert path.read_text("utf-8") == text, "Run `python docs/generate.py`."


class Half(BaseModel):
    told: int = 1
    """A meaning."""
    untold: int = 2


def test_a_setting_needs_a_description():
    with pytest.raises(ValueError, match=r"Half\.untold needs"):
        generate.descriptions(Half)


def test_an_argument_needs_help():
    top = argparse.ArgumentParser()
    top.add_subparsers().add_parser("go", description="go").add_argument("--far")
    with pytest.raises(ValueError, match="--far FAR has no help"):
        list(generate.commands(top))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_has_only_links_commands_and_settings_that_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", _prose(text)):
        assert (linked := page.parent / (target or page.name)).exists(), target
        assert not anchor or anchor in _anchors(linked), f"{target}#{anchor}"
    for language, block in _BLOCK.findall(text):
        if language == "sh":
            for words in re.findall(r"(?:^|\| )orbit ([^|>\n]+)", block, re.M):
                _parse(shlex.split(words, comments=True))
        elif language == "toml" and "[[tasks]]" in block:
            Plan.from_toml(block)
        elif language == "toml" and "[language-server" not in block:
            checked(tomllib.loads(block), page.name)


def test_the_readme_lists_every_page():
    listed = set(
        re.findall(r"^\| .*\]\(docs/(\S+\.md)\)", (ROOT / "README.md").read_text("utf-8"), re.M)
    )
    assert listed == {page.name for page in generate.DOCS.glob("*.md")}


def test_the_architecture_names_only_modules_that_exist():
    page = (generate.DOCS / "architecture.md").read_text("utf-8")
    files = [file.as_posix() for file in (ROOT / "orbit_lsp").rglob("*.py")]
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", page):
        assert (ROOT / name).exists() or any(f"/{name}" in file for file in files), name


def _parse(words):
    try:
        parser().parse_args(words)
    except SystemExit as exit:
        assert not exit.code, words


def _prose(text):
    return re.sub(r"`[^`\n]*`", "", _BLOCK.sub("", text))


def _anchors(page):
    titles = re.findall(r"^#+ (.+)", _BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
