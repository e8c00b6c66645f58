/** The server's messages and questions. */

import * as vscode from "vscode";
import {
  type MessageActionItem,
  MessageType,
  type ShowMessageParams,
  type ShowMessageRequestParams,
} from "vscode-languageclient/node";

import { showText } from "./documents";
import type { Typing } from "./typing";

const MOST_BUTTONS = 2;

export class Messages {
  readonly changes = new vscode.EventEmitter<void>();
  /** Questions in notifications, which hide after a while though the run still waits. */
  unanswered = 0;
  dismissals = 0;

  constructor(private readonly typing: Typing) {}

  /** A notification has one paragraph, so further lines go behind a button. */
  async tell({ type, message }: ShowMessageParams): Promise<void> {
    const [first = "", ...rest] = message.trim().split("\n");
    const show =
      type === MessageType.Error
        ? vscode.window.showErrorMessage
        : type === MessageType.Warning
          ? vscode.window.showWarningMessage
          : vscode.window.showInformationMessage;
    // Without a button, a notification shows only its first few words.
    const choice = await show(inert(first), ...(rest.length ? ["Details"] : []), "Show Runs");
    if (choice === "Details") await showText("Details.txt", message);
    if (choice === "Show Runs") await vscode.commands.executeCommand("orbit.runs.focus");
  }

  async ask({
    message,
    actions = [],
  }: ShowMessageRequestParams): Promise<MessageActionItem | null> {
    if (actions.length > MOST_BUTTONS) {
      // The list takes the keyboard, where a typed Enter would choose a download.
      await this.typing.pause();
      const items = actions.map((action) => ({ label: action.title, action }));
      const options = { title: message, ignoreFocusOut: true };
      const picked = await vscode.window.showQuickPick(items, options);
      if (!picked) this.dismissals += 1;
      return picked?.action ?? null;
    }
    this.count(+1);
    const answer = await vscode.window.showInformationMessage(inert(message), ...actions);
    this.count(-1);
    return answer ?? null;
  }

  private count(change: number): void {
    this.unanswered += change;
    this.changes.fire();
  }
}

/** Runs `work`, and shows its failure as a message. */
export async function reporting<T>(work: () => T | Thenable<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    void vscode.window.showErrorMessage(inert(`Orbit: ${messageOf(error)}`), "Close");
    return undefined;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A notification makes a live link of `[text](command:…)`, and messages quote models and tests. */
function inert(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}
