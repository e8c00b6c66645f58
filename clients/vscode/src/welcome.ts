/** Getting a model, and the offer to do so on the first run. */

import * as vscode from "vscode";

import { openWalkthrough } from "./program";
import type { Server } from "./server";
import { makeWayForChoice } from "./settings";
import type { StatusItem } from "./status";

export async function welcome(memory: vscode.Memento, status: StatusItem): Promise<void> {
  if (memory.get("welcomed")) return;
  await status.refresh();
  if (status.model !== null) return;
  await memory.update("welcomed", true);
  await openWalkthrough("model");
}

export async function chooseModel(server: Server, status: StatusItem): Promise<void> {
  if (!(await makeWayForChoice())) return;
  await server.configure();
  await server.send("model");
  await status.refresh();
}
