"""The manual keeps up with the code."""

import argparse

import pytest
from pydantic import BaseModel

from docs import generate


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
