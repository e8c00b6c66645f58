/** The status item: the model, what it is doing and how fast it last wrote. */

import * as vscode from "vscode";

import type { Messages } from "./messages";
import type { Runs } from "./runs";
import type { Server } from "./server";

export class StatusItem {
  readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  /** Null where there is none, and `undefined` where that is not known. */
  model?: string | null;

  constructor(
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly messages: Messages,
  ) {
    this.item.name = "Orbit";
    server.states.event(() => void this.refresh());
    // A run may have asked for a model, or downloaded one.
    server.progress.event(({ message }) => message === undefined && void this.refresh());
    runs.changes.event(() => this.draw());
    messages.changes.event(() => this.draw());
    this.draw();
    this.item.show();
  }

  async refresh(): Promise<void> {
    this.draw();
    if (this.server.state !== "running") return;
    // What keeps the server from answering is reported by the next request.
    this.model = (await this.server.send("status").catch(() => undefined))?.model;
    this.draw();
  }

  private draw(): void {
    const [text, command] = this.state();
    const isRestricted = !vscode.workspace.isTrusted;
    this.item.text = text + (isRestricted ? " · no checks" : "");
    this.item.command = command;
    this.item.tooltip = [
      `Orbit${this.model ? `, with ${this.model}` : ""}`,
      ...this.runs.progress.values(),
      ...(isRestricted
        ? ["Restricted Mode: proposals are not tested until you trust the workspace."]
        : []),
    ].join("\n");
    const needsUser = this.server.state === "stopped" || this.messages.unanswered;
    this.item.backgroundColor = needsUser
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
    const isRunning = this.server.state === "running";
    const facts = { running: isRunning, hasModel: isRunning && Boolean(this.model) };
    for (const [key, value] of Object.entries(facts)) {
      void vscode.commands.executeCommand("setContext", `orbit.${key}`, value);
    }
  }

  private state(): [text: string, command: string] {
    if (this.server.state === "stopped")
      return ["$(warning) Orbit is not running", "orbit.restart"];
    if (this.server.state === "starting") return ["$(loading~spin) Orbit", "orbit.showLog"];
    if (this.messages.unanswered)
      return ["$(bell-dot) Orbit has a question", "notifications.showList"];
    const work = [...this.runs.progress.values()];
    if (work.length) {
      const others = work.length > 1 ? ` (+${work.length - 1})` : "";
      return [`$(loading~spin) Orbit: ${work.at(-1)?.slice(0, 50)}${others}`, "orbit.menu"];
    }
    if (this.model === null) return ["$(cloud-download) Orbit: choose a model", "orbit.model"];
    if (!this.model) return ["Orbit", "orbit.menu"];
    const speed = this.runs.newestFirst().find((run) => run.speed)?.speed;
    const pace = speed ? ` · ${speed.toFixed(speed < 10 ? 1 : 0)} tok/s` : "";
    return [`Orbit: ${shortName(this.model)}${pace}`, "orbit.menu"];
  }
}

/** What a click on the item offers. */
export async function showMenu(runs: Runs): Promise<void> {
  const items = [
    ...(runs.progress.size ? [{ label: "$(stop-circle) Cancel", command: "orbit.cancel" }] : []),
    { label: "$(comment) Ask…", command: "orbit.ask" },
    { label: "$(checklist) Refactor Workspace…", command: "orbit.refactor" },
    { label: "$(history) Show Runs", command: "orbit.runs.focus" },
    { label: "$(chip) Choose a Model…", command: "orbit.model" },
    { label: "$(gear) Settings", command: "orbit.settings" },
    { label: "$(output) Show the Log", command: "orbit.showLog" },
    ...(vscode.workspace.isTrusted
      ? []
      : [
          {
            label: "$(shield) Trust the Workspace, to Run Checks",
            command: "workbench.trust.manage",
          },
        ]),
  ];
  const picked = await vscode.window.showQuickPick(items, { title: "Orbit" });
  if (picked) await vscode.commands.executeCommand(picked.command);
}

/** Without a server's address, a file's folder or a repository's owner. */
function shortName(model: string): string {
  return model
    .replace(/ at \S+$/, "")
    .replace(/^.*(\/|--)/, "")
    .replace(/\.gguf$/, "");
}
