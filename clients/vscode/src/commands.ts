/** The commands that go to the server. Each completes its argument, and sends it. */

import * as vscode from "vscode";

import { currentFolder, problemsIn, selectedCode } from "./arguments";
import { showPlace, showText } from "./documents";
import type { Preview } from "./preview";
import type { Prompt, Question } from "./prompt";
import type { Argument, Evidence } from "./protocol";
import type { Runs } from "./runs";
import type { Server } from "./server";

export type Commands = Record<string, (...values: any[]) => unknown>;

const QUESTIONS = {
  edit: { title: "Edit", placeholder: "What should change in this code?", history: "edit" },
  refine: { title: "Refine", placeholder: "What should change in the proposal?", history: "edit" },
  refactor: {
    title: "Refactor Workspace",
    placeholder: "What should change in the project?",
    history: "refactor",
  },
  ask: { title: "Ask", placeholder: "What do you want to know about the project?", history: "ask" },
  explain: {
    title: "Ask About This Code",
    placeholder: "What do you want to know?",
    history: "ask",
  },
  search: {
    title: "Search",
    placeholder: "What does the code do, or what is it called?",
    history: "search",
  },
} satisfies Record<string, Question>;

export function serverCommands(
  server: Server,
  runs: Runs,
  prompt: Prompt,
  preview: Preview,
): Commands {
  // A light-bulb action or a key binding brings an argument. A menu brings a uri, and a button
  // above the runs brings the selected row, whose id would make the command carry that run on.
  const own = (given?: Argument) =>
    given instanceof vscode.Uri || (given && "label" in given) ? undefined : given;
  const code = (given?: Argument) =>
    own(given)?.uri ? given! : { ...selectedCode(), ...own(given) };
  const folder = async (given?: Argument) => {
    const found = own(given)?.uri || own(given)?.id ? {} : await currentFolder();
    return found && { ...found, ...own(given) };
  };

  async function asking<Name extends keyof typeof QUESTIONS>(name: Name, argument?: Argument) {
    const instruction = argument && (argument.instruction || (await prompt.ask(QUESTIONS[name])));
    return instruction ? server.send(name, { ...argument, instruction }) : undefined;
  }

  return {
    explain: (given) => server.send("explain", code(given)),
    askAboutCode: (given) => asking("explain", code(given)),
    edit: (given) => asking("edit", code(given)),
    document: (given) => server.send("document", code(given)),
    tests: (given) => server.send("tests", code(given)),
    fix(given) {
      if (own(given)?.uri) return server.send("fix", given);
      const argument = code(given);
      return server.send("fix", { ...argument, diagnostics: problemsIn(argument.uri!) });
    },
    async fixTests() {
      const argument = await currentFolder();
      return argument && server.send("fix", { ...argument, anywhere: true });
    },
    hunt: (given) => server.send("hunt", code(given)),
    async huntWorkspace() {
      const argument = await currentFolder();
      return argument && server.send("hunt", { ...argument, anywhere: true });
    },
    dismiss: ({ id }: Argument) => server.send("dismiss", { id }),
    resume: (given) => server.send("resume", { id: given?.id }),
    ask: async (given) => asking("ask", await folder(given)),
    refactor: async (given) => asking("refactor", await folder(given)),
    async refine(given) {
      const id = given?.id ?? preview.shown;
      if (await asking("refine", { id, instruction: given?.instruction }))
        await preview.discard(id);
    },

    async search(given) {
      const instruction = own(given)?.instruction || (await prompt.ask(QUESTIONS.search));
      if (!instruction) return;
      const { hits } = await vscode.window.withProgress(
        { location: vscode.ProgressLocation.Window, title: "Orbit: Searching" },
        () => server.send("search", { instruction }),
      );
      if (!hits.length) return void vscode.window.showInformationMessage("Orbit found nothing.");
      const items = hits.map(({ symbol, path, uri, start }) => ({
        label: symbol ?? `${path}:${start}`,
        description: symbol ? `${path}:${start}` : undefined,
        place: { uri, line: start - 1 },
      }));
      const options = {
        title: `Orbit: ${instruction}`,
        placeHolder: "The best match is first. Type to filter.",
        matchOnDescription: true,
      };
      const picked = await vscode.window.showQuickPick(items, options);
      if (picked) await showPlace(picked.place);
    },

    async apply({ id, force: isMeant }: Argument) {
      const force = isMeant || runs.get(id)?.verdict === "failed";
      const warning = { modal: true, detail: runs.get(id)?.standing ?? undefined };
      const question = "This proposal failed its check.";
      const confirm = () => vscode.window.showWarningMessage(question, warning, "Preview Anyway");
      if (force && !isMeant && !(await confirm())) return;
      await server.send("apply", { id, force });
    },
    async undo(given) {
      // The files may all be out of view.
      const run = await server.send("undo", { id: given?.id });
      if (!run.applied) mention(`Orbit undid its change to ${run.files.join(", ")}.`);
    },
    async reject({ id }: Argument) {
      await preview.discard(id);
      await server.send("reject", { id });
    },
    async cancel(given) {
      const { cancelled } = await server.send("cancel", { id: given?.id });
      if (!cancelled.length) mention("Orbit has no run to cancel.");
    },
    reload: () => runs.reload(),
    showDiff: async ({ id }: Argument) =>
      showText(`${id}.diff`, (await server.send("show", { id })).diff ?? ""),
    async showEvidence(id: string, { step, command, hash }: Evidence) {
      const { output } = await server.send("show", { id, hash });
      await showText(`${id}/${step.replaceAll("/", " ")}.log`, `$ ${command}\n\n${output}`);
    },
  };
}

function mention(text: string): void {
  vscode.window.setStatusBarMessage(text, 5000);
}
