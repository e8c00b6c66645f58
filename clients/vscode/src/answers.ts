/** One panel beside the code, which shows a conversation as it is written. */

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import * as vscode from "vscode";

import { showPlace } from "./documents";
import { anchor, escape, render } from "./markdown";
import { reporting } from "./messages";
import { isBare, isQuestion, type Run } from "./protocol";
import type { Runs } from "./runs";
import type { Server } from "./server";
import type { Typing } from "./typing";

const DRAW_EVERY_MS = 50;

/** What media/answer.js sends. */
type Message =
  | { type: "ready" | "stop" | "typed" }
  | { type: "ask"; text: string }
  | { type: "open"; uri: string; line: number };

const conversationOf = (run: Run) => run.conversation ?? run.id;

export class Answers {
  private panel?: vscode.WebviewPanel;
  private conversation?: string;
  private drawing?: NodeJS.Timeout;
  /** The text so far of each answer that began in this window. */
  private readonly streamed = new Map<string, string>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly typing: Typing,
  ) {
    server.runs.event((run) => {
      if (!isQuestion(run) || this.streamed.has(run.id)) return;
      this.streamed.set(run.id, "");
      this.show(run.id);
    });
    server.texts.event(({ id, text }) => {
      this.streamed.set(id, (this.streamed.get(id) ?? "") + text);
      this.drawSoon();
    });
    runs.changes.event(() => this.drawSoon());
  }

  show(id: string): void {
    const run = this.runs.get(id);
    if (!run) return;
    this.conversation = conversationOf(run);
    this.panel ??= this.open();
    if (!this.panel.visible) {
      const covers = this.panel.viewColumn === vscode.window.activeTextEditor?.viewColumn;
      this.panel.reveal(covers ? vscode.ViewColumn.Beside : undefined, true);
    }
    this.drawSoon();
  }

  private open(): vscode.WebviewPanel {
    const panel = vscode.window.createWebviewPanel(
      "orbit.answer",
      "Orbit's Answer",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      {
        enableScripts: true,
        localResourceRoots: [],
        retainContextWhenHidden: true,
        enableFindWidget: true,
      },
    );
    panel.webview.html = this.page();
    panel.webview.onDidReceiveMessage((message) => reporting(() => this.receive(message)));
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private async receive(message: Message): Promise<void> {
    if (message.type === "typed") return this.typing.note();
    const turns = this.turns();
    if (message.type === "open") {
      await showPlace(message);
    } else if (message.type === "stop") {
      await this.server.send("cancel", { id: turns.at(-1)?.id });
    } else if (message.type === "ask") {
      const last = turns.filter((run) => run.answer).at(-1) ?? turns.at(-1);
      await this.server.send("ask", { id: last?.id, instruction: message.text });
    }
    this.drawSoon();
  }

  private turns(): Run[] {
    const all = this.runs.newestFirst().reverse();
    return all.filter((run) => conversationOf(run) === this.conversation);
  }

  private drawSoon(): void {
    this.drawing ??= setTimeout(() => {
      this.drawing = undefined;
      const turns = this.turns();
      void this.panel?.webview.postMessage({
        conversation: this.conversation,
        turns: turns.map((run, index) => this.turn(run, index === 0)),
        busy: turns.some((run) => run.status === "running"),
      });
    }, DRAW_EVERY_MS);
  }

  private turn(run: Run, isFirst: boolean): string {
    const text = run.answer || this.streamed.get(run.id) || "";
    const subject = isFirst && run.subject ? anchor(run.subject) : "";
    const question = run.request.replace(subject ? `${run.subject?.text} ` : "", "");
    const heading = isBare(run)
      ? `<h2>Explain ${subject}</h2>`
      : `<h2>${escape(question)}</h2>${subject}`;
    const waiting = text ? "" : `${this.runs.progress.get(run.id) ?? "Reading"}…`;
    const remark = { running: waiting, cancelled: "Stopped." }[run.status as string] ?? run.error;
    return (
      `<header>${heading}</header>${render(text, run.links)}` +
      (remark ? `<p class="remark ${run.status}">${escape(remark)}</p>` : "")
    );
  }

  private page(): string {
    const nonce = randomUUID();
    const media = (name: string) =>
      readFileSync(this.context.asAbsolutePath(`media/${name}`), "utf8");
    const policy = `default-src 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
    return `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}; base-uri 'none'; form-action 'none'">
          <style nonce="${nonce}">${media("answer.css")}</style>
        </head>
        <body>
          <main></main>
          <footer>
            <textarea rows="1" aria-label="Follow-up question" placeholder="Ask a follow-up question"></textarea>
            <button>Ask</button>
          </footer>
          <script nonce="${nonce}">${media("answer.js")}</script>
        </body>
      </html>`;
  }
}
