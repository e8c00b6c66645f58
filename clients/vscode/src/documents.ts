/** Opens places in the code, and read-only texts such as a diff or a command's output. */

import * as vscode from "vscode";

const SCHEME = "orbit-text";
const texts = new Map<string, string>();
const changes = new vscode.EventEmitter<vscode.Uri>();

export function provideTexts(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changes.event,
      provideTextDocumentContent: (uri) =>
        texts.get(uri.path) ?? "Open this again from Orbit's runs.",
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === SCHEME) texts.delete(uri.path);
    }),
  );
}

/** The suffix of `name` chooses the highlighting. */
export async function showText(name: string, text: string): Promise<void> {
  const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}` });
  texts.set(uri.path, text);
  changes.fire(uri);
  await vscode.window.showTextDocument(uri, { viewColumn: codeColumn() });
}

export async function showPlace(place: { uri: string; line: number }): Promise<void> {
  const uri = vscode.Uri.parse(place.uri);
  const shown = vscode.window.visibleTextEditors.find(
    ({ document }) => document.uri.toString() === uri.toString(),
  );
  await vscode.window.showTextDocument(uri, {
    viewColumn: shown?.viewColumn ?? codeColumn(),
    selection: new vscode.Range(place.line, 0, place.line, 0),
  });
}

/** A column where a document does not cover an answer. */
export function codeColumn(): vscode.ViewColumn {
  const { activeTabGroup, all } = vscode.window.tabGroups;
  const free = [activeTabGroup, ...all].find(
    ({ activeTab }) => !(activeTab?.input instanceof vscode.TabInputWebview),
  );
  return free?.viewColumn ?? vscode.ViewColumn.Beside;
}
