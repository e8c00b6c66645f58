/** Puts a proposal in the Refactor Preview, with its edits ticked and its diff open. */

import { setTimeout as delay } from "node:timers/promises";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";

import type { Runs } from "./runs";
import type { Review, Server } from "./server";
import type { Typing } from "./typing";
import { PREVIEW_SCHEME, Verdict } from "./verdict";

const CHOOSE_FIRST_ROW = [
  "refactorPreview.focus",
  "list.focusFirst",
  "list.selectAndPreserveFocus",
];
const STALE = { applied: false, failureReason: "stale" };

export class Preview {
  /** The id of the run whose proposal is in the preview. */
  shown?: string;
  /** The ids of those that wait for it. */
  private readonly waiting = new Set<string>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly typing: Typing,
  ) {
    // With its server gone, an edit would get no verdict and could not be undone. Its run keeps it.
    server.states.event(() => {
      if (server.state === "running") return;
      this.waiting.clear();
      void this.discard(this.shown);
    });
  }

  readonly review: Review = async (params, apply) => {
    const [id] = Object.keys(params.edit.changeAnnotations ?? {});
    if (id) {
      this.waiting.add(id);
      // There is one preview. It takes the keyboard, where a typed space would untick an edit.
      while (this.waiting.has(id) && (this.shown || this.typing.isGoingOn)) await delay(50);
      if (!this.waiting.delete(id)) return { applied: false };
    }
    let result: lsp.ApplyWorkspaceEditResult = STALE;
    if (!isStale(params.edit)) {
      result = await (id ? this.confirm(id, params.edit, apply) : apply(params));
    }
    // The server sees a partial accept in the text.
    await this.server.flush();
    return result;
  };

  async discard(id: string | undefined): Promise<void> {
    if (!id) return;
    this.waiting.delete(id);
    if (id === this.shown) await vscode.commands.executeCommand("refactorPreview.discard");
  }

  private async confirm(id: string, edit: lsp.WorkspaceEdit, apply: Parameters<Review>[1]) {
    this.shown = id;
    const verdict = new Verdict(this.runs, id, firstChanges(edit));
    const diff = openDiffWhenReady();
    try {
      const result = await apply({ edit: this.ticked(id, edit) });
      if (!result.applied && isStale(edit)) void offerAgain(id);
      return result;
    } finally {
      this.shown = undefined;
      diff.dispose();
      verdict.dispose();
    }
  }

  /**
   * An edit that needs confirmation opens the preview, but starts unticked. So the mark moves
   * to one that the preview does not list: creating, unless it exists, a file that exists.
   */
  private ticked(id: string, edit: lsp.WorkspaceEdit): lsp.WorkspaceEdit {
    const steps = (edit.documentChanges ?? []).map((step) => {
      if (!lsp.TextDocumentEdit.is(step)) return { ...step, annotationId: undefined };
      return { ...step, edits: step.edits.filter((item) => !lsp.AnnotatedTextEdit.is(item)) };
    });
    const existing = vscode.Uri.joinPath(this.context.extensionUri, "package.json").toString();
    const mark = lsp.CreateFile.create(existing, { ignoreIfExists: true }, id);
    return { ...edit, documentChanges: [...steps, mark] };
  }
}

/** VS Code refuses to apply a preview whose files were changed while it was open. */
async function offerAgain(id: string): Promise<void> {
  const message = "Orbit: the text changed during the preview, and the proposal was not applied.";
  if (await vscode.window.showInformationMessage(message, "Merge and Preview")) {
    await vscode.commands.executeCommand("orbit.apply", { id });
  }
}

function textEdits(edit: lsp.WorkspaceEdit): lsp.TextDocumentEdit[] {
  return (edit.documentChanges ?? []).filter((step) => lsp.TextDocumentEdit.is(step));
}

function isStale(edit: lsp.WorkspaceEdit): boolean {
  return textEdits(edit).some(({ textDocument: { uri, version } }) => {
    const name = vscode.Uri.parse(uri).toString();
    const open = vscode.workspace.textDocuments.find(
      (document) => document.uri.toString() === name,
    );
    return open && version !== null && open.version !== version;
  });
}

function firstChanges(edit: lsp.WorkspaceEdit): Map<string, number> {
  return new Map(
    textEdits(edit).map(({ textDocument, edits }) => [
      vscode.Uri.parse(textDocument.uri).path.replace(/^\/?/, "/"),
      Math.min(...edits.map(({ range }) => range.start.line)),
    ]),
  );
}

/** The preview shows no diff until a row is chosen. It opens its documents just before its rows. */
function openDiffWhenReady(): vscode.Disposable {
  let isDecided = false;
  const isOpen = () =>
    vscode.window.tabGroups.activeTabGroup.activeTab?.label.startsWith("Refactor Preview");
  const opening = vscode.workspace.onDidOpenTextDocument(async ({ uri }) => {
    if (uri.scheme !== PREVIEW_SCHEME) return;
    opening.dispose();
    for (let tries = 1; tries <= 8; tries++) {
      for (const command of CHOOSE_FIRST_ROW) {
        if (isDecided || isOpen()) return;
        await vscode.commands.executeCommand(command);
      }
      await delay(100 * tries);
    }
  });
  return vscode.Disposable.from(opening, { dispose: () => (isDecided = true) });
}
