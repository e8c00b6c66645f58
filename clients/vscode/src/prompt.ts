/** An input box in which Up and Down recall earlier entries, as in a shell. */

import * as vscode from "vscode";

const REMEMBERED = 50;

export interface Question {
  title: string;
  placeholder: string;
  /** Questions with the same history share their entries. */
  history: string;
}

export class Prompt {
  /** Moves through the history of the box that is open. */
  recall?: (step: number) => void;

  constructor(private readonly memory: vscode.Memento) {}

  get isOpen(): boolean {
    return Boolean(this.recall);
  }

  /** Gives `undefined` when the user dismisses the box. */
  async ask({ title, placeholder, history }: Question): Promise<string | undefined> {
    const key = `history.${history}`;
    const earlier = this.memory.get<string[]>(key, []);
    const box = Object.assign(vscode.window.createInputBox(), {
      title: `Orbit: ${title}`,
      placeholder,
      prompt: earlier.length ? "↑ and ↓ recall what you asked before." : undefined,
      ignoreFocusOut: true,
    });
    const entries = ["", ...earlier];
    let at = 0;
    const recall = (step: number) => {
      entries[at] = box.value;
      at = Math.max(0, Math.min(at + step, entries.length - 1));
      box.value = entries[at] ?? "";
      box.valueSelection = [box.value.length, box.value.length];
    };
    await this.offer(recall);
    const answer = await new Promise<string | undefined>((resolve) => {
      box.onDidAccept(() => box.value.trim() && resolve(box.value.trim()));
      box.onDidHide(() => resolve(undefined));
      box.show();
    });
    box.dispose();
    if (this.recall === recall) await this.offer(undefined);
    if (answer)
      await this.memory.update(key, [...new Set([answer, ...earlier])].slice(0, REMEMBERED));
    return answer;
  }

  private async offer(recall: Prompt["recall"]): Promise<void> {
    this.recall = recall;
    await vscode.commands.executeCommand("setContext", "orbit.prompting", Boolean(recall));
  }
}
