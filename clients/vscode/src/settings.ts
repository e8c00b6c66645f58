/** The user's settings, in the server's words. All have machine scope: no repository sets them. */

import * as vscode from "vscode";

const MODEL_KEYS = ["model", "baseUrl", "profile"];

/** What is unset is `undefined`, which JSON leaves out, so that `config.toml` decides. */
export function userSettings(): object {
  const enabled = { on: true, off: false }[text("completion.enabled") ?? ""];
  const model = text("completion.model");
  return {
    model: text("model"),
    base_url: text("baseUrl"),
    profile: text("profile"),
    completion: enabled === undefined && !model ? undefined : { enabled, model },
  };
}

/** These settings outrank a model that is chosen from the list. False if the user keeps them. */
export async function makeWayForChoice(): Promise<boolean> {
  const keys = MODEL_KEYS.filter(text);
  if (!keys.length) return true;
  const names = keys.map((key) => `orbit.${key}`).join(" and ");
  const message = `Your settings choose the model, with ${names}.`;
  if (!(await vscode.window.showWarningMessage(message, { modal: true }, "Clear and Choose"))) {
    return false;
  }
  const settings = vscode.workspace.getConfiguration("orbit");
  for (const key of keys) await settings.update(key, undefined, vscode.ConfigurationTarget.Global);
  return true;
}

/** In a remote window, settings with machine scope are on a tab of their own. */
export async function openSettings(): Promise<void> {
  const command = `workbench.action.open${vscode.env.remoteName ? "Remote" : ""}Settings`;
  await vscode.commands.executeCommand(command, { query: "@ext:orbit.orbit-lsp" });
}

function text(key: string): string | undefined {
  const value = vscode.workspace.getConfiguration("orbit").get(key);
  return (typeof value === "string" && value.trim()) || undefined;
}
