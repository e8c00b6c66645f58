/** Keeps a proposal's verdict in view while the preview is open, which has no place for one. */

import * as vscode from "vscode";

import type { Run } from "./protocol";
import type { Runs } from "./runs";

export const PREVIEW_SCHEME = "vscode-bulkeditpreview-editor";

interface Look {
  word: string;
  icon: string;
  sign: string;
  color: string;
  alarm?: "error" | "warning";
}

const LOOKS = {
  passed: { word: "passed", icon: "pass", sign: "✓", color: "charts.green" },
  failed: { word: "failed", icon: "error", sign: "✗", color: "charts.red", alarm: "error" },
  unchecked: {
    word: "not checked",
    icon: "question",
    sign: "?",
    color: "editorWarning.foreground",
    alarm: "warning",
  },
  pending: { word: "checking", icon: "loading~spin", sign: "…", color: "descriptionForeground" },
} satisfies Record<string, Look>;

export function lookOf(run: Run): Look {
  return LOOKS[run.verdict ?? "pending"];
}

/** A long command would push the counts out of view. */
export function brief(standing: string): string {
  return standing.replace(/^`[^`]{26,}`/, "The check").replaceAll("`", "");
}

/** Shows the verdict under the Apply button, and in the diff. */
export class Verdict {
  private readonly item = vscode.window.createStatusBarItem(
    "verdict",
    vscode.StatusBarAlignment.Left,
    100,
  );
  private readonly banner = vscode.window.createTextEditorDecorationType({});
  private readonly listeners: vscode.Disposable;
  /** The preview's documents, and their texts while every edit is ticked. */
  private readonly whole = new Map<vscode.TextDocument, string>();

  /** `firstChanges` has a line for each file, by the path of its document in the preview. */
  constructor(
    private readonly runs: Runs,
    private readonly id: string,
    private readonly firstChanges: Map<string, number>,
  ) {
    this.item.name = "Orbit's Verdict";
    this.item.command = "orbit.runs.focus";
    this.listeners = vscode.Disposable.from(
      runs.changes.event(() => this.draw()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (!isPreviewed(document)) return;
        // The preview opens a copy of the file, and its first change makes all the edits.
        if (!this.whole.has(document)) this.whole.set(document, document.getText());
        this.draw();
      }),
      vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
    );
    this.draw();
  }

  dispose(): void {
    vscode.Disposable.from(this.listeners, this.item, this.banner).dispose();
  }

  private draw(): void {
    const run = this.runs.get(this.id);
    if (!run) return this.item.hide();
    const [look, standing] = this.standing(run);
    const text = brief(standing);
    this.item.text = `$(${look.icon}) ${text.length > 80 ? `${text.slice(0, 79)}…` : text}`;
    this.item.tooltip = standing;
    this.item.backgroundColor =
      look.alarm && new vscode.ThemeColor(`statusBarItem.${look.alarm}Background`);
    this.item.show();

    const after = {
      contentText: `${look.sign} ${text}`,
      color: new vscode.ThemeColor(look.color),
      fontWeight: "bold",
      margin: "0 0 0 2em",
    };
    const hoverMessage = new vscode.MarkdownString().appendText(standing);
    for (const editor of vscode.window.visibleTextEditors) {
      if (!this.whole.has(editor.document)) continue;
      const first = this.firstChanges.get(editor.document.uri.path) ?? 0;
      const { end } = roomiestNear(editor.document, first).range;
      const range = new vscode.Range(end, end);
      editor.setDecorations(this.banner, [{ range, hoverMessage, renderOptions: { after } }]);
    }
  }

  private standing(run: Run): [Look, string] {
    if (!vscode.workspace.isTrusted) {
      return [LOOKS.unchecked, "Not checked: no check runs in Restricted Mode."];
    }
    const isPart = [...this.whole].some(([document, text]) => document.getText() !== text);
    if (isPart) return [LOOKS.unchecked, "Not checked: only a part is ticked."];
    return [lookOf(run), run.standing ?? ""];
  }
}

function isPreviewed({ uri }: vscode.TextDocument): boolean {
  return uri.scheme === PREVIEW_SCHEME;
}

/** The shortest of the lines that a diff shows around this one. */
function roomiestNear(document: vscode.TextDocument, line: number): vscode.TextLine {
  return [-1, -2, 0, 1, 2]
    .map((step) => document.lineAt(Math.max(0, Math.min(line + step, document.lineCount - 1))))
    .reduce((best, next) => (next.text.length < best.text.length ? next : best));
}
