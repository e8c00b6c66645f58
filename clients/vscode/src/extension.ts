/** Starts `orbit lsp`. The server registers the commands and does the work. */

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
  State,
} from "vscode-languageclient/node";

import { complete } from "./arguments";

// A repository can carry editor settings, so the server takes these only from its environment.
const VARIABLES = { model: "ORBIT_MODEL", baseUrl: "ORBIT_BASE_URL", profile: "ORBIT_PROFILE" };

let client: LanguageClient | undefined;
let queue = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("Orbit", { log: true });
  // One at a time: two live clients would register the same commands.
  const restart = () =>
    (queue = queue
      .then(stop)
      .then(() => start(log))
      .catch((error) => log.error(messageOf(error))));
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("orbit.restart", restart),
    vscode.commands.registerCommand("orbit.fixTests", () =>
      vscode.commands.executeCommand("orbit.fix", { anywhere: true }),
    ),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("orbit")) void restart();
    }),
  );
  return restart();
}

export function deactivate(): Promise<void> {
  return queue.then(stop);
}

async function start(log: vscode.LogOutputChannel): Promise<void> {
  const settings = vscode.workspace.getConfiguration("orbit");
  const setting = (key: string) => settings.get<string>(key)?.trim();
  const command = (setting("path") || "orbit").replace(/^~(?=[/\\])/, homedir);
  const env = { ...process.env };
  for (const [key, variable] of Object.entries(VARIABLES)) {
    if (setting(key)) env[variable] = setting(key);
  }
  // Not the workspace, where a repository could supply its own `orbit` or Python modules.
  const options = { cwd: homedir(), env };
  try {
    // The client library's own message for a missing program gives no advice.
    await promisify(execFile)(command, ["--version"], { ...options, timeout: 60_000 });
  } catch (error) {
    void reportUnusable(command, error);
    throw error;
  }
  client = new LanguageClient(
    "orbit",
    "Orbit",
    { command, args: ["lsp"], options },
    {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: { prompts: true, tickedPreview: true },
      outputChannel: log,
      middleware,
    },
  );
  client.onDidChangeState(({ newState }) =>
    vscode.commands.executeCommand("setContext", "orbit.running", newState === State.Running),
  );
  await client.start();
}

async function stop(): Promise<void> {
  const old = client;
  client = undefined;
  // A server that crashed or hangs must not keep its successor from starting.
  await old?.dispose().catch(() => undefined);
}

const middleware: Middleware = {
  async executeCommand(command, [given]) {
    try {
      const argument = await complete(command, given);
      // Sent directly, because the library would report a refusal as "Request failed".
      const params = { command, arguments: [argument] };
      return argument && (await client?.sendRequest(ExecuteCommandRequest.type, params));
    } catch (error) {
      void vscode.window.showErrorMessage(`Orbit: ${messageOf(error)}`);
    }
  },
  window: {
    // An answer or a plan opens beside the code, where the default would cover it.
    async showDocument({ uri, takeFocus }) {
      const options = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: !takeFocus };
      await vscode.window.showTextDocument(vscode.Uri.parse(uri), options);
      return { success: true };
    },
  },
};

async function reportUnusable(command: string, error: unknown): Promise<void> {
  const message =
    (error as NodeJS.ErrnoException).code === "ENOENT"
      ? `Orbit: "${command}" was not found. Run "pip install ." in a clone of Orbit ` +
        "(it is not on PyPI), or set orbit.path to the program's full path."
      : `Orbit: "${command}" did not run. Check orbit.path. ${messageOf(error)}`;
  const choice = await vscode.window.showErrorMessage(message, "Open Settings", "Try Again");
  if (choice === "Open Settings") {
    await vscode.commands.executeCommand("workbench.action.openSettings", "orbit.path");
  } else if (choice) {
    await vscode.commands.executeCommand("orbit.restart");
  }
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
