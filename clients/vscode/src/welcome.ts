/** Getting a model, and the offer to do so on the first run. */

import * as vscode from "vscode";

import type { Messages } from "./messages";
import { openWalkthrough, WALKTHROUGH } from "./program";
import type { Server } from "./server";
import { makeWayForChoice } from "./settings";
import type { StatusItem } from "./status";

export async function welcome(memory: vscode.Memento, status: StatusItem): Promise<void> {
  if (memory.get("welcomed")) return;
  await status.refresh();
  if (status.model !== null) return;
  await memory.update("welcomed", true);
  await openWalkthrough("model");
  await vscode.commands.executeCommand("welcome.markStepComplete", `${WALKTHROUGH}#install`);
}

export async function chooseModel(
  server: Server,
  status: StatusItem,
  messages: Messages,
): Promise<void> {
  if (!(await makeWayForChoice())) return;
  await server.configure();
  const { dismissals } = messages;
  try {
    await server.send("model");
  } catch (error) {
    // Closing the list is no failure.
    if (messages.dismissals === dismissals) throw error;
  }
  await status.refresh();
}
