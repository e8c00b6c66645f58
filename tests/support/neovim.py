"""Real, headless Neovim with the plugin."""

import contextlib
import os
import shutil
import time
from pathlib import Path

import pynvim
import pytest

from tests.conftest import ORBIT

PLUGIN = Path(__file__).parents[2] / "clients" / "neovim"

needs_neovim = pytest.mark.skipif(
    not shutil.which("nvim") and not os.getenv("CI"), reason="Neovim is not installed"
)


class Neovim:
    def __init__(self, nvim, patience):
        self.nvim, self.patience = nvim, patience
        self.command, self.lua = nvim.command, nvim.exec_lua

    def open(self, name, line=1):
        self.command(f"edit +{line} {name}")
        self.until(lambda: self.lua("return #vim.lsp.get_clients({ name = 'orbit', bufnr = 0 })"))

    def text(self, name):
        (buffer,) = [b for b in self.nvim.buffers if b.name.endswith(f"/{name}")]
        return "".join(f"{line}\n" for line in buffer)

    def panel(self, kind):
        """Waits for an answer, a plan or a diff."""

        def find():
            assert not self.errors, self.errors
            return [b for b in self.nvim.buffers if b.name.startswith(f"orbit://{kind}/")]

        return self.until(find)[0]

    def accept(self):
        diff = self.panel("diff")
        self.command("Orbit accept")
        self.until(lambda: not diff.valid or self.errors)
        assert not self.errors

    def said(self, words):
        return self.until(lambda: [text for text, _ in self.lua("return Said") if words in text])[
            -1
        ]

    @property
    def errors(self):
        return [text for text, level in self.lua("return Said") if level >= 4]

    def until(self, condition):
        deadline = time.monotonic() + self.patience
        while not (found := condition()):
            assert time.monotonic() < deadline, self.lua("return Said")
            time.sleep(0.05)
        return found


@contextlib.contextmanager
def neovim_in(folder, patience=30):
    command = [
        "nvim",
        "--clean",
        "--embed",
        "--headless",
        "-n",
        "--cmd",
        f"set runtimepath^={PLUGIN}",
    ]
    nvim = pynvim.attach("child", argv=command)
    nvim.chdir(str(folder))
    nvim.exec_lua(
        """
        require("orbit").setup({ cmd = { ..., "lsp" } })
        Said = {}
        vim.notify = function(text, level) table.insert(Said, { text, level or 2 }) end
        vim.lsp.handlers["window/showMessage"] = function(_, params)
          vim.notify(params.message, 5 - params.type)
        end
        """,
        ORBIT,
    )
    try:
        yield Neovim(nvim, patience)
    finally:
        with contextlib.suppress(EOFError, OSError):
            nvim.command("qall!")
        nvim.close()
