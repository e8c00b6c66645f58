"""Sandboxes and judges for tests, and a small project with a suite of its own."""

import contextlib
import os
import shlex
import sys
import tempfile
from pathlib import Path

import pytest

from orbit_lsp.checks.discovery import Commands
from orbit_lsp.checks.judge import Judge
from orbit_lsp.checks.runner import Runner
from orbit_lsp.checks.sandbox.sandbox import Sandbox
from orbit_lsp.checks.sandbox.walls import find_kind
from orbit_lsp.core.settings import SandboxSettings
from orbit_lsp.workspace.snapshot import Draft, Snapshot

PYTHON = shlex.quote(sys.executable)
# This environment's own plugins take seconds to load.
PYTEST = f"env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q -p orbit_probe"

with tempfile.TemporaryDirectory() as _folder:
    KIND = find_kind(Path(_folder))

needs_sandbox = pytest.mark.skipif(
    KIND == "none" and not os.getenv("CI"), reason="No sandbox works here"
)

CART = "def total(prices):\n    return sum(prices)\n\n\ndef count(items):\n    return len(items)\n"
CART_TESTS = """\
from cart import count, total


def test_total():
    assert total([1, 2]) == 3


def test_count():
    assert count("ab") == 2
"""


def write_cart(project, code=CART, tests=CART_TESTS):
    project.write("cart.py", code)
    project.write("test_cart.py", tests)


def sandbox_for(project, kind=KIND, buffers=None, **settings):
    sandbox = Sandbox(Snapshot(project.root, buffers), SandboxSettings(**settings), kind)
    return contextlib.closing(sandbox)


def change_of(project, files):
    draft = Draft(Snapshot(project.root))
    for path, text in files.items():
        draft.delete(path) if text is None else draft.write(path, text)
    return draft.change


async def weigh(project, files, command=PYTEST, goal=None, linters=(), steps=None, **settings):
    """The verdict on new texts for some files. `steps` collects what was run."""

    def keep(step, command, output):
        (steps if steps is not None else []).append(step)
        return "hash"

    with sandbox_for(project, **settings) as sandbox:
        judge = Judge(Runner(sandbox, keep), Commands(command, linters), lambda _: None)
        return await judge.weigh(change_of(project, files), goal)
