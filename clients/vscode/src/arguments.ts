/** What the editor adds to a command's argument: the file, the selection and the problems. */

import * as vscode from "vscode";
import type { Range } from "vscode-languageclient/node";

import type { Argument } from "./protocol";
import { SCHEMES } from "./server";

export function selectedCode(): Argument {
  const editor = codeEditor();
  if (!editor) throw new Error("Put the cursor in a file first.");
  return { uri: editor.document.uri.toString(), range: plain(editor.selection) };
}

/** The server keeps the first few in the region that it rewrites, so the gravest go first. */
export function problemsIn(uri: string): Argument["diagnostics"] {
  return vscode.languages
    .getDiagnostics(vscode.Uri.parse(uri))
    .sort((a, b) => a.severity - b.severity)
    .map(({ range, message }) => ({ range: plain(range), message }));
}

/** The folder of the file in view, or one that the user picks. `undefined` if they pick none. */
export async function currentFolder(): Promise<Argument | undefined> {
  const file = codeEditor()?.document.uri;
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (file?.scheme === "file" && (!folders.length || vscode.workspace.getWorkspaceFolder(file))) {
    return { uri: file.toString() };
  }
  if (folders.length < 2) return {};
  const picked = await vscode.window.showWorkspaceFolderPick({ placeHolder: "In which folder?" });
  return picked && { uri: picked.uri.toString() };
}

/** While an answer or the output has the focus, the code is still in view beside it. */
function codeEditor(): vscode.TextEditor | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  // A diff that was closed can leave editors behind, which have no column.
  return [activeTextEditor, ...visibleTextEditors.filter(({ viewColumn }) => viewColumn)].find(
    (editor) => editor && SCHEMES.includes(editor.document.uri.scheme),
  );
}

/** A `vscode.Range` turns into a JSON array, which is not what the protocol means by a range. */
function plain({ start, end }: vscode.Range): Range {
  return {
    start: { line: start.line, character: start.character },
    end: { line: end.line, character: end.character },
  };
}
