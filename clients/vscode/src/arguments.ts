/** Completes the one object that every `orbit.*` command takes. */

import * as vscode from "vscode";
import type { Range } from "vscode-languageclient/node";

export interface Argument {
  uri?: string;
  range?: Range;
  instruction?: string;
  plan?: string;
  anywhere?: boolean;
  diagnostics?: { range: Range; message: string }[];
}

const NEEDS_FILE = new Set(["orbit.explain", "orbit.edit", "orbit.fix"]);
const QUESTIONS: Record<string, vscode.InputBoxOptions> = {
  "orbit.edit": { title: "Orbit: Edit", prompt: "What should change in this code?" },
  "orbit.refine": { title: "Orbit: Refine", prompt: "What should change in the last proposal?" },
  "orbit.refactor": { title: "Orbit: Refactor", prompt: "What should change in the project?" },
};

/** Gives `undefined` when the user dismisses the question. */
export async function complete(command: string, given?: Argument): Promise<Argument | undefined> {
  if (given?.anywhere) return { uri: fromEditor("").uri, anywhere: true };
  const argument = given?.uri ? { ...given } : { ...fromEditor(command), ...given };
  const question = QUESTIONS[command];
  if (question && !argument.instruction && !argument.plan) {
    const answer = await vscode.window.showInputBox({ ...question, ignoreFocusOut: true });
    argument.instruction = answer?.trim();
    return argument.instruction ? argument : undefined;
  }
  return argument;
}

function fromEditor(command: string): Argument {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") {
    if (NEEDS_FILE.has(command)) {
      throw new Error("Put the cursor in a file first. A new file must be saved once.");
    }
    return {};
  }
  // Every command gets the uri, because it chooses among the workspace's folders.
  const argument: Argument = { uri: editor.document.uri.toString(), range: plain(editor.selection) };
  if (command === "orbit.fix") {
    // The server keeps the first few in the region that it rewrites, so the gravest go first.
    argument.diagnostics = vscode.languages
      .getDiagnostics(editor.document.uri)
      .sort((a, b) => a.severity - b.severity)
      .map(({ range, message }) => ({ range: plain(range), message }));
  }
  return argument;
}

/** A `vscode.Range` turns into a JSON array, which is not what the protocol means by a range. */
function plain({ start, end }: vscode.Range): Range {
  return {
    start: { line: start.line, character: start.character },
    end: { line: end.line, character: end.character },
  };
}
