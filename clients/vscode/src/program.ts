/** Finds the `orbit` program, or says how to get it. */

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import * as vscode from "vscode";

import { messageOf } from "./messages";
import { openSettings } from "./settings";

export async function findProgram(): Promise<{ command: string; options: { cwd: string } }> {
  const path = vscode.workspace.getConfiguration("orbit").get<string>("path")?.trim();
  const command = (path || "orbit").replace(/^~(?=[/\\])/, homedir);
  // Not the workspace, where a repository could supply its own `orbit` or Python modules.
  const options = { cwd: homedir() };
  try {
    // The client library's own message for a missing program gives no advice.
    await promisify(execFile)(command, ["--version"], { ...options, timeout: 60_000 });
  } catch (error) {
    void reportUnusable(command, error);
    throw error;
  }
  return { command, options };
}

export const WALKTHROUGH = "orbit.orbit-lsp#start";

export async function openWalkthrough(step: "install" | "model"): Promise<void> {
  const page = { category: WALKTHROUGH, step };
  const open = () => vscode.commands.executeCommand("workbench.action.openWalkthrough", page);
  await open();
  // VS Code may only now start to read extensions' walkthroughs, and then shows one of its own.
  await delay(500);
  const { activeTab } = vscode.window.tabGroups.activeTabGroup;
  if (!activeTab || activeTab.input || activeTab.label.includes("Orbit")) return;
  await vscode.window.tabGroups.close(activeTab);
  await open();
}

async function reportUnusable(command: string, error: unknown): Promise<void> {
  const message =
    (error as NodeJS.ErrnoException).code === "ENOENT"
      ? `Orbit: "${command}" was not found. Run "pip install ." in a clone of Orbit ` +
        "(it is not on PyPI), or set orbit.path to the program's full path."
      : `Orbit: "${command}" did not run. Check orbit.path. ${messageOf(error)}`;
  const choices: Record<string, () => Thenable<unknown>> = {
    "How to Install": () => openWalkthrough("install"),
    "Set the Path": openSettings,
    "Try Again": () => vscode.commands.executeCommand("orbit.restart"),
  };
  const choice = await vscode.window.showErrorMessage(message, ...Object.keys(choices));
  if (choice) await choices[choice]?.();
}
