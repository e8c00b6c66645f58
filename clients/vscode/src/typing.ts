/** When the user last typed, so that nothing takes the keyboard in the middle of a word. */

import { setTimeout as delay } from "node:timers/promises";
import * as vscode from "vscode";

import type { Prompt } from "./prompt";
import { PREVIEW_SCHEME } from "./verdict";

const PAUSE_MS = 800;

export class Typing {
  private typedAt = 0;

  constructor(
    context: vscode.ExtensionContext,
    private readonly prompt: Prompt,
  ) {
    context.subscriptions.push(
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length && takesKeys(document)) this.note();
      }),
    );
  }

  note(): void {
    this.typedAt = Date.now();
  }

  since(time: number): boolean {
    return this.prompt.isOpen || this.typedAt > time;
  }

  get isGoingOn(): boolean {
    return this.since(Date.now() - PAUSE_MS);
  }

  async pause(): Promise<void> {
    while (this.isGoingOn) await delay(50);
  }
}

function takesKeys(document: vscode.TextDocument): boolean {
  const { scheme } = document.uri;
  // The box for a commit message is never the active editor.
  if (scheme === "vscode-scm") return true;
  const changesByItself = scheme === "output" || scheme === PREVIEW_SCHEME;
  return !changesByItself && document === vscode.window.activeTextEditor?.document;
}
