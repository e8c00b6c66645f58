/** Wires the views to the server, which does the work. */

import * as vscode from "vscode";

import { Answers } from "./answers";
import { type Commands, serverCommands } from "./commands";
import { provideTexts, showPlace, showText } from "./documents";
import { Messages, reporting } from "./messages";
import { Plans } from "./plans";
import { Preview } from "./preview";
import { openWalkthrough } from "./program";
import { Prompt } from "./prompt";
import { Runs } from "./runs";
import { requireRow, showRuns } from "./runsView";
import { Server } from "./server";
import { openSettings } from "./settings";
import { showMenu, StatusItem } from "./status";
import { Typing } from "./typing";
import { chooseModel, welcome } from "./welcome";

let active: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Orbit", { log: true });
  const prompt = new Prompt(context.globalState);
  const typing = new Typing(context, prompt);
  const messages = new Messages(typing);
  const server = (active = new Server(log, messages));
  const runs = new Runs(server);
  const status = new StatusItem(server, runs, messages);
  const answers = new Answers(context, server, runs, typing);
  const plans = new Plans(context, server, runs, typing);
  const preview = new Preview(context, server, runs, typing);
  server.review = preview.review;

  const restart = () => server.restart().then(() => welcome(context.globalState, status));
  const local: Commands = {
    restart,
    showPlace,
    showText,
    showLog: () => log.show(),
    showAnswer: ({ id }) => answers.show(id),
    start: () => openWalkthrough("install"),
    settings: openSettings,
    menu: () => showMenu(runs),
    recall: (step) => prompt.recall?.(step),
  };
  const remote: Commands = {
    ...serverCommands(server, runs, prompt, preview),
    model: () => chooseModel(server, status, messages),
    showPlan: ({ id }) => plans.show(id),
    followPlan: (uri) => plans.follow(uri),
    dropPlan: (uri) => plans.drop(uri),
  };
  const register = (name: string, work: Commands[string]) =>
    vscode.commands.registerCommand(`orbit.${name}`, (...values) =>
      reporting(() => {
        requireRow(name, values);
        return work(...values);
      }),
    );

  context.subscriptions.push(
    log,
    status.item,
    provideTexts(),
    showRuns(runs),
    ...Object.entries(local).map(([name, work]) => register(name, work)),
    ...Object.entries(remote).map(([name, work]) =>
      register(name, async (...values) => ((await server.isReady()) ? work(...values) : undefined)),
    ),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration("orbit.path")) return restart();
      if (!event.affectsConfiguration("orbit")) return;
      await server.configure();
      await status.refresh();
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(async () => {
      await server.configure();
      await status.refresh();
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(() => runs.reload().catch(() => undefined)),
  );
  void restart();
}

export function deactivate(): Promise<void> | undefined {
  return active?.stop();
}
