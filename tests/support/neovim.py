"""Real Neovim with the plugin, on a screen of 80 by 24."""

import contextlib
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pynvim
import pytest

from tests.conftest import ORBIT

PLUGIN = Path(__file__).parents[2] / "clients" / "neovim"

needs_neovim = pytest.mark.skipif(
    not shutil.which("nvim") and not os.getenv("CI"), reason="Neovim is not installed"
)

_FILE = """
return table.concat(vim.fn.getbufline(vim.fn.bufadd(...), 1, "$"), "\\n") .. "\\n"
"""
_VIEW = """
for _, window in ipairs(vim.api.nvim_list_wins()) do
  local buffer = vim.api.nvim_win_get_buf(window)
  if vim.startswith(vim.api.nvim_buf_get_name(buffer), ...) then
    return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\\n") .. "\\n"
  end
end
"""
_SCREEN = """
vim.cmd.redraw()
local rows = {}
for row = 1, vim.o.lines do
  local cells = {}
  for column = 1, vim.o.columns do
    cells[column] = vim.fn.screenstring(row, column)
  end
  rows[row] = table.concat(cells)
end
return table.concat(rows, "\\n")
"""


class Neovim:
    def __init__(self, nvim, patience):
        self.nvim, self.patience = nvim, patience
        self.command, self.lua, self.eval = nvim.command, nvim.exec_lua, nvim.eval

    def setup(self, **options):
        self.lua("require('orbit').setup(...)", {"cmd": [ORBIT, "lsp"], **options})

    def open(self, name, line=1):
        self.lua("vim.cmd.edit(vim.fn.fnameescape(...))", str(name))
        self.command(str(line))
        self.until(lambda: self.lua("return #vim.lsp.get_clients({ name = 'orbit', bufnr = 0 })"))

    def type(self, keys):
        """Neovim takes the keys before it answers the next request."""
        self.nvim.input(keys)

    def text(self, name):
        return self.lua(_FILE, name)

    def view(self, name):
        """The text of the view `orbit://NAME…`, or None if it is not on show."""
        return self.lua(_VIEW, f"orbit://{name}")

    def shows(self, name, words=""):
        """Waits for a view that holds some words, and returns its text."""
        return self.until(lambda: words in (text := self.view(name) or "") and text)

    def accept(self):
        """Waits for a proposal, and applies all of it."""
        self.shows("proposal")
        self.press_and_hear("<CR>", "Applied")

    def press_and_hear(self, keys, words):
        heard = len(self.messages)
        self.type(keys)
        return self.said(words, after=heard)

    def said(self, words, after=0):
        return self.until(lambda: [text for text in self.messages[after:] if words in text])[-1]

    def prompted(self):
        """Waits until Neovim asks for a line or a choice."""
        self.until(lambda: self.mode[0] in "cr")

    @property
    def here(self):
        return "".join(f"{line}\n" for line in self.eval("getline(1, '$')"))

    @property
    def mode(self):
        return self.nvim.api.get_mode()["mode"]

    @property
    def messages(self):
        return [text for text, _ in self.lua("return require('orbit.status').history")]

    @property
    def screen(self):
        return self.lua(_SCREEN)

    @property
    def statusline(self):
        return self.lua("return require('orbit').statusline()")

    def until(self, condition):
        deadline = time.monotonic() + self.patience
        while not (found := condition()):
            assert time.monotonic() < deadline, f"{self.messages}\n{self.screen}"
            time.sleep(0.02)
        return found


@contextlib.contextmanager
def neovim_in(folder, patience=30):
    """Fails if Neovim reported an error, as it does for a fault in a callback."""
    command = ["nvim", "--clean", "--embed", "-n", "--cmd", f"set runtimepath^={PLUGIN}"]
    nvim = pynvim.attach("child", argv=command)
    # A request waits for as long as Neovim is at a prompt, and pytest's timeout cannot end that.
    watchdog = threading.Timer(4 * patience, os.kill, (nvim.call("getpid"), signal.SIGKILL))
    watchdog.start()
    nvim.ui_attach(80, 24, ext_linegrid=True)
    vim = Neovim(nvim, patience)
    try:
        vim.until(lambda: vim.eval("v:vim_did_enter"))
        nvim.api.set_current_dir(str(folder))
        vim.setup()
        yield vim
        assert vim.eval("v:errmsg") == ""
    finally:
        with contextlib.suppress(EOFError, OSError, pynvim.NvimError):
            nvim.input("<C-c><C-\\><C-n>")
            nvim.command("qall!")
        watchdog.cancel()
        nvim.close()
