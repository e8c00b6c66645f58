"""Real VS Code with the packaged extension: code-server, in Chromium, under Playwright."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import ORBIT

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "clients" / "vscode"
CODE = ROOT / ".venv" / "code"
CHROMIUM = shutil.which("chromium")

needs_vscode = pytest.mark.skipif(
    not ((CODE.exists() and CHROMIUM and (EXTENSION / "node_modules").exists()) or os.getenv("CI")),
    reason="code-server, Chromium or the extension's packages are missing; .ci/run gets them",
)

QUIET = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}

# A second extension, which only tests install. It reads and sets up what the page cannot show.
DRIVER = """
const vscode = require("vscode");
const { window, workspace, commands } = vscode;
// VS Code keeps a closed document for a while, so the latest of a name is meant.
const named = (name) => workspace.textDocuments.findLast(
  ({ uri }) => `/${uri.path}`.endsWith(name[0] === "." ? name : `/${name}`)
    && !uri.scheme.includes("preview"));
const tabs = () => window.tabGroups.all.flatMap((group) => group.tabs);
const problems = vscode.languages.createDiagnosticCollection("linter");
const operations = {
  lostRow: (command) => commands.executeCommand(command, undefined),
  pid: () => process.pid,
  report(name, found) {
    problems.clear();
    if (!name) return;
    problems.set(named(name).uri, found.map(([line, message]) => Object.assign(
      new vscode.Diagnostic(named(name).lineAt(line).range, message),
      { code: { value: "L1", target: named(name).uri }, source: "linter" })));
  },
  text: (name) => named(name)?.getText(),
  tabs: () => tabs().map((tab) => tab.label),
  command: async (...values) => void (await commands.executeCommand(...values)),
  cursor() {
    const editor = window.activeTextEditor;
    return editor && [editor.document.uri.path.split("/").pop(), editor.selection.active.line];
  },
  async open(what, line) {
    const document = await workspace.openTextDocument(what);
    const column = document.lineAt(line).firstNonWhitespaceCharacterIndex;
    const selection = new vscode.Range(line, column, line, column);
    await window.showTextDocument(document, { selection, viewColumn: 1, preview: false });
    return document.uri.path;
  },
  async write(name, text) {
    const edit = new vscode.WorkspaceEdit();
    edit.replace(named(name).uri, new vscode.Range(0, 0, named(name).lineCount, 0), text);
    return workspace.applyEdit(edit);
  },
  configure: (key, value) => workspace.getConfiguration().update(key, value ?? undefined, true),
  async closeAll() {
    for (const document of workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
      await window.showTextDocument(document);
      await commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
    }
    await commands.executeCommand("workbench.action.closeAllGroups");
  },
};
exports.activate = () => {
  require("net").createServer((peer) => {
    require("readline").createInterface(peer).once("line", async (line) => {
      const [name, ...values] = JSON.parse(line);
      try {
        peer.end(JSON.stringify({ result: await operations[name](...values) }));
      } catch (error) {
        peer.end(JSON.stringify({ error: String(error) }));
      }
    });
  }).listen(process.env.DRIVER_SOCKET);
};
"""
DRIVER_MANIFEST = {
    "name": "driver",
    "publisher": "tests",
    "version": "1.0.0",
    "engines": {"vscode": "^1.91.0"},
    "main": "main.js",
    "activationEvents": ["*"],
    "capabilities": {"untrustedWorkspaces": {"supported": True}},
}


class VSCode:
    def __init__(self, page, driver, patience):
        self.page, self.keys, self.patience, self._driver = page, page.keyboard, patience, driver
        self.status = page.locator('[id="orbit.orbit-lsp.status"]')
        self.verdict = page.locator('[id="orbit.orbit-lsp.verdict"]')
        self.preview = page.locator('.bulk-edit-panel[data-state="data"]')
        self.diff = page.locator(".multiDiffEditor")
        self.runs = page.locator('[id="workbench.view.extension.orbit"]')
        self.box = page.locator(".quick-input-widget")
        self.toasts = page.locator(".notification-toast")
        self.answer = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def drive(self, *operation):
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(self.patience)
            peer.connect(str(self._driver))
            peer.sendall(json.dumps(operation).encode() + b"\n")
            reply = json.load(peer.makefile())
        assert "error" not in reply, reply
        return reply.get("result")

    def open(self, file, line=0):
        self.drive("open", str(file), line)

    def text(self, name):
        return self.drive("text", name)

    def command(self, title):
        """Runs a command from the palette."""
        self.keys.press("F1")
        self.box.locator("input[type=text]").fill(f">{title}")
        self.pick(title)

    def pick(self, label):
        self.box.locator(".monaco-list-row", has_text=label).first.click()

    def chord(self, key):
        self.keys.press("Control+Alt+a")
        self.keys.press(key)

    def enter(self, title, text):
        """Answers the input box that has this title."""
        expect(self.box.locator(".quick-input-title")).to_have_text(f"Orbit: {title}")
        self.box.locator("input[type=text]").fill(text)
        self.keys.press("Enter")

    def light_bulb(self, title):
        expect(self.page.locator(".lightBulbWidget, .codicon-gutter-lightbulb")).to_be_visible()
        self.keys.press("Control+Period")
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title).first
        expect(row).to_be_visible()
        # The menu ignores the pointer until it has moved.
        row.hover(force=True)
        row.click()

    def decide(self, button):
        """Presses Apply or Discard, once the preview has opened its diff."""
        expect(self.diff).to_be_visible()
        self.preview.get_by_role("button", name=button).click()
        expect(self.verdict).to_be_hidden()

    def banner(self):
        """What is written beside the code in the diff, which only the style sheet holds."""
        script = "(spans) => spans.map((span) => getComputedStyle(span, '::after').content)"
        return " ".join(self.diff.locator(".view-line span[class*=ced-]").evaluate_all(script))

    def lens(self, title):
        return self.page.locator(".codelens-decoration a", has_text=title)

    @contextlib.contextmanager
    def setting(self, key, value):
        self.drive("configure", key, value)
        try:
            yield
        finally:
            self.drive("configure", key, None)

    def toast(self, words):
        found = self.toasts.filter(has_text=words).first
        expect(found).to_be_visible()
        return found

    def row(self, words):
        """The first row of the runs view that has these words."""
        if not self.runs.is_visible():
            self.drive("command", "orbit.runs.focus")
        return self.runs.locator(".monaco-list-row", has_text=words).first

    def listed(self, request, state, verdict=""):
        expect(self.row(request)).to_have_text(re.compile(f"{state}: .*{verdict}"))

    def press_in_row(self, words, button):
        self.row(words).hover()
        self.row(words).get_by_role("button", name=button).click()

    def until(self, condition):
        deadline = time.monotonic() + self.patience
        while not (found := condition()):
            assert time.monotonic() < deadline, self.toasts.all_inner_texts()
            self.page.wait_for_timeout(50)
        return found


def package():
    """The .vsix, built again if a source is newer."""
    manifest = json.loads((EXTENSION / "package.json").read_text())
    vsix = EXTENSION / f"{manifest['name']}-{manifest['version']}.vsix"
    sources = [EXTENSION / "package.json", *EXTENSION.glob("src/*"), *EXTENSION.glob("media/**/*")]
    if not vsix.exists() or any(file.stat().st_mtime > vsix.stat().st_mtime for file in sources):
        subprocess.run(["npm", "run", "package"], cwd=EXTENSION, check=True)
    return vsix


@contextlib.contextmanager
def vscode_on(place, env=None, *, program=ORBIT, trusted=True, settings=None, patience=30):
    """`place` is a folder, or a .code-workspace file."""
    with contextlib.ExitStack() as stack:
        # Not pytest's folder, whose path is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        settings = QUIET | {"security.workspace.trust.enabled": not trusted} | (settings or {})
        _write(folder / "data/User/settings.json", json.dumps(settings))
        _write(folder / "data/Machine/settings.json", json.dumps({"orbit.path": str(program)}))
        _write(folder / "extensions/tests.driver-1.0.0/package.json", json.dumps(DRIVER_MANIFEST))
        _write(folder / "extensions/tests.driver-1.0.0/main.js", DRIVER)
        address = stack.enter_context(_code_server(folder, env or os.environ))

        chromium = stack.enter_context(_playwright()).chromium
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        browser = chromium.launch(executable_path=CHROMIUM, args=flags)
        stack.callback(browser.close)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, locale="en-US")
        page.set_default_timeout(patience * 1000)
        expect.set_options(timeout=patience * 1000)
        page.goto(f"{address}?{urlencode({'folder' if place.is_dir() else 'workspace': place})}")
        code = VSCode(page, folder / "driver.sock", patience)
        expect(code.status).to_be_visible(timeout=120_000)
        code.until((folder / "driver.sock").exists)
        yield code


_started = []


@contextlib.contextmanager
def _playwright():
    """A thread can run only one, which its windows share."""
    if _started:
        yield _started[0]
        return
    with sync_playwright() as playwright:
        _started.append(playwright)
        try:
            yield playwright
        finally:
            _started.clear()


@contextlib.contextmanager
def _code_server(folder, env):
    # Its own node by name, so that the programs it starts see the PATH that they were given.
    command = [CODE / "bin/node", CODE / "share/code-server/out/node/entry.js"]
    command += ["--config", folder / "config.yaml", "--user-data-dir", folder / "data"]
    command += ["--extensions-dir", folder / "extensions"]
    env = {**env, "EXTENSIONS_GALLERY": "{}", "DRIVER_SOCKET": str(folder / "driver.sock")}
    env |= {f"XDG_{kind}_HOME": str(folder / "xdg") for kind in ("CONFIG", "DATA")}
    subprocess.run([*command, "--install-extension", package()], env=env, check=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-proxy"]
    command += ["--disable-telemetry", "--disable-update-check"]
    with (log := folder / "log").open("w") as output:
        process = subprocess.Popen(
            command, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        while not (found := re.search(r"HTTP server listening on (\S+)", log.read_text())):
            with contextlib.suppress(subprocess.TimeoutExpired):
                pytest.fail(f"code-server ended with {process.wait(0.05)}: {log.read_text()}")
        yield found[1]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
